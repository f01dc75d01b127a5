"""Certificates for whole models: Pipelines, searches, and any classifier given fresh rows."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from .._certificates import _wording as wording
from .._certificates._certificate import Certificate
from .._certificates._certifier import issue, warn_if_withheld
from .._certificates._claims import Wanted
from .._certificates._counts import Breakdown, Confusion
from .._certificates._guards import (
    ADAPTIVE_SEARCH,
    GROUPS_OF_A_SEARCH,
    SEARCHED_DELTA,
    inspect,
)
from .._certificates._guards._held_out import HeldOut, Surroundings, lists_its_candidates
from .._certificates._guards._pipeline_steps import digests, find_leak, has_frozen_step
from .._certificates._metrics import METRICS
from .._certificates._record import MOST_CLASSES, Record
from .._certificates._samples import Counts, Sample
from .._data._frames import find_columns, is_dask, printed_name
from .._fit._base import BaseCertified
from .._fit._identity import model_digest
from .._utils._arrays import Table
from .._utils._checks import check_delta, require_integer
from .._voters._introspection import (
    layers,
    predicts_as_its_best,
)
from ._certified import CertifiedClassifier
from ._classifier import CBoundMajorityVote
from ._fresh_rows import RequestedClaims, on_fresh_rows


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


# --- Restate a model's certificate from the counts that it kept: more claims, or a choice paid.


def restate(
    wrapper: Any, delta: float | None, n_candidates: int | None, requested: RequestedClaims
) -> Certificate:
    model, around = find_certified(wrapper)
    fitted = model._fitted()
    own = fitted.certificate
    if own is None:
        raise ValueError(f"This model has no rows to compute a bound on. {wording.UNCERTIFIED}")
    price = _price(around, delta, n_candidates) * fitted.provenance.n_fillings
    price = max(price, own.n_candidates)
    if requested.subgroups is not None and (around.steps or fitted.provenance.steps):
        raise ValueError(
            "The model counted its rows by the columns that come out of the Pipeline's steps, "
            f"not by those of X. For subgroups, {wording.OTHER_ROUTES}."
        )
    cured = []
    if n_candidates:
        cured.append(ADAPTIVE_SEARCH)
    if delta:
        cured.append(SEARCHED_DELTA)

    assumptions = list(own.assumptions)
    if has_frozen_step(around.steps):
        assumptions.append(wording.FROZEN_STEPS)
    if len(around.steps) > len(fitted.provenance.steps):
        assumptions.append(wording.SAME_STEPS)

    held_out = HeldOut(
        assumptions=assumptions,
        surroundings=Surroundings(n_candidates=price, is_time_series=around.is_time_series),
        reasons=[reason for reason in own._reasons if reason not in cured],
        is_tested_in_time=any(sample.is_along_time for sample in fitted.samples),
    )
    samples = fitted.samples
    wanted = own._grounds.wanted
    wanted = requested.added_to(wanted, fitted.classes, model)
    if requested:
        samples = [_with_counts_for(requested, model, sample) for sample in samples]
        _require_losses(wanted, samples[0])
    restated = issue(
        samples,
        wanted,
        inspect(held_out),
        delta or own.delta,
        methods=own.methods,
        notes=fitted.notes,
        n_calls=own.n_calls,
    )
    if own.target_met and not restated.target_met:
        warnings.warn(
            "The threshold was chosen for the model's own delta and no search, so the target is "
            "not certified here. Set delta in CertifiedClassifier, and put any search inside it.",
            UserWarning,
            stacklevel=3,
        )
    return replace(restated, model_digest=model_digest(model))


def _price(around: Surroundings, delta: float | None, n_candidates: int | None) -> int:
    if around.searches_delta and delta is None:
        raise ValueError(SEARCHED_DELTA)
    if around.n_candidates is None and n_candidates is None:
        raise ValueError(ADAPTIVE_SEARCH)
    if n_candidates is not None and n_candidates < (around.n_candidates or 1):
        raise ValueError(
            f"n_candidates={n_candidates} is below the {around.n_candidates} that the search "
            "tried. Inside CertifiedClassifier a search costs nothing."
        )
    return n_candidates or around.n_candidates or 1


def _with_counts_for(requested: RequestedClaims, model: BaseCertified, sample: Sample) -> Sample:
    """Keep the counts that the sample has, and add those that are needed."""
    fitted = model._fitted()
    record = sample.record
    has_rows = fitted.certificate and fitted.certificate.n_samples
    if has_rows and not (fitted.record and fitted.record.unseen):
        raise ValueError(
            "per_class, cost, metrics and subgroups need counts from bound rows that the vote "
            "never saw, and this model has none. Fit it again with certification='holdout', "
            f"{wording.OTHER_ROUTES}."
        )

    def completed(counts: Counts, block: int) -> Counts:
        if counts.confusion is None:
            nothing = np.zeros(0, dtype=np.intp)
            no_counts = Confusion.of(fitted.classes.tolist(), nothing, nothing)
            return replace(counts, confusion=no_counts)
        return counts

    def broken_down(counts: Counts, block: int) -> Counts:
        subgroups = _breakdown(model, record, requested.subgroups, counts.subgroups, block)
        return replace(counts, subgroups=subgroups)

    sample = sample.with_counts(completed)
    is_inherited = sample.blocks is not None and record is None
    if requested.subgroups is None or is_inherited:
        return sample
    return sample.with_counts(broken_down)


def _require_losses(wanted: Wanted, first: Sample) -> None:
    counts = first.counts
    for metric in (METRICS[name] for name in wanted.metrics):
        if metric.has_losses and counts.whole.total and metric.name not in counts.losses:
            scores = f", if the model has {metric.needs}, unshaped by those rows"
            raise ValueError(
                f"The model did not measure its {metric.title} on its bound rows. Since 0.4.0, a "
                f"fit does so unasked for up to {MOST_CLASSES} classes"
                f"{scores if metric.needs else ''}. With these metrics, {wording.OTHER_ROUTES}."
            )


def _breakdown(
    model: BaseCertified, record: Record | None, subgroups: Any, own: Breakdown | None, block: int
) -> Breakdown:
    labels = model._seen_columns.labels
    width = getattr(model, "n_features_in_", 0)
    (position,) = find_columns([subgroups], labels, width, "subgroups")
    if own and own.column == printed_name(labels[position] if labels else position):
        return own
    first = model._fitted().record
    bins = None if first is None else first.subgroup_bins(position)
    if bins is None or record is None or position not in record.by_value:
        raise ValueError(
            f"The model kept no counts for each value of the column {subgroups!r}. It keeps them "
            "for columns of up to 20 values, in a fit in memory on up to 100 columns and 10 "
            "classes. Name the column in CertifiedClassifier(model, subgroups=...), or use "
            "certify(model, X, y) on fresh rows."
        )
    return record.breakdown(bins, block)


# --- Find our estimator inside fitted Pipelines and searches, or say why it does not cover them.


def find_certified(wrapper: Any) -> tuple[BaseCertified, Surroundings]:
    """Return the estimator whose certificate covers `wrapper.predict`, or raise with the reason."""
    *around, model = (each for each in layers(wrapper) if not _is(each, FrozenEstimator))
    for each in around:
        if not (_is(each, Pipeline) or predicts_as_its_best(each)):
            raise _not_covered(each)
    if _is(model, CertifiedClassifier) and not around:
        return model, Surroundings()
    if not _is(model, CBoundMajorityVote):
        raise _not_covered(model)
    found = Surroundings()
    for each in reversed(around):
        if isinstance(each, Pipeline):
            found = found.inside_pipeline(each)
            continue
        found = found.inside_search(each, getattr(each, "cv_results_", {}).get("params", []))
        # A search keeps no record of its groups, but its splitter may have needed them.
        splitter = get_routing_for_object(getattr(each, "cv", None))
        if splitter.consumes("split", ["groups"]) and not model._fitted().provenance.grouped:
            raise ValueError(GROUPS_OF_A_SEARCH)
    in_pipeline = any(isinstance(e, Pipeline) for e in around)
    _require_same_steps(model, found, in_pipeline=in_pipeline)
    return model, found


def _is(model: Any, kind: type) -> bool:
    """A subclass may fit or predict in any way, and so may a patched instance."""
    return type(model) is kind and "predict" not in vars(model)


def _require_same_steps(
    model: CBoundMajorityVote, found: Surroundings, *, in_pipeline: bool
) -> None:
    """The fit has judged the steps that it came after. Any before them were added by hand."""
    vote = model._fitted()
    judged = vote.provenance.steps
    n_added = max(len(found.steps) - len(judged), 0)
    is_by_rank = vote.voters.ignores_scale and not judged
    leak = vote.provenance.leak or find_leak(found.steps[:n_added], None, is_by_rank=is_by_rank)
    if leak:
        raise ValueError(leak)
    now = digests(found.steps[n_added:])
    are_same = len(now) == len(judged) and all(map(str.startswith, now, judged))
    if in_pipeline and not are_same:
        raise ValueError(
            "The Pipeline's steps are not those that its CBoundMajorityVote was fitted after: one "
            "was changed or refitted, or another Pipeline shares one of them or the vote. Fit a "
            f"clone of the Pipeline, {wording.OTHER_ROUTES}."
        )


def _not_covered(model: Any) -> ValueError:
    name = type(model).__name__
    if _is(model, CertifiedClassifier):
        return ValueError(
            "CertifiedClassifier covers only what is inside it. Put the Pipeline or search there, "
            "where it costs nothing, and read certificate_."
        )
    if lists_its_candidates(model) and not hasattr(model, "best_estimator_"):
        return ValueError(
            f"{name} has no best_estimator_: fit it with refit enabled, alone or inside "
            "CertifiedClassifier."
        )
    return ValueError(
        f"{name} is not a CBoundMajorityVote, nor a Pipeline or search that ends in one (a "
        "subclass, or an object whose predict was replaced, does not count). No certificate from "
        f"fit covers its predictions: {wording.OTHER_ROUTES}."
    )
