"""Data and configurations that several test files share."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import make_classification

from benchmarks.data.known_risk import World
from cbound_sklearn import CBoundMajorityVote, CertifiedClassifier
from cbound_sklearn._certificates._guards._surroundings import Surroundings
from cbound_sklearn._data._splitting import split_rows
from cbound_sklearn._fit._plan import Sizes
from cbound_sklearn._fit._planner import make_plan
from cbound_sklearn._fit._setup import SPLIT, FitSetup

WORLDS = {n_classes: World(n_classes, 1.5) for n_classes in (2, 3)}
VOTERS = {n_classes: world.voters() for n_classes, world in WORLDS.items()}
KINDS = [(kind, n_classes) for n_classes, voters in VOTERS.items() for kind in voters]
OBJECTIVES = ["auto", "c_bound", "one_sided", "mincq", "prior", "lacasse1", "lacasse2"]
OBJECTIVES += ["first_order", "germain1", "germain2", "tandem", "cctnd", "brier"]
FEATURE_KINDS = ("stumps", "kernels", "selection")
# Each makes a frame of its kind from an Arrow table.
FRAMES = {
    "pandas": lambda table: table.to_pandas(),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "Arrow": lambda table: table,
}


def blobs(n_rows=300, n_features=5, n_classes=2, seed=0, **options):
    options = {"n_informative": 3, "n_redundant": 0, "n_clusters_per_class": 1} | options
    return make_classification(
        n_rows, n_features, n_classes=n_classes, random_state=seed, **options
    )


def loans(n_rows=1500, n_classes=2, seed=0):
    """Return a frame with the usual types of column, each of which bears on the label."""
    rng = np.random.default_rng(seed)
    income, debt, purpose, grade, day, children, owner = rng.random((7, n_rows))
    purposes = np.array(["car", "home", "study", "other"])
    X = pd.DataFrame(
        {
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, np.round(90_000 * income)),
            "debt": debt.astype(np.float32),
            "purpose": pd.Categorical(purposes[(4 * purpose).astype(int)]),
            "grade": pd.Categorical.from_codes((5 * grade).astype(int), [*"EDCBA"], ordered=True),
            "opened": np.datetime64("2020-01-01", "s") + (1e8 * day).astype("timedelta64[s]"),
            "children": (4 * children).astype(int),
            "owner": owner > 0.5,
        }
    )
    X.loc[rng.random(n_rows) < 0.05, "purpose"] = None
    risk = 3 * debt - 3 * income + 1.5 * (X["purpose"] == "car") - 2 * grade + day + children
    risk += 2 * X["owner"] * (debt - 0.7) + X["income"].isna() + 0.6 * rng.normal(size=n_rows)
    ranks = np.digitize(risk, np.quantile(risk, np.arange(1, n_classes) / n_classes))
    return X, np.array(["repaid", "unpaid", "written off", "zero"])[ranks]


def shop_visits(n_rows, n_classes=2, seed=0, n_shops=60):
    """The label hangs on the shop and aisle together, the hour, the weekday and the basket."""
    rng = np.random.default_rng(seed)
    effects = np.random.default_rng(99).normal(scale=2.5, size=(n_shops, 25))
    shops = (n_shops * rng.random(n_rows) ** 2).astype(int)
    aisles = (25 * rng.random(n_rows) ** 2).astype(int)
    when = pd.Timestamp("1968-01-01") + pd.to_timedelta(rng.integers(10**8, size=n_rows), "s")
    basket = rng.integers(40, size=n_rows)
    signal = (
        effects[shops, aisles] + 2 * (when.hour > 15) - 2 * (when.day_of_week > 4) + basket / 20
    )
    X = pd.DataFrame(
        {
            "shop": [f"shop {chr(97 + each % 26) * 2}{each}x" for each in shops],
            "aisle": pd.Categorical([f"aisle {chr(97 + each)}" for each in aisles]),
            "when": when.where(rng.random(n_rows) > 0.02),
            "basket": basket.astype(float),
            "noise": rng.normal(size=n_rows),
        }
    )
    edges = [1] if n_classes == 2 else [-0.5, 2.5]
    return X, np.digitize(signal + rng.logistic(size=n_rows), edges)


def vote(voters=None, **options):
    return CBoundMajorityVote(voters, **{"random_state": 0} | options)


def wrapped(estimator=None, **options):
    return CertifiedClassifier(estimator, **{"random_state": 0} | options)


def wrapped_split(model, n_rows, groups=None):
    """Return the prior and the bound rows of a `CertifiedClassifier`, which a vote shares."""
    bound = bound_rows_of(vote(random_state=model.random_state), n_rows, groups)
    return np.delete(np.arange(n_rows), bound), bound


def problem(kind, n_classes, n_rows=150, seed=0):
    """Return voters of this kind, with rows in the form that they take, and labels."""
    voters, as_input = VOTERS[n_classes][kind]
    X, y = WORLDS[n_classes].sample(n_rows, seed)
    return voters, as_input(X), y


def bound_rows_of(model, n_rows, groups=None, n_columns=0):
    """Return the rows that a fit with a split will certify on. Groups are numbered from 0.

    No public name tells, so the tests outside `internals` all ask here. Precomputed votes need
    their `n_columns`.
    """
    setup = FitSetup.check(model, Surroundings())
    n_units = n_rows if groups is None else groups.max() + 1
    n_fixed_voters = setup.family.count_fixed_voters(np.zeros((0, n_columns)), 2)
    sizes = Sizes(n_units, 2, in_memory=True, n_fixed_voters=n_fixed_voters)
    plan = make_plan(setup.settings, setup.family.traits, sizes)
    return split_rows(n_units, plan.n_bound, groups, setup.rng(SPLIT))[1]


def combinations(kinds, certifications, one_in):
    """Return every sensible (kind, options), with all but one in so many marked exhaustive."""
    options = [{"objective": objective} for objective in OBJECTIVES]
    options += [{"alpha": 0}, {"max_voters": 3}, {"max_voters": 3, "objective": "one_sided"}]
    options += [{"max_voters": 3, "objective": "tandem"}]
    sensible = [
        (kind, each | {"certification": certification})
        for kind, certification, each in product(kinds, certifications, options)
        if not (kind in FEATURE_KINDS and each.get("objective") == "prior")
    ]
    return [
        pytest.param(
            kind,
            each,
            id="-".join(map(str, [kind, *(f"{key}={value}" for key, value in each.items())])),
            marks=[pytest.mark.exhaustive] * bool(index % one_in),
        )
        for index, (kind, each) in enumerate(sensible)
    ]


def outputs(model, X):
    """Return each voter's distribution over the classes, as (voters, rows, classes)."""
    each = np.array([voter(X) for voter in model.voters_])
    return np.stack([1 - each, 1 + each], axis=-1) / 2 if each.ndim == 2 else each


def assert_same_model(first, second):
    np.testing.assert_allclose(first.weights_, second.weights_, atol=1e-9)
    assert first.certificate_.bound == pytest.approx(second.certificate_.bound, abs=1e-9)
    assert str(first.certificate_) == str(second.certificate_)
