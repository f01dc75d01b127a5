"""Certificates for whole models: Pipelines, searches, and any classifier given fresh rows."""

from typing import Any

from .._certificates import _wording as wording
from .._certificates._certificate import Certificate
from .._certificates._holdout import Holdout
from .._certificates._statement import issue
from .._data._doubts import announce_doubts
from .._data._tables import is_dask
from .._utils import Table, check_delta, require_integer
from ._classifier import CBoundMajorityVote
from ._fresh_rows import innermost, measure
from ._wrappers import find_vote


def certify(
    model: Any,
    X: Table | None = None,
    y: Any = None,
    *,
    delta: float | None = None,
    groups: Any = None,
    n_candidates: int | None = None,
    per_class: bool = False,
) -> Certificate:
    """Certify the error rate of a fitted model.

    With X and y, any classifier gets the exact binomial bound from those fresh rows. Without them,
    the model must be a `CBoundMajorityVote`, or a Pipeline or search that ends in one: its own
    certificate is restated with the choice among candidates paid for.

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
        Also bound each class's recall and precision from below. All the bounds hold together.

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
    if X is None and y is None:
        if per_class or groups is not None:
            raise ValueError("per_class and groups describe fresh rows: pass X and y too.")
        return _restate(model, delta, n_candidates)
    if X is None or y is None:
        raise ValueError("Pass both X and y to certify on fresh rows, or neither.")
    if groups is not None and (per_class or is_dask(X)):
        raise ValueError("groups cannot be combined with per_class or with a Dask collection.")
    evidence, classes, doubts = measure(model, X, y, groups, per_class)
    announce_doubts(doubts)
    assumptions = [wording.ROWS if groups is None else wording.GROUPS, wording.FRESH]
    return issue(
        {Holdout.name: evidence},
        [Holdout.name],
        delta or _own_delta(model),
        assumptions,
        doubts,
        n_candidates=n_candidates or 1,
        classes=classes,
    )


def _own_delta(model: Any) -> float:
    return float(last.delta) if isinstance(last := innermost(model), CBoundMajorityVote) else 0.05


def _restate(wrapper: Any, delta: float | None, n_candidates: int | None) -> Certificate:
    found = find_vote(wrapper)
    vote, own = found.model._fitted(), found.model._certificate()
    if found.searches_delta and delta is None:
        raise ValueError(
            "The search chose delta too, which voids it: pass certify one chosen beforehand."
        )
    if found.n_candidates is None and n_candidates is None:
        raise ValueError(
            "This search may have picked its candidates by their scores, so any setting in its "
            "space could have won. Pass the size of that space as n_candidates, or use "
            "certify(model, X, y) on fresh rows."
        )
    if n_candidates is not None and n_candidates < (found.n_candidates or 1):
        raise ValueError(
            f"n_candidates={n_candidates} is below the {found.n_candidates} that the search tried."
        )
    announce_doubts(vote.remarks)
    assumptions = [text for text in own.assumptions if text not in wording.UNWRAPPED]
    return issue(
        vote.evidence,
        own.methods,
        delta or own.delta,
        [*assumptions, *found.assumptions, wording.NOTHING_ELSE],
        vote.remarks,
        n_candidates=n_candidates or found.n_candidates or 1,
        n_calls=own.n_calls,
    )
