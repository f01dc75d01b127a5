"""Wide and sparse data, and jobs that do not fit in memory."""

import tracemalloc

import numpy as np
import pytest
from helpers import blobs, vote
from scipy import sparse


def test_a_few_informative_features_are_found_among_thousands():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1400, 2000))
    y = X[:, 7] + np.abs(X[:, 1500]) * 2 > 1.5
    model = vote().fit(X[:400], y[:400])
    assert set(np.argsort(model.feature_importances_)[-2:]) == {7, 1500}
    assert 1 - model.score(X[400:], y[400:]) < 0.12 and model.certificate_.bound < 0.2


@pytest.mark.parametrize(
    "options",
    [{}, {"alpha": 1e-4, "certification": "self"}, {"max_voters": 10}, {"objective": "one_sided"}],
    ids=str,
)
def test_sparse_input_is_never_made_dense(options):
    rng = np.random.default_rng(0)
    X = sparse.random_array((30_000, 6000), density=0.002, format="csr", rng=rng).astype(bool)
    # Every column matters, unless the vote may use only ten: then eight do.
    effects = np.arange(6000) < 8 if "max_voters" in options else rng.normal(size=6000)
    y = X @ effects > 0
    tracemalloc.start()
    model = vote(**options).fit(X[:25_000], y[:25_000])
    error = 1 - model.score(X[25_000:], y[25_000:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25_000 * 6000 / 2
    assert error <= model.certificate_.bound + 0.02
    assert error < min(y.mean(), 1 - y.mean()) / 2


def test_a_job_too_large_is_refused_with_its_size_and_its_cure(override):
    override("available_bytes", lambda: 1e9)
    X, y = blobs(100, 400)
    with pytest.raises(MemoryError, match=r"12,801 voters would take 7\.9 GB.*n_thresholds"):
        vote().partial_fit(X, y, [0, 1])
    assert vote().fit(X, y).score(X, y) > 0.8
