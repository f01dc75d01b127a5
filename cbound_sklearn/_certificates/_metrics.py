"""The metrics that a certificate can state beside the error. Each is one object."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, ClassVar

import numpy as np

from .._data._labels import find_event
from .._utils._arrays import Array, PerRow
from .._utils._checks import require, require_option
from .._voters._introspection import innermost
from ._counts import Confusion
from ._losses import ClassLoss, Loss, Measured, PairLoss, RowLoss, as_rate, measure_loss
from ._rates import Rate, Units
from ._record import MOST_RECORDED_CLASSES, Answers

# By the name of a metric: the class of each of its claims, or None for one about all the classes.
WantedMetrics = Mapping[str, Sequence[int | None]]
# By the name of a metric: what was measured of each of its `losses`.
MeasuredLosses = Mapping[str, Sequence[Measured]]

# The default certificate states the AUC if one of two classes has less than this share of the rows.
_RARE_SHARE = 0.25


class Metric(ABC):
    """A function of a rate of failures, which either falls or rises with it."""

    name: ClassVar[str]
    title: ClassVar[str]
    is_higher_better: ClassVar[bool] = True
    # What a model must have for it, beside `predict`. Such a metric depends on no threshold.
    needs: ClassVar[str | None] = None
    # It rests on the rows of the rarer class alone, and so gets as much of δ as all other claims.
    has_own_part: ClassVar[bool] = False
    # If not, the confusion matrix shows it.
    has_losses: ClassVar[bool] = True

    def codes(self, labels: list[Any], pos_label: Any) -> list[int | None]:
        """Return the class of each of its claims."""
        return [None]

    @abstractmethod
    def losses(self, truth: PerRow, answers: Answers, n_classes: int) -> list[Loss]:
        """Return one for each claim, or none if the answers do not show it."""

    def rate(self, confusion: Confusion, losses: MeasuredLosses, code: int | None) -> Rate:
        """What was not measured is a rate among no rows, of which nothing can be shown."""
        if self.name not in losses:
            return Rate(0.0, 0.0, is_count=False)
        return as_rate(losses[self.name][code or 0])

    def value_at(self, rate: float, n_classes: int) -> float:
        return 1 - rate

    def rate_at(self, value: float, n_classes: int) -> float:
        """Invert `value_at`."""
        return 1 - value

    def value_by_chance(self, n_classes: int) -> float | None:
        """Return that of a random guess, for a metric that sets the classes against each other."""
        return None

    def implied_by(self, recalls: Iterable[float]) -> float | None:
        """Return a bound that follows from a lower bound on each class's recall."""
        return None


class AUC(Metric):
    name = "auc"
    title = "AUC"
    needs = "predict_proba, or a decision_function with a score for each class"
    has_own_part = True

    def codes(self, labels: list[Any], pos_label: Any) -> list[int | None]:
        if len(labels) == 2:
            return [None]
        return list(range(len(labels)))

    def losses(self, truth: PerRow, answers: Answers, n_classes: int) -> list[Loss]:
        scores = answers.class_scores
        if scores is None or scores.shape[1] != n_classes:
            return []
        codes = [1] if n_classes == 2 else range(n_classes)
        return [PairLoss.of(scores[:, code], truth == code) for code in codes]

    def value_by_chance(self, n_classes: int) -> float:
        return 0.5


class F1(Metric):
    """Its rate is the share of mistakes among the rows that are of a class or are predicted so."""

    name = "f1"
    title = "F1"
    has_losses = False

    def codes(self, labels: list[Any], pos_label: Any) -> list[int | None]:
        if len(labels) > 2:
            return list(range(len(labels)))
        return [find_event(labels, pos_label, "metrics=['f1'], pos_label={}")]

    def losses(self, truth: PerRow, answers: Answers, n_classes: int) -> list[Loss]:
        return []

    def rate(self, confusion: Confusion, losses: MeasuredLosses, code: int | None) -> Rate:
        assert code is not None
        return confusion.mistakes_about(code)

    def value_at(self, rate: float, n_classes: int) -> float:
        return 2 * (1 - rate) / (2 - rate)

    def rate_at(self, value: float, n_classes: int) -> float:
        return 2 * (1 - value) / (2 - value)


class BrierScore(Metric):
    """As in scikit-learn: from 0 to 1 for two classes, and summed over more, from 0 to 2."""

    name = "brier"
    title = "Brier score"
    is_higher_better = False
    needs = "predict_proba"

    def losses(self, truth: PerRow, answers: Answers, n_classes: int) -> list[Loss]:
        chances = answers.chances
        if chances is None or chances.shape[1] != n_classes:
            return []
        if n_classes == 2:
            squares = np.square(chances[:, 1] - truth)
        else:
            of_the_truth = chances[np.arange(len(truth)), truth]
            squared_norms = np.einsum("ij,ij->i", chances, chances)
            squares = (1 - 2 * of_the_truth + squared_norms) / 2
        # A row without probabilities loses all that it can.
        return [RowLoss(np.nan_to_num(squares, nan=1.0).clip(0, 1))]

    def value_at(self, rate: float, n_classes: int) -> float:
        return rate if n_classes == 2 else 2 * rate

    def rate_at(self, value: float, n_classes: int) -> float:
        return value if n_classes == 2 else value / 2


class BalancedAccuracy(Metric):
    name = "balanced_accuracy"
    title = "balanced accuracy"

    def losses(self, truth: PerRow, answers: Answers, n_classes: int) -> list[Loss]:
        is_wrong = answers.predicted != truth
        return [ClassLoss(is_wrong.astype(np.float64), truth, n_classes)]

    def value_by_chance(self, n_classes: int) -> float:
        return 1 / n_classes

    def implied_by(self, recalls: Iterable[float]) -> float | None:
        recalls = list(recalls)
        return fmean(recalls) if recalls else None


METRICS = {each.name: each for each in (AUC(), F1(), BrierScore(), BalancedAccuracy())}


def check_metrics(metrics: Any, labels: list[Any], pos_label: Any) -> WantedMetrics:
    """Read the parameter `metrics`, unless it is None."""
    names = [metrics] if isinstance(metrics, str) else metrics
    is_list = isinstance(names, list | tuple | set | frozenset | np.ndarray)
    require(is_list, "metrics", metrics, f"None or a list of some of {list(METRICS)}")
    for name in names:
        require_option("Each of metrics", name, list(METRICS))
    return {name: METRICS[name].codes(labels, pos_label) for name in METRICS if name in names}


def about_event(metrics: WantedMetrics, labels: list[Any], pos_label: Any) -> WantedMetrics:
    """Return the metrics of an earlier certificate, for another positive class if one is named."""
    if pos_label is None:
        return metrics
    return {name: METRICS[name].codes(labels, pos_label) for name in metrics}


def default_metrics(prior_counts: Array) -> WantedMetrics:
    """Choose by each class's number of prior rows: no bound row may have a say in the claims."""
    is_rare = len(prior_counts) == 2 and prior_counts.min() < _RARE_SHARE * prior_counts.sum()
    return {AUC.name: [None]} if is_rare else {}


def metrics_to_measure(n_classes: int, wanted: Iterable[str] = ()) -> list[str]:
    """A fit measures all that take little time, so that `certify` can claim them later."""
    return list(METRICS if n_classes <= MOST_RECORDED_CLASSES else wanted)


def list_losses(
    names: Iterable[str], truth: PerRow, answers: Answers, n_classes: int
) -> dict[str, list[Loss]]:
    found = {name: METRICS[name].losses(truth, answers, n_classes) for name in names}
    return {name: losses for name, losses in found.items() if losses}


def measure_losses(
    losses: dict[str, list[Loss]], units: Units, *, both_ways: bool = False, seed: int = 0
) -> MeasuredLosses:
    """For independent rows or groups. The options are those of `measure_loss`."""
    return {
        name: [measure_loss(loss, units, both_ways=both_ways, seed=seed) for loss in of_a_metric]
        for name, of_a_metric in losses.items()
    }


def require_scores_for(names: Iterable[str], answers: Answers, n_classes: int, model: Any) -> None:
    owner = type(innermost(model)).__name__
    no_rows = np.zeros(0, dtype=np.intp)
    for metric in (METRICS[name] for name in names):
        if metric.needs and not metric.losses(no_rows, answers.take(no_rows), n_classes):
            raise ValueError(
                f"The {metric.title} needs {metric.needs}, and {owner} has none. "
                "'f1' and 'balanced_accuracy' need predictions alone."
            )
