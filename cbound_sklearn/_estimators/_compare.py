"""Fit several classifiers on one split, and state their certificates and differences together."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations
from typing import Any

from sklearn.frozen import FrozenEstimator

from .._certificates._backtests import Backtests
from .._certificates._backtests._trial import OWN_PERIODS
from .._certificates._certifier import warn_if_withheld
from .._certificates._differences import COMPARED, COST, Differences
from .._certificates._guards._surroundings import Surroundings
from .._certificates._metrics import METRICS
from .._data._dask_pairing import in_memory_with_time
from .._data._inputs import Data
from .._data._labels import distinct_labels
from .._data._notes import announce, gathering
from .._data._splitting import number_units
from .._fit._plan import Sizes, count_bound_rows
from .._fit._settings import check_size
from .._fit._setup import draw_seed, with_known_classes
from .._fit._training_data import TrainingData
from .._fit._wrapped import WrappedFit
from .._fit._wrapped_setup import WrappedSetup
from .._report._comparison import Comparison
from .._utils._arrays import Array, Table
from .._utils._checks import check_delta, require, require_option
from .._voters._introspection import (
    as_labels,
    ends_frozen,
    require_classifier,
    warn_if_fitted,
)
from ._certified import CertifiedClassifier, on_all_rows

_MOST_MODELS = 100
# Of δ. The differences are what was asked for, and take the rest.
_CERTIFICATES_SHARE = 0.25


def compare(
    models: Mapping[str, Any],
    X: Table,
    y: Any,
    groups: Any = None,
    delta: float = 0.05,
    random_state: Any = 0,
    *,
    metric: str = "error",
    cost: Any = None,
    certification_size: str | float = "auto",
    time: Any = None,
) -> Comparison:
    """Prove which of several classifiers is better, and by how much.

    It sets bound rows aside once, fits each model on the others, and compares their answers row by
    row. All the certificates and differences hold together, so you may pick the winner by them.
    They are about these fitted models, and not about their methods on other training rows.

    Parameters
    ----------
    models : dict of str to classifier
        Two or more classifiers, Pipelines or searches. Each is cloned and fitted, unless it is
        inside `FrozenEstimator`. A `CBoundMajorityVote` sets no rows aside for its own certificate.
    X : array-like, sparse matrix, data frame or texts
        Rows that every model takes, and that no frozen model has seen.
    y : array-like of shape (n_rows,)
        Their labels.
    groups : array-like of shape (n_rows,), default=None
        Marks rows that are not independent. Whole groups are set aside and counted.
    delta : float, default=0.05
        The probability that anything in the result is false.
    random_state : int, RandomState or None, default=0
        Seeds the split, and models that have no seed of their own.
    metric : {"error", "auc", "brier", "cost"}, default="error"
        What is compared, and certified beside the error. With more than two classes, "auc" is the
        mean of each class's against the rest.
    cost : array-like of shape (n_classes, n_classes), default=None
        For ``metric="cost"``. ``cost[i][j]`` is that of predicting class j for a row of class i,
        with the classes in sorted order.
    certification_size : "auto", float or int, default="auto"
        The share or number of bound rows (of groups, if there are any). "auto" is a third, or all
        if every model is frozen, and at most 30,000.
    time : label, array-like of shape (n_rows,) or False, default=None
        When each row happened: a column of X, or dates or numbers that the model never sees.
        Every figure is then backtested for the next period. By default it is the column
        or index of dates, or of years, with the latest median. False says that there is none.

    Returns
    -------
    Comparison
        Print it, or ask for a ``difference``.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from cbound_sklearn import CBoundMajorityVote, compare
    >>> X, y = load_digits(return_X_y=True)
    >>> found = compare({"vote": CBoundMajorityVote(), "bayes": GaussianNB()}, X, y, random_state=0)
    >>> low, high = found.difference("vote", "bayes")
    >>> high < 0
    True
    """
    is_valid = isinstance(models, Mapping) and all(isinstance(name, str) for name in models)
    allowed = f"a dict from names to classifiers, with 2 to {_MOST_MODELS} of them"
    require(is_valid and 1 < len(models) <= _MOST_MODELS, "models", models, allowed)
    for name, each in models.items():
        require_classifier(each, f"models[{name!r}]", fitted=ends_frozen(each))
        warn_if_fitted(each, f"models[{name!r}]")

    require_option("metric", metric, COMPARED)
    if (metric == COST) != (cost is not None):
        raise ValueError("metric='cost' and a matrix in cost= go together: pass both or neither.")
    delta = check_delta(delta)
    seed = draw_seed(random_state)
    X, y, groups, time = in_memory_with_time(X, y, groups, time=time)
    fitted = {}
    outcomes = {}
    with gathering() as notes:
        data = Data.check(X, y, None, groups, documents=True, tensors=True)
        size = _count_bound(models, data, check_size(certification_size))
        own_delta = delta * _CERTIFICATES_SHARE / len(models)
        options: dict[str, Any] = {
            "metrics": [metric] if metric in METRICS else [],
            "cost": cost,
            "delta": own_delta,
            "random_state": seed,
        }
        wrappers = {n: CertifiedClassifier(on_all_rows(m), **options) for n, m in models.items()}
        classes = _all_classes(models, data)
        fits = {}
        for name, model in wrappers.items():
            setup = WrappedSetup.check(model, model.estimator, classes)
            setup = replace(setup, size=size, has_class_claims=False)
            around = Surroundings.within(model)
            source = TrainingData.of(data, setup.classes).with_time(time, around)
            fits[name] = WrappedFit(setup, source, model._arguments(None, groups, None, {}), around)
        backtests = _shared_backtests(list(fits.values()))
        for name, fit in fits.items():
            rule, outcomes[name] = fit.run(backtests)
            fitted[name] = wrappers[name]._install(rule, data)

    announce(notes)
    for model in fitted.values():
        warn_if_withheld(model.certificate_)
    pairs = list(permutations(models, 2))
    limits = {}
    pair_delta = delta * (1 - _CERTIFICATES_SHARE) / len(pairs)
    first = next(iter(fits.values()))
    differences = Differences(metric, first.setup.costs, first.labelled_rows, delta)
    for a, b in pairs:
        share = min(fitted[name].certificate_._budget(pair_delta) for name in (a, b))
        limits[a, b] = differences.at_most(outcomes[a], outcomes[b], share)
    return Comparison(fitted, limits, delta, metric)


def _all_classes(models: Mapping[str, Any], data: Data) -> Array:
    """A frozen model may know a class that y lacks. Then every model must count it."""
    classes = distinct_labels(data.y)
    for model in filter(ends_frozen, models.values()):
        known = as_labels(model.classes_, classes).tolist()
        classes = with_known_classes(classes, known, "estimator")
    return classes


def _shared_backtests(fits: list[WrappedFit]) -> Backtests:
    """Differences need the same scored rows. A column is categorical if any model says so."""
    around = Surroundings(
        is_time_series=any(fit.surroundings.is_time_series for fit in fits),
        categories=[setting for fit in fits for setting in fit.surroundings.categories],
    )
    held_out = replace(fits[0].held_out, surroundings=around)
    has_twin = not all(fit.is_frozen for fit in fits)
    planned = Backtests.plan(held_out, fits[0].setup.seed, has_twin=has_twin)
    return replace(planned, trials=[each for each in planned.trials if each.kind != OWN_PERIODS])


def _count_bound(models: Mapping[str, Any], data: Data, size: str | float) -> float:
    """Return a `certification_size` that gives every model the same bound rows."""
    n_units = number_units(data.groups, len(data.y))[1]
    if isinstance(size, str) and all(isinstance(each, FrozenEstimator) for each in models.values()):
        return 1.0
    share = size if isinstance(size, float) else 1 / 3
    n_bound = count_bound_rows(share, size, Sizes(n_units, 2))
    if not n_bound:
        raise ValueError(f"{n_units} rows or groups are too few to set any aside. It takes 30.")
    return n_bound
