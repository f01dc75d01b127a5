"""The loops that Numba compiles: arrays in and arrays out, serial, and free of the GIL.

They check no index, so their callers must. Numba's own threads would abort after a fork or under
Dask's, so ours run these side by side.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, wraps
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core import event
from numba.extending import register_jitable

from .._utils._arrays import Array
from ._caching import compile_once

Function = TypeVar("Function", bound=Callable[..., Any])


def _read(dtype: Any, n_axes: int, layout: str = "C") -> Any:
    return types.Array(dtype, n_axes, layout, readonly=True)


# A kernel only reads these, so they may be read-only, as those of pandas and joblib are.
Bytes2 = Annotated[Array, _read(types.uint8, 2)]
Indices = Annotated[Array, _read(types.intp, 1)]
Indices2 = Annotated[Array, _read(types.intp, 2)]
Indices3 = Annotated[Array, _read(types.intp, 3)]
Singles = Annotated[Array, _read(types.float32, 1)]
Doubles = Annotated[Array, _read(types.float64, 1)]
Doubles2 = Annotated[Array, _read(types.float64, 2)]
Doubles3 = Annotated[Array, _read(types.float64, 3)]
StridedDoubles2 = Annotated[Array, types.Array(types.float64, 2, "A", readonly=True, aligned=False)]
# It may write to these. A named tuple holds no others, since Numba would not convert them there.
OutBytes = Annotated[Array, types.uint8[::1]]
OutIndices = Annotated[Array, types.intp[::1]]
OutLongWords = Annotated[Array, types.uint64[::1]]
OutBytes2 = Annotated[Array, types.uint8[:, ::1]]
OutSingles2 = Annotated[Array, types.float32[:, ::1]]
OutSingles3 = Annotated[Array, types.float32[:, :, ::1]]
OutSingles = Annotated[Array, types.float32[::1]]
OutWords = Annotated[Array, types.uint32[::1]]
OutDoubles = Annotated[Array, types.float64[::1]]
OutDoubles2 = Annotated[Array, types.float64[:, ::1]]
OutDoubles3 = Annotated[Array, types.float64[:, :, ::1]]
OutDoubles4 = Annotated[Array, types.float64[:, :, :, ::1]]
# No kernel allocates. Without Numba's runtime, a slice of an array costs no count of references.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_KERNELS: set[Callable[..., Any]] = set()
_SCALARS = {bool: types.boolean, int: types.intp, float: types.float64}


def records(dtype: np.dtype[Any], n_axes: int) -> Any:
    return types.Array(numba.from_dtype(dtype), n_axes, "C")


def _compiled_type(hint: Any) -> Any:
    """It is a scalar, an annotated array, or a named tuple of those."""
    if hint in _SCALARS:
        return _SCALARS[hint]
    if hasattr(hint, "__metadata__"):
        return hint.__metadata__[0]
    fields = get_type_hints(hint, include_extras=True).values()
    return types.BaseTuple.from_types(list(map(_compiled_type, fields)), hint)


def kernel(function: Function, optimisation: int = 3) -> Function:
    """Compile it at its first call, for the annotated types and no others.

    One signature bounds the wait. It also makes it safe for several processes to fill the cache at
    once: with two, they could each file a different one under the same name.
    """

    _KERNELS.add(function)

    @cache
    def compiled() -> Any:
        hints = get_type_hints(function, include_extras=True)
        del hints["return"]
        signature = tuple(map(_compiled_type, hints.values()))
        if numba.config.DISABLE_JIT:  # compiled integers wrap around, and the hashes rely on it
            return np.errstate(over="ignore")(function)
        return compile_once(function, signature, optimisation, nogil=True, **_OPTIONS)

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        return compiled()(*arguments, **named)

    return cast(Function, call)


def large_kernel(function: Function) -> Function:
    """LLVM's second level compiles it a sixth sooner than the third, and it runs as fast."""
    return kernel(function, optimisation=2)


def subroutine(function: Function) -> Function:
    """Let kernels call it."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Make a subroutine that does little but call others.

    Numba compiles each subroutine together with all that it calls, so every layer adds to the wait.
    """
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


class _Announcer(event.Listener):
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say

    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if function in _KERNELS:
            self.say(f"compiling {function.__name__}, once for this machine")

    def on_end(self, ended: Any) -> None:
        pass


def announcing_compilation(say: Callable[[str], None]) -> AbstractContextManager[Any]:
    return event.install_listener("numba:compile", _Announcer(say))
