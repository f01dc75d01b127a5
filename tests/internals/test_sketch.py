"""Row hashes and their sketch, against plain versions and against honest draws."""

from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from cbound_sklearn._data._hashes import Digest, row_hashes
from cbound_sklearn._data._sketch import Sketch

RNG = np.random.default_rng(0)
X = RNG.choice([0.0, -0.0, 1.0, 2.0, 3.0, np.nan, 2.0**-30], (20_000, 6))


def test_hashes_are_equal_exactly_where_rows_are():
    plain = np.unique(np.nan_to_num(X, nan=9) + 0.0, axis=0, return_inverse=True)[1].ravel()
    pairs = set(zip(plain.tolist(), row_hashes(X).tolist(), strict=True))
    assert len(pairs) == len(set(plain.tolist())) == len(set(row_hashes(X).tolist()))


@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.asfortranarray,
        sparse.csr_array,
        pl.DataFrame,
        lambda X: X.astype(object),
        lambda X: pd.DataFrame(X).astype({0: "category", 1: object, 2: "Float32"}),
    ],
)
def test_the_container_does_not_matter(convert):
    assert_array_equal(row_hashes(convert(X)), row_hashes(X))


def test_nor_does_it_for_text():
    frame = pd.DataFrame({"town": ["Ay", None, "Bo", "Ay"], "n": [1, 1, 1, 1]})
    assert len(set(row_hashes(frame).tolist())) == 3
    for other in (pa.table(frame), frame.astype("category"), frame.to_numpy()):
        assert_array_equal(row_hashes(other), row_hashes(frame))


def test_a_digest_tells_order_from_content():
    same, turned, other = (Digest.of(row_hashes(rows)) for rows in (X, X[::-1], X[1:]))
    assert same.in_any_order == turned.in_any_order != other.in_any_order
    assert same.in_order != turned.in_order


@pytest.mark.parametrize("n_parts", [1, 7])
def test_a_sketch_counts_the_rows_with_the_smallest_hashes(n_parts):
    hashes, labels = row_hashes(X), RNG.integers(3, size=len(X))
    parts = [Sketch.of(hashes[s], labels[s]) for s in np.array_split(np.arange(len(X)), n_parts)]
    sketch, smallest = sum(parts[1:], parts[0]), set(np.unique(hashes)[:1024].tolist())
    pairs = zip(hashes.tolist(), labels.tolist(), strict=True)
    entries = zip(sketch.hashes.tolist(), sketch.labels.tolist(), strict=True)
    assert dict(zip(entries, sketch.counts, strict=True)) == Counter(
        pair for pair in pairs if pair[0] in smallest
    )


def test_two_draws_from_one_source_do_not_overlap_however_skewed_it_is():
    for seed in range(300):
        rng = np.random.default_rng(seed)
        first, second = (
            Sketch.of(row_hashes(rng.zipf(1.1 + seed % 5 / 4, (n_rows, 1 + seed % 3)) * 1.0))
            for n_rows in rng.choice([30, 300, 3000], 2)
        )
        assert not first.overlaps(second)
