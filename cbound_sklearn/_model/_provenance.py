"""What a model remembers of how it was fitted, to notice a misuse later. No vote reads it."""

from dataclasses import dataclass, field
from typing import Self

from .._certificates._guards import HeldOut
from .._certificates._guards._steps import digests
from .._monitoring._sketch import Sketch
from .._utils import saved_as
from .._voters._traces import sketch_of


@saved_as("provenance")
@dataclass(frozen=True)
class Provenance:
    # Of every row that it was fitted on. A model of format 1 has none.
    sketch: Sketch | None = None
    grouped: bool = False
    # If a Pipeline fitted it: the rows that the Pipeline got, and a digest of each earlier step.
    sketch_before_steps: Sketch | None = None
    steps: list[str] = field(default_factory=list)
    # Why `certify` refuses it, if it does.
    leak: str | None = None

    @classmethod
    def of(cls, sketch: Sketch | None, held_out: HeldOut, leak: str | None) -> Self:
        steps, X = held_out.surroundings.steps, held_out.surroundings.X
        before = sketch_of(X) if steps and X is not None else None
        return cls(sketch, held_out.has_groups, before, [] if leak else digests(steps), leak)
