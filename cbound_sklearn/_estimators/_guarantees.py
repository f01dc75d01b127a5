"""The estimator's methods that state bounds, from stored evidence and without the training data."""

import warnings
from functools import partial

import numpy as np

from .. import bounds
from .._certificates._certificate import Certificate
from .._certificates._guards import TRAINING_ROWS
from .._certificates._guards._copies import COPIES_NOTE, MANY, has_copies, row_numbers, variety_of
from .._certificates._named_bounds import (
    MOMENT_BOUNDS,
    NAMED_BOUNDS,
    Evidence,
    MomentEvidence,
    Unlabeled,
)
from .._certificates._wording import UNCERTIFIED
from .._data._dask_pairing import in_memory
from .._data._frames import SomeRows
from .._data._hashes import row_hashes
from .._fit._base import BaseVote
from .._utils._arrays import Table
from .._utils._checks import check_delta, is_one_of, require_option
from .._voters._traces import show_training_rows, traces
from ..bounds._gibbs_risk import BOUNDS_ON_C


class GuaranteeMixin(BaseVote):
    def _certificate(self) -> Certificate:
        certificate = self._fitted().certificate
        if certificate is None:
            raise ValueError(f"This model has no rows to compute a bound on. {UNCERTIFIED}")
        return certificate

    def _spend(
        self, delta: float | None, X: Table | None, calibrated: bool = False
    ) -> tuple[float, Unlabeled | None]:
        """Return the δ that one bound may spend, and what the unlabelled rows X say."""
        certificate = self._certificate()
        delta = check_delta(certificate.delta if delta is None else delta)
        if X is not None and certificate.inputs["grouped"]:
            raise ValueError(
                "X_unlabeled cannot be used after a fit with groups: its rows have none."
            )
        X, _ = in_memory(X, None)  # in any order
        unlabeled = None if X is None else self._unlabeled(self._checked(X), calibrated)
        return certificate._budget(delta), unlabeled

    def _unlabeled(self, X: Table, calibrated: bool) -> Unlabeled:
        skipped = row_numbers(SomeRows(X))
        variety = partial(variety_of, SomeRows(X), skipped)
        is_copied = has_copies(row_hashes(X, skipped), np.zeros(X.shape[0]), variety, MANY)
        if not (is_copied or show_training_rows(traces(self, X))):
            return self._vote.unlabeled(X, self.n_jobs, calibrated=calibrated)
        reason = COPIES_NOTE if is_copied else TRAINING_ROWS
        warnings.warn(f"X_unlabeled adds no evidence. {reason}", UserWarning, stacklevel=4)
        return Unlabeled(0, 0.0, 0)

    def _evidence(self, calibrated: bool) -> list[dict[str, Evidence]]:
        """Return that of each sample on which a bound must hold."""
        samples = [sample for sample in self._vote.samples if sample.blocks is None]
        if not calibrated:
            return [sample.evidence for sample in samples]
        moments = [sample.calibrated_evidence for sample in samples]
        if not self._certificate().n_samples:
            moments = list(self._moments())
        if moments[0] is None:
            raise ValueError(
                "calibrated=True needs a vote that never saw its bound rows, and kept its measures "
                "of them. Fit again with certification='holdout'."
            )
        names = [
            named_bound.name
            for named_bound in MOMENT_BOUNDS
            if named_bound.name in self._vote.samples[0].evidence
        ]
        return [dict.fromkeys(names, each) for each in moments if each]

    def _bound(
        self, name: str, share: float, unlabeled: Unlabeled | None, calibrated: bool
    ) -> float:
        named_bound = NAMED_BOUNDS[name]
        by_sample = self._evidence(calibrated)
        return max(named_bound.bound(evidence[name], share, unlabeled) for evidence in by_sample)

    def _methods(self, unlabeled: Unlabeled | None, calibrated: bool) -> list[str]:
        held = self._evidence(calibrated)[0]
        return [
            name for name in held if unlabeled is not None or not NAMED_BOUNDS[name].needs_unlabeled
        ]

    def _require_method(self, method: str, names: list[str]) -> None:
        if not is_one_of(method, names):
            lacks_rows = is_one_of(method, list(self._vote.samples[0].evidence))
            if lacks_rows and NAMED_BOUNDS[method].needs_unlabeled:
                problem = "needs X_unlabeled"
            else:
                problem = "is unknown or does not apply to this model"
            listed = ", ".join(names) or "none"
            raise ValueError(f"method={method!r} {problem}. The methods that apply are: {listed}.")

    def _moments(self, calibrated: bool = False) -> list[MomentEvidence]:
        return [
            next(each for each in held.values() if isinstance(each, MomentEvidence))
            for held in self._evidence(calibrated)
        ]

    def pac_bound(
        self,
        method: str = "auto",
        *,
        delta: float | None = None,
        X_unlabeled: Table | None = None,
        calibrated: bool = False,
    ) -> float:
        """Return an upper bound on the error of `predict` that fails with probability δ at most.

        It has the assumptions of `certificate_`, pays for what that pays for, and is 1 if that is
        withheld. Choose the method and δ before seeing any bound. Like every named bound, it is
        about a random row of the same source, and not about later rows or new customers.

        Parameters
        ----------
        method : str, default="auto"
            A key of `pac_bounds`, or "auto" for the certificate's ``proved_bound``.
        delta : float, default=None
            The failure probability; by default the one that the model was fitted with.
        X_unlabeled : array-like, sparse matrix or data frame, default=None
            Rows from the same distribution that `fit` never saw. "lacasse3" and
            "prior_disagreement" need them, and "germain1" and Proposition 7 use them.
        calibrated : bool, default=False
            Use the calibrated vote, which predicts the same and whose voters agree where the model
            is sure. The bounds of the C-bound family are far tighter for it. They need a holdout.

        Returns
        -------
        float
            The bound, at most 1.
        """
        share, unlabeled = self._spend(delta, X_unlabeled, calibrated)
        if is_one_of(method, ["auto"]):
            certificate = self._certificate()
            return certificate._grounds_at(delta or certificate.delta).proved_error()
        self._require_method(method, ["auto", *self._methods(unlabeled, calibrated)])
        return self._bound(method, share, unlabeled, calibrated)

    def pac_bounds(
        self,
        *,
        delta: float | None = None,
        X_unlabeled: Table | None = None,
        calibrated: bool = False,
    ) -> dict[str, float]:
        """Return every bound that applies to this model, by name.

        Each holds alone with probability 1 - δ. Their minimum does not: that is what
        `certificate_` is for. They are about a random row of the same source, and have no backtest.

        Parameters
        ----------
        delta : float, default=None
            The failure probability; by default the one that the model was fitted with.
        X_unlabeled : array-like, sparse matrix or data frame, default=None
            Rows from the same distribution that `fit` never saw. "lacasse3" and
            "prior_disagreement" need them, and "germain1" and Proposition 7 use them.
        calibrated : bool, default=False
            Use the calibrated vote, which predicts the same and whose voters agree where the model
            is sure. The bounds of the C-bound family are far tighter for it. They need a holdout.

        Returns
        -------
        dict of str to float
            Upper bounds on the error of `predict`.
        """
        share, unlabeled = self._spend(delta, X_unlabeled, calibrated)
        names = self._methods(unlabeled, calibrated)
        return {name: self._bound(name, share, unlabeled, calibrated) for name in names}

    def variance_bound(
        self,
        method: str = "lacasse2",
        *,
        delta: float | None = None,
        X_unlabeled: Table | None = None,
        calibrated: bool = False,
    ) -> float:
        """Return an upper bound on Var W, the variance of the weight given to wrong classes.

        It is about a random row of the same source.

        Parameters
        ----------
        method : {"lacasse1", "lacasse2", "lacasse3"}, default="lacasse2"
            Which PAC-Bound of Lacasse et al. (2006). None of them applies out of bag.
        delta : float, default=None
            The failure probability; by default the one that the model was fitted with.
        X_unlabeled : array-like, sparse matrix or data frame, default=None
            Rows from the same distribution that `fit` never saw. "lacasse3" and
            "prior_disagreement" need them, and "germain1" and Proposition 7 use them.
        calibrated : bool, default=False
            Use the calibrated vote, which predicts the same and whose voters agree where the model
            is sure. The bounds of the C-bound family are far tighter for it. They need a holdout.

        Returns
        -------
        float
            The bound, at most ¼.
        """
        share, unlabeled = self._spend(delta, X_unlabeled, calibrated)
        named_bounds = {
            named_bound.name: named_bound for named_bound in MOMENT_BOUNDS if named_bound.variance
        }
        names = self._methods(unlabeled, calibrated)
        self._require_method(method, [name for name in names if name in named_bounds])
        variance = named_bounds[method].variance
        if not named_bounds[method].takes_unlabeled:
            unlabeled = None

        assert variance is not None
        if not share:
            return 0.25
        samples = self._moments(calibrated)
        return max(float(variance(e.statistics, **e.options(share, unlabeled))) for e in samples)

    def gibbs_risk_bound(
        self,
        method: str = "theorem1",
        *,
        delta: float | None = None,
        X_unlabeled: Table | None = None,
    ) -> float:
        """Return an upper bound on the error of `predict_gibbs`, on a random row of this source.

        Parameters
        ----------
        method : str, default="theorem1"
            "theorem1" is the PAC-Bayes theorem. The name of a bound on the C-bound, such as
            "germain2", applies Proposition 7 of Lacasse et al. (2006) to it; two classes only.
        delta : float, default=None
            The failure probability; by default the one that the model was fitted with.
        X_unlabeled : array-like, sparse matrix or data frame, default=None
            Rows from the same distribution that `fit` never saw. "lacasse3" and
            "prior_disagreement" need them, and "germain1" and Proposition 7 use them.

        Returns
        -------
        float
            The bound, at most 1.
        """
        share, unlabeled = self._spend(delta, X_unlabeled)
        names = [name for name in self._vote.samples[0].evidence if name in BOUNDS_ON_C]
        if len(self._vote.classes) != 2:
            names = []
        require_option("method", method, ["theorem1", *names])

        def bound(each: MomentEvidence) -> float:
            if method == "theorem1":
                return bounds.gibbs_risk_interval(each.statistics, kl=each.kl, delta=share)[1]
            options = each.options(share, unlabeled)
            return bounds.gibbs_risk_from_c_bound(each.statistics, method, **options)

        return max(map(bound, self._moments())) if share else 1.0
