"""scikit-learn's own estimator checks."""

import pytest
from helpers import combinations
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
    parametrize_with_checks,
)

from cbound_sklearn import CBoundMajorityVote, KernelVoters, Stumps, Trees

pytestmark = pytest.mark.filterwarnings("ignore")
EQUIVALENCE = [f"check_sample_weight_equivalence_on_{data}_data" for data in ("dense", "sparse")]
# The class-weight check sets this on a tree, but cannot reach one that is a member.
LEAVES = {"min_weight_fraction_leaf": 0.01}
# Frozen and precomputed voters are absent because the checks bring their own X.
VOTERS = {
    "stumps": Stumps(8),
    "kernels": KernelVoters(n_anchors=40),
    "trees": Trees(3, n_estimators=4, learning_rate=1),
    "mixture": [
        ("trees", Trees(2, n_estimators=1)),
        ("kernels", KernelVoters(gamma="tuned", n_anchors=20)),
    ],
    "selection": make_pipeline(MaxAbsScaler(), Stumps(8)),
    "AdaBoost": AdaBoostClassifier(DecisionTreeClassifier(max_depth=2, **LEAVES), n_estimators=3),
    "forest": RandomForestClassifier(5, **LEAVES),
    "extra trees": ExtraTreesClassifier(5, **LEAVES),
    "list": [("linear", LogisticRegression()), ("tree", DecisionTreeClassifier(**LEAVES))],
}


def expected_failures(model):
    if model.objective not in ("auto", "c_bound", "one_sided"):
        return dict.fromkeys(EQUIVALENCE, "an iterative optimum is not repeatable to seven digits")
    if model.alpha == "auto":
        return dict.fromkeys(EQUIVALENCE, "repeated rows are evidence for alpha; weights are not")
    if model.certification is None and (
        model.voters is None or isinstance(model.voters, Stumps | KernelVoters)
    ):
        return {}
    return dict.fromkeys(
        EQUIVALENCE, "a random split, fold or bag tells a repeated row from a weighted one"
    )


@parametrize_with_checks(
    [
        CBoundMajorityVote(),
        CBoundMajorityVote(certification=None),
        CBoundMajorityVote(VOTERS["trees"]),
        CBoundMajorityVote(certification=None, alpha=0),
        CBoundMajorityVote(certification=None, alpha=0.1, objective="one_sided"),
        CBoundMajorityVote(KernelVoters(), certification=None, alpha=0.1),
    ],
    expected_failed_checks=expected_failures,
)
def test_main_configurations(estimator, check):
    check(estimator)


def test_column_names():
    check_dataframe_column_names_consistency("CBoundMajorityVote", CBoundMajorityVote())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "options"), combinations(VOTERS, ["self", "holdout", None], one_in=113)
)
def test_combinations(kind, options):
    model = CBoundMajorityVote(VOTERS[kind], **options)
    results = check_estimator(model, expected_failed_checks=expected_failures(model), on_fail=None)
    errors = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    # Some checks use four classes, for which a few objectives are refused with their reason.
    failed = {
        name: repr(error)[:300]
        for name, error in errors.items()
        if "with 4 classes" not in f"{error} {error.__cause__}"
    }
    assert not failed
