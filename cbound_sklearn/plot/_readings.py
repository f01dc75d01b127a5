"""The numbers that the displays and the report read off a fitted model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._certificates._wording import percent
from .._matrices._matrix import winners
from .._model._owner import VoteOwner
from .._model._vote import FittedVote
from .._model._voter_list import VoterList
from .._utils import Table


def fitted_vote(estimator: Any) -> FittedVote:
    # A wrapper is not looked through: its steps or its search may void the bounds inside it.
    if not isinstance(estimator, VoteOwner):
        raise TypeError(
            f"estimator must be a CBoundMajorityVote; got {type(estimator).__name__}. From a "
            "search take best_estimator_, and from a Pipeline the last step with X transformed. "
            "Only certify(model) gives a guarantee for the whole."
        )
    return estimator._fitted()


def has_rows(X: Table | None, y: Any) -> bool:
    if (X is None) != (y is None):
        raise ValueError("Pass both X and y to measure the model on some rows, or neither.")
    return X is not None


def error_rate(estimator: VoteOwner, X: Table, y: Any) -> float:
    """Return the error of `predict`. Unlike `score`, it refuses labels that the model lacks."""
    vote, labels = estimator._with_labels(X, y)
    return float(np.mean(winners(vote) != labels))


def calibrated_bounds(estimator: VoteOwner, X_unlabeled: Table | None = None) -> dict[str, float]:
    if estimator._fitted().calibrated_evidence is None:
        return {}
    return dict(estimator.pac_bounds(X_unlabeled=X_unlabeled, calibrated=True))


def fold_vacuous(bounds: Mapping[str, float]) -> tuple[dict[str, float], list[str]]:
    """Return the bounds that say something, the least first, and the names of the others."""
    ranked = sorted(bounds.items(), key=lambda item: item[1])
    vacuous = [name for name, value in ranked if percent(value) == "100%"]
    return {name: value for name, value in ranked if name not in vacuous}, vacuous


def _n_constant(vote: FittedVote) -> int:
    """The constant column comes first, with a voter for each class and sign."""
    return 2 * vote.layout.shape[1] * vote.voters.has_constant


def constant_weight(vote: FittedVote) -> float:
    return float(vote.weights[: _n_constant(vote)].sum())


def heaviest_voters(
    vote: FittedVote, n_voters: int, *, with_constant: bool = False
) -> list[tuple[str, float]]:
    weights, voters = vote.weights, VoterList(vote)
    used = np.flatnonzero(weights)
    used = used if with_constant else used[used >= _n_constant(vote)]
    heaviest = used[np.argsort(-weights[used], kind="stable")[:n_voters]]
    return [(voters[index]._words(), float(weights[index])) for index in heaviest]
