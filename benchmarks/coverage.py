"""Count how often each kind of certificate is false, where the true risk is known."""

import numpy as np
from joblib import Parallel, delayed

from cbound_sklearn import CBoundMajorityVote

from .known_risk import World, most_violations
from .tables import publish, with_progress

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
    ("precomputed", {}),
    ("stumps", {"objective": "one_sided"}),
    ("stumps", {"max_voters": 3}),
    ("frozen", {"objective": "prior"}),
    *((kind, SELF) for kind in ("stumps", "AdaBoost", "forest", "list", "precomputed")),
    ("stumps", SELF | {"alpha": 0}),
]


def count(kind, options, world):
    """Return the violations at each δ by the certificate, and by the most violated named bound."""
    voters, as_input = world.voters()[kind]
    false = []
    for seed in range(N_FITS):
        X, y = world.sample(N_ROWS, seed)
        model = CBoundMajorityVote(voters, random_state=seed, **options).fit(as_input(X), y)
        risk = world.risk(lambda X, model=model: model.predict(as_input(X)))
        bounds = [[model.pac_bound(delta=d), *model.pac_bounds(delta=d).values()] for d in DELTAS]
        false.append(np.array(bounds) < risk)
    totals = np.sum(false, axis=0)
    return totals[:, 0], totals.max(axis=1)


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
