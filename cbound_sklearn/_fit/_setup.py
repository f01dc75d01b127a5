"""What the estimator's parameters settle before any row is used: classes, seeds and the plan."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from .._binning._binning import Window
from .._certificates._guards._pipeline_steps import bends_a_scale, learns_a_scale
from .._certificates._guards._surroundings import Surroundings
from .._data._frames import SomeRows
from .._data._labels import refuse_odd_labels, require_classes
from .._data._splitting import draw_among_rest
from .._utils._arrays import Array, PerClass, PerRow, Positions
from .._voters import choose_family
from .._voters._family import Family, FamilyFit, PriorRows
from .._voters._introspection import as_labels
from .._voters._routing import Params
from ._inner_vote import fit_inner_vote
from ._plan import Plan, sample_size
from ._planner import OBJECTIVES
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
