"""Run the benchmarks and rewrite their tables. Run nothing else on the machine meanwhile."""

import argparse
import importlib

SECTIONS = (
    "accuracy",
    "glass_boxes",
    "awkward",
    "calibration",
    "levels",
    "monotone",
    "certificates",
    "tightness",
    "coverage",
    "coverage_batches",
    "coverage_claims",
    "guards",
    "backtests",
    "groups",
    "targets",
    "sets",
    "comparisons",
    "metric_widths",
    "sample_sizes",
    "scorecards",
    "monitor",
    "alarms",
    "inputs",
    "speed",
    "tree_suites",
    "tree_speed",
    "large_tables",
    "sharp_rules",
    "calls",
    "compiling",
    "solvers",
    "exports",
    "scale",
    "streams",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", help=f"some of {', '.join(SECTIONS)}; all by default"
    )
    sections = parser.parse_args().sections or SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"unknown sections {sorted(unknown)}: choose from {', '.join(SECTIONS)}")
    for section in sections:
        importlib.import_module(f"benchmarks.{section}").main()
