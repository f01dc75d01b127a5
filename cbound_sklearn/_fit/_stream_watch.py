"""Watch a stream for signs that its rows are not independent draws."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from .._data import _doubts as doubts
from .._data._repeats import are_copied, variety
from .._data._sketch import Sketch
from .._utils import Array, saved_as
from ._setup import Labelled

# Small batches are pooled until they have this many rows.
_TELLING_ROWS = 50
# For each class at each call, of which there may be thousands.
_FALSE_ALARMS = 1e-9


@saved_as("watch")
@dataclass(frozen=True)
class Watch:
    sketch: Sketch | None
    # The rows of each class: before the latest few batches, and in them.
    earlier: Array
    recent: Array

    @classmethod
    def start(cls, n_classes: int) -> "Watch":
        return cls(None, np.zeros(n_classes, dtype=np.int64), np.zeros(n_classes, dtype=np.int64))

    def see(self, batch: Labelled) -> tuple["Watch", list[str]]:
        """Return the watch after this batch, and the lasting doubts that the batch raises."""
        X, found = batch.data.X, []
        sketch = Sketch.of(batch.hashes(), batch.labels)
        is_seen = self.sketch is not None and self.sketch.overlaps(sketch)
        sketch = sketch if self.sketch is None else self.sketch + sketch
        if is_seen:
            found.append(doubts.SEEN_BATCH)
        elif are_copied(sketch, lambda: variety(X)):
            found.append(doubts.COPIES)
        earlier, recent = (
            self.earlier,
            self.recent + np.bincount(batch.labels, None, len(self.recent)),
        )
        if _differ(earlier, recent):
            found.append(doubts.SORTED_STREAM)
        if recent.sum() >= _TELLING_ROWS:
            earlier, recent = earlier + recent, 0 * recent
        return Watch(sketch, earlier, recent), found

    @property
    def passing_doubts(self) -> list[str]:
        """These end when the rows that they wait for arrive."""
        counts = self.earlier + self.recent
        return [doubts.ONE_LABEL] * bool(counts.max() == counts.sum() >= _TELLING_ROWS)


def _differ(earlier: Array, recent: Array) -> bool:
    """In a random order, each row of a class is recent with one and the same chance."""
    totals = earlier + recent
    share = recent.sum() / totals.sum()
    tails = np.minimum(bdtr(recent, totals, share), bdtr(earlier, totals, 1 - share))
    return bool(tails.min() < _FALSE_ALARMS)
