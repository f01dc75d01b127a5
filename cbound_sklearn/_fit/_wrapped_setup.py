"""The parameters of `CertifiedClassifier`, checked before anything is fitted."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import get_tags

from .._certificates._costs import Costs
from .._certificates._metrics import WantedMetrics, check_metrics
from .._certificates._targets import GOALS
from .._data._labels import find_event, refuse_odd_labels, require_classes
from .._data._notes import quoted
from .._utils._arrays import Array, PerClass
from .._utils._checks import check_delta, is_number, require, require_option
from .._voters._introspection import as_labels, ends_frozen, named_event, require_classifier
from .._voters._weight_routing import declines_weights, groups_argument, weight_argument
from ._settings import check_size
from ._setup import draw_seed, with_known_classes


@dataclass(frozen=True)
class WrappedSetup:
    estimator: Any
    classes: Array
    target: str | None
    level: float
    # As in `Rule`.
    positive: int | None
    costs: Costs | None
    subgroups: Any
    size: str | float
    delta: float
    seed: int
    pos_label: Any
    # None leaves them to the prior rows.
    metrics: WantedMetrics | None
    # Without these, the certificate spends all of δ on the error.
    has_class_claims: bool = True

    @classmethod
    def check(cls, model: Any, estimator: Any, found: Array) -> Self:
        """`found` are the labels in y."""
        require_classifier(estimator, "estimator", fitted=ends_frozen(estimator))
        if get_tags(estimator).input_tags.pairwise:
            raise ValueError(
                "estimator takes a precomputed kernel or distances, whose columns would show it "
                "the bound rows. Give it the rows themselves, and a kernel or metric."
            )

        target = model.target
        level = model.level
        require_option("target", target, list(GOALS))
        require(is_number(level) and 0 < level < 1, "level", level, "a number between 0 and 1")
        known = as_labels(estimator.classes_, found).tolist() if ends_frozen(estimator) else []
        classes = with_known_classes(found, known, "estimator")
        require_classes(classes)
        refuse_odd_labels(classes)
        pos_label = named_event(model)
        metrics = None
        if model.metrics is not None:
            metrics = check_metrics(model.metrics, classes.tolist(), pos_label)
        return cls(
            estimator=estimator,
            classes=classes,
            target=target,
            level=float(level),
            positive=_positive(target, pos_label, classes),
            costs=None if model.cost is None else Costs.check(model.cost, classes),
            subgroups=model.subgroups,
            size=check_size(model.certification_size),
            delta=check_delta(model.delta),
            seed=draw_seed(model.random_state),
            pos_label=pos_label,
            metrics=metrics,
        )

    def rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])


def _positive(target: str | None, pos_label: Any, classes: PerClass) -> int | None:
    labels = classes.tolist()
    if GOALS[target].moves_predictions and len(labels) > 2:
        raise ValueError(
            f"Only binary classification is supported with target={target!r}, and y has "
            f"{len(labels)} classes: {quoted(labels)}. Use target='accepted_accuracy', or make y "
            "say whether a row is of the one class. Without a target, every class gets a recall "
            "and a precision."
        )
    setting = f"CertifiedClassifier(target={target!r}, pos_label={{}})"
    event = find_event(labels, pos_label, setting if GOALS[target].moves_predictions else None)
    if GOALS[target].abstains or len(labels) > 2:
        return None
    return event


def needs_no_request(estimator: Any) -> bool:
    """Say whether weights are handed to the estimator, under metadata routing, unasked."""
    takes_weights = not ends_frozen(estimator) and weight_argument(estimator) is not None
    return takes_weights and not declines_weights(estimator)


def unrouted(estimator: Any, sample_weight: Any, groups: Any) -> dict[str, Any]:
    """Return the arguments under which the estimator takes these two, without metadata routing."""
    arguments = {}
    if sample_weight is not None and not ends_frozen(estimator):
        name = weight_argument(estimator)
        if name is None:
            raise TypeError(
                f"{type(estimator).__name__} does not accept sample_weight by name. Leave the "
                "weights out, or pass them by metadata routing."
            )
        arguments[name] = sample_weight
    name = None if groups is None else groups_argument(estimator)
    if name:
        arguments[name] = groups
    return arguments
