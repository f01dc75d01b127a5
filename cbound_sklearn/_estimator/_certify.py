"""Certificates for whole models: Pipelines, searches, and any classifier given fresh rows."""

from typing import Any

import numpy as np

from .._certificates import _wording as wording
from .._certificates._certificate import Certificate
from .._certificates._holdout import Holdout, HoldoutEvidence
from .._certificates._statement import issue
from .._data._inputs import check_groups, check_target, distinct_labels, encode_labels
from .._data._pairing import compute_on_each, in_memory
from .._data._tables import is_dask
from .._fit._split import unit_shares
from .._utils import Array, Table, check_delta, require_integer
from .._voters._training import as_labels, final_step, unfreeze, warn_if_trained_on
from ._classifier import CBoundMajorityVote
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
    evidence, classes = _measure(model, X, y, groups, per_class)
    assumptions = [wording.ROWS if groups is None else wording.GROUPS, wording.FRESH]
    return issue(
        {Holdout.name: evidence},
        [Holdout.name],
        delta or _own_delta(model),
        assumptions,
        n_candidates=n_candidates or 1,
        classes=classes,
    )


def _own_delta(model: Any) -> float:
    thawed = unfreeze(model)[0]
    if (inner := final_step(getattr(thawed, "best_estimator_", thawed))) is not model:
        return _own_delta(inner)
    return float(model.delta) if isinstance(model, CBoundMajorityVote) else 0.05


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
    assumptions = [text for text in own.assumptions if text not in wording.UNWRAPPED]
    return issue(
        vote.evidence,
        own.methods,
        delta or own.delta,
        [*assumptions, *[wording.FROZEN_STEPS] * found.has_frozen_steps, wording.NOTHING_ELSE],
        vote.remarks,
        n_candidates=n_candidates or found.n_candidates or 1,
        n_calls=own.n_calls,
    )


def _outcomes(model: Any, X: Table, y: Any) -> tuple[Array, Array, Array]:
    """Return the labels that occur, and the codes among them of the truth and the prediction."""
    predicted = np.asarray(model.predict(X))
    if predicted.ndim != 1 and predicted.shape[1:] != (1,):
        raise ValueError(f"predict must give one label a row; it gave the shape {predicted.shape}.")
    truth = check_target(y, len(predicted))
    predicted = check_target(as_labels(predicted.ravel(), truth), len(predicted))
    labels = _union(distinct_labels(truth).tolist(), distinct_labels(predicted).tolist())
    return labels, encode_labels(truth, labels), encode_labels(predicted, labels)


def _union(some: list[Any], others: list[Any]) -> Array:
    if len({isinstance(label, str) for label in (*some, *others)}) > 1:
        raise ValueError(
            f"The labels {some[:5]} and the model's, {others[:5]}, are of different types."
        )
    return np.array(sorted({*some, *others}))


def _class_counts(labels: Array, truth: Array, predicted: Array) -> dict[Any, Array]:
    """Return how often each label is true, predicted, and both."""
    counts = [
        np.bincount(codes, minlength=len(labels))
        for codes in (truth, predicted, truth[truth == predicted])
    ]
    return dict(zip(labels.tolist(), np.transpose(counts), strict=True))


def _partition_counts(model: Any, X: Table, y: Any) -> dict[Any, Array]:
    return _class_counts(*_outcomes(model, X, y))


def _measure(
    model: Any, X: Table, y: Any, groups: Any, per_class: bool
) -> tuple[HoldoutEvidence, list[dict[str, Any]]]:
    if is_dask(X):
        parts = compute_on_each(_partition_counts, model, X, y)
    else:
        labels, truth, predicted = _outcomes(model, *in_memory(X, y))
        parts = [_class_counts(labels, truth, predicted)]
    totals = np.zeros(3, dtype=np.int64) + sum(counts for part in parts for counts in part.values())
    n_rows, _, n_right = totals.tolist()
    if not n_rows:
        raise ValueError("X has no rows to certify on.")
    warn_if_trained_on(model, n_rows)
    evidence = HoldoutEvidence(n_rows, False, 1 - n_right / n_rows)
    if groups is not None:
        codes = check_groups(groups, n_rows)
        error = min(float(unit_shares(n_rows, codes) @ (truth != predicted)), 1.0)
        evidence = HoldoutEvidence(len(np.unique(np.asarray(codes))), True, error)
    if per_class and not hasattr(model, "classes_"):
        raise ValueError("per_class needs the model's classes_, to divide delta among them.")
    classes, keys = [], ("label", "n_actual", "n_predicted", "n_right")
    for label in np.asarray(model.classes_).tolist() if per_class else []:
        counts = np.zeros(3, dtype=np.int64) + sum(part.get(label, 0) for part in parts)
        classes.append(dict(zip(keys, [label, *counts.tolist()], strict=True)))
    return evidence, classes
