"""Describe a parameter once for all the public functions that take it."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
_PARAMETERS, _RETURNS = "\n\nParameters\n----------\n", "\n\nReturns\n"


def _entries(text: str) -> dict[str, str]:
    return {entry.split(" ")[0]: entry for entry in re.split(r"\n(?=\S)", text.strip())}


def shared_parameters(glossary: str) -> Callable[[Function], Function]:
    """Return a decorator that adds the entries that a function's own docstring leaves out."""

    def complete(function: Function) -> Function:
        head, returns, tail = inspect.cleandoc(function.__doc__ or "").partition(_RETURNS)
        summary, _, own = head.partition(_PARAMETERS)
        entries = _entries(glossary) | _entries(own)
        listed = [
            entries[name] for name in inspect.signature(function).parameters if name in entries
        ]
        function.__doc__ = summary + _PARAMETERS + "\n".join(listed) + returns + tail
        return function

    return complete
