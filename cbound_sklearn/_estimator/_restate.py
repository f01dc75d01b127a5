"""Restate a model's certificate from the counts that it kept: more claims, or a choice paid."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._certificates import _wording as wording
from .._certificates._certificate import Certificate
from .._certificates._certifier import Sample, issue
from .._certificates._confusion import Breakdown, Confusion
from .._certificates._costs import Costs
from .._certificates._details import Details
from .._certificates._guards import HeldOut, inspect
from .._certificates._guards._history import ADAPTIVE_SEARCH, SEARCHED_DELTA
from .._certificates._guards._steps import has_frozen_step
from .._certificates._guards._surroundings import Surroundings
from .._data._tables import find_columns, printed_name
from .._model._owner import Owner
from .._model._record import Record
from ._wrappers import find_owner


@dataclass(frozen=True)
class Wanted:
    """The claims beside the error, as the user gave them."""

    per_class: bool
    cost: Any
    subgroups: Any
    sensitive: Any = None
    pos_label: Any = None

    def __bool__(self) -> bool:
        return bool(self.per_class) or self.cost is not None or self.subgroups is not None


def restate(
    wrapper: Any, delta: float | None, n_candidates: int | None, wanted: Wanted
) -> Certificate:
    model, around = find_owner(wrapper)
    fitted = model._fitted()
    if (own := fitted.certificate) is None:
        raise ValueError(f"This model has no rows to compute a bound on. {wording.UNCERTIFIED}")
    price = max(_price(around, delta, n_candidates), own.n_candidates)
    if wanted.subgroups is not None and (around.steps or fitted.provenance.steps):
        raise ValueError(
            "The model counted its rows by the columns that come out of the Pipeline's steps, "
            f"not by those of X. For subgroups, {wording.OTHER_ROUTES}."
        )
    cured = [ADAPTIVE_SEARCH] * bool(n_candidates) + [SEARCHED_DELTA] * bool(delta)
    held_out = HeldOut(
        [
            *own.assumptions,
            *[wording.FROZEN_STEPS] * has_frozen_step(around.steps),
            *[wording.SAME_STEPS] * (len(around.steps) > len(fitted.provenance.steps)),
        ],
        Surroundings(n_candidates=price, is_time_series=around.is_time_series),
        [reason for reason in own._reasons if reason not in cured],
    )
    kept: list[Any] = [fitted, fitted.distinct]
    samples = [
        Sample(
            {name: each.evidence[name] for name in own.methods},
            _details(model, each.record, details, wanted) if wanted else details,
        )
        for (_, details), each in zip(own._samples, kept, strict=False)
    ]
    restated = issue(samples, inspect(held_out), delta or own.delta, fitted.notes, own.n_calls)
    if own.target_met and not restated.target_met:
        warnings.warn(
            "The threshold was chosen for the model's own delta and no search, so the target is "
            "not certified here. Set delta in CertifiedClassifier, and put any search inside it.",
            UserWarning,
            stacklevel=3,
        )
    return restated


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


def _details(model: Owner, record: Record | None, details: Details, wanted: Wanted) -> Details:
    """Keep the claims that the certificate has, and add those that are wanted."""
    fitted = model._fitted()
    if fitted.certificate and fitted.certificate.n_samples and not (record and record.unseen):
        raise ValueError(
            "per_class, cost and subgroups need counts from bound rows that the vote never saw, "
            "and this model has none. Fit it again with certification='holdout', "
            f"{wording.OTHER_ROUTES}."
        )
    classes, nothing = fitted.classes, np.zeros(0, dtype=np.intp)
    confusion = details.confusion or Confusion.of(classes.tolist(), nothing, nothing)
    added = Details.of(
        confusion,
        len(classes) * bool(wanted.per_class or details.classes),
        details.costs if wanted.cost is None else Costs.check(wanted.cost, classes),
    )
    subgroups = details.subgroups
    if wanted.subgroups is not None:
        subgroups = _breakdown(model, record, wanted.subgroups, subgroups)
    return replace(added, subgroups=subgroups, target=details.target, gaps=details.gaps)


def _breakdown(
    model: Owner, record: Record | None, subgroups: Any, own: Breakdown | None
) -> Breakdown:
    labels, width = model._outline.labels, getattr(model, "n_features_in_", 0)
    (position,) = find_columns([subgroups], labels, width, "subgroups")
    if own and own.column == printed_name(labels[position] if labels else position):
        return own
    if record is None or (bins := record.subgroup_bins(position)) is None:
        raise ValueError(
            f"The model kept no counts for each value of the column {subgroups!r}. It keeps them "
            "for columns of up to 20 values, in a fit in memory on up to 100 columns and 10 "
            "classes. Name the column in CertifiedClassifier(model, subgroups=...), or use "
            "certify(model, X, y) on fresh rows."
        )
    return record.breakdown(bins)
