"""All that a guard may read, and what it may charge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from ..._data._columns import Column
from ..._data._sketch import NO_CUT
from ..._data._tables import SomeRows, is_sparse
from ..._utils import Array, Table
from ..._voters._traces import Trace
from ._surroundings import Surroundings


class Price(NamedTuple):
    n_candidates: int = 1
    # Positions among the bound rows.
    distinct: Array | None = None


class Keys(NamedTuple):
    """A hash of each row's content. Of the prior rows, only those up to `cut` need be there."""

    hashes: Array
    labels: Array
    is_bound: Array
    variety: float
    cut: int = NO_CUT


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


def as_numbers(column: Column) -> Array:
    """Return its values, or for text their places in the alphabet. A gap is NaN."""
    if column.is_ordered:
        return column.numbers()
    if (boxed := column.boxed_numbers()) is not None:
        return boxed
    try:
        codes, values = column.distinct
    except (TypeError, ValueError):  # lists and dicts, which the user's own steps may understand
        return np.full(len(column), np.nan)
    order = sorted(range(len(values)), key=lambda code: str(values[code]))
    return np.asarray(np.append(np.argsort(order), np.nan)[codes])


def centred_ranks(numbers: Array) -> Array:
    return np.asarray(rankdata(np.nan_to_num(numbers, nan=np.inf)) / (len(numbers) + 1) - 0.5)
