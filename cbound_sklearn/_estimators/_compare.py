"""Fit several classifiers on one split, and state their certificates and differences together."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._certificates._certifier import warn_if_withheld
from .._certificates._guards._held_out import Surroundings
from .._certificates._rates import difference_at_most
from .._data._dask import in_memory
from .._data._frames import announce, gathering
from .._data._inputs import Data, distinct_labels, number_units
from .._fit._plan import Sizes, count_bound_rows, holds_out_unasked
from .._fit._settings import check_size
from .._fit._voting import draw_seed
from .._fit._wrapped import Outcomes, WrappedSetup, fit_wrapped
from .._report._comparison import Comparison
from .._utils import Table, check_delta, require
from .._voters._introspection import (
    copy_of,
    ends_frozen,
    final_step,
    require_classifier,
    warn_if_fitted,
)
from ._certified import CertifiedClassifier
from ._classifier import CBoundMajorityVote

_MOST_MODELS = 100
# Of δ. The differences are what was asked for, and take the rest.
_CERTIFICATES_SHARE = 0.25


def compare(
    models: Mapping[str, Any],
    X: Table,
    y: Any,
    groups: Any = None,
    delta: float = 0.05,
    random_state: Any = None,
    *,
    certification_size: str | float = "auto",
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
    random_state : int, RandomState or None, default=None
        Seeds the split, and models that have no seed of their own.
    certification_size : "auto", float or int, default="auto"
        The share or number of bound rows (of groups, if there are any). "auto" is a third, or all
        if every model is frozen, and at most 30,000.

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
    X, y, groups = in_memory(X, y, groups)
    fitted, outcomes = {}, {}
    with gathering() as notes:
        data = Data.check(X, y, None, groups, documents=True, tensors=True)
        size = _count_bound(models, data, check_size(certification_size))
        own_delta = delta * _CERTIFICATES_SHARE / len(models)
        options: dict[str, Any] = {"delta": own_delta, "random_state": seed}
        wrappers = {n: CertifiedClassifier(_on_all_rows(m), **options) for n, m in models.items()}
        setups = [
            WrappedSetup.check(m, m.estimator, distinct_labels(data.y)) for m in wrappers.values()
        ]
        for (name, model), setup in zip(wrappers.items(), setups, strict=True):
            setup = replace(setup, size=size, has_class_claims=False)
            arguments = model._arguments(None, groups, None, {})
            rule, outcomes[name] = fit_wrapped(setup, data, arguments, Surroundings.within(model))
            fitted[name] = model._install(rule, data)
    announce(notes)
    for model in fitted.values():
        warn_if_withheld(model.certificate_)
    pairs, limits = list(permutations(models, 2)), {}
    pair_delta = delta * (1 - _CERTIFICATES_SHARE) / len(pairs)
    for a, b in pairs:
        share = min(fitted[name].certificate_._budget(pair_delta) for name in (a, b))
        limits[a, b] = _at_most(outcomes[a], outcomes[b], share)
    return Comparison(fitted, limits, delta)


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


def _on_all_rows(model: Any) -> Any:
    """A vote's own holdout would only take rows from it that the other models have."""
    vote = final_step(model)
    if isinstance(vote, CBoundMajorityVote) and holds_out_unasked(
        vote.objective, vote.certification
    ):
        final_step(model := copy_of(model)).set_params(certification=None)
    return model


def _at_most(first: Outcomes, second: Outcomes, delta: float) -> float:
    """Where rows were copied, it must hold on the distinct ones too."""
    if not delta:
        return 1.0
    found = (
        difference_at_most(first.is_wrong[rows], second.is_wrong[rows], first.units, delta)
        for rows in [*first.samples, *second.samples[1:]]
    )
    return float(np.clip(max(found), -1, 1))
