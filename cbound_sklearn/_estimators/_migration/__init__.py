"""Open what any release has saved. The older formats are known here, one to a file.

Certificates stay as they were issued. What an older format did not keep is left at the default of
its field, which the rest of the package reads as "not known".
"""

from ..._monitoring._ledger import Ledger
from ..._utils._checks import is_one_of
from ..._utils._saving import FORMAT_VERSION, unpack, unsealed
from ..._voters._precomputed import Precomputed
from ._format_1 import from_format_1
from ._format_2 import from_format_2
from ._format_3 import from_format_3
from ._records import Fields, open_records

_PRECOMPUTED_KINDS = {"precomputed": "labels", "precomputed_scores": "scores"}


def read_state(state: Fields) -> tuple[Fields, Fields | None]:
    """Return an estimator's parameters, and its fitted state as today's objects if it has any."""
    params, version = unsealed(state, state.get("fitted"), "model")
    fitted = params.pop("fitted", None)
    if version == FORMAT_VERSION:
        return params, unpack(fitted)

    _update_parameters(params, version)
    if fitted is None:
        return params, None
    if version == 3:
        return params, from_format_3(fitted)
    if version == 1:
        fitted = from_format_1(fitted)
    return params, from_format_2(fitted, params)


def read_ledger(state: Fields) -> Ledger:
    """Return what a saved monitor has counted."""
    _, version = unsealed(state, state.get("ledger"), "monitor")
    read = unpack if version == FORMAT_VERSION else open_records
    ledger: Ledger = read(state["ledger"])
    return ledger


def _update_parameters(params: Fields, version: int) -> None:
    if "estimator" in params:
        params["metrics"] = None
    if "voters" in params and version < 3:
        params["scaling"] = None
    if is_one_of(params.get("voters"), list(_PRECOMPUTED_KINDS)):
        params["voters"] = Precomputed(_PRECOMPUTED_KINDS[params["voters"]])
