"""Past a stated limit the refusal is clear, and below it memory is in proportion."""

import pickle
import tracemalloc

import numpy as np
import pytest
from helpers import blobs, vote
from numpy.testing import assert_array_equal
from scipy import sparse

from cbound_sklearn import Stumps

X, Y = blobs(3000)


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("ids", [np.arange(3000), np.arange(3000).astype(str)], ids=["int", "str"])
def test_a_column_of_ids_as_y(ids):
    def refused():
        with pytest.raises(ValueError, match=r"3,000 distinct labels.*1,000 classes"):
            vote().fit(X, ids)

    assert peak_bytes(refused) < 2e6
    with pytest.raises(ValueError, match="1,000 classes"):
        vote().partial_fit(X, ids, ids)
    with pytest.raises(ValueError, match="60 distinct labels in 60 rows"):
        vote().fit(X[:60], ids[:60])


def test_too_many_columns_or_levels():
    with pytest.raises(ValueError, match="limit is 20,000,000"):
        vote().fit(sparse.csr_array((3000, 1 << 30)), Y)
    with pytest.raises(ValueError, match=r"from 1 to 100,?000"):
        vote(Stumps(max_categories=100_001)).fit(X, Y)


def test_scores_that_would_not_fit_in_memory(override):
    y = np.arange(3000) % 100
    model = vote(Stumps(2)).fit(X, y)
    override("_ALWAYS_ALLOWED", 0)
    override("available_bytes", lambda: 2e6)
    for call in (lambda: model.fit(X, y), lambda: model.predict(X)):
        with pytest.raises(MemoryError, match="scores of 3,000 rows"):
            call()


@pytest.mark.filterwarnings("ignore:Column")
def test_one_long_string_in_a_list_of_lists():
    rows = [[float(x), "short"] for x in X[:, 0]]
    rows[7][1] = "long" * 25_000
    assert peak_bytes(lambda: vote().fit(rows, Y).predict(rows)) < 1e7


def test_a_wide_model_with_many_classes_saves_little_more_than_the_weights_that_it_uses():
    rng = np.random.default_rng(0)
    y = rng.integers(20, size=200)
    words = sparse.random_array((200, 3000), density=0.01, rng=rng)
    wide = sparse.hstack([sparse.csr_array(np.eye(20)[y]), words], format="csr")
    for certification in ["auto", "self"]:  # the second keeps a pilot vote
        model = vote(certification=certification).fit(wide, y)
        saved = pickle.dumps(model)
        assert np.mean(model.weights_ > 0) < 0.03  # the words add nothing
        assert len(saved) < model.weights_.nbytes / 6
        assert_array_equal(pickle.loads(saved).weights_, model.weights_)
