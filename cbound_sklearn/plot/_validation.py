"""Pictures for a validator: thresholds, a comparison of models, and a monitor's history."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._certificates._differences import COMPARED, ERROR, is_higher_better, title_of
from .._certificates._rates import Rate
from .._certificates._samples import Sample
from .._certificates._targets import GOALS
from .._certificates._thresholds import Sweep
from .._certificates._wording import confidence
from .._fit._base import BaseWrapper
from .._utils._checks import require_option
from ._drawing import (
    AS_TEXT,
    BLUE,
    COLOURS,
    GREY,
    RED,
    Axes,
    axes_or_new,
    legend,
    one_line,
    open_frame,
)

# --- What can be certified at each threshold.


class ThresholdDisplay:
    """The certified trade-off against the threshold.

    All the points of all the solid curves hold together, so any of them may be picked by looking.
    They pay for that, and lie below what a target that was set beforehand can certify. They are a
    statement of their own, apart from the model's certificate.

    Parameters
    ----------
    thresholds : array-like of shape (n_points,)
        In rising order.
    bounds : dict of str to array-like of shape (n_points,)
        Lower bounds by name, drawn as solid lines.
    empirical : dict of str to array-like of shape (n_points,)
        The measured values under the same names, drawn as dotted lines.
    threshold : float, default=None
        The model's own, drawn as a vertical line.
    level : float, default=None
        The level that is certified at `threshold`, drawn as a star.
    score_name : str, default="score"
        What the threshold applies to.
    delta : float, default=0.05
        The δ at which `bounds` were computed, for the title.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    """

    _size = (7.0, 4.4)

    def __init__(
        self,
        thresholds: ArrayLike,
        bounds: Mapping[str, ArrayLike],
        empirical: Mapping[str, ArrayLike],
        *,
        threshold: float | None = None,
        level: float | None = None,
        score_name: str = "score",
        delta: float = 0.05,
    ) -> None:
        self.thresholds = thresholds
        self.bounds = bounds
        self.empirical = empirical
        self.threshold = threshold
        self.level = level
        self.score_name = score_name
        self.delta = delta

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Read the curves off the counts that a model kept of its bound rows, and draw them.

        Parameters
        ----------
        estimator : CertifiedClassifier
            A fitted model whose estimator has probabilities or a decision function.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        ThresholdDisplay
            The display, drawn. It has "recall", "precision" and "specificity" for two classes. For
            more, or under that target, it has "accepted accuracy" and "share accepted".
        """
        return cls._compute(estimator).plot(ax)

    @classmethod
    def _compute(cls, estimator: Any) -> Self:
        if not isinstance(estimator, BaseWrapper):
            raise TypeError(
                f"estimator must be a CertifiedClassifier; got {type(estimator).__name__}. Wrap it "
                "in one, inside FrozenEstimator if it is fitted, and fit that."
            )
        fitted = estimator._fitted()
        rule = fitted.rule
        certificate = fitted.certificate
        sweeps = fitted.samples[0].sweeps
        if not sweeps or not certificate.n_samples:
            raise ValueError("There is nothing to draw: the model has no scores, or no bound rows.")
        # Both the points and their number depend on the prior rows alone.
        thresholds = sweeps[0].thinned().thresholds
        samples = [
            _curves(sample, certificate.delta, abstains=rule.positive is None)
            for sample in fitted.samples
            if sample.sweeps
        ]
        curves = samples[0]
        share = certificate._budget(certificate.delta) / (len(curves) * len(thresholds))
        bounds = {}
        empirical = {}
        for name, rates in curves.items():
            limits = [[rate.at_most(share) for rate in each[name]] for each in samples]
            bounds[name] = 1 - np.max(limits, axis=0)
            empirical[name] = 1 - np.array([rate.observed for rate in rates], dtype=float)
        score = "probability of" if rule.has_chances else "score for"
        label = "the prediction" if rule.positive is None else str(rule.classes[rule.positive])
        target = certificate._target
        return cls(
            thresholds,
            bounds,
            empirical,
            threshold=None if rule.threshold == np.inf else rule.threshold,
            level=target.level if target and certificate.target_met else None,
            score_name=f"{score} {label}",
            delta=certificate.delta,
        )

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        ThresholdDisplay
            This display.
        """
        ax = axes_or_new(ax, self._size)
        thresholds = np.asarray(self.thresholds)
        handles = []
        labels = []
        for index, (name, values) in enumerate(self.bounds.items()):
            colour = COLOURS[index % len(COLOURS)]
            handles += ax.plot(thresholds, values, color=colour, marker=".", markersize=3)
            labels.append(f"{one_line(name, 32)}, at least")
            if name in self.empirical:
                ax.plot(thresholds, self.empirical[name], color=colour, linestyle=":")
        handles += ax.plot([], [], color=GREY, linestyle=":")
        labels.append("measured")
        if self.threshold is not None:
            handles.append(ax.axvline(self.threshold, color=GREY, linewidth=1))
            labels.append(f"threshold, {self.threshold:.3g}")
        if self.threshold is not None and self.level is not None:
            handles += ax.plot([self.threshold], [self.level], "k*", markersize=10)
            labels.append("certified target")
        legend(ax, handles, labels, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=3)
        ax.set_xlabel(f"Threshold on the {one_line(self.score_name, 48)}", **AS_TEXT)
        ax.set_yticks(np.linspace(0, 1, 6), [f"{share}%" for share in range(0, 101, 20)])
        ax.set_ylim(-0.02, 1.02)
        title = f"All points of the solid lines hold together, at {confidence(self.delta)}"
        ax.set_title(title, size="medium")
        open_frame(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self


def _curves(sample: Sample, delta: float, *, abstains: bool) -> dict[str, list[Rate]]:
    by_block = [_rates(sweep.thinned(), abstains=abstains) for sweep in sample.sweeps]
    curves = {}
    for name in by_block[0]:
        by_threshold = zip(*(block[name] for block in by_block), strict=True)
        curves[name] = [sample.pooled(list(rates), delta) for rates in by_threshold]
    return curves


def _rates(sweep: Sweep, *, abstains: bool) -> dict[str, list[Rate]]:
    if not abstains:
        return {
            name: sweep.rates(goal)
            for name, goal in GOALS.items()
            if name and goal.moves_predictions
        }
    total = float(sweep.hits[0] + sweep.others[0])
    accuracy = sweep.rates(GOALS["accepted_accuracy"])
    refusals = [Rate(total - each.total, total, None, sweep.n_groups is None) for each in accuracy]
    return {"accepted accuracy": accuracy, "share accepted": refusals}


# --- The differences between models' errors, each with the range that is proved.


class ComparisonDisplay:
    """A bar for each pair of models. One that stays off zero is a proved difference.

    Parameters
    ----------
    pairs : list of (str, str)
        The names of the first and the second model of each pair.
    measured, low, high : array-like of shape (n_pairs,)
        The first's metric minus the second's on the bound rows, and the least and most it can be.
    delta : float, default=0.05
        The δ at which the ranges hold together, for the title.
    metric : {"error", "auc", "brier", "cost"}, default="error"
        What is compared.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    """

    def __init__(
        self,
        pairs: Sequence[tuple[str, str]],
        measured: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        *,
        delta: float = 0.05,
        metric: str = "error",
    ) -> None:
        self.pairs = pairs
        self.measured = measured
        self.low = low
        self.high = high
        self.delta = delta
        self.metric = metric

    @classmethod
    def from_comparison(cls, comparison: Any, *, ax: Axes | None = None) -> Self:
        """Draw what `compare` found.

        Parameters
        ----------
        comparison : Comparison
            The result of `compare`.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        ComparisonDisplay
            The display, drawn.
        """
        if not hasattr(comparison, "difference"):
            raise TypeError(f"comparison must come from compare; got {type(comparison).__name__}.")
        table = comparison.to_dict()
        pairs = list(zip(table["first"], table["second"], strict=True))
        ranges = table["difference"], table["low"], table["high"]
        return cls(pairs, *ranges, delta=comparison.delta, metric=comparison.metric).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the bars.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        ComparisonDisplay
            This display.
        """
        ax = axes_or_new(ax, (7.5, 1.9 + 0.4 * len(self.pairs)))
        places = np.arange(len(self.pairs))
        require_option("metric", self.metric, COMPARED)
        scale = 100 if self.metric == ERROR else 1
        measured = scale * np.asarray(self.measured)
        low = scale * np.asarray(self.low)
        high = scale * np.asarray(self.high)
        colours = np.where((high < 0) | (low > 0), BLUE, GREY).tolist()
        ax.axvline(0, color="black", linewidth=0.8)
        ax.hlines(places, low, high, colours, linewidth=3)
        ax.scatter(measured, places, color=colours, zorder=3)
        names = [f"{one_line(first, 24)} − {one_line(second, 24)}" for first, second in self.pairs]
        ax.set_yticks(places, names, **AS_TEXT)
        ax.set_ylim(len(places) - 0.4, -1.2)
        what = "error, in points" if self.metric == ERROR else title_of(self.metric)
        side = "Right" if is_higher_better(self.metric) else "Left"
        ax.set_xlabel(f"Difference in {what}. {side} of 0 the first model is better.")
        ax.set_title(f"All ranges hold together, at {confidence(self.delta)}", size="medium")
        handles = [ax.plot([], [], color=colour, linewidth=3)[0] for colour in (BLUE, GREY)]
        legend(ax, handles, ["proved", "not proved"], loc="upper left", ncols=2)
        open_frame(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self


# --- A monitor's history: the error of each update, and how far the score and the columns moved.

_NAMED_COLUMNS = 3
_DRAWN_COLUMNS = 30
_MOST_TICKS = 8


class MonitorDisplay:
    """The error above, the population stability indices below, and a line at each new verdict.

    Parameters
    ----------
    history : list of dict
        As `Monitor.history`.
    bound : float, default=None
        The certified error, drawn as a horizontal line.

    Attributes
    ----------
    axes_ : ndarray of two matplotlib Axes
        The upper and the lower panel.
    figure_ : matplotlib Figure
        The figure that holds them.
    """

    _size = (7.5, 5.0)

    def __init__(self, history: Sequence[Mapping[str, Any]], *, bound: float | None = None) -> None:
        self.history = history
        self.bound = bound

    @classmethod
    def from_monitor(cls, monitor: Any, *, ax: Axes | None = None) -> Self:
        """Draw a monitor's history.

        Parameters
        ----------
        monitor : Monitor
            One that has been updated.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        MonitorDisplay
            The display, drawn.
        """
        if not hasattr(monitor, "history"):
            raise TypeError(f"monitor must be a Monitor; got {type(monitor).__name__}.")
        return cls(monitor.history, bound=monitor.certificate.bound).plot(ax)

    def _series(self, key: str) -> Any:
        return np.array([line[key] for line in self.history], dtype=float)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the two panels in the place of one.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        MonitorDisplay
            This display.
        """
        if not self.history:
            raise ValueError("There is nothing to draw: the monitor has had no update.")
        ax = axes_or_new(ax, self._size)
        ax.set_axis_off()
        upper = ax.inset_axes((0, 0.57, 1, 0.43))
        lower = ax.inset_axes((0, 0, 1, 0.43))
        updates = self._series("update")
        errors = 100 * self._series("error")
        dots: dict[str, Any] = {
            "marker": "o",
            "markersize": 4 if len(updates) < 50 else 1.5,
            "linewidth": 1,
        }
        known = ~np.isnan(errors)
        handles = upper.plot(updates[known], errors[known], color=BLUE, **dots)
        labels = ["measured"]
        if self.bound is not None:
            handles.append(upper.axhline(100 * self.bound, color=GREY, linestyle="--"))
            labels.append("certified at most")
        verdicts = [line["verdict"] for line in self.history]
        for colour, verdict in zip(
            (COLOURS[1], COLOURS[4], RED), ("shifted", "degraded", "contradicted"), strict=True
        ):
            if verdict in verdicts:
                lines = [
                    e.axvline(updates[verdicts.index(verdict)], color=colour)
                    for e in (upper, lower)
                ]
                handles = [*handles, lines[0]]
                labels = [*labels, verdict]
        self._finish(upper, "Error, %", handles, labels)

        indices = {key[4:]: self._series(key) for key in self.history[0] if key.startswith("psi_")}
        ranked = sorted(indices, key=lambda name: -np.nan_to_num(indices[name]).max())
        for name in ranked[_NAMED_COLUMNS:_DRAWN_COLUMNS]:
            lower.plot(updates, indices[name], color=GREY, alpha=0.3, linewidth=0.8)
        handles = lower.plot(updates, self._series("score_psi"), color="black", **dots)
        labels = ["the score"]
        for name, colour in zip(ranked[:_NAMED_COLUMNS], COLOURS[::2], strict=False):
            handles += lower.plot(updates, indices[name], color=colour, **dots)
            labels.append(one_line(name, 20))
        self._finish(lower, "Stability index", handles, labels)
        lower.set_xlabel("Update")
        self.axes_ = np.array([upper, lower])
        self.figure_ = ax.figure
        return self

    def _finish(self, ax: Axes, quantity: str, handles: list[Any], labels: list[str]) -> None:
        ticked = self.history[:: -(-len(self.history) // _MOST_TICKS)]
        names = [one_line(line["period"] or line["update"], 96 // len(ticked)) for line in ticked]
        ax.set_xticks([line["update"] for line in ticked], names, **AS_TEXT)
        ax.set(
            ylabel=quantity, xlim=(0.5, len(self.history) + 0.5), ylim=(0, 1.1 * ax.get_ylim()[1])
        )
        legend(ax, handles, labels, loc="lower left", bbox_to_anchor=(0, 0.97), ncols=5)
        open_frame(ax)
