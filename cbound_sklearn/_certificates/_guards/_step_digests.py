"""Digests of Pipeline steps, which show whether a step was changed or refitted."""

from hashlib import blake2b
from numbers import Number
from typing import Any

import numpy as np

_NO_EFFECT = ("copy", "memory", "n_jobs", "verbose")


def digests(steps: list[tuple[str, Any]]) -> list[str]:
    """Return a digest of each step's settings and state that saving and loading do not change.

    Its first half is about the numbers alone, and can be compared without the second.
    """
    return [_digest(step, with_text=False) + _digest(step, with_text=True) for _, step in steps]


def _digest(step: Any, *, with_text: bool) -> str:
    return blake2b(learnt_state(step, 0, with_text=with_text), digest_size=16).hexdigest()


def learnt_state(value: Any, depth: int, *, with_text: bool) -> bytes:
    if isinstance(value, Number | np.ndarray) and np.asarray(value).dtype.kind in "biuf":
        return np.asarray(value, dtype=np.float64).tobytes()
    if isinstance(value, str | slice | None):
        return repr(str(value)).encode()
    if with_text and isinstance(value, dict):
        value = sorted(value.items(), key=lambda item: str(item[0]))
    elif with_text and hasattr(value, "__array__"):
        return str(np.asarray(value).tolist()).encode(errors="surrogatepass")
    elif hasattr(type(value), "get_params"):
        names = [name for name in sorted(vars(value)) if name[0] != "_" and name not in _NO_EFFECT]
        value = [type(value).__name__, *(vars(value)[name] for name in names)]
        depth = depth + 1
    if isinstance(value, list | tuple) and depth < 12:
        return b"[%b]" % b",".join(
            learnt_state(each, depth + 1, with_text=with_text) for each in value
        )
    return b""
