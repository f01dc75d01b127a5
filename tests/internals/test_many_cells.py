"""Cells that are read together come out as they do one by one, or are left to that reader."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import vote
from numpy.testing import assert_array_equal

from cbound_sklearn._data._cells import NUMBER, TIME
from cbound_sklearn._data._many_cells import read_many
from cbound_sklearn._data._notation import Notation, parse

RNG = np.random.default_rng
AMOUNTS = (  # noqa: SIM905
    "#|-##.#|#.###|#,###|##,####|####,##|#,###.##|#.###,##|##,##,###|# ###|.##|#e#|##.##.##|"
    "#'###.#|###############|#########.#######|#### ##| ## |#-##|##:##"
).split("|")
UNITS = [("", ""), ("$", ""), ("", " €"), ("", "%"), ("", " kg"), ("(", ")"), ("", " mar")]
MOMENTS = (  # noqa: SIM905
    "YYYY-MM-DD|YYYY/MM/DD hh:mm|DD/MM/YYYY|MM.DD.YYYY hh:mm:ss|#/#/YYYY #:mm|YYYY-MM-DDThh:mm:ssZ|"
    "YYYY-MM-DD hh:mm:ss.###|YYYY-MM-DDThh:mm:ss.######+0#:#0|YYYY-MM-DD hh:mm-0#:00|DD/MM/##|"
    "####-##-## ##:##|DD-MM-YYYYThh:mm|YYYY-#-#| YYYY-MM-DD |YYYY-MM-DD hh:mm:ss.#########"
).split("|")
# Some lie just out of range.
RANGES = {"YYYY": (1690, 2210), "MM": (0, 14), "DD": (0, 33), "hh": (0, 26)}
RANGES |= {"mm": (0, 62), "ss": (0, 62)}


def written(pattern, rng):
    def number(found):
        if found[0] == "#":
            return rng.choice([*"0001122390"])
        return f"{rng.integers(*RANGES[found[0]]):0{len(found[0])}}"

    return [re.sub("|".join(["#", *RANGES]), number, pattern) for _ in range(60)]


def share_read(cells, kind, notation):
    def read(text):
        reading = notation.read(parse(text))
        return reading if reading and reading.kind == kind else None

    found = read_many(cells, kind, notation.ways, read)
    expected = np.array([reading.value if (reading := read(cell)) else np.nan for cell in cells])
    is_read = ~np.isnan(found)
    assert_array_equal(found[is_read], expected[is_read], err_msg=f"{cells[0]!r} {notation}")
    return is_read.sum() / max(np.isfinite(expected).sum(), 1)


@pytest.mark.parametrize(("prefix", "suffix"), UNITS)
def test_amounts(prefix, suffix):
    rng = RNG(0)
    cells = [prefix + cell + suffix for each in AMOUNTS for cell in written(each, rng)]
    unit = prefix.strip("("), suffix.strip(")")
    shares = [share_read(cells, NUMBER, Notation(ways, *unit)) for ways in (["."], [","], [*".,"])]
    share_read(cells, NUMBER, Notation(["."], *unit, needs_a_point=True))
    share_read(cells, NUMBER, Notation(["."], "£"))
    assert min(shares) > 0.3


@pytest.mark.parametrize(
    "ways", [["dmy"], ["mdy"], ["dmy", "mdy"], [".", ",", "dmy", "mdy", "ymd"]]
)
def test_dates(ways):
    rng = RNG(0)
    cells = [cell for each in MOMENTS for cell in written(each, rng)]
    assert share_read(cells, TIME, Notation(ways)) > 0.4


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, lambda it: pd.DataFrame(it, dtype=object)]
)
def test_a_long_column_predicts_as_its_short_parts_do_and_is_refused_as_they_are(frame):
    rng = RNG(0)
    amounts = rng.normal(0, 3000, 5000)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**8, size=5000), "s")
    cells = {
        "amount": [f"${each:,.2f}" for each in amounts],
        "when": times.strftime("%d/%m/%Y %H:%M").tolist(),
    }
    for column in cells.values():
        column[::50], column[1::70] = [None] * 100, ["n/a"] * 72
    X = frame(cells)
    model = vote(certification=None).fit(X[:1000], ((amounts > 0) ^ (times.year > 2021))[:1000])
    in_parts = [model.decision_function(X[start : start + 1000]) for start in range(0, 5000, 1000)]
    assert_array_equal(model.decision_function(X), np.concatenate(in_parts))
    cells["when"][4321] = "31/02/2021 10:00"
    with pytest.raises(ValueError, match="31/02/2021"):
        model.predict(frame(cells))
