"""What a model remembers of how it was fitted, to notice a misuse later. No vote reads it."""

from dataclasses import dataclass, field

from .._data._sketch import Sketch
from .._utils import saved_as


@saved_as("provenance")
@dataclass(frozen=True)
class Provenance:
    # Of every row that it was fitted on. A model of format 1 has none.
    sketch: Sketch | None = None
    grouped: bool = False
    # If a Pipeline fitted it: the rows that the Pipeline got, a digest of each earlier step, and
    # why those steps void the certificate if they do.
    sketch_before_steps: Sketch | None = None
    steps: list[str] = field(default_factory=list)
    leak: str | None = None
