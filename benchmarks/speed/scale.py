"""Time, memory and error on tall, wide and sparse data, beside LightGBM."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from benchmarks.data.synthetic import (
    PeakMemory,
    dense,
    in_fresh_process,
    lightgbm_stumps,
    seconds,
    sparse_counts,
)
from benchmarks.tables import DOCS, publish, with_progress
from cbound_sklearn import CBoundMajorityVote

TALL = [(10**power, 20, "float32") for power in range(4, 8)]
WIDE = [(100_000, 20, "float64"), (100_000, 100, "float64"), (100_000, 400, "float64")]
OTHERS = [
    (1_000_000, 20, "float64"),
    (50_000, 1000, "float64"),
    (500, 20_000, "float64"),
    (100_000, 50_000, "sparse"),
]


class Run(NamedTuple):
    seconds: float
    error: float
    certificate: float
    size: float
    extra: float


def run(shape, ours):
    n_rows, n_features, kind = shape

    def generate(n_rows, seed):
        if kind == "sparse":
            return sparse_counts(n_rows, n_features, seed)
        return dense(n_rows, n_features, seed, np.dtype(kind))

    X, y = generate(n_rows, 0)
    # Left to choose its own layout on the sparse shape, LightGBM is many times slower.
    model = (
        CBoundMajorityVote(random_state=0)
        if ours
        else lightgbm_stumps(force_row_wise=kind == "sparse")
    )
    model.fit(X[:400, :20], y[:400])  # to load its code, which is no part of a fit
    with PeakMemory() as memory:
        elapsed = seconds(lambda: model.fit(X, y))
    if elapsed < 10:
        elapsed = seconds(lambda: model.fit(X, y), 3 if elapsed < 5 else 1)
    size = X.data.nbytes + X.indices.nbytes if kind == "sparse" else X.nbytes
    # In batches, since 100,000 of the widest rows would take 16 GB.
    error = 1 - np.mean([model.score(*generate(5000, seed)) for seed in range(1, 21)])
    certificate = model.certificate_.bound if ours else np.nan
    return Run(elapsed, error, certificate, size / 1e9, (memory.peak - memory.before) / 1e9)


def label(shape):
    return f"{shape[0]:,} × {shape[1]:,}" + ("" if shape[2] == "float64" else f", {shape[2]}")


def draw(results):
    figure = Figure(figsize=(9, 3), layout="constrained")
    panels = [
        (TALL, 0, "seconds", "rows, 20 features"),
        (WIDE, 1, "seconds", "features, 100,000 rows"),
        (TALL, 0, "extra", "rows, 20 features"),
    ]
    for ax, (shapes, axis, field, name) in zip(figure.subplots(1, 3), panels, strict=True):
        sizes = [shape[axis] for shape in shapes]
        for side, model in enumerate(("CBoundMajorityVote", "LightGBM stumps")):
            ax.loglog(
                sizes, [getattr(results[shape][side], field) for shape in shapes], "o-", label=model
            )
        ax.set(xlabel=name, ylabel="fit, seconds" if field == "seconds" else "extra memory, GB")
        if axis == 1:  # over so short a range, the minor ticks' labels would collide
            ax.set_xticks(sizes, map(str, sizes))
            ax.set_xticks([], minor=True)
    ax.loglog(sizes, [results[shape][0].size for shape in TALL], "k:", label="size of X")
    ax.legend(fontsize="small")
    figure.savefig(DOCS / "images" / "scale.png", dpi=100)


def main():
    shapes = TALL + WIDE + OTHERS
    pairs = ([in_fresh_process(run, shape, ours) for ours in (True, False)] for shape in shapes)
    results = dict(zip(shapes, with_progress(pairs, len(shapes), "scale"), strict=True))
    publish(
        "scale",
        [
            "shape",
            "our fit, s",
            "LightGBM's fit, s",
            "our error",
            "LightGBM's error",
            "certificate",
            "X, GB",
            "our extra memory, GB",
        ],
        [
            [
                label(shape),
                f"{a.seconds:.2f}",
                f"{b.seconds:.2f}",
                *(f"{v:.3f}" for v in (a.error, b.error, a.certificate, a.size, a.extra)),
            ]
            for shape, (a, b) in results.items()
        ],
    )
    draw(results)
