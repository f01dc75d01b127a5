"""Open a saved estimator of any format. Nothing else in the package knows the older ones.

Certificates stay as they were issued. What an older format did not keep is left at the default of
its field, which the rest of the package reads as "not known":

- Format 1 has no record of its bound rows, so it has no baseline, calibrated bounds or further
  claims, and new rows are checked by their labels alone. It has no sketch of its rows, no digests
  of steps and no types of columns, and knows each level by one spelling.
- Format 2 has no count of rows for `SeenColumns`, which then only warns. Its trees have no
  validation scores, its digests of steps cover numbers alone, and its streams have no sums by
  class, so that a rare class gets an offset there and is not weighed up.
"""

from collections.abc import Callable
from dataclasses import MISSING, fields, replace
from typing import Any

from ..._certificates._guards import GROUPS_OF_A_SEARCH
from ..._certificates._named_bounds import NAMED_BOUNDS, MarginGrid, bounds_that_hold
from ..._certificates._wording import WARNING, warnings_in
from ..._data._cells import TIME, masked
from ..._data._columns import CATEGORY
from ..._data._field import ORDERED, Field
from ..._data._profile import FEW_LEVELS, SeenColumns, SeenLevels, kind_of_levels, type_in_words
from ..._data._schema import Schema
from ..._utils._checks import is_one_of
from ..._utils._saving import unpack, unsealed
from ..._voters._precomputed import Precomputed
from ._format_1 import from_format_1
from ._format_2 import from_format_2
from ._format_3 import from_format_3, update_outline
from ._records import Fields, each_record


def read_state(state: Fields) -> tuple[Fields, Fields | None]:
    """Return the parameters, and the fitted state as today's objects if there is any."""
    params, version = unsealed(state, state.get("fitted"), "model")
    fitted = params.pop("fitted", None)
    if version < 3 and "voters" in params:
        params["scaling"] = None
    if version < 4 and is_one_of(params.get("voters"), ["precomputed"]):
        params["voters"] = Precomputed()
    if version < 4 and is_one_of(params.get("voters"), ["precomputed_scores"]):
        params["voters"] = Precomputed("scores")
    if version < 4 and "estimator" in params:
        params["metrics"] = None
    if fitted is None or version == 4:
        return params, unpack(fitted)
    if version == 3:
        return params, from_format_3(fitted)
    return params, from_format_2(from_format_1(fitted) if version == 1 else fitted, params)
