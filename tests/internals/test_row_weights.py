"""The rule that turns sample and class weights into the weights of rows."""

import numpy as np
from helpers import blobs
from numpy.testing import assert_allclose

from cbound_sklearn._fit._row_weights import Weighting, WeightTally

X, Y = blobs(flip_y=0.3)


def test_weights_add_up_to_the_effective_number_of_rows_however_they_are_tallied():
    weights, labels = np.random.default_rng(0).lognormal(size=300), Y
    combined = weights * np.array([1, 0.25])[labels]
    parts = [WeightTally.of(labels[s], 2, weights[s]) for s in np.split(np.arange(300), [0, 70])]
    for tally in (WeightTally.of(labels, 2, weights), sum(parts[1:], parts[0])):
        rule = Weighting.learn(tally, np.array([1, 0.25]), balanced=False, as_counts=True)
        assert_allclose(rule(labels, weights), combined * combined.sum() / (combined @ combined))
