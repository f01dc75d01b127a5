"""The wording of a report, shared by its text and HTML forms. Nothing here is markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._certificates._certificate import Certificate, basis, headline
from .._certificates._wording import UNCERTIFIED, confidence, percent
from .._data._doubts import doubts_in

_MOST_CLASSES = 30
_STATISTICS = {
    "error": "Error",
    "c_bound": "C-bound",
    "gibbs_risk": "Gibbs risk (one voter is wrong)",
    "disagreement": "Disagreement (two voters differ)",
    "joint_error": "Joint error (two voters are wrong)",
}


@dataclass(frozen=True)
class Section:
    """Its parts are shown in this order. A table's first row is its header."""

    title: str
    lead: str = ""
    paragraphs: Sequence[str] = ()
    items: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()
    picture: str = ""


def write_sections(summary: dict[str, Any]) -> list[Section]:
    if summary["certificate"] is None:
        guarantees = [Section("Certificate", "This model has no guarantee.", [UNCERTIFIED])]
    else:
        guarantees = _guarantees(Certificate.from_dict(summary["certificate"]), summary["bounds"])
    return [
        *guarantees,
        _statistics(**summary["statistics"]),
        _voters(summary["top_voters"], summary["model"]),
        _model(summary["model"]),
    ]


def _guarantees(certificate: Certificate, bounds: dict[str, float]) -> list[Section]:
    ranked = sorted(bounds.items(), key=lambda item: item[1])
    caution = (
        f"Each holds alone, at {confidence(certificate.delta)} and under the assumptions above. "
        "Their minimum does not: quote the certificate. A bound of 100% says nothing."
    )
    doubts = doubts_in(certificate.notes)
    lead = " ".join([*doubts, headline(certificate)])
    notes = [note for note in certificate.notes if note not in doubts]
    return [
        Section("Certificate", lead, [basis(certificate), *notes]),
        Section("What the certificate assumes", items=certificate.assumptions),
        Section(
            "Named bounds",
            paragraphs=[caution],
            table=[("Bound", "Error at most"), *((name, percent(value)) for name, value in ranked)],
            picture="bounds",
        ),
    ]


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
    return Section("Empirical statistics", paragraphs=[text], table=table, picture="margins")


def _voters(top_voters: list[dict[str, Any]], model: dict[str, Any]) -> Section:
    text = (
        f"Voters with weight: {model['n_weighted_voters']:,} of {model['n_voters']:,}. Those below "
        f"hold {sum(entry['weight'] for entry in top_voters):.1%} of the vote."
    )
    if any(" → " in entry["voter"] for entry in top_voters):
        text += " A rule votes the other way where its condition is false."
    rows = [(entry["voter"], f"{100 * entry['weight']:.3g}%") for entry in top_voters]
    table = [("Voter", "Weight"), *rows]
    return Section("Heaviest voters", paragraphs=[text], table=table, picture="contributions")


def _model(model: dict[str, Any]) -> Section:
    classes = model["classes"]
    listed = ", ".join(map(str, classes[:_MOST_CLASSES])) + ", …" * (len(classes) > _MOST_CLASSES)
    return Section(
        "Model",
        items=[
            " ".join(model["description"].split()),
            f"Classes ({len(classes):,}): {listed}",
            f"Features: {model['n_features']:,}" if model["n_features"] else "Input: texts",
            f"KL divergence of the weights from the prior: {model['kl_divergence']:.3g}",
            f"Reported by cbound_sklearn {model['library_version']}",
        ],
    )
