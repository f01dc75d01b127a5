"""The report's sections on how a vote is made: its bounds, statistics, voters and parameters."""

from collections.abc import Iterator
from typing import Any

from .._certificates._wording import confidence, percent
from ..plot._drawing import fold_vacuous
from ._section import Section, without_empty_columns

_LISTED_CLASSES = 30
_STATISTICS = {
    "error": "Error",
    "c_bound": "C-bound",
    "gibbs_risk": "Gibbs risk (one voter is wrong)",
    "disagreement": "Disagreement (two voters differ)",
    "joint_error": "Joint error (two voters are wrong)",
}


def explanation_sections(summary: dict[str, Any]) -> Iterator[Section]:
    if "top_rules" in summary:
        yield _voters(summary["top_rules"], summary["model"])
    if summary["bounds"]:
        yield _bounds(summary["bounds"], summary["calibrated_bounds"], summary["certificate"])
    if "statistics" in summary:
        yield _statistics(**summary["statistics"])
    yield _model(summary["model"])


def _bounds(
    plain: dict[str, float], calibrated: dict[str, float], certificate: dict[str, Any]
) -> Section:
    text = (
        f"Each holds alone, at {confidence(certificate['delta'])} and under the assumptions above. "
        "Their minimum does not: quote the certificate."
    )
    if "backtests" in certificate["inputs"]:
        text += " They are about a random row of the same source, and have no backtest."
    if certificate["n_candidates"] > 1:
        text += " They pay for a search that fitted the model, and for no choice stated afterwards."
    if calibrated:
        text += " The calibrated vote predicts the same, so its bounds are about the same error."

    least = {name: min(value, calibrated.get(name, 1.0)) for name, value in plain.items()}
    shown = fold_vacuous(least)[0]
    columns = (plain, calibrated)
    # A bound that says nothing beside one that says something is a blank.
    cells = [{name: percent(v) for name, v in fold_vacuous(each)[0].items()} for each in columns]
    lines = [(name, *(each.get(name, "") for each in cells)) for name in shown]
    grid = without_empty_columns([("Bound", "Error at most", "Calibrated vote"), *lines])
    silent = [name for name in plain if name not in cells[0]]
    footnote = (
        f"These say nothing of the plain vote, at 100%: {', '.join(silent)}." if silent else ""
    )
    return Section(
        title="Named bounds",
        lead="",
        paragraphs=[text],
        items=(),
        tables=[grid] if lines else [],
        footnote=footnote,
        picture="bounds",
    )


def _statistics(fit: dict[str, float], given_rows: dict[str, float] | None) -> Section:
    text = (
        "These were measured, and guarantee nothing about new rows. Those from fit are on the rows "
        "that fitted the weights, weighted as the fit was."
    )
    columns = {"In fit": fit}
    if given_rows is not None:
        columns[f"On {given_rows['n_rows']:,} given rows"] = given_rows
        text += " The given rows are a fair test only if the model never saw them."

    rows = [
        (label, *(f"{values[key]:.2%}" if key in values else "" for values in columns.values()))
        for key, label in _STATISTICS.items()
        if any(key in values for values in columns.values())
    ]
    table = [("Statistic", *columns), *rows]
    return Section("Statistics of the vote", paragraphs=[text], tables=[table], picture="margins")


def _voters(top_rules: list[dict[str, Any]], model: dict[str, Any]) -> Section:
    text = (
        f"Voters with weight: {model['n_weighted_voters']:,} of {model['n_voters']:,}. Those below "
        f"hold {sum(entry['weight'] for entry in top_rules):.1%} of the vote."
    )
    constant = model["constant_weight"]
    if constant:
        text += f" Another {constant:.1%} is a constant, the same for every row."
    if any(" → " in entry["voter"] for entry in top_rules):
        text += " A rule votes the other way where its condition is false."
    rows = [(entry["voter"], f"{100 * entry['weight']:.3g}%") for entry in top_rules]
    table = [("Voter", "Weight"), *rows]
    return Section("Heaviest voters", paragraphs=[text], tables=[table], picture="contributions")


def _model(model: dict[str, Any]) -> Section:
    classes = model["classes"]
    listed = ", ".join(map(str, classes[:_LISTED_CLASSES]))
    if len(classes) > _LISTED_CLASSES:
        listed += ", …"
    items = [
        " ".join(model["description"].split()),
        f"Classes ({len(classes):,}): {listed}",
        f"Features: {model['n_features']:,}" if model["n_features"] else "Input: texts",
    ]
    if model["threshold"] is not None:
        items.append(f"Threshold: {model['threshold']!r}")
    if model.get("kl_divergence"):
        items.append(f"KL divergence of the weights from the prior: {model['kl_divergence']:.3g}")
    return Section(
        "Model", items=[*items, f"Reported by cbound_sklearn {model['library_version']}"]
    )
