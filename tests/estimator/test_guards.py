"""Each route to a false certificate is paid for or withheld, and its honest neighbour is not."""

import pickle
import warnings
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from helpers import WORLDS, blobs, vote
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import NMF, PCA
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeClassifier

from cbound_sklearn import CBoundMajorityVote, KernelVoters, Precomputed, Stumps, certify

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:The groups parameter")
X_ALL, Y_ALL = blobs(600, flip_y=0.2)
X, Y, X_NEW, Y_NEW = X_ALL[:300], Y_ALL[:300], X_ALL[300:], Y_ALL[300:]
GROUPS = np.arange(300) // 3


@contextmanager
def warns_once(text):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    said = [str(each.message) for each in caught if "groups parameter" not in str(each.message)]
    assert len(said) == 1 and text in said[0], said


def refusal(model, **options):
    try:
        with warnings.catch_warnings(action="ignore"):
            certify(model, **options)
    except ValueError as error:
        return str(error)
    return ""


def lazily(X):
    return da.from_array(X, chunks=(70, -1))


@pytest.fixture(autouse=True)
def no_cluster():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.mark.parametrize("cv", [2, list(KFold(2).split(X)), TimeSeriesSplit(2)], ids=type)
@pytest.mark.parametrize("inside", ["nothing", "pipeline", "search"])
def test_a_search_that_kept_its_groups_is_refused(cv, inside):
    inner = {"pipeline": make_pipeline(vote()), "search": GridSearchCV(vote(), {}, cv=2)}
    search = GridSearchCV(inner.get(inside, vote()), {}, cv=cv)
    with warns_once("was given groups"):
        search.fit(X, Y, groups=GROUPS)
    best = search.best_estimator_
    best = best[-1] if inside == "pipeline" else getattr(best, "best_estimator_", best)
    assert best.certificate_.bound == 1
    for model in (search, pickle.loads(pickle.dumps(search)), search.best_estimator_):
        assert "enable_metadata_routing" in refusal(model)


def test_a_search_without_groups_or_that_hands_them_on_is_certified():
    search = GridSearchCV(vote(), {}, cv=2)
    assert certify(search.fit(X, Y)).n_samples == 60
    with sklearn.config_context(enable_metadata_routing=True):
        assert certify(search.fit(X, Y, groups=GROUPS)).n_samples == 20
    (backtest,) = certify(search.set_params(cv=TimeSeriesSplit(2)).fit(X, Y)).backtests
    assert (backtest.kind, backtest.period, backtest.blocks[0]) == ("time", "19 rows", "151 to 169")
    with warns_once("time series"):
        search.fit(X, Y, time=False)
    assert search.best_estimator_.certificate_.bound == 1
    assert certify(search, X_NEW, Y_NEW).withheld is None


def test_nested_searches_pay_for_the_candidates_of_those_that_lost_too():
    grids = [{"alpha": [0.1]}, {"alpha": list(np.geomspace(1e5, 1e6, 7))}]
    search = GridSearchCV(GridSearchCV(vote(Stumps(2)), {}, cv=2), {"param_grid": grids}, cv=2)
    search.set_params(refit=lambda results: 0)
    assert certify(search.fit(X, Y)).n_candidates == 8
    drawn = RandomizedSearchCV(vote(Stumps(2)), grids[1], n_iter=3, cv=2)
    search = GridSearchCV(make_pipeline(vote()), {"cboundmajorityvote": [vote(), drawn]}, cv=2)
    assert certify(search.set_params(refit=lambda results: 0).fit(X, Y)).n_candidates == 4
    steps = [make_pipeline(vote(delta=delta)).steps for delta in (0.01, 0.5)]
    search = GridSearchCV(make_pipeline(vote()), {"steps": steps}, cv=2)
    with warns_once("chose delta"):
        assert "chose delta" in refusal(search.fit(X, Y))


class Doubling(CBoundMajorityVote):
    def fit(self, X, y):
        return super().fit(np.vstack([X, X + 1e-9]), np.tile(y, 2))


class Contrary(Pipeline):
    def predict(self, X):
        return 1 - super().predict(X)


class ContrarySearch(GridSearchCV):
    def predict(self, X):
        return 1 - self.best_estimator_.predict(X)


def test_only_exact_types_are_trusted():
    with warns_once("picked its candidates"):
        search = ContrarySearch(vote(), {}, cv=2).fit(X, Y)
    patched = vote().fit(X, Y)
    patched.predict = lambda X: np.zeros(len(X))
    for model in (
        Doubling().fit(X, Y),
        Contrary([("vote", vote())]).fit(X, Y),
        search,
        patched,
    ):
        assert "fresh rows" in refusal(model, n_candidates=5)


def test_a_pipeline_that_changed_after_fit_is_refused():
    def fitted(step):
        return make_pipeline(step, vote()).fit(X, Y)

    rescaled, moved, shortened = fitted(StandardScaler()), fitted(Binarizer()), fitted(Binarizer())
    rescaled[0].fit(X + 5)
    moved.set_params(binarizer__threshold=2)
    shortened.steps.pop(0)
    shared = fitted(StandardScaler())
    make_pipeline(Binarizer(), shared[-1]).fit(X, Y)
    for model in (rescaled, moved, shortened, shared):
        assert "not those that" in refusal(model)
    with warns_once("'selectkbest'"):
        laundered = fitted(SelectKBest(k=2))
    laundered.steps[0] = "frozen", FrozenEstimator(laundered[0])
    assert "'selectkbest'" in refusal(laundered) and "'selectkbest'" in refusal(laundered[-1])


@pytest.mark.parametrize("encoder", [OrdinalEncoder(), CountVectorizer()], ids=str)
def test_so_is_a_frozen_step_whose_text_was_refitted(encoder):
    words = np.array(["bb", "cc", "dd", "aa", "ee"], dtype=object)
    words = words if isinstance(encoder, CountVectorizer) else words[:, None]
    codes = np.arange(300) % 3
    encoder = clone(encoder).fit(words[[0, 1, 2, 4]])
    pipeline = make_pipeline(FrozenEstimator(encoder), vote()).fit(words[codes], codes == 1)
    assert not refusal(pickle.loads(pickle.dumps(pipeline)))
    encoder.fit(words[:4])
    assert "not those that" in refusal(pipeline)


def test_a_pipeline_that_was_only_used_and_saved_is_not():
    frame = pd.DataFrame(X, columns=list("abcde"))
    steps = make_column_transformer((StandardScaler(), ["a", "b"]), remainder="passthrough")
    pipeline = make_pipeline(
        FrozenEstimator(StandardScaler().set_output(transform="pandas").fit(frame + 1)),
        steps,
        vote(),
    )
    expected = certify(pipeline.fit(frame, Y))
    pipeline.set_params(columntransformer__n_jobs=1).predict(frame)
    saved = skops.io.dumps(pipeline)
    for copy in (
        pickle.loads(pickle.dumps(pipeline)),
        skops.io.loads(saved, skops.io.get_untrusted_types(data=saved)),
    ):
        assert certify(copy) == expected and "very steps" not in str(expected)
    assert certify(pipeline[-1]).bound == expected.bound
    by_hand = make_pipeline(Binarizer().fit(X), vote().fit(X > 0, Y))
    assert "very steps" in " ".join(certify(by_hand).assumptions)


class Median(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (X[:, 0] > np.median(X[:, 0])).astype(int)


def centred(X):
    return X - X.mean(axis=0)


@pytest.mark.parametrize(
    "voters",
    [
        make_pipeline(FunctionTransformer(centred), Stumps()),
        make_pipeline(FunctionTransformer(lambda X: pd.DataFrame(X).rank()), Stumps()),
        make_pipeline(FunctionTransformer(lambda X: sparse.csr_array(X / X.max())), Stumps()),
        [("median", Median())],
        BaggingClassifier(Median(), 2),
        KernelVoters(lambda rows, anchors: centred(rows @ anchors.T) / 9),
    ],
    ids=["centre", "rank", "sparse", "member", "bagged", "kernel"],
)
def test_an_output_that_depends_on_the_batch_is_withheld(voters):
    with warns_once("other rows in the batch"):
        model = vote(voters).fit(X, Y)
    with warns_once("other rows in the batch"):
        assert certify(model).bound == model.certificate_.bound == 1


def test_one_such_member_of_a_list_withholds_it_unless_it_has_no_weight():
    model = vote([("bayes", GaussianNB()), ("median", Median())])
    assert model.fit(X, Y).weights_[1] == 0 and model.certificate_.withheld is None
    telling = Y + np.random.default_rng(0).normal(scale=0.5, size=len(Y))
    with warns_once("other rows in the batch"):
        model.fit(np.c_[telling, X[:, 1:]], Y)
    assert 0 < model.weights_[1] < 0.5 and model.certificate_.bound == 1


def test_so_it_is_on_fresh_rows_and_steps_that_round_or_cross_fit_are_quiet():
    with warns_once("other rows in the batch"):
        certify(Median().fit(X, Y), X_NEW, Y_NEW)
    for step, rows in [
        (PCA(), X.astype(np.float32)),
        (NMF(3, max_iter=2000), np.abs(X)),
        (TargetEncoder(), X.round()),
    ]:
        assert not vote(make_pipeline(step, Stumps())).fit(rows, Y).certificate_.withheld


DISCRETE = WORLDS[2].sample(300, 0)


@pytest.mark.parametrize("n_rows", [60, 1000, 30_000])
@pytest.mark.parametrize("n_values", [2, 4, 30])
def test_discrete_data_repeats_honestly(n_rows, n_values):
    rng = np.random.default_rng(n_rows)
    rows = np.minimum(rng.geometric(2 / (n_values + 1), (3 * n_rows, 3)), n_values)
    for y in (rows[:, 0] > rows[:, 1], rng.random(len(rows)) < 0.3):
        model, stream = vote().fit(rows[:n_rows], y[:n_rows]), vote()
        fresh = certify(model, rows[n_rows : 2 * n_rows], y[n_rows : 2 * n_rows])
        for part in np.split(np.arange(len(y)), 3):
            stream.partial_fit(rows[part], y[part], [False, True])
        for certificate in (model.certificate_, fresh, stream.certificate_):
            assert certificate.withheld is None and "distinct" not in certificate.inputs


@pytest.mark.parametrize(
    ("data", "again"),
    [
        ((X, Y), np.arange(300)),
        ((X, Y), np.arange(300)[::-2]),
        ((np.sign(X[:, :2]), Y), np.arange(300)),
    ],
    ids=["same", "part in another order", "discrete"],
)
def test_a_batch_that_comes_again_withholds_it_for_good(data, again):
    rows, y = data
    model = pickle.loads(pickle.dumps(vote().partial_fit(rows, y, [0, 1])))
    with warns_once("seen before"):
        for _ in range(3):
            model.partial_fit(rows[again], y[again])
    assert (
        "seen before" in model.partial_fit(X_NEW[:, : rows.shape[1]], Y_NEW).certificate_.withheld
    )


@pytest.mark.parametrize("size", [10, 100])
def test_a_stream_sorted_by_label_is_withheld(size):
    order = np.argsort(Y_ALL, kind="stable")
    with warns_once("one label"):
        model = vote().partial_fit(X_ALL[order[:200]], Y_ALL[order[:200]], [0, 1])
    with warns_once("sorted by label"):
        for rows in order[200:].reshape(-1, size):
            model.partial_fit(X_ALL[rows], Y_ALL[rows])
    assert "differ between batches" in model.certificate_.withheld


def test_a_first_batch_of_one_row_is_loud_and_a_later_one_is_not():
    with warns_once("first batch"):
        vote().partial_fit(X[:1], Y[:1], [0, 1])
    assert vote().partial_fit(X, Y, [0, 1]).partial_fit(X_NEW[:1], Y_NEW[:1]).n_iter_


REMEMBERING = [
    vote(),
    make_pipeline(PCA(3), vote(certification=None)),
    GridSearchCV(vote(), {}, cv=2),
    DecisionTreeClassifier(),
    RandomForestClassifier(20, random_state=0),
    AdaBoostClassifier(n_estimators=10),
    GradientBoostingClassifier(n_estimators=5),
    make_pipeline(StandardScaler(), BaggingClassifier(max_features=3, random_state=0)),
    VotingClassifier([("tree", DecisionTreeClassifier()), ("bayes", GaussianNB())]),
]


@pytest.mark.sampled
@pytest.mark.parametrize("model", REMEMBERING, ids=lambda model: type(model).__name__)
def test_training_rows_are_withheld_and_just_as_many_fresh_ones_are_not(model):
    model = clone(model).fit(X, Y)
    for use in (
        lambda X, y: certify(model, X, y),
        lambda X, y: certify(model, lazily(X), y),
        lambda X, y: vote(FrozenEstimator(model)).fit(X, y).certificate_,
        lambda X, y: vote(FrozenEstimator(model)).fit(lazily(X), y).certificate_,
        lambda X, y: vote(FrozenEstimator(model)).partial_fit(X, y, [0, 1]).certificate_,
    ):
        with warns_once("training rows"):
            assert "training rows" in use(X[::-1], Y[::-1]).withheld
        assert use(X_NEW, Y_NEW).withheld is None


def test_our_own_rows_are_known_in_part_in_any_container_and_without_labels():
    model = vote().fit(sparse.csr_array(X), Y)
    for rows in (slice(30), slice(200, 600)):
        with warns_once("training rows"):
            certify(model, X_ALL[rows].tolist(), Y_ALL[rows])
    with warns_once("training rows"):
        found = model.pac_bounds(X_unlabeled=X)
    assert found["lacasse3"] == 1 and found["binomial"] == model.certificate_.bound
    with warns_once("exact copies"):
        model.pac_bounds(X_unlabeled=np.tile(X_NEW, (9, 1)))
    with warns_once("training rows"):
        certify(vote().fit(*DISCRETE), *DISCRETE)


@pytest.mark.parametrize("certification", ["auto", None])
def test_fresh_rows_without_their_groups_are_withheld(certification):
    model = vote(certification=certification).fit(X, Y, groups=GROUPS)
    with warns_once("fitted with groups"):
        certify(make_pipeline(model), X_NEW, Y_NEW)
    assert certify(model, X_NEW, Y_NEW, groups=GROUPS).n_samples == 100


def test_a_lead_that_rounding_could_undo_is_an_error():
    y = np.arange(200) % 2
    scores = np.column_stack([np.full(200, 0.3), -0.3 + 1e-12 * (2 * y - 1)])
    assert vote(Precomputed("scores"), objective="prior").fit(scores, y).certificate_.bound == 1
