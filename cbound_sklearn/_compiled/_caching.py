"""Compile a function once for each machine, whatever state Numba's cache is in."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any
from zlib import crc32

import numba
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from numba.core import caching


class _ReadsWhereItCannotWrite:
    """Numba passes over a folder that is read-only, as that of a container's image is."""

    get_cache_path: Callable[[], str]

    def __init__(self, function: Callable[..., Any], source: str) -> None:
        super().__init__(function, source)  # type: ignore[call-arg]
        self._index_files = f"*.{function.__qualname__}-*.nbi"

    def ensure_cache_path(self) -> None:
        if not any(Path(self.get_cache_path()).glob(self._index_files)):
            super().ensure_cache_path()  # type: ignore[misc]

    def get_source_stamp(self) -> int:
        """The function's name holds a digest of the sources. An image may change their times."""
        return 0


class ChosenFolder(_ReadsWhereItCannotWrite, caching.UserProvidedCacheLocator):
    pass


class BesideThePackage(_ReadsWhereItCannotWrite, caching.InTreeCacheLocator):
    pass


class UsersFolder(_ReadsWhereItCannotWrite, caching.UserWideCacheLocator):
    pass


_LOCATORS = ",".join(
    f"{__name__}.{locator.__name__}" for locator in (ChosenFolder, BesideThePackage, UsersFolder)
)
_SETTINGS_LOCK = Lock()


@cache
def _build_digest() -> int:
    """Cover all that the machine code depends on, so that a file of the right name is of use.

    Numba would not notice that a subroutine in another file had changed.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    processor = numba.config.CPU_NAME or get_host_cpu_name() + get_host_cpu_features().flatten()
    return crc32(sources + f"{numba.__version__} {sys.version_info[:2]} {processor}".encode())


@contextmanager
def _compiling(optimisation: int) -> Iterator[None]:
    """Change three settings of the whole process, on one thread at a time."""
    with _SETTINGS_LOCK:
        users_locators = numba.config.CACHE_LOCATOR_CLASSES
        users_level = numba.config.OPT
        was_collecting = gc.isenabled()
        numba.config.CACHE_LOCATOR_CLASSES = users_locators or _LOCATORS
        numba.config.OPT = min(users_level, type(users_level)(optimisation))
        gc.disable()  # it would take a sixth of the time, to look at the compiler's many objects
        try:
            yield
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = users_locators
            numba.config.OPT = users_level
            if was_collecting:
                gc.enable()


def compile_once(
    function: Callable[..., Any], signature: tuple[Any, ...], optimisation: int, **options: Any
) -> Any:
    function.__qualname__ = f"{function.__name__}_{_build_digest():x}"
    with _compiling(optimisation):
        # A damaged file can raise anything. A fault of our own is raised again by the last line.
        with suppress(Exception):
            return numba.njit(signature, cache=True, **options)(function)
        with suppress(Exception):
            numba.njit(cache=True, **options)(function).recompile()  # this empties its cache
            return numba.njit(signature, cache=True, **options)(function)
        # There is no folder for the cache, or no room in it.
        return numba.njit(signature, **options)(function)
