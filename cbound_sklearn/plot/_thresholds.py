"""What can be certified at each threshold."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._certificates._rates import Rate
from .._certificates._samples import Sample
from .._certificates._targets import GOALS
from .._certificates._thresholds import Sweep
from .._certificates._wording import confidence
from .._fit._base import BaseWrapper
from ._drawing import (
    AS_TEXT,
    COLOURS,
    GREY,
    Axes,
    axes_or_new,
    legend,
    one_line,
    open_frame,
)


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
