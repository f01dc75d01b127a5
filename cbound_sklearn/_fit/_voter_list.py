"""The voters of a fitted model as a sequence that a user can read and call."""

from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from .._data._inputs import check_table
from .._tables._conditions import Condition
from .._utils._arrays import Array, Table
from .._utils._progress import printable
from ._vote import FittedVote


class Voter:
    """One voter. It prints as a rule or a name, and calling it on X gives its outputs.

    For two classes they have shape (n_rows,) and lie in [-1, 1], positive for `classes_[1]`. For
    more they have shape (n_rows, n_classes), and each row is a distribution.

    Attributes
    ----------
    conditions : list or None
        The questions that a stump or one of `Trees` asks; None for any other voter. Each has a
        ``column``, and is true above its ``cut`` or on one of its ``levels``. Its ``missing`` and
        ``unlisted`` are the answers for a missing value and for a category that is not known.
    columns : list of str or None
        The columns that it asks about, after any steps.
    cut : number, date, duration, category or None
        The threshold of a voter that asks one question about an ordered column.
    levels : list or None
        The categories that a voter with one question singles out.
    """

    def __init__(self, vote: FittedVote, index: int) -> None:
        self._vote = vote
        entry, is_complement = divmod(index, 2) if vote.signed else (index, 0)
        self._column, self._label = divmod(entry, vote.layout.shape[1])
        self._sign = -1 if is_complement else 1

    @property
    def conditions(self) -> list[Condition] | None:
        return self._vote.voters.conditions(self._column)

    @property
    def columns(self) -> list[str] | None:
        asked = self.conditions
        if asked is None:
            return None
        return list(dict.fromkeys(each.column for each in asked))

    @property
    def cut(self) -> Any:
        asked = self.conditions or []
        return asked[0].cut if len(asked) == 1 else None

    @property
    def levels(self) -> list[Any] | None:
        asked = self.conditions or []
        if len(asked) == 1 and asked[0].levels:
            return list(asked[0].levels)
        return None

    def __call__(self, X: Table) -> Array:
        vote = self._vote
        scores = self._sign * vote.voters.single(check_table(X, documents=True), self._column)
        if vote.layout.shape[1] > 1:
            scores = vote.layout.centred(scores * (np.arange(len(vote.classes)) == self._label))
        return vote.decision(scores)

    @property
    def classes_(self) -> Array:
        return self._vote.classes

    def predict_proba(self, X: Table) -> Array:
        """Return the share of its vote that goes to each class."""
        outputs = self(X)
        if outputs.ndim != 1:
            return outputs
        return np.column_stack([1 - outputs, 1 + outputs]) / 2

    def predict(self, X: Table) -> Array:
        """Return the class that gets the most of its vote."""
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def __repr__(self) -> str:
        return printable(self._words())

    def _words(self) -> str:
        classes = self._vote.classes
        complement = self._sign < 0
        if len(classes) == 2:
            verdict = str(classes[int(not complement)])
        else:
            label = classes[self._label]
            verdict = f"not {label}" if complement else f"{label}"
        return self._vote.voters.describe(self._column, verdict, complement=complement)


class VoterList(Sequence[Voter]):
    """Makes each voter on request, as there can be millions. `chosen` lists only some of them."""

    def __init__(self, vote: FittedVote, chosen: Array | None = None) -> None:
        self._vote = vote
        self._chosen = range(len(vote.weights)) if chosen is None else chosen

    def __len__(self) -> int:
        return len(self._chosen)

    @overload
    def __getitem__(self, index: int) -> Voter: ...
    @overload
    def __getitem__(self, index: slice | Array) -> list[Voter]: ...
    def __getitem__(self, index: int | slice | Array) -> Voter | list[Voter]:
        if isinstance(index, slice) or np.ndim(index):
            return [self[int(position)] for position in np.arange(len(self))[index]]
        return Voter(self._vote, int(self._chosen[int(index)]))

    def __repr__(self) -> str:
        first = ", ".join(map(repr, self[:3]))
        more = ", ..." if len(self) > 3 else ""
        return f"<{len(self):,} voters: {first}{more}>"
