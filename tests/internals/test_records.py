"""Our records in their saved form."""

import gzip
import json
import pickle
import pickletools
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pytest
from saved import kinds

from cbound_sklearn._utils._layout import LAYOUT
from cbound_sklearn._utils._saving import _BY_NAME, FORMAT_VERSION, pack, saved_as, unpack


@saved_as("a test's box")
@dataclass(frozen=True)
class Box:
    content: object


@pytest.fixture
def declared_box(monkeypatch):
    monkeypatch.setitem(LAYOUT, "a test's box", ["content"])


@pytest.mark.usefixtures("declared_box")
def test_records_inside_lists_tuples_and_dicts_are_saved_by_name():
    nested = Box([Box(1), ("name", Box({"key": [Box(None)]}))])
    data = pickle.dumps(pack(nested))
    assert b"Box" not in data
    assert unpack(pickle.loads(data)) == nested


@pytest.mark.usefixtures("declared_box")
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
    # Only a model of format 1 that is saved again has such a field, and test_released.py does that.
    assert ours - texts == {"untyped_field"}


def test_each_class_has_just_the_fields_that_the_layout_declares():
    ours = {name: cls for name, cls in _BY_NAME.items() if cls.__module__.startswith("cbound_")}
    found = {name: [field.name for field in fields(cls)] for name, cls in ours.items()}
    assert found == {name: each for name, each in LAYOUT.items() if name != "mostly_one_value"}


@pytest.mark.usefixtures("declared_box")
@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({"record": "a test's box", "fields": {}}, r"lacks, or should not have, \['content'\]"),
        ({"record": "a test's box", "fields": {"content": 1, "lid": 2}}, r"\['lid'\]"),
        ({"record": "crate", "fields": {}}, "no kind of record called 'crate'"),
        # Its class has a default for this field, which must not stand in for a lost one.
        ({"record": "today", "fields": {"day": 1, "n_rows": 1}}, r"\['gains'\]"),
    ],
)
def test_a_record_outside_the_layout_is_refused(saved, message):
    with pytest.raises(ValueError, match=f"damaged.*{message}"):
        unpack([saved])
