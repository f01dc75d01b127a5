"""A claim measures the reserved rows once, and from then on needs only that evidence."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

from .._matrices._gaussian import GaussianPrior
from .._matrices._layout import Layout
from .._matrices._matrix import losses
from .._matrices._rows import Rows
from .._utils import Array
from ..bounds._statistics import VoteStatistics
from ._groups import Units


@dataclass(frozen=True)
class ReservedVote:
    """The frozen vote on the reserved rows, and how far those rows have moved it."""

    rows: Rows
    # These weigh the units, rows or groups, equally, whatever weights the fit used.
    shares: Array
    n_samples: int
    units: Units
    layout: Layout
    coef: Array
    kl: float
    code_length: float
    # None if the vote does not depend on these rows.
    gaussian: GaussianPrior | None
    # Set if each voter has its own reserved rows: those outside its bag.
    out_of_bag: VoteStatistics | None

    @cached_property
    def vote(self) -> Array:
        return self.layout.centred(self.rows.votes.product(self.coef))

    def error_of(self, vote: Array) -> float:
        return min(float(self.shares @ losses(vote, self.rows.labels)), 1.0)

    @cached_property
    def basics(self) -> tuple[int, bool, float]:
        """The fields that all evidence has."""
        return self.n_samples, self.units.n_groups is not None, self.error_of(self.vote)


@dataclass(frozen=True)
class Evidence:
    """A few numbers and no rows. Its fields are the keys of a certificate's `inputs`."""

    # How many independent rows, or groups, the means are over.
    n_samples: int
    grouped: bool
    error: float

    @classmethod
    def read(cls, inputs: Mapping[str, Any]) -> Self:
        """Invert `dataclasses.asdict`, ignoring the keys of other evidence."""
        values = {each.name: inputs[each.name] for each in fields(cls) if each.name in inputs}
        for each in fields(cls):
            if isinstance(each.type, type) and is_dataclass(each.type):
                values[each.name] = each.type(**values[each.name])
        return cls(**values)

    @property
    def is_empty(self) -> bool:
        return not self.n_samples

    def describe(self) -> str:
        unit = "groups" if self.grouped else "rows"
        return f"{self.n_samples:,} {unit}, where the error was {self.error:.2%}"


@dataclass(frozen=True)
class Unlabeled:
    """What unlabelled rows say: the voters' disagreement, and where the pilot vote differs."""

    n_rows: int
    disagreement: float
    n_changed: int


E = TypeVar("E", bound=Evidence)


class Claim(ABC, Generic[E]):
    """An upper bound on the vote's error. Claims with one type of evidence share one `measure`."""

    name: str
    title: str
    evidence_type: type[E]
    # It holds only for a vote that does not depend on the reserved rows.
    needs_unseen = False
    needs_unlabeled = False
    holds_out_of_bag = False
    binary_only = False

    @abstractmethod
    def measure(self, reserved: ReservedVote) -> E: ...

    @abstractmethod
    def evaluate(self, evidence: E, delta: float, unlabeled: Unlabeled | None) -> float:
        """Return a bound that fails with probability δ at most. The evidence is not empty."""

    def bound(self, evidence: E, delta: float, unlabeled: Unlabeled | None = None) -> float:
        return 1.0 if evidence.is_empty or not delta else self.evaluate(evidence, delta, unlabeled)

    def describe(self, evidence: E) -> str:
        return f"{self.title}, on {evidence.describe()}"

    def advice(self, evidence: E) -> list[str]:
        """Say what about the method itself makes a loose bound loose."""
        return [
            "This bound must hold for weights fitted on the rows that certify them, which has a "
            "price. certification='holdout' avoids it and gives the tightest bound."
        ]
