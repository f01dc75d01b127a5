"""Change only the bound rows, and nothing that a bound takes as given may move by one bit."""

import pickle

import dask.array
import numpy as np
import pandas as pd
import pytest
from helpers import VOTERS, blobs, bound_rows_of, combinations, problem, vote
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB

from benchmarks.data.known_risk import GRID
from cbound_sklearn import KernelVoters, Trees
from cbound_sklearn._fit._papers import _margins
from cbound_sklearn._fit._setup import FitSetup

BOTH = pytest.mark.parametrize("certification", ["self", "holdout"])


@pytest.fixture
def givens(monkeypatch):
    """Return a function that fits a model and gives, as bytes, all that must not have moved."""
    seen, measure = [], _margins._measure_grid

    def record(bound_rows, gaussian, *rest):
        grid = measure(bound_rows, gaussian, *rest)
        seen.append([pickle.dumps(np.asarray(value).tolist()) for value in vars(gaussian).values()])
        seen.append([grid.noise_levels, grid.thresholds])
        return grid

    monkeypatch.setattr(_margins, "_measure_grid", record)

    def fit(model, probe, train):
        seen.clear()
        fitted = train(clone(model))._vote
        ramp = np.sin(np.arange(fitted.coef.size) + 1).reshape(fitted.coef.shape)
        found = {
            "voters": fitted.voters.votes(probe).product(ramp).tobytes(),
            "prior": fitted.prior.tobytes(),
            "pilot vote": None if fitted.pilot_coef is None else fitted.pilot_coef.tobytes(),
            "grids": list(seen),
            "plan": (list(fitted.samples[0].evidence), fitted.certificate.methods),
            "size": fitted.certificate.n_samples,
        }
        # Each of these says that the vote itself is given.
        free = [fitted.pilot_coef is None, not fitted.samples[0].evidence["occam"].code_length]
        if "binomial" in fitted.samples[0].evidence or any(free):
            found["weights"] = fitted.weights.tobytes()
        return found

    return fit


def tampered(X, y, rows, X_other):
    X, y = X.copy(), y.copy()
    X[rows], y[rows] = X_other[rows], (y[rows] + 1) % (y.max() + 1)
    return X, y


@pytest.mark.parametrize(
    ("kind", "options"), combinations(VOTERS[2], ["self", "holdout"], one_in=1)
)
@pytest.mark.slow
def test_every_combination(givens, kind, options):
    n_classes = (
        2 if kind == "scores" or options.get("objective") in ("mincq", "tandem", "one_sided") else 3
    )
    voters, X, y = problem(kind, n_classes, n_rows=90)
    model = vote(
        voters, class_weight=None if kind in ("list", "bagged 1-NN") else "balanced", **options
    )
    changed = tampered(
        X,
        y,
        bound_rows_of(model, 90, n_columns=X.shape[1]),
        problem(kind, n_classes, 90, seed=1)[1],
    )
    assert givens(model, X, lambda m: m.fit(X, y)) == givens(model, X, lambda m: m.fit(*changed))


@pytest.mark.parametrize("voters", [None, KernelVoters()], ids=str)
@BOTH
def test_the_bound_rows_of_have_no_say_in_whether_a_class_is_rare(givens, voters, certification):
    X, y = blobs(weights=[0.9])
    model = vote(voters, certification=certification)
    X2, y2 = tampered(X, y, bound_rows_of(model, 300), X + 1)
    assert y.mean() < 1 / 6 < y2.mean()
    assert givens(model, X, lambda m: m.fit(X, y)) == givens(model, X, lambda m: m.fit(X2, y2))


def test_a_leak_would_be_caught(givens, monkeypatch):
    X, y = blobs()
    changed = tampered(X, y, bound_rows_of(vote(), 300), X + 1)
    monkeypatch.setattr(FitSetup, "voter_sample", lambda self, n_rows, *_: np.arange(n_rows))
    assert givens(vote(), X, lambda m: m.fit(X, y)) != givens(vote(), X, lambda m: m.fit(*changed))


@pytest.mark.parametrize(
    "voters",
    [
        None,
        KernelVoters(),
        VOTERS[2]["trees"][0],
        VOTERS[2]["mixture"][0],
        AdaBoostClassifier(n_estimators=3),
        RandomForestClassifier(3),
    ],
    ids=str,
)
@BOTH
def test_categories_gaps_weights_and_groups(givens, voters, certification):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=200), "town": rng.choice(list("cdef"), 200)})
    y, weights, groups = (X.x > 0).to_numpy(), rng.integers(1, 4, 200) * 1.0, np.arange(200) // 2
    model = vote(voters, class_weight="balanced", certification=certification)
    rows = bound_rows_of(model, 200, groups)
    assert np.isin(rows ^ 1, rows).all()
    X2, y2, weights2 = X.copy(), y.copy(), weights.copy()
    X2.loc[rows, "x"], X2.loc[rows, "town"], y2[rows], weights2[rows] = np.nan, "a", True, 17.3
    first = givens(model, X2, lambda m: m.fit(X.astype({"town": "category"}), y, weights, groups))
    assert first == givens(
        model, X2, lambda m: m.fit(X2.astype({"town": "category"}), y2, weights2, groups)
    )


@pytest.mark.parametrize("voters", [None, KernelVoters(), VOTERS[2]["trees"][0]], ids=str)
@BOTH
def test_the_bound_rows_of_have_no_say_in_how_text_is_read(givens, voters, certification):
    rng, model = np.random.default_rng(0), vote(voters, certification=certification)
    amounts, rows = rng.normal(size=200).round(2), bound_rows_of(model, 200)
    days = pd.Timestamp("2020-01-13") + pd.to_timedelta(rng.integers(15, size=200), "D")
    written = {"amount": [f"${x}" for x in amounts], "day": days.strftime("%d/%m/%Y")}
    X, y = pd.DataFrame(written | {"town": rng.choice(["Ayr", "Bath"], 200)}), amounts > 0
    X2 = X.copy()
    X2.loc[rows] = ["9,000.5", "03/04/1999", "AYR"]
    assert givens(model, X2, lambda m: m.fit(X, y)) == givens(model, X2, lambda m: m.fit(X2, y))
    # Only the bound rows show that the day comes first.
    X2["day"] = np.where(np.isin(np.arange(200), rows), "25/04/2020", "03/04/2020")
    with pytest.raises(ValueError, match="the day first or with the month first"):
        model.fit(X2, y)


@pytest.mark.parametrize("voters", [None, Trees(n_estimators=3)], ids=str)
@pytest.mark.parametrize("own", [["b", "a", None], [1, 2, 0], [True, False]], ids=str)
@pytest.mark.parametrize("other", [[None], [1.0, 0.0], [False, True]], ids=str)
def test_a_column_that_is_read_once_shows_nothing_of_the_bound_rows_of(givens, voters, own, other):
    rng, model = np.random.default_rng(0), vote(voters)
    codes, rows = rng.integers(len(own), size=300), bound_rows_of(model, 300)
    cells, y = np.array(own, object)[codes], rng.random(300) < 0.2 + 0.6 * (codes == 0)
    changed = cells.copy()
    changed[rows] = np.resize(np.array(other, object), len(rows))
    X, X2 = (pd.DataFrame({"it": pd.Series(each, dtype=object)}) for each in (cells, changed))
    assert givens(model, X, lambda m: m.fit(X, y)) == givens(model, X, lambda m: m.fit(X2, y))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "container"), [((120, 200), np.asarray), ((6000, 70), sparse.csr_array)]
)
@pytest.mark.parametrize(
    "options", [{}, {"certification": "self"}, {"alpha": 0.5, "certification": "self"}]
)
def test_wide_data(givens, shape, container, options):
    X, y = blobs(*shape)
    model = vote(**options)
    X2, y2 = tampered(X, y, bound_rows_of(model, len(y)), X[::-1] * 3)
    assert givens(model, X, lambda m: m.fit(container(X), y)) == givens(
        model, X, lambda m: m.fit(container(X2), y2)
    )


@pytest.mark.parametrize(("n_rows", "n_classes"), [(9000, 3), (120_000, 2)])
def test_large_data_that_is_sampled_and_cut_into_blocks(givens, n_rows, n_classes):
    X, y = blobs(n_rows, n_classes=n_classes)
    model = vote(Trees(n_estimators=25))
    changed = tampered(X, y, bound_rows_of(model, n_rows), X[::-1] * 3)
    first, second = (givens(model, X[:500], lambda m, d=d: m.fit(*d)) for d in ((X, y), changed))
    assert first == second


@pytest.mark.parametrize("kind", ["stumps", "kernels", "selection", "frozen"])
@BOTH
def test_streams(givens, kind, certification):
    voters, X, y = problem(kind, 2, n_rows=600)
    model = vote(voters, certification=certification, certification_size=40)

    def stream(model, X, y, marks=None):
        for rows in np.split(np.arange(600), 6):
            model.partial_fit(X[rows], y[rows], [0, 1], None if marks is None else marks[rows])
        return model

    # Distinct weights name the rows that end in the reservoir.
    marked = stream(clone(model), X, y, np.arange(1, 601))._stream
    rows = np.round(marked.bound_rows.weights / marked.weighting(y[:1], np.ones(1))).astype(int) - 1
    assert len(rows) == 40 and (rows.min() < 100) == (kind == "frozen")
    model.set_params(class_weight="balanced")
    changed = tampered(X, y, rows, X[::-1])
    assert givens(model, X, lambda m: stream(m, X, y)) == givens(
        model, X, lambda m: stream(m, *changed)
    )


@pytest.mark.parametrize("kind", ["stumps", "kernels", "selection", "frozen", "trees", "mixture"])
@BOTH
def test_dask(givens, kind, certification):
    voters, X, y = problem(kind, 2, n_rows=300)
    model = vote(voters, certification=certification, class_weight="balanced")

    def fit(X, y):
        with dask.config.set(scheduler="synchronous"):
            return givens(model, GRID, lambda m: m.fit(dask.array.from_array(X, chunks=70), y))

    assert fit(X, y) == fit(*tampered(X, y, bound_rows_of(model, 300), X[::-1] * 3))


@pytest.mark.parametrize("objective", ["c_bound", "one_sided", "mincq", "tandem"])
@pytest.mark.parametrize("certification", ["auto", "self", "holdout"])
@pytest.mark.parametrize("frozen", [False, True])
def test_a_single_voter(givens, frozen, certification, objective):
    X, y = blobs()
    voter = FrozenEstimator(GaussianNB().fit(*blobs(seed=1))) if frozen else GaussianNB()
    model = vote(voter, certification=certification, objective=objective)
    changed = tampered(X, y, bound_rows_of(model, 300), X + 1)
    assert givens(model, X, lambda m: m.fit(X, y)) == givens(model, X, lambda m: m.fit(*changed))


@pytest.mark.parametrize(
    "ensemble",
    [
        RandomForestClassifier(3, min_samples_leaf=0.02, max_samples=0.8),
        ExtraTreesClassifier(3, bootstrap=True),
        BaggingClassifier(n_estimators=3, max_features=0.7),
        BaggingClassifier(n_estimators=3, bootstrap=False, max_samples=0.6),
    ],
    ids=str,
)
def test_a_bagged_tree_depends_on_its_own_bag_alone(ensemble):
    X, y = blobs(n_classes=3, flip_y=0.3)
    ensemble = clone(ensemble).set_params(random_state=0)
    model = vote(ensemble, certification="self").fit(X, y)
    if "lacasse1" in model.pac_bounds():
        assert isinstance(ensemble, ExtraTreesClassifier)
        pytest.skip("random splits see every row's gaps in this scikit-learn, so the split is used")
    out = np.setdiff1d(np.arange(300), clone(ensemble).fit(X, y).estimators_samples_[0])
    X2, y2 = tampered(X, y, out, np.where(X > 0.5, np.nan, X * 9))
    assert_array_equal(clone(model).fit(X2, y2).voters_[0](X2), model.voters_[0](X2))
