"""Theorem 6's region, and the suprema over it against brute force."""

import math

import numpy as np
import pytest
from scipy.special import rel_entr

from cbound_sklearn import VoteStatistics, bounds
from cbound_sklearn.bounds import _region
from cbound_sklearn.bounds._region import JointRegion, largest_c_bound, largest_variance


def random_regions():
    rng = np.random.default_rng(0)
    for _ in range(25):
        wrong = rng.beta(10 ** rng.uniform(-1.5, 1), 10 ** rng.uniform(0, 1.3), size=20)
        yield JointRegion(np.mean(wrong**2), np.mean((1 - wrong) ** 2), 10 ** rng.uniform(-7, -0.5))


REGIONS = [
    JointRegion(0.0, 1.0, 0.02),
    JointRegion(0.125, 0.875, 0.01),
    JointRegion(0.0, 0.75, 0.1),
    JointRegion(1e-12, 1 - 1e-6, 1e-3),
    JointRegion(0.2401, 0.2601, 1e-5),
    JointRegion(1.0, 0.0, 0.1),
    JointRegion(0.25, 0.25, 0.01),
    *random_regions(),
]


def boundary(region):
    """Return (e, s) all around the region: rays in many directions, bisected from the inside."""
    q = np.array([region.joint_error, region.joint_success, 0.0])
    q[2] = max(1 - q.sum(), 0)
    angles = np.linspace(0, 2 * np.pi, 2400, endpoint=False)
    rays = np.column_stack([np.cos(angles), np.sin(angles), -np.cos(angles) - np.sin(angles)])
    rays = np.vstack([rays, [[1, -1, 0], [-1, 1, 0], [1, 0, -1], [0, -1, 1], [0, 1, -1]]])
    inner, outer = np.zeros((len(rays), 1)), np.full((len(rays), 1), 2.0)
    for _ in range(36):
        middle = (inner + outer) / 2
        p = q + middle * rays
        inside = rel_entr(q, p).sum(axis=1, keepdims=True) <= region.radius
        inner, outer = np.where(inside, middle, inner), np.where(inside, outer, middle)
    return (q + inner * rays).T[:2]


@pytest.mark.parametrize("region", REGIONS)
def test_suprema_match_brute_force(region):
    e, s = boundary(region)
    r = (1 + e - s) / 2
    variance = e - r**2
    assert variance.max() <= largest_variance(region) <= variance.max() + 2e-5
    real = variance >= 0
    c_bound = 1 if r.max() >= 0.5 else np.max(variance[real] / (variance + (0.5 - r) ** 2)[real])
    assert c_bound <= largest_c_bound(region) <= c_bound + 1e-4


def test_a_bad_search_only_loosens_the_suprema(monkeypatch):
    exact = [(largest_variance(region), largest_c_bound(region)) for region in REGIONS]
    best_shift = _region._best_shift
    monkeypatch.setattr(_region, "_best_shift", lambda *args: 1.7 * best_shift(*args))
    monkeypatch.setattr(_region, "_SEARCH_TOLERANCE", 0.05)
    sloppy = [(largest_variance(region), largest_c_bound(region)) for region in REGIONS]
    excess = np.subtract(sloppy, exact)
    assert excess.min() > -1e-12
    assert excess.max() > 1e-4


def test_theorem_6_region():
    stats = VoteStatistics(gibbs_risk=0.2, disagreement=0.3, n_samples=100)
    region = bounds.joint_region(stats, kl=2, delta=0.1)
    assert region.radius == pytest.approx((4 + math.log(101 * 102 / 0.2)) / 100)
    points = np.random.default_rng(0).dirichlet([1, 4, 2], size=300)
    expected = rel_entr([0.05, 0.65, 0.3], points).sum(axis=1) <= region.radius
    assert 0 < expected.mean() < 1
    assert [region.contains(e, s) for e, s, _ in points] == expected.tolist()
    assert not any(region.contains(*p) for p in [(0, 0.7), (-0.1, 0.7), (0.4, 0.7), (math.nan, 0)])


def test_region_with_an_outcome_that_was_never_seen():
    region = bounds.joint_region(VoteStatistics(gibbs_risk=0.1, disagreement=0, n_samples=100))
    assert region.contains(0.1, 0.9)
    assert region.contains(0.1, 0.89)
    assert not region.contains(0.1, 0.5)
