"""Write measurements as Markdown tables, and place them in the manual."""

import re
import sys
from pathlib import Path

OUTPUT = Path(__file__).parent / "output"
DOCS = Path(__file__).parent.parent / "docs"


def publish(name, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    text = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    OUTPUT.mkdir(exist_ok=True)
    (OUTPUT / f"{name}.md").write_text(text, encoding="utf-8")
    print(f"\n{name}\n{text}", flush=True)


def refresh_docs():
    """Replace what lies between ``<!-- table NAME -->`` and ``<!-- end -->`` in each page."""

    def fill(match):
        table = OUTPUT / f"{match[1]}.md"
        if not table.exists():
            return match[0]
        return f"<!-- table {match[1]} -->\n\n{table.read_text(encoding='utf-8')}\n<!-- end -->"

    for page in DOCS.glob("*.md"):
        text = page.read_text(encoding="utf-8")
        filled = re.sub(r"<!-- table (\w+) -->.*?<!-- end -->", fill, text, flags=re.S)
        page.write_text(filled, encoding="utf-8")


def with_progress(results, total, label):
    for done, result in enumerate(results, 1):
        print(f"\r{label}: {done}/{total}", end="\n" * (done == total), file=sys.stderr, flush=True)
        yield result
