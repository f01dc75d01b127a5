"""The displays draw the model's own numbers, and draw users' names as they were written."""

import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, vote, wrapped, wrapped_split
from matplotlib import dates, pyplot
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax
from scipy.stats import beta
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from cbound_sklearn import CBoundMajorityVote, Stumps, Trees, VoteStatistics
from cbound_sklearn.bounds import lacasse2
from cbound_sklearn.plot import (
    BoostingCurveDisplay,
    BoundsDisplay,
    ContributionDisplay,
    MarginDisplay,
    ThresholdDisplay,
)

pyplot.switch_backend("agg")


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.close("all")  # the manual's examples may have left some
    yield
    pyplot.close("all")


def numeric(n_classes=2):
    return make_classification(600, 6, n_informative=4, n_classes=n_classes, random_state=0)


def mixed(n_classes):
    rng, n = np.random.default_rng(0), 600
    size, days, kind = rng.normal(size=n), rng.integers(0, 2000, n), rng.integers(0, 4, n)
    X = pd.DataFrame(
        {
            "size": pd.Series(size).where(size > -1.2),
            "kind": pd.Series(np.array(list("abcd"))[kind]).where(kind < 3),
            "day": np.datetime64("2015-01-01") + days,
        }
    )
    return X, pd.qcut(np.abs(size) + kind / 2 + days / 1000, n_classes, labels=False)


@pytest.fixture(scope="module")
def model():
    return CBoundMajorityVote(random_state=0).fit(*numeric())


def lines_by_label(ax):
    return {line.get_label().split(":")[0]: line for line in ax.lines}


def texts(artists):
    return [artist.get_text() for artist in artists]


def steps_of(ax):
    return [line for line in ax.lines if line.get_drawstyle() == "steps-post"]


def height_at(step, x):
    edges, heights = step.get_xydata().T
    return heights[np.maximum(np.searchsorted(edges, x) - 1, 0)]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_margins_mark_the_error_gibbs_risk_and_c_bound(n_classes):
    X, y = numeric(n_classes)
    model = CBoundMajorityVote(random_state=0).fit(X[:400], y[:400])
    display = MarginDisplay.from_estimator(model, X[400:], y[400:])
    lines, statistics = lines_by_label(display.ax_), model.statistics(X[400:], y[400:])
    assert lines["wrong or tied"].get_ydata()[0] == pytest.approx(1 - model.score(X[400:], y[400:]))
    assert lines["C-bound"].get_ydata()[0] == statistics.c_bound
    assert lines["Gibbs risk"].get_ydata()[0] == statistics.gibbs_risk
    assert sum(bar.get_height() for bar in display.ax_.patches) == pytest.approx(1)


@pytest.mark.parametrize(("margins", "error"), [([-1, 0, 0.5, 1], 0.5), ([0, 0], 1), ([1, 1], 0)])
def test_a_tie_is_drawn_as_an_error(margins, error):
    statistics = VoteStatistics.from_votes(np.c_[margins], [1] * len(margins))
    ax = MarginDisplay(margins, statistics).plot().ax_
    assert sum(bar.get_height() for bar in ax.patches if bar.get_x() < 0) == error
    assert dict(steps_of(ax)[0].get_xydata())[0] == error


def test_bounds_are_bars_and_empirical_values_are_points(model):
    X, y = numeric()
    ax = BoundsDisplay.from_estimator(model, X[:100], y[:100], X_unlabeled=X + 1).ax_
    names = dict(zip(ax.get_yticks(), texts(ax.get_yticklabels()), strict=True))
    certificate, *named = (
        (names[round(bar.get_center()[1], 6)], bar.get_width())
        for bars in ax.containers
        for bar in bars
    )
    assert certificate == (model.certificate_.method, model.certificate_.bound)
    expected = []
    for calibrated in (False, True):
        bounds = model.pac_bounds(X_unlabeled=X + 1, calibrated=calibrated)
        expected += sorted(((k, v) for k, v in bounds.items() if v < 0.999), key=lambda kv: kv[1])
        expected += [("9 that say nothing", 1)] * (not calibrated)
    assert named == expected
    statistics = model.statistics(X[:100], y[:100])
    assert {names[line.get_ydata()[0]]: line.get_xdata()[0] for line in ax.lines} == {
        "error on 100 rows": pytest.approx(1 - model.score(X[:100], y[:100])),
        "C-bound": statistics.c_bound,
        "Gibbs risk": statistics.gibbs_risk,
    }
    assert "Named bounds: each holds alone, their minimum does not" in texts(ax.texts)


def test_only_guarantees_are_rounded_up():
    ax = BoundsDisplay({"bound": 0.12301}, {"error": 0.10101}).plot().ax_
    assert {"12.4%", "10.1%"} <= set(texts(ax.texts))


def test_bounds_without_rows_use_the_values_of_fit(model):
    assert BoundsDisplay.from_estimator(model).empirical == {
        "error on the bound rows": model.certificate_.inputs["error"],
        "C-bound in fit": model.c_bound_,
        "Gibbs risk in fit": model.gibbs_risk_,
    }
    uncertified = CBoundMajorityVote(certification=None).fit(*numeric())
    ax = BoundsDisplay.from_estimator(uncertified).ax_
    assert (len(ax.containers), len(ax.lines)) == (0, 2)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_drawn_curves_are_the_contributions(n_classes):
    X, y = mixed(n_classes)
    model = CBoundMajorityVote(alpha=0.01, random_state=0).fit(X, y)
    size, kind, day, _ = ContributionDisplay.from_estimator(model, ["size", 1, -1]).axes_
    chances, scores = model.predict_proba(X[:1])[0], model.decision_function(X[:1])[0]
    log_odds = np.log(chances[1] / chances[0]) / (scores if n_classes == 2 else np.diff(scores)[0])
    terms = log_odds * model.contributions(X).reshape(len(X), 4, -1)
    gaps = X["size"].isna().to_numpy()
    assert len(steps_of(size)) == len(steps_of(day)) == terms.shape[2]
    assert texts(kind.get_xticklabels()) == ["a", "b", "c", "(other)", "(missing)"]
    places = X["kind"].map({"a": 0, "b": 1, "c": 2}).fillna(4).to_numpy(dtype=int)
    for c in range(terms.shape[2]):
        assert_allclose(height_at(steps_of(size)[c], X["size"][~gaps]), terms[~gaps, 0, c])
        assert_allclose(size.lines[c - terms.shape[2]].get_ydata()[0], terms[gaps, 0, c])
        assert_allclose(kind.lines[1 + c].get_ydata()[places], terms[:, 1, c])
        assert_allclose(height_at(steps_of(day)[c], dates.date2num(X["day"])), terms[:, 2, c])


def test_default_features_are_the_most_important_and_voters_the_heaviest(model):
    display = ContributionDisplay.from_estimator(model, n_voters=3)
    *panels, voters = display.axes_
    importances = model.feature_importances_
    ranked = np.argsort(-importances)[: np.count_nonzero(importances)]
    assert [panel.get_title() for panel in panels] == [f"x{j}" for j in ranked]
    ranked = np.argsort(-model.weights_, kind="stable")
    assert str(model.voters_[ranked[0]]).startswith("always")
    heaviest = ranked[1:4]
    assert texts(voters.texts) == [str(model.voters_[index]) for index in heaviest]
    assert [bar.get_width() for bar in voters.patches] == list(model.weights_[heaviest])


def test_contributions_behind_a_pipeline_and_of_other_voters():
    X, y = numeric()
    expanded = CBoundMajorityVote(make_pipeline(PolynomialFeatures(), Stumps(4))).fit(X, y)
    assert ContributionDisplay.from_estimator(expanded, ["x0 x1"]).axes_[0].get_title() == "x0 x1"
    forest = CBoundMajorityVote(RandomForestClassifier(5), random_state=0).fit(X, y)
    (panel,) = ContributionDisplay.from_estimator(forest).axes_
    assert sum(bar.get_width() for bar in panel.patches) == pytest.approx(1)
    with pytest.raises(ValueError, match="needs Stumps"):
        ContributionDisplay.from_estimator(forest, [0])


@pytest.mark.filterwarnings("error")
def test_extreme_columns_are_drawn_on_finite_axes():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 4, 300)
    X = pd.DataFrame(
        {
            "constant": 1.0,
            "empty": np.nan,
            "infinite": np.array([-np.inf, -1e308, 1.0, np.inf])[codes],
            "far": np.array(["0001-01-01", "2020-01-01", "NaT", "9999-12-31"], "M8[s]")[codes],
            "id": 2**60 + codes,
            "many": pd.Categorical(rng.integers(0, 15, 300) + 15 * (codes > 1)),
        }
    )
    model = CBoundMajorityVote(alpha=0.1, random_state=0).fit(X, codes > 1)
    display = ContributionDisplay.from_estimator(model, list(X), n_voters=0)
    display.figure_.draw_without_rendering()
    assert np.isfinite([panel.get_xlim() for panel in display.axes_]).all()
    assert_allclose(np.diff(display.curves[4]["thresholds"]), [1, 1])
    assert display.axes_[5].get_xlabel() == "10 of 30 categories"


@pytest.mark.filterwarnings("error")
def test_names_stay_text():
    X, y = mixed(3)
    formula = r"$\nosuch{$"  # matplotlib raises if it parses this
    X = X.rename(columns={"size": formula, "day": "start " + "long " * 50 + "end"})
    X["kind"] = X["kind"].replace("a", formula)
    classes = np.array([formula, "<b>\n", "_hidden"])
    model = CBoundMajorityVote(alpha=0.01, random_state=0).fit(X, classes[y])
    display = ContributionDisplay.from_estimator(model, [0, 1, 2])
    display.figure_.draw_without_rendering()
    (legend,) = (ax.get_legend() for ax in display.figure_.axes if ax.get_legend())
    assert texts(legend.get_texts()) == [formula, "<b> ", "_hidden"]
    assert display.axes_[0].get_title() == formula
    assert display.axes_[2].get_title() == "start long lon…long long end"

    binary = CBoundMajorityVote(alpha=0.01).fit(X, np.where(y, formula, "#"))
    display = ContributionDisplay.from_estimator(binary)
    display.figure_.draw_without_rendering()
    assert display.axes_[0].get_ylabel().endswith(f"toward {formula}")


@pytest.mark.parametrize(("n_classes", "container"), [(2, pd.DataFrame), (3, sparse.csr_array)])
def test_boosting_curves_match_adaboost_and_an_audit_of_it(n_classes, container):
    X, y = numeric(n_classes)
    train, fresh, y = container(X[:400]), container(X[400:]), np.array(list("abc"))[y]
    boost = AdaBoostClassifier(n_estimators=8, random_state=0).fit(train, y[:400])
    display = BoostingCurveDisplay.from_estimator(boost, fresh, y[400:], delta=0.1)
    errors = np.array([(staged != y[400:]).sum() for staged in boost.staged_predict(fresh)])
    assert_allclose(display.empirical["error"], errors / 200)
    assert_allclose(display.bounds["binomial"], beta.ppf(0.9, errors + 1, 200 - errors))
    audit = CBoundMajorityVote(FrozenEstimator(boost), objective="prior", delta=0.1)
    audit.fit(fresh, y[400:])
    *plain, calibrated = display.bounds
    assert {"lacasse1", "lacasse2"} < set(plain)
    said = np.array([member.predict(fresh) for member in boost])[:, :, None] == boost.classes_
    chances = softmax(np.tensordot(boost.estimator_weights_, said, 1), axis=1)
    wrong = 1 - chances[np.arange(200), np.searchsorted(boost.classes_, y[400:])]
    statistics = VoteStatistics(
        gibbs_risk=wrong.mean(),
        disagreement=1 - np.square(chances).sum(axis=1).mean(),
        joint_error=np.square(wrong).mean(),
        n_samples=200,
        n_classes=n_classes,
    )
    assert display.bounds[calibrated][-1] == pytest.approx(lacasse2(statistics, delta=0.1))
    for line, name in zip(display.ax_.lines, plain, strict=False):
        assert line.get_ydata()[-1] == pytest.approx(audit.pac_bound(name), abs=1e-3)
    assert display.empirical["C-bound"][-1] == pytest.approx(audit.c_bound_)
    assert "90% confidence" in display.ax_.get_title()


def test_a_boosting_curve_on_the_training_rows_is_loud():
    X, y = blobs()
    with pytest.warns(UserWarning, match="training rows"):
        BoostingCurveDisplay.from_estimator(AdaBoostClassifier(n_estimators=9).fit(X, y), X, y)


def test_boosting_that_stopped_early():
    X = np.arange(40.0)[:, None]
    boost = AdaBoostClassifier().fit(X, X[:, 0] > 20)
    display = BoostingCurveDisplay.from_estimator(boost, X, X[:, 0] > 20)
    assert_allclose(display.bounds["binomial"], [1 - 0.05 ** (1 / 40)])
    assert display.ax_.lines[0].get_marker() == "o"


def test_boosting_curves_from_plain_arrays():
    ax = BoostingCurveDisplay([1, 5], {"_mine": [0.9, 0.7]}, {"error": [0.3, 0.2]}).plot().ax_
    assert texts(ax.get_legend().get_texts()) == ["_mine", "error (empirical)"]
    assert [line.get_linestyle() for line in ax.lines] == ["-", "--"]
    assert_allclose(ax.lines[0].get_xydata(), [[1, 0.9], [5, 0.7]])


def test_displays_draw_where_they_are_told(model):
    figure, axes = pyplot.subplots(2, 2)
    displays = [
        MarginDisplay.from_estimator(model, *numeric(), ax=axes[0, 0]),
        BoundsDisplay.from_estimator(model, ax=axes[0, 1]),
        ContributionDisplay.from_estimator(model, ax=axes[1, 0]),
        BoostingCurveDisplay([1], {"bound": [1]}, {}).plot(axes[1, 1]),
    ]
    assert [(each.ax_, each.figure_) for each in displays] == [(ax, figure) for ax in axes.flat]
    assert all(panel.get_position().x1 < 0.5 for panel in displays[2].axes_)
    assert pyplot.get_fignums() == [figure.number]


def test_mistakes_are_named_and_leave_no_figure(model):
    X, y = numeric()
    wrapped = make_pipeline(StandardScaler(), CBoundMajorityVote())
    for error, message, display, arguments in [
        (NotFittedError, "not fitted", MarginDisplay, (CBoundMajorityVote(), X, y)),
        (NotFittedError, "not fitted", BoostingCurveDisplay, (AdaBoostClassifier(), X, y)),
        (TypeError, "got Pipeline", BoundsDisplay, (wrapped,)),
        (TypeError, "must be an AdaBoostClassifier", BoostingCurveDisplay, (model, X, y)),
        (ValueError, "both X and y", BoundsDisplay, (model, X)),
        (ValueError, "not in classes_", BoundsDisplay, (model, X, y + 5)),
        (ValueError, "a list of names", ContributionDisplay, (model, "x0")),
        (ValueError, "names 'age'", ContributionDisplay, (model, ["age"])),
        (ValueError, "names 6", ContributionDisplay, (model, [6])),
    ]:
        with pytest.raises(error, match=message):
            display.from_estimator(*arguments)
    with pytest.raises(ValueError, match="'short' has shape"):
        BoostingCurveDisplay([1, 2], {"short": [0.5]}, {}).plot()
    assert pyplot.get_fignums() == []


def test_missing_matplotlib_names_the_extra(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"cbound_sklearn\[plot\]"):
        BoundsDisplay.from_estimator(model)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_pairs_of_shallow_trees_are_drawn_as_their_tables(n_classes):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=["$a$", "b", "c"])
    y = np.minimum((X["$a$"] * X.b > 0) + 2 * (X.c > 1), n_classes - 1)
    model = vote(Trees(2, n_estimators=15)).fit(X, y)
    display = ContributionDisplay.from_estimator(model, ["c", (1, "$a$")], n_voters=0)
    display.figure_.canvas.draw()
    values = display.log_odds * model.pair_tables()["$a$", "b"]["values"]
    assert [ax.get_title() for ax in display.axes_] == ["c", "$a$ × b"]
    drawn = display.axes_[1].images[0].get_array()
    assert any(np.array_equal(drawn, each) for each in np.moveaxis(np.atleast_3d(values), 2, 0))
    assert sum("rows" in c for c in ContributionDisplay.from_estimator(model).curves) == 3
    with pytest.raises(ValueError, match="A pair in features"):
        ContributionDisplay.from_estimator(model, [("b", "b")])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_column_gets_round_ticks_that_are_spread_out_and_its_density(sign):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": sign * rng.lognormal(9, 2.5, 2000), "age": rng.normal(size=2000)})
    y = np.log(np.abs(X["income"])) + X["age"] > 9
    X.loc[::9, "income"] = np.nan
    display = ContributionDisplay.from_estimator(vote().fit(X, y), ["income", "age"], n_voters=0)
    display.figure_.draw_without_rendering()
    skewed, even = display.axes_
    assert (skewed.get_xlabel(), even.get_xscale()) == ("uneven scale", "linear")
    boxes = [label.get_window_extent() for label in skewed.get_xticklabels()]
    assert len(boxes) == 4 and all(a.x1 < b.x0 for a, b in pairwise(boxes))
    assert max(map(len, texts(skewed.get_xticklabels()))) <= 6
    median = (skewed.transScale + skewed.transLimits).transform([X["income"].median(), 0])[0]
    assert 0.25 < median < 0.55
    cuts, shares = display.curves[1]["thresholds"], display.curves[1]["shares"]
    assert_allclose(shares.cumsum()[:-1], (X[["age"]].to_numpy() <= cuts).mean(axis=0), atol=0.02)
    (density,) = even.collections
    profile = density.get_paths()[0].vertices
    assert abs(profile[profile[:, 1].argmax(), 0]) < 1


def test_the_trade_off_is_the_exact_bound_at_every_drawn_threshold():
    X, y = blobs(2000)
    model = wrapped(GaussianNB(), target="recall", pos_label=0).fit(X, y)
    display, rows = ThresholdDisplay.from_estimator(model), wrapped_split(model, 2000)[1]
    called = model.predict_proba(X[rows])[:, 0] >= display.thresholds[:, None]
    actual = y[rows] == 0
    for name, right, total in [
        ("recall", called & actual, actual[None]),
        ("precision", called & actual, called),
        ("specificity", ~called & ~actual, ~actual[None]),
    ]:
        k, n = right.sum(axis=1), total.sum(axis=1)
        expected = np.nan_to_num(beta.ppf(0.05 / 3 / len(k), k, n - k + 1))
        assert_allclose(display.bounds[name], expected, atol=1e-9)
    assert_allclose(display.ax_.lines[0].get_ydata(), display.bounds["recall"])
    assert display.ax_.lines[-1].get_xydata().tolist() == [[model.threshold_, 0.9]]
    three = ThresholdDisplay.from_estimator(wrapped().fit(*blobs(600, n_classes=3)))
    assert list(three.bounds) == ["accepted accuracy", "share accepted"]
    with pytest.raises(TypeError, match="must be a CertifiedClassifier"):
        ThresholdDisplay.from_estimator(model.estimator_)
