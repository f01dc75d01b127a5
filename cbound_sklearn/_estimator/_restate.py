"""Restate a model's certificate from the counts that it kept: more claims, or a choice paid."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._certificates import _wording as wording
from .._certificates._certificate import Certificate
from .._certificates._certifier import issue
from .._certificates._confusion import Breakdown, Confusion
from .._certificates._costs import Costs
from .._certificates._details import Details
from .._data._doubts import announce_doubts
from .._data._profile import subgroup_position
from .._model._owner import Owner
from ._wrappers import Found, find_owner


@dataclass(frozen=True)
class Wanted:
    """The claims beside the error, as the user gave them."""

    per_class: bool
    cost: Any
    subgroups: Any

    def __bool__(self) -> bool:
        return bool(self.per_class) or self.cost is not None or self.subgroups is not None


def restate(
    wrapper: Any, delta: float | None, n_candidates: int | None, wanted: Wanted
) -> Certificate:
    found = find_owner(wrapper)
    model: Owner = found.model if isinstance(found, Found) else found
    fitted = model._fitted()
    if (own := fitted.certificate) is None:
        raise ValueError(f"This model has no rows to compute a bound on. {wording.UNCERTIFIED}")
    assumptions = list(own.assumptions)
    if isinstance(found, Found):
        n_candidates = _price(found, delta, n_candidates)
        paid = (*wording.UNWRAPPED, wording.FORMER_SETTINGS)
        assumptions = [text for text in assumptions if text not in paid]
        assumptions += [*found.assumptions, wording.NOTHING_ELSE]
        if wanted.subgroups is not None and (found.steps or fitted.provenance.steps):
            raise ValueError(
                "The vote counted its rows by the columns that come out of the Pipeline's steps, "
                f"not by those of X. For subgroups, {wording.OTHER_ROUTES}."
            )
    details = _details(model, own, wanted)
    announce_doubts(fitted.remarks)
    given = fitted.evidence, own.methods, delta or own.delta, assumptions, fitted.remarks
    restated = issue(*given, n_candidates=n_candidates or 1, n_calls=own.n_calls, details=details)
    if own.target_met and not restated.target_met:
        warnings.warn(
            "The threshold was chosen for the model's own delta and no search, so the target is "
            "not certified here. Set delta in CertifiedClassifier, and put any search inside it.",
            UserWarning,
            stacklevel=3,
        )
    return restated


def _price(found: Found, delta: float | None, n_candidates: int | None) -> int:
    inside = "Inside CertifiedClassifier a search costs nothing."
    if found.searches_delta and delta is None:
        raise ValueError(
            "The search chose delta too, which voids it: pass certify one chosen beforehand. "
            + inside
        )
    if found.n_candidates is None and n_candidates is None:
        raise ValueError(
            "This search may have picked its candidates by their scores, so any setting in its "
            "space could have won. Pass the size of that space as n_candidates, "
            f"{wording.OTHER_ROUTES}."
        )
    if n_candidates is not None and n_candidates < (found.n_candidates or 1):
        raise ValueError(
            f"n_candidates={n_candidates} is below the {found.n_candidates} that the search tried. "
            + inside
        )
    return n_candidates or found.n_candidates or 1


def _details(model: Owner, own: Certificate, wanted: Wanted) -> Details:
    """Keep the claims that the certificate has, and add those that are wanted."""
    fitted, details = model._fitted(), own._details
    if not wanted:
        return details
    if own.n_samples and not (fitted.record and fitted.record.unseen):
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
        subgroups = _breakdown(model, wanted.subgroups, subgroups)
    return replace(added, subgroups=subgroups, target=details.target)


def _breakdown(model: Owner, subgroups: Any, own: Breakdown | None) -> Breakdown:
    names = [*getattr(model, "feature_names_in_", [])]
    position = subgroup_position(subgroups, names, getattr(model, "n_features_in_", 0))
    if own and own.column == (names[position] if names else f"x{position}"):
        return own
    record = model._fitted().record
    if record is None or (bins := record.subgroup_bins(position)) is None:
        raise ValueError(
            f"The model kept no counts for each value of the column {subgroups!r}. It keeps them "
            "for columns of up to 20 values, in a fit in memory on up to 100 columns and 10 "
            "classes. Name the column in CertifiedClassifier(model, subgroups=...), or use "
            "certify(model, X, y) on fresh rows."
        )
    return record.breakdown(bins)
