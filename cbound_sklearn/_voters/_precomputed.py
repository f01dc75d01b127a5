"""Votes made elsewhere: each column of X is one voter's label or score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data._columns import Column, get_columns
from .._data._fields import Field
from .._data._inputs import encode_labels
from .._data._tables import column_names, is_numeric_matrix, is_sparse, take_rows
from .._matrices._classes import ABSTAIN, member_votes
from .._matrices._dense import DenseVotes
from .._matrices._matrix import VoteMatrix
from .._utils import Array, Table, is_one_of, saved_as
from ._protocol import BaseRows, Family, FamilyFit, MemberVoters, Traits


class LabelFamily(Family):
    name = "precomputed"
    traits = Traits(fixed=True, streams=True, has_outside_training=True)

    @classmethod
    def of(cls, voters: Any, **_: bool) -> Family | None:
        return cls() if is_one_of(voters, [cls.name]) else None

    def accepts(self, kind: str) -> bool:
        return kind == "allow_nan"

    def fit(self, rows: BaseRows) -> FamilyFit:
        return FamilyFit(GivenVotes(column_names(rows.X), rows.classes, scores=False))


class ScoreFamily(LabelFamily):
    name = "precomputed_scores"
    traits = replace(LabelFamily.traits, binary_only=True)

    def fit(self, rows: BaseRows) -> FamilyFit:
        if len(rows.classes) > 2:
            raise ValueError(
                "Only binary classification is supported by voters='precomputed_scores', and y has "
                f"{len(rows.classes)} classes. Pass predicted labels, with voters='precomputed'."
            )
        voters = GivenVotes(column_names(rows.X), rows.classes, scores=True)
        scores = voters.read_scores(rows.X)
        if (rows.labels == 0).sum() >= 5 and scores.min() >= 0 and scores.max() > 0:
            if np.isin(scores, (0, 1)).all():
                cause = "0/1 labels: use voters='precomputed', or pass 2 * X - 1"
            else:
                cause = "probabilities: pass 2 * X - 1"
            raise ValueError(
                f"No score is negative, so no voter ever favours {rows.classes.tolist()[0]!r}. "
                f"Scores lie in [-1, 1], and these look like {cause}."
            )
        return FamilyFit(voters)


@saved_as("precomputed")
@dataclass(frozen=True)
class GivenVotes(MemberVoters):
    names: list[str]
    classes: Array
    scores: bool

    def importances(self, coef: Array) -> Array:
        return np.abs(coef[:, 0])

    def votes(self, X: Table, rows: Array | None = None, n_jobs: int | None = None) -> VoteMatrix:
        X = take_rows(X, rows)
        if self.scores:
            return DenseVotes(self.read_scores(X))
        codes = np.column_stack([self._codes(column) for column in get_columns(_dense(X))])
        return member_votes(codes, len(self.classes))

    def _codes(self, column: Column) -> Array:
        found, values = column.distinct
        labels = np.array(values, dtype=object)
        codes = encode_labels(labels, self.classes, f"Column {column.name!r} of the votes")
        return np.append(codes, codes.dtype.type(ABSTAIN))[found]

    def read_scores(self, X: Table) -> Array:
        if is_numeric_matrix(_dense(X)):
            scores = X.astype(np.float64)
        else:
            scores = np.column_stack(list(map(Field().numbers, get_columns(X)))).astype(np.float64)
        scores[np.isnan(scores)] = 0
        outside = np.abs(scores) > 1 + 1e-6  # float32 arithmetic can overshoot by this much
        if outside.any():
            row, column = np.argwhere(outside)[0]
            raise ValueError(
                f"Scores must lie in [-1, 1], but column {self.names[column]!r} holds "
                f"{scores[row, column]:g}. Squash unbounded scores first, with tanh for instance."
            )
        return np.asarray(np.clip(scores, -1, 1, out=scores))


def _dense(X: Table) -> Table:
    if is_sparse(X):
        raise TypeError("Precomputed votes must be dense, not sparse. Mark an abstention with NaN.")
    return X
