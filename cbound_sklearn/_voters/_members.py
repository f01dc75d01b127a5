"""Classifiers as voters: the members of a list or of an ensemble."""

from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import check_array
from sklearn.utils.parallel import Parallel, delayed

from .._data._frames import is_sparse, take_rows
from .._data._labels import encode_labels
from .._data._schema import Schema
from .._linear._matrices import VoteMatrix, member_votes
from .._utils._arrays import Array, Coef, PerVoter, Positions, Scores, Table
from .._utils._memory import require_memory
from .._utils._saving import saved_as
from .._utils._threads import count_threads
from ._encoding import Encoding
from ._family import (
    MemberVoters,
)
from ._inner_votes import InnerVote

PLAIN_TREES = (DecisionTreeClassifier, ExtraTreeClassifier)


@saved_as("members")
@dataclass(frozen=True)
class Members(MemberVoters):
    estimators: list[Any]
    names: list[str]
    # For each member, our code for each entry of its own `classes_`.
    codes: list[Array]
    weights: Array
    n_classes: int
    soft: list[bool]
    # Bagged members each take their own columns.
    features: list[Array] | None = None
    # Set for an ensemble's members, which take arrays. The others take X as it came.
    encoding: Encoding | None = None
    takes_arrays: bool = False

    @property
    def schema(self) -> Schema | None:
        if self.encoding:
            return self.encoding.schema
        inner = [it.voters.schema if type(it) is InnerVote else None for it in self.estimators]
        return inner[0] if all(inner) else None

    def own_weights(self) -> PerVoter:
        return np.asarray(self.weights / self.weights.sum())

    def members(self) -> list[tuple[str, Any]]:
        pairs = zip(self.names, self.estimators, strict=True)
        return [(name, None if type(each) is InnerVote else each) for name, each in pairs]

    @property
    def is_calibrated(self) -> bool:
        return all(type(each) is InnerVote for each in self.estimators)

    def votes(
        self, X: Table, rows: Positions | None = None, n_jobs: int | None = None
    ) -> VoteMatrix:
        return member_votes(self.outputs(take_rows(X, rows), n_jobs), self.n_classes)

    def single(self, X: Table, column: int) -> Scores:
        outputs = self._ask(column, self._prepare(X))[:, None]
        return member_votes(outputs, self.n_classes).product(np.ones((1, 1)))

    def outputs(self, X: Table, n_jobs: int | None) -> Array:
        """Return class codes (n_rows, n_members), or probabilities if any member has them."""
        n_rows = X.shape[0]
        shape: tuple[int, ...] = (n_rows, self.n_columns)
        if any(self.soft):
            shape += (self.n_classes,)
            dtype = np.dtype(np.float64)
        else:
            dtype = np.min_scalar_type(-self.n_classes)

        require_memory(
            np.prod(shape, dtype=float) * dtype.itemsize,
            f"The votes of {self.n_columns:,} members on {n_rows:,} rows",
            "Lower n_estimators, or list fewer classifiers.",
        )
        outputs = np.empty(shape, dtype)
        if n_rows:
            X = self._prepare(X)
            answers = Parallel(count_threads(n_jobs), require="sharedmem", return_as="generator")(
                # With our context, so that what they notice about X is still said only once.
                delayed(copy_context().run)(self._ask, member, X)
                for member in range(self.n_columns)
            )
            for member, answer in enumerate(answers):
                outputs[:, member] = answer
        return outputs

    @property
    def _all_trees(self) -> bool:
        return self.takes_arrays and all(type(tree) in PLAIN_TREES for tree in self.estimators)

    def _prepare(self, X: Table) -> Table:
        if self.encoding is not None:
            X = self.encoding.transform(X)
        elif self.takes_arrays and not is_sparse(X):
            X = np.asarray(X)
        if self._all_trees:
            # Trees compare in float32. Converting once spares each tree its own check and copy.
            X = check_array(
                X,
                dtype=np.float32,
                accept_sparse="csr",
                accept_large_sparse=False,
                ensure_all_finite=is_sparse(X) or "allow-nan",
            )
        return X

    def _ask(self, member: int, X: Table) -> Array:
        estimator = self.estimators[member]
        codes = self.codes[member]
        if self.features is not None:
            X = X[:, self.features[member]]
        if self.soft[member]:
            return self._probabilities(member, X)
        if type(estimator) in PLAIN_TREES and self.takes_arrays and X.dtype == np.float32:
            leaves = estimator.apply(X, check_input=False)
            class_of_node = estimator.tree_.value[:, 0].argmax(axis=1)
            hard = codes[class_of_node][leaves]
        else:
            known = np.asarray(estimator.classes_)
            order = np.argsort(known)
            what = f"The prediction of {self.names[member]!r}"
            ranks = encode_labels(np.ravel(estimator.predict(X)), known[order], what)
            hard = codes[order[ranks]]
        return np.eye(self.n_classes)[hard] if any(self.soft) else hard

    def _probabilities(self, member: int, X: Table) -> Array:
        given = np.asarray(self.estimators[member].predict_proba(X), dtype=np.float64)
        if given.shape != (X.shape[0], len(self.codes[member])):
            raise ValueError(f"predict_proba of {self.names[member]!r} gave shape {given.shape}.")
        if not (given.min() >= -1e-9 and given.max() <= 1 + 1e-3):
            raise ValueError(f"predict_proba of {self.names[member]!r} did not give probabilities.")
        # Every bound needs a distribution, and one-against-all models give a chance for each class.
        is_all_zero = ~(given > 0).any(axis=1, keepdims=True)
        given = np.maximum(given, 0) + is_all_zero
        aligned = np.zeros((len(given), self.n_classes))
        aligned[:, self.codes[member]] = given / given.sum(axis=1, keepdims=True)
        return aligned

    def importances(self, coef: Coef) -> Array | None:
        if self.encoding is None or not self._all_trees:
            return None
        sources = self.encoding.sources
        totals = np.zeros(len(sources))
        for member in np.flatnonzero(coef[:, 0]):
            if self.features is None:
                columns = np.arange(len(sources))
            else:
                columns = self.features[member]
            own = self.estimators[member].tree_.compute_feature_importances()
            np.add.at(totals, columns, abs(coef[member, 0]) * own)
        return np.bincount(sources, totals, self.encoding.schema.n_columns)
