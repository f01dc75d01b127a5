"""Find the vote whose predictions are a model's own, or say what stands in the way."""

from dataclasses import replace
from typing import Any

from sklearn.pipeline import Pipeline

from .._certificates._certificate import Certificate
from .._data._profile import TableProfile
from .._fit._base import BaseCertified, BaseVote, BaseWrapper
from .._fit._identity import check_certificate_of, is_unchanged
from .._fit._rule import Rule
from .._fit._vote import FittedVote
from .._voters._introspection import layers, predicts_as_its_best, unfreeze

NO_STEPS = "Stumps and Trees need no scaling, encoding or imputing: fit them on the table itself."


def find_source(
    model: Any, given: Certificate | None
) -> tuple[FittedVote, TableProfile, Rule | None, Certificate | None]:
    model = unfreeze(model)[0]
    rule = None
    own: Certificate | None
    if isinstance(model, BaseWrapper):
        rule = _unchanged(model)._fitted().rule
        own = model._fitted().certificate
        inner = _as_vote(_best_of(rule.estimator))
    else:
        inner = _as_vote(model)
        own = inner._fitted().certificate
    if given is not None:
        check_certificate_of(model, given)
        given = replace(given, profile=None)  # it is large, and only a monitor reads it
    return inner._fitted(), inner._profile, rule, given or own


def _best_of(estimator: Any) -> Any:
    """A search costs nothing inside a `CertifiedClassifier`."""
    thawed = (each for each in layers(estimator) if not unfreeze(each)[1])
    return next(each for each in thawed if not predicts_as_its_best(each))


def _as_vote(model: Any) -> BaseVote:
    if isinstance(model, BaseVote):
        _unchanged(model)
        return model
    name = type(model).__name__
    cure = "Only a CBoundMajorityVote of Stumps or Trees can."
    if isinstance(model, Pipeline):
        name += f"({', '.join(type(step).__name__ for _, step in model.steps)})"
        cure = NO_STEPS
    elif hasattr(model, "best_estimator_"):
        cure = "Pass search.best_estimator_."
    raise ValueError(f"{name} cannot be exported. {cure}")


def _unchanged(model: BaseCertified) -> Any:
    if not is_unchanged(model):
        raise ValueError(
            f"{type(model).__name__} cannot be exported: a subclass, or an object whose predict "
            "was replaced, may predict in any way."
        )
    return model
