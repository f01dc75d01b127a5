"""Certificates for whole models: Pipelines, searches, and any classifier given fresh rows."""

from typing import Any

import numpy as np

from .._certificates import _wording as wording
from .._certificates._certificate import Certificate
from .._certificates._certifier import issue
from .._certificates._costs import Costs
from .._certificates._details import Details
from .._certificates._holdout import Holdout, HoldoutEvidence
from .._data._doubts import announce_doubts
from .._data._tables import is_dask
from .._model._owner import Owner
from .._utils import Table, check_delta, require_integer
from .._voters._training import innermost
from ._fresh_rows import measure
from ._restate import Wanted, restate


def certify(
    model: Any,
    X: Table | None = None,
    y: Any = None,
    *,
    delta: float | None = None,
    groups: Any = None,
    n_candidates: int | None = None,
    per_class: bool = False,
    cost: Any = None,
    subgroups: Any = None,
) -> Certificate:
    """Certify the error rate of a fitted model and, with it, recall, precision and cost.

    With X and y, any classifier is certified on those fresh rows. Without them, the model must be a
    `CertifiedClassifier`, a `CBoundMajorityVote`, or a Pipeline or search that ends in the latter.
    Its own certificate is then restated from the counts that it kept of its bound rows, with any
    choice among candidates paid for. The claims of one call hold together: choose them beforehand.

    Parameters
    ----------
    model : fitted classifier, Pipeline or search
        The model whose `predict` is certified.
    X : array-like, sparse matrix, data frame or Dask collection, default=None
        Rows that had no part in fitting or choosing the model.
    y : array-like of shape (n_rows,), default=None
        Their labels.
    delta : float, default=None
        The probability that the certificate is false. By default the model's own, else 0.05.
    groups : array-like of shape (n_rows,), default=None
        Marks rows of X that are not independent. The certificate then counts groups.
    n_candidates : int, default=None
        How many models could have been chosen by looking at the rows that certify this one.
        Without X it is counted for scikit-learn's searches, and may only be raised; for an
        adaptive search, give the size of the whole space.
    per_class : bool, default=False
        Also bound each class's recall and precision from below.
    cost : array-like of shape (n_classes, n_classes), default=None
        Also bound the mean cost. ``cost[i][j]`` is that of predicting ``classes_[j]`` for a row of
        ``classes_[i]``.
    subgroups : str, int or array-like of shape (n_rows,), default=None
        Repeat the claims for each value of this column of X. With fresh rows it may also be the
        values themselves. Without them, the model must have kept counts for it: it does for
        columns of up to 20 values, in a fit in memory on up to 100 columns and 10 classes.

    Returns
    -------
    Certificate
        The guarantee and its assumptions.

    Raises
    ------
    ValueError
        If, without X, an earlier step or the way a search was run voids the guarantee.

    Warns
    -----
    UserWarning
        If the rows seem to be training rows, copies or related, or a prediction depends on the
        other rows in its batch. The certificate then opens with the same warning.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from cbound_sklearn import certify
    >>> X, y = load_iris(return_X_y=True)
    >>> model = GaussianNB().fit(X[::2], y[::2])
    >>> round(certify(model, X[1::2], y[1::2]).bound, 3)
    0.1
    """
    if delta is not None:
        check_delta(delta)
    if n_candidates is not None:
        require_integer("n_candidates", n_candidates, 1)
    wanted = Wanted(per_class, cost, subgroups)
    if X is None and y is None:
        if groups is not None:
            raise ValueError(
                "groups describes fresh rows: pass X and y too, or pass the groups to the fit of "
                "CertifiedClassifier."
            )
        return restate(model, delta, n_candidates, wanted)
    if X is None or y is None:
        raise ValueError("Pass both X and y to certify on fresh rows, or neither.")
    if is_dask(X) and (groups is not None or subgroups is not None):
        raise ValueError(
            "groups and subgroups cannot be combined with a Dask collection: load the rows into "
            "memory, as CertifiedClassifier does."
        )
    if groups is not None and subgroups is not None:
        raise ValueError(
            "With groups, the subgroups must be listed from other rows than those that certify "
            "them. CertifiedClassifier(FrozenEstimator(model), subgroups=...) does that."
        )
    return _on_fresh_rows(model, X, y, groups, delta, n_candidates or 1, wanted)


def _on_fresh_rows(
    model: Any,
    X: Table,
    y: Any,
    groups: Any,
    delta: float | None,
    n_candidates: int,
    wanted: Wanted,
) -> Certificate:
    if (wanted.per_class or wanted.cost is not None) and not hasattr(model, "classes_"):
        raise ValueError("per_class and cost need the model's classes_.")
    classes = np.asarray(getattr(model, "classes_", []))
    costs = None if wanted.cost is None else Costs.check(wanted.cost, classes)
    confusion, breakdown, doubts = measure(model, X, y, groups, wanted.subgroups)
    if costs and (unknown := confusion.labels[len(classes) :]):
        raise ValueError(f"y holds the labels {unknown[:5]}, which have no cost: not in classes_.")
    announce_doubts(doubts)
    last = innermost(model)
    return issue(
        {Holdout.name: HoldoutEvidence.of(confusion)},
        [Holdout.name],
        delta or (float(last.delta) if isinstance(last, Owner) else 0.05),
        [wording.ROWS if groups is None else wording.GROUPS, wording.FRESH],
        doubts,
        n_candidates=n_candidates,
        details=Details.of(confusion, len(classes) * bool(wanted.per_class), costs, breakdown),
    )
