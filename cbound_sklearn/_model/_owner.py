"""The part of an estimator that pictures and reports may rely on."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._data._inputs import check_columns, check_table, check_target
from .._data._labels import encode_labels
from .._data._pairing import in_memory
from .._utils import Array, Table
from ._vote import FittedVote


class VoteOwner(BaseEstimator):
    """An estimator that holds a `FittedVote`, and checks the rows that it is asked about."""

    _vote: FittedVote
    n_features_in_: int
    n_jobs: int | None

    def _fitted(self) -> FittedVote:
        if "_vote" not in vars(self):
            check_is_fitted(self, "_vote")
        return self._vote

    def _checked(self, X: Table) -> Table:
        # The usual array needs no conversion, and on one row the checks would take the longest.
        is_usual = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "biufO" and len(X)
        width = vars(self).get("n_features_in_")  # a model of texts has none
        if is_usual and X.shape[1] == width and "feature_names_in_" not in vars(self):
            return X
        # A result with a value for each row, or a mean over rows, needs these rows in memory.
        X = check_table(*in_memory(X), documents=width is None)
        check_columns(self, X)
        return X

    def _centred_vote(self, X: Table) -> Array:
        return self._fitted().vote(self._checked(X), self.n_jobs)

    def _with_labels(self, X: Table, y: Any) -> tuple[Array, Array]:
        X, y = in_memory(X, y)
        vote = self._centred_vote(X)
        return vote, encode_labels(check_target(y, len(vote)), self._vote.classes)
