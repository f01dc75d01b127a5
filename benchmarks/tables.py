"""Put each table of measurements in one place: the manual if it has room for it, or else a CSV."""

import csv
import re
import sys
from pathlib import Path

# For runs that are not finished. It is not committed.
OUTPUT = Path(__file__).parent / "output"
RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parent.parent / "docs"


def publish(name, header, rows):
    """Replace what lies between ``<!-- table NAME -->`` and ``<!-- end -->``, in any page."""
    lines = [header, ["---"] * len(header), *rows]
    text = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    print(f"\n{name}\n{text}", flush=True)
    start, end = f"<!-- table {name} -->", "<!-- end -->"
    for page in DOCS.glob("*.md"):
        before, found, rest = page.read_text(encoding="utf-8").partition(start)
        if found:
            after = rest.partition(end)[2]
            page.write_text(f"{before}{start}\n\n{text}\n{end}{after}", encoding="utf-8")
            return
    with (RESULTS / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
        plain = ([re.sub("[`*]", "", str(cell)) for cell in line] for line in (header, *lines[2:]))
        csv.writer(file, lineterminator="\n").writerows(plain)


def with_progress(results, total, label):
    for done, result in enumerate(results, 1):
        print(f"\r{label}: {done}/{total}", end="\n" * (done == total), file=sys.stderr, flush=True)
        yield result
