"""Columns are known by their labels, of any type, and cuts are printed as the column is written."""

import io
import pickle
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
import pytest
from helpers import loans, vote, wrapped
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from cbound_sklearn import Stumps, Trees, certify
from cbound_sklearn.plot import ContributionDisplay

# The oldest matplotlib calls pyparsing by names that it has deprecated.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:'.*' deprecated - use")
VALUES = np.random.default_rng(0).integers(8, size=(600, 3))
# It falls with every column, so a rising constraint leaves its column with no effect.
Y = VALUES.sum(axis=1) < 11
LABELS = {
    "years": [2022, 2023, 2024],
    "from one": [1, 2, 3],
    "shuffled": [2, 0, 1],
    "floats": [0.5, 1.5, 2.5],
    "dates": list(pd.date_range("2024-01-01", periods=3)),
    "mixed": [7, "b", "c"],
    "tuples": pd.MultiIndex.from_product([["a"], [1, 2, 3]]),
}
each_labelling = pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)


@pytest.mark.parametrize("labels", [*LABELS.values(), range(3)], ids=[*LABELS, "default"])
@pytest.mark.parametrize("model", [vote(), wrapped()], ids=["vote", "wrapped"])
def test_moved_or_renamed_columns_are_refused(model, labels):
    X = pd.DataFrame(VALUES, columns=labels)
    model = pickle.loads(pickle.dumps(model.fit(X, Y)))
    assert_array_equal(model.predict(X), model.predict(VALUES))
    assert_array_equal(model.predict(X), model.predict(X.set_axis([*map(str, X)], axis=1)))
    with pytest.raises(ValueError, match="must be in the same order"):
        model.predict(X.iloc[:, [1, 0, 2]])
    with pytest.raises(ValueError, match="unseen at fit time:\n- 4"):
        model.predict(X.set_axis([4, 5, 6], axis=1))


@pytest.mark.slow
@each_labelling
def test_settings_name_a_column_by_its_label(labels):
    X, first = pd.DataFrame(VALUES, columns=labels), labels[0]
    for given in ({first: 1}, [1, 0, 0]):
        model = vote(Stumps(monotonic_cst=given)).fit(X, Y)
        assert model.feature_importances_.argmin() == 0 and model.feature_importances_[0] < 0.02
    for family in (Stumps, Trees):
        model = vote(family(categorical_features=[first])).fit(X, Y)
        named = {c.column for voter in model.voters_ for c in voter.conditions if c.levels}
        assert named == {model.term_names_[0]}
    if not isinstance(first, tuple):  # which asks for a pair
        (curve,) = ContributionDisplay.from_estimator(model := vote().fit(X, Y), [first]).curves
        assert curve["name"] == model.term_names_[0]
    X[first] = X[first] % 2
    assert list(wrapped(subgroups=first).fit(X, Y).certificate_.subgroups) == [0, 1]
    assert list(certify(vote().fit(X, Y), subgroups=first).subgroups) == [0, 1]
    assert list(
        certify(vote().fit(X[:300], Y[:300]), X[300:], Y[300:], subgroups=first).subgroups
    ) == [0, 1]


def test_labels_and_positions_do_not_mix():
    X = pd.DataFrame(VALUES, columns=[1, 2, 3])
    with pytest.raises(ValueError, match="names 0, which X does not have"):
        vote(Stumps(monotonic_cst={0: 1, 1: 1})).fit(X, Y)


@pytest.mark.parametrize("labels", [["a", "b", "c"], [1, 2, 3]], ids=str)
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_steps_that_keep_a_column_keep_its_label(labels, output):
    X = pd.DataFrame(VALUES, columns=labels)
    for step in (SimpleImputer(), make_column_transformer((SimpleImputer(), [2, 1, 0]))):
        stumps = Stumps(monotonic_cst={labels[0]: 1}, categorical_features=[labels[1]])
        model = vote(make_pipeline(step.set_output(transform=output), stumps)).fit(X, Y)
        assert model.feature_importances_.argmin() == 0 and model.feature_importances_[0] < 0.02


HOURS = pd.Timestamp("2024-07-01") + pd.to_timedelta(VALUES[:, 0], "h")
DAYS = pd.Timestamp("2024-07-01") + pd.to_timedelta(VALUES[:, 0], "D")


@pytest.mark.parametrize(
    ("cells", "low", "high"),
    [
        (HOURS.tz_localize("Asia/Tokyo"), "≤ 2024-07-01T03:30:00+09:00", ""),
        (HOURS.tz_localize("America/New_York"), "≤ 2024-07-01T03:30:00-04:00", ""),
        (HOURS.strftime("%F %T+05:30"), "≤ 2024-07-01T03:30:00+05:30", ""),
        (HOURS.tz_localize("UTC"), "≤ 2024-07-01T03:30:00Z", ""),
        (DAYS, "≤ 2024-07-04", ""),
        (VALUES[:, 0], "≤ 3", "> 3"),
        (VALUES[:, 0] // 4, "= 0", "= 1"),
        (VALUES[:, 0] / 2, "≤ 1.75", ""),
        ([f"${1000 * n:,.2f}" for n in VALUES[:, 0]], "≤ $3500", ""),
        ([f"{n / 2}%" for n in VALUES[:, 0]], "≤ 1.75%", ""),
    ],
)
def test_cuts_print_in_the_unit_and_zone_of_the_column(cells, low, high):
    model = vote(max_voters=1).fit(pd.DataFrame({"it": cells}), VALUES[:, 0] > 3)
    lines = [each.removesuffix(" or missing") for each in model.scorecard().to_dict()["range"]]
    assert lines[1:] == [f"it {low}", f"it {high or low.replace('≤', '>')}"]


def test_a_picture_marks_utc_and_subgroups_keep_their_spelling():
    terms = np.where(VALUES[:, 1] > 3, "60 months", "36 months")
    model = vote().fit(pd.DataFrame({"at": HOURS.tz_localize("Asia/Tokyo"), "term": terms}), Y)
    assert ContributionDisplay.from_estimator(model, ["at"]).curves[0]["name"] == "at (UTC)"
    assert list(certify(model, subgroups="term").subgroups) == ["36 months", "60 months"]


def test_everything_prints_on_a_windows_console():
    X, y = loans(600)
    model = vote(Trees(max_depth=2, n_estimators=9)).fit(X, y)
    assert "<=" in str(model.scorecard()) and str(model.scorecard()).isascii()
    model = vote().fit(X.rename(columns={"income": "収入"}), y)
    with redirect_stdout(console := io.TextIOWrapper(io.BytesIO(), "cp1252")):
        print(model.scorecard(), model.report(), model.certificate_, *model.voters_, flush=True)
        assert "収入" in model.report().to_html()
    assert (
        b"\\u53ce\\u5165 > " in console.buffer.getvalue() and b" -> " in console.buffer.getvalue()
    )
