"""Fit several classifiers on one split, and state their certificates and differences together."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._certificates._backtests import Backtests
from .._certificates._backtests._trial import OWN_PERIODS, TIME, drift_delta
from .._certificates._certifier import warn_if_withheld
from .._certificates._guards._held_out import Surroundings
from .._certificates._rates import design_effect, difference_at_most, drift_between
from .._data._dask import in_memory_with_time
from .._data._frames import announce, gathering
from .._data._inputs import Data, distinct_labels, number_units
from .._fit._plan import Sizes, count_bound_rows
from .._fit._settings import check_size
from .._fit._voting import TrainingData, draw_seed
from .._fit._wrapped import Outcomes, WrappedFit, WrappedSetup
from .._report._comparison import Comparison
from .._utils import Table, check_delta, require
from .._voters._introspection import (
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
    certification_size: str | float = "auto",
    time: Any = None,
) -> Comparison:
    """Prove which of several classifiers errs less, and by how much.

    It sets bound rows aside once, fits each model on the others, and compares their mistakes row by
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
    delta, seed = check_delta(delta), draw_seed(random_state)
    X, y, groups, time = in_memory_with_time(X, y, groups, time=time)
    fitted, outcomes = {}, {}
    with gathering() as notes:
        data = Data.check(X, y, None, groups, documents=True, tensors=True)
        size = _count_bound(models, data, check_size(certification_size))
        own_delta = delta * _CERTIFICATES_SHARE / len(models)
        options: dict[str, Any] = {"metrics": [], "delta": own_delta, "random_state": seed}
        wrappers = {n: CertifiedClassifier(on_all_rows(m), **options) for n, m in models.items()}
        fits = {}
        for name, model in wrappers.items():
            setup = WrappedSetup.check(model, model.estimator, distinct_labels(data.y))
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
    pairs, limits = list(permutations(models, 2)), {}
    pair_delta = delta * (1 - _CERTIFICATES_SHARE) / len(pairs)
    for a, b in pairs:
        share = min(fitted[name].certificate_._budget(pair_delta) for name in (a, b))
        limits[a, b] = _at_most(outcomes[a], outcomes[b], share, delta)
    return Comparison(fitted, limits, delta)


def _shared_backtests(fits: list[WrappedFit]) -> Backtests:
    """Differences need the same scored rows. A column is a category if any model says so."""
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
    if not (
        n_bound := count_bound_rows(
            size if isinstance(size, float) else 1 / 3, size, Sizes(n_units, 2)
        )
    ):
        raise ValueError(f"{n_units} rows or groups are too few to set any aside. It takes 30.")
    return n_bound


def _at_most(first: list[Outcomes], second: list[Outcomes], delta: float, stated: float) -> float:
    """Bound the first's error minus the second's on every sample. `stated` is the undivided δ."""
    if not delta:
        return 1.0
    found = (_on_a_sample(*pair, delta, stated) for pair in zip(first, second, strict=True))
    return float(np.clip(max(found), -1, 1))


def _on_a_sample(first: Outcomes, second: Outcomes, delta: float, stated: float) -> float:
    most = difference_at_most(first.is_wrong, second.is_wrong, first.units, delta)
    if (blocks := first.trial.blocks) is None:
        return most
    differences = 1.0 * first.is_wrong - second.is_wrong
    mean = float(np.average(differences, weights=first.units.masses))
    spread = np.bincount(blocks, differences), np.bincount(blocks), float(differences.var())
    if first.trial.kind == TIME:
        drift = drift_between(*spread, drift_delta(stated, has_twin=first.trial.fitted is not None))
        return mean + math.hypot(most - mean, drift)
    return mean + (most - mean) * math.sqrt(design_effect(*spread, stated))
