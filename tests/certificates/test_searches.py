"""Loops, Optuna, workers, odd callers and few labels."""

import warnings

import numpy as np
import pytest
from helpers import blobs, vote, wrapped
from joblib import Parallel, delayed, parallel_config
from matplotlib.figure import Figure
from scipy.stats import beta
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupKFold
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from cbound_sklearn import CBoundMajorityVote, CertifiedClassifier, Precomputed, certify, compare
from cbound_sklearn.plot import ThresholdDisplay

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X, Y = blobs(400, flip_y=0.2)


def test_by_default_every_fit_has_the_same_split():
    for make in (CBoundMajorityVote, CertifiedClassifier):
        assert make().fit(X, Y).certificate_ == make(random_state=0).fit(X, Y).certificate_
    models = {"vote": CBoundMajorityVote(), "bayes": GaussianNB()}
    assert compare(models, X, Y).to_dict() == compare(models, X, Y, random_state=0).to_dict()


@pytest.mark.slow
def test_a_loop_that_keeps_the_least_bound_is_seldom_fooled():
    n_false = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(200, 3)), rng.integers(2, size=200)
        fits = (CBoundMajorityVote(alpha=alpha).fit(X, y) for alpha in np.geomspace(0.1, 10, 20))
        n_false += min(model.certificate_.bound for model in fits) < 0.5
    assert n_false <= 2


@pytest.mark.parametrize(
    ("n_jobs", "backend"),
    [(1, "loky"), (2, "threading"), pytest.param(2, "loky", marks=pytest.mark.slow)],
)
def test_selection_before_a_wrapper_withholds_it_on_any_worker(n_jobs, backend):
    def first_label(X, y):
        return SelectKBest().fit(X, y[:, 0]).scores_

    selection = SelectKBest(first_label, k=2)
    pipeline = make_pipeline(selection, MultiOutputClassifier(vote(), n_jobs=n_jobs))
    with parallel_config(backend), warnings.catch_warnings(action="ignore"):
        pipeline.fit(np.tile(X, 2), np.c_[Y, 1 - Y])
    assert [each.certificate_.bound for each in pipeline[-1].estimators_] == [1, 1]


def test_a_wrapper_in_one_process_and_the_users_own_workers_keep_it():
    plain = vote().fit(X, Y).certificate_
    assert MultiOutputClassifier(vote()).fit(X, np.c_[Y, Y]).estimators_[0].certificate_ == plain
    fitted = Parallel(2, backend="threading")(delayed(vote().fit)(X, Y) for _ in range(2))
    assert fitted[0].certificate_ == plain


def test_a_caller_whose_attributes_cannot_be_asked_for():
    class Settings:
        __slots__ = ()

        def __getattr__(self, name):
            raise KeyError(name)

        @property
        def __class__(self):
            raise KeyError("__class__")

        def fit(self, model):
            return model.fit(X, Y)

    assert Settings().fit(vote()).certificate_ == vote().fit(X, Y).certificate_


def test_few_weights_leave_most_labels_to_the_bound():
    gaps = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=300)
        votes = y[:, None] ^ (rng.random((300, 6)) > np.linspace(0.58, 0.66, 6))
        n_wrong = ((votes.sum(axis=1) + votes[:, -1] / 2 > 3.25) != y).sum()
        plain = beta.isf(0.05, n_wrong + 1, 300 - n_wrong)
        gaps.append(vote(Precomputed()).fit(votes, y).certificate_.bound - plain)
    assert np.mean(gaps) < 0.04


@pytest.mark.parametrize("estimator", [GaussianNB(), LinearSVC()], ids=type)
def test_a_frozen_model_without_a_target_is_certified_on_all_the_rows(estimator):
    table = np.c_[X, X[:, 0] > 0]
    frozen = FrozenEstimator(estimator.fit(table[:100], Y[:100]))
    model = wrapped(frozen).fit(table[100:], Y[100:])
    fresh = certify(frozen, table[100:], Y[100:], per_class=True)
    assert (model.certificate_.n_samples, model.certificate_.bound) == (300, fresh.bound)
    assert sum(each.n_samples for each in certify(model, subgroups=5).subgroups.values()) == 300
    curves = ThresholdDisplay.from_estimator(model, ax=Figure().subplots()).bounds
    assert np.minimum(curves["recall"], curves["specificity"]).max() > 0.5


@pytest.fixture
def optuna_search():
    import optuna
    from optuna_integration import OptunaSearchCV

    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def make(estimator=None, name="alpha", **options):
        space = {name: optuna.distributions.FloatDistribution(0.01, 0.2)}
        estimator = vote() if estimator is None else estimator
        return OptunaSearchCV(estimator, space, n_trials=3, random_state=0, **{"cv": 2} | options)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        yield make


@pytest.mark.libraries
def test_optuna_is_paid_for_by_the_size_of_its_space(optuna_search):
    with pytest.warns(UserWarning, match="may have picked its candidates"):
        search = optuna_search().fit(X, Y)
    with pytest.raises(ValueError, match="n_candidates="):
        certify(search)
    certificate = certify(search, n_candidates=50)
    assert certificate == certify(search.best_estimator_, n_candidates=50)
    assert (
        certificate.bound == vote(**search.best_params_, delta=0.001).fit(X, Y).certificate_.bound
    )


@pytest.mark.libraries
def test_optuna_that_kept_its_groups_or_chose_delta_is_refused(optuna_search):
    with pytest.warns(UserWarning, match="was given groups"):
        search = optuna_search(cv=GroupKFold(2)).fit(X, Y, groups=np.arange(len(Y)) // 4)
    for model in (search, search.best_estimator_):
        with pytest.raises(ValueError, match="was given groups"):
            certify(model, n_candidates=3)
    with pytest.warns(UserWarning, match="chose delta"):
        search = optuna_search(name="delta").fit(X, Y)
    with pytest.raises(ValueError, match="chose delta"):
        certify(search, n_candidates=3)


@pytest.mark.libraries
def test_optuna_costs_nothing_inside_the_wrapper(optuna_search):
    groups, weights = np.arange(len(Y)) // 4, 1 + Y
    model = wrapped(optuna_search(cv=GroupKFold(2))).fit(X, Y, weights, groups)
    assert (model.certificate_.n_candidates, model.certificate_.n_samples) == (1, 20)
    assert model.certificate_.bound == model.certificate_.recompute() < 0.7
    assert 0.01 <= model.best_params_["alpha"] <= 0.2
    inside = make_pipeline(SelectKBest(k=3), optuna_search(LinearSVC(), "C"))
    assert wrapped(inside, target="recall", level=0.6).fit(X, Y).certificate_.target_met
