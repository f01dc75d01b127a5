"""The kl inverses, ξ(m) and the binomial bound against high-precision arithmetic."""

import itertools
import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from cbound_sklearn.bounds import binomial, kl_lower, kl_upper
from cbound_sklearn.bounds._kl import log_two_sqrt, log_xi


def exact_kl(q, p):
    with localcontext(prec=90):
        q, p = Decimal(q), Decimal(p)
        terms = [(a, b) for a, b in [(q, p), (1 - q, 1 - p)] if a > 0]
        return sum(a * (a / b).ln() if b > 0 else Decimal("inf") for a, b in terms)


def means_and_radii():
    rng = np.random.default_rng(0)
    means = [0.0, 5e-324, 1e-300, 1e-17, 1e-9, 0.3, 0.5, 1 - 1e-9, 1 - 2**-53, 1.0]
    yield from itertools.product(means, [1e-40, 1e-20, 1e-9, 1e-3, 1.0, 30.0, 740.0, 1e300])
    for _ in range(300):
        tail = 10 ** rng.uniform(-12, 0)
        yield rng.choice([tail, 1 - tail, rng.random()]), 10 ** rng.uniform(-12, 2)


def test_inverses_are_on_the_safe_side_and_within_1e_13():
    for q, epsilon in means_and_radii():
        low, high = kl_lower(q, epsilon), kl_upper(q, epsilon)
        assert 0 <= low <= q <= high <= 1
        assert high == 1 or exact_kl(q, high) >= epsilon
        assert low == 0 or exact_kl(q, low) >= epsilon
        assert exact_kl(q, max(q, high - 1e-13)) <= epsilon
        assert exact_kl(q, min(q, low + 1e-13)) <= epsilon


@pytest.mark.parametrize("q", [0.0, 0.3, 1.0])
def test_inverses_at_no_radius_and_at_an_infinite_one(q):
    assert (kl_lower(q, 0), kl_upper(q, 0)) == (q, q)
    assert (kl_lower(q, math.inf), kl_upper(q, math.inf)) == (0, 1)


@pytest.mark.parametrize("inverse", [kl_lower, kl_upper])
@pytest.mark.parametrize(
    ("q", "epsilon", "name"),
    [(1.1, 1, "q"), (math.nan, 1, "q"), (0.5, -1, "epsilon"), (0.5, math.nan, "epsilon")],
)
def test_inverses_refuse_bad_input(inverse, q, epsilon, name):
    with pytest.raises(ValueError, match=f"^{name} "):
        inverse(q, epsilon)


@pytest.mark.parametrize("m", [1, 2, 3, 20, 1000, 1001, 1500])
def test_log_xi_is_just_above_its_definition(m):
    xi = Fraction(sum(math.comb(m, k) * k**k * (m - k) ** (m - k) for k in range(m + 1)), m**m)
    assert 0 < log_xi(m) - math.log(xi) < 1e-9


def test_log_xi_on_many_rows():
    m = 10**5
    k = np.arange(m + 1)
    assert log_xi(m) == pytest.approx(math.log(binom.pmf(k, m, k / m).sum()), abs=1e-9)
    assert math.log(10**9) / 2 < log_xi(10**9) < log_two_sqrt(10**9)


@pytest.mark.parametrize(("k", "m"), [(0, 1), (0, 50), (3, 20), (19, 20), (12, 100)])
@pytest.mark.parametrize("delta", [0.3, 0.05, 1e-9])
def test_binomial_is_just_above_the_exact_root(k, m, delta):
    def tail(p):
        p = Fraction(p)
        return sum(math.comb(m, i) * p**i * (1 - p) ** (m - i) for i in range(k + 1))

    bound = binomial(k, m, delta=delta)
    assert tail(bound) <= delta < tail(bound - 1e-11)


@pytest.mark.parametrize(("k", "m"), [(0, 10**9), (999, 10**7), (10**8, 10**9)])
def test_binomial_on_many_rows(k, m):
    expected = binomtest(k, m, alternative="less").proportion_ci(0.95).high
    assert binomial(k, m) == pytest.approx(expected, abs=1e-11)


def test_binomial_edges():
    assert binomial(0, 0) == binomial(7, 7) == 1
    by_delta = [binomial(30, 9000, delta=d) for d in (1, 0.1, 1e-99, 1e-101, 5e-324)]
    assert by_delta == sorted(set(by_delta))
    assert 30 / 9000 <= by_delta[0] < by_delta[-1] < 1


@pytest.mark.parametrize(
    ("k", "m", "name"), [(5, 4, "n_errors"), (0.5, 4, "n_errors"), (0, -1, "n_samples")]
)
def test_binomial_refuses_bad_counts(k, m, name):
    with pytest.raises(ValueError, match=f"^{name} "):
        binomial(k, m)
