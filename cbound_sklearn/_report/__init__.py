"""A model's report: a plain summary first, rendered as text or HTML second."""

import hashlib
import json
import math
import os
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from .._certificates._certificate import Certificate
from .._certificates._counts import Confusion
from .._certificates._measures import Measures
from .._certificates._record import Record
from .._data._dask_pairing import in_memory
from .._data._frames import take_rows
from .._fit._base import BaseCertified, BaseVote
from .._fit._identity import check_certificate_of, is_about
from .._monitoring._check import Examination, examine
from .._monitoring._new_rows import NewRows
from .._monitoring._reference import reference_record
from .._tables._card import MOST_QUESTIONS
from .._utils import __version__
from .._utils._arrays import Table
from ..bounds._statistics import VoteStatistics
from ..plot import MonitorDisplay
from ..plot._drawing import calibrated_bounds, constant_weight, error_rate, heaviest_voters
from ._explanation import explanation_sections
from ._html import as_html, html_document
from ._monitor_state import MonitorState
from ._pictures import Displays, prepare_displays, render_pictures
from ._score_bands import bands_section, event_of, score_bands
from ._scorecard import Scorecard
from ._section import Section
from ._sections import validation_sections
from ._text import as_text

_MOST_LINES = 100
_MOST_CLASSES_ON_A_CARD = 10
_ROLES = "Developer", "Validator"


class Report:
    """A model's verdict, claims, measurements and explanation, as they were when asked for.

    Get one from a model's ``report``. Print it, display it in a notebook, or save it with
    `to_html`. It keeps neither the model nor any rows, only their margins.
    """

    def __init__(
        self, summary: dict[str, Any], sections: list[Section], displays: Displays
    ) -> None:
        self._summary = summary
        self._sections = sections
        self._displays = displays

    def to_dict(self) -> dict[str, Any]:
        """Return the summary as plain values, ready for `json.dump`.

        Returns
        -------
        dict
            With the keys "model", "certificate" (for `Certificate.from_dict`, or None), "check"
            (on the given rows, or None), "measures" (under "bound_rows" and "given_rows"),
            "backtests", "bounds" and "calibrated_bounds"; and "scorecard", "score_bands" and
            "monitor", each maybe None. For a vote also "statistics" (empirical values, under "fit"
            and "given_rows"), and "top_rules", which leaves out constant voters.
        """
        return deepcopy(self._summary)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the report as one HTML document that runs no script and loads nothing.

        It has pictures if matplotlib is installed.

        Parameters
        ----------
        path : str or path-like, default=None
            A file to which the document is also written, in UTF-8.

        Returns
        -------
        str
            The document.
        """
        document = html_document(self._repr_html_())
        if path is not None:
            Path(path).write_text(document, encoding="utf-8")
        return document

    def _repr_html_(self) -> str:
        return as_html(self._sections, render_pictures(self._displays))

    def __repr__(self) -> str:
        return as_text(self._sections)


def build_report(
    model: BaseCertified,
    certificate: Certificate | None,
    inner: BaseVote | None,
    X: Table | None,
    y: Any,
    groups: Any,
    monitor: Any,
) -> Report:
    """`inner` is the vote that explains the model, if there is one."""
    if certificate is None:
        certificate = model._fitted().certificate
    else:
        check_certificate_of(model, certificate, ignore_steps=True)
    state = None if monitor is None else _state_of(monitor, model)
    if X is None and not (y is None and groups is None):
        raise ValueError(
            "y and groups describe the rows X: pass both X and y, X alone, or neither."
        )

    record = _record_behind(certificate, model)
    given = Examination(None, None, None)
    if X is not None:
        X, y, groups = in_memory(X, y, groups)
        rows = NewRows.read(model, X, y, groups)
        given = examine(rows, certificate)
        labels = model._fitted().classes[rows.truth]
        y = None
        if len(labels):
            X = take_rows(rows.X, rows.known)
            y = labels

    card = _scorecard(model, inner)
    card_columns = None
    if card:
        card_columns = {key: list(map(_or_none, cells)) for key, cells in card.to_dict().items()}
    more = {
        "scorecard": card_columns,
        "score_bands": score_bands(model, certificate, inner),
        "monitor": state and state.summary(),
    }
    summary = summarise(model, certificate, given, inner, more)
    if isinstance(model, BaseVote) and y is not None:
        summary["statistics"]["given_rows"] = vote_on_rows(model, X, y)

    is_whole = bool(inner and inner._fitted().point)
    bands = None
    if summary["score_bands"]:
        bands = bands_section(summary["score_bands"], summary["certificate"], is_whole)
    measures = record.measures if record else None
    sections = [
        *validation_sections(
            certificate=certificate,
            measures=measures,
            given=given,
            bands=bands,
            monitor=state,
            event=event_of(model, inner),
        ),
        *([] if card is None else [card._section(_MOST_LINES)]),
        *explanation_sections(summary),
        _sign_off(summary),
    ]
    displays = prepare_displays(model, inner, X, y, certificate)
    if state and state.ledger.history:
        displays["monitor"] = MonitorDisplay(state.ledger.history, bound=state.certificate.bound)
    return Report(summary, sections, displays)


def _record_behind(certificate: Certificate | None, model: BaseCertified) -> Record | None:
    """Return that of the rows on which the certificate was computed."""
    if certificate is None or not certificate._is_fresh:
        return model._fitted().record
    return None if certificate.profile is None else reference_record(model, certificate)


def _state_of(monitor: Any, model: BaseCertified) -> MonitorState:
    state = monitor._state() if hasattr(monitor, "_state") else None
    if not isinstance(state, MonitorState):
        raise ValueError(f"monitor must be a Monitor; got {type(monitor).__name__}.")
    if not is_about(state.certificate, model, ignore_steps=True):
        raise ValueError("monitor watches another model, or this one before it was fitted again.")
    return state


def _scorecard(model: Any, inner: BaseVote | None) -> Scorecard | None:
    vote = inner._fitted() if inner else None
    tables = vote.voters.tables(vote.coef) if vote else None
    if not (vote and tables) or tables.depth > MOST_QUESTIONS:
        return None
    # Listing the lines of a very wide model would take longer than all the rest.
    is_short = tables.varies.sum() <= _MOST_LINES and len(vote.classes) <= _MOST_CLASSES_ON_A_CARD
    return model.scorecard() if is_short else None


def _or_none(cell: Any) -> Any:
    """JSON has no infinity and no NaN."""
    if isinstance(cell, float) and not math.isfinite(cell):
        return None
    return cell


def _sign_off(summary: dict[str, Any]) -> Section:
    digest = hashlib.sha256(json.dumps(summary).encode()).hexdigest()[:16]
    text = (
        f"The figures of this report have the digest {digest}, the start of the SHA-256 of "
        "json.dumps(report.to_dict())."
    )
    form = [("Role", "Name", "Date", "Signature"), *[(role, *[""] * 3) for role in _ROLES]]
    return Section("Sign-off", paragraphs=[text], tables=[form], is_form=True)


_N_TOP_VOTERS = 10


def summarise(
    model: BaseCertified,
    certificate: Certificate | None,
    given: Examination,
    inner: BaseVote | None,
    more: dict[str, Any],
) -> dict[str, Any]:
    """`inner` is the vote that explains the model, if there is one."""
    fitted = model._fitted()
    # The named bounds rest on the model's own bound rows.
    has_bounds = inner is model and certificate is not None and not certificate._is_fresh
    record = _record_behind(certificate, model)
    summary: dict[str, Any] = {
        "model": {
            "description": repr(model),
            "library_version": __version__,
            "classes": fitted.classes.tolist(),
            "n_features": getattr(model, "n_features_in_", None),
            "threshold": getattr(model, "threshold_", None),
        },
        "certificate": None if certificate is None else certificate.to_dict(),
        "backtests": [] if certificate is None else list(map(asdict, certificate.backtests)),
        "check": None if given.check is None else asdict(given.check),
        "measures": {
            "bound_rows": None if record is None else _measures(record.confusion, record.measures),
            "given_rows": given.counts and _measures(given.counts.whole, given.measures),
        },
        "bounds": inner.pac_bounds() if inner and has_bounds else {},
        "calibrated_bounds": calibrated_bounds(inner) if inner and has_bounds else {},
    }
    if summary["model"]["threshold"] == np.inf:  # JSON lacks it
        summary["model"]["threshold"] = None
    if inner is not None:
        vote = inner._fitted()
        summary["model"] |= {
            "n_voters": len(vote.weights),
            "n_weighted_voters": int(np.count_nonzero(vote.weights)),
            "constant_weight": constant_weight(vote),
            "kl_divergence": inner.kl_divergence_,
        }
        summary["statistics"] = {"fit": _moments(vote.statistics), "given_rows": None}
        heaviest = heaviest_voters(vote, _N_TOP_VOTERS)
        summary["top_rules"] = [{"voter": voter, "weight": weight} for voter, weight in heaviest]
    # Labels of a type that JSON lacks, such as dates, become their text.
    return dict(json.loads(json.dumps(summary | more, default=str)))


def vote_on_rows(model: BaseVote, X: Table, y: Any) -> dict[str, float]:
    statistics = model.statistics(X, y)
    return {"n_rows": statistics.n_samples, "error": error_rate(model, X, y)} | _moments(statistics)


def _measures(confusion: Confusion, measures: Measures | None) -> dict[str, Any]:
    if measures is None:
        return {"confusion": confusion.cells}
    shown = {"calibration": measures.shown_calibration, "gini": measures.gini}
    return {"confusion": confusion.cells} | asdict(measures) | shown


def _moments(statistics: VoteStatistics) -> dict[str, float]:
    names = ("c_bound", "gibbs_risk", "disagreement", "joint_error")
    return {name: getattr(statistics, name) for name in names}
