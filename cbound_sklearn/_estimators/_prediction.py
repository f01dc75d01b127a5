"""The estimator's methods that apply the fitted vote to rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state

from .._data._dask import empty_like, map_partitions
from .._data._dask_pairing import ONE_FRAME, compute_on_each, in_memory
from .._data._feature_names import check_columns
from .._data._frames import is_dask
from .._data._inputs import check_table, check_target, check_weights
from .._data._profile import TableProfile
from .._fit._base import BaseVote
from .._fit._vote import FittedVote
from .._linear._matrices import leads
from .._linear._statistics import moment_sums, statistics_from_sums
from .._utils._arrays import Array, Table
from ..bounds._statistics import VoteStatistics


def _on_partition(
    model: tuple[FittedVote, TableProfile], finish: Callable[[FittedVote, Array], Array], X: Table
) -> Array:
    vote, profile = model
    X = check_table(X)
    profile.compare(X)
    return finish(vote, vote.vote(X))


def _right_and_total(
    model: tuple[FittedVote, TableProfile], X: Table, y: Any, sample_weight: Any
) -> Array:
    labels = check_target(y, X.shape[0])
    weights = check_weights(sample_weight, X.shape[0])
    predicted = _on_partition(model, FittedVote.labels, X)
    right = accuracy_score(labels, predicted, normalize=False, sample_weight=weights)
    return np.array([right, len(labels) if weights is None else weights.sum()])


class PredictionMixin(BaseVote):
    def _score_partitions(self, X: Any, y: Any, sample_weight: Any) -> float:
        model = self._fitted(), self._profile
        check_columns(self, empty_like(X))
        right, total = np.sum(compute_on_each(_right_and_total, model, X, y, sample_weight), axis=0)
        return float(right / total)

    def _apply(self, finish: Callable[[FittedVote, Array], Array], X: Table) -> Array:
        vote = self._fitted()
        if not is_dask(X):
            return finish(vote, self._centred_vote(X))
        check_columns(self, empty_like(X))
        n_scores = 1 if len(vote.classes) == 2 else len(vote.classes)
        like = finish(vote, np.zeros((0, n_scores)))
        lazy: Array = map_partitions(partial(_on_partition, (vote, self._profile), finish), X, like)
        return lazy

    def predict(self, X: Table) -> Array:
        """Return the class with the most weight. A tie goes to the first of the tied classes.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from `classes_`; a lazy Dask array if X is a Dask collection.
        """
        return self._apply(FittedVote.labels, X)

    def decision_function(self, X: Table) -> Array:
        """Return the vote: the average of the voters' outputs under `weights_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            For two classes a number in [-1, 1], positive for ``classes_[1]``. For more, each
            class's share of the vote. It is a lazy Dask array if X is a Dask collection.
        """
        return self._apply(FittedVote.decision, X)

    def predict_proba(self, X: Table) -> Array:
        """Return a softmax of the vote, at a slope fitted out of sample.

        For ``voters="auto"``, or a list of only our own voters, it is the weighted mean of theirs.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Estimated probabilities, whose argmax is `predict` unless there are both a `scaling`
            and a `class_weight`. They are not certified.
            It is a lazy Dask array if X is a Dask collection.
        """
        return self._apply(FittedVote.probabilities, X)

    def predict_log_proba(self, X: Table) -> Array:
        """Return the logarithm of `predict_proba`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A lazy Dask array if X is a Dask collection.
        """
        return self._apply(FittedVote.log_probabilities, X)

    def votes(self, X: Table) -> Array:
        """Return what each of `voters_` says on each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_voters) or (n_rows, n_voters, n_classes)
            For two classes numbers in [-1, 1], positive for ``classes_[1]``. For more, each voter's
            distribution. Their average over axis 1 under `weights_` is `decision_function`.
        """
        return self._fitted().outputs(self._checked(X), self.n_jobs)

    def predict_gibbs(self, X: Table, random_state: Any = None) -> Array:
        """Predict each row with its own voter, drawn from `weights_`: the Gibbs classifier.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.
        random_state : int, RandomState or None, default=None
            Seeds the draws.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels, whose expected error is the Gibbs risk.
        """
        shares = self._fitted().distribution(self._centred_vote(X))
        draws = check_random_state(random_state).random_sample((len(shares), 1))
        upper_ends = shares.cumsum(axis=1)[:, :-1]
        drawn_classes = (draws >= upper_ends).sum(axis=1)
        return np.asarray(self._vote.classes[drawn_classes])

    def margins(self, X: Table, y: Any) -> Array:
        """Return the label's share of the vote minus the largest share of another class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.
        y : array-like of shape (n_rows,)
            Their labels.

        Returns
        -------
        ndarray of shape (n_rows,)
            Numbers in [-1, 1], positive where the vote is right. For two classes, 1 - 2W.
        """
        vote, labels = self._with_labels(X, y)
        if is_dask(X) and not np.allclose(vote, self._centred_vote(X)):
            raise ValueError(f"Dask orders X differently when it comes with y. {ONE_FRAME}.")
        return np.asarray(leads(vote, labels).min(axis=1))

    def statistics(
        self, X: Table, y: Any, sample_weight: Any = None, *, calibrated: bool = False
    ) -> VoteStatistics:
        """Measure the Gibbs risk, disagreement, joint error and C-bound on some rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.
        y : array-like of shape (n_rows,)
            Their labels.
        sample_weight : array-like of shape (n_rows,), default=None
            Weights for the means. The functions in `bounds` need unweighted statistics.
        calibrated : bool, default=False
            Use the calibrated vote, which predicts the same and whose voters agree where the model
            is sure. The bounds of the C-bound family are far tighter for it. They need a holdout.

        Returns
        -------
        VoteStatistics
            Empirical values, not guarantees.
        """
        X, y, sample_weight = in_memory(X, y, sample_weight)
        vote, labels = self._with_labels(X, y)
        weights = check_weights(sample_weight, len(labels))
        if weights is None:
            n_rows = len(labels)
        else:
            n_rows = int(np.count_nonzero(weights))
        sums = moment_sums(self._vote.calibrated(vote) if calibrated else vote, labels, weights)
        return statistics_from_sums(sums, n_rows, len(self._vote.classes))
