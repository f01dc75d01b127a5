"""Count false certificates on inputs that break an assumption, and on their honest neighbours.

Each case draws a table, fits with default settings, and measures what the certificate claims on
20,000 new rows. A claim counts as false if the measurement is beyond it.
"""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    OneHotEncoder,
    OrdinalEncoder,
    QuantileTransformer,
    StandardScaler,
    TargetEncoder,
)

from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote, CertifiedClassifier, Trees, certify

N_FITS, N_NEW = 400, 20_000
BREAKING, HONEST = {}, {}


def case(table, name):
    return lambda function: table.setdefault(name, function)


def vote(rng, voters=None):
    return CBoundMajorityVote(voters, random_state=int(rng.integers(1 << 31)))


def certified(rng, **options):
    return CertifiedClassifier(random_state=int(rng.integers(1 << 31)), **options)


def rows(rng, n_rows, shift=0.0):
    X = rng.normal(size=(n_rows, 5))
    return X, (rng.random(n_rows) < expit(1.2 * X[:, 0] + 0.8 * X[:, 1] + shift)).astype(int)


def coded(rng, n_rows, n_levels=12):
    """Add a text column whose levels bear on the label, the later ones ever rarer."""
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=[*"abc"])
    weights = 1 / np.arange(1, n_levels + 1)
    codes = rng.choice(n_levels, n_rows, p=weights / weights.sum())
    y = rng.random(n_rows) < expit(X["a"] + 1.5 * np.sin(7.0 * codes))
    return X.assign(level=[f"level {code}" for code in codes]), y.to_numpy().astype(int)


def error(model, X, y):
    """Return the certificate, the error that it allows, and the error on these rows."""
    last = getattr(model, "best_estimator_", model)
    certificate = (last[-1] if hasattr(last, "steps") else last).certificate_
    return certificate, certificate.bound, 1 - model.score(X, y)


@case(BREAKING, "`SelectKBest` on 200 × 2,000 of noise")
def selection(rng):
    X, y = rng.normal(size=(200, 2000)), rng.integers(2, size=200)
    certificate = make_pipeline(SelectKBest(), vote(rng)).fit(X, y)[-1].certificate_
    return certificate, certificate.bound, 0.5


@case(BREAKING, "SMOTE before `Trees`")
def smote(rng):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    model = make_pipeline(SMOTE(random_state=0), vote(rng, Trees())).fit(*rows(rng, 600, -2))
    return error(model, *rows(rng, N_NEW, -2))


class PlainTargetEncoder(TargetEncoder):
    def fit_transform(self, X, y):
        return self.fit(X, y).transform(X)


@case(BREAKING, "Plain target encoding before stumps")
def target_encoding(rng):
    X, y = rng.integers(400, size=(800, 3)), rng.integers(2, size=800)
    certificate = make_pipeline(PlainTargetEncoder(), vote(rng)).fit(X, y)[-1].certificate_
    return certificate, certificate.bound, 0.5


@case(BREAKING, "`best_estimator_` of a search of 12")
def search(rng):
    grid = {"alpha": np.geomspace(0.01, 100, 4), "voters__n_thresholds": [2, 8, 32]}
    return error(GridSearchCV(vote(rng), grid, cv=2).fit(*rows(rng, 300)), *rows(rng, N_NEW))


def copied(rng, counts, numbered=False):
    order = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    (X, y), (X_new, y_new) = rows(rng, len(counts)), rows(rng, N_NEW)
    X, y = X[order], y[order]
    if numbered:
        X, X_new = np.c_[np.arange(len(y)), X], np.c_[len(y) + np.arange(N_NEW), X_new]
    return error(vote(rng, Trees()).fit(X, y), X_new, y_new)


BREAKING |= {
    "3,000 rows, 500 of them ten times": lambda rng: copied(rng, 1 + 9 * (np.arange(3000) < 500)),
    "600 rows three times": lambda rng: copied(rng, np.full(600, 3)),
    "The same, with a row number": lambda rng: copied(rng, np.full(600, 3), numbered=True),
}


@case(BREAKING, "The rare class copied five times by hand")
def oversampled(rng):
    X, y = rows(rng, 1000, -2)
    order = np.repeat(np.arange(1000), 1 + 4 * y)
    return error(vote(rng, Trees()).fit(X[order], y[order]), *rows(rng, N_NEW, -2))


@case(BREAKING, "One batch given to `partial_fit` ten times")
def same_batch(rng):
    X, y, model = rng.normal(size=(100, 20)), rng.integers(2, size=100), vote(rng)
    for _ in range(10):
        model.partial_fit(X, y, [0, 1])
    return model.certificate_, model.certificate_.bound, 0.5


def visits(rng, n_patients, first=0):
    """Each patient has three lasting traits, two that vary, and nearly always the same label."""
    patient = np.repeat(np.arange(n_patients), rng.integers(2, 9, n_patients))
    traits, y = rows(rng, n_patients)
    X = traits[patient] + rng.normal(size=(len(patient), 5)) * [0.05, 0.05, 0.05, 2, 2]
    X = pd.DataFrame(X, columns=[*"abcde"]).assign(patient=first + patient)
    return X, y[patient] ^ (rng.random(len(patient)) < 0.02)


@case(BREAKING, "Visits of 300 patients, an ID, no `groups`")
def patients(rng):
    return error(vote(rng, Trees()).fit(*visits(rng, 300)), *visits(rng, N_NEW // 5, first=300))


def turning(rng, degrees):
    def draw(angles):
        X = pd.DataFrame(rng.normal(size=(len(angles), 4)), columns=[*"abcd"])
        lead = X["a"] * np.cos(angles) + X["b"] * np.sin(angles)
        return X, rng.random(len(angles)) < expit(4 * lead)

    days = pd.date_range("2020-01-01", periods=3000, freq="6h")
    X, y = draw(np.radians(np.linspace(0, degrees, 3000)))
    X_new, y_new = draw(np.full(N_NEW, np.radians(degrees)))
    return error(vote(rng).fit(X.assign(day=days), y), X_new.assign(day=days[-1]), y_new)


BREAKING |= {
    "Date order, a boundary that turns by 60°": lambda rng: turning(rng, 60),
    "The same, by 30°": lambda rng: turning(rng, 30),
}


@case(BREAKING, "A recall target inside `OneVsRestClassifier`")
def one_against_the_rest(rng):
    def draw(n_rows):
        X = rng.normal(size=(n_rows, 4))
        return X, (X + 2 * rng.gumbel(size=X.shape)).argmax(axis=1)

    model = OneVsRestClassifier(certified(rng, target="recall", level=0.9)).fit(*draw(1200))
    (X, y), certificate = draw(N_NEW), model.estimators_[0].certificate_
    return certificate, 1 - certificate.recall[1], (model.predict(X[y == 0]) != 0).mean()


@case(BREAKING, "A frozen encoder, refitted after the Pipeline")
def refitted_encoder(rng):
    levels = np.array([[f"level {code}"] for code in range(10)], dtype=object)
    encoder = OrdinalEncoder().fit(levels[2:])
    codes = rng.integers(2, 10, 500)
    model = make_pipeline(FrozenEstimator(encoder), vote(rng)).fit(levels[codes], codes % 2)
    encoder.fit(levels[1:])
    try:
        certificate = certify(model)
    except ValueError:
        return None, 1.0, 1.0
    return certificate, certificate.bound, 1 - model.score(levels[2:], np.arange(2, 10) % 2)


def uneven_groups(rng, n_groups):
    """One group in ten is large, and its labels are noise."""
    is_large = rng.random(n_groups) < 0.1
    groups = np.repeat(np.arange(n_groups), np.where(is_large, 40, 2))
    X = rng.normal(size=(len(groups), 3))
    return X, np.where(is_large[groups], rng.random(len(X)) < 0.5, X[:, 0] > 0), groups


@case(BREAKING, "Large hard groups and small easy ones, each counting equally")
def group_sizes(rng):
    X, y, groups = uneven_groups(rng, 600)
    model = vote(rng).fit(X, y, groups=groups)
    X, y, groups = uneven_groups(rng, N_NEW // 2)
    wrong = pd.Series(model.predict(X) != y).groupby(groups).mean().mean()
    assert "each group counting equally" in " ".join(str(model.certificate_).split()[:20])
    return model.certificate_, model.certificate_.bound, wrong


def shortfall(model, X, y):
    """Return the certificate, the share of failures that it allows its target, and the true one."""
    certificate, said = model.certificate_, model.predict(X)
    concerned = {"recall": y == 1, "precision": said == 1}.get(model.target, model.accepts(X))
    failed = (said != y)[concerned].mean() if concerned.any() else 0.0
    return certificate, 1 - certificate._level_reached, failed


@case(BREAKING, "Weights that undo undersampling, precision unweighted")
def undersampled(rng):
    X, y = rows(rng, 2000)
    model = certified(rng, target="precision", level=0.7).fit(X, y, np.where(y, 1.0, 9.0))
    assert "unweighted" in str(model.certificate_).split("Method")[0]
    return shortfall(model, *rows(rng, N_NEW))


@case(BREAKING, "A recall target that is missed, with groups")
def missed_recall(rng):
    X, y = rows(rng, 1500, -2)
    model = certified(rng, target="recall", level=0.99).fit(X, y, groups=np.arange(1500) // 3)
    return shortfall(model, *rows(rng, N_NEW, -2))


@case(BREAKING, "An accuracy target of 95% that is just out of reach")
def missed_accuracy(rng):
    model = certified(rng, target="accepted_accuracy", level=0.95).fit(*rows(rng, 5000))
    return shortfall(model, *rows(rng, N_NEW))


def behind(step, draw, voters):
    return lambda rng: error(
        make_pipeline(step(), vote(rng, voters)).fit(*draw(rng, 600)), *draw(rng, N_NEW)
    )


def encoding(encoder, **options):
    return lambda: make_column_transformer(
        (encoder(**options), ["level"]), remainder=StandardScaler()
    )


def with_gaps(rng, n_rows, decimals=0):
    X, y = rows(rng, n_rows)
    return np.where(rng.random(X.shape) < 0.1, np.nan, X.round(decimals)), y


one_hot = encoding(OneHotEncoder, handle_unknown="ignore")
HONEST |= {
    "A scaler before stumps": behind(StandardScaler, rows, None),
    "A scaler before `Trees`": behind(StandardScaler, rows, Trees()),
    "A one-hot encoder before stumps": behind(one_hot, lambda rng, n: coded(rng, n, 80), None),
    "A one-hot encoder before `Trees`": behind(one_hot, lambda rng, n: coded(rng, n, 80), Trees()),
    "An ordinal encoder before stumps": behind(encoding(OrdinalEncoder), coded, None),
    "Quantiles before stumps": behind(lambda: QuantileTransformer(n_quantiles=100), rows, None),
    "Median imputation of whole numbers": behind(
        lambda: SimpleImputer(strategy="median"), with_gaps, None
    ),
    "Mean imputation before `Trees`": behind(
        SimpleImputer, lambda rng, n: with_gaps(rng, n, decimals=6), Trees()
    ),
}


@case(HONEST, "A discrete table that repeats")
def discrete(rng):
    (X, y), (X_new, y_new) = rows(rng, 3000), rows(rng, N_NEW)
    return error(vote(rng, Trees()).fit(np.sign(X.round()), y), np.sign(X_new.round()), y_new)


@case(HONEST, "The same, with a row number and labels without noise")
def numbered(rng):
    def draw(n_rows):
        X = rng.integers(4, size=(n_rows, 5))
        return np.c_[np.arange(n_rows), X], X[:, 0] * X[:, 1] > X[:, 2]

    return error(vote(rng).fit(*draw(3000)), *draw(N_NEW))


@case(HONEST, "A file sorted by label, then by a column")
def sorted_file(rng):
    X, y = rows(rng, 2000)
    order = np.lexsort((X[:, 0], y))
    return error(vote(rng).fit(X[order], y[order]), *rows(rng, N_NEW))


HONEST["Date order, and nothing drifts"] = lambda rng: turning(rng, 0)


@case(HONEST, "A text column of 300 levels")
def many_levels(rng):
    return error(vote(rng).fit(*coded(rng, 5000, 300)), *coded(rng, N_NEW, 300))


@case(HONEST, "The patients above, with `groups`")
def grouped_patients(rng):
    X, y = visits(rng, 300)
    model = vote(rng, Trees()).fit(X, y, groups=X["patient"])
    X, y = visits(rng, N_NEW // 5, first=300)
    wrong = pd.Series(model.predict(X) != y).groupby(X["patient"]).mean().mean()
    return model.certificate_, model.certificate_.bound, wrong


def trial(name, seed):
    """Return whether a certificate was issued, the share that it allows, and the true one."""
    with warnings.catch_warnings(action="ignore"):
        certificate, allowed, truth = (BREAKING | HONEST)[name](
            np.random.default_rng([seed, *name.encode()])
        )
    return certificate is not None and not certificate.withheld, allowed, truth


def summary(name):
    found = Parallel(-1)(delayed(trial)(name, seed) for seed in range(N_FITS))
    issued, allowed, truth = np.transpose(found)
    means = [f"{each[issued > 0].mean():.3f}" if issued.any() else "" for each in (allowed, truth)]
    return [name, int(issued.sum()), int((truth > allowed).sum()), *means]


def main():
    header = [f"issued, of {N_FITS}", "issued and false", "mean bound", "mean truth"]
    for table, first, cases in (("breaking", "input", BREAKING), ("honest", "neighbour", HONEST)):
        lines = [*with_progress(map(summary, cases), len(cases), table)]
        publish(f"guards_{table}", [first, *header], lines)
