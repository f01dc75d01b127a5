"""Find the floors of prediction sets, at which the sets cover the true class often enough."""

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._data._notes import quoted
from .._utils._arrays import Array, PerClass, PerRow
from ._rates import Rate, Units
from ._targets import GOALS, TARGET_SHARE, Goal, Target, as_test

# A floor is a score that many rows may share. Lowered by this much of itself, it keeps them in
# however another batch, or single precision, rounds them.
_FLOOR_SLACK = 1e-6


def uncovered(
    goal: Goal, is_covered: PerRow, labels: PerRow, n_classes: int, units: Units
) -> list[Rate]:
    """Return how often a set lacks the label: among all the rows, or among those of each class."""
    return [misses(is_covered, rows, units) for rows in _scopes(goal, labels, n_classes)]


def _scopes(goal: Goal, labels: PerRow, n_classes: int) -> Array:
    if goal.for_each_class:
        return np.asarray(labels == np.arange(n_classes)[:, None])
    return np.ones((1, len(labels)), dtype=bool)


def misses(is_covered: PerRow, is_concerned: PerRow, units: Units) -> Rate:
    fails = is_concerned & ~is_covered
    masses = 1 if units.masses is None else units.masses
    shares = units.shares(fails, is_concerned & is_covered)
    n_missed = float(np.sum(masses * fails))
    n_concerned = float(np.sum(masses * is_concerned))
    return Rate(n_missed, n_concerned, units.n_groups, shares=shares)


class SetScores(NamedTuple):
    """The rows of one sample."""

    # Of shape (n_rows, n_classes).
    scores: Array
    labels: PerRow
    # As the function of that name, with the groups or the blocks of these rows.
    misses: Callable[[PerRow, PerRow], Rate]


def choose_floors(
    name: str, level: float, delta: float, samples: list[SetScores]
) -> tuple[Array, list[Target]]:
    """Return each class's floor, and the target with the tests of each sample."""
    n_classes = samples[0].scores.shape[1]
    own = [each.scores[np.arange(len(each.labels)), each.labels] for each in samples]
    scopes = [_scopes(GOALS[name], each.labels, n_classes) for each in samples]
    weight = 1 / len(scopes[0])
    floors = []
    tests = []
    for concerned in zip(*scopes, strict=True):
        floor, rates = _highest(samples, own, concerned, 1 - level, delta * TARGET_SHARE * weight)
        if np.isfinite(floor):
            floor -= _FLOOR_SLACK * abs(floor)
        floors.append(floor)
        tests.append([as_test(rate, weight) for rate in rates])
    targets = [Target(name, level, [], 1, list(each)) for each in zip(*tests, strict=True)]
    return np.broadcast_to(floors, n_classes).copy(), targets


def _highest(
    samples: list[SetScores],
    scores: list[PerRow],
    concerned: tuple[Array, ...],
    limit: float,
    delta: float,
) -> tuple[float, list[Rate]]:
    """The higher the floor, the more rows are missed, so the tests that pass come first."""

    def rates(floor: float) -> list[Rate]:
        every = zip(samples, scores, concerned, strict=True)
        return [sample.misses(own >= floor, rows) for sample, own, rows in every]

    def fails(floor: float) -> bool:
        return not all(rate.is_below(limit, delta) for rate in rates(floor))

    candidates = np.unique(scores[0][concerned[0]]).tolist()
    n_passed = bisect_left(candidates, True, key=fails)
    if not n_passed:
        return -np.inf, [Rate(0.0, 0.0)] * len(scores)
    return candidates[n_passed - 1], rates(candidates[n_passed - 1])


def describe_sets(floors: PerClass, scores: Array, classes: PerClass) -> list[str]:
    notes = []
    if len(scores):
        sizes = (scores >= floors).sum(axis=1)
        notes.append(
            f"On the bound rows a set held {sizes.mean():.2f} classes on average, and "
            f"{np.mean(sizes == 0):.1%} of the sets were empty."
        )
    always = classes[np.isneginf(floors)].tolist()
    if always:
        notes.append(
            f"Every set holds {quoted(always)}: there are too few bound rows to leave any out at "
            "this level. Collect more, raise certification_size, or lower the level."
        )
    return notes
