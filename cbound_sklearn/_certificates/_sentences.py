"""A certificate in words."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING

from .._data._times import THE_INDEX
from ._backtests._later_rows import ORDER_OF_THE_ROWS
from ._backtests._trial import ALONG_TIME, WITHOUT_COPIES
from ._claims import (
    Claim,
)
from ._named_bounds import NAMED_BOUNDS
from ._wording import WEIGHTS, confidence, fill, percent, warnings_in

if TYPE_CHECKING:
    from ._certificate import Backtest, Certificate


def in_sentences(certificate: Certificate) -> str:
    if certificate.withheld:
        return fill(headline(certificate).splitlines())
    urgent = warnings_in(certificate.notes)
    lines = [*urgent, headline(certificate), basis(certificate)]
    claims = _other_claims(certificate)
    if claims:
        heading = "These hold together with it:"
        if "backtests" in certificate.inputs:
            heading = "These too are at their worst over the proof and the backtests:"
        lines += [heading, *(f"- {claim}." for claim in claims)]

    lines += comparison(certificate)
    lines += ["It assumes that:", *(f"- {text}" for text in certificate.assumptions)]
    lines += [note for note in certificate.notes if note not in urgent]
    return fill(lines)


def headline(certificate: Certificate) -> str:
    """Say what is certified, and of which rows."""
    if certificate.withheld:
        return f"The certificate is withheld. {certificate.withheld}"
    miss, level = _about_the_target(certificate)
    scope = ""
    if certificate.inputs["grouped"]:
        scope += ", each group counting equally"
    if WEIGHTS in certificate.assumptions:
        scope += ", unweighted"
    if "backtests" in certificate.inputs:
        return miss + _with_backtests(certificate, level, scope)

    opening = f"{miss}With {confidence(certificate.delta)}, this model's"
    bound = percent(certificate.bound)
    target = certificate._target
    if target is not None and level is not None:
        error = "Its error on all rows" if target.goal.abstains else "Its error"
        return (
            f"{opening} {target.quantity} is at least {level} on new rows like these{scope}. "
            f"{error} is at most {bound}."
        )
    if certificate.bound >= 1:
        return f"{miss}There is no useful guarantee: the bound on this model's error is 100%."
    return f"{opening} error is at most {bound} on new rows like these{scope}."


def _about_the_target(certificate: Certificate) -> tuple[str, str | None]:
    """Return what must be said of a missed target, and the level that is reached if any is."""
    target = certificate._target
    if target is None:
        return "", None
    if certificate.target_met:
        return "", target.written_level
    miss = f"The target cannot be certified: {target.quantity} may be below "
    miss += f"{target.written_level}. "
    if not certificate._level_reached:
        return f"{miss}No level is within reach. ", None
    return miss, percent(certificate._level_reached, up=False)


def _with_backtests(certificate: Certificate, level: str | None, scope: str) -> str:
    """Give the figure to plan with, then what is proved, and then what is backtested."""
    plan = f"an error of at most {percent(certificate.bound)}"
    proved = f"the error is at most {percent(certificate.proved_bound)}"
    target = certificate._target
    if target is not None and level is not None:
        plan = f"at least {level} {target.quantity}, and {plan}"
        proved = f"this level is reached and {proved}"

    sentences = [
        f"Plan for {plan}{scope}.",
        f"It is proved, with {confidence(certificate.delta)}, that {proved} on a random row of "
        "the same source.",
    ]
    for sample, backtest in zip(certificate._backtested, certificate.backtests, strict=True):
        if sample.blocks is not None:
            sentences += _backtested(backtest, has_twin=sample.blocks.has_twin)
    return " ".join([*sentences, "A backtest is an estimate, and no proof."])


def _backtested(backtest: Backtest, *, has_twin: bool) -> list[str]:
    """Say what it found, and how to say that it does not apply."""
    name = backtest_name(backtest)
    error = f"the error is at most {percent(backtest.bound)}"
    if backtest.kind == ALONG_TIME:
        found = f"Backtested {name}, {error} in the next period of about {backtest.period}."
        if len(backtest.errors) < 2:
            found = (
                f"Backtested {name}, {error} in the one later period that there was, which cannot "
                "show how periods vary."
            )
        return [found, "If time does not matter, pass time=False."]
    if has_twin:
        cure = "If the same values will come again, declare that column a category."
        return [f"Backtested {name}, {error}.", cure]
    return [
        f"Backtested with the rows of each {backtest.column!r} kept together, {error}.",
        "That covers new values only if the model was fitted on none of these.",
    ]


def backtest_name(backtest: Backtest) -> str:
    if backtest.kind == WITHOUT_COPIES:
        return "without copies"
    if backtest.kind != ALONG_TIME:
        return f"on new values of {backtest.column!r}"
    if backtest.column in (None, ORDER_OF_THE_ROWS, THE_INDEX):
        return f"along {backtest.column or 'the given times'}"
    return f"along {backtest.column!r}"


def basis(certificate: Certificate) -> str:
    """Say how the bound was computed and what it has paid for."""
    inputs = certificate.inputs
    method = certificate.method
    if certificate.withheld:
        return "Nothing is certified. The figures on the bound rows are measurements only."
    if not certificate.n_samples:
        return f"No {'groups' if inputs['grouped'] else 'rows'} were available to compute it on."

    evidence = certificate._samples[0].evidence[method]
    text = f"Method: {NAMED_BOUNDS[method].describe(evidence)}."
    distinct = inputs.get("distinct")
    if distinct:
        fewer = NAMED_BOUNDS[method].evidence_type.read(distinct)
        text += (
            " Some rows are copies, so each claim must also pass a backtest on rows that were not "
            f"learnt from, each counted once: {fewer.describe()}."
        )

    text += " The confidence is over the draw of the rows and their split."
    if certificate.n_candidates > 1:
        text += f" It allows for a choice among {certificate.n_candidates:,} candidates."
    if certificate.n_calls is not None:
        text += f" It holds for all {certificate.n_calls:,} calls of partial_fit together."
    target = certificate._target
    if target and target.n_classifiers > 1:
        text += f" It allows for the choice among {target.n_classifiers:,} thresholds."
    return text


def comparison(certificate: Certificate) -> list[str]:
    """Say what a model that ignores X would have done on the same rows."""
    confusion = certificate._confusion
    if confusion is None:
        return []
    label, error = confusion.commonest()
    text = f"Baseline: always predicting {label!r}, the commonest class, errs on {error:.1%}."
    costs = certificate._grounds.wanted.costs
    if costs is not None:
        label, cost = costs.best_constant(confusion)
        text += f" The cheapest constant answer, {label!r}, costs {cost:.3g} a row."
    return [text]


def _other_claims(certificate: Certificate) -> list[str]:
    clauses = _clauses(certificate._claims_on_all_rows)
    clauses += [claim.phrase for claim in certificate._gap_claims]
    for subgroup, claims in certificate._claims_by_subgroup():
        clauses.append(f"where {subgroup}: {'; '.join(_clauses(claims))}")
    return [clause[0].upper() + clause[1:] for clause in clauses]


def _clauses(claims: list[Claim]) -> list[str]:
    clauses = []
    for topic, same in groupby(claims, lambda claim: claim.topic):
        phrases = [claim.phrase for claim in same if claim.phrase]
        clauses += [f"{topic}: {', '.join(phrases)}"] if topic else phrases
    return clauses
