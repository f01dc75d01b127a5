"""Each solver on the others' problems, which shows why none can stand in for another."""

import time
import warnings

import numpy as np
from scipy.optimize import lsq_linear
from sklearn.datasets import make_classification

from benchmarks.tables import publish
from cbound_sklearn._binning._binning import Binning
from cbound_sklearn._data._schema import Schema
from cbound_sklearn._linear import _one_sided
from cbound_sklearn._linear._layout import Layout
from cbound_sklearn._linear._member_weights import Shrinkage
from cbound_sklearn._linear._pilot import fit_pilot
from cbound_sklearn._linear._ridge import Effort
from cbound_sklearn._linear._rows import Rows
from cbound_sklearn._linear._signs import solve_with_signs
from cbound_sklearn._voters._stumps import StumpVoters

EFFORT = Effort(tol=1e-4, max_iter=1000)
SHAPES = (500, 10), (5000, 20), (100_000, 20)


def pilot_of(n_rows, n_features):
    X, y = make_classification(n_rows, n_features, n_informative=8, class_sep=2, random_state=0)
    voters = StumpVoters(Binning.fit(Schema.fit(X, None, 254), X, y, None, 32), np.zeros(0))
    rows = Rows(voters.votes(X), y, 2)
    return fit_pilot(rows, *voters.penalty(), EFFORT, adapt=True, least_ridge=0.0)


def line(name, solvers, loss):
    """Give each solver's time, and how far its loss is above the least of them."""
    found = []
    for solve in solvers:
        start = time.perf_counter()
        coef = solve()
        found.append((time.perf_counter() - start, loss(coef)))
    least = min(value for _, value in found)
    return [name, *(f"{1000 * seconds:,.0f} / {value / least - 1:.2%}" for seconds, value in found)]


def one_sided(name, pilot, ridge):
    rows, penalty, start = pilot.rows, pilot.penalty, pilot.solution.coef
    layout, shrinkage = Layout(len(start), 2, True), Shrinkage(0 * start, penalty, ridge)
    every = np.ones(start.shape, dtype=bool)

    def loss(coef):
        errors = _one_sided.shortfalls(rows, rows.votes.product(coef))
        return np.square(errors).sum() + ridge * penalty @ coef[:, 0] ** 2

    solvers = (
        lambda: _one_sided.refine_one_sided(pilot, rows, ridge, EFFORT, start)[0].coef,
        lambda: _one_sided.one_sided_features(rows, penalty, ridge, EFFORT, start)[0].coef,
        lambda: _one_sided.one_sided_few(rows, layout, shrinkage, every, EFFORT, start).coef,
    )
    return line(name, solvers, loss)


def with_signs(name, pilot):
    rows, penalty, ridge, start = pilot.rows, pilot.penalty, pilot.ridge, pilot.solution.coef
    signs, gram = (
        np.append(0, np.ones(len(start) - 1)),
        rows.moments.gram + np.diag(ridge * penalty),
    )

    def bounded():
        factor = np.linalg.cholesky(gram)
        target, limits = np.linalg.solve(factor, rows.cross[:, 0]), np.where(signs, 0, -np.inf)
        return lsq_linear(factor.T, target, (limits, np.inf), "bvls").x[:, None]

    solvers = lambda: solve_with_signs(rows, penalty, ridge, signs, EFFORT, start).coef, bounded
    return line(name, solvers, lambda c: rows.total + np.vdot(c, gram @ c - 2 * rows.cross))


def main():
    warnings.simplefilter("ignore")
    pilots = {f"{n_rows:,} × {width}": pilot_of(n_rows, width) for n_rows, width in SHAPES}
    one_sided("", first := next(iter(pilots.values())), first.ridge)  # compiles the kernels
    lines = [
        one_sided(f"{name}, {words} ridge", pilot, ridge)
        for name, pilot in pilots.items()
        for words, ridge in (("usual", pilot.ridge / 2), ("tiny", 1e-6 * len(pilot.rows)))
    ]
    corner = "ms / excess loss"
    publish("solvers_one_sided", [corner, "conjugate gradients", "Newton", "L-BFGS"], lines)
    lines = [with_signs(name, pilot) for name, pilot in pilots.items()]
    publish("solvers_signs", [corner, "active set", "SciPy's BVLS"], lines)
