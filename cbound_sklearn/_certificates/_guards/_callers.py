"""Read from the call stack who is fitting our estimator.

scikit-learn and imbalanced-learn show it nowhere else: a search keeps no record of its groups, and
tells its refit nothing of the other candidates. The frames of a worker process are enough, since a
search refits in its own process and a wrapper's function for one fit lives in the wrapper's module.
"""

import inspect
from dataclasses import replace
from typing import Any

from sklearn.pipeline import Pipeline

from ._surroundings import Surroundings

_DECIDERS = (
    "sklearn.multiclass.",
    "sklearn.calibration.",
    "sklearn.model_selection._classification_threshold.",
    "sklearn.multioutput._BaseChain.",
    "sklearn.ensemble.",
    "sklearn.semi_supervised.",
    "sklearn.feature_selection.",
    "imblearn.ensemble.",
)
_INCIDENTAL = ("sklearn.model_selection._validation.", "cbound_sklearn._fit.")


def surroundings_of(estimator: Any) -> Surroundings:
    found, frame = Surroundings.within(estimator), inspect.currentframe()
    # By identity: all that have a method running, and the Pipelines and searches that lead to us.
    running, chain = {id(estimator)}, [id(estimator)]
    is_direct = True
    while frame := frame and frame.f_back:
        code = frame.f_code
        place = f"{frame.f_globals.get('__name__')}.{code.co_qualname}"
        if place.startswith(_DECIDERS):
            found = replace(found, decider=".".join(place.split(".")[:2]))
        elif place.startswith(_INCIDENTAL):
            found = replace(found, is_incidental=True)
        if code.co_varnames[:1] != ("self",):
            continue
        given = inspect.getargvalues(frame)
        owner, arguments = given.locals.get("self"), given.locals.get(given.keywords or "")
        running.add(id(owner))
        if isinstance(owner, Pipeline):
            inner = owner.steps[-1][1]
        else:
            inner = getattr(owner, "__dict__", {}).get("best_estimator_")
        if inner is None or id(inner) not in running or id(owner) in chain:
            continue
        is_direct = is_direct and id(inner) == chain[-1]
        chain.append(id(owner))
        if isinstance(owner, Pipeline):
            found = found.inside_pipeline(owner, given.locals.get("X") if is_direct else None)
        else:
            results = given.locals.get("results")
            settings = results.get("params", []) if isinstance(results, dict) else []
            groups = given.locals.get("groups", (arguments or {}).get("groups"))
            found = found.inside_search(owner, settings, groups)
    return found
