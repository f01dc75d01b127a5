"""The parameters of `CertifiedClassifier`, checked before anything is fitted."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import get_tags

from .._certificates._costs import Costs
from .._certificates._target import ACCEPTED, MOVING, TARGETS
from .._data._labels import refuse_odd_labels, require_classes
from .._data._notes import quoted
from .._utils import Array, check_delta, is_number, require, require_option
from .._voters._training import as_labels, ends_frozen, require_classifier
from .._voters._weights import declines_weights, groups_argument, weight_argument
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
        target, level = model.target, model.level
        require_option("target", target, (None, *TARGETS))
        require(is_number(level) and 0 < level < 1, "level", level, "a number between 0 and 1")
        known = as_labels(estimator.classes_, found).tolist() if ends_frozen(estimator) else []
        classes = with_known_classes(found, known, "estimator")
        require_classes(classes)
        refuse_odd_labels(classes)
        return cls(
            estimator,
            classes,
            target,
            float(level),
            _positive(target, model.pos_label, classes),
            None if model.cost is None else Costs.check(model.cost, classes),
            model.subgroups,
            check_size(model.certification_size),
            check_delta(model.delta),
            draw_seed(model.random_state),
            model.pos_label,
        )

    def rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])


def _positive(target: str | None, pos_label: Any, classes: Array) -> int | None:
    labels = classes.tolist()
    if target in MOVING and len(labels) > 2:
        raise ValueError(
            f"Only binary classification is supported with target={target!r}, and y has "
            f"{len(labels)} classes: {quoted(labels)}. Use target='accepted_accuracy', or make y "
            "say whether a row is of the one class. Without a target, every class gets a recall "
            "and a precision."
        )
    is_label = pos_label is None or (np.ndim(pos_label) == 0 and pos_label in labels)
    require(is_label, "pos_label", pos_label, f"one of the classes {labels[:20]}")
    if target == ACCEPTED or len(labels) > 2:
        return None
    return 1 if pos_label is None else labels.index(pos_label)


def needs_no_request(estimator: Any) -> bool:
    """Say whether weights are handed to the estimator, under metadata routing, unasked."""
    takes_weights = not ends_frozen(estimator) and weight_argument(estimator) is not None
    return takes_weights and not declines_weights(estimator)


def unrouted(estimator: Any, sample_weight: Any, groups: Any) -> dict[str, Any]:
    """Return the arguments under which the estimator takes these two, without metadata routing."""
    arguments = {}
    if sample_weight is not None and not ends_frozen(estimator):
        if (name := weight_argument(estimator)) is None:
            raise TypeError(
                f"{type(estimator).__name__} does not accept sample_weight by name. Leave the "
                "weights out, or pass them by metadata routing."
            )
        arguments[name] = sample_weight
    if groups is not None and (name := groups_argument(estimator)):
        arguments[name] = groups
    return arguments
