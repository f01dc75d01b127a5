"""All that a guard may read, and what it may charge."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._data._cells import DURATION, NUMBER, TIME
from ..._data._columns import LOOSE, Column
from ..._data._inference import infer_field
from ..._data._notes import gathering
from ..._data._tables import SomeRows, is_sparse
from ..._monitoring._sketch import NO_CUT, Sketch
from ..._utils import Array, Table
from ..._voters._traces import Trace
from ._surroundings import Surroundings

_PROBED_CELLS = 100


class Price(NamedTuple):
    n_candidates: int = 1
    # Positions among the bound rows.
    distinct: Array | None = None


class Keys(NamedTuple):
    """A hash of each row's content. Of the prior rows, only those up to `cut` need be there."""

    hashes: Array
    labels: Array
    is_bound: Array
    # Most tables repeat no row, and never need to measure it.
    variety: Callable[[], float]
    cut: int = NO_CUT
    # Of these very hashes, if it is at hand.
    sketch: Sketch | None = None


def _no_rows() -> Array:
    return np.zeros(0, dtype=np.intp)


@dataclass(frozen=True)
class HeldOut:
    """A frozen model on its bound rows. A guard passes if what it reads is not there."""

    assumptions: Sequence[str] = ()
    surroundings: Surroundings = field(default_factory=Surroundings)
    # Those that were found earlier, such as in the batches of a stream.
    reasons: Sequence[str] = ()
    # The rows at hand, with their labels as codes and their groups, and how many there are in all.
    X: SomeRows | None = None
    labels: Array = field(default_factory=_no_rows)
    groups: Array | None = None
    n_rows: int = 0
    # The user has said which rows are related, and did so when the model was fitted.
    has_groups: bool = False
    needs_groups: bool = False
    # The positions of the bound rows among them, and one minus the probability of each's label.
    bound: Array = field(default_factory=_no_rows)
    misfit: Array | None = None
    keys: Keys | None = None
    traces: Sequence[Trace] = ()
    # The scores for a table of rows, unless they surely treat each row alone.
    outputs: Callable[[Table], Any] | None = None
    # The model is made of our stumps or trees, which read the order of a column's values alone.
    is_by_rank: bool = False
    # Every row is a bound row for some voters and a prior row for others.
    is_out_of_bag: bool = False

    @cached_property
    def before_steps(self) -> Table | None:
        """The table that the first step of a Pipeline got, if its rows are those of X."""
        given = self.surroundings.X
        if given is None or self.X is None:
            return None
        return given if given.shape[0] == self.X.uncopied()[0].shape[0] else None

    @cached_property
    def table(self) -> SomeRows | None:
        """The rows with the columns that the user gave them, if that is a dense table."""
        if self.X is None:
            return None
        X, rows = self.X.uncopied()
        X = X if self.before_steps is None else self.before_steps
        return SomeRows(X, rows) if len(X.shape) == 2 and not is_sparse(X) else None


def read(column: Column) -> tuple[str, Array]:
    """Return its kind and values as the voters read them, with levels in alphabetical order."""
    if column.is_ordered:
        return column.kind, column.numbers()
    try:
        with gathering(), suppress(ValueError):  # the voters have had their say
            some, found = np.arange(0, len(column), 1 + len(column) // _PROBED_CELLS), None
            if column.kind == LOOSE:
                found = infer_field(column.take(some), None, 1, marked=False)
            if found and found.kind in (NUMBER, TIME, DURATION):
                return found.kind, found.numbers(column)
        codes, values = column.distinct
    except (TypeError, ValueError):  # cells that only the user's own steps understand
        return LOOSE, np.full(len(column), np.nan)
    order = sorted(range(len(values)), key=lambda code: str(values[code]))
    return column.kind, np.append(np.argsort(order), np.nan)[codes]


def centred_ranks(numbers: Array) -> Array:
    values, counts = np.unique(numbers, return_counts=True)
    which = np.searchsorted(values, numbers)  # sorting positions is slow among many ties
    return np.asarray((counts.cumsum() - counts / 2)[which] / len(numbers) - 0.5)
