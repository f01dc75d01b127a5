"""Prediction sets: the highest floor on the scores that is shown to leave few labels out."""

from bisect import bisect_left

import numpy as np

from .._data._notes import quoted
from .._utils import Array
from ._groups import Units
from ._rates import Rate
from ._target import CLASS_COVERAGE, TARGET_SHARE, Target, as_test

# A floor is a score that many rows may share. Lowered by this much of itself, it keeps them in
# however another batch, or single precision, rounds them.
_SLACK = 1e-6


def uncovered(
    name: str, is_covered: Array, labels: Array, n_classes: int, units: Units
) -> list[Rate]:
    """Return how often a set lacks the label: among all the rows, or among those of each class."""
    return [_misses(is_covered, rows, units) for rows in _scopes(name, labels, n_classes)]


def _scopes(name: str, labels: Array, n_classes: int) -> Array:
    if name == CLASS_COVERAGE:
        return np.asarray(labels == np.arange(n_classes)[:, None])
    return np.ones((1, len(labels)), dtype=bool)


def _misses(is_covered: Array, is_concerned: Array, units: Units) -> Rate:
    fails, masses = is_concerned & ~is_covered, 1 if units.masses is None else units.masses
    shares = units.shares(fails, is_concerned & is_covered)
    sums = float(np.sum(masses * fails)), float(np.sum(masses * is_concerned))
    return Rate(*sums, units.n_groups, shares=shares)


def choose_floors(
    name: str, level: float, delta: float, samples: list[tuple[Array, Array]], units: Units
) -> tuple[Array, list[Target]]:
    """Return each class's floor, and the target with the tests of each sample.

    A sample has the scores (n_rows, n_classes) and the labels of some bound rows.
    """
    n_classes = samples[0][0].shape[1]
    own = [scores[np.arange(len(labels)), labels] for scores, labels in samples]
    scopes = [_scopes(name, labels, n_classes) for _, labels in samples]
    weight, floors, tests = 1 / len(scopes[0]), [], []
    for concerned in zip(*scopes, strict=True):
        floor, rates = _highest(own, concerned, units, 1 - level, delta * TARGET_SHARE * weight)
        floors.append(floor - _SLACK * abs(floor) if np.isfinite(floor) else floor)
        tests.append([as_test(rate, weight) for rate in rates])
    targets = [Target(name, level, [], 1, list(each)) for each in zip(*tests, strict=True)]
    return np.broadcast_to(floors, n_classes).copy(), targets


def _highest(
    scores: list[Array], concerned: tuple[Array, ...], units: Units, limit: float, delta: float
) -> tuple[float, list[Rate]]:
    """The higher the floor, the more rows are missed, so the tests that pass come first."""

    def rates(floor: float) -> list[Rate]:
        return [_misses(s >= floor, rows, units) for s, rows in zip(scores, concerned, strict=True)]

    def fails(floor: float) -> bool:
        return not all(rate.is_below(limit, delta) for rate in rates(floor))

    candidates = np.unique(scores[0][concerned[0]]).tolist()
    if not (n_passed := bisect_left(candidates, True, key=fails)):
        return -np.inf, [Rate(0.0, 0.0)] * len(scores)
    return candidates[n_passed - 1], rates(candidates[n_passed - 1])


def describe_sets(floors: Array, scores: Array, classes: Array) -> list[str]:
    notes = []
    if len(scores):
        sizes = (scores >= floors).sum(axis=1)
        notes.append(
            f"On the bound rows a set held {sizes.mean():.2f} classes on average, and "
            f"{np.mean(sizes == 0):.1%} of the sets were empty."
        )
    if always := classes[np.isneginf(floors)].tolist():
        notes.append(
            f"Every set holds {quoted(always)}: there are too few bound rows to leave any out at "
            "this level. Collect more, raise certification_size, or lower the level."
        )
    return notes
