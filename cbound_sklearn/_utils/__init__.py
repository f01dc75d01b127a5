"""Plumbing that knows nothing of votes: checks, chunks, memory, progress and saving."""

from ._checks import (
    check_delta,
    is_integer,
    is_number,
    is_one_of,
    require,
    require_integer,
    require_option,
)
from ._chunks import count_threads, draw, map_on_threads, row_chunks, threads
from ._console import PLAIN_SIGNS, printable
from ._docstrings import shared_parameters
from ._memory import require_memory
from ._persistence import FORMAT_VERSION, check_format, pack, saved_as, unpack
from ._types import Array, Table
from ._version import __version__
