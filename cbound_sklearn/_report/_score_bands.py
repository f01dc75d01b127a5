"""The report's table of event rates by band of scores."""

import math
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._certificates._certificate import Certificate
from .._certificates._score_bands import Band, event_rates
from .._certificates._wording import confidence, percent
from .._data._few_rows import FEWEST_SHOWN_ROWS
from .._data._labels import find_event
from .._fit._base import BaseCertified, BaseVote
from .._fit._rule import CertifiedRule
from .._fit._vote import FittedVote
from ._section import Section
from ._sections import TOO_FEW

POINTS = "points"
PROBABILITY = "probability"
SCORE = "score"


def event_of(model: BaseCertified, inner: BaseVote | None) -> int:
    """A report names the class that it counts, and so needs no `pos_label`."""
    pos_label = getattr(model, "pos_label", None)
    if inner is not None:
        return inner._fitted().event(pos_label)
    return find_event(model._fitted().classes.tolist(), pos_label, None)


def score_bands(
    model: BaseCertified, certificate: Certificate | None, inner: BaseVote | None
) -> dict[str, Any] | None:
    """Return plain values, or None unless two classes' scores were counted on unseen rows."""
    fitted = model._fitted()
    vote = inner._fitted() if inner else None
    records = [sample.record for sample in fitted.samples if sample.blocks is None]
    samples = [each.label_counts for each in records if each and each.label_counts is not None]
    record = fitted.record
    if not (certificate and samples and record) or certificate.withheld:
        return None
    if certificate._is_fresh:  # these counts are from the model's own bound rows
        return None

    assert record.score_cuts is not None
    rule = fitted.rule if isinstance(fitted, CertifiedRule) else None
    scale = vote and vote.scale
    event = event_of(model, inner)
    samples = [each if event else each[::-1] for each in samples]
    delta = certificate._budget(certificate.delta)
    found = event_rates(record.score_cuts, samples, record.confusion.n_groups, delta)

    unit = SCORE
    ends = np.array([band[:2] for band in found])
    if rule is None or rule.has_chances:
        unit = POINTS if scale else PROBABILITY
        log_odds = logit(ends.clip(0, 1))
        if isinstance(fitted, FittedVote) and not fitted.voters.is_calibrated:
            log_odds *= fitted.slope / (fitted.prior_slope or fitted.slope)
            log_odds -= fitted.undone_shift
        chances = expit(log_odds if event else -log_odds)
        ends = scale.even + scale.per_log_odds * log_odds if scale else chances

    bands = []
    for (start, stop), band in sorted(zip(np.sort(ends).tolist(), found, strict=True)):
        limits = {
            "from": start if math.isfinite(start) else None,
            "to": stop if math.isfinite(stop) else None,
        }
        bands.append(limits | _band_figures(band))
    return {"event": fitted.classes.tolist()[event], "unit": unit, "bands": bands}


def _band_figures(band: Band) -> dict[str, float | None]:
    if band.n_rows < FEWEST_SHOWN_ROWS:  # its limits would give its counts away too
        return {"n_rows": None, "rate": None, "low": 0.0, "high": 1.0}
    return {"n_rows": band.n_rows, "rate": band.rate, "low": band.low, "high": band.high}


def bands_section(found: dict[str, Any], certificate: dict[str, Any], is_whole: bool) -> Section:
    event = found["event"]
    unit = found["unit"]
    delta = certificate["delta"]
    is_backtested = "backtests" in certificate["inputs"]
    rows = "random rows of the same source, with no backtest," if is_backtested else "new rows"

    def written(end: float, step: int) -> str:
        return str(math.floor(end) + step) if is_whole else f"{end:.4g}"

    def scores(start: float | None, stop: float | None) -> str:
        if unit == PROBABILITY:
            return f"{start:.2%} to {stop:.2%}"
        # A band starts just above its lower end, which in whole points is at the next one.
        low = None if start is None else written(start, 1)
        high = None if stop is None else written(stop, 0)
        if low is None:
            return f"up to {high}"
        if high is None:
            return f"from {low}"
        return f"{low} to {high}"

    title = {POINTS: "Points", PROBABILITY: f"Probability of {event!r}", SCORE: "Score"}[unit]
    lines = [
        (
            scores(band["from"], band["to"]),
            TOO_FEW if band["n_rows"] is None else f"{band['n_rows']:,.0f}",
            "" if band["rate"] is None else f"{band['rate']:.1%}",
            percent(band["low"], up=False),
            percent(band["high"]),
        )
        for band in found["bands"]
    ]
    text = (
        f"With {confidence(delta)}, the rate of {event!r} among {rows} lies between these limits "
        "in all the bands at once. This is a statement beside the certificate: the two hold "
        f"together with {confidence(min(2 * delta, 1))}."
    )
    table = [(title, "Bound rows", "Rate", "At least", "At most"), *lines]
    return Section("Event rate by score band", paragraphs=[text], tables=[table])
