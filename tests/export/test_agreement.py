"""A certificate carries over only if every prediction does, so look where they could differ."""

import datetime
from functools import cache

import numpy as np
import pandas as pd
import pytest
from engines import assert_agrees
from helpers import blobs, loans, shop_visits, vote, wrapped
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV

from cbound_sklearn import Stumps, Trees

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
VOTERS = {
    "stumps": Stumps(),
    "depth 1": Trees(max_depth=1, n_estimators=15),
    "depth 4": Trees(max_depth=4, n_estimators=25),
}
both_families = pytest.mark.parametrize("voters", ["stumps", "depth 4"])


@cache
def fitted(voters, n_classes):
    return vote(VOTERS[voters]).fit(*loans(900, n_classes))


def at_the_cuts(model, name, dtype):
    """Return every cut of a column, and the nearest values of this type on either side."""
    cuts = {c.cut for voter in model.voters_ for c in voter.conditions if c.column == name}
    cuts = np.array(sorted(cuts - {None}), dtype=dtype)
    if cuts.dtype.kind == "M":
        return np.concatenate([cuts - 1, cuts, cuts + 1])
    return np.concatenate([np.nextafter(cuts, -np.inf), cuts, np.nextafter(cuts, np.inf)])


def awkward_rows(model):
    rng, X = np.random.default_rng(0), loans(700, seed=1)[0]
    for name, dtype in [("income", "f8"), ("debt", "f4"), ("opened", "M8[us]")]:
        values = at_the_cuts(model, name, dtype)
        X[name] = rng.choice(values, len(X)) if len(values) else X[name]
    X.loc[:3, "income"] = [np.inf, -np.inf, 1e300, -0.0]
    for name in ("purpose", "grade"):
        X[name] = X[name].astype(object).mask(rng.random(len(X)) < 0.1, "never seen")
    gaps = ["income", "debt", "purpose", "grade", "opened"]
    X[gaps] = X[gaps].mask(rng.random((len(X), len(gaps))) < 0.1)
    return X


@pytest.mark.sampled
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("voters", VOTERS)
def test_at_cuts_gaps_and_unseen_levels(engine, voters, n_classes):
    model = fitted(voters, n_classes)
    assert_agrees(engine, model, awkward_rows(model))


@pytest.mark.sampled
@both_families
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_on_arrays_at_the_precision_of_fit(engine, voters, dtype):
    X, y = blobs(400)
    X = (X * [1e-20, 1e-3, 1, 1e7, 1e20]).astype(dtype)
    model, rng = vote(VOTERS[voters]).fit(X, y), np.random.default_rng(0)
    pools = [np.append(at_the_cuts(model, f"x{j}", dtype), dtype("nan")) for j in range(5)]
    assert_agrees(engine, model, np.column_stack([rng.choice(pool, 600) for pool in pools]))


@cache
def with_derived_columns(n_shops, n_classes):
    X, y = shop_visits(40_000 if n_shops > 254 else 9000, n_classes, n_shops=n_shops)
    # Numbers make cells too: one with a bin for missing values, and one without.
    X["size"] = (X.basket * 7 % 31).mask(X.noise > 1)
    y = np.where((X["size"].fillna(5) * X.basket) % 7 < 1, 0, y)
    return vote(Trees(4, n_estimators=25), certification=None).fit(X, y)


@pytest.mark.parametrize(
    ("n_shops", "n_classes"), [(60, 2), (60, 3), pytest.param(3000, 2, marks=pytest.mark.slow)]
)
def test_derived_columns(engine, n_shops, n_classes):
    model = with_derived_columns(n_shops, n_classes)
    asked = {column for voter in model.voters_ for column in voter.columns}
    assert {"rate of 1(shop, aisle)", "rate of 1(basket, size)", "hour(when)"} <= asked
    X = shop_visits(1500, seed=1, n_shops=n_shops + 5)[0]
    X["size"] = X.basket * 7 % 31
    X.loc[:400, "when"] = X.when.dt.floor("D") - pd.to_timedelta(X.index % 2, "s")
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    assert_agrees(engine, model, X)


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {}),
        (2, {"target": "recall", "level": 0.93, "pos_label": "unpaid"}),
        (2, {"target": "precision", "pos_label": "repaid"}),
        (2, {"target": "accepted_accuracy", "level": 0.93}),
        (3, {"target": "accepted_accuracy", "level": 0.85}),
    ],
)
@both_families
@pytest.mark.slow
def test_a_certified_threshold_and_acceptance(engine, voters, n_classes, options):
    inner = fitted(voters, n_classes)
    model = wrapped(FrozenEstimator(inner), **options).fit(*loans(3000, n_classes, seed=2))
    found = assert_agrees(engine, model, X := awkward_rows(inner))
    if "accepted" in found:
        assert 0.1 < found["accepted"].mean() < 0.99
    elif options:
        assert (found["prediction"] != inner.predict(X)).any()


@pytest.mark.parametrize("target", ["recall", "precision", "accepted_accuracy"])
@pytest.mark.parametrize("level", [0.3, 0.9999])
@pytest.mark.slow
def test_a_target_that_is_trivial_or_missed(engine, target, level):
    inner = FrozenEstimator(fitted("stumps", 2))
    model = wrapped(inner, target=target, level=level, pos_label="unpaid").fit(*loans(400, seed=2))
    assert_agrees(engine, model, loans(200, seed=3)[0])


def test_a_search_inside_and_a_class_that_the_vote_never_saw(engine):
    X, y = loans(600)
    search = GridSearchCV(vote(certification=None), {"max_voters": [3, 9]}, cv=2).fit(X, y)
    y[::50] = "a third"
    found = assert_agrees(engine, wrapped(FrozenEstimator(search)).fit(X, y), X)
    assert not found.filter(like="probability_").iloc[:, 0].any()


@pytest.mark.parametrize("labels", [[-5, 2**40], [False, True], [1.0, 2.0], ["a", "b"], ["é", "e"]])
def test_labels_keep_their_type(engine, labels):
    X, y = blobs(100)
    assert_agrees(engine, vote(max_voters=3).fit(X, np.array(labels)[y]), X)


@pytest.mark.slow
def test_many_classes_many_trees_and_no_feature_at_all(engine):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 2))
    assert_agrees(engine, vote(Stumps(2)).fit(X, np.arange(700) % 130), X[:30])
    trees = vote(Trees(max_depth=1, n_estimators=450, learning_rate=0.01)).fit(X, X.sum(axis=1) > 0)
    assert len(trees.estimators_) > 200
    assert_agrees(engine, trees, X[:100])
    for voters in VOTERS.values():
        assert_agrees(engine, vote(voters).fit(0 * X, X[:, 0] > 1), X[:5])


def one_column(values, voters, **options):
    """Return a model in which each distinct value has its own score, and the column."""
    codes = np.arange(40 * len(values)) % len(values)
    X = pd.DataFrame({"it": pd.Series(values, **options).take(codes).reset_index(drop=True)})
    y = np.random.default_rng(0).random(len(X)) < np.linspace(0.02, 0.98, len(values))[codes]
    return vote(VOTERS[voters], certification=None).fit(X, y), X


START = pd.Timestamp("2024-03-30 22:00")
COLUMNS = {
    "nullable integers": pd.array([1, 2, None, 4], "Int64"),
    "nullable booleans": pd.array([True, None, False], "boolean"),
    "small integers": np.int8([-3, 0, 7]),
    "huge integers": 2**62 + np.arange(4),
    "huge negative integers": -(2**62) - np.arange(4),
    "infinities": [-np.inf, 0, 1, np.inf],
    "integer levels": pd.Categorical([10, -2, 3]),
    "huge levels": pd.Categorical(2**62 + np.arange(3)),
    "float levels": pd.Categorical([0.1, 0.25, 1 / 3, np.nan]),
    "float32 levels": pd.Categorical(np.float32([0.1, 0.25, 1 / 3])),
    "boolean levels": pd.Categorical([True, False]),
    "ordered integers": pd.Categorical([5, 1, 3], [5, 1, 3], ordered=True),
    "levels like gaps": pd.Categorical(["NA", "None", "-", None, "x"]),
    "levels alike": pd.Categorical(["ab", "AB", "é", "É", "1", "01"]),
    "padded order": pd.Categorical([" a", "a", "b "], [" a", "a", "b "], ordered=True),
    "microseconds": START + pd.to_timedelta([0, 2, 4, 999_998, 10**6], "us"),
    "before 1970": pd.to_datetime(["1931-01-01 00:00:00.5", "1969-12-31 23:59:59.9"]),
    "zoned times": (START + pd.to_timedelta(range(5), "h")).tz_localize("-05:00"),
    "durations": pd.to_timedelta([-1.5, 0, 90, 1e6], "s"),
}
OBJECTS = {
    "dates": [datetime.date(2024, 2, day) for day in (27, 28, 29)],
    "clocks": [datetime.time(0, 5), datetime.time(9, 0, 0, 250), datetime.time(9, 0, 1)],
    "dates as text": ["2024-02-27", "2024-02-28 10:00", "2024-02-28T10:00:02.5", "n/a"],
    "zoned text": ["2024-02-28T10:00:00+02:00", "2024-02-28T09:00:00Z", "2024-02-28 05:00-05:00"],
    "numbers as text": ["1", " 2.5 ", "?", "-1e3", ".5", "TRUE", "", "inf"],
}


@both_families
@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.slow
def test_every_type_of_column(engine, voters, kind):
    model, X = one_column(COLUMNS[kind], voters)
    assert np.ptp(model.decision_function(X)) > 0
    if (kind, engine.dialect) == ("durations", "sqlite"):
        with pytest.raises(ValueError, match="'it' cannot be exported to SQLite"):
            engine.run(model, X)
    else:
        assert_agrees(engine, model, X[:20])


@pytest.mark.parametrize("kind", OBJECTS)
def test_a_database_reads_objects_and_text_as_the_model_does(database, kind):
    model, X = one_column(OBJECTS[kind], "stumps", dtype=object)
    assert len(set(model.decision_function(X))) > 2
    assert_agrees(database, model, X[:20])


RESPELLED = """ab|AB|Ab| ab\t|aB |é|É|e\u0301|car|CAR| Car\xa0|cars|Café|CAFÉ|café|1|01|1.0| 1 |2
|2.00|+2|true|NA|na| NA|n/a|None|none|NONE|NULL|nan|<NA>|\\N|#N/A|#DIV/0!|?|--| . |—|| |\n|x|-"""


@pytest.mark.parametrize(
    "levels",
    [
        ["car", "Café", "1", "2", None],
        ["ab", "AB", "é", "É", "1", "01", None],
        ["NA", "None", "-", "x", None],
    ],
)
@pytest.mark.parametrize("ordered", [False, True])
def test_other_spellings_of_levels_and_gaps(engine, levels, ordered):
    model, _ = one_column(pd.Categorical(levels, levels[:-1], ordered), "stumps")
    # Declared beside the old levels, or so many new ones would be refused.
    cells = RESPELLED.split("|")
    declared = pd.Categorical(cells, list(dict.fromkeys(cells + levels[:-1])))
    X = pd.DataFrame({"it": declared})
    if "AB" in levels:  # the model refuses a cell that could mean either of two levels
        X = X[~X["it"].isin(["Ab", "aB ", "e\u0301", "1.0", "true"])]
    assert_agrees(engine, model, X)


HOSTILE = [
    "select",
    "it's",
    'a "b"',
    "x'); DROP TABLE applicants; --",
    '"; DROP TABLE applicants; --',
    "*/ DROP TABLE applicants; /*",
    "back\\",
    "\\'; --",
    "two\nlines",
    "100% :of ?1 $1 {it}",
    "naïve 数…",
    "a.b|[c]`d`(",
]


@both_families
@pytest.mark.slow
def test_names_levels_and_labels_stay_text(engine, voters):
    rng, texts = np.random.default_rng(0), np.array(HOSTILE)
    names = [*HOSTILE, "prediction", "label", "probabilities", "value_1", "code_0", "total_0"]
    codes = rng.integers(len(texts), size=(400, len(names)))
    X = pd.DataFrame(texts[codes], columns=names).astype("category")
    model = vote(VOTERS[voters]).fit(X, texts[codes[:, 3]])
    table = {} if engine.dialect == "onnx" else {"table": HOSTILE[4]}
    assert_agrees(engine, model, X[:100], **table)
