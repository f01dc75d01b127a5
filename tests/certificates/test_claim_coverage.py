"""Targets, the claims beside them, and alarms, counted where the truth is known.

δ is large, so that a few fits would show a claim that spends it more than once.
"""

import pytest

from benchmarks.data.known_risk import most_violations
from benchmarks.validity.coverage_claims import CASES, TRIALS


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The target cannot", "ignore:Every set holds")
@pytest.mark.parametrize(
    ("trial", "case"),
    [
        pytest.param(trial, case, marks=[pytest.mark.exhaustive] * bool((i + j) % len(CASES)))
        for i, trial in enumerate(TRIALS)
        for j, case in enumerate(CASES)
    ],
)
def test_whole_fits(trial, case):
    n_false = sum(TRIALS[trial](CASES[case], seed, delta=0.2)[1] for seed in range(20))
    assert n_false <= most_violations(20, 0.2)
