"""Notice a stream whose batches repeat or are sorted."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import bdtr

from ..._data._frames import SomeRows, take_rows
from ..._data._hashes import row_hashes
from ..._data._sketch import Sketch
from ..._utils._arrays import Array, PerRow
from ..._utils._saving import saved_as
from ._copies import COPIES_NOTE, RowContent, are_copied

# Small batches are pooled until they have this many rows.
_TELLING_BATCH_ROWS = 50

# For each class at each call, of which there may be thousands.
_STREAM_FALSE_ALARMS = 1e-9
SEEN_BATCH = (
    "partial_fit was given rows that it had seen before. One pass is all that it needs: start "
    "again with a clone, and pass each row once."
)

SORTED_STREAM = (
    "The shares of the classes differ between batches by more than chance allows. If the rows are "
    "sorted by label, shuffle them and start again with a clone."
)

ONE_LABEL = (
    "All the rows so far have one label. If they are sorted by label, shuffle them and start again "
    "with a clone."
)


@saved_as("watch")
@dataclass(frozen=True)
class StreamGuard:
    sketch: Sketch | None
    # The rows of each class: before the latest few batches, and in them.
    earlier: Array
    recent: Array
    # The columns that numbered the rows of the first batch, and a sketch without them.
    skipped: list[int] = field(default_factory=list)
    unnumbered: Sketch | None = None

    @classmethod
    def start(cls, n_classes: int) -> "StreamGuard":
        return cls(None, np.zeros(n_classes, dtype=np.int64), np.zeros(n_classes, dtype=np.int64))

    def see(self, X: SomeRows, labels: PerRow) -> tuple["StreamGuard", list[str]]:
        """Return the watch after this batch, and the reasons that it gives to withhold."""
        table, rows = X.uncopied()
        found = []
        sketch = Sketch.of(take_rows(row_hashes(table), rows), labels)
        unnumbered = None
        is_seen = self.sketch is not None and self.sketch.overlaps(sketch)
        if self.sketch is not None:
            sketch = self.sketch + sketch

        skipped = self.skipped if self.sketch else list(RowContent.of(X).skipped)
        if skipped:
            unnumbered = Sketch.of(take_rows(row_hashes(table, skipped), rows), labels)
            if self.unnumbered is not None:
                unnumbered = self.unnumbered + unnumbered
        if is_seen:
            found.append(SEEN_BATCH)
        elif _shows_copies(unnumbered or sketch, X):
            found.append(COPIES_NOTE)

        earlier = self.earlier
        recent = self.recent + np.bincount(labels, None, len(self.recent))
        if _differ(earlier, recent):
            found.append(SORTED_STREAM)
        elif (earlier + recent).max() == (earlier + recent).sum() >= _TELLING_BATCH_ROWS:
            found.append(ONE_LABEL)
        if recent.sum() >= _TELLING_BATCH_ROWS:
            earlier = earlier + recent
            recent = 0 * recent
        return StreamGuard(sketch, earlier, recent, skipped, unnumbered), found


def _shows_copies(sketch: Sketch, X: SomeRows) -> bool:
    # The first test spares most batches the cost of the second.
    return are_copied(sketch, np.inf) and are_copied(sketch, RowContent.of(X).variety)


def _differ(earlier: Array, recent: Array) -> bool:
    """In a random order, each row of a class is recent with one and the same chance."""
    totals = earlier + recent
    share = recent.sum() / totals.sum()
    tails = np.minimum(bdtr(recent, totals, share), bdtr(earlier, totals, 1 - share))
    return bool(tails.min() < _STREAM_FALSE_ALARMS)
