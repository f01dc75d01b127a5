"""Give a public class the one address that never changes, without hiding its source.

Pickle and skops record a class by its `__module__`, so that must read "cbound_sklearn": files then
outlive any move, and a list of trusted types stays right. `inspect` uses the same attribute as a
key to `sys.modules`, and must reach the file that defines the class. An `_Address` does both.
"""

from typing import Any

PACKAGE = "cbound_sklearn"


class _Address(str):
    """The text "cbound_sklearn", which as a key finds the module named `home`."""

    home: str

    def __hash__(self) -> int:
        return hash(self.home)

    def __eq__(self, other: object) -> bool:
        return other in (PACKAGE, self.home)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (PACKAGE,)


def publish(cls: Any) -> None:
    address, first_line = _Address(PACKAGE), getattr(cls, "__firstlineno__", None)
    address.home = cls.__module__
    # From Python 3.13.1, setting the module discards the line at which `inspect` starts to read.
    cls.__module__, cls.__firstlineno__ = address, first_line
