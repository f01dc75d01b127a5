"""Our records in their saved form."""

import pickle
from dataclasses import dataclass

import numpy as np

from cbound_sklearn._utils._saving import pack, saved_as, unpack


@saved_as("a test's box")
@dataclass(frozen=True)
class Box:
    content: object


def test_records_inside_lists_tuples_and_dicts_are_saved_by_name():
    nested = Box([Box(1), ("name", Box({"key": [Box(None)]}))])
    data = pickle.dumps(pack(nested))
    assert b"Box" not in data
    assert unpack(pickle.loads(data)) == nested


def test_large_arrays_of_mostly_one_value_are_saved_small_and_exactly():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(333, 301))
    for array in (np.where(noise > 2, noise, 0), np.where(noise > 2, np.nan, 0.1).T, noise):
        data = pickle.dumps(pack(Box([array, array])))
        assert len(data) < array.nbytes * (1.01 if array is noise else 0.05)
        for copy in unpack(pickle.loads(data)).content:
            np.testing.assert_array_equal(copy, array, strict=True)
