"""The estimator's methods that state bounds, from stored evidence and without the training data."""

from .. import bounds
from .._certificates._certificate import Certificate, spendable
from .._certificates._claim import Evidence, Unlabeled
from .._certificates._claims import CLAIMS
from .._certificates._moments import MOMENT_CLAIMS, MomentEvidence
from .._certificates._wording import UNCERTIFIED
from .._data._doubts import COPIES, announce_doubts
from .._data._repeats import are_copied, variety
from .._model._owner import VoteOwner
from .._model._parameters import documented
from .._utils import Table, check_delta, is_one_of, require_option
from .._voters._traces import doubts_from, sketch_of, traces
from ..bounds._gibbs import BOUNDS_ON_C


class GuaranteeMixin(VoteOwner):
    def _certificate(self) -> Certificate:
        if (certificate := self._fitted().certificate) is None:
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
        unlabeled = None if X is None else self._unlabeled(self._checked(X), calibrated)
        return spendable(delta, certificate.n_calls), unlabeled

    def _unlabeled(self, X: Table, calibrated: bool) -> Unlabeled:
        has_copies = are_copied(sketch_of(X), lambda: variety(X))
        announce_doubts(doubts_from(traces(self, X)) + [COPIES] * has_copies)
        return self._vote.unlabeled(X, self.n_jobs, calibrated=calibrated)

    def _evidence(self, calibrated: bool) -> dict[str, Evidence]:
        vote = self._vote
        if not calibrated:
            return vote.evidence
        moments = vote.calibrated_evidence if self._certificate().n_samples else self._moments()
        if moments is None:
            raise ValueError(
                "calibrated=True needs a vote that never saw its bound rows, fitted by this "
                "release. Fit again with certification='holdout'."
            )
        return {claim.name: moments for claim in MOMENT_CLAIMS if claim.name in vote.evidence}

    def _methods(self, unlabeled: Unlabeled | None, calibrated: bool) -> list[str]:
        held = self._evidence(calibrated)
        return [name for name in held if unlabeled is not None or not CLAIMS[name].needs_unlabeled]

    def _require_method(self, method: str, names: list[str]) -> None:
        if not is_one_of(method, names):
            lacks_rows = is_one_of(method, list(self._vote.evidence))
            if lacks_rows and CLAIMS[method].needs_unlabeled:
                problem = "needs X_unlabeled"
            else:
                problem = "is unknown or does not apply to this model"
            listed = ", ".join(names) or "none"
            raise ValueError(f"method={method!r} {problem}. The methods that apply are: {listed}.")

    def _moments(self, calibrated: bool = False) -> MomentEvidence:
        return next(e for e in self._evidence(calibrated).values() if isinstance(e, MomentEvidence))

    @documented
    def pac_bound(
        self,
        method: str = "auto",
        *,
        delta: float | None = None,
        X_unlabeled: Table | None = None,
        calibrated: bool = False,
    ) -> float:
        """Return an upper bound on the error of `predict` that fails with probability δ at most.

        It has the assumptions of `certificate_`. Choose the method and δ before seeing any bound.

        Parameters
        ----------
        method : str, default="auto"
            A key of `pac_bounds`, or "auto" for the certificate's bound.

        Returns
        -------
        float
            The bound, at most 1.
        """
        share, unlabeled = self._spend(delta, X_unlabeled, calibrated)
        if is_one_of(method, ["auto"]):
            return self._certificate().recompute(delta)
        self._require_method(method, ["auto", *self._methods(unlabeled, calibrated)])
        return CLAIMS[method].bound(self._evidence(calibrated)[method], share, unlabeled)

    @documented
    def pac_bounds(
        self,
        *,
        delta: float | None = None,
        X_unlabeled: Table | None = None,
        calibrated: bool = False,
    ) -> dict[str, float]:
        """Return every bound that applies to this model, by name.

        Each holds alone with probability 1 - δ. Their minimum does not: that is what
        `certificate_` is for.

        Returns
        -------
        dict of str to float
            Upper bounds on the error of `predict`.
        """
        share, unlabeled = self._spend(delta, X_unlabeled, calibrated)
        evidence, names = self._evidence(calibrated), self._methods(unlabeled, calibrated)
        return {name: CLAIMS[name].bound(evidence[name], share, unlabeled) for name in names}

    @documented
    def variance_bound(
        self,
        method: str = "lacasse2",
        *,
        delta: float | None = None,
        X_unlabeled: Table | None = None,
        calibrated: bool = False,
    ) -> float:
        """Return an upper bound on Var W, the variance of the weight given to wrong classes.

        Parameters
        ----------
        method : {"lacasse1", "lacasse2", "lacasse3"}, default="lacasse2"
            Which PAC-Bound of Lacasse et al. (2006). None of them applies out of bag.

        Returns
        -------
        float
            The bound, at most ¼.
        """
        share, unlabeled = self._spend(delta, X_unlabeled, calibrated)
        claims = {claim.name: claim for claim in MOMENT_CLAIMS if claim.variance}
        names = self._methods(unlabeled, calibrated)
        self._require_method(method, [name for name in names if name in claims])
        claim, moments = claims[method], self._moments(calibrated)
        assert claim.variance is not None
        options = moments.options(share, unlabeled if claim.takes_unlabeled else None)
        return float(claim.variance(moments.statistics, **options))

    @documented
    def gibbs_risk_bound(
        self,
        method: str = "theorem1",
        *,
        delta: float | None = None,
        X_unlabeled: Table | None = None,
    ) -> float:
        """Return an upper bound on the error of `predict_gibbs`.

        Parameters
        ----------
        method : str, default="theorem1"
            "theorem1" is the PAC-Bayes theorem. The name of a bound on the C-bound, such as
            "germain2", applies Proposition 7 of Lacasse et al. (2006) to it; two classes only.

        Returns
        -------
        float
            The bound, at most 1.
        """
        share, unlabeled = self._spend(delta, X_unlabeled)
        moments, names = self._moments(), [n for n in self._vote.evidence if n in BOUNDS_ON_C]
        statistics = moments.statistics
        require_option("method", method, ["theorem1", *names * (statistics.n_classes == 2)])
        if method == "theorem1":
            return bounds.gibbs_risk_interval(statistics, kl=moments.kl, delta=share)[1]
        options = moments.options(share, unlabeled)
        return bounds.gibbs_risk_from_c_bound(statistics, method, **options)
