"""The steps that all three drivers take, from the estimator's parameters to a matrix of votes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from .._certificates._guards._copies import has_copies, row_numbers, variety_of
from .._certificates._guards._held_out import HeldOut, Keys, Surroundings
from .._certificates._guards._pipeline_steps import bends_a_scale, learns_a_scale
from .._certificates._record import Record, with_histograms
from .._data._frames import SomeRows, gathering, take_rows
from .._data._hashes import Sketch, hashes_with_and_without, row_hashes
from .._data._inputs import (
    Data,
    distinct_labels,
    draw_among_rest,
    encode_labels,
    number_units,
    refuse_odd_labels,
    require_classes,
    split_rows,
)
from .._linear._rows import OutOfBag, Rows, in_their_true_shares
from .._utils import Array, Table, draw
from .._voters import choose_family
from .._voters._family import Family, FamilyFit, InnerFit, PriorRows, Voters
from .._voters._introspection import Trace, as_labels
from .._voters._training import Params, for_rows
from ._plan import OBJECTIVES, Plan, Sizes, make_plan, sample_size
from ._settings import Settings, Weighting, WeightTally, class_factors, rounded
from ._weighing import FinishedFit, Votes, finish_fit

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
    return np.array(sorted(extra | set(found.tolist()))) if extra else found


@dataclass(frozen=True)
class FitSetup:
    """Everything about a fit but its data."""

    settings: Settings
    family: Family
    class_weight: Any
    n_jobs: int | None
    seed: int
    surroundings: Surroundings = field(default_factory=Surroundings)
    say: Callable[[str], None] = PriorRows.say

    @classmethod
    def check(cls, model: Any, seed: int | None = None) -> Self:
        settings = Settings.check(model, list(OBJECTIVES))
        keep_own_rule = not OBJECTIVES[settings.objective].learns
        family = choose_family(model.voters, keep_own_rule=keep_own_rule)
        if settings.scale and family.traits.table_depth == 2 and family.constraints():
            raise ValueError(
                "scaling cannot be used with monotone Trees(max_depth=2): rounding the points of "
                "a pair could break the order. Use Stumps or Trees(max_depth=1)."
            )
        seed = draw_seed(model.random_state) if seed is None else seed
        return cls(settings, family, model.class_weight, model.n_jobs, seed)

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

    def weighting(self, tally: WeightTally, classes: Array) -> Weighting:
        return Weighting.learn(
            tally,
            class_factors(self.class_weight, classes),
            balanced=isinstance(self.class_weight, str),
            as_counts=self.settings.alpha is not None,
        )

    def voter_sample(
        self, n_rows: int, n_features: int, on_bound: Array, *, is_large: bool = False
    ) -> Array:
        """Draw the prior rows from which the voters are made, where they cannot have them all."""
        limit = sample_size(n_features, is_large=is_large or self.family.traits.learns_from_sample)
        return draw_among_rest(n_rows, on_bound, limit, self.rng(SAMPLE))

    def train(
        self,
        plan: Plan,
        source: SomeRows,
        labels: Array,
        classes: Array,
        weights: Array | None,
        groups: Array | None = None,
        params: Params | None = None,
        *,
        is_sample: bool = False,
    ) -> FamilyFit:
        seed = int(self.rng(VOTERS).integers(1 << 62))
        if weights is not None and self.settings.alpha is None:
            weights = rounded(weights / (weights.mean() or 1.0))  # members expect 1 a row
        given = (
            source,
            labels,
            classes,
            weights,
            groups,
            seed,
            self.n_jobs,
            plan.weighs_on_prior_rows,
        )
        fit_vote = partial(fit_inner_vote, self.settings)
        scales = bends_a_scale(steps := self.surroundings.steps), learns_a_scale(steps)
        rows = PriorRows(
            *given, params or {}, not plan.has_no_prior_rows, self.say, fit_vote, *scales
        )
        rounds_cuts = self.settings.scale is not None and not steps
        return self.family.fit(replace(rows, is_sample=is_sample, rounds_cuts=rounds_cuts))


@dataclass(frozen=True)
class TrainingData:
    """Checked data with its labels as codes."""

    data: Data
    classes: Array
    labels: Array

    @classmethod
    def of(cls, data: Data, classes: Array) -> "TrainingData":
        return cls(data, classes, encode_labels(data.y, classes))

    def sample_weight(self, rows: Array) -> Array | None:
        return None if self.data.sample_weight is None else self.data.sample_weight[rows]

    def held_out(
        self, surroundings: Surroundings, prior_rows: Array, bound: Array, n_jobs: int | None = None
    ) -> tuple[HeldOut, Sketch | None]:
        """Return what the guards read of the rows, and a sketch of them if they are no images."""
        X, data, keys, sketch = self.X, self.data, None, None
        if len(X.shape) < 3:
            # The prior rows alone decide, since their folds follow the keys.
            some = X.part(prior_rows) if len(prior_rows) else X
            variety = cache(partial(variety_of, some, skipped := row_numbers(some)))
            hashes = [
                take_rows(each, data.kept)
                for each in hashes_with_and_without(data.X, skipped, n_jobs)
            ]
            sketch, is_bound = Sketch.of(hashes[0], self.labels), np.zeros(X.shape[0], dtype=bool)
            is_bound[bound] = True
            if not data.has_groups:
                keys = Keys(
                    hashes[-1], self.labels, is_bound, variety, sketch=None if skipped else sketch
                )
        held_out = HeldOut(
            surroundings=surroundings,
            X=X,
            labels=self.labels,
            groups=data.groups,
            has_groups=data.has_groups,
            bound_rows=bound,
            keys=keys,
        )
        return held_out, sketch

    def fit_voters(
        self,
        setup: FitSetup,
        plan: Plan,
        on_prior: Array,
        on_bound: Array,
        groups: Array | None = None,
    ) -> tuple[FamilyFit, Weighting]:
        """Make the voters and the rule for weights from the prior rows.

        `groups` says which of all the rows belong in one fold.
        """
        # Only fixed voters have no prior rows. They learn nothing, and weights then shape Q alone.
        rows, classes = on_prior if len(on_prior) else on_bound, self.classes
        tally = WeightTally.of(self.labels[rows], len(classes), self.sample_weight(rows))
        weighting = setup.weighting(tally, classes)

        def train(some: Array) -> FamilyFit:
            labels = self.labels[some]
            weights = weighting(labels, self.sample_weight(some))
            chosen, n_rows = self.data.rows_of_X(some), self.data.X.shape[0]
            X = SomeRows(self.data.X, None if len(some) == n_rows else chosen)
            params = {name: for_rows(it, chosen, n_rows) for name, it in self.data.params.items()}
            given = X, labels, classes, weights, None if groups is None else groups[some], params
            return setup.train(plan, *given, is_sample=len(some) < len(rows))

        if not plan.samples_for_voters:
            return train(rows), weighting
        fit = train(setup.voter_sample(len(self.labels), self.data.X.shape[1], on_bound))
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

    def voted(self, voters: Voters, rows: Array, weighting: Weighting, n_jobs: int | None) -> Rows:
        X, labels = self.data.X, self.labels[rows]
        chosen = None if len(rows) == X.shape[0] else self.data.rows_of_X(rows)
        weights = weighting(labels, self.sample_weight(rows))
        return Rows(voters.votes(X, chosen, n_jobs), labels, len(self.classes), weights)


# --- Follow the plan on data in memory: split the rows, make the voters, and let them vote.

_FEW_CLASSES = 20
# Fewer copies than this share do less harm than folds that are not balanced by class.
_MISLEADING_COPIES = 0.05


def fit_in_memory(setup: FitSetup, data: Data, stage: Callable[[str], None]) -> FinishedFit:
    source = TrainingData.of(data, setup.classes(distinct_labels(data.y)))
    family, n_rows, n_classes = setup.family, len(data.y), len(source.classes)
    if n_classes > max(n_rows / 2, _FEW_CLASSES):
        raise ValueError(
            f"y has {n_classes:,} distinct labels in {n_rows:,} rows, too many to learn. If it is "
            "an ID or a quantity, pass the column of classes in its place."
        )
    units, n_units = number_units(data.groups, n_rows)
    sizes = Sizes(
        n_units,
        n_classes,
        in_memory=True,
        grouped=units is not None,
        weighted=data.sample_weight is not None or setup.class_weight is not None,
        has_bags=not (data.params or data.has_groups) and family.leaves_rows_out(data.X),
        has_fit_params=bool(data.params),
    )
    plan = make_plan(setup.settings, family.traits, sizes)
    prior_rows, bound_rows = split_rows(n_units, plan.n_bound, units, setup.rng(SPLIT))
    notes = family.notes()

    stage("voters")
    bound = prior_rows if plan.out_of_bag else bound_rows
    held_out, sketch = source.held_out(setup.surroundings, prior_rows, bound, setup.n_jobs)
    folded = data.groups if held_out.keys is None else _twins(held_out.keys, prior_rows)
    fit, weighting = source.fit_voters(setup, plan, prior_rows, bound_rows, folded)
    voters = fit.voters

    stage("votes")
    on_prior = on_bound = out_of_bag = None
    if fit.unseen_votes is not None:
        voted = take_rows(prior_rows, fit.unseen_rows)
        labels = source.labels[voted]
        weights = weighting(labels, source.sample_weight(voted))
        on_prior = Rows(fit.unseen_votes, labels, n_classes, weights)
        if fit.bag_codes is not None:
            out_of_bag = OutOfBag.measure(fit.bag_codes, labels, n_classes, weights)
    elif plan.weighs_on_prior_rows and len(prior_rows):
        on_prior = source.voted(voters, prior_rows, weighting, setup.n_jobs)
        was_sampled = plan.samples_for_voters and len(on_prior) > sample_size(data.X.shape[1])
        if was_sampled and n_classes == 2:
            voters = voters.counted(on_prior.votes, on_prior.labels)
    if len(bound_rows):
        on_bound = source.voted(voters, bound_rows, weighting, setup.n_jobs)
        if on_prior is None and not on_bound.total:
            on_bound = replace(on_bound, weights=None)
    cast = Votes(
        voters,
        source.classes,
        on_prior,
        on_bound,
        notes,
        replace(held_out, traces=source.traces(setup, plan)),
        sketch,
        bound_groups=None if data.groups is None else data.groups[bound_rows],
        out_of_bag=out_of_bag,
        in_sample=plan.trains_members and on_prior is not None and fit.unseen_votes is None,
    )
    finished = finish_fit(plan, cast, stage)
    vote, outcomes = finished.vote, finished.outcomes
    if vote.record is None or outcomes is None:
        return finished

    def counted(record: Record, rows: Array | slice) -> Record:
        split, some = (prior_rows, bound_rows[rows]), (outcomes[0][rows], outcomes[1][rows])
        return with_histograms(record, source.X, data.groups, split, some, setup.rng(COLUMNS))

    if (distinct := vote.distinct) and distinct.record and finished.distinct is not None:
        distinct = replace(distinct, record=counted(distinct.record, finished.distinct))
    vote = replace(vote, record=counted(vote.record, slice(None)), distinct=distinct)
    return replace(finished, vote=vote)


def _twins(keys: Keys, prior_rows: Array) -> Array | None:
    """Give the copies of a row one number, so that no fold is judged on rows that it has seen."""
    if not has_copies(
        keys.hashes[prior_rows], keys.labels[prior_rows], keys.variety, _MISLEADING_COPIES
    ):
        return None
    _, first, which = np.unique(keys.hashes[prior_rows], return_index=True, return_inverse=True)
    twins = np.arange(len(keys.hashes))
    twins[prior_rows] = prior_rows[
        first[which]
    ]  # by position, since a hash changes with a column's scale
    return twins


# --- Fit stumps, trees or kernels as a vote of their own, to be one member of a list.

# Kernels on an easy problem go on for hundreds more, which the other members make up for.
_MOST_ITERATIONS = 30


def fit_inner_vote(outer: Settings, family: Family, rows: PriorRows) -> InnerFit:
    """It has the default settings and no certificate. It sees only prior rows."""
    settings = replace(outer, objective="auto", alpha=None, max_voters=None, certification=None)
    settings = replace(settings, max_iter=min(settings.max_iter, _MOST_ITERATIONS), scale=None)
    n_rows, n_classes, weights = len(rows.labels), len(rows.classes), rows.weights
    plan = make_plan(settings, family.traits, Sizes(n_rows, n_classes, in_memory=True))
    rows, fit = replace(rows, cross_fit=True), None
    if plan.samples_for_voters and n_rows > (size := sample_size(rows.source.shape[1])):
        some = rows.part(draw(n_rows, size, np.random.default_rng(rows.seed)))
        fit = family.fit(replace(some, is_sample=True))
    if fit is None or fit.wants_all_rows:
        fit = family.fit(rows)

    votes, ids = fit.unseen_votes, take_rows(np.arange(n_rows), fit.unseen_rows)
    if votes is None:
        votes = fit.voters.votes(*rows.source.uncopied(), rows.n_jobs)
    if weights is not None:  # the solvers read their sum as the size of the sample
        weights = weights[ids] * weights.sum() / (weights @ weights) if weights[ids].any() else None
    on_prior = Rows(votes, rows.labels[ids], n_classes, weights, ids=ids)
    finished = finish_fit(plan, Votes(fit.voters, rows.classes, on_prior, None))
    vote = finished.vote
    sample, logits = finished.left_out or (on_prior, vote.slope * votes.product(vote.coef))
    assert sample.ids is not None
    ids = sample.ids
    if n_classes == 2 and len(sample) < len(on_prior):
        kept = in_their_true_shares(ids, np.bincount(rows.labels, minlength=2))
        ids, logits = ids[kept], logits[kept]
    return InnerFit(vote.voters, vote.coef, vote.signed, vote.slope, ids, logits)
