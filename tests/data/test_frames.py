"""One suite for pandas, polars and Arrow: every type, and every way that a column can change."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from helpers import FRAMES, assert_same_model, vote
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier

from cbound_sklearn import KernelVoters, Stumps
from cbound_sklearn.plot import ContributionDisplay

# The oldest matplotlib calls pyparsing by names that it has deprecated.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:'.*' deprecated - use")
RANKS = np.random.default_rng(0).integers(40, size=400)
Y = RANKS > 23
START = dt.datetime(2024, 1, 1)
# For each type, the value of a rank. None of them sorts as its text does.
ORDERED = {
    pa.int8(): lambda r: r - 9,
    pa.uint64(): lambda r: 2**63 + r,
    pa.float32(): lambda r: r / 3,
    pa.float64(): lambda r: 2.0**r,
    pa.decimal128(9, 2): lambda r: Decimal(r * r) / 4,
    pa.date32(): lambda r: START.date() + dt.timedelta(r),
    pa.date64(): lambda r: START.date() + dt.timedelta(r),
    pa.timestamp("ms"): lambda r: START + dt.timedelta(seconds=r),
    pa.timestamp("ns", "Asia/Tokyo"): lambda r: START + dt.timedelta(hours=r),
    pa.duration("us"): lambda r: dt.timedelta(hours=7 * r),
    pa.time64("us"): lambda r: dt.time(r // 2, 30 * (r % 2)),
}


@pytest.fixture(params=FRAMES)
def frame(request):
    return lambda **columns: FRAMES[request.param](pa.table(columns))


def with_gaps(values, every=9):
    return [None if row % every == 0 else value for row, value in enumerate(values)]


def assert_same_vote(model, X, plain, X_plain):
    assert_allclose(model.decision_function(X), plain.decision_function(X_plain), atol=1e-9)


@pytest.mark.sampled
@pytest.mark.parametrize("kind", ORDERED, ids=str)
@pytest.mark.parametrize("gaps", [list, with_gaps])
def test_every_ordered_type_stays_ordered(frame, kind, gaps):
    if kind == pa.uint64() and gaps is with_gaps and isinstance(frame(a=[1]), pd.DataFrame):
        pytest.skip("pandas itself rounds such a column to floats")
    other = np.cos(np.arange(400))
    X = frame(it=pa.array(gaps(map(ORDERED[kind], RANKS.tolist())), kind), other=other)
    numbers = np.column_stack([np.array(gaps(RANKS), dtype=float), other])
    model = pickle.loads(pickle.dumps(vote(Stumps(64)).fit(X, Y)))
    assert_same_vote(model, X, vote(Stumps(64)).fit(numbers, Y), numbers)
    assert list(model.feature_names_in_) == ["it", "other"]
    assert str(model.voters_[model.weights_.argmax()]).startswith("it > ")
    assert model.decision_function(X[3:4]) == pytest.approx(model.decision_function(X)[3])


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"it": pd.period_range("2020-01", periods=40, freq="M")[RANKS]}),
        pd.DataFrame({"it": pd.cut(RANKS, np.arange(-1, 40))}),
        pd.DataFrame({"it": pd.Series([dt.timedelta(int(r)) for r in RANKS], dtype=object)}),
        pd.DataFrame({"it": pd.arrays.SparseArray(RANKS, fill_value=0)}),
        pd.DataFrame({"it": RANKS}, index=["null_count", *range(399)]),
        pl.DataFrame({"it": pl.Series(RANKS.tolist(), dtype=pl.Object)}),
        pl.DataFrame({"it": pl.Series(RANKS.astype(str), dtype=pl.Enum(map(str, range(40))))}),
        pa.table(
            {"it": pa.DictionaryArray.from_arrays(RANKS, list(map(str, range(40))), ordered=True)}
        ),
        RANKS[:, None].astype(object),
    ],
)
def test_so_do_the_types_of_one_library(X):
    model = vote(Stumps(64)).fit(X, Y)
    assert_same_vote(model, X, vote(Stumps(64)).fit(RANKS[:, None], Y), RANKS[:, None])


def test_ordered_levels_print_and_draw_as_levels():
    sizes = pd.Categorical.from_codes(RANKS // 12, ["S", "M", "L", "XL"], ordered=True)
    model = vote().fit(pd.DataFrame({"size": sizes}), Y)
    assert str(model.voters_[model.weights_.argmax()]) == "size > M → True"
    assert model.predict(pl.DataFrame({"size": ["XL", "S"]})).tolist() == [True, False]
    curve = ContributionDisplay.from_estimator(model).curves[0]
    assert curve["levels"] == list(sizes.categories)
    assert_allclose(
        curve["values"][sizes.codes, 0], model.contributions(pd.DataFrame({"size": sizes}))[:, 0]
    )


@pytest.mark.sampled
@pytest.mark.parametrize("n_rows", [300, 5000])
@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.string_view(), "dictionary"], ids=str
)
def test_text_types_are_alike(frame, kind, n_rows):
    if kind == pa.string_view() and isinstance(frame(a=[1]), pd.DataFrame):
        pytest.skip("pandas cannot work with such a column")
    towns = with_gaps(np.resize(["Bo", "Ay", "Zé"], n_rows).tolist(), 7)
    y = [town in ("Ay", None) for town in towns]
    column = pa.array(towns).dictionary_encode() if kind == "dictionary" else pa.array(towns, kind)
    model = vote().fit(X := frame(town=column), y)
    assert_same_model(model, vote().fit([[town] for town in towns], y))
    assert model.score(X, y) == 1


def test_float32_levels_match(frame):
    levels = (RANKS % 4 / 10).astype(np.float32)
    model = vote(Stumps(categorical_features=["it"])).fit(frame(it=levels), RANKS % 4 == 1)
    for later in (levels, RANKS % 4 / 10, levels.astype(str)):
        assert_array_equal(model.predict(frame(it=later)), RANKS % 4 == 1)


@pytest.mark.parametrize("voters", [None, KernelVoters(n_anchors=9), RandomForestClassifier(2)])
@pytest.mark.slow
def test_columns_with_next_to_nothing_fit_under_every_seed(frame, voters):
    two = [None] * 398
    X = frame(x=RANKS, empty=[None] * 400, text=[*two, "a", "b"], number=[*two, 1.5, 2])
    later = frame(x=RANKS, empty=["now"] * 400, text=["a", *two, "c"], number=RANKS)
    for seed in range(8):
        assert vote(voters, random_state=seed).fit(X, Y).predict(later).shape == (400,)


def random_column(rng, n_rows):
    """Return a column of some type, and the same column as plain numbers or text."""
    ranks = rng.integers(rng.choice([1, 3, 40]), size=n_rows).tolist()
    is_gap = rng.random(n_rows) < rng.choice([0, 0, 0.2, 0.95, 1])
    kinds = [*(kind for kind in ORDERED if kind != pa.uint64()), pa.bool_(), pa.string(), None]
    kind = kinds[rng.integers(len(kinds))]
    if kind == pa.bool_():
        values = plain = [rank % 2 == 0 for rank in ranks]
    elif kind in ORDERED:
        values, plain = list(map(ORDERED[kind], ranks)), ranks
        if kind in (pa.float64(), pa.decimal128(9, 2)):  # their midpoints are not the ranks'
            plain = list(map(float, values))
    else:
        values = plain = [f"level {rank % 6}" for rank in ranks]
    column = pa.array(values, kind or pa.string(), mask=is_gap)
    return column if kind else column.dictionary_encode(), np.where(is_gap, None, plain)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow
def test_any_mix_of_types_gaps_and_sizes_gives_one_model_in_every_library(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([4, 35, 300, 2600])
    columns, plain = zip(
        *(random_column(rng, n_rows) for _ in range(rng.integers(1, 7))), strict=True
    )
    table, y = pa.table(columns, list("abcdef")[: len(columns)]), rng.permutation(n_rows) % 3
    options = {"alpha": 0.1, "certification": None}
    expected = vote(**options).fit(cells := np.column_stack(plain), y).decision_function(cells)
    frames = [convert(table) for convert in FRAMES.values()]
    for fitted_on, asked in zip(frames, frames[1:] + frames[:1], strict=True):
        model = vote(**options).fit(fitted_on, y)
        assert_allclose(model.decision_function(asked), expected, atol=1e-9)
        assert_allclose(model.decision_function(asked[1:2]), expected[1:2], atol=1e-9)
