"""Signs that the certificate of a wrapped classifier rests on an assumption that fails."""

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from .._data import _doubts as doubts
from .._data._hashes import row_hashes
from .._data._notes import gathering
from .._data._repeats import are_copied, variety
from .._data._sketch import Sketch
from .._data._tables import SomeRows, take_rows
from .._model._rule import Rule
from .._utils import Array, Table
from .._voters._batches import depends_on_batch
from .._voters._traces import doubts_from, traces
from .._voters._training import ends_frozen


def inspect_fit(
    rule: Rule, rows: SomeRows, labels: Array, reserved: Table, *, grouped: bool
) -> tuple[Sketch | None, list[str]]:
    """Return a sketch of the rows, unless they are neither a table nor texts, and any doubts."""
    estimator, (X, kept) = rule.estimator, rows.uncopied()
    parts = [estimator, *estimator.get_params(deep=True).values()]
    found = [doubts.TIME_SERIES] * any(isinstance(part, TimeSeriesSplit) for part in parts)

    def outputs(X: Table) -> Array:
        answers, strengths = rule.read(X)
        return answers.predicted if rule.target is None else np.c_[answers.predicted, strengths]

    if depends_on_batch(outputs, reserved):
        found.append(doubts.batch_dependent(type(estimator).__name__))
    if len(X.shape) > 2:
        return None, found
    sketch = Sketch.of(take_rows(row_hashes(X), kept), labels)
    if not grouped and are_copied(sketch, lambda: variety(X)):
        found.append(doubts.COPIES)
    if ends_frozen(estimator):
        with gathering():
            found += doubts_from(traces(estimator, rows.copy()))
    return sketch, found
