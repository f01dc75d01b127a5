"""The voters of a fitted model as a sequence that a user can read and call."""

from collections.abc import Sequence
from typing import overload

import numpy as np

from .._data._inputs import check_table
from .._utils import Array, Table
from ._vote import FittedVote


class Voter:
    """One voter. It prints as a rule or a name, and calling it on X gives its outputs.

    For two classes they have shape (n_rows,) and lie in [-1, 1], positive for `classes_[1]`. For
    more they have shape (n_rows, n_classes), and each row is a distribution.
    """

    def __init__(self, vote: FittedVote, index: int) -> None:
        self._vote = vote
        entry, is_complement = divmod(index, 2) if vote.signed else (index, 0)
        self._column, self._label = divmod(entry, vote.layout.shape[1])
        self._sign = -1 if is_complement else 1

    def __call__(self, X: Table) -> Array:
        vote = self._vote
        scores = self._sign * vote.voters.single(check_table(X, documents=True), self._column)
        if vote.layout.shape[1] > 1:
            scores = vote.layout.centred(scores * (np.arange(len(vote.classes)) == self._label))
        return vote.decision(scores)

    def __repr__(self) -> str:
        classes, complement = self._vote.classes, self._sign < 0
        if len(classes) == 2:
            verdict = str(classes[int(not complement)])
        else:
            verdict = f"{'not ' * complement}{classes[self._label]}"
        return self._vote.voters.describe(self._column, verdict, complement=complement)


class VoterList(Sequence[Voter]):
    """Makes each voter on request, as there can be millions."""

    def __init__(self, vote: FittedVote) -> None:
        self._vote = vote

    def __len__(self) -> int:
        return len(self._vote.weights)

    @overload
    def __getitem__(self, index: int) -> Voter: ...
    @overload
    def __getitem__(self, index: slice | Array) -> list[Voter]: ...
    def __getitem__(self, index: int | slice | Array) -> Voter | list[Voter]:
        if isinstance(index, slice) or np.ndim(index):
            return [self[int(position)] for position in np.arange(len(self))[index]]
        position = range(len(self))[int(index)]
        return Voter(self._vote, position)

    def __repr__(self) -> str:
        first = ", ".join(map(repr, self[:3]))
        return f"<{len(self):,} voters: {first}{', ...' * (len(self) > 3)}>"
