"""Time, memory and error on tall, wide and sparse data, beside LightGBM."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from cbound_sklearn import CBoundMajorityVote

from .models import lightgbm_stumps
from .synthetic import PeakMemory, dense, in_fresh_process, seconds, sparse_counts
from .tables import DOCS, publish, publish_targets, with_progress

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
    peak: float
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
    with PeakMemory() as memory:
        elapsed = seconds(lambda: model.fit(X, y))
    if elapsed < 10:
        elapsed = seconds(lambda: model.fit(X, y), 3 if elapsed < 5 else 1)
    size = X.data.nbytes + X.indices.nbytes if kind == "sparse" else X.nbytes
    # In batches, since 100,000 of the widest rows would take 16 GB.
    error = 1 - np.mean([model.score(*generate(5000, seed)) for seed in range(1, 21)])
    certificate = model.certificate_.bound if ours else np.nan
    return Run(
        elapsed,
        error,
        certificate,
        size / 1e9,
        memory.peak / 1e9,
        (memory.peak - memory.before) / 1e9,
    )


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


def targets(results):
    def speed(shape, factor, most_gb=np.inf):
        ours, theirs = results[shape]
        target = f"≥ {factor} × LightGBM's speed" + (
            f", under {most_gb} GB" if most_gb < np.inf else ""
        )
        is_met = theirs.seconds >= factor * ours.seconds and ours.peak < most_gb
        return (
            label(shape),
            target,
            f"{theirs.seconds / ours.seconds:.1f} ×, {ours.peak:.2f} GB",
            is_met,
        )

    def memory(shape):
        ours = results[shape][0]
        return (
            label(shape),
            "extra memory < X",
            f"{ours.extra / ours.size:.2f} × X",
            ours.extra < ours.size,
        )

    growth = results[TALL[-1]][0].seconds / results[TALL[-2]][0].seconds
    excess = max(ours.error - theirs.error for ours, theirs in results.values())
    return [
        speed(OTHERS[0], 8),
        memory(OTHERS[0]),
        (label(TALL[-1]), "≤ 11 × the time for 1,000,000", f"{growth:.1f} ×", growth <= 11),
        memory(TALL[-1]),
        speed(WIDE[1], 1.5),
        speed(OTHERS[1], 1, 4),
        speed(OTHERS[2], 1, 4),
        speed(OTHERS[3], 0.5, 2),
        ("Error, worst shape", "≤ LightGBM's + 0.015", f"{excess:+.4f}", excess <= 0.015),
    ]


def main():
    shapes = TALL + WIDE + OTHERS
    pairs = ([in_fresh_process(run, shape, ours) for ours in (True, False)] for shape in shapes)
    results = dict(zip(shapes, with_progress(pairs, len(shapes), "scale"), strict=True))
    publish(
        "scale",
        [
            "shape",
            "fit, s",
            "LightGBM, s",
            "error",
            "LightGBM's",
            "certificate",
            "X, GB",
            "extra, GB",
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
    publish_targets("scale_targets", targets(results))
    draw(results)
