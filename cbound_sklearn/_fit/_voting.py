"""From the estimator's parameters and data to votes: split the rows, make voters, let them vote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from .._binning._binning import Window
from .._certificates._guards._copies import row_numbers, variety_of
from .._certificates._guards._held_out import HeldOut, Keys, Surroundings
from .._certificates._guards._pipeline_steps import bends_a_scale, learns_a_scale
from .._certificates._metrics import WantedMetrics, default_metrics
from .._data._frames import SomeRows, take_rows
from .._data._hashes import hashes_with_and_without, row_hashes
from .._data._inputs import Data, encode_labels, refuse_odd_labels, require_classes
from .._data._notes import gathering
from .._data._sketch import Sketch
from .._data._splitting import draw_among_rest
from .._data._times import Times, check_time
from .._linear._rows import Rows
from .._utils._arrays import Array, PerClass, PerRow, Positions, Table
from .._voters import choose_family
from .._voters._family import Family, FamilyFit, PriorRows, Voters
from .._voters._introspection import Trace, as_labels
from .._voters._training import Params, for_rows
from ._inner_vote import fit_inner_vote
from ._plan import OBJECTIVES, Plan, sample_size
from ._row_weights import Weighting, WeightTally, class_factors, rounded
from ._settings import Settings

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
