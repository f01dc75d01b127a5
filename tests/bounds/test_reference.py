"""The named bounds against values computed by other programs."""

import json
from pathlib import Path

import pytest

from cbound_sklearn import VoteStatistics, bounds

CASES = json.loads(Path(__file__).with_name("reference_bounds.json").read_text())["cases"]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("expected", "arguments"),
    [
        ("expected", ["kl", "delta"]),
        ("expected_with_unlabeled", ["kl", "delta", "unlabeled_disagreement", "n_unlabeled"]),
    ],
)
def test_reference_values(case, expected, arguments):
    stats = VoteStatistics(
        **{key: case[key] for key in ("gibbs_risk", "disagreement", "n_samples")}
    )
    options = {key: case[key] for key in arguments}
    computed = {name: getattr(bounds, name)(stats, **options) for name in case[expected]}
    assert computed == pytest.approx(case[expected], abs=1e-6)
