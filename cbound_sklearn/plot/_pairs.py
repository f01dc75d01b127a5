"""The panel of `ContributionDisplay` for a pair of features: its table as a map of colours."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._curves import Curve
from ._drawing import AS_TEXT, Axes, one_line

_MOST_TICKS = 5


def draw_pair(ax: Axes, table: Curve, classes: Any) -> None:
    """With more than two classes, show the one on which the pair has the largest effect."""
    values, label = np.asarray(table["values"]), 1
    if values.ndim == 3:
        label = int(np.square(values).sum(axis=(0, 1)).argmax())
        values = values[:, :, label]
    size = float(np.abs(values).max()) or 1.0
    image = ax.imshow(values, cmap="RdBu", vmin=-size, vmax=size, origin="lower", aspect="auto")
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.05, 1)))
    bar.set_label(f"toward {one_line(np.asarray(classes)[label], 14)}", size="small", **AS_TEXT)
    bar.ax.tick_params(labelsize="x-small")
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    for axis, side, style in ((ax.xaxis, "columns", slanted), (ax.yaxis, "rows", {})):
        places, labels = _ticks(table[side])
        axis.set_ticks(places, labels, **style, **AS_TEXT)
    ax.tick_params(labelsize="x-small")
    ax.set_title(one_line(table["name"], 48), size="medium", **AS_TEXT)


def _ticks(conditions: Sequence[str]) -> tuple[list[int], list[str]]:
    places = np.unique(np.linspace(0, len(conditions) - 1, _MOST_TICKS).round()).astype(int)
    return places.tolist(), [one_line(conditions[place], 36) for place in places]
