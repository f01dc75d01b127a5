"""Models that can be read whole: ours beside an EBM, which is so slow that one split must do."""

from benchmarks.accuracy.peers import GLASS_BOXES, publish_columns, run


def main():
    table = run("glass_boxes", GLASS_BOXES, range(1))
    publish_columns("glass_boxes", table, GLASS_BOXES, ["error", "log-loss", "AUC", "seconds"])
