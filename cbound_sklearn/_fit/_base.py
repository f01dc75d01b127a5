"""The part of an estimator that pictures and reports may rely on."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from .._certificates._record import Answers
from .._data._dask_pairing import in_memory
from .._data._feature_names import check_columns
from .._data._frames import read_once
from .._data._inputs import check_table, check_target, check_weights
from .._data._labels import encode_labels
from .._data._profile import TableProfile
from .._utils._arrays import Array, Table
from ._rule import CertifiedRule
from ._vote import FittedVote

_COLUMN_ATTRIBUTES = ("n_features_in_", "feature_names_in_", "_profile")


class BaseCertified(BaseEstimator, ABC):
    """An estimator that holds a fitted model with a certificate, and checks rows for it."""

    n_features_in_: int
    _profile: TableProfile

    @abstractmethod
    def _fitted(self) -> FittedVote | CertifiedRule: ...

    @abstractmethod
    def _checked(self, X: Table) -> Table: ...

    @abstractmethod
    def _answers(self, X: Table) -> Answers:
        """X has been checked."""

    @abstractmethod
    def predict(self, X: Table) -> Array: ...

    def _accuracy(self, X: Table, y: Any, sample_weight: Any) -> float:
        X, y, sample_weight = in_memory(X, y, sample_weight)
        predicted = self.predict(X)
        labels = check_target(y, len(predicted))
        weights = check_weights(sample_weight, len(predicted))
        return float(accuracy_score(labels, predicted, sample_weight=weights))

    def _columns(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in _COLUMN_ATTRIBUTES if name in vars(self)}

    def _unfitted_state(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not name.endswith("_") and name not in ("_vote", "_stream", "_rule", "_profile")
        }


class BaseWrapper(BaseCertified):
    _rule: CertifiedRule
    pos_label: Any

    def _fitted(self) -> CertifiedRule:
        check_is_fitted(self, "_rule")
        return self._rule

    def _checked(self, X: Table) -> Table:
        X = check_table(*in_memory(X), documents="n_features_in_" not in vars(self), tensors=True)
        check_columns(self, X)
        self._profile.compare(X)
        return X

    def _answers(self, X: Table) -> Answers:
        rule = self._rule.rule
        answers = rule.decide(*rule.read(X))
        if rule.floors is None:
            return answers
        return answers._replace(sets=rule.class_scores(X) >= rule.floors)


class BaseVote(BaseCertified):
    _vote: FittedVote
    n_jobs: int | None

    def _fitted(self) -> FittedVote:
        if "_vote" not in vars(self):
            check_is_fitted(self, "_vote")
        return self._vote

    def _answers(self, X: Table) -> Answers:
        return self._vote.answers(self._vote.vote(X, self.n_jobs))

    def _checked(self, X: Table) -> Table:
        # The usual array needs no conversion, and on one row the checks would take the longest.
        is_usual = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "biufO" and len(X)
        width = vars(self).get("n_features_in_")  # a model of texts has none
        if not (is_usual and X.shape[1] == width and "feature_names_in_" not in vars(self)):
            # A result with a value for each row, or a mean over rows, needs these rows in memory.
            X = check_table(*in_memory(X), documents=width is None)
            check_columns(self, X)
        self._profile.compare(X)
        return X

    def _centred_vote(self, X: Table) -> Array:
        vote = self._fitted()
        if vote.voters.reads_columns:
            X = read_once(X)
        return vote.vote(self._checked(X), self.n_jobs)

    def _with_labels(self, X: Table, y: Any) -> tuple[Array, Array]:
        X, y = in_memory(X, y)
        vote = self._centred_vote(X)
        return vote, encode_labels(check_target(y, len(vote)), self._vote.classes)
