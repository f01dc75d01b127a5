"""What the displays share: new axes, colours, and a way to keep users' names as plain text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any  # matplotlib is imported on use

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, SKY, ORANGE, RED = "#0072b2", "#56b4e9", "#e69f00", "#d55e00"
GREEN, PINK, GREY = "#009e73", "#cc79a7", "#777777"
COLOURS = (BLUE, ORANGE, GREEN, RED, PINK, SKY)

# Without these, a name such as "price $ (US$)" would be parsed as a formula.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "Drawing needs matplotlib, which comes with the plot extra: "
            "pip install 'cbound_sklearn[plot]'."
        ) from error
    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


def one_line(name: object, width: int) -> str:
    """Shorten a name in the middle: names often differ at the end, and a rule ends in its class."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if len(text) <= width:
        return text
    return f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    # Matplotlib drops entries whose label starts with "_", so the labels go in afterwards.
    box = ax.legend(handles, ["entry"] * len(handles), frameon=False, fontsize="small", **options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **AS_TEXT)


def open_frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
