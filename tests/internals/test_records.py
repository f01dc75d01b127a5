"""Our records in their saved form."""

import gzip
import json
import pickle
import pickletools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from saved import kinds

from cbound_sklearn._utils._saving import _BY_NAME, FORMAT_VERSION, pack, saved_as, unpack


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


FOLDERS = {int(path.name[6:]): path for path in sorted(Path(kinds.__file__).parent.glob("kinds_*"))}
# By the number of the format.
MODELS, RECORDS = (
    {n: read(gzip.decompress((folder / file).read_bytes())) for n, folder in FOLDERS.items()}
    for read, file in [(pickle.loads, "models.pickle.gz"), (json.loads, "answers.json.gz")]
)


def test_the_fixtures_of_this_format_hold_every_record_that_can_be_saved():
    models = MODELS[FORMAT_VERSION]
    texts = {text for saved in models.values() for _, text, _ in pickletools.genops(saved)}
    assert set(models) == set(kinds.CALLS)
    ours = {name for name, cls in _BY_NAME.items() if cls.__module__.startswith("cbound_sklearn")}
    assert not ours - texts
