"""Fit on data in memory: split the rows, fit the voters on the prior rows, and conclude."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data._inputs import Data, distinct_labels, encode_labels, require_classes
from .._data._tables import take_rows
from .._matrices._out_of_bag import OutOfBag
from .._matrices._rows import Rows
from .._utils._types import Array, Table
from .._voters._protocol import BaseRows, Family, FamilyFit, Voters
from ._finish import CastVotes, FinishedFit, conclude
from ._settings import NEED_COMMON_ROWS, PENALISED, Settings
from ._split import Split, bound_share, draw_among_rest, split_rows
from ._weighting import Weighting, WeightTally, class_factors


@dataclass(frozen=True)
class FitSetup:
    """Everything about a fit but its data."""

    settings: Settings
    family: Family
    class_weight: Any
    n_jobs: int | None
    seed: int

    def rng(self, *purpose: int) -> np.random.Generator:
        """Each purpose has its own stream, so that no draw depends on how many came before."""
        return np.random.default_rng([self.seed, *purpose])

    @property
    def bound_share(self) -> float:
        settings, family = self.settings, self.family
        return bound_share(
            settings.certification,
            settings.objective,
            members=not family.traits.signed,
            memorises=family.traits.memorises,
            rounded=settings.alpha is None and settings.objective in PENALISED,
        )

    @property
    def bounds_every_row(self) -> bool:
        """Fixed voters need no prior rows, unless Q must be fitted apart from the bound rows."""
        certification, objective = self.settings.certification, self.settings.objective
        return (
            self.family.traits.fixed
            and certification is not None
            and (certification == "self" or objective == "prior")
        )

    def classes(self, found: Array) -> Array:
        """Return the labels found in y, with any more that frozen members can predict."""
        known = [np.asarray(label).item() for label in self.family.known_classes()]
        extra = set(known) - set(found.tolist())
        if extra and extra == set(known):
            raise ValueError(
                f"The frozen voters predict the labels {sorted(extra)}, but y holds "
                f"{found.tolist()[:20]}."
            )
        classes = np.array(sorted(extra | set(found.tolist()))) if extra else found
        require_classes(classes)
        self.settings.refuse_nonsense(self.family, len(classes))
        return classes

    def tally(self, labels: Array, classes: Array, sample_weight: Array | None) -> WeightTally:
        return WeightTally.of(
            labels, len(classes), sample_weight, class_factors(self.class_weight, classes)
        )

    def weighting(self, tally: WeightTally, classes: Array) -> Weighting:
        balanced = isinstance(self.class_weight, str)
        return Weighting.learn(tally, class_factors(self.class_weight, classes), balanced=balanced)

    def remarks(self, n_rows: int) -> list[str]:
        return self.family.remarks(n_rows if self.settings.certification else 0)

    def voter_sample(self, n_rows: int, n_features: int, bound: Array) -> Array:
        """Draw the prior rows from which stumps or kernels are made."""
        # Very wide tables tend to be sparse, and a rare column needs more rows to show its values.
        limit = 20_000 if n_features <= 5000 else 50_000
        return draw_among_rest(n_rows, bound, limit, self.rng(SAMPLE))

    def train(
        self,
        X: Table,
        labels: Array,
        classes: Array,
        weights: Array | None,
        groups: Array | None = None,
        *,
        cross_fit: bool = False,
    ) -> FamilyFit:
        seed = int(self.rng(VOTERS).integers(1 << 62))
        return self.family.fit(
            BaseRows(X, labels, classes, weights, groups, seed, self.n_jobs, cross_fit)
        )


SPLIT, SAMPLE, VOTERS, RESERVOIR = range(4)


@dataclass(frozen=True)
class Labelled:
    """Checked data with its labels as codes."""

    data: Data
    classes: Array
    labels: Array

    @classmethod
    def of(cls, data: Data, classes: Array) -> "Labelled":
        return cls(data, classes, encode_labels(data.y, classes))

    def sample_weight(self, rows: Array) -> Array | None:
        return None if self.data.sample_weight is None else self.data.sample_weight[rows]

    def groups(self, rows: Array) -> Array | None:
        return None if self.data.groups is None else self.data.groups[rows]

    def X(self, rows: Array) -> Table:
        X = self.data.X
        return X if len(rows) == X.shape[0] else take_rows(X, self.data.rows_of_X(rows))

    def voted(self, voters: Voters, rows: Array, weighting: Weighting, n_jobs: int | None) -> Rows:
        X, labels = self.data.X, self.labels[rows]
        chosen = None if len(rows) == X.shape[0] else self.data.rows_of_X(rows)
        weights = weighting(labels, self.sample_weight(rows))
        return Rows(voters.votes(X, chosen, n_jobs), labels, len(self.classes), weights)


def fit_in_memory(job: FitSetup, data: Data, stage: Callable[[str], None]) -> FinishedFit:
    settings, family = job.settings, job.family
    source = Labelled.of(data, job.classes(distinct_labels(data.y)))
    classes, n_rows = source.classes, len(data.y)
    weighted = data.sample_weight is not None or job.class_weight is not None
    certify_out_of_bag = (
        settings.certification == "self"
        and settings.objective not in NEED_COMMON_ROWS
        and not weighted
        and data.groups is None
        and family.leaves_rows_out(data.X)
    )
    split = _split(job, n_rows, data.groups, certify_out_of_bag)
    remarks = job.remarks(n_rows)

    stage("voters")
    # Fixed voters learn nothing from their rows, and with no prior rows weights shape only Q.
    seen = split.prior if len(split.prior) else split.bound
    weighting = job.weighting(
        job.tally(source.labels[seen], classes, source.sample_weight(seen)), classes
    )
    if family.traits.needs_only_a_sample:
        seen = job.voter_sample(n_rows, data.X.shape[1], split.bound)
    # Members that can memorise are weighed on the bound rows if Q may see any, else cross-fitted.
    weighs_on_prior = not (
        family.traits.memorises and settings.certification == "self" and len(split.bound)
    )
    labels = source.labels[seen]
    weights = weighting(labels, source.sample_weight(seen))
    trained = job.train(
        source.X(seen), labels, classes, weights, source.groups(seen), cross_fit=weighs_on_prior
    )

    stage("votes")
    prior = bound = out_of_bag = None
    if trained.unseen_votes is not None:
        prior = Rows(trained.unseen_votes, labels, len(classes), weights)
    elif weighs_on_prior and len(split.prior):
        prior = source.voted(trained.voters, split.prior, weighting, job.n_jobs)
    if trained.bag_codes is not None:
        out_of_bag = OutOfBag.measure(trained.bag_codes, labels, len(classes), weights)
    if len(split.bound):
        bound = source.voted(trained.voters, split.bound, weighting, job.n_jobs)
        if prior is None and not bound.total:
            bound = replace(bound, weights=None)
    materials = CastVotes(
        trained.voters,
        classes,
        prior,
        bound,
        split.n_prior,
        split.n_bound,
        grouped=data.groups is not None,
        bound_groups=source.groups(split.bound),
        out_of_bag=out_of_bag,
        certify_out_of_bag=certify_out_of_bag and out_of_bag is not None,
        prior_is_seen=prior is not None
        and not family.traits.signed
        and not family.traits.fixed
        and trained.unseen_votes is None,
        remarks=remarks,
    )
    return conclude(settings, family, materials, stage)


def _split(job: FitSetup, n_rows: int, groups: Array | None, out_of_bag: bool) -> Split:
    if job.settings.certification is not None and not out_of_bag and not job.bounds_every_row:
        return split_rows(
            n_rows, groups, job.settings.certification_size, job.bound_share, job.rng(SPLIT)
        )
    every, none = np.arange(n_rows), np.arange(0)
    n_units = n_rows if groups is None else len(np.unique(groups))
    return (
        Split(none, every, 0, n_units) if job.bounds_every_row else Split(every, none, n_units, 0)
    )
