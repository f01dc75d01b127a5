"""Voters behind preprocessing steps, which are fitted on the base rows like the voters."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._data._inputs import check_table
from .._data._tables import column_names, is_frame, take_rows
from .._matrices._matrix import VoteMatrix
from .._utils import Array, Table, saved_as
from ._protocol import BaseRows, Family, FamilyFit, Scorer, Voters
from ._terms import Terms
from ._training import has_frozen_part, seeded_clone, unfreeze


class PipelineFamily(Family):
    def __init__(self, steps: Sequence[tuple[str, Any]], inner: Family, *, frozen: bool) -> None:
        for name, step in steps:
            if not hasattr(step, "transform"):
                raise ValueError(
                    f"Step {name!r} of voters= has no transform method. To rebalance classes, "
                    "use class_weight and not a resampler."
                )
        self.steps, self.inner, self.frozen = [step for _, step in steps], inner, frozen
        steps_are_fixed = frozen or all(unfreeze(step)[1] for step in self.steps)
        has_frozen_steps = frozen or any(map(has_frozen_part, self.steps))
        self.traits = replace(
            inner.traits,
            fixed=inner.traits.fixed and steps_are_fixed,
            needs_only_a_sample=False,
            has_outside_training=inner.traits.has_outside_training or has_frozen_steps,
        )

    def accepts(self, kind: Literal["allow_nan", "sparse"]) -> bool:
        steps_accept = all(getattr(get_tags(step).input_tags, kind) for step in self.steps)
        return steps_accept and self.inner.accepts(kind)

    def known_classes(self) -> list[Any]:
        return self.inner.known_classes()

    def remarks(self, n_rows: int) -> list[str]:
        return self.inner.remarks(n_rows)

    def fit(self, rows: BaseRows) -> FamilyFit:
        rng, X, steps = np.random.default_rng(rows.seed), rows.X, []
        for given in self.steps:
            step, frozen = unfreeze(given)
            if frozen or self.frozen:
                step = deepcopy(step)
                X = step.transform(X)
            else:
                step = deepcopy(seeded_clone(step, rng))
                with config_context(enable_metadata_routing=False):
                    X = Pipeline([("step", step)]).fit_transform(X, rows.classes[rows.labels])
            steps.append(step)
        X = check_table(X)
        trained = self.inner.fit(replace(rows, X=X))
        voters, unseen = trained.voters, trained.unseen_votes
        if unseen is None and self.traits.signed:
            # fit_transform can differ from transform: a target encoder cross-fits it.
            unseen = voters.votes(X, None, rows.n_jobs)
        if not is_frame(X) and (names := _names_out(steps, rows.X)):
            voters = voters.renamed(names)
        return FamilyFit(Preprocessed(steps, voters), unseen, trained.bag_codes)


def _names_out(steps: list[Any], X: Table) -> list[str] | None:
    names = column_names(X)
    for step in steps:
        if not hasattr(step, "get_feature_names_out"):
            return None
        try:
            names = [str(name) for name in step.get_feature_names_out(names)]
        except (AttributeError, ValueError):  # a part of the step cannot name its outputs
            return None
    return names


@saved_as("preprocessed")
@dataclass(frozen=True)
class Preprocessed(Voters):
    steps: list[Any]
    inner: Voters

    @property
    def n_columns(self) -> int:
        return self.inner.n_columns

    def transform(self, X: Table) -> Table:
        for step in self.steps:
            X = step.transform(X)
        return check_table(X)

    def votes(self, X: Table, rows: Array | None = None, n_jobs: int | None = None) -> VoteMatrix:
        if rows is not None and not len(rows):  # transformers refuse to take no rows
            return self.inner.votes(self.transform(take_rows(X, slice(1))), rows, n_jobs)
        return self.inner.votes(self.transform(take_rows(X, rows)), None, n_jobs)

    def keep(self, votes: Any) -> Any:
        return self.inner.keep(votes)

    def recall(self, kept: Any) -> VoteMatrix:
        return self.inner.recall(kept)

    def single(self, X: Table, column: int) -> Array:
        return self.inner.single(self.transform(X), column)

    def describe(self, column: int, verdict: str, *, complement: bool) -> str:
        return self.inner.describe(column, verdict, complement=complement)

    def terms(self, coef: Array) -> Terms | None:
        if (terms := self.inner.terms(coef)) is None:
            return None
        return replace(terms, prepare=lambda X: terms.prepare(self.transform(X)))

    def importances(self, coef: Array) -> None:
        """Those of the inner voters are not about the columns of X."""

    def own_weights(self) -> Array:
        return self.inner.own_weights()

    def penalty(self) -> tuple[Array, Array] | None:
        return self.inner.penalty()

    def scorer(self, coef: Array) -> Scorer:
        score = self.inner.scorer(coef)
        return lambda X, n_jobs: score(self.transform(X), n_jobs)
