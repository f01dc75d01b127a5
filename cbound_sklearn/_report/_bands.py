"""The certified event rates of a model's score bands, in the units that its user reads."""

import math
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._certificates._bands import event_rates
from .._certificates._certificate import Certificate
from .._certificates._wording import confidence, percent
from .._model._owner import Owner, VoteOwner
from .._model._rule import CertifiedRule
from .._model._vote import FittedVote
from ._section import Section

POINTS, PROBABILITY, SCORE = "points", "probability", "score"


def score_bands(
    model: Owner, certificate: Certificate | None, inner: VoteOwner | None
) -> dict[str, Any] | None:
    """Return plain values, or None unless two classes' scores were counted on unseen rows."""
    fitted, vote = model._fitted(), inner._fitted() if inner else None
    records = [fitted.record, *([fitted.distinct.record] if fitted.distinct else [])]
    samples = [each.label_counts for each in records if each and each.label_counts is not None]
    if not (certificate and samples and (record := fitted.record)) or certificate.withheld:
        return None
    assert record.score_cuts is not None
    rule, scale = fitted.rule if isinstance(fitted, CertifiedRule) else None, vote and vote.scale
    event = scale.event if scale else 1 if rule is None or rule.positive is None else rule.positive
    samples = [each if event else each[::-1] for each in samples]
    delta = certificate._budget(certificate.delta)
    found = event_rates(record.score_cuts, samples, record.confusion.n_groups, delta)

    unit, ends = SCORE, np.array([band[:2] for band in found])
    if rule is None or rule.has_chances:
        unit, log_odds = POINTS if scale else PROBABILITY, logit(ends.clip(0, 1))
        if isinstance(fitted, FittedVote) and not fitted.voters.is_calibrated:
            log_odds *= fitted.sharpness / (fitted.blind_sharpness or fitted.sharpness)
        chances = expit(log_odds if event else -log_odds)
        ends = scale.even + scale.per_log_odds * log_odds if scale else chances
    bands = [
        {
            "from": start if math.isfinite(start) else None,
            "to": stop if math.isfinite(stop) else None,
        }
        | {"n_rows": band.n_rows, "rate": band.rate, "low": band.low, "high": band.high}
        for (start, stop), band in sorted(zip(np.sort(ends).tolist(), found, strict=True))
    ]
    return {"event": fitted.classes.tolist()[event], "unit": unit, "bands": bands}


def bands_section(found: dict[str, Any], certificate: dict[str, Any], is_whole: bool) -> Section:
    event, unit, delta = found["event"], found["unit"], certificate["delta"]

    def scores(start: float | None, stop: float | None) -> str:
        if unit == PROBABILITY:
            return f"{start:.2%} to {stop:.2%}"
        low, high = (
            None if end is None else math.floor(end) + extra if is_whole else f"{end:.4g}"
            for end, extra in ((start, 1), (stop, 0))
        )
        return (
            f"up to {high}"
            if low is None
            else f"from {low}"
            if high is None
            else f"{low} to {high}"
        )

    title = {POINTS: "Points", PROBABILITY: f"Probability of {event!r}", SCORE: "Score"}[unit]
    lines = [
        (
            scores(band["from"], band["to"]),
            f"{band['n_rows']:,.0f}",
            f"{band['rate']:.1%}",
            percent(band["low"], up=False),
            percent(band["high"]),
        )
        for band in found["bands"]
    ]
    text = (
        f"With {confidence(delta)}, the rate of {event!r} among new rows lies between these limits "
        "in all the bands at once. This is a statement beside the certificate: the two hold "
        f"together with {confidence(min(2 * delta, 1))}."
    )
    table = [(title, "Bound rows", "Rate", "At least", "At most"), *lines]
    return Section("Event rate by score band", paragraphs=[text], tables=[table])
