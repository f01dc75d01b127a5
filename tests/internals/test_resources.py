"""Threads and memory."""

import pytest
from joblib import Parallel, cpu_count, delayed

from cbound_sklearn._utils import _memory
from cbound_sklearn._utils._threads import count_threads


@pytest.mark.slow
def test_all_cores_means_one_inside_a_search_that_uses_them_all(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert [count_threads(n_jobs) for n_jobs in (None, 3, -1)] == [1, 3, cpu_count()]
    assert Parallel(-1)([delayed(count_threads)(-1)]) == [1]


def test_available_memory_is_known():
    assert 1e7 < _memory.available_bytes() < 1e15
