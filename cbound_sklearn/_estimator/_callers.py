"""What the Pipelines and searches that are fitting our estimator know, and do not pass on.

A search keeps no record of the groups that it was given, and a Pipeline none of the steps that it
had. The call stack during `fit` is the only place where either can be seen. What is found there
leads to warnings and refusals, and never to another model or a lower bound.
"""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import Pipeline

from .._certificates._guards._steps import Steps, Verdict, digests, judge
from .._data import _doubts as doubts
from .._model._vote import FittedVote
from .._voters._traces import sketch_of


def _wrappers(estimator: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield each Pipeline or search whose final model this is, inside out, with fit's arguments."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name != "fit":
            continue
        given = inspect.getargvalues(frame)
        owner = given.locals.get("self")
        if isinstance(owner, Pipeline):
            inner = owner.steps[-1][1]
        else:
            inner = getattr(owner, "__dict__", {}).get("best_estimator_")
        if inner is estimator:
            estimator = owner
            yield owner, dict(given.locals) | given.locals.get(given.keywords or "", {})


def _surroundings(estimator: Any, *, grouped: bool) -> tuple[Steps, Any, list[str]]:
    """Return the steps before it, the X that the first of them got, and doubts about searches."""
    steps: Steps = []
    found, X = [], None
    for wrapper, arguments in _wrappers(estimator):
        if isinstance(wrapper, Pipeline):
            steps, X = [*wrapper.steps[:-1], *steps], arguments.get("X")
        elif not grouped and arguments.get("groups") is not None:
            found.append(doubts.WITHHELD_GROUPS)
        elif isinstance(getattr(wrapper, "cv", None), TimeSeriesSplit):
            found.append(doubts.TIME_SERIES)
    return steps, X, found


def with_surroundings(estimator: Any, vote: FittedVote) -> FittedVote:
    provenance = vote.provenance
    steps, X, found = _surroundings(estimator, grouped=provenance.grouped)
    if steps:
        leak = judge(steps, Verdict(vote.voters.ignores_scale)).leak
        provenance = replace(provenance, steps=[] if leak else digests(steps), leak=leak)
        with suppress(TypeError, ValueError):  # the steps may take what is no table
            provenance = replace(provenance, sketch_before_steps=sketch_of(X))
    return replace(vote, provenance=provenance).doubted(found)


def doubts_about_wrappers(estimator: Any) -> list[str]:
    """For `CertifiedClassifier`, which can hold whatever was put around it."""
    steps = _surroundings(estimator, grouped=True)[0]
    is_chosen = any(not isinstance(wrapper, Pipeline) for wrapper, _ in _wrappers(estimator))
    leaks = judge(steps, Verdict(ignores_scale=False)).leak is not None
    return [doubts.STEPS_OUTSIDE] * leaks + [doubts.SEARCH_OUTSIDE] * is_chosen
