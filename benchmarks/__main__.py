"""Run the benchmarks and rewrite their tables. Run nothing else on the machine meanwhile."""

import argparse
import importlib

from benchmarks import readme

SCRIPTS_BY_SUBJECT = {
    "accuracy": [
        "peers",
        "glass_boxes",
        "large_tables",
        "sharp_rules",
        "awkward",
        "many_categories",
        "calibration",
        "monotone",
        "scorecards",
        "balanced",
    ],
    "speed": [
        "stumps",
        "tree_suites",
        "tree_speed",
        "compiling",
        "calls",
        "exports",
        "scale",
        "streams",
        "solvers",
    ],
    "validity": [
        "coverage",
        "coverage_batches",
        "coverage_claims",
        "guards",
        "backtests",
        "alarms",
        "monitor",
    ],
    "tightness": [
        "certificates",
        "published",
        "metric_widths",
        "groups",
        "targets",
        "sets",
        "comparisons",
        "sample_sizes",
    ],
}


def modules_by_section():
    """A section is a subject, or one script of it."""
    modules = {}
    for subject, scripts in SCRIPTS_BY_SUBJECT.items():
        modules[subject] = [f"benchmarks.{subject}.{script}" for script in scripts]
        for script, module in zip(scripts, modules[subject], strict=True):
            modules[script] = [module]
    return modules


def main():
    modules = modules_by_section()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of {', '.join(modules)}; all by default")
    sections = parser.parse_args().sections or list(SCRIPTS_BY_SUBJECT)
    unknown = sorted(set(sections) - set(modules))
    if unknown:
        parser.error(f"unknown sections {unknown}: choose from {', '.join(modules)}")
    for section in sections:
        for module in modules[section]:
            importlib.import_module(module).main()
    readme.main()


if __name__ == "__main__":
    main()
