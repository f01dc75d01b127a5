"""Losses that a confusion matrix does not show: those behind the AUC, the Brier score and more.

Each is the mean of independent terms from 0 to 1, once the rows are divided into teams. So each has
the same bound, by betting. `docs/method.md` has the proofs.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._utils._arrays import Array, PerRow, Positions
from ._backtests._trial import UNITS, Trial
from ._rates import Bets, Rate, Units

# Each row is a guess at the terms' standard deviation and at their mean. The best stake depends on
# them, and may not be chosen by looking at the terms, so the wealth is spread over the guesses.
_GUESSES_AT_A_LOSS = np.array([[0.33, 0.33], [0.2, 0.2], [0.12, 0.12], [0.05, 0.05]])
_GUESSES_AT_A_DIFFERENCE = np.array([[0.22, 0.5], [0.11, 0.5], [0.055, 0.5], [0.025, 0.5]])
# The logarithm of the factor that a stake is meant to win: about that of 1/δ, at usual values.
_LOG_WINNINGS = 4.0
# A term of 1 must leave some of the wealth.
_HIGHEST_STAKE = 0.98
# One partition adds noise of its own, and the mean wealth of many has little of it left.
_MOST_PARTITIONS = 64
_FEWEST_PARTITIONS = 8
_MOST_COMPARISONS = 1 << 18
# With groups, a row is drawn from each so many times. The draws share the partitions.
_N_DRAWS = 16

# The fields of a `Rate`, as plain values.
Measured = dict[str, Any]


class Terms(NamedTuple):
    """Independent numbers from 0 to 1, whose expected mean is the true loss."""

    values: Array
    # Of shape (n_partitions, n_values): how many terms of each partition have each value.
    counts: Array
    # Over all the partitions that there could be.
    mean: float

    @property
    def size(self) -> int:
        return int(self.counts[0].sum())


_NO_TERMS = Terms(np.zeros(0), np.zeros((1, 0)), 0.0)


class Linearised(NamedTuple):
    """A measured loss as a weighted mean over the rows, which it is up to a small remainder."""

    mean: float
    weights: PerRow
    # How far each row moves the mean. They sum to 0.
    influences: PerRow
    # The sum of the weights: a pair of rows counts once for each of them.
    order: int = 1


@dataclass(frozen=True, kw_only=True)
class Loss(ABC):
    """What a model loses on some rows, on a scale from 0 to 1."""

    is_difference: bool = False

    @abstractmethod
    def take(self, rows: Positions) -> Self: ...

    @abstractmethod
    def terms(self, n_partitions: int, rng: np.random.Generator) -> Terms:
        """The rows must be independent."""

    @abstractmethod
    def linearised(self, masses: PerRow | None) -> Linearised | None:
        """Return None if the rows lack a class that it needs."""

    @abstractmethod
    def minus(self, other: Self) -> Self:
        """Return the loss (1 + self - other) / 2, given another model's on the same rows."""

    def draws(self, units: Units, rng: np.random.Generator) -> list[Terms]:
        """With groups, one random row of each stands for it, and such rows are independent."""
        if units.ids is None:
            return [self.terms(_MOST_PARTITIONS, rng)]
        by_group = np.argsort(units.ids, kind="stable")
        sizes = np.bincount(units.ids)
        starts = sizes.cumsum() - sizes
        drawn = by_group[starts + rng.integers(sizes, size=(_N_DRAWS, len(sizes)))]
        return [self.take(rows).terms(_MOST_PARTITIONS // _N_DRAWS, rng) for rows in drawn]


@dataclass(frozen=True)
class RowLoss(Loss):
    """The mean of a number that each row has."""

    values: PerRow

    def take(self, rows: Positions) -> Self:
        return replace(self, values=self.values[rows])

    def terms(self, n_partitions: int, rng: np.random.Generator) -> Terms:
        return _one_partition(self.values)

    def draws(self, units: Units, rng: np.random.Generator) -> list[Terms]:
        if units.ids is None:
            return [_one_partition(self.values)]
        group_means = np.bincount(units.ids, units.masses * self.values)
        return [_one_partition(group_means.clip(0, 1))]

    def linearised(self, masses: PerRow | None) -> Linearised | None:
        strata = np.zeros(len(self.values), dtype=np.intp)
        return _mean_of_strata(self.values, strata, 1, masses)

    def minus(self, other: Self) -> Self:
        return replace(self, values=(1 + self.values - other.values) / 2, is_difference=True)


@dataclass(frozen=True)
class ClassLoss(Loss):
    """The mean over the classes of the mean among each one's rows."""

    values: PerRow
    truth: PerRow
    n_classes: int

    def take(self, rows: Positions) -> Self:
        return replace(self, values=self.values[rows], truth=self.truth[rows])

    def terms(self, n_partitions: int, rng: np.random.Generator) -> Terms:
        """Every class is divided into as many teams as the smallest has rows."""
        n_teams = np.bincount(self.truth, minlength=self.n_classes).min()
        if not n_teams:
            return _NO_TERMS
        # At random: rows that came sorted would make the teams more alike than chance does.
        shuffled = rng.permutation(len(self.truth))
        by_class = shuffled[np.argsort(self.truth[shuffled], kind="stable")]
        classes = self.truth[by_class].astype(np.intp)
        teams = classes * n_teams + np.arange(len(classes)) % n_teams
        team_means = np.bincount(teams, self.values[by_class]) / np.bincount(teams)
        class_means = np.bincount(self.truth, self.values) / np.bincount(self.truth)
        return _one_partition(team_means)._replace(mean=float(class_means.mean()))

    def linearised(self, masses: PerRow | None) -> Linearised | None:
        return _mean_of_strata(self.values, self.truth, self.n_classes, masses)

    def minus(self, other: Self) -> Self:
        return replace(self, values=(1 + self.values - other.values) / 2, is_difference=True)


@dataclass(frozen=True)
class PairLoss(Loss):
    """The share of pairs in which a negative row outranks a positive one. A tie counts a half."""

    # Of shape (n_models, n_rows). It is the mean of the models' losses.
    scores: Array
    is_positive: PerRow

    @classmethod
    def of(cls, scores: PerRow, is_positive: PerRow) -> Self:
        """A row without a score is ranked where it does most harm."""
        is_unknown = np.isnan(scores)
        if is_unknown.any():
            # Ranks leave room beyond a score that is infinite.
            ranks = np.unique(scores, return_inverse=True)[1]
            scores = np.where(is_unknown, np.where(is_positive, -1, len(scores)), ranks)
        return cls(np.asarray(scores, dtype=np.float64)[None], is_positive)

    def take(self, rows: Positions) -> Self:
        return replace(self, scores=self.scores[:, rows], is_positive=self.is_positive[rows])

    def terms(self, n_partitions: int, rng: np.random.Generator) -> Terms:
        """Each row of the smaller side meets a team of its own from the larger side."""
        few = self.scores[:, self.is_positive]
        many = self.scores[:, ~self.is_positive]
        if few.shape[1] > many.shape[1]:
            few, many = -many, -few
        n_teams = few.shape[1]
        if not n_teams:
            return _NO_TERMS

        n_many = many.shape[1]
        team_size = n_many // n_teams
        n_partitions = min(
            n_partitions, n_many, max(_MOST_COMPARISONS // n_many, _FEWEST_PARTITIONS)
        )
        # A partition reads the larger side around a circle, from a start of its own.
        circle = np.tile(many[:, rng.permutation(n_many)], 2)
        starts = rng.choice(n_many, n_partitions, replace=False)
        divided = sliding_window_view(circle, team_size * n_teams, axis=1)[:, starts]
        teams = divided.reshape(len(few), n_partitions, team_size, n_teams)
        opponents = few[:, None, None, :]
        half_points = np.add(teams > opponents, teams >= opponents, dtype=np.int8)
        half_losses = half_points.sum(axis=(0, 2))

        n_values = 2 * len(few) * team_size + 1
        partition_starts = n_values * np.arange(n_partitions)[:, None]
        cells = half_losses + partition_starts
        n_by_cell = np.bincount(cells.ravel(), minlength=n_partitions * n_values)
        counts = n_by_cell.reshape(n_partitions, -1)
        sides = zip(np.sort(few), many, strict=True)  # sorted keys are found much faster
        by_model = [_share_above(*each).mean() for each in sides]
        return Terms(np.linspace(0, 1, n_values), counts, float(np.mean(by_model)))

    def linearised(self, masses: PerRow | None) -> Linearised | None:
        """Each row stands for its mean loss against the whole other side, as in DeLong's method."""
        is_positive = self.is_positive
        if is_positive.all() or not is_positive.any():
            return None
        of_positives = None if masses is None else masses[is_positive]
        of_negatives = None if masses is None else masses[~is_positive]
        values = np.zeros(len(is_positive))
        for scores in self.scores:
            positives = scores[is_positive]
            negatives = scores[~is_positive]
            values[is_positive] += _share_above(positives, negatives, of_negatives)
            values[~is_positive] += _share_above(-negatives, -positives, of_positives)
        sides = _mean_of_strata(values / len(self.scores), is_positive.astype(np.intp), 2, masses)
        assert sides is not None
        return Linearised(sides.mean, 2 * sides.weights, 2 * sides.influences, order=2)

    def minus(self, other: Self) -> Self:
        scores = np.concatenate([self.scores, -other.scores])
        return replace(self, scores=scores, is_difference=True)


def _one_partition(values: Array) -> Terms:
    if not len(values):
        return _NO_TERMS
    return Terms(values, np.ones((1, len(values))), float(values.mean()))


def _share_above(scores: PerRow, others: PerRow, masses: PerRow | None = None) -> PerRow:
    """Return the share of the others that outrank each score, with a half for each tie."""
    ranked = np.sort(others)
    n_below = np.searchsorted(ranked, scores, side="left")
    n_not_above = np.searchsorted(ranked, scores, side="right")
    if masses is None:
        return 1 - (n_below + n_not_above) / (2 * len(others))
    mass_of_first = np.append(0.0, masses[np.argsort(others)].cumsum())
    not_above = (mass_of_first[n_below] + mass_of_first[n_not_above]) / 2
    return np.asarray(1 - not_above / mass_of_first[-1])


def _mean_of_strata(
    values: PerRow, strata: PerRow, n_strata: int, masses: PerRow | None
) -> Linearised | None:
    if masses is None:
        masses = np.ones(len(values))
    totals = np.bincount(strata, masses, n_strata)
    if not totals.all():
        return None
    means = np.bincount(strata, masses * values, n_strata) / totals
    weights = masses / totals[strata] / n_strata
    return Linearised(float(means.mean()), weights, weights * (values - means[strata]))


# --- Independent rows or groups: place the bets from which a bound is proved.


def measure_loss(loss: Loss, units: Units, *, both_ways: bool = False, seed: int = 0) -> Measured:
    """Bet that the loss is low and, with `both_ways`, also that it is high."""
    draws = loss.draws(units, np.random.default_rng(seed))
    guesses = _GUESSES_AT_A_DIFFERENCE if loss.is_difference else _GUESSES_AT_A_LOSS
    n_failures = sum(terms.mean * terms.size for terms in draws)
    n_terms = sum(terms.size for terms in draws)
    measured = {
        "failures": n_failures / len(draws),
        "total": n_terms / len(draws),
        "bets": _bets(draws, guesses),
    }
    if both_ways:
        complements = [terms._replace(values=1 - terms.values) for terms in draws]
        spreads, means = guesses.T
        measured["counter_bets"] = _bets(complements, np.column_stack([spreads, 1 - means]))
    return measured


def _bets(draws: list[Terms], guesses: Array) -> Bets:
    spreads, means = guesses.T
    weight = 1 / (len(draws) * len(guesses))
    bets = []
    for terms in draws:
        size = terms.size
        base_leverage = math.sqrt(2 * _LOG_WINNINGS / max(size, 1))
        leverages = base_leverage / spreads
        stakes = np.minimum(leverages / (1 + leverages * means), _HIGHEST_STAKE)
        by_partition = terms.counts @ np.log1p(-np.outer(terms.values, stakes))
        log_gains = np.logaddexp.reduce(by_partition) - math.log(len(by_partition))
        for stake, log_gain in zip(stakes.tolist(), log_gains.tolist(), strict=True):
            bets.append([weight, size, stake, log_gain])
    return bets


def as_rate(measured: Measured) -> Rate:
    return Rate(**measured, is_count=False)


# --- The blocks of a backtest: count each as so many coin tosses as would vary as much. These are
# estimates, and no theorems.

_NOTHING_MEASURED = {"failures": 0.0, "total": 0.0}


class _Spread(NamedTuple):
    """A measured loss, the number of equal terms that its weights amount to, and its variance."""

    mean: float
    size: float
    variance: float

    @classmethod
    def of(cls, found: Linearised | None, units: Units) -> Self:
        if found is None:
            return cls(0.0, 0.0, 0.0)
        weights = found.weights
        influences = found.influences
        if units.ids is not None:
            weights = np.bincount(units.ids, weights)
            influences = np.bincount(units.ids, influences)
        return cls(found.mean, 1 / float(weights @ weights), float(influences @ influences))


def _tosses_per_term(spreads: list[_Spread]) -> float:
    """All the blocks share one value, or those that happened to lose little would weigh most."""
    means, sizes, variances = np.transpose(spreads)
    if not sizes.any():
        return 0.0
    mean = float(np.average(means, weights=sizes))
    # One more term, as far off as any can be: a few rows may show no spread where there is one.
    squares = sizes**2 @ variances + max(mean, 1 - mean) ** 2
    n_degrees = np.maximum(sizes - 1, 0).sum() + 1
    variance_of_a_term = squares / n_degrees
    return max(mean * (1 - mean) / float(variance_of_a_term), 1.0)


def measure_blocks(loss: Loss, trial: Trial, units: list[Units]) -> list[Measured]:
    """`units` are those of each of the trial's `parts`."""
    if trial.kind == UNITS:
        return _blocks_of_units(loss, trial.parts)
    return _periods(loss, trial.parts, units)


def _periods(loss: Loss, parts: list[Positions], units: list[Units]) -> list[Measured]:
    """Rows are ranked within their period: a change of base rate between two is no skill."""
    spreads = []
    for part, own in zip(parts, units, strict=True):
        spreads.append(_Spread.of(loss.take(part).linearised(own.masses), own))
    factor = _tosses_per_term(spreads)
    return [_tosses(each.mean, each.size * factor) for each in spreads]


def _blocks_of_units(loss: Loss, parts: list[Positions]) -> list[Measured]:
    """Rows are ranked among all the blocks, each of which gets its rows' part of the result."""
    whole = loss.linearised(None)
    if whole is None:
        return [_NOTHING_MEASURED] * len(parts)
    spread = _Spread.of(whole, Units())
    n_tosses = spread.size * _tosses_per_term([spread])
    measured = []
    for part in parts:
        share = float(whole.weights[part].sum()) / whole.order
        influence = float(whole.influences[part].sum())
        mean = whole.mean + influence / share if share else 0.0
        measured.append(_tosses(mean, n_tosses * share))
    return measured


def _tosses(mean: float, n_tosses: float) -> Measured:
    return {"failures": mean * n_tosses, "total": n_tosses}
