"""What the displays share: new axes, colours, and a way to keep users' names as plain text."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._certificates._wording import percent
from .._fit._base import BaseVote
from .._fit._vote import FittedVote
from .._fit._voter_list import VoterList
from .._linear._matrices import winners
from .._utils._arrays import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any  # matplotlib is imported on use

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE = "#0072b2"
SKY = "#56b4e9"
ORANGE = "#e69f00"
RED = "#d55e00"
GREEN = "#009e73"
PINK = "#cc79a7"
GREY = "#777777"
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
    start = text[: width // 2]
    end = text[-((width - 1) // 2) :]
    return f"{start}…{end}"


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    # Matplotlib drops entries whose label starts with "_", so the labels go in afterwards.
    box = ax.legend(handles, ["entry"] * len(handles), frameon=False, fontsize="small", **options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **AS_TEXT)


def open_frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)


def fitted_vote(estimator: Any) -> FittedVote:
    # A wrapper is not looked through: its steps or its search may void the bounds inside it.
    if not isinstance(estimator, BaseVote):
        raise TypeError(
            f"estimator must be a CBoundMajorityVote; got {type(estimator).__name__}. From a "
            "search take best_estimator_, and from a Pipeline the last step with X transformed. "
            "Only certify(model) gives a guarantee for the whole."
        )
    return estimator._fitted()


def has_rows(X: Table | None, y: Any) -> bool:
    if (X is None) != (y is None):
        raise ValueError("Pass both X and y to measure the model on some rows, or neither.")
    return X is not None


def error_rate(estimator: BaseVote, X: Table, y: Any) -> float:
    """Return the error of `predict`. Unlike `score`, it refuses labels that the model lacks."""
    vote, labels = estimator._with_labels(X, y)
    return float(np.mean(winners(vote) != labels))


def calibrated_bounds(estimator: BaseVote, X_unlabeled: Table | None = None) -> dict[str, float]:
    samples = estimator._fitted().samples
    if not samples or samples[0].calibrated_evidence is None:
        return {}
    return dict(estimator.pac_bounds(X_unlabeled=X_unlabeled, calibrated=True))


def fold_vacuous(bounds: Mapping[str, float]) -> tuple[dict[str, float], list[str]]:
    """Return the bounds that say something, the least first, and the names of the others."""
    ranked = sorted(bounds.items(), key=lambda item: item[1])
    vacuous = [name for name, value in ranked if percent(value) == "100%"]
    return {name: value for name, value in ranked if name not in vacuous}, vacuous


def _n_constant(vote: FittedVote) -> int:
    """The constant column comes first, with a voter for each class and sign."""
    return 2 * vote.layout.shape[1] * vote.voters.has_constant


def constant_weight(vote: FittedVote) -> float:
    return float(vote.weights[: _n_constant(vote)].sum())


def heaviest_voters(
    vote: FittedVote, n_voters: int, *, with_constant: bool = False
) -> list[tuple[str, float]]:
    weights = vote.weights
    voters = VoterList(vote)
    used = np.flatnonzero(weights)
    if not with_constant:
        used = used[used >= _n_constant(vote)]
    heaviest = used[np.argsort(-weights[used], kind="stable")[:n_voters]]
    return [(voters[index]._words(), float(weights[index])) for index in heaviest]
