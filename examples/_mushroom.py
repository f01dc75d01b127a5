"""Read the UCI Mushroom file, agaricus-lepiota.data."""

import codecs
import re

import numpy as np

_N_FIELDS = 23
_LEAST_ROWS = 20
_MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null", "none"}


def read_mushroom(path):
    """Return the 22 attributes, "?" where one is missing, and the labels, "e" or "p".

    Every field is one letter, so any usual separator is unambiguous. One header line is allowed.
    Any other line that is not a row stops the reading, so that no row is ever dropped unseen.
    """
    raw = path.read_bytes()
    is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = raw.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    rows, may_be_header = [], True
    for number, line in enumerate(text.lower().splitlines(), start=1):
        cells = [cell.strip().strip("\"'").strip() for cell in re.split("[,;\t|]", line)]
        while len(cells) > _N_FIELDS and not cells[-1]:
            cells.pop()
        if not any(cells):
            continue
        cells = ["?" if cell in _MISSING else cell for cell in cells]
        is_header = may_be_header and len(cells) == _N_FIELDS and min(map(len, cells)) > 1
        may_be_header = False
        if is_header:
            continue
        if problem := _problem(cells):
            raise ValueError(f"{path}, line {number}: {problem}. Use the UCI file as it comes.")
        rows.append(cells)
    if len(rows) < _LEAST_ROWS or len({row[0] for row in rows}) < 2:
        raise ValueError(f"{path} needs at least {_LEAST_ROWS} rows, with both e and p among them.")
    table = np.array(rows)
    return table[:, 1:], table[:, 0]


def _problem(cells):
    if len(cells) != _N_FIELDS:
        return f"expected {_N_FIELDS} comma-separated fields, found {len(cells)}"
    if cells[0] not in ("e", "p"):
        return f"the first field must be the label, e or p, and is {cells[0][:20]!r}"
    for position, cell in enumerate(cells, start=1):
        if not re.fullmatch("[a-z?]", cell):
            return f"field {position} must be one letter or ?, and is {cell[:20]!r}"
    return None
