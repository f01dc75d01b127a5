"""A report's pictures, drawn without pyplot so that no window opens and no figure is left."""

import io
import warnings
from copy import copy
from dataclasses import dataclass
from threading import Lock
from typing import Any

from .._certificates._certificate import Certificate
from .._fit._base import BaseCertified, BaseVote
from .._utils._arrays import Table
from ..plot import (
    BacktestDisplay,
    BoundsDisplay,
    ContributionDisplay,
    MarginDisplay,
    ThresholdDisplay,
)
from ..plot._curves import contribution_curves

Displays = dict[str, Any]

_DESCRIPTIONS = {
    "thresholds": "What can be certified at each threshold",
    "backtest": "The error in each period of the backtest",
    "monitor": "The error and the population stability indices of each update",
    "bounds": "The bounds as bars, above the empirical values",
    "margins": "The distribution of the margins on the given rows",
    "contributions": "What the most important features contribute to the vote",
}

# Text stays text, so the browser finds a font for any script. The salt makes the file repeatable.
_SVG_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "cbound_sklearn"}

# Those settings and the warning filters belong to the whole process.
_DRAWING = Lock()


@dataclass(frozen=True)
class Picture:
    description: str
    svg: bytes


def prepare_displays(
    model: BaseCertified,
    inner: BaseVote | None,
    X: Table | None,
    y: Any,
    certificate: Certificate | None,
) -> Displays:
    """Compute what the pictures show, which needs no matplotlib."""
    displays: Displays = {}
    backtest = None if certificate is None else BacktestDisplay._compute(certificate)
    if backtest:
        displays["backtest"] = backtest
    # The named bounds and the curves of thresholds rest on the model's own bound rows.
    is_own = certificate is not None and not certificate._is_fresh
    if isinstance(model, BaseVote):
        if is_own:
            displays["bounds"] = bounds = BoundsDisplay._compute(model, None if y is None else X, y)
            bounds.certificate = certificate
        if y is not None:
            displays["margins"] = MarginDisplay(model.margins(X, y), model.statistics(X, y))
    elif is_own and model._fitted().samples[0].sweeps and certificate and certificate.n_samples:
        displays["thresholds"] = ThresholdDisplay._compute(model)
    if inner is not None:
        vote = inner._fitted()
        curves = contribution_curves(vote, None)
        if curves:
            display = ContributionDisplay(curves, [], vote.classes, log_odds=vote.slope)
            displays["contributions"] = display
    return displays


def render_pictures(displays: Displays) -> dict[str, Picture]:
    try:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
    except ImportError:
        return {}
    pictures = {}
    with _DRAWING, rc_context(_SVG_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for name, display in displays.items():
            figure = Figure(display._size, layout="constrained")
            file = io.BytesIO()
            copy(display).plot(figure.add_subplot())  # a copy, or the report would keep the figure
            figure.savefig(file, format="svg", metadata={"Date": None})
            pictures[name] = Picture(_DESCRIPTIONS[name], file.getvalue())
    return pictures
