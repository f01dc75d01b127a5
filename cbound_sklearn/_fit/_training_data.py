"""The rows of one fit: split them, make voters on the prior rows, and let the voters vote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from .._certificates._guards._copies import row_numbers, variety_of
from .._certificates._guards._held_out import HeldOut, Keys
from .._certificates._guards._surroundings import Surroundings
from .._certificates._metrics import WantedMetrics, default_metrics
from .._data._frames import SomeRows, take_rows
from .._data._hashes import hashes_with_and_without, row_hashes
from .._data._inputs import Data
from .._data._labels import encode_labels
from .._data._notes import gathering
from .._data._sketch import Sketch
from .._data._times import Times, check_time
from .._linear._rows import Rows
from .._utils._arrays import Array, PerClass, PerRow, Positions, Table
from .._voters._family import FamilyFit, Voters
from .._voters._routing import for_rows
from .._voters._traces import Trace
from ._plan import Plan
from ._row_weights import Weighting, WeightTally
from ._setup import FitSetup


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
