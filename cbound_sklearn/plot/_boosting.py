"""Bounds against boosting rounds."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.ensemble import AdaBoostClassifier
from sklearn.utils.validation import check_is_fitted, validate_data

from .._certificates._guards import TRAINING_ROWS
from .._certificates._wording import confidence
from .._data._dask_pairing import in_memory
from .._data._inputs import check_target
from .._data._labels import encode_labels
from .._linear._matrices import leads
from .._linear._statistics import moment_sums, statistics_from_sums, votes_for_label
from .._utils._arrays import Array, Table
from .._utils._checks import check_delta
from .._voters._traces import show_training_rows, traces
from ..bounds import binomial, first_order, germain2, higher_order, lacasse1, lacasse2
from ..bounds._c_bound import TIE_WIDTH
from ._drawing import COLOURS, GREY, Axes, axes_or_new, legend, one_line, open_frame


class BoostingCurveDisplay:
    """Bounds and empirical values against the number of boosting rounds.

    Each point of a bound holds alone. To pick a round by looking at one curve, divide δ by the
    number of rounds; to pick among curves, divide it by their number too.

    Parameters
    ----------
    rounds : array-like of shape (n_rounds,)
        The rounds.
    bounds : dict of str to array-like of shape (n_rounds,)
        Guarantees by name, drawn as solid lines.
    empirical : dict of str to array-like of shape (n_rounds,)
        Measured values by name, drawn as broken grey lines.
    delta : float, default=0.05
        The δ at which `bounds` were computed, for the title.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    """

    def __init__(
        self,
        rounds: ArrayLike,
        bounds: Mapping[str, ArrayLike],
        empirical: Mapping[str, ArrayLike],
        *,
        delta: float = 0.05,
    ) -> None:
        self.rounds = rounds
        self.bounds = bounds
        self.empirical = empirical
        self.delta = delta

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Table, y: Any, *, delta: float = 0.05, ax: Axes | None = None
    ) -> Self:
        """Bound an AdaBoost's error after each round, from fresh rows, and draw the curves.

        The ensemble's weights serve as the prior, so KL = 0. That is valid only on rows that had
        no part in fitting or choosing it: on its training rows the bounds are false.

        Parameters
        ----------
        estimator : AdaBoostClassifier
            A fitted ensemble.
        X : array-like, sparse matrix or data frame
            Independent rows that it never saw.
        y : array-like of shape (n_rows,)
            Their labels.
        delta : float, default=0.05
            The probability that any one given point is false.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        BoostingCurveDisplay
            The display, drawn, with the bounds "first_order", "lacasse1", "lacasse2", "germain2",
            "higher_order", "binomial" and "lacasse2, calibrated". The last is that of the vote
            whose log-odds are the members' summed weights. A tie counts as an error.
        """
        if not isinstance(estimator, AdaBoostClassifier):
            raise TypeError(
                f"estimator must be an AdaBoostClassifier; got {type(estimator).__name__}. For "
                "another booster, pass your own curves to the constructor."
            )
        check_is_fitted(estimator)
        check_delta(delta)
        X, y = in_memory(X, y)
        X = validate_data(estimator, X, reset=False, accept_sparse="csr", dtype=None)
        labels = encode_labels(check_target(y, X.shape[0]), estimator.classes_)
        points = [_measure(totals, labels, delta) for totals in _staged_totals(estimator, X)]
        by_round, measured_by_round = zip(*points, strict=True)
        bounds = _as_curves(by_round)
        empirical = _as_curves(measured_by_round)
        if show_training_rows(traces(estimator, X)):
            warnings.warn(f"The bounds are withheld. {TRAINING_ROWS}", UserWarning, stacklevel=2)
            bounds = {name: np.ones(len(points)) for name in bounds}
        return cls(np.arange(1, len(points) + 1), bounds, empirical, delta=delta).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        BoostingCurveDisplay
            This display.
        """
        rounds = np.asarray(self.rounds)
        for name, values in (*self.bounds.items(), *self.empirical.items()):
            if np.shape(values) != rounds.shape:
                raise ValueError(
                    f"The curve {name!r} has shape {np.shape(values)}, and rounds {rounds.shape}."
                )

        ax = axes_or_new(ax, (7.0, 5.0))
        marker = "o" if rounds.size == 1 else ""  # AdaBoost stops at once on separable rows
        lines = []
        colours = cycle([*COLOURS, "black"])
        for values, colour in zip(self.bounds.values(), colours, strict=False):
            lines += ax.plot(rounds, values, color=colour, marker=marker)
        for values, dashes in zip(self.empirical.values(), cycle(["--", ":", "-."])):
            lines += ax.plot(rounds, values, color=GREY, linestyle=dashes, marker=marker)
        labels = [one_line(name, 32) for name in self.bounds]
        labels += [f"{one_line(name, 32)} (empirical)" for name in self.empirical]
        legend(ax, lines, labels, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=3)

        ax.set(xlabel="Boosting round", ylabel="Error rate")
        ax.set_ylim(bottom=0)
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        title = f"Each point of a solid line holds alone, at {confidence(self.delta)}"
        ax.set_title(title, size="medium")
        open_frame(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self


def _staged_totals(ensemble: Any, X: Table) -> Iterator[Array]:
    """Yield the weight that the members so far give to each class."""
    classes = ensemble.classes_
    rows = np.arange(X.shape[0])
    totals = np.zeros((len(rows), len(classes)))
    # AdaBoost that stops early keeps more weights than members.
    for member, weight in zip(ensemble.estimators_, ensemble.estimator_weights_, strict=False):
        totals[rows, encode_labels(np.asarray(member.predict(X)), classes)] += weight
        yield totals


def _as_curves(by_round: Sequence[dict[str, float]]) -> dict[str, Array]:
    return {name: np.array([values[name] for values in by_round]) for name in by_round[0]}


def _centred(shares: Array) -> Array:
    if shares.shape[1] == 2:
        return np.diff(shares)
    return shares - 1 / shares.shape[1]


def _measure(
    totals: Array, labels: Array, delta: float
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the bounds and the empirical values of one round."""
    n_rows, n_classes = totals.shape
    vote = _centred(totals / totals.sum(axis=1, keepdims=True))
    statistics = statistics_from_sums(moment_sums(vote, labels, None), n_rows, n_classes)
    calibrated_vote = _centred(softmax(totals, axis=1))
    calibrated = statistics_from_sums(moment_sums(calibrated_vote, labels, None), n_rows, n_classes)
    n_errors = int((leads(vote, labels).min(axis=1) <= TIE_WIDTH).sum())
    bounds = {
        "first_order": first_order(statistics, delta=delta),
        "lacasse1": lacasse1(statistics, delta=delta),
        "lacasse2": lacasse2(statistics, delta=delta),
        "germain2": germain2(statistics, delta=delta),
        "higher_order": higher_order(
            1 - 1 / n_classes - votes_for_label(vote, labels), delta=delta
        ),
        "binomial": binomial(n_errors, n_rows, delta=delta),
        "lacasse2, calibrated": lacasse2(calibrated, delta=delta),
    }
    empirical = {
        "error": n_errors / n_rows,
        "C-bound": statistics.c_bound,
        "Gibbs risk": statistics.gibbs_risk,
    }
    return bounds, empirical
