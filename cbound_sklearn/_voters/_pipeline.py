"""Voters behind preprocessing steps, which are fitted on the prior rows like the voters."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._data._frames import (
    SomeRows,
    column_labels,
    column_names,
    is_documents,
    printed_name,
    take_rows,
)
from .._data._inputs import check_table
from .._linear._matrices import VoteMatrix
from .._tables._conditions import Condition
from .._tables._terms import Tables
from .._utils._arrays import Array, Coef, PerRow, PerVoter, Positions, Scores, Table
from .._utils._saving import saved_as
from ._eval_sets import with_tables
from ._family import Family, FamilyFit, PriorRows, Scorer, Voters
from ._introspection import has_frozen_part, own_requests, through, unfreeze
from ._step_outputs import labels_out, sources
from ._traces import Trace
from ._training import seeded_clone

_INNER = "after the steps, "


class PipelineFamily(Family):
    takes_documents = True

    def __init__(
        self,
        steps: Sequence[tuple[str, Any]],
        inner: Family,
        inputs: Sequence[str],
        *,
        frozen: bool,
    ) -> None:
        """`inputs` are the fit parameters that go through the steps, as `transform_input` says."""
        for name, step in steps:
            if not hasattr(step, "transform"):
                raise ValueError(
                    f"Step {name!r} of voters= has no transform method. To rebalance classes, "
                    "use class_weight and not a resampler."
                )
        self.steps = [step for _, step in steps]
        self.inner = inner
        self.frozen = frozen
        self.inputs = inputs
        self.is_built_in = inner.is_built_in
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

    def constraints(self) -> dict[Any, int]:
        return self.inner.constraints()

    def notes(self) -> list[str]:
        return self.inner.notes()

    def traces(self, X: Table) -> list[Trace]:
        if not (self.inner.traits.has_outside_training and all(map(self._is_frozen, self.steps))):
            return []
        for step in self.steps:
            X = step.transform(X)
        return self.inner.traces(X)

    def consumers(self) -> dict[str, Any]:
        own = {f"step {i}": step for i, step in enumerate(self.steps) if not self._is_frozen(step)}
        return own | {_INNER + name: each for name, each in self.inner.consumers().items()}

    def _is_frozen(self, step: Any) -> bool:
        return self.frozen or unfreeze(step)[1]

    def fit(self, rows: PriorRows) -> FamilyFit:
        steps, X = self._fit_steps(rows)
        X = _checked_output(X, rows.X, documents=self.inner.takes_documents)
        inner_params = {}
        for prefixed, params in rows.params.items():
            if prefixed.startswith(_INNER):
                name = prefixed.removeprefix(_INNER)
                inner_params[name] = self._transformed(name, params, steps)

        inputs = _input_names(rows)
        labels = labels_out(steps, rows.column_labels, inputs, column_labels(X))
        transformed = replace(rows, source=SomeRows(X), params=inner_params, labels_out=labels)
        trained = self.inner.fit(transformed)
        unseen = trained.unseen_votes
        if unseen is None and self.traits.signed:
            # fit_transform can differ from transform: a target encoder cross-fits it.
            unseen = trained.voters.votes(X, None, rows.n_jobs)

        origins = None
        if labels and inputs:
            origins = sources([printed_name(label) for label in labels], inputs)
        voters = Preprocessed(steps, trained.voters, len(inputs or ()), origins)
        return replace(trained, voters=voters, unseen_votes=unseen)

    def _fit_steps(self, rows: PriorRows) -> tuple[list[Any], Table]:
        """Return our own fitted copy of each step, and what they make of the prior rows."""
        rng = np.random.default_rng(rows.seed)
        X = rows.X
        y = rows.classes[rows.labels]
        steps = []
        for index, given in enumerate(self.steps):
            if self._is_frozen(given):
                step = deepcopy(unfreeze(given)[0])
                X = step.transform(X)
            else:
                step = seeded_clone(given, rng)
                params = rows.params.get(f"step {index}", {})
                with config_context(enable_metadata_routing=bool(params)):
                    X = Pipeline([("step", step)]).fit_transform(X, y, **params)
            steps.append(step)
        return steps, X

    def _transformed(self, name: str, params: dict[str, Any], steps: list[Any]) -> dict[str, Any]:
        consumer = self.inner.consumers()[name]
        transform = partial(through, list(enumerate(steps)))
        # A voter that takes a parameter itself is given it under its own name, and not its alias.
        aliases = own_requests(consumer, "fit")
        listed = {
            key: value
            for key, value in params.items()
            if key in self.inputs or aliases.get(key) in self.inputs
        }
        return params | with_tables(consumer, listed, transform, all_are_tables=True)


def _input_names(rows: PriorRows) -> list[str] | None:
    if rows.column_labels:
        return [printed_name(label) for label in rows.column_labels]
    return None if is_documents(rows.X) else column_names(rows.X)


def _checked_output(output: Table, X: Table, *, documents: bool) -> Table:
    output = check_table(output, documents=documents)
    if output.shape[0] != X.shape[0]:
        raise ValueError(
            f"The steps in voters= turned {X.shape[0]} rows into {output.shape[0]}. A vectoriser "
            "needs a list or Series of texts, or a ColumnTransformer that names their column."
        )
    return output


@saved_as("preprocessed")
@dataclass(frozen=True)
class Preprocessed(Voters):
    steps: list[Any]
    inner: Voters
    n_inputs: int | None = None
    # The column of X behind each feature, where the steps' names tell.
    sources: Array | None = None

    @property
    def n_columns(self) -> int:
        return self.inner.n_columns

    @property
    def has_constant(self) -> bool:
        return self.inner.has_constant

    @property
    def is_calibrated(self) -> bool:
        return self.inner.is_calibrated

    def transform(self, X: Table) -> Table:
        output = X
        for step in self.steps:
            output = step.transform(output)
        return _checked_output(output, X, documents=True)

    def votes(
        self, X: Table, rows: Positions | None = None, n_jobs: int | None = None
    ) -> VoteMatrix:
        if rows is not None and not len(rows):  # transformers refuse to take no rows
            return self.inner.votes(self.transform(take_rows(X, slice(1))), rows, n_jobs)
        return self.inner.votes(self.transform(take_rows(X, rows)), None, n_jobs)

    def keep(self, votes: Any) -> Any:
        return self.inner.keep(votes)

    def recall(self, kept: Any) -> VoteMatrix:
        return self.inner.recall(kept)

    def single(self, X: Table, column: int) -> Scores:
        return self.inner.single(self.transform(X), column)

    def describe(self, column: int, verdict: str, *, complement: bool) -> str:
        return self.inner.describe(column, verdict, complement=complement)

    def conditions(self, column: int) -> list[Condition] | None:
        return self.inner.conditions(column)

    def members(self) -> list[tuple[str, Any]] | None:
        return self.inner.members()

    def tables(self, coef: Coef) -> Tables | None:
        tables = self.inner.tables(coef)
        if tables is None:
            return None
        names = (type(unfreeze(step)[0]).__name__ for step in self.steps)
        return replace(tables, steps=(*names, *tables.steps))

    def counted(self, votes: Any, labels: PerRow) -> Voters:
        return replace(self, inner=self.inner.counted(votes, labels))

    def blurred(self, coef: Coef) -> Voters:
        return replace(self, inner=self.inner.blurred(coef))

    def rounded(self, coef: Coef, phase: float) -> tuple[Voters, Array] | None:
        found = self.inner.rounded(coef, phase)
        if found is None:
            return None
        inner, whole_coef = found
        voters = self if inner is self.inner else replace(self, inner=inner)
        return voters, whole_coef

    def kind(self) -> str:
        return self.inner.kind()

    def term_names(self) -> list[str] | None:
        return self.inner.term_names()

    def after_steps(self, X: Table) -> Table:
        return self.inner.after_steps(self.transform(X))

    def importances(self, coef: Coef) -> Array | None:
        if self.n_inputs is None:
            return None
        inner = self.inner.importances(coef)
        if inner is None:
            return None
        if self.sources is not None and len(self.sources) == len(inner):
            return np.bincount(self.sources, inner, self.n_inputs)
        if len(inner) == self.n_inputs:  # they would be taken for those of the columns of X
            raise AttributeError(
                "The steps in voters= do not say which column each output comes from, so there is "
                "no feature_importances_. Give a FunctionTransformer that keeps its columns "
                "feature_names_out='one-to-one', or use sklearn.inspection.permutation_importance."
            )
        return inner

    def held_out_losses(self) -> Array | None:
        return self.inner.held_out_losses()

    def own_weights(self) -> PerVoter:
        return self.inner.own_weights()

    def own_slope(self) -> float | None:
        return self.inner.own_slope()

    def constant(self) -> float:
        return self.inner.constant()

    def penalty(self) -> tuple[Array, Array] | None:
        return self.inner.penalty()

    def directions(self) -> Array | None:
        return self.inner.directions()

    def scorer(self, coef: Coef) -> Scorer:
        score = self.inner.scorer(coef)
        return lambda X, n_jobs: score(self.transform(X), n_jobs)
