"""Plumbing that knows nothing of votes: checks, chunks, memory, progress and saving."""

from ._arrays import (
    Array,
    BinCodes,
    Coef,
    PerClass,
    PerColumn,
    PerRow,
    PerVoter,
    Positions,
    Scores,
    Table,
    draw,
    narrowed,
    row_chunks,
)
from ._checks import (
    check_delta,
    is_integer,
    is_number,
    is_one_of,
    require,
    require_integer,
    require_option,
)
from ._memory import require_memory
from ._progress import PLAIN_SIGNS, printable
from ._saving import (
    FORMAT_VERSION,
    are_indices,
    check_format,
    checksum,
    pack,
    require_intact,
    saved_as,
    sealed,
    unpack,
    unsealed,
)
from ._threads import count_threads, map_on_threads, threads

__version__ = "0.4.0"
