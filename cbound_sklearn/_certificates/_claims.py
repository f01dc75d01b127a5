"""A certificate's claims one by one, each with a way to measure it on other rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from ._certificate import Certificate, SubgroupClaims
from ._counts import Confusion, Costs
from ._rates import Rate
from ._targets import SETS
from ._wording import amount, percent, subgroup_name


class Counts(NamedTuple):
    """What some labelled rows show."""

    whole: Confusion
    parts: dict[Any, Confusion]
    # Of the rows that were accepted, if the model abstains.
    accepted: Confusion | None = None
    # How often a prediction set lacks the label: among all the rows, or for each class.
    uncovered: Sequence[Rate] = ()


@dataclass(frozen=True)
class Claim:
    name: str
    value: float
    # A floor is a lower bound on one minus the rate. Anything else is an upper bound on it.
    is_floor: bool
    rate: Callable[[Counts], Rate | None]
    subgroup: str = ""
    costs: Costs | None = None

    @property
    def limit(self) -> str:
        if self.is_floor:
            return f"at least {percent(self.value, up=False)}"
        return f"at most {amount(self.value) if self.costs else percent(self.value)}"

    @property
    def title(self) -> str:
        return self.name + f" where {self.subgroup}" * bool(self.subgroup)

    @property
    def most(self) -> float:
        """The most that its `rate` can be."""
        if self.costs:
            return self.costs.scaled(self.value)
        return 1 - self.value if self.is_floor else self.value

    def _in_units(self, rate: float) -> float:
        return 1 - rate if self.is_floor else self.costs.unscaled(rate) if self.costs else rate

    def observed(self, counts: Counts | None) -> str:
        rate = None if counts is None else self.rate(counts)
        if rate is None or rate.observed is None:
            return ""
        return format(self._in_units(rate.observed), ".3g" if self.costs else ".1%")

    def is_refuted(self, counts: Counts, delta: float) -> bool:
        if (rate := self.rate(counts)) is None:
            return False
        best = self._in_units(rate.at_least(delta))
        return best < self.value if self.is_floor else best > self.value


def list_claims(certificate: Certificate) -> list[Claim]:
    details = certificate._details
    claims = list(_about(certificate, lambda counts: counts.whole, "", details.costs))
    if details.target and (share := certificate.accepted_share):
        claims[:0] = [
            Claim("Accuracy on accepted rows", certificate._level_reached, True, _accepted_errors),
            Claim("Share of rows accepted", share, True, _refusals),
        ]
    if (target := details.target) and target.name in SETS and details.confusion:
        labels, level = details.confusion.labels, certificate._level_reached
        names = [f"Coverage of {label!r}" for label in labels] if target.tests[1:] else ["Coverage"]
        claims[:0] = [Claim(n, level, True, partial(_uncovered, k)) for k, n in enumerate(names)]
    for value, part in certificate.subgroups.items():
        assert details.subgroups is not None
        name = subgroup_name(details.subgroups.column, value)
        claims += _about(part, partial(_part, value), name, details.costs)
    return claims


def bound_counts(certificate: Certificate) -> Counts | None:
    """Return what the certificate's own rows showed."""
    details, accepted = certificate._details, None
    if (whole := details.confusion) is None or not whole.cells:
        return None
    if details.abstains and details.target and details.target.at_threshold:
        wrong, total = details.target.at_threshold[:2]  # only how many were right is known
        accepted = Confusion(whole.labels, [[0, 0, total - wrong], [0, 1, wrong]], whole.n_groups)
    tests = details.target.tests if details.target and details.target.name in SETS else []
    parts = details.subgroups.parts(whole) if details.subgroups else {}
    return Counts(whole, parts, accepted, [Rate(*test[:2]) for test in tests])


def _about(
    claims: Certificate | SubgroupClaims,
    select: Callable[[Counts], Confusion | None],
    subgroup: str,
    costs: Costs | None,
) -> Iterator[Claim]:
    def on(measure: Callable[[Confusion], Rate]) -> Callable[[Counts], Rate | None]:
        return lambda counts: None if (part := select(counts)) is None else measure(part)

    yield Claim("Error", claims.bound, False, on(Confusion.error), subgroup)
    precision = claims.precision
    for code, (label, recall) in enumerate(claims.recall.items()):
        misses, calls = (partial(f, code=code) for f in (Confusion.misses, Confusion.false_calls))
        yield Claim(f"Recall of {label!r}", recall, True, on(misses), subgroup)
        yield Claim(f"Precision of {label!r}", precision[label], True, on(calls), subgroup)
    if costs is not None and (cost := claims.cost) is not None:
        mean = partial(costs.rate, is_whole=not subgroup)
        yield Claim("Mean cost", cost, False, on(mean), subgroup, costs)


def _part(value: Any, counts: Counts) -> Confusion | None:
    return counts.parts.get(value)


def _uncovered(index: int, counts: Counts) -> Rate | None:
    return counts.uncovered[index] if counts.uncovered else None


def _accepted_errors(counts: Counts) -> Rate | None:
    return None if counts.accepted is None else counts.accepted.error()


def _refusals(counts: Counts) -> Rate | None:
    if counts.accepted is None:
        return None
    total = counts.whole.total
    return Rate(total - counts.accepted.total, total, None, counts.whole.n_groups is None)
