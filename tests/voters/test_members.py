"""Ensembles, lists and frozen models."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, outputs, vote
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from cbound_sklearn import KernelVoters, Precomputed

X_ALL, CODES = blobs(700, n_classes=3, flip_y=0.1)
# Labels that overlap the codes 0, 1, 2, so that decoding by value would go wrong.
Y_ALL = CODES + 1
X, Y, X_NEW, Y_NEW = X_ALL[:300], Y_ALL[:300], X_ALL[300:], Y_ALL[300:]
PAIRS = [("linear", LogisticRegression()), ("bayes", GaussianNB())]


def audit(model, X=X_NEW, y=Y_NEW):
    return vote(FrozenEstimator(model), objective="prior").fit(X, y)


def said(model, X=X_NEW):
    return model.classes_[outputs(model, X).argmax(axis=2)]


@pytest.mark.parametrize("base", [None, GaussianNB(), DecisionTreeClassifier(max_depth=3)], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_audit_of_adaboost_predicts_as_it_does(base, n_classes):
    boosted = AdaBoostClassifier(base, random_state=0).fit(X, np.minimum(Y, n_classes))
    model = audit(boosted, y=np.minimum(Y_NEW, n_classes))
    assert_array_equal(model.predict(X_NEW), boosted.predict(X_NEW))
    assert (model.kl_divergence_, model.certificate_.n_samples) == (0, 400)
    assert model.certificate_.method == "binomial"
    assert any("frozen" in text for text in model.certificate_.assumptions)


def test_adaboost_that_stops_early():
    boosted = AdaBoostClassifier().fit(X, X[:, 0] > 0)
    assert audit(boosted, y=X_NEW[:, 0] > 0).weights_.tolist() == [1]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("forest", [RandomForestClassifier, ExtraTreesClassifier])
def test_forest_members_agree_with_tree_predict(forest, container):
    gappy = np.where(
        np.random.default_rng(0).random(X_ALL.shape) < 0.1 * (container is np.asarray),
        np.nan,
        X_ALL,
    )
    fitted = forest(5, random_state=0).fit(gappy[:300], Y)
    # Values that are on one side of a threshold in float64 and on the other in float32.
    gappy[300:, fitted[0].tree_.feature[0]] = fitted[0].tree_.threshold[0] + np.linspace(
        -1e-7, 1e-7, 400
    )
    new = container(gappy[300:])
    model = audit(fitted, new)
    assert_array_equal(
        said(model, new), [fitted.classes_[tree.predict(new).astype(int)] for tree in fitted]
    )
    assert "certify(ensemble, X, y)" in model.certificate_.notes[0]
    assert_allclose(model.feature_importances_, fitted.feature_importances_)


@pytest.mark.parametrize("base", [None, KNeighborsClassifier(1)], ids=str)
def test_bagged_members_get_their_own_columns_and_may_lack_a_class(base):
    fitted = BaggingClassifier(base, 12, max_samples=4, max_features=3, random_state=0).fit(X, Y)
    pairs = zip(fitted.estimators_, fitted.estimators_features_, strict=True)
    assert_array_equal(
        said(audit(fitted)), [fitted.classes_[m.predict(X_NEW[:, f])] for m, f in pairs]
    )
    assert base is None or min(len(member.classes_) for member in fitted) < 3


@pytest.mark.parametrize("voting", ["hard", "soft"])
def test_an_audit_of_a_voting_classifier_predicts_as_it_does(voting):
    members = [*PAIRS, ("gone", "drop"), ("tree", DecisionTreeClassifier(max_depth=2))]
    fitted = VotingClassifier(members, voting=voting, weights=[2, 1.5, 9, 1]).fit(X, Y)
    model = audit(fitted)
    assert list(map(str, model.voters_)) == ["linear", "bayes", "tree"]
    assert_array_equal(model.predict(X_NEW), fitted.predict(X_NEW))


def test_members_of_containers_are_decoded_by_how_they_were_fitted():
    prefit = [(name, clone(member).fit(X, Y)) for name, member in PAIRS]
    expected = [member.predict_proba(X_NEW) for _, member in prefit]
    mixed = [("linear", FrozenEstimator(prefit[0][1])), PAIRS[1]]
    for container in (
        StackingClassifier(PAIRS),
        StackingClassifier(prefit, cv="prefit"),
        VotingClassifier(mixed, voting="soft"),
    ):
        model = vote(FrozenEstimator(container.fit(X, Y))).fit(X_NEW, Y_NEW)
        assert_allclose(outputs(model, X_NEW), expected, atol=1e-9)
    for container in (VotingClassifier(PAIRS), StackingClassifier(PAIRS)):
        assert_array_equal(
            vote(container).fit(X, Y).predict_proba(X), vote(PAIRS).fit(X, Y).predict_proba(X)
        )


def test_any_other_classifier_is_one_voter():
    fitted = GradientBoostingClassifier(n_estimators=5).fit(X, Y)
    assert_allclose(audit(fitted).decision_function(X_NEW), fitted.predict_proba(X_NEW))
    pipeline = make_pipeline(StandardScaler(), RandomForestClassifier(3)).fit(X, Y)
    assert len(audit(pipeline).voters_) == 3


def test_listed_members_behave_as_they_would_alone():
    try:
        from lightgbm import LGBMClassifier
    except OSError:
        pytest.skip("LightGBM needs the system's OpenMP library")
    frame = pd.DataFrame({"x": X[:, 0], "kind": pd.Categorical(np.array(list("pqr"))[Y - 1])})
    members = [
        ("constant", DummyClassifier(strategy="constant", constant="b")),
        ("frames", LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1, min_data_per_group=5)),
    ]
    y = np.array(list("abc"))[Y - 1]
    constant, frames = said(vote(members).fit(frame, y), frame)
    assert set(constant) == {"b"}
    assert_array_equal(frames, y)


@pytest.mark.parametrize("certification", ["self", "holdout", None])
def test_a_memorising_member_gets_no_credit_for_it(certification):
    members = [("memory", KNeighborsClassifier(1)), ("linear", LogisticRegression())]
    noisy = blobs(900, flip_y=0.5)
    model = vote(members, certification=certification).fit(*noisy)
    assert model.weights_[0] < 0.3 and model.c_bound_ > 0.5


def test_a_member_that_cannot_take_weights_raises():
    with pytest.raises(TypeError, match="'near' does not accept sample_weight"):
        vote([("near", make_pipeline(StandardScaler(), KNeighborsClassifier()))]).fit(X, Y, Y)
    members = [("linear", make_pipeline(StandardScaler(), LogisticRegression()))]
    assert (vote(members).fit(X, Y, np.where(Y == 1, 1e6, 1)).predict(X) == 1).mean() > 0.9


@pytest.mark.parametrize(
    "voters",
    [[(name, ExtraTreesClassifier(3)) for name in "ab"], BaggingClassifier(n_estimators=4)],
    ids=["list", "bagging"],
)
def test_seeds_are_distinct_and_results_do_not_depend_on_n_jobs(voters):
    one, two = (vote(voters, n_jobs=n_jobs, certification=None).fit(X, Y) for n_jobs in (None, 2))
    assert_array_equal(one.predict_proba(X_NEW), two.predict_proba(X_NEW))
    assert (one.voters_[0](X_NEW) != one.voters_[1](X_NEW)).any()


@pytest.mark.parametrize("member", [GaussianNB(), RandomForestClassifier(2)], ids=str)
def test_a_fitted_member_is_refitted_with_a_warning_and_a_frozen_one_is_copied(member):
    member = clone(member).fit(X, Y)
    with pytest.warns(UserWarning, match="FrozenEstimator"):
        vote(member).fit(X_NEW, Y_NEW)
    model = audit(member)
    before = model.decision_function(X_NEW)
    member.fit(-X, Y)
    assert_array_equal(model.decision_function(X_NEW), before)


@pytest.mark.parametrize(
    "model",
    [RandomForestClassifier(2), AdaBoostClassifier(n_estimators=2), DecisionTreeClassifier()],
    ids=str,
)
def test_training_rows_passed_as_fresh_are_warned_of(model):
    with pytest.warns(UserWarning, match="training rows"):
        audit(clone(model).fit(X, Y), X, Y)


def test_frozen_members_bring_their_classes_and_check_their_columns():
    fitted = RandomForestClassifier(3).fit(pd.DataFrame(X, columns=list("abcde")), Y)
    assert audit(fitted, X_NEW[Y_NEW > 1], Y_NEW[Y_NEW > 1]).classes_.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="predict the labels"):
        audit(fitted, X_NEW, Y_NEW.astype(str))
    with pytest.raises(ValueError, match=r"in place of \['b', 'a'\]"):
        audit(fitted, pd.DataFrame(X_NEW, columns=list("bacde")))


class OwnForest(RandomForestClassifier):
    pass


@pytest.mark.parametrize(
    ("voters", "options", "fit_options"),
    [
        (RandomForestClassifier(3, class_weight="balanced"), {}, {}),
        (RandomForestClassifier(3), {"class_weight": "balanced"}, {}),
        (RandomForestClassifier(3), {}, {"sample_weight": np.ones(300)}),
        (RandomForestClassifier(3), {}, {"groups": np.arange(300)}),
        (RandomForestClassifier(3), {}, {"X": pd.DataFrame(X.round()).astype("category")}),
        (OwnForest(3), {}, {}),
        (ExtraTreesClassifier(3), {}, {}),
        (BaggingClassifier(SVC(), 3), {}, {}),
        (BaggingClassifier(DecisionTreeClassifier(class_weight="balanced"), 3), {}, {}),
        (make_pipeline(StandardScaler(), RandomForestClassifier(3)), {}, {}),
    ],
)
def test_anything_that_could_see_outside_its_bag_uses_the_split(voters, options, fit_options):
    model = vote(voters, certification="self", **options).fit(**{"X": X, "y": Y} | fit_options)
    assert model.certificate_.n_samples == 100 and "lacasse1" in model.pac_bounds()


def test_out_of_bag_statistics_against_a_loop():
    forest = RandomForestClassifier(5, random_state=0, warm_start=True)
    model = vote(forest, alpha=0.1, certification="self").fit(X, Y)
    out = [~np.isin(np.arange(300), bag) for bag in clone(forest).fit(X, Y).estimators_samples_]
    labels, q = said(model, X), model.weights_
    wrong = labels != Y

    def over_pairs(loss):
        return sum(
            q[a] * q[b] * loss(a, b)[out[a] & out[b]].mean() for a in range(5) for b in range(5)
        )

    stored = model.certificate_.inputs["statistics"]
    assert model.gibbs_risk_ == pytest.approx(sum(q[a] * wrong[a][out[a]].mean() for a in range(5)))
    assert model.joint_error_ == pytest.approx(over_pairs(lambda a, b: wrong[a] & wrong[b]))
    assert model.disagreement_ == pytest.approx(over_pairs(lambda a, b: labels[a] != labels[b]))
    brier = over_pairs(
        lambda a, b: (wrong[a] & wrong[b]) * np.where(labels[a] == labels[b], 1, 0.5)
    )
    assert stored["brier_loss"] == pytest.approx(brier)
    assert stored["n_samples"] == min(map(sum, out))
    assert stored["n_pair_samples"] == min((a & b).sum() for a in out for b in out)
    assert set(model.pac_bounds()) == {
        "first_order",
        "tandem",
        "cctnd",
        "germain1",
        "germain2",
        "brier",
    }


def test_a_pair_with_no_common_row_out_of_bag_certifies_one():
    model = vote(RandomForestClassifier(20), certification="self").fit(X[:10], X[:10, 0] > 0)
    assert model.certificate_.inputs["statistics"]["n_pair_samples"] == 0
    assert model.certificate_.bound == 1 and "too few rows" in str(model.certificate_)


@pytest.mark.parametrize(
    ("voters", "votes", "y", "message"),
    [
        (Precomputed(), [[0, 1], [7, 1]], [0, 1], r"'x0' of the votes .* not in classes_: \[7\]"),
        (Precomputed("scores"), [[0, 1], [-1, 2.5]], [0, 1], r"column 'x1' holds 2\.5"),
        (Precomputed("scores"), [[0, 1], [1, 1]], [0, 1], "0/1 labels"),
        (Precomputed("scores"), [[0.2, 0.4], [0.9, 1]], [0, 1], "probabilities"),
        (Precomputed("scores"), [[0], [1], [-1]], [0, 1, 2], "Only binary"),
        (LinearRegression(), [[0], [1]], [0, 1], "must be a scikit-learn classifier"),
        ([GaussianNB()], [[0], [1]], [0, 1], r"\(name, classifier\) pairs"),
        ([PAIRS[0], PAIRS[0]], [[0], [1]], [0, 1], "distinct names"),
        (FrozenEstimator(GaussianNB()), [[0], [1]], [0, 1], "has not been fitted"),
    ],
)
def test_bad_voters_name_their_cause(voters, votes, y, message):
    with pytest.raises(ValueError, match=message):
        vote(voters).fit(votes * 10, y * 10)


@pytest.mark.parametrize(
    "kernel", ["rbf", "laplacian", "poly", "linear", "cosine", "sigmoid", lambda a, b: a @ b.T / 9]
)
def test_kernels_stay_in_range_on_a_bounded_number_of_anchors(kernel):
    model = vote(KernelVoters(kernel, n_anchors=20)).fit(X, Y == 1)
    assert len(model.voters_) == 42
    assert max(np.abs(voter(50 * X_NEW)).max() for voter in model.voters_) <= 1
    assert model.score(X_NEW, Y_NEW == 1) > 0.8
    from_sparse = clone(model).fit(sparse.csr_array(X), Y == 1)
    assert_allclose(from_sparse.decision_function(X_NEW), model.decision_function(X_NEW), atol=1e-8)
