"""The numbers that the displays and the report read off a fitted model."""

from typing import Any

import numpy as np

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


def heaviest_voters(vote: FittedVote, n_voters: int) -> list[tuple[str, float]]:
    weights, voters = vote.weights, VoterList(vote)
    used = np.flatnonzero(weights)
    heaviest = used[np.argsort(-weights[used], kind="stable")[:n_voters]]
    return [(repr(voters[index]), float(weights[index])) for index in heaviest]
