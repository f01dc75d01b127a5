"""Votes made elsewhere: X holds each voter's label, score or probabilities."""

from dataclasses import dataclass, replace
from os.path import commonprefix
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._data._cells import meaning
from .._data._columns import Column, get_columns
from .._data._field import Field
from .._data._frames import (
    SomeRows,
    column_names,
    is_frame,
    is_numeric_matrix,
    is_sparse,
    take_rows,
)
from .._data._labels import encode_labels
from .._data._notes import Note, notify
from .._data._profile import TableProfile
from .._linear._matrices import ABSTAIN, DenseVotes, VoteMatrix, member_votes
from .._utils._arrays import Array, Coef, PerRow, Positions, Table
from .._utils._checks import is_number, require, require_option
from .._utils._saving import saved_as
from ._family import Family, FamilyFit, MemberVoters, PriorRows, Traits
from ._labellers import fit_leans, leaning_votes, one_class_labellers

_GIVEN_LABELS, _GIVEN_SCORES, _GIVEN_PROBABILITIES = _KINDS = ("labels", "scores", "probabilities")
# Probabilities that were saved with two decimals add up no better than this, for each class.
_PROBABILITY_ROUNDING = 0.005


class Precomputed(BaseEstimator):
    """Voters that voted elsewhere, such as labelling rules or remote models. X holds their votes.

    A missing value abstains. A labeller that only ever names one class says something by its
    silence too, and the prior rows settle how much.

    Parameters
    ----------
    kind : {"labels", "scores", "probabilities"}, default="labels"
        - "labels": a column for each voter, with the label that it predicts.
        - "scores": a column for each voter, in [-1, 1] and positive for ``classes_[1]``. Two
          classes only.
        - "probabilities": for each voter in turn, a column for each class in the order of
          ``classes_``. That is ``numpy.hstack`` of their ``predict_proba``.
    abstain : number or str, default=None
        A value that abstains as a missing one does, such as -1.

    Examples
    --------
    >>> from cbound_sklearn import CBoundMajorityVote, Precomputed
    >>> model = CBoundMajorityVote(Precomputed(abstain=-1))
    """

    def __init__(self, kind: str = "labels", *, abstain: float | str | None = None) -> None:
        self.kind = kind
        self.abstain = abstain


class PrecomputedFamily(Family):
    def __init__(self, settings: Precomputed, *, keep_own_rule: bool) -> None:
        self.kind = settings.kind
        self.abstain = settings.abstain
        self.keep_own_rule = keep_own_rule
        require_option("kind", self.kind, _KINDS)
        if isinstance(self.abstain, np.generic):
            self.abstain = self.abstain.item()

        is_value = isinstance(self.abstain, str | float | None) or is_number(self.abstain)
        require(is_value, "abstain", self.abstain, "a number, a string or None")
        self.traits = Traits(
            fixed=True,
            streams=True,
            has_outside_training=True,
            is_tuned=self.kind == _GIVEN_LABELS,
            binary_only=self.kind == _GIVEN_SCORES,
        )

    @classmethod
    def of(cls, voters: Any, *, keep_own_rule: bool = False, **_: Any) -> Family | None:
        if not isinstance(voters, Precomputed):
            return None
        return cls(voters, keep_own_rule=keep_own_rule)

    def accepts(self, kind: str) -> bool:
        return kind == "allow_nan"

    def count_fixed_voters(self, X: Table, n_classes: int) -> int:
        return int(X.shape[1] // n_classes if self.kind == _GIVEN_PROBABILITIES else X.shape[1])

    def fit(self, rows: PriorRows) -> FamilyFit:
        voters = GivenVotes(
            column_names(rows.X), rows.classes, self.kind == _GIVEN_SCORES, self.abstain
        )
        if self.kind == _GIVEN_SCORES:
            _check_scores(voters, rows)
        elif self.kind == _GIVEN_PROBABILITIES:
            voters = replace(voters, names=_voter_names(rows), probabilities=True)
        else:
            voters = self._with_silence(voters, rows)
        return FamilyFit(voters)

    def _with_silence(self, voters: "GivenVotes", rows: PriorRows) -> "GivenVotes":
        is_label = meaning(self.abstain) in map(meaning, rows.classes.tolist())
        require(self.abstain is None or not is_label, "abstain", self.abstain, "no label of y")
        codes = voters.read_codes(rows.X)
        labellers = one_class_labellers(codes)
        if self.keep_own_rule or not labellers.any():
            return voters
        if rows.may_learn:
            leans = fit_leans(codes, labellers, rows.labels, len(rows.classes), rows.weights)
            return replace(voters, leans=leans)
        cause = "names one class or abstains, and here no row is spare to learn what silence means"
        notify(Note(voters.names[labellers.argmax()], cause, "Use certification='holdout'"))
        return voters


def _check_scores(voters: "GivenVotes", rows: PriorRows) -> None:
    if len(rows.classes) > 2:
        raise ValueError(
            "Only binary classification is supported by precomputed scores, and y has "
            f"{len(rows.classes)} classes. Use Precomputed('labels') or "
            "Precomputed('probabilities')."
        )
    scores = voters.read_scores(rows.X)
    if (rows.labels == 0).sum() >= 5 and scores.min() >= 0 and scores.max() > 0:
        if np.isin(scores, (0, 1)).all():
            cause = "0/1 labels: use Precomputed('labels'), or pass 2 * X - 1"
        else:
            cause = "probabilities: pass 2 * X - 1"
        raise ValueError(
            f"No score is negative, so no voter ever favours {rows.classes.tolist()[0]!r}. "
            f"Scores lie in [-1, 1], and these look like {cause}."
        )


def _voter_names(rows: PriorRows) -> list[str]:
    names = column_names(rows.X)
    n_classes = len(rows.classes)
    if len(names) % n_classes:
        raise ValueError(
            f"X has {len(names)} columns, but precomputed probabilities need one for each voter "
            f"and each of the {n_classes} classes {rows.classes.tolist()[:20]}."
        )
    blocks = [names[start : start + n_classes] for start in range(0, len(names), n_classes)]
    shared = [commonprefix(block).strip("_-:. ") for block in blocks]  # noqa: RUF071 (no paths)
    is_telling = is_frame(rows.X) and all(shared) and len(set(shared)) == len(shared)
    return shared if is_telling else [f"voter {index}" for index in range(len(blocks))]


@saved_as("precomputed")
@dataclass(frozen=True)
class GivenVotes(MemberVoters):
    names: list[str]
    classes: Array
    scores: bool
    abstain: float | str | None = None
    probabilities: bool = False
    # For each voter, the mass that it gives each class whatever it says.
    leans: Array | None = None

    def fit_profile(self, X: SomeRows, groups: PerRow | None) -> TableProfile:
        return TableProfile.of_labels(X)

    def importances(self, coef: Coef) -> Array:
        return np.repeat(np.abs(coef[:, 0]), len(self.classes) if self.probabilities else 1)

    def votes(
        self, X: Table, rows: Positions | None = None, n_jobs: int | None = None
    ) -> VoteMatrix:
        X = take_rows(X, rows)
        if self.scores:
            return DenseVotes(self.read_scores(X))
        if self.leans is not None:
            return leaning_votes(self.read_codes(X), self.leans)
        outputs = self._read_probabilities(X) if self.probabilities else self.read_codes(X)
        return member_votes(outputs, len(self.classes))

    def read_codes(self, X: Table) -> Array:
        return np.column_stack([self._codes(column) for column in get_columns(_dense(X))])

    def _codes(self, column: Column) -> Array:
        found, values = column.distinct
        abstains = [
            self.abstain is not None and meaning(v) == meaning(self.abstain) for v in values
        ]
        voting = np.flatnonzero(np.logical_not(abstains))
        labels = np.array(values, dtype=object)[voting]
        what = f"Column {column.name!r} of the votes"
        try:
            given = encode_labels(labels, self.classes, what)
        except ValueError as error:
            raise ValueError(
                f"{error} If one abstains, say so: Precomputed(abstain=...)."
            ) from None
        codes = np.full(len(values) + 1, ABSTAIN, dtype=given.dtype)
        codes[voting] = given
        return np.asarray(codes[found])

    def _read_numbers(self, X: Table) -> Array:
        if is_numeric_matrix(_dense(X)):
            numbers = X.astype(np.float64)
        else:
            numbers = np.column_stack(list(map(Field().numbers, get_columns(X)))).astype(np.float64)
        if is_number(self.abstain):
            numbers[numbers == self.abstain] = np.nan
        return np.asarray(numbers)

    def read_scores(self, X: Table) -> Array:
        scores = self._read_numbers(X)
        scores[np.isnan(scores)] = 0
        outside = np.abs(scores) > 1 + 1e-6  # float32 arithmetic can overshoot by this much
        if outside.any():
            row, column = np.argwhere(outside)[0]
            raise ValueError(
                f"Scores must lie in [-1, 1], but column {self.names[column]!r} holds "
                f"{scores[row, column]:g}. Squash unbounded scores first, with tanh for instance."
            )
        return np.asarray(np.clip(scores, -1, 1, out=scores))

    def _read_probabilities(self, X: Table) -> Array:
        n_classes = len(self.classes)
        given = self._read_numbers(X).reshape(X.shape[0], len(self.names), n_classes)
        given[np.isnan(given).all(axis=2)] = 1 / n_classes
        totals = given.sum(axis=2)
        tolerance = min(_PROBABILITY_ROUNDING * n_classes, 0.1)
        is_valid = (given >= 0).all(axis=2) & (abs(totals - 1) <= tolerance)
        if not is_valid.all():
            row, voter = np.argwhere(~is_valid)[0]
            raise ValueError(
                f"The probabilities of {self.names[voter]!r} must add up to 1, but a row has "
                f"{given[row, voter].tolist()[:20]}. X needs all {n_classes} columns of one voter, "
                "then those of the next."
            )
        return np.asarray(given / totals[:, :, None])


def _dense(X: Table) -> Table:
    if is_sparse(X):
        raise TypeError("Precomputed votes must be dense, not sparse. Mark an abstention with NaN.")
    return X
