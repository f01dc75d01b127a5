"""State a certificate again with other claims, from the counts that the model kept."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from .._certificates import _wording as wording
from .._certificates._certificate import Certificate
from .._certificates._certifier import issue
from .._certificates._claims import Wanted
from .._certificates._counts import Breakdown, Confusion
from .._certificates._guards import ADAPTIVE_SEARCH, SEARCHED_DELTA, inspect
from .._certificates._guards._held_out import HeldOut
from .._certificates._guards._pipeline_steps import has_frozen_step
from .._certificates._guards._surroundings import Surroundings
from .._certificates._metrics import METRICS
from .._certificates._record import MOST_RECORDED_CLASSES, Record
from .._certificates._samples import Counts, Sample
from .._data._frames import find_columns, printed_name
from .._fit._base import BaseCertified
from .._fit._identity import model_digest
from ._fresh_rows import RequestedClaims
from ._unwrapping import find_certified


def restate(
    wrapper: Any, delta: float | None, n_candidates: int | None, requested: RequestedClaims
) -> Certificate:
    model, around = find_certified(wrapper)
    fitted = model._fitted()
    own = fitted.certificate
    if own is None:
        raise ValueError(f"This model has no rows to compute a bound on. {wording.UNCERTIFIED}")

    price = _price(around, delta, n_candidates) * fitted.provenance.n_fillings
    price = max(price, own.n_candidates)
    if requested.subgroups is not None and (around.steps or fitted.provenance.steps):
        raise ValueError(
            "The model counted its rows by the columns that come out of the Pipeline's steps, "
            f"not by those of X. For subgroups, {wording.OTHER_ROUTES}."
        )
    cured = []
    if n_candidates:
        cured.append(ADAPTIVE_SEARCH)
    if delta:
        cured.append(SEARCHED_DELTA)

    assumptions = list(own.assumptions)
    if has_frozen_step(around.steps):
        assumptions.append(wording.FROZEN_STEPS)
    if len(around.steps) > len(fitted.provenance.steps):
        assumptions.append(wording.SAME_STEPS)

    held_out = HeldOut(
        assumptions=assumptions,
        surroundings=Surroundings(n_candidates=price, is_time_series=around.is_time_series),
        reasons=[reason for reason in own._reasons if reason not in cured],
        is_tested_in_time=any(sample.is_along_time for sample in fitted.samples),
    )
    samples = fitted.samples
    wanted = own._grounds.wanted
    wanted = requested.added_to(wanted, fitted.classes, model)
    if requested:
        samples = [_with_counts_for(requested, model, sample) for sample in samples]
        _require_losses(wanted, samples[0])

    restated = issue(
        samples,
        wanted,
        inspect(held_out),
        delta or own.delta,
        methods=own.methods,
        notes=fitted.notes,
        n_calls=own.n_calls,
    )
    if own.target_met and not restated.target_met:
        warnings.warn(
            "The threshold was chosen for the model's own delta and no search, so the target is "
            "not certified here. Set delta in CertifiedClassifier, and put any search inside it.",
            UserWarning,
            stacklevel=3,
        )
    return replace(restated, model_digest=model_digest(model))


def _price(around: Surroundings, delta: float | None, n_candidates: int | None) -> int:
    if around.searches_delta and delta is None:
        raise ValueError(SEARCHED_DELTA)
    if around.n_candidates is None and n_candidates is None:
        raise ValueError(ADAPTIVE_SEARCH)
    if n_candidates is not None and n_candidates < (around.n_candidates or 1):
        raise ValueError(
            f"n_candidates={n_candidates} is below the {around.n_candidates} that the search "
            "tried. Inside CertifiedClassifier a search costs nothing."
        )
    return n_candidates or around.n_candidates or 1


def _with_counts_for(requested: RequestedClaims, model: BaseCertified, sample: Sample) -> Sample:
    """Keep the counts that the sample has, and add those that are needed."""
    fitted = model._fitted()
    record = sample.record
    has_rows = fitted.certificate and fitted.certificate.n_samples
    if has_rows and not (fitted.record and fitted.record.unseen):
        raise ValueError(
            "per_class, cost, metrics and subgroups need counts from bound rows that the vote "
            "never saw, and this model has none. Fit it again with certification='holdout', "
            f"{wording.OTHER_ROUTES}."
        )

    def completed(counts: Counts, block: int) -> Counts:
        if counts.confusion is None:
            nothing = np.zeros(0, dtype=np.intp)
            no_counts = Confusion.of(fitted.classes.tolist(), nothing, nothing)
            return replace(counts, confusion=no_counts)
        return counts

    def broken_down(counts: Counts, block: int) -> Counts:
        subgroups = _breakdown(model, record, requested.subgroups, counts.subgroups, block)
        return replace(counts, subgroups=subgroups)

    sample = sample.with_counts(completed)
    is_inherited = sample.blocks is not None and record is None
    if requested.subgroups is None or is_inherited:
        return sample
    return sample.with_counts(broken_down)


def _require_losses(wanted: Wanted, first: Sample) -> None:
    counts = first.counts
    for metric in (METRICS[name] for name in wanted.metrics):
        if metric.has_losses and counts.whole.total and metric.name not in counts.losses:
            scores = f", if the model has {metric.needs}, unshaped by those rows"
            raise ValueError(
                f"The model did not measure its {metric.title} on its bound rows. Since 0.4.0, a "
                f"fit does so unasked for up to {MOST_RECORDED_CLASSES} classes"
                f"{scores if metric.needs else ''}. With these metrics, {wording.OTHER_ROUTES}."
            )


def _breakdown(
    model: BaseCertified, record: Record | None, subgroups: Any, own: Breakdown | None, block: int
) -> Breakdown:
    labels = model._profile.labels
    width = getattr(model, "n_features_in_", 0)
    (position,) = find_columns([subgroups], labels, width, "subgroups")
    if own and own.column == printed_name(labels[position] if labels else position):
        return own

    first = model._fitted().record
    bins = None if first is None else first.subgroup_bins(position)
    if bins is None or record is None or position not in record.by_value:
        raise ValueError(
            f"The model kept no counts for each value of the column {subgroups!r}. It keeps them "
            "for columns of up to 20 values, in a fit in memory on up to 100 columns and 10 "
            "classes. Name the column in CertifiedClassifier(model, subgroups=...), or use "
            "certify(model, X, y) on fresh rows."
        )
    return record.breakdown(bins, block)
