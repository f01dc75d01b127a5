"""How often a certificate is false next period and for new customers, and what backtests cost.

A bound is *clearly false* if the one-sided 99% lower limit of the later error is above it.
"""

import time
import warnings
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from benchmarks import suite
from benchmarks.data.real_futures import CALENDAR, DATED, NAMED_TIME, PANELS, dated, panel
from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote, CertifiedClassifier, Trees, certify
from cbound_sklearn._certificates._backtests import Backtests
from cbound_sklearn._data._notes import gathering

MODELS = "stumps", "`Trees()`", "a wrapped forest"
# The rows of so many sixths are the past.
SIXTHS = 3, 4, 5
RECALL = 0.9


def as_days(dates):
    return dates.astype("datetime64[s]").astype("int64") / 86_400


def forest():
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    columns = make_column_transformer(
        (encoder, make_column_selector(dtype_exclude=["number", "bool", "datetime"])),
        (FunctionTransformer(as_days), make_column_selector(dtype_include="datetime")),
        remainder="passthrough",
    )
    return make_pipeline(columns, RandomForestClassifier(50, min_samples_leaf=2))


def make(model, seed, **target):
    if model == MODELS[2]:
        return CertifiedClassifier(forest(), random_state=seed, **target)
    voters = Trees() if model == MODELS[1] else None
    if not target:
        return CBoundMajorityVote(voters, random_state=seed)
    vote = CBoundMajorityVote(voters, certification=None)
    return CertifiedClassifier(vote, random_state=seed, **target)


def predict(model, X):
    with gathering():  # later rows have new levels, and must be scored all the same
        return model.predict(X)


def least(is_wrong, units=None):
    """Return the one-sided 99% lower limit of a rate, with rows clustered by any units."""
    if units is None:
        n_wrong = is_wrong.sum()
        return stats.beta.ppf(0.01, n_wrong, len(is_wrong) - n_wrong + 1) if n_wrong else 0.0
    residuals = pd.Series(is_wrong - is_wrong.mean()).groupby(np.asarray(units)).sum()
    n_units = len(residuals)
    error = np.sqrt(np.square(residuals).sum() * n_units / (n_units - 1)) / len(is_wrong)
    return is_wrong.mean() - stats.t.ppf(0.99, n_units - 1) * error


def judged(certificate, is_wrong, units=None):
    return {
        "withheld": bool(certificate.withheld),
        "false": least(is_wrong, units) > certificate.bound,
        "proved false": least(is_wrong, units) > certificate.proved_bound,
        "excess": np.nan if certificate.withheld else certificate.bound - is_wrong.mean(),
    }


def past_and_next(name, sixths):
    """Return the earlier rows in a random order, and those of the next sixth."""
    X, y = dated(name)
    now, later = len(y) * sixths // 6, len(y) * (sixths + 1) // 6
    past = np.random.default_rng(sixths).permutation(now)
    return X.iloc[past].reset_index(drop=True), y[past], X.iloc[now:later], y[now:later]


def false_about_classes(model, predicted, y):
    """Say of each class's recall and precision whether it is clearly below its claim."""
    certificate = certify(model, per_class=True)
    return [
        least(predicted[concerned == label] != y[concerned == label]) > 1 - claimed
        for concerned, claims in ((y, certificate.recall), (predicted, certificate.precision))
        for label, claimed in claims.items()
    ]


def false_metrics(model, X, y, units=None):
    """Say of the AUC and the Brier score whether they are clearly worse than certified.

    Their limits are from the spread of 200 resamples of the rows, or of any units.
    """
    certificate = certify(model, metrics=["auc", "brier"])
    with gathering():
        chances = model.predict_proba(X)
    is_class = y[:, None] == model.classes_
    is_binary = len(model.classes_) == 2
    squares = np.square(chances - is_class).sum(axis=1) / (1 + is_binary)
    claimed = {1: certificate.auc} if is_binary else dict(enumerate(certificate.auc.values()))
    ids = np.arange(len(y)) if units is None else pd.factorize(np.asarray(units))[0]
    resamples = np.random.default_rng(0).poisson(size=(200, ids.max() + 1))[:, ids]

    def is_clearly_above(measure, limit):
        spread = np.nanstd([measure(weights) for weights in resamples])
        return measure(np.ones(len(y))) - stats.norm.ppf(0.99) * spread > limit

    def misranked(code, weights):
        return 1 - roc_auc_score(is_class[:, code], chances[:, code], sample_weight=weights)

    aucs = [is_clearly_above(partial(misranked, code), 1 - auc) for code, auc in claimed.items()]
    brier = is_clearly_above(
        lambda weights: np.average(squares, weights=weights), certificate.brier
    )
    excess = [1 - misranked(code, None) - auc for code, auc in claimed.items()]
    return {"AUC false": np.mean(aucs), "Brier false": brier, "AUC excess": np.mean(excess)}


def next_period(name, sixths, model):
    X, y, X_next, y_next = past_and_next(name, sixths)
    options = {"time": NAMED_TIME.get(name)}
    fitted = make(model, sixths).fit(X, y, **options)
    predicted = predict(fitted, X_next)
    found = judged(fitted.certificate_, predicted != y_next)
    found["classes false"] = np.mean(false_about_classes(fitted, predicted, y_next))
    found |= false_metrics(fitted, X_next, y_next)

    event = pd.Series(y).value_counts().idxmin()
    fitted = make(model, sixths, target="recall", level=RECALL, pos_label=event)
    is_met = fitted.fit(X, y, **options).certificate_.target_met
    is_missed = predict(fitted, X_next[y_next == event]) != event
    found |= {"met": is_met, "missed": is_met and least(is_missed) > 1 - RECALL}
    found["recall"] = 1 - is_missed.mean()

    order = np.random.default_rng(0).permutation(len(y))
    for column in X.columns.intersection([DATED[name].along, *CALENDAR]):
        X[column] = X[column].to_numpy()[order]
    certificate = make(model, sixths).fit(X, y, **options).certificate_
    along_time = [each.bound for each in certificate.backtests if each.kind == "time"]
    return found | {
        "rise": certificate.bound - certificate.proved_bound,
        "rise along time": max([certificate.proved_bound, *along_time]) - certificate.proved_bound,
    }


def latest_period(name, sixths, model):
    """Fit on all but the latest sixth of the past, and certify on that."""
    X, y, X_latest, y_latest = past_and_next(name, sixths - 1)
    X_next, y_next = past_and_next(name, sixths)[2:]
    options = {"time": NAMED_TIME.get(name)}
    fitted = make(model, sixths).fit(X, y, **options)
    with gathering():
        certificate = certify(fitted, X_latest, y_latest, **options)
    return judged(certificate, predict(fitted, X_next) != y_next)


def new_units(name, as_text, seed, model):
    X, y = panel(name, as_text=as_text)
    units, rng = X[PANELS[name].along], np.random.default_rng(seed)
    is_new = units.isin(rng.permutation(units.unique())[: units.nunique() // 3]).to_numpy()
    known = rng.permutation(np.flatnonzero(~is_new))
    fitted = make(model, seed).fit(X.iloc[known], y[known])
    certificate = fitted.certificate_
    found = judged(certificate, predict(fitted, X[is_new]) != y[is_new], units[is_new])
    found |= false_metrics(fitted, X[is_new], y[is_new], units[is_new])
    return found | {"key": PANELS[name].along in [each.column for each in certificate.backtests]}


def on_a_suite(name, seed, as_read, model):
    """Return how far the bound is above that of the bound rows alone."""
    certificate = make(model, seed).fit(*suite.load(name, as_read=as_read)).certificate_
    n_rows = certificate.n_samples
    n_wrong = round(certificate.inputs["error"] * n_rows)
    alone = stats.beta.isf(certificate.delta, n_wrong + 1, n_rows - n_wrong)
    return {"rise": certificate.bound - alone, "tested": bool(certificate.backtests)}


def run(measure, *choices):
    def quietly(case):
        with warnings.catch_warnings(action="ignore"):
            return {"table": case[0], "model": case[-1], "case": case} | measure(*case)

    cases = [*product(*choices)]
    results = Parallel(-1, return_as="generator", batch_size=1)(map(delayed(quietly), cases))
    return pd.DataFrame(with_progress(results, len(cases), measure.__name__))


def seconds(model, X, y, **options):
    """Return the least of three times, with and without backtests."""

    def once():
        start = time.perf_counter()
        make(model, 0).fit(X, y, **options)
        return time.perf_counter() - start

    def without():
        with patch.object(Backtests, "plan", lambda *_, **__: Backtests()):
            return once()

    with warnings.catch_warnings(action="ignore"):
        return np.min([[once(), without()] for _ in range(2 if model == MODELS[2] else 3)], axis=0)


def slowdowns():
    tables = {
        "dated tables": [(*past_and_next(n, 5)[:2], NAMED_TIME.get(n)) for n in DATED],
        "panels": [(*panel(name, as_text=True), None) for name in PANELS],
    }
    rows = []
    for label, listed in tables.items():
        rows.append([label])
        for model in MODELS:
            ratios = [np.divide(*seconds(model, X, y, time=named)) for X, y, named in listed]
            rows[-1].append(f"{stats.gmean(ratios):.1f} ({max(ratios):.1f})")
    publish("backtests_time", ["time with backtests over time without", *MODELS], rows)


def line(label, found, column, form):
    by_model = found.groupby("model")[column].mean()
    cells = [form(by_model[model]) if model in by_model else "" for model in MODELS]
    return [label, *cells, form(found[column].mean())]


def share(value):
    return f"{value:.1%}"


def points(value):
    return f"{100 * value:.1f}"


def main():
    dated("Guns"), suite.load("wine")  # fetch once, before the workers start
    later = run(next_period, DATED, SIXTHS, MODELS)
    fresh = run(latest_period, DATED, SIXTHS, MODELS)
    units = run(new_units, PANELS, (False, True), range(2), MODELS)
    names = [*suite.TWO_CLASS, *suite.MULTICLASS, *suite.MESSY]
    honest = run(on_a_suite, names, range(3), (False, True), MODELS[:2])
    rows = [
        line(f"**Next period**, {len(later)} fits: clearly false", later, "false", share),
        line("`proved_bound` alone would be", later, "proved false", share),
        line("withheld", later, "withheld", share),
        line("points above the later error", later, "excess", points),
        line("claims of recall or precision that are clearly false", later, "classes false", share),
        line("the same of the AUC", later, "AUC false", share),
        line("and of the Brier score", later, "Brier false", share),
        line("points below the later AUC", later, "AUC excess", points),
        line(f"a recall of {RECALL} is certified", later, "met", share),
        line("and then clearly missed", later, "missed", share),
        line("the recall that was then reached", later, "recall", share),
        line("**`certify` on the latest sixth**: clearly false", fresh, "false", share),
        line("`proved_bound` alone would be", fresh, "proved false", share),
        line("points above the later error", fresh, "excess", points),
        line(f"**New units**, {len(units)} fits: clearly false", units, "false", share),
        line("`proved_bound` alone would be", units, "proved false", share),
        line("withheld", units, "withheld", share),
        line("points above their error", units, "excess", points),
        line("claims of the AUC that are clearly false", units, "AUC false", share),
        line("and of the Brier score", units, "Brier false", share),
        line("points below their AUC", units, "AUC excess", points),
        line("the true key was found", units, "key", share),
        line("**Points added** with the dates shuffled among the rows", later, "rise", points),
        line("of which by the backtest along time", later, "rise along time", points),
        line("on the three suites", honest, "rise", points),
        line("fits there that had a backtest", honest, "tested", share),
    ]
    publish("backtests", ["", *MODELS, "all"], rows)
    by_table = [
        [
            kind,
            name,
            len(own),
            own["false"].sum(),
            own["proved false"].sum(),
            points(own["excess"].mean()),
        ]
        for kind, found in (("next period", later), ("certify", fresh), ("new units", units))
        for name, own in found.groupby("table", sort=False)
    ]
    header = ["future", "table", "fits", "clearly false", "proved_bound false", "points above"]
    publish("backtests_by_table", header, by_table)
    slowdowns()
