"""When, on what and with which versions a model was fitted."""

from dataclasses import dataclass, field
from typing import Self

from .._data._sketch import Sketch
from .._utils._saving import saved_as
from .._voters._traces import sketch_of
from ._guards._held_out import HeldOut
from ._guards._step_digests import digests


@saved_as("provenance")
@dataclass(frozen=True)
class Provenance:
    # Of every row that it was fitted on.
    sketch: Sketch | None = None
    grouped: bool = False
    # If a Pipeline fitted it: the rows that the Pipeline got, and a digest of each earlier step.
    sketch_before_steps: Sketch | None = None
    steps: list[str] = field(default_factory=list)
    # Why `certify` refuses it, if it does.
    leak: str | None = None
    # As in `HeldOut`.
    n_fillings: int = 1

    @classmethod
    def of(cls, held_out: HeldOut, leak: str | None) -> Self:
        steps = held_out.surroundings.steps
        X = held_out.surroundings.X
        before = sketch_of(X) if steps and X is not None else None
        judged = [] if leak else digests(steps)
        sketch = held_out.sketch and held_out.sketch.without_labels()
        return cls(
            sketch=sketch,
            grouped=held_out.has_groups,
            sketch_before_steps=before,
            steps=judged,
            leak=leak,
            n_fillings=held_out.n_fillings,
        )
