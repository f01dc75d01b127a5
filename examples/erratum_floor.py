"""The erratum of Vignault et al.: label noise puts a floor under the C-bound. Needs matplotlib."""

import matplotlib.pyplot as plt
import numpy as np
from _shared import parse_arguments, save

from cbound_sklearn import CBoundMajorityVote, VoteStatistics, bounds

NOISE = np.linspace(0, 0.4, 9)
N_VOTERS = np.array([1, 2, 5, 10, 20, 50, 100])


def under_noise(noise, rng):
    """Return the floor, the C-bound on test and on training rows, and the test error."""

    def sample(n_rows):
        X = rng.integers(0, 4, size=(n_rows, 10))
        return X, (X[:, 0] >= 2) ^ (rng.random(n_rows) < noise)

    # One stump is the best classifier here, so the floor is within the minimiser's reach.
    model = CBoundMajorityVote(alpha=0, certification=None).fit(*sample(2000))
    test = sample(50_000)
    c_bound = model.statistics(*test).c_bound
    return bounds.c_bound_floor(noise), c_bound, model.c_bound_, 1 - model.score(*test)


def counter_example(n_voters, rng):
    """Return the C-bound of independent voters that, like the label, say +1 four times in five."""
    draws = np.where(rng.random((50_000, n_voters + 1)) < 0.8, 1, -1)
    return VoteStatistics.from_votes(draws[:, 1:], draws[:, 0]).c_bound


def draw(output):
    rng = np.random.default_rng(0)
    rows = np.array([under_noise(noise, rng) for noise in NOISE])
    print("".join(f"{name:>12}" for name in ["noise", "floor", "test C", "training C", "error"]))
    for noise, row in zip(NOISE, rows, strict=True):
        print("".join(f"{value:12.3f}" for value in [noise, *row]))
    simulated = [counter_example(n_voters, rng) for n_voters in N_VOTERS]
    exact = (400 + 144 * N_VOTERS) / (400 + 225 * N_VOTERS)
    for n_voters, value, formula in zip(N_VOTERS, simulated, exact, strict=True):
        print(f"{n_voters:>4} independent voters: C-bound {value:.3f}, formula {formula:.3f}")

    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
    floor, on_test, on_training, error = rows.T
    left.plot(NOISE, floor, color="grey", label="floor, 4η(1 − η)")
    left.plot(NOISE, on_test, "o", label="C-bound on test rows")
    left.plot(NOISE, on_training, "x", label="C-bound on training rows")
    left.plot(NOISE, error, "s--", markersize=4, label="test error")
    left.set(xlabel="Share η of labels flipped", title="The minimiser meets the floor")
    right.axhline(bounds.c_bound_floor(0.8), color="grey", label="floor, 0.64")
    right.plot(N_VOTERS, simulated, "o", label="C-bound, simulated")
    right.plot(N_VOTERS, exact, ":", color="C0", label="(400 + 144n)/(400 + 225n)")
    right.set(
        xscale="log", xlabel="Number n of independent voters", title="More voters stop at the floor"
    )
    for ax in (left, right):
        ax.legend(fontsize="small", frameon=False)
    save(figure, output / "erratum_floor.png")


if __name__ == "__main__":
    draw(parse_arguments(__doc__).output)
