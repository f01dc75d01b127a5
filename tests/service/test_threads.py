"""A web service fits, predicts and monitors on many threads of one process."""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import blobs, vote

from cbound_sklearn import Monitor


@pytest.fixture
def pool():
    """Its threads take turns as often as they can, so that a race is lost."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(8) as executor:
        yield executor
    sys.setswitchinterval(interval)


@pytest.mark.slow
def test_fits_leave_the_warning_filters_alone(pool):
    X, y = blobs(60)
    vote().fit(X, 1.0 * y).predict(X)  # an import may add a filter
    before = list(warnings.filters)
    list(pool.map(lambda _: vote().fit(X, 1.0 * y).predict(X), range(100)))
    assert warnings.filters == before


def test_a_monitor_keeps_every_update(pool):
    X, y = blobs(1800)
    watch = Monitor(vote().fit(X[:1000], y[:1000]))
    batches = [slice(start, start + 20) for start in range(1000, 1800, 20)]
    list(pool.map(lambda rows: watch.update(X[rows], y[rows]), batches))
    assert [line["n_labels"] for line in watch.history] == [20] * 40
