"""Follow the plan on data in memory: split the rows, make the voters, and let them vote."""

import warnings
from collections.abc import Callable
from dataclasses import replace

from .._data._doubts import COPIES
from .._data._inputs import Data
from .._data._labels import distinct_labels
from .._data._repeats import are_copied, variety
from .._data._sketch import Sketch
from .._data._tables import SomeRows, take_rows
from .._matrices._out_of_bag import OutOfBag
from .._matrices._rows import Rows
from .._model._provenance import Provenance
from .._voters._traces import doubts_from
from ._finish import CastVotes, FinishedFit, finish_fit
from ._histograms import with_histograms
from ._plan import Sizes, make_plan
from ._setup import COLUMNS, SPLIT, FitSetup, Labelled
from ._split import number_units, split_rows

_FEW_CLASSES = 20


def fit_in_memory(setup: FitSetup, data: Data, stage: Callable[[str], None]) -> FinishedFit:
    source = Labelled.of(data, setup.classes(distinct_labels(data.y)))
    family, n_rows, n_classes = setup.family, len(data.y), len(source.classes)
    if n_classes > max(n_rows / 2, _FEW_CLASSES):
        warnings.warn(
            f"y has {n_classes:,} distinct labels in {n_rows:,} rows, too many to learn. If it is "
            "an ID or a quantity, pass the column of classes in its place.",
            UserWarning,
            stacklevel=4,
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
    remarks = family.remarks()

    stage("voters")
    fit, weighting = source.fit_voters(setup, plan, base_rows, reserved_rows)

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
        base = source.voted(fit.voters, base_rows, weighting, setup.n_jobs)
    if len(reserved_rows):
        reserved = source.voted(fit.voters, reserved_rows, weighting, setup.n_jobs)
        if base is None and not reserved.total:
            reserved = replace(reserved, weights=None)
    sketch = Sketch.of(source.hashes(), source.labels)
    if plan.certifies and units is None and are_copied(sketch, lambda: variety(data.X)):
        remarks.append(COPIES)
    cast = CastVotes(
        fit.voters,
        source.classes,
        base,
        reserved,
        [*remarks, *fit.doubts, *doubts_from(source.traces(setup, plan))],
        Provenance(sketch, data.has_groups),
        reserved_groups=source.groups(reserved_rows),
        out_of_bag=out_of_bag,
        in_sample=plan.trains_members and base is not None and fit.unseen_votes is None,
    )
    finished = finish_fit(plan, cast, stage)
    if (record := finished.vote.record) is None or finished.outcomes is None:
        return finished
    X, split = SomeRows(data.X, data.kept), (base_rows, reserved_rows)
    record = with_histograms(record, X, data.groups, split, finished.outcomes, setup.rng(COLUMNS))
    return replace(finished, vote=replace(finished.vote, record=record))
