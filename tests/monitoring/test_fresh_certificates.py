"""A certificate from fresh rows goes wherever the model's own does, and with no other model."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from helpers import vote, wrapped
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.data.known_risk import METRICS
from benchmarks.validity.monitor import PAST_DAYS, weather_day, weather_model
from cbound_sklearn import (
    Certificate,
    Monitor,
    Trees,
    certify,
    check_certificate,
    export,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning:cbound_sklearn")


def rows(n_rows, seed, shift=0.0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)) + np.array([shift, 0]), columns=["a", "b"])
    y = 2 * X["a"] - 3 + noise * rng.logistic(size=n_rows) > 0
    return X.assign(town=rng.integers(2, size=n_rows)), 1 * y.to_numpy()


OLD, NOW = rows(5000, 0), {"shift": 0.5, "noise": 2.0}
MODELS = {
    "stumps": lambda **seed: vote(**seed),
    "trees": lambda **seed: vote(Trees(n_estimators=5), **seed),
    "self": lambda **seed: vote(certification="self", **seed),
    "target": lambda **seed: wrapped(target="recall", level=0.8, **seed),
}
USES = {
    "Monitor": lambda model, given: Monitor(model, certificate=given),
    "check": lambda model, given: check_certificate(model, *rows(99, 9), certificate=given),
    "report": lambda model, given: model.report(certificate=given),
    "SQL": lambda model, given: export.to_sql(model, "t", certificate=given),
    "ONNX": lambda model, given: export.to_onnx(model, certificate=given),
}


@pytest.fixture(scope="module", params=MODELS)
def certified(request):
    model = MODELS[request.param]().fit(*OLD)
    other = MODELS[request.param](random_state=1).fit(*OLD)
    return model, certify(model, *rows(4000, 1, **NOW), metrics=METRICS), other


def test_new_rows_are_held_against_the_fresh_ones(certified):
    model, fresh, _ = certified
    stale, watch = Monitor(model), Monitor(model, certificate=fresh)
    for seed in range(2, 6):
        batch = rows(1000, seed, **NOW)
        stale.update(*batch)
        watch = pickle.loads(pickle.dumps(watch)).update(*batch)
    assert stale.verdict == "contradicted" and list(stale.moved) == ["a"]
    assert watch.verdict == "consistent" and watch.certificate == fresh
    assert watch.history[0]["psi_a"] < 0.05 < stale.history[0]["psi_a"]
    assert list(watch.update(rows(3000, 6)[0]).moved) == ["a"]
    assert check_certificate(model, *batch, certificate=fresh).verdict == "consistent"


def test_the_report_shows_the_fresh_rows_alone(certified):
    model, fresh, _ = certified
    watch = Monitor(model, certificate=fresh).update(*rows(500, 2, **NOW))
    report = model.report(*rows(500, 3, **NOW), certificate=fresh, monitor=watch)
    found = report.to_dict()
    assert Certificate.from_dict(found["certificate"]) == fresh
    assert found["check"]["verdict"] == "consistent"
    assert found["measures"]["bound_rows"]["n_rows"] == 4000
    assert fresh.auc < found["measures"]["bound_rows"]["auc"] < 0.8
    assert found["score_bands"] is None and not found["bounds"]
    assert "Balanced accuracy" in str(report) and "fresh rows" in report.to_html()


def test_the_exports_carry_it(certified):
    model, fresh, _ = certified
    (saved,) = export.to_onnx(model, certificate=fresh).metadata_props
    embedded = Certificate.from_dict(json.loads(saved.value))
    assert embedded == fresh and embedded.profile is None
    assert "The AUC is at least" in export.to_sql(model, "t", certificate=fresh)
    assert model.report(certificate=embedded).to_dict()["measures"]["bound_rows"] is None
    watch = Monitor(model, certificate=embedded).update(*rows(1000, 2, noise=9.0))
    assert watch.verdict == "contradicted"


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_it_follows_its_model_into_a_file_and_fits_no_other(certified, use):
    model, fresh, other = certified
    fresh = Certificate.from_dict(json.loads(json.dumps(fresh.to_dict())))
    use(pickle.loads(pickle.dumps(model)), fresh)
    use(model, model.certificate_)
    for given in (fresh, certify(model), model.certificate_):
        with pytest.raises(ValueError, match="about another model"):
            use(other, given)
    foreign = certify(LogisticRegression().fit(*OLD), *rows(500, 1))
    with pytest.raises(ValueError, match="a model that it does not name"):
        use(model, foreign)
    with pytest.raises(ValueError, match="must be a Certificate; got dict"):
        use(model, fresh.to_dict())


def test_skops_keeps_the_tie_too(certified):
    model, fresh, _ = certified
    saved = skops.io.dumps(model)
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    assert Monitor(loaded, certificate=fresh).certificate == fresh


def test_a_model_that_goes_on_learning_or_is_wrapped_is_another_model():
    model = vote().partial_fit(*OLD, [0, 1])
    fresh = certify(model, *rows(500, 1))
    around = wrapped(FrozenEstimator(model), target="recall", level=0.7).fit(*rows(2000, 2))
    with pytest.raises(ValueError, match="about another model"):
        Monitor(around, certificate=fresh)
    with pytest.raises(ValueError, match="about another model"):
        Monitor(model.partial_fit(*rows(500, 3)), certificate=fresh)
    with pytest.raises(ValueError, match="LogisticRegression cannot be watched"):
        Monitor(LogisticRegression().fit(*OLD), certificate=fresh)


def test_wrapped_estimators_on_one_split_are_told_apart():
    for n_rows in (25, 5000):
        X, y = rows(n_rows, 0, shift=1.5)
        first, second = (wrapped(LogisticRegression(C=C)).fit(X, y) for C in (1, 1.01))
        fresh = certify(first, *rows(500, 1))
        assert Monitor(pickle.loads(pickle.dumps(first)), certificate=fresh).certificate == fresh
        with pytest.raises(ValueError, match="about another model"):
            Monitor(second, certificate=fresh)


def test_a_model_without_a_certificate_of_its_own_can_be_watched():
    model = vote(certification=None).fit(*OLD)
    watch = Monitor(model, certificate=certify(model, *rows(3000, 1), metrics=["auc"]))
    assert watch.update(*rows(3000, 2)).verdict == "consistent"
    assert watch.update(rows(3000, 3, shift=0.5)[0]).verdict == "shifted"
    assert "no guarantee" not in str(model.report(certificate=watch.certificate, monitor=watch))


def test_a_pipeline_is_watched_with_its_steps_and_its_own_columns():
    with pytest.warns(UserWarning, match="withheld"):
        model = make_pipeline(PCA(2), vote()).fit(*OLD)
    fresh = certify(model, *rows(3000, 1), subgroups="town")
    X, y = rows(3000, 2)
    assert Monitor(model, certificate=fresh).update(X, y).verdict == "consistent"
    watch = Monitor(model, certificate=fresh).update(X, y ^ X["town"])
    assert any("where town is 1" in each for each in watch.findings)
    assert not any("where town is 0" in each for each in watch.findings)
    assert model[-1].report(certificate=fresh, monitor=watch).to_dict()["monitor"]
    with pytest.raises(ValueError, match="after other Pipeline steps"):
        export.to_onnx(model[-1], certificate=fresh)
    model[0].fit(X)
    with pytest.raises(ValueError, match="after other Pipeline steps"):
        Monitor(model, certificate=fresh)


def test_copies_and_groups_among_the_fresh_rows_raise_no_false_alarm():
    model, (X, y) = vote().fit(*OLD), rows(150, 1)
    repeated = np.arange(150).repeat(30)
    for groups in (None, repeated):
        fresh = certify(model, X.iloc[repeated], y[repeated], groups=groups)
        assert Monitor(model, certificate=fresh).update(*rows(20_000, 2)).verdict == "consistent"


@pytest.mark.parametrize("groups", [None, np.arange(400) // 2], ids=["rows", "groups"])
def test_the_monitor_refutes_each_metric(groups):
    model = vote().fit(*rows(20_000, 0))
    watch = Monitor(model, certificate=certify(model, metrics=METRICS))
    for seed in range(1, 11):
        watch.update(*rows(400, seed), groups=groups)
    assert watch.verdict == "consistent"
    for seed in range(11, 21):
        watch.update(*rows(400, seed, noise=4.0), groups=groups)
    for name in ("AUC", "F1 of 1", "Brier score", "Balanced accuracy"):
        assert any(f": {name} is 0." in finding for finding in watch.findings), name


@pytest.mark.slow
def test_weather_that_ranks_days_and_no_rows_of_one_day_refutes_nothing():
    rng = np.random.default_rng(3)
    model = weather_model(rng)
    watch = Monitor(model)
    for day in range(PAST_DAYS, PAST_DAYS + 150):
        watch.update(*weather_day(rng, day))
    assert model.certificate_.auc > 0.72 and watch.verdict != "contradicted"
    for day in range(PAST_DAYS + 150, PAST_DAYS + 250):
        watch.update(*weather_day(rng, day, skill=-1.5))
    assert any(": AUC is" in finding for finding in watch.findings)
