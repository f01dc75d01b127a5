"""Certificates for whole models: Pipelines, searches, and any classifier given fresh rows."""

from collections.abc import Sequence
from typing import Any

from .._certificates._certificate import Certificate
from .._certificates._certifier import warn_if_withheld
from .._data._frames import is_dask
from .._utils._arrays import Table
from .._utils._checks import check_delta, require_integer
from ._fresh_rows import RequestedClaims, on_fresh_rows
from ._restating import restate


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
    metrics: Sequence[str] | None = None,
    subgroups: Any = None,
    sensitive_features: Any = None,
    pos_label: Any = None,
    time: Any = None,
) -> Certificate:
    """Certify the error rate of a fitted model and, with it, recall, AUC, cost and more.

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
    metrics : list of str, default=None
        Which of "auc", "f1", "brier" and "balanced_accuracy" to bound too. With more than two
        classes, the AUC and F1 are those of each class against the rest. By default they are those
        of the model's own certificate.
    subgroups : str, int or array-like of shape (n_rows,), default=None
        Repeat the claims for each value of this column of X. With fresh rows it may also be the
        values themselves. Without them, the model must have kept counts for it: it does for
        columns of up to 20 values, in a fit in memory on up to 100 columns and 10 classes.
    sensitive_features : array-like, data frame or dict of columns, default=None
        A protected attribute of each fresh row, which the model is not shown. The certificate then
        has ``gaps`` between its values. Several columns are crossed.
    pos_label : label, default=None
        The class whose F1 and gaps are stated. By default the model's own, or else the greater of
        two numbers. Labels that are text need one.
    time : label, array-like of shape (n_rows,) or False, default=None
        When each fresh row happened: a column of X, or dates or numbers that the model never sees.
        The certificate then has a backtest for the next period. By default it is the column
        or index of dates, or of years, with the latest median. False says that there is none.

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
        If the certificate is withheld, such as for rows that seem to be training rows.
        Its ``withheld`` then holds the same reason and cure.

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
    requested = RequestedClaims(
        per_class=per_class,
        cost=cost,
        subgroups=subgroups,
        sensitive=sensitive_features,
        pos_label=pos_label,
        metrics=metrics,
    )
    if X is None and y is None:
        about_rows = {"groups": groups, "sensitive_features": sensitive_features, "time": time}
        for name, given in about_rows.items():
            if given is not None:
                raise ValueError(
                    f"{name} describes fresh rows: pass X and y too, or pass the {name} to the fit "
                    "of CertifiedClassifier."
                )
        certificate = restate(model, delta, n_candidates, requested)
        warn_if_withheld(certificate)
        return certificate
    if X is None or y is None:
        raise ValueError("Pass both X and y to certify on fresh rows, or neither.")

    has_parts = subgroups is not None or sensitive_features is not None
    if is_dask(X) and (groups is not None or has_parts):
        raise ValueError(
            "sensitive_features, groups and subgroups cannot be combined with a Dask collection: "
            "load the rows into memory, as CertifiedClassifier does."
        )
    if groups is not None and has_parts:
        raise ValueError(
            "With groups, the subgroups must be listed from other rows than those that certify "
            "them. CertifiedClassifier(FrozenEstimator(model), subgroups=...) does that, and so "
            "does its fit with sensitive_features."
        )

    certificate = on_fresh_rows(
        model=model,
        X=X,
        y=y,
        groups=groups,
        time=time,
        delta=delta,
        n_candidates=n_candidates or 1,
        requested=requested,
    )
    warn_if_withheld(certificate)
    return certificate
