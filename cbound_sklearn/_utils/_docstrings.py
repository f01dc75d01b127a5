"""Describe a parameter once for all the public functions that take it."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
_PARAMETERS, _RETURNS = "\n\nParameters\n----------\n", "\n\nReturns\n-------\n"


def _entries(text: str) -> dict[str, str]:
    return {entry.split(" ")[0]: entry for entry in re.split(r"\n(?=\S)", text.strip())}


def shared_parameters(glossary: str, usual_result: str = "") -> Callable[[Function], Function]:
    """Return a decorator that adds what a function's own docstring leaves out."""

    def complete(function: Function) -> Function:
        head, _, result = inspect.cleandoc(function.__doc__ or "").partition(_RETURNS)
        summary, _, own = head.partition(_PARAMETERS)
        entries = _entries(glossary) | _entries(own)
        listed = [
            entries[name] for name in inspect.signature(function).parameters if name in entries
        ]
        head = summary + _PARAMETERS + "\n".join(listed)
        function.__doc__ = head + _RETURNS + (result or usual_result)
        return function

    return complete
