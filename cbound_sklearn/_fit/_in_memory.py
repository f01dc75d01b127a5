"""Follow the plan on data in memory: split the rows, make the voters, and let them vote."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._certificates._guards._copies import has_copies
from .._certificates._guards._held_out import Keys
from .._data._inputs import Data
from .._data._labels import distinct_labels
from .._data._tables import take_rows
from .._matrices._out_of_bag import OutOfBag
from .._matrices._rows import Rows
from .._model._record import Record
from .._utils import Array
from ._finish import CastVotes, FinishedFit, finish_fit
from ._histograms import with_histograms
from ._plan import Sizes, make_plan, sample_size
from ._setup import COLUMNS, SPLIT, FitSetup, Labelled
from ._split import number_units, split_rows

_FEW_CLASSES = 20
# Fewer copies than this share do less harm than folds that are not balanced by class.
_MISLEADING_COPIES = 0.05


def fit_in_memory(setup: FitSetup, data: Data, stage: Callable[[str], None]) -> FinishedFit:
    source = Labelled.of(data, setup.classes(distinct_labels(data.y)))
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
    base_rows, reserved_rows = split_rows(n_units, plan.n_reserved, units, setup.rng(SPLIT))
    notes = family.notes()

    stage("voters")
    bound = base_rows if plan.out_of_bag else reserved_rows
    held_out, sketch = source.held_out(setup.surroundings, base_rows, bound, setup.n_jobs)
    folded = data.groups if held_out.keys is None else _twins(held_out.keys, base_rows)
    fit, weighting = source.fit_voters(setup, plan, base_rows, reserved_rows, folded)
    voters = fit.voters

    stage("votes")
    base = reserved = out_of_bag = None
    if fit.unseen_votes is not None:
        voted = take_rows(base_rows, fit.unseen_rows)
        labels = source.labels[voted]
        weights = weighting(labels, source.sample_weight(voted))
        base = Rows(fit.unseen_votes, labels, n_classes, weights)
        if fit.bag_codes is not None:
            out_of_bag = OutOfBag.measure(fit.bag_codes, labels, n_classes, weights)
    elif plan.weighs_on_base and len(base_rows):
        base = source.voted(voters, base_rows, weighting, setup.n_jobs)
        was_sampled = plan.samples_for_voters and len(base) > sample_size(data.X.shape[1])
        if was_sampled and n_classes == 2:
            voters = voters.counted(base.votes, base.labels)
    if len(reserved_rows):
        reserved = source.voted(voters, reserved_rows, weighting, setup.n_jobs)
        if base is None and not reserved.total:
            reserved = replace(reserved, weights=None)
    cast = CastVotes(
        voters,
        source.classes,
        base,
        reserved,
        notes,
        replace(held_out, traces=source.traces(setup, plan)),
        sketch,
        reserved_groups=None if data.groups is None else data.groups[reserved_rows],
        out_of_bag=out_of_bag,
        in_sample=plan.trains_members and base is not None and fit.unseen_votes is None,
    )
    finished = finish_fit(plan, cast, stage)
    vote, outcomes = finished.vote, finished.outcomes
    if vote.record is None or outcomes is None:
        return finished

    def counted(record: Record, rows: Array | slice) -> Record:
        split, some = (base_rows, reserved_rows[rows]), (outcomes[0][rows], outcomes[1][rows])
        return with_histograms(record, source.X, data.groups, split, some, setup.rng(COLUMNS))

    if (distinct := vote.distinct) and distinct.record and finished.distinct is not None:
        distinct = replace(distinct, record=counted(distinct.record, finished.distinct))
    vote = replace(vote, record=counted(vote.record, slice(None)), distinct=distinct)
    return replace(finished, vote=vote)


def _twins(keys: Keys, prior: Array) -> Array | None:
    """Give the copies of a row one number, so that no fold is judged on rows that it has seen."""
    if not has_copies(keys.hashes[prior], keys.labels[prior], keys.variety, _MISLEADING_COPIES):
        return None
    _, first, which = np.unique(keys.hashes[prior], return_index=True, return_inverse=True)
    twins = np.arange(len(keys.hashes))
    twins[prior] = prior[first[which]]  # by position, since a hash changes with a column's scale
    return twins
