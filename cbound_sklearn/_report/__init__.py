"""A model's report: a plain summary first, rendered as text or HTML second."""

import os
from copy import deepcopy
from pathlib import Path
from typing import Any

from .._utils import Table
from . import _html, _text
from ._pictures import Displays, prepare_displays, render_pictures
from ._sections import write_sections
from ._summary import summarise


class Report:
    """A model's certificate, statistics, bounds and heaviest voters, as they were when asked for.

    Get one from `CBoundMajorityVote.report`. Print it, display it in a notebook, or save it with
    `to_html`. It keeps neither the model nor any rows, only their margins.
    """

    def __init__(self, summary: dict[str, Any], displays: Displays) -> None:
        self._summary = summary
        self._displays = displays

    def to_dict(self) -> dict[str, Any]:
        """Return the summary as plain values, ready for `json.dump`.

        Returns
        -------
        dict
            With the keys "model", "certificate" (for `Certificate.from_dict`, or None), "bounds",
            "statistics" (empirical values, under "fit" and "given_rows") and "top_voters".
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
        return _html.fragment(write_sections(self._summary), render_pictures(self._displays))

    def __repr__(self) -> str:
        return _text.render(write_sections(self._summary))


def build_report(model: Any, X: Table | None, y: Any, groups: Any = None) -> Report:
    return Report(summarise(model, X, y), prepare_displays(model, X, y))
