"""Our records in their saved form."""

import pickle
from dataclasses import dataclass

from cbound_sklearn._utils._persistence import pack, saved_as, unpack


@saved_as("a test's box")
@dataclass(frozen=True)
class Box:
    content: object


def test_records_inside_lists_tuples_and_dicts_are_saved_by_name():
    nested = Box([Box(1), ("name", Box({"key": [Box(None)]}))])
    data = pickle.dumps(pack(nested))
    assert b"Box" not in data
    assert unpack(pickle.loads(data)) == nested
