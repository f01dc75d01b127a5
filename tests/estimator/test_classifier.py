"""The estimator inside scikit-learn's tools, its parameters, and what a failed fit leaves."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import blobs, vote
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.utils.validation import check_is_fitted

from cbound_sklearn import KernelVoters, Stumps

X, Y = blobs()


def test_a_search_reaches_the_default_stumps():
    model = vote()
    assert model.get_params()["voters__n_thresholds"] == 32
    assert clone(model).set_params(**model.get_params()).voters is None
    grid = {"cboundmajorityvote__voters__n_thresholds": [1, 7]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=3).fit(X, Y)
    (n_thresholds,) = search.best_params_.values()
    assert len(search.best_estimator_[-1].voters_) == 2 * (1 + 5 * n_thresholds)
    assert model.voters is None


def test_a_search_reaches_listed_members():
    model = vote(
        [("near", make_pipeline(StandardScaler(), KNeighborsClassifier())), ("nb", GaussianNB())]
    )
    key = "voters__near__kneighborsclassifier__n_neighbors"
    assert model.get_params()[key] == 5
    grid = {key: [130, 9], "voters__nb": ["drop"]}
    best = GridSearchCV(model, grid, cv=3).fit(X, Y).best_estimator_
    assert best.voters[0][1][-1].n_neighbors == 9 and len(best.voters_) == 1
    with pytest.raises(ValueError, match=r"voters__svm__C.*\['near', 'nb'\]"):
        model.set_params(voters__svm__C=1)


@pytest.mark.slow
def test_parallel_cross_validation_and_calibration():
    assert_array_equal(cross_val_score(vote(), X, Y, n_jobs=2), cross_val_score(vote(), X, Y))
    assert CalibratedClassifierCV(vote(), cv=3).fit(X, Y).score(X, Y) > 0.85


def test_metadata_routing_delivers_groups_unasked_and_weights_on_request():
    groups, weights = np.arange(300) // 3, 1 + Y
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(vote().set_fit_request(sample_weight=True))
        pipeline.fit(X, Y, groups=groups, sample_weight=weights)
    assert pipeline[-1].certificate_ == vote().fit(X, Y, weights, groups).certificate_
    assert pipeline[-1].certificate_.n_samples == 20


def test_steps_inside_voters_keep_names_and_cross_fit():
    frame = pd.DataFrame({"id": np.arange(300).astype(str), "size": (X[:, 0] > 0).astype(str)})
    model = vote(make_pipeline(TargetEncoder(), Stumps())).fit(frame, X[:, 0] > 0)
    assert str(model.voters_[model.weights_.argmax()]).startswith("size > ")
    assert model.certificate_.bound < 0.1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("objective", "cbound"),
        ("alpha", -1),
        ("alpha", np.nan),
        ("alpha", "best"),
        ("mu", 0),
        ("max_voters", 0),
        ("max_voters", 2.5),
        ("certification", True),
        ("certification_size", 1.0),
        ("certification_size", 0),
        ("delta", 1),
        ("delta", "0.05"),
        ("class_weight", "even"),
        ("class_weight", {7: 1}),
        ("class_weight", {0: -1}),
        ("tol", 0),
        ("max_iter", 0),
        ("n_jobs", 0),
        ("random_state", "seed"),
        ("verbose", -1),
        ("voters", "stumps"),
        ("voters", GaussianNB),
        ("voters", []),
        ("voters__n_thresholds", 255),
        ("voters__max_categories", 0),
        ("voters__categorical_features", ["nope"]),
        ("voters__categorical_features", [5]),
    ],
)
def test_a_bad_parameter_is_named_with_what_it_may_be(name, value):
    with pytest.raises(ValueError, match=f"{name.split('__')[-1]} must be "):
        vote().set_params(**{name: value}).fit(X, Y)


@pytest.mark.parametrize(
    "options", [{"kernel": "cubic"}, {"gamma": 0}, {"n_anchors": 0}, {"degree": 0.5}]
)
def test_bad_kernel_parameters(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be "):
        vote(KernelVoters(**options)).fit(X, Y)


@pytest.mark.parametrize(
    ("options", "n_classes", "reason"),
    [
        ({"objective": "prior"}, 2, "tie"),
        ({"objective": "prior", "voters": GaussianNB(), "max_voters": 1}, 2, "max_voters"),
        ({"objective": "mincq", "max_voters": 1}, 2, "max_voters"),
        ({"objective": "mincq"}, 3, "3 classes"),
        ({"objective": "tandem", "alpha": 1}, 2, "no penalty"),
        ({"objective": "tandem"}, 4, "1 for every Q"),
        ({"certification_size": 300}, 2, "leaves none"),
    ],
)
def test_nonsense_is_refused_with_the_reason(options, n_classes, reason):
    with pytest.raises(ValueError, match=reason):
        vote(**options).fit(X, np.arange(300) % n_classes)


@pytest.mark.parametrize(("size", "expected"), [("auto", 60), (0.5, 150), (12, 12)])
def test_certification_size(size, expected):
    assert vote(certification_size=size).fit(X, Y).certificate_.n_samples == expected


def test_an_interrupted_fit_changes_nothing(monkeypatch):
    fitted, fresh = vote(verbose=1).fit(pd.DataFrame(X, columns=list("abcde")), Y), vote(verbose=1)
    before = dict(vars(fitted))

    def interrupt(progress, **_):
        if "certificate" in progress:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("builtins.print", interrupt)
        for model in (fitted, fresh):
            with pytest.raises(KeyboardInterrupt):
                model.fit(X[:, :2], Y + 5)
    assert vars(fitted).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(fitted).items())
    with pytest.raises(NotFittedError):
        check_is_fitted(fresh)
    assert not hasattr(fitted.fit(X, Y), "feature_names_in_")


def test_verbose_names_each_stage(capsys):
    vote().fit(X, Y)
    assert not capsys.readouterr().out
    vote(verbose=1).fit(X, Y)
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[-1] for line in lines] == [
        "voters",
        "votes",
        "weights",
        "certificate",
        "done",
    ]


def test_callbacks(capsys):
    callback = pytest.importorskip("sklearn.callback")
    vote().set_callbacks(callback.ProgressBar()).fit(X, Y)
    assert "100%" in capsys.readouterr().out
    search = GridSearchCV(vote(), {"alpha": [0.1, 1]}, cv=2).set_callbacks(
        callback.ProgressBar(max_propagation_depth=2)
    )
    assert search.fit(X, Y).best_score_ > 0.8
    vote().set_callbacks(callback.ProgressBar()).partial_fit(X, Y, [0, 1])
    assert "CBoundMajorityVote" in capsys.readouterr().out


def test_the_notebook_view_and_voter_list_work_on_any_model():
    model = vote(KernelVoters()).fit(X, Y)
    assert "KernelVoters" in model._repr_html_() and not hasattr(model, "feature_importances_")
    assert repr(model.voters_).startswith("<482 voters: always → 1, always → 0, like anchor 0 → 1")
    assert str(model.voters_[-1]) == str(model.voters_[np.array([481])][0]) == "like anchor 239 → 0"
    with pytest.raises(ValueError, match="needs Stumps"):
        model.contributions(X)
