"""All that a guard may read of a model and of the rows that were held out for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..._data._frames import SomeRows
from ..._data._sketch import Sketch
from ..._data._times import Times
from ..._utils._arrays import Array, PerRow, Positions, Table
from ..._voters._traces import Trace
from ._copies import count_surplus, has_copies
from ._pipeline_steps import Replay
from ._surroundings import Surroundings


@dataclass(frozen=True)
class Keys:
    """A hash of each row's content."""

    hashes: PerRow
    labels: PerRow
    # Most tables repeat no row, and never need to measure it.
    variety: Callable[[], float]
    # Of these very hashes, if it is at hand.
    sketch: Sketch | None = None

    def take(self, rows: Positions) -> "Keys":
        return Keys(self.hashes[rows], self.labels[rows], self.variety)

    @cached_property
    def has_repeats(self) -> bool:
        return count_surplus(self.hashes) > 0

    @cached_property
    def has_copies(self) -> bool:
        return self.has_repeats and has_copies(self.hashes, self.labels, self.variety)


def _no_rows() -> Array:
    return np.zeros(0, dtype=np.intp)


@dataclass(frozen=True)
class HeldOut:
    """A frozen model on its bound rows. A guard passes if what it reads is not there."""

    assumptions: Sequence[str] = ()
    surroundings: Surroundings = field(default_factory=Surroundings)
    # Those that were found earlier, such as in the batches of a stream.
    reasons: Sequence[str] = ()
    # The rows at hand, with their labels as codes and their groups.
    X: SomeRows | None = None
    labels: PerRow = field(default_factory=_no_rows)
    groups: PerRow | None = None
    # Their times; or else whether to look for any.
    time: Times | bool = True
    # The user has said which rows are related, and did so when the model was fitted.
    has_groups: bool = False
    needs_groups: bool = False
    # The positions of the bound rows among them.
    bound_rows: Positions = field(default_factory=_no_rows)
    keys: Keys | None = None
    # Of all the rows, for the model to keep.
    sketch: Sketch | None = None
    traces: Sequence[Trace] = ()
    # The scores for a table of rows, unless they surely treat each row alone.
    outputs: Callable[[Table], Any] | None = None
    # The model is made of our stumps or trees, which read the order of a column's values alone.
    is_by_rank: bool = False
    # The fit has judged the steps, because it allowed for an imputer, and this is what it found.
    has_judged_steps: bool = False
    leak: str | None = None
    # The number of functions among which that imputer chose.
    n_fillings: int = 1
    # Some sample of the certificate is a backtest along time.
    is_tested_in_time: bool = False

    @property
    def copies(self) -> PerRow | None:
        """The hash of each row, if some rows are copies of others."""
        return self.keys.hashes if self.keys is not None and self.keys.has_copies else None

    @property
    def replay(self) -> Replay | None:
        """What the first step of a Pipeline was fitted on, if that is known."""
        X = self.before_steps
        if X is None or self.X is None:
            return None
        bound_rows = np.asarray(self.X.part(self.bound_rows).uncopied()[1])
        return Replay(lambda: X, np.delete(np.arange(X.shape[0]), bound_rows), X.shape[0])

    @cached_property
    def before_steps(self) -> Table | None:
        """The table that the first step of a Pipeline got, if its rows are those of X."""
        given = self.surroundings.X
        if given is None or self.X is None:
            return None
        if given.shape[0] == self.X.uncopied()[0].shape[0]:
            return given
        return None

    @cached_property
    def table(self) -> SomeRows | None:
        """The rows with the columns that the user gave them."""
        if self.X is None:
            return None
        X, rows = self.X.uncopied()
        return SomeRows(X if self.before_steps is None else self.before_steps, rows)
