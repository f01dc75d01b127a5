"""Decision stumps: one voter for each threshold, each category and missing values."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._binning._binning import Binning
from .._binning._bins import DenseBins, SparseBins
from .._binning._coarse_classing import with_least_rows
from .._data._frames import is_sparse
from .._data._limits import MOST_BINS, MOST_CATEGORIES
from .._data._schema import Schema
from .._tables._card import blurred_counts
from .._tables._conditions import Condition, above_text, condition
from .._tables._terms import Tables
from .._utils._arrays import Array, Coef, PerRow, Positions, Table, draw
from .._utils._checks import is_number, require, require_integer
from .._utils._saving import are_indices, require_intact, saved_as
from ._family import Family, FamilyFit, PriorRows, RuleVoters, Traits, VoterSettings
from ._features import ColumnSettings, fit_bins
from ._monotone import Constraints, nonzero_constraints
from ._stump_votes import BinnedVotes, spread_over_bins

# Categories do not overlap as thresholds do, so many of them are no reason to shrink each more.
_CATEGORY_PENALTY_CAP = 4
# A spike may differ from the values beside it, and a code has nothing to do with them.
_SPIKE_PENALTY = 4.0
_CODE_PENALTY = 0.1
# More would hardly move a threshold. Sparse columns may need them all to show their values.
_ROWS_SURVEYED_FOR_STUMPS = 50_000
# A model with more bins has no scorecard to speak of, and is saved without their counts.
_MOST_COUNTED_BINS = 50_000


class Stumps(VoterSettings):
    """Voters that each ask one question about one feature.

    An ordered feature (numbers, times, durations, ordered categories) gets a voter for each
    threshold, and a categorical one gets a voter for each frequent category. There are also voters
    for being missing, and for special values such as -9 or 999. Every voter comes with its
    complement, and there is one constant voter.

    Parameters
    ----------
    n_thresholds : int, default=32
        The most thresholds for a numeric feature, from 1 to 254. They sit at quantiles, midway
        between observed values, and closer together in the tails, among the rows of a rare class,
        and among the other values of a column that is mostly one value.
    categorical_features : "from_dtype" or array-like, default="from_dtype"
        Columns of unordered categorical type are categorical, and so is text unless it plainly
        holds numbers or dates. A list of labels or positions, or a boolean mask, marks more:
        integer codes, for instance.
    max_categories : int, default=100000
        The most categories of one feature that are used, the commonest first, from 1 to 100,000. Up
        to 254 each get a voter, whose weight is shrunk the more the fewer rows it has. If there are
        more, categories with like rates of each class share one. Rare categories are kept only if
        they help to predict other rows. Other categories, and those first seen after `fit`, match
        no voter.
    monotonic_cst : dict or array-like of shape (n_features,), default=None
        1 if the probability of ``classes_[1]`` may never fall as a feature grows, -1 if it may
        never rise, and 0 for no constraint. A dict gives these by label or position. It is for two
        classes and ordered features. It binds every value but three kinds, which get any score:
        missing values, codes such as -9 in a column that is otherwise never negative, and
        `special_values`.
    special_values : list or dict, default=None
        Up to eight numbers that are codes and no amounts, such as ``{"late_payments": [96, 98]}``.
        Each gets a line of its own, outside the order. A list is for every column of numbers.
    cuts : dict, default=None
        Your own thresholds for some ordered columns, by label or position. ``{"age": [25, 35]}``
        gives the bins age ≤ 25, 25 < age ≤ 35 and age > 35, and no others but one for missing
        values.
    min_bin_share : float, default=None
        The least share of the prior rows on a line of the scorecard, up to 0.5. Smaller intervals
        join a neighbour, rarer categories join those with the nearest rates, and rarer missing
        values count as a middling value. Your own `cuts` are kept as they are.

    Examples
    --------
    >>> from cbound_sklearn import CBoundMajorityVote, Stumps
    >>> model = CBoundMajorityVote(Stumps(n_thresholds=8, categorical_features=["postcode"]))
    >>> model = CBoundMajorityVote(Stumps(monotonic_cst={"debt": 1, "income": -1}))
    """

    def __init__(
        self,
        n_thresholds: int = 32,
        *,
        categorical_features: Any = "from_dtype",
        max_categories: int = MOST_CATEGORIES,
        monotonic_cst: Any = None,
        special_values: Any = None,
        cuts: Any = None,
        min_bin_share: float | None = None,
    ) -> None:
        self.n_thresholds = n_thresholds
        self.categorical_features = categorical_features
        self.max_categories = max_categories
        self.monotonic_cst = monotonic_cst
        self.special_values = special_values
        self.cuts = cuts
        self.min_bin_share = min_bin_share


@dataclass(frozen=True)
class StumpFamily(Family):
    settings: Stumps
    is_built_in = reads_columns = True

    @cached_property
    def traits(self) -> Traits:  # type: ignore[override]
        is_sampled = self.settings.min_bin_share is None
        return Traits(signed=True, streams=True, needs_only_a_sample=is_sampled, table_depth=1)

    @classmethod
    def of(cls, voters: Any, **_: Any) -> Family | None:
        if not isinstance(voters, Stumps | None):
            return None
        return cls(voters or Stumps())

    def constraints(self) -> Constraints:
        return nonzero_constraints(self.settings.monotonic_cst)

    def fit(self, rows: PriorRows) -> FamilyFit:
        settings = self.settings
        _check_settings(settings)

        n_rows = len(rows.labels)
        surveyed = rows
        if n_rows > _ROWS_SURVEYED_FOR_STUMPS and not is_sparse(rows.source.uncopied()[0]):
            rng = np.random.default_rng(rows.seed)
            surveyed = rows.part(draw(n_rows, _ROWS_SURVEYED_FOR_STUMPS, rng))

        of_columns = ColumnSettings(
            categorical_features=settings.categorical_features,
            monotonic_cst=settings.monotonic_cst,
            special_values=settings.special_values,
            cuts=settings.cuts,
        )
        binned = fit_bins(
            rows, surveyed, of_columns, settings.n_thresholds, settings.max_categories
        )
        binning = binned.binning
        unseen_bins = {j: groups.row_bins() for j, groups in binned.category_groups.items()}
        unasked = None
        if settings.min_bin_share:
            bins = binning.transform(*rows.source.uncopied(), rows.n_jobs)
            counts = bins.class_histogram(rows.labels, len(rows.classes), None)
            binning, moves, unasked = with_least_rows(
                binning, counts, settings.min_bin_share * n_rows, binned.with_own_cuts
            )
            unseen_bins = {j: moves[j][each] for j, each in unseen_bins.items()}

        voters = StumpVoters(binning, np.zeros(0), binned.monotone, unasked)
        votes = voters.votes(*rows.source.uncopied(), rows.n_jobs)
        weights = np.ones(n_rows) if rows.weights is None else rows.weights
        shares = votes.bins.histogram(weights[:, None])[:, 0] / weights.sum()
        voters = replace(voters, bin_shares=shares)
        if len(rows.classes) == 2:
            voters = voters.counted(votes, rows.labels)
        if not unseen_bins:
            return FamilyFit(voters, wants_all_rows=binned.wants_all_rows)
        votes.bins.to_codes()[list(unseen_bins)] = list(unseen_bins.values())
        return FamilyFit(voters, votes)


def _check_settings(settings: Stumps) -> None:
    require_integer("n_thresholds", settings.n_thresholds, 1, MOST_BINS)
    require_integer("max_categories", settings.max_categories, 1, MOST_CATEGORIES)
    share = settings.min_bin_share
    is_valid = share is None or (is_number(share) and 0 <= share <= 0.5)
    require(is_valid, "min_bin_share", share, "None or a share from 0 to 0.5")


class _Ranges(NamedTuple):
    """For each voter but the constant one: its feature, its rank there, and its bins."""

    feature: Array
    rank: Array
    low: Array
    high: Array
    is_threshold: Array
    # Its place among the special values if it asks for one of them, and otherwise -1.
    special: Array


@saved_as("stumps")
@dataclass(frozen=True)
class StumpVoters(RuleVoters):
    binning: Binning
    bin_shares: Array
    # The way that the vote must move with each feature, if any is constrained.
    monotone: Array | None = None
    # Bins of categories that have no voter, and so score as the unlisted categories do.
    unasked: Array | None = None
    bin_counts: Array | None = None
    reads_columns = True

    def check_loaded(self) -> None:
        require_intact(len(self.bin_shares) == self.binning.starts[-1], "its bins are miscounted")

    @property
    def ignores_scale(self) -> bool:
        return self.binning.is_by_rank

    @cached_property
    def _ranges(self) -> _Ranges:
        """List each feature's voters: thresholds or categories, missing values, special values."""
        binning = self.binning
        n_features = len(binning.is_numeric)
        n_categories = np.diff(binning.starts) - 2
        n_main = np.where(binning.is_numeric, binning.n_thresholds, n_categories)
        n_usual = n_main + binning.has_missing
        singled_out = np.flatnonzero(binning.singled_out(self.monotone))
        n_special = np.bincount(binning.special.features[singled_out], minlength=n_features)
        n_voters = n_usual + n_special

        feature = np.repeat(np.arange(n_features), n_voters)
        first_voters = np.cumsum(n_voters) - n_voters
        rank = np.arange(len(feature)) - first_voters[feature]
        is_numeric = binning.is_numeric[feature]
        is_threshold = is_numeric & (rank < n_main[feature])
        is_special = rank >= n_usual[feature]

        # The bin of missing numbers comes just after the middle one.
        middle = binning.middle[feature].astype(np.intp)
        skips_missing_bin = binning.has_missing[feature] & (rank >= middle)
        bin_above = rank + 1 + skips_missing_bin
        single_bin = np.where(is_numeric, middle + 1, rank)
        first_bin = np.where(is_threshold, bin_above, single_bin)
        first_bin[is_special] = binning.special_bins[singled_out]
        low = binning.starts[feature] + first_bin
        high = np.where(is_threshold, binning.starts[feature + 1], low + 1)

        special = np.full(len(rank), -1)
        special[is_special] = singled_out
        ranges = _Ranges(feature, rank, low, high, is_threshold, special)
        if self.unasked is None:
            return ranges
        is_asked = ~np.isin(low, self.unasked)
        return _Ranges(*(values[is_asked] for values in ranges))

    @property
    def n_columns(self) -> int:
        return len(self._ranges.low) + 1

    def votes(
        self, X: Table, rows: Positions | None = None, n_jobs: int | None = None
    ) -> BinnedVotes:
        bins = self.binning.transform(X, rows, n_jobs)
        return BinnedVotes(bins, self._ranges.low, self._ranges.high)

    def keep(self, votes: BinnedVotes) -> dict[str, Any]:
        if isinstance(votes.bins, DenseBins):
            return {"codes": votes.bins.codes}
        return {"indicator": votes.bins.indicator, "usual": votes.bins.usual}

    def recall(self, kept: dict[str, Any]) -> BinnedVotes:
        if "codes" in kept:  # a stream was saved with them
            sizes = np.diff(self.binning.starts)[:, None]
            are_bins = len(kept["codes"]) == len(sizes) and are_indices(kept["codes"], sizes)
            require_intact(are_bins, "a row of its stream is in no bin")
        kind = DenseBins if "codes" in kept else SparseBins
        bins = kind(**kept, starts=self.binning.starts)
        return BinnedVotes(bins, self._ranges.low, self._ranges.high)

    def penalty(self) -> tuple[Array, Array]:
        # In proportion to the count, a finer grid of thresholds is no freer than a coarse one.
        ranges = self._ranges
        binning = self.binning
        is_special = ranges.special >= 0
        counts = np.bincount(ranges.feature, weights=~is_special)[ranges.feature]
        weights = np.where(ranges.is_threshold, counts, np.minimum(counts, _CATEGORY_PENALTY_CAP))
        of_special_values = np.where(binning.special.is_code, _CODE_PENALTY, _SPIKE_PENALTY)
        weights[is_special] = of_special_values[ranges.special[is_special]]

        # For a spike at an end, the first or last threshold is the question that it needs.
        features = binning.special.features
        ranks = binning.special_ranks
        is_end = (ranks == 0) | (ranks == binning.n_thresholds[features])
        first_voters = np.searchsorted(ranges.feature, features)
        cuts = (first_voters + np.maximum(ranks - 1, 0))[is_end]
        weights[cuts] = np.minimum(weights[cuts], _SPIKE_PENALTY)
        return np.append(0.0, weights), np.append(-1, ranges.feature)

    def directions(self) -> Array | None:
        if self.monotone is None:
            return None
        return np.append(0, self.monotone[self._ranges.feature] * self._ranges.is_threshold)

    def condition(self, column: int) -> str:
        binning = self.binning
        ranges = self._ranges
        feature = ranges.feature[column - 1]
        rank = ranges.rank[column - 1]
        if not ranges.is_threshold[column - 1]:
            return condition(binning, feature, self._mask(column))
        missing_is_above = binning.has_missing[feature] and rank < binning.middle[feature]
        return above_text(binning, feature, rank) + (" or missing" if missing_is_above else "")

    def _mask(self, column: int) -> Array:
        """Mark the bins of its feature in which a voter says yes."""
        ranges = self._ranges
        feature = self._ranges.feature[column - 1]
        bins = np.arange(*self.binning.starts[feature : feature + 2])
        return np.asarray((ranges.low[column - 1] <= bins) & (bins < ranges.high[column - 1]))

    def conditions(self, column: int) -> list[Condition]:
        if not column:
            return []
        return [Condition.of(self.binning, self._ranges.feature[column - 1], self._mask(column))]

    def tables(self, coef: Coef) -> Tables:
        ranges = self._ranges
        by_bin = 2 * spread_over_bins(coef[1:], ranges.low, ranges.high, len(self.bin_shares))
        offset = coef[0] - coef[1:].sum(axis=0)
        return Tables(self.binning, self.bin_shares, offset, by_bin, bin_counts=self.bin_counts)

    def counted(self, votes: BinnedVotes, labels: PerRow) -> "StumpVoters":
        if len(self.bin_shares) > _MOST_COUNTED_BINS:
            return self
        counts = votes.bins.class_histogram(labels, 2, None)
        return replace(self, bin_counts=counts.astype(np.int64))

    def blurred(self, coef: Coef) -> "StumpVoters":
        return replace(self, bin_counts=blurred_counts(self.tables(coef)))

    def rounded(self, coef: Coef, phase: float) -> tuple["StumpVoters", Array]:
        """Round the bins and not the steps between them, whose errors would add up.

        A voter without weight gets none, and a step keeps its sign or vanishes.
        """
        ranges = self._ranges
        starts = self.binning.starts
        tables = self.tables(coef)
        centred = tables.centred()
        is_step = ranges.is_threshold
        coef_of_steps = coef * np.append(False, is_step)[:, None]
        steps = self.tables(coef_of_steps).by_bin
        means = (tables.by_bin - centred.by_bin)[starts[:-1], 0]

        # Without its voters for one bin, a feature is a staircase, which starts at minus its mean.
        stairs = np.rint(steps[:, 0] - np.repeat(means, np.diff(starts)))
        whole = np.rint(centred.by_bin[:, 0])
        low = ranges.low
        step_heights = stairs[low] - stairs[low - 1]
        off_the_stairs = whole[low] - stairs[low]
        # A voter goes from -1 to 1, so its coefficient is half of the points that it adds.
        halves = np.where(is_step, step_heights, off_the_stairs) / 2
        halves *= coef[1:, 0] != 0
        offset = np.rint(centred.offset[0] - phase) + phase + np.rint(-means).sum()
        return self, np.append(offset + halves.sum(), halves)[:, None]

    def kind(self) -> str:
        return "Stumps"

    @property
    def schema(self) -> Schema:
        return self.binning.schema

    def term_names(self) -> list[str]:
        return self.binning.schema.names
