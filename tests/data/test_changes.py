"""A column that changes after `fit` gives the same predictions, or an error that names it."""

import datetime as dt
import pickle
from contextlib import suppress

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import FRAMES, vote, wrapped
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from cbound_sklearn import Stumps, Trees, check_certificate

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
RANKS = np.random.default_rng(0).integers(40, size=400)
RANKS[0] = 39
Y, CODES, FLAGS = RANKS > 23, RANKS % 5, RANKS % 2 == 0
TOWNS = np.array(["Ay", "Bo", "Cu", "De", "El"])[CODES]
ANSWERS = np.where(Y, "yes", "no")
TIMES = pa.array([dt.datetime(2024, 1, 1) + dt.timedelta(hours=int(r)) for r in RANKS])
ZONED = TIMES.cast(pa.timestamp("us", "Asia/Tokyo"))
DAYS = [dt.date(2021, 2 + rank // 14, 15 + rank % 14) for rank in RANKS.tolist()]


def encoded():
    return make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())


MODELS = {
    "stumps": vote(),
    "trees": vote(Trees(n_estimators=5)),
    "forest": vote(RandomForestClassifier(2)),
    "own steps": vote(encoded()),
    "wrapped": wrapped(encoded()),
    "wrapped vote": wrapped(vote()),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@pytest.fixture(params=FRAMES)
def frame(request):
    return lambda **columns: FRAMES[request.param](pa.table(columns))


def table(cells):
    return pd.DataFrame({"it": cells})


def written(pattern, values):
    return [pattern.format(value) for value in values]


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (CODES.astype(str), CODES),
        (CODES.astype(str), CODES * 1.0),
        (CODES, CODES.astype(str)),
        (np.char.add("0", CODES.astype(str)), CODES),
        (pa.array(CODES).dictionary_encode(), CODES.astype(str)),
        (TOWNS, np.char.upper(TOWNS)),
        (TOWNS, np.char.add(" ", TOWNS)),
        (FLAGS, FLAGS.astype(str)),
        (FLAGS.astype(str), FLAGS),
        (FLAGS, FLAGS * 1),
        (TIMES, TIMES.cast(pa.string())),
        (TIMES, TIMES.cast(pa.timestamp("s"))),
        (ZONED, ZONED.cast(pa.timestamp("us", "America/Lima"))),
        (written("{}", DAYS), written("{:%d/%m/%Y}", DAYS)),
        (written("{:%d/%m/%Y}", DAYS), DAYS),
        (written("${:,.2f}", 99 * RANKS), 99 * RANKS),
    ],
)
def test_a_change_whose_meaning_is_plain_changes_no_prediction(frame, before, after):
    model = vote().fit(frame(it=before), Y ^ FLAGS ^ (CODES == 1))
    expected = model.decision_function(frame(it=before))
    assert len(set(expected)) > 1
    assert_array_equal(model.decision_function(frame(it=after)), expected)
    assert model.decision_function(frame(it=after[:1])) == pytest.approx(expected[0])


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (TOWNS, CODES),
        (CODES, TOWNS),
        (FLAGS, np.where(FLAGS, "yes", "no")),
        (TIMES, TIMES.cast(pa.int64())),
        (TIMES.cast(pa.int64()), TIMES),
        (ZONED, TIMES),
        (TIMES, ZONED),
        (written("{}", DAYS), ["03/04/2021"] * 400),
        (written("{:%d/%m/%Y}", DAYS), written("{:%m/%d/%Y}", DAYS)),
        (99 * RANKS, written("{:,}", 99 * RANKS)),
        (written("{}", 99 * RANKS), written("{:,}", 99 * RANKS)),
        (written("{}%", RANKS), RANKS / 100),
        (written("{} months", RANKS), written("{} years", RANKS)),
        (written("${}", RANKS), written("€{}", RANKS)),
        (ANSWERS, np.where(Y, "Y", "N")),
        (ANSWERS, Y),
        (np.where(Y, "M", "F"), np.where(Y, "Male", "Female")),
        (np.where(Y, "High", "Low"), np.where(Y, "H", "L")),
    ],
)
@pytest.mark.parametrize("voters", [None, RandomForestClassifier(2)], ids=["stumps", "forest"])
def test_any_other_change_is_refused_even_on_one_row(frame, before, after, voters):
    model = vote(voters).fit(frame(it=before), Y)
    for n_rows in (1, 400):
        with pytest.raises(ValueError, match="Column 'it'"):
            model.predict(frame(it=after[:n_rows]))


@each_model
def test_a_new_level_is_scored_and_a_respelled_one_refused_in_any_batch(model):
    model = pickle.loads(pickle.dumps(model.fit(table(TOWNS), CODES == 1)))
    alone = model.predict_proba(table(["Zed"]))[0]
    for cells in (["Zed"] * 5, ["Zed"] * 500, ["Zed", *TOWNS], ["Zed", "Ur"] * 9):
        assert model.predict_proba(table(cells))[0] == pytest.approx(alone)
    for cells in (["B"], [*np.tile(TOWNS, 9), "B"], ["Zed", "B"]):
        with pytest.raises(ValueError, match=r"Column 'it' holds 'B'.*had '..', '..'"):
            model.predict(table(cells))


@each_model
def test_twenty_rows_in_which_all_of_a_few_levels_are_replaced_are_refused(model):
    model.fit(table(ANSWERS), Y)
    french = np.where(FLAGS, "oui", "non")
    assert len(model.predict(table(french[:19]))) == 19
    assert len(model.predict(table([*french, "yes"]))) == 401
    with pytest.raises(ValueError, match="Column 'it' holds nothing but 'non', 'oui'"):
        model.predict(table(french[:20]))
    assert check_certificate(model, table(french)).verdict == "shifted"
    assert len(model.predict(table(pd.Categorical(french, ["oui", "non", "yes", "no"])))) == 400


@pytest.mark.parametrize(
    ("levels", "new"),
    [
        (["Male", "Female"], "Other"),
        (["WD ", "New", "COD", "ConLD"], "Con"),
        (["AAA", "AA", "BBB"], "B"),
        (["A", "B", "O"], "AB"),
        (["Nigeria", "Austria"], "Niger"),
        (["Yes", "No"], "Not sure"),
        (["1", "2", "3"], "X"),
    ],
)
@each_model
@pytest.mark.sampled
def test_a_level_that_only_looks_like_an_old_one_is_new(model, levels, new):
    model.fit(table(np.array(levels)[RANKS % len(levels)]), Y)
    assert_array_equal(*(model.predict_proba(table([cell])) for cell in (new, "something else")))


def test_a_declared_rank_that_no_row_had_is_no_new_level():
    sizes = pd.Categorical.from_codes(Y * 1, ["S", "M", "L"], ordered=True)
    assert vote().fit(table(sizes), Y).predict(table(["L"] * 50)).all()


@each_model
def test_a_level_that_another_reader_takes_for_a_gap(model):
    regions = np.array(["NA", "EU", "APAC", "EU", "LATAM"])[CODES]
    model.fit(pl.DataFrame({"it": regions.tolist()}), CODES == 0)
    for cells in ([None], np.where(CODES == 0, None, regions), [*regions, None]):
        with pytest.raises(ValueError, match=r"'it' had the category 'NA'.*keep_default_na"):
            model.predict(table(cells))


def test_a_column_that_is_now_all_gaps_is_scored_and_reported_by_the_monitor():
    model, lost = vote().fit(table(written("{}%", RANKS)), Y), table(["#REF!"] * 400)
    assert_array_equal(model.predict(lost), model.predict(table([None])).repeat(400))
    assert "it" in check_certificate(model, lost).moved


def test_marked_codes_streams_and_dask_are_watched_too():
    model = vote(Stumps(categorical_features=["it"])).partial_fit(table(CODES), Y, [False, True])
    lazy = dd.from_pandas(table(CODES + 10), npartitions=2)
    for ask in (lambda: model.partial_fit(table(CODES + 10), Y), model.predict(lazy).compute):
        with pytest.raises(ValueError, match="Column 'it' holds nothing but 1"):
            ask()
    assert model.certificate_.n_calls == 1
    lazy = dd.from_pandas(table(ANSWERS).assign(y=Y), npartitions=2)
    with pytest.raises(ValueError, match="Column 'it' holds 'Y'"):
        vote().fit(lazy[["it"]], lazy.y).predict(table(["Y"]))


@each_model
def test_new_groups_may_bring_new_levels(model):
    model.fit(table(written("clinic {}", RANKS)), FLAGS, groups=RANKS)
    assert len(model.predict(table(written("clinic {}", RANKS + 40)))) == 400


@each_model
def test_respellings_that_fit_saw_are_not_refused(model):
    X = table([*ANSWERS[:394], "y", "other", "other", "Yes", "n", "NA"])
    assert model.fit(X, Y).score(X, Y) > 0.98


@pytest.mark.parametrize("seed", range(10))
def test_rare_levels_break_no_cross_validation(seed):
    rng = np.random.default_rng(seed)
    cells = rng.permutation([*ANSWERS[:395], "maybe", "other", "other", "Yes", "NA"])
    X = table(cells).assign(rank=RANKS)
    assert cross_val_score(vote(Stumps(8)), X, Y, cv=10, error_score="raise").mean() > 0.9


# What a service may be sent. Some cells are fine, and some are refused.
ODD_CELLS = {
    "town": ["Zed", "Ur", "AY", " Bo", "bo.", "B", "?", None, 7],
    "months": ["7 months", "7 years", 7, 0, "7", "n/a", None, "soon"],
    "count": [2.5, "3", "1_0", "1,5", "?", None, "true", np.inf],
    "day": ["30/01/2021", "2021-03-04", "01/30/2021", "30/01/65", dt.date(2021, 3, 1), None, "-"],
}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["stumps", "trees", "forest", "wrapped vote", "own steps"])
@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray], ids=["frame", "array"])
@pytest.mark.sampled
def test_a_slice_is_answered_as_its_rows_are_alone(kind, convert, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"town": TOWNS, "months": written("{} months", RANKS), "count": RANKS})
    X = X.assign(day=written("{:%d/%m/%Y}", DAYS)).astype(object)
    X = X[["town"]] if kind == "own steps" else X[list(rng.permutation(X.columns)[: 1 + seed % 4])]
    model, new = MODELS[kind].fit(convert(X), Y ^ (CODES == 1)), X[:60].copy()
    for name in new:
        for row, cell in zip(rng.permutation(60), ODD_CELLS[name], strict=False):
            new.loc[row, name] = cell

    def answers(rows):
        with suppress(ValueError, TypeError):
            return model.predict_proba(convert(new.iloc[rows]))

    alone = [answers([row]) for row in range(60)]
    is_refused = np.array([each is None for each in alone])
    assert 0 < is_refused.sum() < 30
    slices = [rng.permutation(60)[:size] for size in rng.integers(2, 12, 25)]
    for rows in [*slices, np.flatnonzero(~is_refused), np.arange(60)]:
        if is_refused[rows].any():
            assert answers(rows) is None
        else:
            assert_allclose(answers(rows), np.vstack([alone[row] for row in rows]), atol=1e-12)
