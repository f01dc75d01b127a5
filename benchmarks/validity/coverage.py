"""Count how often each kind of certificate is false, where the true risk is known."""

from collections import defaultdict

import numpy as np
from joblib import Parallel, delayed

from benchmarks.data.known_risk import World, most_violations
from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote

N_FITS, N_ROWS, DELTAS = 1000, 200, (0.05, 0.5)
WORLDS = {
    "two classes": World(2, 1.5),
    "three classes": World(3, 1.5),
    "a rare class": World(2, 1.5, bias=7),
    "pure noise": World(2, 0),
}
SELF = {"certification": "self"}
CONFIGURATIONS = [
    *((kind, {}) for kind in ("stumps", "kernels", "selection", "AdaBoost", "forest", "list")),
    *((kind, {}) for kind in ("trees", "mixture", "precomputed")),
    ("stumps", {"objective": "one_sided"}),
    ("stumps", {"max_voters": 3}),
    ("frozen", {"objective": "prior"}),
    *((kind, SELF) for kind in ("stumps", "AdaBoost", "forest", "list", "precomputed")),
    *((kind, SELF) for kind in ("trees", "mixture")),
    ("stumps", SELF | {"alpha": 0}),
]


def count(kind, options, world):
    """Return the violations at each δ by the certificate, and by the most violated named bound."""
    voters, as_input = world.voters()[kind]
    # Counted by name: an ensemble that stops at one member has a bound that the others lack.
    false = defaultdict(lambda: np.zeros(len(DELTAS), dtype=int))
    for seed in range(N_FITS):
        X, y = world.sample(N_ROWS, seed)
        model = CBoundMajorityVote(voters, random_state=seed, **options).fit(as_input(X), y)
        risk = world.risk(lambda X, model=model: model.predict(as_input(X)))
        for index, delta in enumerate(DELTAS):
            bounds = {"certificate": model.pac_bound(delta=delta)} | model.pac_bounds(delta=delta)
            for name, bound in bounds.items():
                false[name][index] += bound < risk
    return false["certificate"], np.max(list(false.values()), axis=0)


def main():
    jobs = [
        (*configuration, world) for configuration in CONFIGURATIONS for world in WORLDS.values()
    ]
    results = Parallel(-1, return_as="generator", batch_size=1)(
        delayed(count)(*job) for job in jobs
    )
    counts = np.reshape(
        list(with_progress(results, len(jobs), "coverage")), (-1, len(WORLDS), 2, 2)
    )
    for index, (title, delta) in enumerate(zip(("coverage", "coverage_half"), DELTAS, strict=True)):
        rows = [
            [
                ", ".join([kind, *(f"`{key}={value!r}`" for key, value in options.items())]),
                *found[:, 0],
                found[:, 1].max(),
            ]
            for (kind, options), found in zip(CONFIGURATIONS, counts[..., index], strict=True)
        ]
        publish(title, [f"voters, at δ = {delta}", *WORLDS, "most for any named bound"], rows)
    if (counts > [most_violations(N_FITS, delta) for delta in DELTAS]).any():
        raise SystemExit("A bound was false more often than its δ allows.")
