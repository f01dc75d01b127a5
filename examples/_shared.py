"""What the examples share: where files go, a made-up table, and the way to the benchmark suite."""

import argparse
import math
import sys
from pathlib import Path

import numpy as np


def parse_arguments(description, parser=None):
    """Read the command line, with --output added, and make that folder."""
    parser = parser or argparse.ArgumentParser()
    parser.description = description
    parser.add_argument("--output", type=Path, default="example_output", help="folder for files")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    return arguments


def save(figure, path):
    figure.savefig(path, dpi=110)
    print(f"Wrote {path}")


def rounded_up(bound, digits=3):
    """Format a bound so that it stays true."""
    return f"{math.ceil(10**digits * bound) / 10**digits:.{digits}f}"


def benchmark_suite():
    """Return `benchmarks.suite`, which is in the clone and not in the installed package."""
    sys.path.append(str(Path(__file__).resolve().parents[1]))
    from benchmarks import suite

    return suite


def make_loans(n_rows, seed=0):
    """Return a made-up frame with numbers, categories, dates and gaps, and its labels."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    purposes = {"car": -0.5, "education": 0.0, "home": -1.5, "venture": 2.0}
    X = pd.DataFrame(
        {
            "income": rng.lognormal(3.7, 0.5, n_rows).round(1),
            "age": rng.integers(18, 80, n_rows),
            "debt ratio": rng.beta(2, 4, n_rows).round(2),
            "purpose": pd.Categorical(rng.choice(list(purposes), n_rows)),
            "opened": np.datetime64("2016-01-01") + rng.integers(0, 3000, n_rows),
            "branch": rng.choice(["north", "south", "west"], n_rows),
        }
    )
    hides_income = rng.random(n_rows) < 0.1
    log_odds = (
        np.where(hides_income, 2.5, -3 * (np.log(X["income"]) - 3.7))
        + ((X["age"] - 50) / 18) ** 2
        + 12 * (X["debt ratio"] - 0.45)
        + X["purpose"].map(purposes).astype(float)
        - 2 * (X["opened"] < "2020-03-01")
    )
    X.loc[hides_income, "income"] = np.nan
    X.loc[rng.random(n_rows) < 0.05, "purpose"] = np.nan
    return X, np.where(log_odds > rng.logistic(size=n_rows), "unpaid", "repaid")
