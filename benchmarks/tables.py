"""Put each table of measurements in one place: the manual if it has room for it, or else a CSV."""

import csv
import re
import sys
from pathlib import Path

# For runs that are not finished. It is not committed.
OUTPUT = Path(__file__).parent / "output"
RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parent.parent / "docs"

END = "<!-- end -->"


def publish(name, header, rows):
    """Replace what lies between ``<!-- table NAME -->`` and ``<!-- end -->``, in any page."""
    rows = list(rows)
    text = as_markdown(header, rows)
    print(f"\n{name}\n{text}", flush=True)
    page = page_with(name)
    if page is None:
        _write_csv(name, [header, *rows])
        return
    before, start, rest = page.read_text(encoding="utf-8").partition(_start(name))
    after = rest.partition(END)[2]
    page.write_text(f"{before}{start}\n\n{text}\n{END}{after}", encoding="utf-8")


def published(name):
    """Return the header and the rows of a table in a page, as text."""
    text = page_with(name).read_text(encoding="utf-8")
    lines = text.partition(_start(name))[2].partition(END)[0].strip().splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return header, rows


def as_markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def page_with(name):
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        if _start(name) in page.read_text(encoding="utf-8"):
            return page
    return None


def _start(name):
    return f"<!-- table {name} -->"


def _write_csv(name, lines):
    with (RESULTS / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
        plain = ([re.sub("[`*]", "", str(cell)) for cell in line] for line in lines)
        csv.writer(file, lineterminator="\n").writerows(plain)


def with_progress(results, total, label):
    for done, result in enumerate(results, 1):
        print(f"\r{label}: {done}/{total}", end="\n" * (done == total), file=sys.stderr, flush=True)
        yield result
