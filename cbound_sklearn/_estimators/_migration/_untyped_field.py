"""How a model of format 1 reads a column. It did not save whether it held numbers or dates."""

from dataclasses import dataclass

from ..._data._cells import CLOCK, Reading
from ..._data._field import Field
from ..._utils._saving import saved_as

NUMBERS_OR_DATES = "numbers or dates"


@saved_as("untyped_field")
@dataclass(frozen=True)
class UntypedField(Field):
    """It takes any cell that has an order."""

    kind: str = NUMBERS_OR_DATES

    def takes(self, kind: str) -> bool:
        return True

    def number_of(self, reading: Reading) -> float:
        """A time of day counts in nanoseconds."""
        if reading.kind == CLOCK:
            return reading.value * 1e9
        return reading.value
