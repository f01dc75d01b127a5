"""From the estimator's parameters and data to votes: split the rows, make voters, let them vote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from .._binning._binning import Window
from .._certificates._guards._copies import has_copies, row_numbers, variety_of
from .._certificates._guards._held_out import HeldOut, Keys, Surroundings
from .._certificates._guards._imputers import Imputation
from .._certificates._guards._pipeline_steps import bends_a_scale, learns_a_scale
from .._certificates._metrics import WantedMetrics, default_metrics
from .._certificates._record import Record, with_histograms
from .._data._dask import in_memory_with_time
from .._data._frames import SomeRows, read_once, take_rows
from .._data._hashes import hashes_with_and_without, row_hashes
from .._data._inputs import Data, distinct_labels, encode_labels, refuse_odd_labels, require_classes
from .._data._notes import gathering
from .._data._sketch import Sketch
from .._data._splitting import draw_among_rest, number_units, split_rows
from .._data._times import Times, check_time
from .._linear._rows import Rows, in_their_true_shares
from .._utils import Array, PerClass, PerRow, Positions, Table, draw
from .._voters import choose_family
from .._voters._family import Family, FamilyFit, InnerFit, PriorRows, Voters
from .._voters._introspection import Trace, as_labels
from .._voters._training import Params, for_rows
from ._papers._out_of_bag import OutOfBag
from ._plan import OBJECTIVES, Plan, Sizes, make_plan, sample_size
from ._settings import Settings, Weighting, WeightTally, class_factors, rounded
from ._weighing import Votes, WeighedVote, weigh_voters

SPLIT, SAMPLE, VOTERS, RESERVOIR, COLUMNS = range(5)


def draw_seed(random_state: Any) -> int:
    try:
        return int(check_random_state(random_state).randint(1 << 31))
    except ValueError as error:
        raise ValueError(
            f"random_state must be None, an integer or a RandomState: {error}"
        ) from None


def with_known_classes(found: Array, known: list[Any], owner: str) -> Array:
    extra = set(known) - set(found.tolist())
    if extra and extra == set(known):
        raise ValueError(
            f"The frozen {owner} can predict the labels {sorted(extra)}, but y holds "
            f"{found.tolist()[:20]}."
        )
    if not extra:
        return found
    return np.array(sorted(extra | set(found.tolist())))


@dataclass(frozen=True)
class FitSetup:
    """Everything about a fit but its data."""

    settings: Settings
    family: Family
    class_weight: Any
    n_jobs: int | None
    seed: int
    surroundings: Surroundings
    say: Callable[[str], None] = PriorRows.say
    windows: dict[int, Window] = field(default_factory=dict)

    @classmethod
    def check(cls, model: Any, surroundings: Surroundings, seed: int | None = None) -> Self:
        settings = Settings.check(model, list(OBJECTIVES))
        keep_own_rule = not OBJECTIVES[settings.objective].learns
        family = choose_family(model.voters, keep_own_rule=keep_own_rule)
        if settings.scale and family.traits.table_depth == 2 and family.constraints():
            raise ValueError(
                "scaling cannot be used with monotone Trees(max_depth=2): rounding the points of "
                "a pair could break the order. Use Stumps or Trees(max_depth=1)."
            )
        if seed is None:
            seed = draw_seed(model.random_state)
        return cls(settings, family, model.class_weight, model.n_jobs, seed, surroundings)

    def rng(self, *purpose: int) -> np.random.Generator:
        """Each purpose has its own stream, so that no draw depends on how many came before."""
        return np.random.default_rng([self.seed, *purpose])

    def classes(self, found: Array, *, are_new: bool = True) -> Array:
        """Return the labels found in y, with any more that frozen members can predict."""
        known = [as_labels([label], found)[0].item() for label in self.family.known_classes()]
        classes = with_known_classes(found, known, "voters")
        require_classes(classes)
        if self.settings.scale and len(classes) == 2:
            self.settings.scale.among(classes)
        if are_new:
            refuse_odd_labels(classes)
        return classes

    def weighting(self, tally: WeightTally, classes: PerClass) -> Weighting:
        return Weighting.learn(
            tally,
            class_factors(self.class_weight, classes),
            balanced=isinstance(self.class_weight, str),
            as_counts=self.settings.alpha is not None,
        )

    def voter_sample(
        self, n_rows: int, n_features: int, bound_rows: Positions, *, is_large: bool = False
    ) -> Array:
        """Draw the prior rows from which the voters are made, where they cannot have them all."""
        limit = sample_size(n_features, is_large=is_large or self.family.traits.learns_from_sample)
        return draw_among_rest(n_rows, bound_rows, limit, self.rng(SAMPLE))

    def train(
        self,
        plan: Plan,
        source: SomeRows,
        labels: PerRow,
        classes: PerClass,
        weights: PerRow | None,
        groups: PerRow | None = None,
        params: Params | None = None,
        *,
        is_sample: bool = False,
    ) -> FamilyFit:
        seed = int(self.rng(VOTERS).integers(1 << 62))
        if weights is not None and self.settings.alpha is None:
            weights = rounded(weights / (weights.mean() or 1.0))  # members expect 1 a row
        steps = self.surroundings.steps
        rows = PriorRows(
            source=source,
            labels=labels,
            classes=classes,
            weights=weights,
            groups=groups,
            seed=seed,
            n_jobs=self.n_jobs,
            cross_fit=plan.weighs_on_prior_rows,
            params=params or {},
            may_learn=not plan.has_no_prior_rows,
            say=self.say,
            fit_vote=partial(fit_inner_vote, self.settings),
            cuts_low=bends_a_scale(steps),
            is_rescaled=learns_a_scale(steps),
            windows=self.windows,
            rounds_cuts=self.settings.scale is not None and not steps,
            is_sample=is_sample,
        )
        return self.family.fit(rows)


@dataclass(frozen=True)
class TrainingData:
    """Checked data with its labels as codes."""

    data: Data
    classes: PerClass
    labels: PerRow
    # The time of each row; or else whether to look for one.
    time: Times | bool = True

    @classmethod
    def of(cls, data: Data, classes: PerClass) -> "TrainingData":
        return cls(data, classes, encode_labels(data.y, classes))

    def with_time(self, time: Any, surroundings: Surroundings) -> "TrainingData":
        """Read `time=`. It may name a column that the steps of a Pipeline have dropped."""
        X = self.data.X
        before_steps = surroundings.X
        has_same_rows = before_steps is not None and before_steps.shape[0] == X.shape[0]
        found = check_time(time, [before_steps, X] if has_same_rows else [X], X.shape[0])
        return replace(self, time=found.take(self.data.kept) if isinstance(found, Times) else found)

    def part(self, rows: Positions) -> "TrainingData":
        data = replace(
            self.data,
            y=self.data.y[rows],
            sample_weight=self.sample_weight(rows),
            groups=None if self.data.groups is None else self.data.groups[rows],
            kept=self.data.rows_of_X(rows),
        )
        return TrainingData(data, self.classes, self.labels[rows])

    def sample_weight(self, rows: Positions) -> Array | None:
        return None if self.data.sample_weight is None else self.data.sample_weight[rows]

    def default_metrics(self, prior_rows: Positions) -> WantedMetrics:
        return default_metrics(np.bincount(self.labels[prior_rows], minlength=len(self.classes)))

    def held_out(
        self,
        surroundings: Surroundings,
        prior_rows: Positions,
        bound_rows: Positions,
        n_jobs: int | None = None,
    ) -> HeldOut:
        """Return what the guards read of the rows. Images get no hashes."""
        X = self.X
        data = self.data
        keys = None
        sketch = None
        if len(X.shape) < 3:
            # The prior rows alone decide, since their folds follow the keys.
            some = X.part(prior_rows) if len(prior_rows) else X
            skipped = row_numbers(some)
            variety = cache(partial(variety_of, some, skipped))
            of_all_rows = hashes_with_and_without(data.X, skipped, n_jobs)
            hashes = [take_rows(each, data.kept) for each in of_all_rows]
            sketch = Sketch.of(hashes[0], self.labels)
            if not data.has_groups:
                keys = Keys(hashes[-1], self.labels, variety, sketch=None if skipped else sketch)
        return HeldOut(
            surroundings=surroundings,
            X=X,
            labels=self.labels,
            groups=data.groups,
            has_groups=data.has_groups,
            time=self.time,
            bound_rows=bound_rows,
            keys=keys,
            sketch=sketch,
        )

    def fit_voters(
        self,
        setup: FitSetup,
        plan: Plan,
        prior_rows: Positions,
        bound_rows: Positions,
        groups: PerRow | None = None,
    ) -> tuple[FamilyFit, Weighting]:
        """Make the voters and the rule for weights from the prior rows.

        `groups` says which of all the rows belong in one fold.
        """
        # Only fixed voters have no prior rows. They learn nothing, and weights then shape Q alone.
        rows = prior_rows if len(prior_rows) else bound_rows
        classes = self.classes
        tally = WeightTally.of(self.labels[rows], len(classes), self.sample_weight(rows))
        weighting = setup.weighting(tally, classes)

        def train(some: Positions) -> FamilyFit:
            labels = self.labels[some]
            weights = weighting(labels, self.sample_weight(some))
            chosen = self.data.rows_of_X(some)
            n_rows = self.data.X.shape[0]
            X = SomeRows(self.data.X, None if len(some) == n_rows else chosen)
            params = {name: for_rows(it, chosen, n_rows) for name, it in self.data.params.items()}
            return setup.train(
                plan,
                X,
                labels,
                classes,
                weights,
                groups=None if groups is None else groups[some],
                params=params,
                is_sample=len(some) < len(rows),
            )

        if not plan.samples_for_voters:
            return train(rows), weighting
        fit = train(setup.voter_sample(len(self.labels), self.data.X.shape[1], bound_rows))
        return train(rows) if fit.wants_all_rows else fit, weighting

    @property
    def X(self) -> SomeRows:
        return self.data.rows

    def hashes(self, skipped: Sequence[int] = ()) -> Array:
        return np.asarray(take_rows(row_hashes(self.data.X, skipped), self.data.kept))

    def traces(self, setup: FitSetup, plan: Plan) -> list[Trace]:
        if not (plan.certifies and plan.traits.has_outside_training):
            return []
        with gathering():  # the voters have had their say about these columns
            return setup.family.traces(take_rows(self.data.X, self.data.kept))

    def X_in(self, order: Array) -> Table:
        return take_rows(self.data.X, self.data.rows_of_X(order))

    def voted(
        self, voters: Voters, rows: Positions, weighting: Weighting, n_jobs: int | None
    ) -> Rows:
        X = self.data.X
        labels = self.labels[rows]
        if len(rows) == X.shape[0]:
            chosen = None
        else:
            chosen = self.data.rows_of_X(rows)
        weights = weighting(labels, self.sample_weight(rows))
        return Rows(voters.votes(X, chosen, n_jobs), labels, len(self.classes), weights)


# --- The steps of a fit in memory.

_FEW_CLASSES = 20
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
    if len(classes) > max(len(data.y) / 2, _FEW_CLASSES):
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


# --- Fit stumps, trees or kernels as a vote of their own, to be one member of a list.

# Kernels on an easy problem go on for hundreds more, which the other members make up for.
_MOST_ITERATIONS = 30


def fit_inner_vote(outer: Settings, family: Family, rows: PriorRows) -> InnerFit:
    """It has the default settings and no certificate. It sees only prior rows."""
    settings = replace(outer, objective="auto", alpha=None, max_voters=None, certification=None)
    settings = replace(settings, max_iter=min(settings.max_iter, _MOST_ITERATIONS), scale=None)
    n_rows = len(rows.labels)
    n_classes = len(rows.classes)
    weights = rows.weights
    plan = make_plan(settings, family.traits, Sizes(n_rows, n_classes, in_memory=True))
    rows = replace(rows, cross_fit=True)
    fit = None
    size = sample_size(rows.source.shape[1]) if plan.samples_for_voters else n_rows
    if n_rows > size:
        some = rows.part(draw(n_rows, size, np.random.default_rng(rows.seed)))
        fit = family.fit(replace(some, is_sample=True))
    if fit is None or fit.wants_all_rows:
        fit = family.fit(rows)

    votes = fit.unseen_votes
    ids = take_rows(np.arange(n_rows), fit.unseen_rows)
    if votes is None:
        votes = fit.voters.votes(*rows.source.uncopied(), rows.n_jobs)
    if weights is not None:  # the solvers read their sum as the size of the sample
        if weights[ids].any():
            weights = weights[ids] * weights.sum() / (weights @ weights)
        else:
            weights = None
    on_prior = Rows(votes, rows.labels[ids], n_classes, weights, ids=ids)
    weighed = weigh_voters(plan, Votes(fit.voters, rows.classes, on_prior, None))
    vote = weighed.vote
    left_out = weighed.posterior.left_out
    sample, logits = left_out or (on_prior, vote.slope * votes.product(vote.coef))
    assert sample.ids is not None
    ids = sample.ids
    if n_classes == 2 and len(sample) < len(on_prior):
        kept = in_their_true_shares(ids, np.bincount(rows.labels, minlength=2))
        ids = ids[kept]
        logits = logits[kept]
    return InnerFit(
        voters=vote.voters.blurred(vote.coef),
        coef=vote.coef,
        signed=vote.signed,
        slope=vote.slope,
        unseen_rows=ids,
        unseen_logits=logits,
    )
