"""The estimator's methods that state bounds, from stored evidence and without the training data."""

from collections.abc import Sequence

from .. import bounds
from .._certificates._certificate import spendable
from .._certificates._evidence import Evidence, Unlabeled, applicable, evaluate, from_statistics
from .._model._owner import VoteOwner
from .._utils._checks import check_delta, is_one_of, require_option
from .._utils._types import Table
from ..bounds._gibbs import BOUNDS_ON_C
from ..bounds._statistics import VoteStatistics

_NEED_UNLABELED = ("lacasse3", "prior_disagreement")


class GuaranteeMixin(VoteOwner):
    def _bound_inputs(
        self, delta: float | None, X_unlabeled: Table | None
    ) -> tuple[Evidence, float, Unlabeled | None]:
        vote = self._fitted()
        if vote.evidence is None or vote.certificate is None:
            raise ValueError(
                "This model was fitted with certification=None, so it has no rows to compute a "
                "bound on. Refit with certification='self' or 'holdout', or use "
                "certify(model, X, y) on fresh rows."
            )
        delta = vote.certificate.delta if delta is None else delta
        check_delta(delta)
        unlabeled = None
        if X_unlabeled is not None:
            if vote.evidence["grouped"]:
                raise ValueError(
                    "X_unlabeled cannot be used after a fit with groups: its rows have none."
                )
            unlabeled = vote.unlabeled(self._checked(X_unlabeled), self.n_jobs)
        return vote.evidence, spendable(delta, vote.certificate.n_calls), unlabeled

    def pac_bound(
        self, method: str = "auto", *, delta: float | None = None, X_unlabeled: Table | None = None
    ) -> float:
        """Return an upper bound on the error of `predict` that fails with probability δ at most.

        It has the assumptions of `certificate_`. Choose the method and δ before seeing any bound.

        Parameters
        ----------
        method : str, default="auto"
            A key of `pac_bounds`, or "auto" for the certificate's bound.
        delta : float, default=None
            The failure probability; by default the one that the model was fitted with.
        X_unlabeled : array-like, sparse matrix or data frame, default=None
            Rows from the same distribution that `fit` never saw. "lacasse3" and
            "prior_disagreement" need them, and "germain1" uses them.

        Returns
        -------
        float
            The bound, at most 1.
        """
        evidence, share, unlabeled = self._bound_inputs(delta, X_unlabeled)
        if is_one_of(method, ["auto"]):
            assert self._vote.certificate is not None
            return self._vote.certificate.recompute(delta)
        _require_method(
            method, ["auto", *applicable(evidence, unlabeled=unlabeled is not None)], evidence
        )
        return evaluate(method, evidence, share, unlabeled)

    def pac_bounds(
        self, *, delta: float | None = None, X_unlabeled: Table | None = None
    ) -> dict[str, float]:
        """Return every bound that applies to this model, by name.

        Each holds alone with probability 1 - δ. Their minimum does not: that is what
        `certificate_` is for.

        Parameters
        ----------
        delta : float, default=None
            The failure probability of each; by default the one that the model was fitted with.
        X_unlabeled : array-like, sparse matrix or data frame, default=None
            As in `pac_bound`.

        Returns
        -------
        dict of str to float
            Upper bounds on the error of `predict`.
        """
        evidence, share, unlabeled = self._bound_inputs(delta, X_unlabeled)
        names = applicable(evidence, unlabeled=unlabeled is not None)
        return {name: evaluate(name, evidence, share, unlabeled) for name in names}

    def variance_bound(
        self,
        method: str = "lacasse2",
        *,
        delta: float | None = None,
        X_unlabeled: Table | None = None,
    ) -> float:
        """Return an upper bound on Var W, the variance of the weight given to wrong classes.

        Parameters
        ----------
        method : {"lacasse1", "lacasse2", "lacasse3"}, default="lacasse2"
            Which PAC-Bound of Lacasse et al. (2006). None of them applies out of bag.
        delta : float, default=None
            The failure probability; by default the one that the model was fitted with.
        X_unlabeled : array-like, sparse matrix or data frame, default=None
            The unlabelled rows that "lacasse3" needs.

        Returns
        -------
        float
            The bound, at most ¼.
        """
        evidence, share, unlabeled = self._bound_inputs(delta, X_unlabeled)
        names = applicable(evidence, unlabeled=unlabeled is not None)
        _require_method(method, [name for name in names if name.startswith("lacasse")], evidence)
        return from_statistics(f"{method}_variance", evidence, share, unlabeled)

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
        delta : float, default=None
            The failure probability; by default the one that the model was fitted with.
        X_unlabeled : array-like, sparse matrix or data frame, default=None
            Unlabelled rows, from which Proposition 7 can bound the disagreement.

        Returns
        -------
        float
            The bound, at most 1.
        """
        evidence, share, unlabeled = self._bound_inputs(delta, X_unlabeled)
        statistics, kl = VoteStatistics(**evidence["statistics"]), evidence["kl"]
        names = [name for name in applicable(evidence, unlabeled=True) if name in BOUNDS_ON_C]
        require_option("method", method, ["theorem1", *names * (statistics.n_classes == 2)])
        if method == "theorem1":
            return bounds.gibbs_risk_interval(statistics, kl=kl, delta=share)[1]
        return bounds.gibbs_risk_from_c_bound(
            statistics,
            method,
            kl=kl,
            delta=share,
            unlabeled_disagreement=None if unlabeled is None else unlabeled.disagreement,
            n_unlabeled=None if unlabeled is None else unlabeled.n_rows,
        )


def _require_method(method: str, names: Sequence[str], evidence: Evidence) -> None:
    if is_one_of(method, names):
        return
    needs_rows = is_one_of(method, _NEED_UNLABELED) and method in applicable(
        evidence, unlabeled=True
    )
    problem = "needs X_unlabeled" if needs_rows else "is unknown or does not apply to this model"
    raise ValueError(
        f"method={method!r} {problem}. The methods that apply are: {', '.join(names) or 'none'}."
    )
