"""Find the vote whose predictions are a model's own, or say what stands in the way."""

from typing import Any

from sklearn.pipeline import Pipeline

from .._certificates._certificate import Certificate, is_restatement
from .._model._owner import Owner, RuleOwner, VoteOwner
from .._model._rule import Rule
from .._model._vote import FittedVote
from .._monitoring._outline import Outline
from .._voters._training import layers, predicts_as_its_best, unfreeze

NO_STEPS = "Stumps and Trees need no scaling, encoding or imputing: fit them on the table itself."


def find_source(
    model: Any, given: Certificate | None
) -> tuple[FittedVote, Outline, Rule | None, Certificate | None]:
    model, rule = unfreeze(model)[0], None
    own: Certificate | None
    if isinstance(model, RuleOwner):
        rule, own = _unchanged(model)._fitted().rule, model._fitted().certificate
        owner = _owner(_best_of(rule.estimator))
    else:
        owner = _owner(model)
        own = owner._fitted().certificate
    if given is not None and not is_restatement(given, own):
        raise ValueError(
            "certificate must be what certify gives without X and y, for this model or for a "
            "search that ends in it. To embed one from fresh rows, fit "
            "CertifiedClassifier(FrozenEstimator(model)) on them and export that."
        )
    return owner._fitted(), owner._outline, rule, given or own


def _best_of(estimator: Any) -> Any:
    """A search costs nothing inside a `CertifiedClassifier`."""
    thawed = (each for each in layers(estimator) if not unfreeze(each)[1])
    return next(each for each in thawed if not predicts_as_its_best(each))


def _owner(model: Any) -> VoteOwner:
    if isinstance(model, VoteOwner):
        _unchanged(model)
        return model
    name, cure = type(model).__name__, "Only a CBoundMajorityVote of Stumps or Trees can."
    if isinstance(model, Pipeline):
        name += f"({', '.join(type(step).__name__ for _, step in model.steps)})"
        cure = NO_STEPS
    elif hasattr(model, "best_estimator_"):
        cure = "Pass search.best_estimator_."
    raise ValueError(f"{name} cannot be exported. {cure}")


def _unchanged(model: Owner) -> Any:
    is_ours = type(model).__module__.split(".")[0] == __name__.split(".")[0]
    if not is_ours or {"predict", "predict_proba"} & set(vars(model)):
        raise ValueError(
            f"{type(model).__name__} cannot be exported: a subclass, or an object whose predict "
            "was replaced, may predict in any way."
        )
    return model
