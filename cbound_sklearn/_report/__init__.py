"""A model's report: a plain summary first, rendered as text or HTML second."""

import os
from copy import deepcopy
from pathlib import Path
from typing import Any

from .._certificates._certificate import Certificate
from .._data._pairing import in_memory
from .._model._check import Examined, examine
from .._model._owner import Owner, VoteOwner
from .._utils import Table
from . import _html, _text
from ._explanation import explanation_sections
from ._pictures import Displays, prepare_displays, render_pictures
from ._section import Section
from ._summary import summarise, vote_on_rows
from ._validation import validation_sections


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
            (on the given rows, or None), "measures" (under "bound_rows" and "given_rows"), "bounds"
            and "calibrated_bounds". For a vote also "statistics" (empirical values, under "fit" and
            "given_rows"), "top_voters", and "top_rules", which leaves out constant voters.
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
        document = _html.document(self._repr_html_())
        if path is not None:
            Path(path).write_text(document, encoding="utf-8")
        return document

    def _repr_html_(self) -> str:
        return _html.fragment(self._sections, render_pictures(self._displays))

    def __repr__(self) -> str:
        return _text.render(self._sections)


def build_report(
    model: Owner,
    certificate: Certificate | None,
    inner: VoteOwner | None,
    X: Table | None,
    y: Any,
    groups: Any,
) -> Report:
    """`inner` is the vote that explains the model, if there is one."""
    if X is None and not (y is None and groups is None):
        raise ValueError(
            "y and groups describe the rows X: pass both X and y, X alone, or neither."
        )
    record, given = model._fitted().record, Examined(None, None, None)
    if X is not None:
        X, y, groups = in_memory(X, y, groups)
        given = examine(model, certificate, X, y, groups)
    summary = summarise(model, certificate, given, inner)
    if isinstance(model, VoteOwner) and y is not None:
        summary["statistics"]["given_rows"] = vote_on_rows(model, X, y)
    sections = [
        *validation_sections(certificate, record.measures if record else None, given),
        *explanation_sections(summary),
    ]
    return Report(summary, sections, prepare_displays(model, inner, X, y, certificate))
