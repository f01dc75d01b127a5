"""Models that can be read whole: ours beside an EBM, which is so slow that one split must do."""

from benchmarks.accuracy.peers import GLASS_BOXES, SUITES, by_suite, run
from benchmarks.tables import publish

SCORES = ["error", "log-loss", "AUC"]


def times_as_fast(table):
    """Times are relative, since the table of accuracy has our models' own."""
    seconds = table.pivot_table("seconds", "model", "suite")
    seconds = seconds.reindex(index=GLASS_BOXES, columns=SUITES)
    return (seconds.loc["EBM"] / seconds).map("{:,.0f}".format)


def main():
    table = run("glass_boxes", GLASS_BOXES, range(1))
    figures = [by_suite(table, score, GLASS_BOXES) for score in SCORES]
    figures.append(times_as_fast(table))
    cells = [each.agg(" / ".join, axis=1) for each in figures]
    rows = list(zip(GLASS_BOXES, *cells, strict=True))
    publish("glass_boxes", ["model", *SCORES, "times as fast as the EBM"], rows)
