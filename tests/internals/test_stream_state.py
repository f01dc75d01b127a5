"""What a stream keeps between calls."""

import pickle

import numpy as np
import pytest
from helpers import WORLDS, problem, vote

from cbound_sklearn import Stumps
from cbound_sklearn._linear import _pilot
from cbound_sklearn._linear._matrices import losses


def test_memory_stops_growing_and_solves_are_warm(monkeypatch):
    decompositions, decompose = [], _pilot.Spectrum.of
    monkeypatch.setattr(
        _pilot.Spectrum, "of", lambda *given: decompositions.append(1) or decompose(*given)
    )
    model, sizes = vote(Stumps(4), certification_size=500), []
    for call in range(40):
        model.partial_fit(*WORLDS[2].sample(2000, call), classes=[0, 1])
        sizes.append(len(pickle.dumps(model)))
    assert max(sizes[10:]) - min(sizes[10:]) < 0.02 * sizes[10]
    assert len(decompositions) < 10
    best = 1 - WORLDS[2].chances.max(axis=1).mean()
    assert WORLDS[2].risk(model.predict) < best + 0.01


@pytest.mark.sampled
@pytest.mark.parametrize("kind", ["stumps", "kernels", "selection", "frozen"])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("certification", ["holdout", "self"])
def test_the_kept_rows_give_the_error_that_is_certified(kind, n_classes, certification):
    voters, X, y = problem(kind, n_classes, n_rows=900)
    model = vote(voters, certification=certification)
    for rows in np.split(np.arange(900), 3):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], y[rows], range(n_classes))))
    kept = model._stream.bound_rows.rows(model._vote.voters, n_classes)
    wrong = losses(kept.votes.product(model._vote.coef), kept.labels)
    assert model.certificate_.n_samples == len(wrong) > 90
    assert model.certificate_.inputs["error"] == pytest.approx(wrong.mean())
