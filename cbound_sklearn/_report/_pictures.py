"""A report's pictures, drawn without pyplot so that no window opens and no figure is left."""

import io
import warnings
from copy import copy
from dataclasses import dataclass
from typing import Any

from .._certificates._certificate import Certificate
from .._model._owner import Owner, RuleOwner, VoteOwner
from .._utils import Table
from ..plot import BoundsDisplay, ContributionDisplay, MarginDisplay, ThresholdDisplay
from ..plot._curves import contribution_curves

Displays = dict[str, Any]

_DESCRIPTIONS = {
    "thresholds": "What can be certified at each threshold",
    "monitor": "The error and the population stability indices of each update",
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


def prepare_displays(
    model: Owner, inner: VoteOwner | None, X: Table | None, y: Any, certificate: Certificate | None
) -> Displays:
    """Compute what the pictures show, which needs no matplotlib."""
    displays: Displays = {}
    if isinstance(model, VoteOwner):
        if certificate is not None:
            displays["bounds"] = bounds = BoundsDisplay._compute(model, None if y is None else X, y)
            bounds.certificate = certificate
        if y is not None:
            displays["margins"] = MarginDisplay(model.margins(X, y), model.statistics(X, y))
    elif isinstance(model, RuleOwner) and model._fitted().sweep and model.certificate_.n_samples:
        displays["thresholds"] = ThresholdDisplay._compute(model)
    if inner is not None and (curves := contribution_curves(vote := inner._fitted(), None)):
        displays["contributions"] = ContributionDisplay(
            curves, [], vote.classes, log_odds=vote.sharpness
        )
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
