"""What every bound from statistics promises, and the formulas that have no reference values."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from cbound_sklearn import VoteStatistics, bounds
from cbound_sklearn.bounds import kl_lower, kl_upper
from cbound_sklearn.bounds._kl import log_xi

OUT_OF_BAG = ["first_order", "tandem", "cctnd", "germain1", "germain2", "brier"]
LACASSE = ["lacasse1", "lacasse2", "lacasse3"]
VARIANCES = [f"{name}_variance" for name in LACASSE]
ALL = [*OUT_OF_BAG, *LACASSE, *VARIANCES, "gibbs_risk_from_c_bound"]
TWO_CLASSES_ONLY = ["lacasse3", "lacasse3_variance", "gibbs_risk_from_c_bound"]

TYPICAL = VoteStatistics(gibbs_risk=0.2, disagreement=0.3, n_samples=1000)
BAGGED = VoteStatistics(
    gibbs_risk=0.21,
    disagreement=0.3,
    joint_error=0.05,
    joint_success=0.65,
    n_samples=3000,
    n_pair_samples=1100,
)


def measure(votes):
    """Return the statistics of rows of class weights whose true class comes first."""
    return VoteStatistics(
        gibbs_risk=np.mean(1 - votes[:, 0]),
        disagreement=1 - np.mean(np.sum(votes**2, axis=1)),
        joint_error=np.mean((1 - votes[:, 0]) ** 2),
        n_samples=len(votes),
        n_classes=votes.shape[1],
    )


def assorted_statistics():
    edges = [(0, 0), (1, 0), (0.5, 0), (0.5, 0.5), (0.1, 0), (0.25, 0.375), (1e-12, 1e-12)]
    for r, d in [*edges, (0.499, 0.499997), (0.7, 0.2)]:
        yield VoteStatistics(gibbs_risk=r, disagreement=d, n_samples=1)
    rng = np.random.default_rng(0)
    for n_classes in [2] * 12 + [3, 3, 5, 10]:
        leaning = np.r_[10 ** rng.uniform(0, 1.5), np.ones(n_classes - 1)]
        yield measure(rng.dirichlet(leaning * 10 ** rng.uniform(-1, 1), size=30))


def quantity_bounded(name, stats):
    if name in VARIANCES:
        return stats.variance
    return {
        "first_order": min(1, 2 * stats.gibbs_risk),
        "tandem": min(1, 4 * stats.joint_error),
        "brier": min(1, 4 * stats.brier_loss),
        "germain1": stats.c_bound,
        "gibbs_risk_from_c_bound": stats.gibbs_risk,
    }.get(name, bounds.c_bound_from_variance(stats.gibbs_risk, stats.variance))


@pytest.mark.sampled
@pytest.mark.parametrize("name", ALL)
def test_in_range_and_monotone(name):
    # Each axis is ordered from the tightest setting to the loosest.
    axes = [10**9, 5000, 40, 2, 1, 0], [0, 3, math.inf], [1, 0.05, 5e-324]
    bound, cap = getattr(bounds, name), 0.25 if name in VARIANCES else 1
    for stats in assorted_statistics():
        if stats.n_classes > 2 and name in TWO_CLASSES_ONLY:
            continue
        values = np.reshape(
            [
                bound(replace(stats, n_samples=m), kl=kl, delta=delta)
                for m, kl, delta in itertools.product(*axes)
            ],
            [len(axis) for axis in axes],
        )
        assert quantity_bounded(name, stats) <= values.min() <= values.max() <= cap
        assert all(np.diff(values, axis=axis).min() >= 0 for axis in range(3))
        assert np.all(values[-1] == cap)
        assert np.all(values[:, -1] == cap)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_tends_to_the_quantity_that_it_bounds(name, n_classes):
    stats = measure(np.random.default_rng(0).dirichlet([6, 1, 1][:n_classes], size=50))
    if n_classes > 2 and name in TWO_CLASSES_ONLY:
        with pytest.raises(ValueError, match="two classes only"):
            getattr(bounds, name)(stats)
    else:
        value = getattr(bounds, name)(replace(stats, n_samples=10**12))
        assert value == pytest.approx(quantity_bounded(name, stats), abs=1e-4)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("m", [1000, 10**9])
def test_smooth_enough_for_finite_differences(name, m):
    values = [
        getattr(bounds, name)(VoteStatistics(gibbs_risk=r, disagreement=0.3, n_samples=m))
        for r in 0.2 + 1e-8 * np.arange(20)
    ]
    assert np.abs(np.diff(values, 2)).max() < 1e-12


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize(
    ("option", "value"),
    [("delta", 0), ("delta", 1.5), ("delta", math.nan), ("kl", -1), ("kl", math.nan), ("kl", "1")],
)
def test_bad_options_are_refused_even_without_rows(name, option, value):
    with pytest.raises(ValueError, match=f"^{option} "):
        getattr(bounds, name)(replace(TYPICAL, n_samples=0), **{option: value})


@pytest.mark.parametrize(
    ("field", "order"),
    [("gibbs_risk", 1), ("joint_error", 2), ("joint_success", 2), ("disagreement", 2)],
)
@pytest.mark.parametrize("stats", [TYPICAL, BAGGED])
def test_theorems_1_and_5(field, order, stats):
    m = stats.n_pair_samples if order == 2 and stats is BAGGED else stats.n_samples
    mean, radius = getattr(stats, field), (order * 1.5 + math.log((m + 1) / 0.1)) / m
    interval = getattr(bounds, f"{field}_interval")(stats, kl=1.5, delta=0.1)
    assert interval == pytest.approx((kl_lower(mean, radius), kl_upper(mean, radius)))


@pytest.mark.parametrize("name", ["lacasse3", "germain1"])
def test_unlabeled_rows(name):
    bound = getattr(bounds, name)
    assert bound(TYPICAL) == bound(TYPICAL, unlabeled_disagreement=0.3, n_unlabeled=1000)
    with pytest.raises(ValueError, match="together"):
        bound(TYPICAL, unlabeled_disagreement=0.3)
    with pytest.raises(ValueError, match="unlabeled_disagreement must"):
        bound(TYPICAL, unlabeled_disagreement=0.6, n_unlabeled=10)
    # No vote with these labelled rows disagrees so much: the formulas turn negative.
    assert bound(TYPICAL, unlabeled_disagreement=0.48, n_unlabeled=10**6) == 1


@pytest.mark.parametrize("name", LACASSE + VARIANCES)
def test_the_2006_bounds_refuse_out_of_bag_statistics(name):
    with pytest.raises(ValueError, match="out of bag"):
        getattr(bounds, name)(BAGGED)


@pytest.mark.parametrize("name", OUT_OF_BAG)
@pytest.mark.parametrize("size", ["n_samples", "n_pair_samples"])
def test_no_out_of_bag_rows_certify_nothing(name, size):
    assert getattr(bounds, name)(replace(BAGGED, **{size: 0})) == 1


def test_out_of_bag_means_keep_their_own_sample_sizes():
    for name in ["tandem", "brier", "germain2"]:
        bound = getattr(bounds, name)
        assert bound(BAGGED, kl=1) == pytest.approx(bound(replace(TYPICAL, n_samples=1100), kl=1))
    r_first = kl_upper(0.21, (1 + log_xi(3000) + math.log(20)) / 3000)
    assert bounds.first_order(BAGGED, kl=1) == pytest.approx(2 * r_first)
    r = kl_upper(0.21, (1 + log_xi(3000) + math.log(40)) / 3000)
    d = kl_lower(0.3, (2 + log_xi(1100) + math.log(40)) / 1100)
    assert bounds.germain1(BAGGED, kl=1) == pytest.approx(1 - (1 - 2 * r) ** 2 / (1 - 2 * d))


@pytest.mark.parametrize("r", [0.05, 0.14, 0.21])
def test_cctnd_is_the_least_over_mu(r):
    stats = replace(BAGGED, gibbs_risk=r, risk_gap=None)
    e = kl_upper(0.05, (2 + math.log(80 * math.sqrt(1100))) / 1100)
    radius = (1 + math.log(80 * math.sqrt(3000))) / 3000
    mu = np.arange(-20000, 4900) / 10000
    g = np.where(mu >= 0, kl_lower(r, radius), kl_upper(r, radius))
    least = np.min((e - 2 * mu * g + mu**2) / (0.5 - mu) ** 2)
    assert bounds.cctnd(stats, kl=1) == pytest.approx(least, abs=1e-7)


@pytest.mark.parametrize("name", ["cctnd", "germain1", "germain2"])
@pytest.mark.parametrize(("r", "e", "s"), [(0.2, 0.0, 0.55), (0.1, 0.0, 0.2)])
def test_out_of_bag_means_that_fit_no_vote_give_1_not_0(name, r, e, s):
    fields = {"gibbs_risk": r, "joint_error": e, "joint_success": s, "disagreement": 1 - e - s}
    stats = VoteStatistics(**fields, n_samples=10**6, n_pair_samples=10**6)
    assert getattr(bounds, name)(stats) == 1


def test_brier_is_tandem_for_two_classes_and_tighter_for_more():
    assert bounds.brier(TYPICAL) == bounds.tandem(TYPICAL)
    stats = measure(np.random.default_rng(0).dirichlet([8, 1, 1, 1], size=2000))
    assert bounds.brier(stats) < 0.85 * bounds.tandem(stats)


@pytest.mark.parametrize("name", [*OUT_OF_BAG, "lacasse1", "lacasse2"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_coverage_on_a_vote_that_is_either_right_or_tied(name, n_classes):
    # Markov's and Cantelli's inequalities are tight here, so only the estimates leave slack.
    rows, risk = np.array([[1, 0, 0], [0.5, 0.5, 0]])[:, :n_classes], 0.2
    samples = rows[(np.random.default_rng(0).random((100, 3000)) < risk).astype(int)]
    values = np.array([getattr(bounds, name)(measure(rows), delta=0.5) for rows in samples])
    assert values.min() >= risk
    assert values.mean() < 2 * risk


@pytest.mark.parametrize("method", ["germain2", "lacasse3"])
def test_proposition_7_splits_delta(method):
    unlabeled = {"unlabeled_disagreement": 0.31, "n_unlabeled": 5000}
    options = unlabeled if method == "lacasse3" else {}
    c_high = getattr(bounds, method)(TYPICAL, kl=1, delta=0.05, **options)
    d_high = kl_upper(0.31, (2 + math.log(5001 / 0.05)) / 5000)
    value = bounds.gibbs_risk_from_c_bound(TYPICAL, method, kl=1, delta=0.1, **unlabeled)
    assert value == pytest.approx(0.5 - math.sqrt((0.25 - d_high / 2) * (1 - c_high)))


@pytest.mark.parametrize("method", ["first_order", "higher_order", "lacase2", bounds.tandem])
def test_proposition_7_takes_only_bounds_on_c(method):
    with pytest.raises(ValueError, match="one of lacasse1, lacasse2"):
        bounds.gibbs_risk_from_c_bound(TYPICAL, method)
