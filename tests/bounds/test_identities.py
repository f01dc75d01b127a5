"""The exact results of both papers, on finite distributions."""

import itertools

import numpy as np
import pytest

from cbound_sklearn import bounds


def c_bound_of(margins, probabilities):
    return bounds.c_bound_from_margin(probabilities @ margins, probabilities @ margins**2)


def noisy_vote(seed):
    """Return real-valued votes, labels, Q and row probabilities."""
    rng = np.random.default_rng(seed)
    y = rng.choice([-1, 1], size=60)
    votes = np.clip(0.3 * y[:, None] + rng.normal(size=(60, 5)) + rng.normal(size=(60, 1)), -1, 1)
    return votes, y, rng.dirichlet(np.ones(5)), rng.dirichlet(np.ones(60))


def counter_example(n):
    """Return the erratum's distribution: n voters and a label, each 1 with probability 0.8."""
    table = np.array(list(itertools.product([-1, 1], repeat=n + 1)))
    return table[:, 1:], table[:, 0], np.where(table > 0, 0.8, 0.2).prod(axis=1)


def variance(values, probabilities):
    return probabilities @ values**2 - (probabilities @ values) ** 2


@pytest.mark.parametrize("seed", range(3))
def test_theorem_2_forms_agree_and_bound_the_risk(seed):
    votes, y, posterior, p = noisy_vote(seed)
    wrong = (1 - y * (votes @ posterior)) / 2
    r, c = p @ wrong, c_bound_of(1 - 2 * wrong, p)
    assert bounds.c_bound_from_variance(r, variance(wrong, p)) == pytest.approx(c)
    assert bounds.c_bound_from_disagreement(r, p @ (2 * wrong * (1 - wrong))) == pytest.approx(c)
    assert bounds.vote_risk_interval(wrong, sample_weight=p)[1] <= c < 1


@pytest.mark.parametrize(
    ("form", "moments", "expected"),
    [
        (bounds.c_bound_from_variance, (0.5, 0), 1),
        (bounds.c_bound_from_variance, (0.9, 0.01), 1),
        (bounds.c_bound_from_variance, (0, 0), 0),
        (bounds.c_bound_from_margin, (0, 0), 1),
        (bounds.c_bound_from_margin, (-0.8, 0.7), 1),
        (bounds.c_bound_from_margin, (1e-10, 4e-20), 0.75),
        (bounds.c_bound_from_margin, (1e-5, 1e-16), 1),
        (bounds.c_bound_from_disagreement, (0.5, 0.5), 1),
        (bounds.c_bound_from_disagreement, (0.9, 0.1), 1),
        (bounds.c_bound_from_disagreement, (0.6, 0, 3), 1),
        (bounds.c_bound_from_disagreement, (0.25, 0.375), 0),
    ],
)
def test_theorem_2_edges(form, moments, expected):
    assert form(*moments) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("form", "name"),
    [
        (bounds.c_bound_from_variance, "variance"),
        (bounds.c_bound_from_disagreement, "disagreement"),
        (lambda r, d: bounds.c_bound_from_margin(1 - r, d), "second_moment"),
    ],
)
def test_theorem_2_refuses_impossible_moments(form, name):
    with pytest.raises(ValueError, match=f"^{name} "):
        form(0.1, 0.3)


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_multiclass_c_bound_is_twice_the_best_brier_score(n_classes):
    votes = np.random.default_rng(0).dirichlet([5] + [1] * (n_classes - 1), size=200)
    truth, centred = np.eye(n_classes)[0] - 1 / n_classes, votes - 1 / n_classes
    scales = np.linspace(0, 4, 2001)[:, None, None]
    best = np.sum((truth - scales * centred) ** 2, axis=2).mean(axis=1).min()
    r, d = 1 - votes[:, 0].mean(), 1 - np.sum(votes**2, axis=1).mean()
    c = bounds.c_bound_from_disagreement(r, d, n_classes)
    assert c == pytest.approx(2 * best, abs=1e-5)
    assert 0 < np.mean(votes.argmax(axis=1) != 0) <= c


def test_equation_4_ends_differ_by_the_ties():
    assert bounds.vote_risk_interval([0.1, 0.5, 0.5 - 1e-16, 0.9]) == (0.25, 0.75)
    assert bounds.vote_risk_interval([0.1, 0.5, 0.9], sample_weight=[5, 2, 1]) == (0.125, 0.375)


@pytest.mark.parametrize("seed", range(3))
def test_equation_6_and_proposition_3(seed):
    votes, y, posterior, p = noisy_vote(seed)
    covariances = bounds.error_covariances(votes, y, sample_weight=p)
    exact = variance((1 - y * (votes @ posterior)) / 2, p)
    assert posterior @ covariances @ posterior == pytest.approx(exact)
    np.fill_diagonal(covariances, 0.25)
    bound = bounds.variance_bound_from_errors(votes, y, posterior, sample_weight=p)
    assert bound == pytest.approx(posterior @ covariances @ posterior)
    assert bound > exact


@pytest.mark.parametrize("n", [1, 2, 5, 10])
def test_counter_example_c_bound(n):
    votes, y, p = counter_example(n)
    c = c_bound_of(y * votes.mean(axis=1), p)
    assert c == pytest.approx((400 + 144 * n) / (400 + 225 * n))
    assert c > bounds.c_bound_floor(0.8) == pytest.approx(0.64)


def test_counter_example_refutes_output_covariances_but_not_error_covariances():
    votes, y, p = counter_example(10)
    margin_variance = variance(y * votes.mean(axis=1), p)
    covariances = np.cov(votes.T, aweights=p, bias=True)
    np.fill_diagonal(covariances, 1)
    assert margin_variance > 2 * covariances.mean()
    assert margin_variance <= 4 * bounds.variance_bound_from_errors(votes, y, sample_weight=p)
    with pytest.raises(ValueError, match="leans toward the right label"):
        bounds.margin_variance_bound_from_outputs(votes, y, sample_weight=p)


def test_corrected_proposition():
    votes, y, posterior, p = noisy_vote(0)
    votes = y[:, None] * np.abs(votes)
    covariances = np.cov(votes.T, aweights=p, bias=True)
    np.fill_diagonal(covariances, 1)
    bound = bounds.margin_variance_bound_from_outputs(votes, y, posterior, sample_weight=p)
    assert bound == pytest.approx(posterior @ covariances @ posterior)
    assert bound >= variance(y * (votes @ posterior), p)

    votes[7, 2] = 0
    with pytest.raises(ValueError, match="voter 2 does not on row 7"):
        bounds.margin_variance_bound_from_outputs(votes, y)
    assert bounds.margin_variance_bound_from_outputs(votes, y, sample_weight=np.arange(60) != 7) > 0


def test_only_the_conditional_mean_reaches_the_floor():
    rng = np.random.default_rng(0)
    p_x, positive = rng.dirichlet(np.ones(8)), rng.random(8)
    p = np.r_[p_x * positive, p_x * (1 - positive)]
    floor = bounds.c_bound_floor(positive, sample_weight=p_x)
    best = 2 * positive - 1
    assert c_bound_of(np.r_[best, -best], p) == pytest.approx(floor)
    for vote in np.clip(best + 0.1 * rng.normal(size=(20, 8)), -1, 1):
        assert c_bound_of(np.r_[vote, -vote], p) > floor
    assert bounds.c_bound_floor(0.5 - 8**-0.5) == pytest.approx(0.5)
