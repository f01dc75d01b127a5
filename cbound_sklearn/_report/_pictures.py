"""A report's pictures, drawn without pyplot so that no window opens and no figure is left."""

import io
import warnings
from copy import copy
from dataclasses import dataclass
from typing import Any

from .._model._owner import VoteOwner
from .._utils import Table
from ..plot import BoundsDisplay, ContributionDisplay, MarginDisplay
from ..plot._curves import contribution_curves
from ..plot._readings import fitted_vote

Displays = dict[str, BoundsDisplay | ContributionDisplay | MarginDisplay]

_DESCRIPTIONS = {
    "bounds": "The bounds as bars, above the empirical values",
    "margins": "The distribution of the margins on the given rows",
    "contributions": "What the most important features contribute to the vote",
}
# Text stays text, so the browser finds a font for any script. The salt makes the file repeatable.
_SVG_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "cbound_sklearn"}


@dataclass(frozen=True)
class Picture:
    description: str
    svg: bytes


def prepare_displays(model: VoteOwner, X: Table | None, y: Any) -> Displays:
    """Compute what the pictures show, which needs no matplotlib."""
    vote = fitted_vote(model)
    displays: Displays = {}
    if vote.certificate is not None:
        displays["bounds"] = BoundsDisplay._compute(model, X, y)
    if X is not None:
        displays["margins"] = MarginDisplay(model.margins(X, y), model.statistics(X, y))
    if curves := contribution_curves(vote, None):
        displays["contributions"] = ContributionDisplay(curves, [], vote.classes)
    return displays


def render_pictures(displays: Displays) -> dict[str, Picture]:
    try:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
    except ImportError:
        return {}
    pictures = {}
    with rc_context(_SVG_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for name, display in displays.items():
            figure, file = Figure(display._size, layout="constrained"), io.BytesIO()
            copy(display).plot(figure.add_subplot())  # a copy, or the report would keep the figure
            figure.savefig(file, format="svg", metadata={"Date": None})
            pictures[name] = Picture(_DESCRIPTIONS[name], file.getvalue())
    return pictures
