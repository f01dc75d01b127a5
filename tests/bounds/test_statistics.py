"""The statistics record: what it derives, what it refuses, and that it survives JSON."""

import dataclasses
import json
import math
import pickle

import numpy as np
import pytest

from cbound_sklearn import VoteStatistics

BINARY = {"gibbs_risk": 0.2, "disagreement": 0.3, "n_samples": 100}
MULTICLASS = BINARY | {"n_classes": 3, "joint_error": 0.06}
BAGGED = BINARY | {
    "gibbs_risk": 0.1,
    "joint_error": 0.04,
    "joint_success": 0.66,
    "n_pair_samples": 30,
}


def test_from_votes_matches_the_definitions_on_pairs_of_voters():
    rng = np.random.default_rng(0)
    y, weights = rng.choice([-1, 1], size=50), rng.random(6)
    wrong = rng.random((50, 6)) < 0.3
    votes, q = np.where(wrong, -1, 1) * y[:, None], weights / weights.sum()
    stats = VoteStatistics.from_votes(votes, y, weights)

    def over_pairs(event):
        return q @ event(wrong[:, :, None], wrong[:, None, :]).mean(axis=0) @ q

    margins = y * (votes @ q)
    expected = {
        "n_samples": 50,
        "gibbs_risk": wrong.mean(axis=0) @ q,
        "joint_error": over_pairs(np.logical_and),
        "brier_loss": over_pairs(np.logical_and),
        "joint_success": 1 - over_pairs(np.logical_or),
        "disagreement": over_pairs(np.logical_xor),
        "variance": np.var(wrong @ q),
        "margin_mean": margins.mean(),
        "margin_second_moment": np.mean(margins**2),
        "c_bound": margins.var() / np.mean(margins**2),
    }
    assert {name: getattr(stats, name) for name in expected} == pytest.approx(expected)


def test_c_bound_survives_tiny_margins():
    votes, y = np.array([[1.0], [0.5], [-0.2]]), [1, 1, 1]
    expected = VoteStatistics.from_votes(votes, y).c_bound
    assert VoteStatistics.from_votes(1e-12 * votes, y).c_bound == pytest.approx(expected)


def test_more_classes():
    stats = VoteStatistics(**MULTICLASS)
    assert (stats.joint_success, stats.brier_loss) == pytest.approx((0.66, 0.05))
    assert (stats.margin_mean, stats.margin_second_moment) == pytest.approx((0.6, 0.44))
    assert stats.variance == pytest.approx(0.02)
    assert stats.c_bound == pytest.approx(2 * (2 / 3 - (2 / 3 - 0.2) ** 2 / (2 / 3 - 0.3)))


def test_out_of_bag_pair_quantities_ignore_the_gibbs_risk():
    stats = VoteStatistics(**BAGGED)
    assert (stats.joint_error, stats.brier_loss) == pytest.approx((0.04, 0.04))
    assert stats.c_bound == 0
    multiclass = VoteStatistics(**BAGGED | {"n_classes": 4, "disagreement": 0.32})
    assert multiclass.brier_loss == pytest.approx(0.03)


@pytest.mark.sampled
@pytest.mark.parametrize(
    "fields",
    [
        BINARY,
        MULTICLASS,
        BAGGED,
        BAGGED | {"joint_error": 0, "joint_success": 0, "n_pair_samples": 0},
        {"gibbs_risk": np.float32(0.25), "disagreement": np.float64(0), "n_samples": np.int64(0)},
        {"gibbs_risk": -1e-12, "disagreement": 1e-12, "n_samples": 1e9},
    ],
)
def test_round_trips(fields):
    stats = VoteStatistics(**fields)
    plain = dataclasses.asdict(stats)
    assert {type(value) for value in plain.values()} <= {int, float, type(None)}
    assert VoteStatistics(**json.loads(json.dumps(plain))) == stats
    assert pickle.loads(pickle.dumps(stats)) == stats
    with pytest.raises(dataclasses.FrozenInstanceError):
        stats.gibbs_risk = 0


@pytest.mark.parametrize(
    ("fields", "name", "value"),
    [
        (BINARY, "gibbs_risk", 1.1),
        (BINARY, "gibbs_risk", math.nan),
        (BINARY, "gibbs_risk", "0.2"),
        (BINARY, "disagreement", 0.33),
        (BINARY, "n_samples", -1),
        (BINARY, "n_samples", 2.5),
        (BINARY, "n_samples", True),
        (BINARY, "n_classes", 1),
        (BINARY, "joint_error", 0.06),
        (BINARY, "joint_success", 0.6),
        (BINARY, "brier_loss", 0.04),
        (BINARY, "risk_gap", 0.31),
        (BINARY, "disagreement_gap", 0.21),
        (MULTICLASS, "disagreement", 0.35),
        (MULTICLASS, "joint_error", None),
        (MULTICLASS, "joint_error", 0.045),
        (MULTICLASS, "joint_error", 0.07),
        (BAGGED, "joint_error", None),
        (BAGGED, "joint_success", None),
        (BAGGED, "joint_success", 0.99),
        (BAGGED, "disagreement", 0.32),
        (BAGGED, "brier_loss", 0.01),
        (BAGGED, "n_pair_samples", -1),
    ],
)
def test_impossible_values_are_refused_by_name(fields, name, value):
    with pytest.raises(ValueError, match=rf"^{name}\b"):
        VoteStatistics(**fields | {name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("votes", [[1, 2], [0, 0]]),
        ("votes", [[1, math.nan], [0, 0]]),
        ("votes", [1, 1]),
        ("y", [0, 1]),
        ("y", ["a", "b"]),
        ("y", [1]),
        ("weights", [1, -0.5]),
        ("weights", [0, 0]),
        ("weights", [1, math.inf]),
        ("weights", [1]),
    ],
)
def test_from_votes_refuses_bad_input(name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        VoteStatistics.from_votes(**{"votes": [[1, -1], [0, 1]], "y": [1, -1]} | {name: value})
