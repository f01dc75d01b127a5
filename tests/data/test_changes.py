"""A column that changes after `fit` gives the same predictions, or an error that names it."""

import datetime as dt
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import FRAMES, vote, wrapped
from numpy.testing import assert_array_equal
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
        (ANSWERS, np.where(Y, "oui", "non")),
    ],
)
@pytest.mark.parametrize("voters", [None, RandomForestClassifier(2)], ids=["stumps", "forest"])
def test_any_other_change_is_refused_even_on_one_row(frame, before, after, voters):
    model = vote(voters).fit(frame(it=before), Y)
    for n_rows in (1, 400):
        with pytest.raises(ValueError, match="Column 'it'"):
            model.predict(frame(it=after[:n_rows]))


@each_model
def test_a_new_level_is_ordinary_unless_it_takes_the_place_of_an_old_one(model):
    model = pickle.loads(pickle.dumps(model.fit(table(TOWNS), CODES == 1)))
    model.predict(table(["Zed", *TOWNS]))
    for cells in (["Zed"], [*TOWNS, *["Zed"] * 99]):
        with pytest.warns(UserWarning, match="Column 'it' holds 'Zed'"):
            assert_array_equal(
                model.predict(table(cells))[:-99], (CODES == 1)[: len(cells) - 1][:400]
            )
    for cells in (np.where(CODES == 1, "Zed", TOWNS), ["B"], [*TOWNS, *["B"] * 15]):
        with pytest.raises(ValueError, match=r"Column 'it' holds '(Zed|B)'.*had 'Ay', 'Bo'"):
            model.predict(table(cells))
    with pytest.warns(UserWarning, match="Column 'it' holds 'Zed'"):
        model.predict(table(pd.Categorical(["Zed"] * 50, [*set(TOWNS), "Zed"])))


def test_a_declared_rank_that_no_row_had_is_no_new_level():
    sizes = pd.Categorical.from_codes(Y * 1, ["S", "M", "L"], ordered=True)
    assert vote().fit(table(sizes), Y).predict(table(["L"] * 50)).all()


def test_a_column_of_nothing_but_marks_is_all_gaps():
    model = vote().fit(table(written("{}%", RANKS)), Y)
    with pytest.raises(ValueError, match="Column 'it' is missing on all 400 rows"):
        model.predict(table(["#REF!"] * 400))


@each_model
@pytest.mark.parametrize("gap", ["Ay", None])
def test_a_level_that_another_reader_takes_for_a_gap(model, gap):
    regions = np.array(["NA", "EU", "APAC", "EU", gap])[CODES]
    model.fit(pl.DataFrame({"it": regions.tolist()}), CODES == 0)
    lost = table(np.where(CODES == 0, None, regions))
    for rows in [lost, lost[CODES == 0][:1]][: 1 + bool(gap)]:
        with pytest.raises(ValueError, match=r"'it' had the level 'NA'.*keep_default_na"):
            model.predict(rows)


@pytest.mark.parametrize("convert", [pd.DataFrame, np.column_stack], ids=["frame", "array"])
def test_a_column_that_is_now_all_gaps(convert):
    def columns(first):
        return convert({"a": first, "b": CODES} if convert is pd.DataFrame else [first, CODES])

    lost = columns(np.full(400, np.nan))
    model = vote().fit(columns(RANKS), Y)
    model.predict(lost[:1])
    with pytest.raises(ValueError, match=r"Column '(a|x0)' is missing on all 400 rows"):
        model.predict(lost)
    assert check_certificate(model, lost).verdict == "shifted"
    # The rows that lack a value may be picked out of a table in which some always did.
    model.fit(columns(np.where(CODES == 0, np.nan, RANKS)), Y)
    with pytest.warns(UserWarning, match="missing on all 80 rows"):
        model.predict(lost[:80])


def test_marked_codes_streams_and_dask_are_watched_too():
    model = vote(Stumps(categorical_features=["it"])).partial_fit(table(CODES), Y, [False, True])
    lazy = dd.from_pandas(table(CODES + 10), npartitions=2)
    for ask in (lambda: model.partial_fit(table(CODES + 10), Y), model.predict(lazy).compute):
        with pytest.raises(ValueError, match="Column 'it' holds 1"):
            ask()
    assert model.certificate_.n_calls == 1
    lazy = dd.from_pandas(table(ANSWERS).assign(y=Y), npartitions=2)
    with pytest.raises(ValueError, match="Column 'it' holds 'Y'"):
        vote().fit(lazy[["it"]], lazy.y).predict(table(["Y"]))


@each_model
def test_new_groups_may_bring_new_levels(model):
    model.fit(table(written("clinic {}", RANKS)), FLAGS, groups=RANKS)
    assert len(model.predict(table(written("clinic {}", RANKS + 40)))) == 400


@pytest.mark.filterwarnings("ignore:Column 'it' holds")
@pytest.mark.parametrize("seed", range(10))
def test_rare_levels_break_no_cross_validation(seed):
    rng = np.random.default_rng(seed)
    cells = rng.permutation([*ANSWERS[:394], "y", "other", "other", "Yes", "n", "NA"])
    X = table(cells).assign(rank=RANKS)
    assert cross_val_score(vote(Stumps(8)), X, Y, cv=10, error_score="raise").mean() > 0.9
