"""The first steps of a fit in memory: split the rows, make the voters, and let them vote."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._certificates._column_counts import with_histograms
from .._certificates._guards._copies import has_copies
from .._certificates._guards._held_out import HeldOut, Keys
from .._certificates._guards._imputers import Imputation
from .._certificates._metrics import WantedMetrics
from .._certificates._record import Record
from .._data._dask_pairing import in_memory_with_time
from .._data._frames import read_once, take_rows
from .._data._inputs import Data
from .._data._labels import distinct_labels
from .._data._splitting import number_units, split_rows
from .._linear._rows import Rows
from .._utils._arrays import Array, PerRow, Positions, Table
from .._voters._family import FamilyFit
from .._voters._routing import Params
from ._papers._out_of_bag import OutOfBag
from ._plan import Plan, Sizes, sample_size
from ._planner import make_plan
from ._row_weights import Weighting
from ._setup import COLUMNS, SPLIT, FitSetup
from ._training_data import TrainingData
from ._weighing import Votes, WeighedVote

_FEW_CLASSES_TO_NAME = 20
# Fewer copies than this share do less harm than folds that are not balanced by class.
_MISLEADING_COPIES = 0.05


def read_data(
    setup: FitSetup, X: Table, y: Any, sample_weight: Any, groups: Any, params: Params, time: Any
) -> TrainingData:
    if setup.family.reads_columns:
        X = read_once(X)
    *given, time = in_memory_with_time(X, y, sample_weight, groups, time=time)
    data = replace(Data.check(*given, documents=setup.family.takes_documents), params=params)
    classes = setup.classes(distinct_labels(data.y))
    if len(classes) > max(len(data.y) / 2, _FEW_CLASSES_TO_NAME):
        raise ValueError(
            f"y has {len(classes):,} distinct labels in {len(data.y):,} rows, too many to learn. "
            "If it is an ID or a quantity, pass the column of classes in its place."
        )
    return TrainingData.of(data, classes).with_time(time, setup.surroundings)


@dataclass(frozen=True)
class Split:
    """The rows of a fit in memory, in two parts."""

    setup: FitSetup
    plan: Plan
    source: TrainingData
    prior_rows: Positions
    bound_rows: Positions
    notes: list[str]
    held_out: HeldOut
    # Set if an earlier step fills missing values, and the voters can allow for that.
    imputation: Imputation | None = None

    @classmethod
    def draw(cls, setup: FitSetup, source: TrainingData, held_out: HeldOut | None = None) -> Self:
        """A twin comes with the little that it needs of a `held_out`."""
        data = source.data
        family = setup.family
        units, n_units = number_units(data.groups, len(data.y))
        sizes = Sizes(
            n_units,
            len(source.classes),
            in_memory=True,
            grouped=units is not None,
            weighted=data.sample_weight is not None or setup.class_weight is not None,
            has_bags=not (data.params or data.has_groups) and family.leaves_rows_out(data.X),
            has_fit_params=bool(data.params),
            n_fixed_voters=family.count_fixed_voters(data.X, len(source.classes)),
        )
        plan = make_plan(setup.settings, family.traits, sizes)
        prior_rows, bound_rows = split_rows(n_units, plan.n_bound, units, setup.rng(SPLIT))
        notes = []
        if held_out is None:
            notes = family.notes()
            judged = prior_rows if plan.out_of_bag else bound_rows
            held_out = source.held_out(setup.surroundings, prior_rows, judged, setup.n_jobs)

        imputation = None
        is_binned = family.traits.table_depth is not None
        replay = held_out.replay if is_binned and len(bound_rows) else None
        if replay:
            imputation = Imputation.plan(setup.surroundings.steps, replay)
        return cls(setup, plan, source, prior_rows, bound_rows, notes, held_out, imputation)

    @cached_property
    def _learnt_from(self) -> TrainingData:
        """The table whose prior rows make the vote."""
        if self.imputation is None or self.imputation.refilled is None:
            return self.source
        data = replace(self.source.data, X=read_once(self.imputation.refilled))
        return replace(self.source, data=data)

    def fit_voters(self) -> tuple[FamilyFit, Weighting]:
        keys = self.held_out.keys
        setup = self.setup
        source = self._learnt_from
        groups = source.data.groups if keys is None else _number_copies(keys, self.prior_rows)
        if self.imputation is not None:
            setup = replace(setup, windows=self.imputation.windows)
        return source.fit_voters(setup, self.plan, self.prior_rows, self.bound_rows, groups)

    def collect_votes(self, trained: FamilyFit, weighting: Weighting) -> Votes:
        source = self.source
        plan = self.plan
        voters = trained.voters
        n_jobs = self.setup.n_jobs
        n_classes = len(source.classes)
        groups = source.data.groups
        on_prior = on_bound = out_of_bag = None
        if trained.unseen_votes is not None:
            voted = take_rows(self.prior_rows, trained.unseen_rows)
            labels = source.labels[voted]
            weights = weighting(labels, source.sample_weight(voted))
            on_prior = Rows(trained.unseen_votes, labels, n_classes, weights)
            if trained.bag_codes is not None:
                out_of_bag = OutOfBag.measure(trained.bag_codes, labels, n_classes, weights)
        elif plan.weighs_on_prior_rows and len(self.prior_rows):
            on_prior = self._learnt_from.voted(voters, self.prior_rows, weighting, n_jobs)
            was_sampled = plan.samples_for_voters and len(on_prior) > sample_size(source.X.shape[1])
            if was_sampled and n_classes == 2:
                voters = voters.counted(on_prior.votes, on_prior.labels)
        if len(self.bound_rows):
            on_bound = source.voted(voters, self.bound_rows, weighting, n_jobs)
            if on_prior is None and not on_bound.total:
                on_bound = replace(on_bound, weights=None)
        is_in_sample = plan.trains_members and on_prior is not None and trained.unseen_votes is None
        return Votes(
            voters,
            source.classes,
            on_prior,
            on_bound,
            self.notes,
            bound_groups=None if groups is None else groups[self.bound_rows],
            out_of_bag=out_of_bag,
            in_sample=is_in_sample,
            forfeited=self._forfeited,
            class_shift=weighting.class_shift,
        )

    @cached_property
    def _forfeited(self) -> Positions | None:
        """The positions among the bound rows of those that an imputer has filled unforeseen."""
        if self.imputation is None:
            return None
        is_unforeseen = self.imputation.is_unforeseen[self.source.data.rows_of_X(self.bound_rows)]
        return np.flatnonzero(is_unforeseen) if is_unforeseen.any() else None

    def for_guards(self, weighed: WeighedVote) -> HeldOut:
        held_out = replace(self.held_out, traces=self.source.traces(self.setup, self.plan))
        voters: Any = weighed.vote.voters
        if self.imputation is None or not voters.ignores_scale:
            return held_out

        leak = self.imputation.leak(self.source.data.X, voters.binning)
        if self._forfeited is not None and not weighed.proof.unseen:  # they shaped the weights
            leak = self.imputation.reason
        n_fillings = self.imputation.count_functions(voters.binning)
        return replace(held_out, has_judged_steps=True, leak=leak, n_fillings=n_fillings)

    @property
    def metrics(self) -> WantedMetrics:
        return self.source.default_metrics(self.prior_rows)

    def count_columns(self, record: Record, outcomes: tuple[PerRow, PerRow]) -> Record:
        source = self.source
        rng = self.setup.rng(COLUMNS)
        parts = self.prior_rows, self.bound_rows
        return with_histograms(
            record=record,
            X=source.X,
            groups=source.data.groups,
            split=parts,
            outcomes=outcomes,
            rng=rng,
        )


def _number_copies(keys: Keys, prior_rows: Positions) -> Array | None:
    """Give the copies of a row one number, so that no fold is judged on rows that it has seen."""
    if not keys.has_repeats:
        return None
    hashes = keys.hashes[prior_rows]
    if not has_copies(hashes, keys.labels[prior_rows], keys.variety, _MISLEADING_COPIES):
        return None
    # By position, since a hash changes with a column's scale.
    _, first, which = np.unique(hashes, return_index=True, return_inverse=True)
    numbers = np.arange(len(keys.hashes))
    numbers[prior_rows] = prior_rows[first[which]]
    return numbers
