"""What is around a fit: steps that are harmless or not, searches, and wrappers that decide."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import blobs, bound_rows_of, vote, wrapped
from joblib import parallel_config
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
    cross_validate,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
)

from cbound_sklearn import Certificate, KernelVoters, Trees, certify, check_certificate, export
from cbound_sklearn.plot import BoundsDisplay, ThresholdDisplay

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore:Found unknown categories", "ignore:The total space of parameters"
)
X, Y = blobs(500, flip_y=0.2)
BOUND = bound_rows_of(vote(), len(Y))
PRIOR = np.delete(np.arange(len(Y)), BOUND)
FRAME = pd.DataFrame(X[:, :3], columns=[*"abc"]).assign(
    level=np.array([*"dfhj"])[np.digitize(X[:, 3] + Y, [-1, 0, 1])], count=X[:, 4].round()
)
# The bound rows alone have a first and a middle level.
RARE = FRAME.copy()
RARE.loc[BOUND[:2], "level"] = ["a", "g"]
GAPS = FRAME.assign(count=FRAME["count"].mask(np.arange(len(Y)) % 9 == 0))


def on(columns, *steps):
    return make_column_transformer((make_pipeline(*steps), columns), ("passthrough", ["a", "b"]))


def withheld(model, X=X, y=Y):
    """Fit it, and return the warnings, which must all be alike."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(X, y)
    said = [str(each.message) for each in caught if "withheld" in str(each.message)]
    assert len(set(said)) == 1
    return said


HARMLESS = {
    "one-hot": (on(["level"], OneHotEncoder(handle_unknown="ignore")), RARE),
    "one-hot, dropping": (on(["level"], OneHotEncoder(drop="first")), FRAME),
    "ordinal": (on(["level"], OrdinalEncoder(), StandardScaler()), RARE),
    "ordinal, with unknowns": (
        on(["level"], OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
        FRAME,
    ),
    "quantiles": (on(["c"], QuantileTransformer(n_quantiles=20)), FRAME),
    "power": (on(["c"], PowerTransformer()), FRAME),
    "ufunc": (on(["c"], FunctionTransformer(np.exp), StandardScaler()), FRAME),
    "no gaps": (on(["c"], SimpleImputer(), StandardScaler()), FRAME),
    "same median": (on(["c", "count"], SimpleImputer(strategy="median")), GAPS),
    "constant": (
        on(["level"], SimpleImputer(strategy="constant"), OneHotEncoder()),
        FRAME.assign(level=FRAME["level"].astype(object).mask(np.arange(len(Y)) % 9 == 0)),
    ),
}


@pytest.mark.sampled
@pytest.mark.parametrize("voters", [None, Trees(n_estimators=15)], ids=["stumps", "trees"])
@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_step_gives_the_model_that_it_would_have_without_the_bound_rows(name, voters):
    step, table = HARMLESS[name]
    pipeline = make_pipeline(clone(step), vote(voters)).fit(table, Y)
    assert pipeline[-1].certificate_ == certify(pipeline) and certify(pipeline).bound < 0.5
    other = table.copy()
    other.iloc[BOUND] = table.iloc[PRIOR[: len(BOUND)]].to_numpy()
    other.loc[BOUND, "c"] = 3 * table["c"][BOUND] + 1
    prior_slope = make_pipeline(clone(step), vote(voters))
    new = FRAME.assign(c=np.random.default_rng(0).normal(size=len(Y)))
    found = prior_slope.fit(other.astype(table.dtypes), Y).decision_function(new)
    assert_allclose(found, pipeline.decision_function(new), atol=1e-6)


@pytest.mark.parametrize(
    ("step", "table", "voters"),
    [
        (OneHotEncoder(drop="first"), RARE, None),
        (OneHotEncoder(min_frequency=2), RARE, None),
        (OneHotEncoder(), RARE, KernelVoters()),
        (OrdinalEncoder(), RARE, KernelVoters()),
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), RARE, None),
        (SimpleImputer(), GAPS, KernelVoters()),
        (QuantileTransformer(n_quantiles=20, subsample=100), FRAME, None),
        (PowerTransformer(), FRAME, KernelVoters()),
    ],
    ids=range(8),
)
def test_the_same_steps_withhold_it_where_the_bound_rows_could_matter(step, table, voters):
    columns = ["level" if "Encoder" in str(step) else "count"]
    pipeline = make_pipeline(on(columns, step), vote(voters))
    withheld(pipeline, table)
    assert type(step).__name__ in pipeline[-1].certificate_.withheld


def test_a_step_that_overwrites_its_input_cannot_hide_the_gaps():
    withheld(make_pipeline(SimpleImputer(copy=False), vote()), np.where(X > 1, np.nan, X))


@pytest.mark.parametrize("convert", [pd.DataFrame.convert_dtypes, pl.from_pandas])
def test_steps_are_replayed_on_any_frame(convert):
    steps = (SimpleImputer(strategy="median"), [2, 4]), (OneHotEncoder(), [3])
    pipeline = make_pipeline(make_column_transformer(*steps), vote()).fit(convert(GAPS), Y)
    assert pipeline[-1].certificate_.bound < 0.6


def test_an_encoder_that_learnt_nothing_from_them_is_harmless_to_any_model():
    for model in (vote(KernelVoters()), wrapped(GaussianNB())):
        step = on(["level"], OneHotEncoder(sparse_output=False))
        assert make_pipeline(step, model).fit(FRAME, Y)[-1].certificate_.bound < 0.5
    assert make_pipeline(StandardScaler(), wrapped()).fit(X, Y)[-1].certificate_.bound < 0.5
    frozen = FrozenEstimator(vote().fit(X + 1, Y))
    withheld(make_pipeline(StandardScaler(), wrapped(frozen)))


def test_all_that_is_said_of_a_vote_follows_it():
    pipeline = make_pipeline(SelectKBest(k=2), vote())
    assert len(withheld(pipeline)) == 1
    model, rows = pickle.loads(pickle.dumps(pipeline[-1])), pipeline[0].transform(X)
    certificate, plain = model.certificate_, vote().fit(rows, Y)
    assert certificate.bound == certificate.recompute(0.5) == model.pac_bound() == 1
    assert str(certificate).startswith("The certificate is withheld. The step 'selectkbest'")
    assert "CertifiedClassifier" in certificate.withheld and "confidence" not in str(certificate)
    assert Certificate.from_dict(json.loads(json.dumps(certificate.to_dict()))) == certificate
    assert {*model.pac_bounds().values(), *model.pac_bounds(calibrated=True).values()} == {1}
    assert (model.variance_bound(), model.gibbs_risk_bound()) == (0.25, 1)
    assert (model.c_bound_, model.gibbs_risk_) == (plain.c_bound_, plain.gibbs_risk_)
    assert_allclose(model.predict_proba(rows), plain.predict_proba(rows))
    for text in (str(model.report()), model.report().to_html(), export.to_sql(model, "rows")):
        assert "The certificate is withheld" in text and "With 95%" not in text
        assert "certificate holds" not in text
    drawn = BoundsDisplay.from_estimator(model, ax=Figure().subplots()).figure_.findobj(Text)
    assert "Certificate: withheld" in [each.get_text() for each in drawn]


def test_and_so_does_every_claim_of_a_wrapped_model():
    cost = [[0, 1], [4, 0]]
    model = wrapped(GaussianNB(), target="recall", level=0.5, cost=cost, subgroups=1)
    table = np.c_[X[:, 0], np.arange(len(Y)) % 2]
    withheld(make_pipeline(SelectKBest(k=2), model), table)
    certificate = model.certificate_
    assert certificate.target_met is False and certificate.cost == 4
    assert {*certificate.recall.values(), *certificate.precision.values()} == {0}
    assert {part.bound for part in certificate.subgroups.values()} == {1}
    assert not np.any(
        [*ThresholdDisplay.from_estimator(model, ax=Figure().subplots()).bounds.values()]
    )
    with pytest.warns(UserWarning, match="withheld"):
        assert certify(model, delta=0.5).bound == 1
    with pytest.warns(UserWarning, match="No label can contradict"):
        check_certificate(model, table * np.array([1.01, 1]), Y)


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("kind", [GridSearchCV, RandomizedSearchCV, HalvingGridSearchCV])
def test_a_search_pays_and_its_folds_are_quiet(kind, n_jobs):
    grid = {"cboundmajorityvote__alpha": [0.1, 1, 10]}
    search = kind(make_pipeline(StandardScaler(), vote()), grid, cv=2, n_jobs=n_jobs).fit(X, Y)
    certificate = search.best_estimator_[-1].certificate_
    assert certificate == certify(search) and certificate.n_candidates >= 3
    search.set_params(estimator=make_pipeline(SelectKBest(k=2), vote()))
    assert len(withheld(search)) == 1


def test_a_search_around_a_target_chooses_the_threshold_at_its_price():
    model = wrapped(GaussianNB(), target="recall", level=0.6)
    grid = {"estimator__var_smoothing": np.geomspace(1e-12, 1e-9, 10)}
    with warnings.catch_warnings(action="ignore"):
        best = GridSearchCV(model, grid, cv=2).fit(X, Y).best_estimator_
    assert best.certificate_.n_candidates == 10 and best.certificate_.target_met
    assert best.threshold_ == pytest.approx(
        model.set_params(delta=0.005).fit(X, Y).threshold_, 1e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_the_models_of_folds_are_judged_too(n_jobs):
    for step, is_withheld in ((SelectKBest(k=2), True), (StandardScaler(), False)):
        folds = cross_validate(
            make_pipeline(step, vote()), X, Y, n_jobs=n_jobs, return_estimator=True
        )
        assert {bool(each[-1].certificate_.withheld) for each in folds["estimator"]} == {
            is_withheld
        }


DECIDERS = {
    OneVsRestClassifier: lambda model: model.estimators_[0],
    OneVsOneClassifier: lambda model: model.estimators_[0],
    OutputCodeClassifier: lambda model: next(e for e in model.estimators_ if hasattr(e, "_vote")),
    CalibratedClassifierCV: lambda model: model.calibrated_classifiers_[0].estimator,
    TunedThresholdClassifierCV: lambda model: model.estimator_,
    FixedThresholdClassifier: lambda model: model.estimator_,
    BaggingClassifier: lambda model: model.estimators_[0],
    StackingClassifier: lambda model: model.estimators_[0],
    RFE: lambda model: model.estimator_,
}


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("n_jobs", "backend"),
    [(1, "loky"), pytest.param(2, "loky", marks=pytest.mark.slow), (2, "threading")],
)
@pytest.mark.parametrize("kind", DECIDERS)
def test_a_wrapper_that_decides_withholds_it(kind, n_jobs, backend):
    model = kind([("vote", vote())] if kind is StackingClassifier else vote())
    options = {"n_jobs": n_jobs, "n_estimators": 2, "cv": 2, "code_size": 4, "random_state": 0}
    model.set_params(**{k: v for k, v in options.items() if k in model.get_params(deep=False)})
    with parallel_config(backend):
        model.fit(X, Y)
    assert "CertifiedClassifier(wrapper)" in DECIDERS[kind](model).certificate_.withheld
    assert wrapped(model).fit(X, Y).certificate_.withheld is None


def test_a_dropped_target_is_said_aloud_and_a_stream_is_seen_too():
    model = OneVsRestClassifier(wrapped(target="recall", level=0.5))
    withheld(model)
    assert model.estimators_[0].certificate_.target_met is False
    stream = OneVsRestClassifier(vote()).partial_fit(X, Y, [0, 1])
    assert "sklearn.multiclass" in stream.estimators_[0].certificate_.withheld


@pytest.mark.libraries
def test_imbalanced_learns_pipeline_is_judged_like_any_other():
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    pipeline = make_pipeline(SMOTE(), vote())
    withheld(pipeline)
    assert "'smote'" in pipeline[-1].certificate_.withheld
    assert wrapped(pipeline).fit(X, Y).certificate_.bound < 0.5
    assert make_pipeline(StandardScaler(), vote()).fit(X, Y)[-1].certificate_.bound < 0.5
