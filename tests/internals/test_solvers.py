"""Each solver against a general-purpose one, or against its own plain version."""

from itertools import product

import numpy as np
import pytest
from helpers import blobs, outputs, problem, vote
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, lsq_linear, minimize, nnls
from scipy.special import expit, log_softmax, logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss

from cbound_sklearn import Precomputed, Stumps, VoteStatistics, bounds
from cbound_sklearn._fit._papers._occam import round_to_simplex_grid, stored_code_length
from cbound_sklearn._fit._papers._self_bounding import RowMeasure
from cbound_sklearn._fit._planner import OBJECTIVES
from cbound_sklearn._linear import _remix, _ridge
from cbound_sklearn._linear._calibration import fit_softmax
from cbound_sklearn._linear._matrices import DenseVotes
from cbound_sklearn._linear._ridge import Effort, choose_method
from cbound_sklearn._linear._rows import Rows
from cbound_sklearn._linear._signs import solve_with_signs
from cbound_sklearn._voters import _kernel_tuning

STATISTIC_BOUNDS = [name for name, objective in OBJECTIVES.items() if objective.named_bound]
PLAIN = [("stumps", 2), ("stumps", 3), ("frozen", 2), ("frozen", 3), ("scores", 2)]


def stacked(model, X, y):
    """Return the C-bound's least-squares problem, with a row for each row and class."""
    n_classes = len(model.classes_)
    design = (outputs(model, X) - 1 / n_classes).reshape(len(model.weights_), -1).T
    return design, (np.eye(n_classes)[y] - 1 / n_classes).ravel()


def stump_rows(n_rows, n_features, n_classes=2, n_thresholds=6):
    X, y = blobs(n_rows, n_features, n_classes)
    voters = vote(Stumps(n_thresholds), certification=None, alpha=1).fit(X, y)._vote.voters
    weights = np.random.default_rng(0).random(n_rows) + 0.5
    return Rows(voters.votes(X), y, n_classes, weights), voters.penalty()[0]


@pytest.mark.parametrize("certification", [None, "self"])
@pytest.mark.parametrize(("kind", "n_classes"), PLAIN)
def test_alpha_zero_is_the_exact_minimiser(kind, n_classes, certification):
    voters, X, y = problem(kind, n_classes)
    model = vote(voters, alpha=0, certification=certification).fit(X, y)
    design, target = stacked(model, X, y)
    best = minimize(
        lambda w: (np.square(design @ w - target).sum(), 2 * design.T @ (design @ w - target)),
        np.zeros(design.shape[1]),
        jac=True,
        bounds=[(0, None)] * design.shape[1],
        options={"ftol": 1e-15, "gtol": 1e-10},
    )
    assert model.c_bound_ == pytest.approx(2 * best.fun / len(y), abs=1e-7)
    assert model.c_bound_ <= vote(voters, certification=certification).fit(X, y).c_bound_ + 1e-12


def assert_least_squares(solution, rows, penalty, ridge):
    plain, roots = rows.votes.to_array(), np.sqrt(rows.weights)[:, None]
    design = np.vstack([plain * roots, np.diag(np.sqrt(ridge * penalty))])
    target = np.vstack([rows.targets * roots, np.zeros_like(solution.coef)])
    assert_allclose(plain @ solution.coef, plain @ np.linalg.lstsq(design, target)[0], atol=1e-5)


@pytest.mark.parametrize("method", ["direct", "dual", "matrix-free"])
@pytest.mark.parametrize("ridge", [0, 3.0])
@pytest.mark.parametrize(("n_rows", "n_classes"), [(25, 2), (200, 3)])
def test_ridge_solvers_agree_with_least_squares(monkeypatch, method, ridge, n_rows, n_classes):
    rows, penalty = stump_rows(n_rows, 6, n_classes)
    monkeypatch.setattr(_ridge, "choose_method", lambda *_: method)
    solution = _ridge.solve_ridge(rows, penalty, ridge, Effort(1e-9, 2000))
    assert_least_squares(solution, rows, penalty, ridge)


def lopsided_rows(seed, n_rows, n_classes):
    """Return rows with a repeated feature, and weights of very different sizes."""
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, 12)) + rng.normal(size=(n_classes, 12))[y]
    X[:, -1] = X[:, 0]
    voters = vote(Stumps(6), certification=None, alpha=1).fit(X, y)._vote.voters
    weights = np.exp(2 * rng.normal(size=n_rows))
    return Rows(voters.votes(X), y, n_classes, weights), voters.penalty()[0]


@pytest.mark.parametrize("ridge", [0, 3.0])
@pytest.mark.parametrize(("n_rows", "n_classes"), [(45, 2), (45, 10), (150, 33)])
def test_iterating_stays_right_past_any_reachable_tolerance(monkeypatch, ridge, n_rows, n_classes):
    monkeypatch.setattr(_ridge, "choose_method", lambda *_: "matrix-free")
    rows, penalty = lopsided_rows(0, n_rows, n_classes)
    solution = _ridge.solve_ridge(rows, penalty, ridge, Effort(1e-30, 1000))
    assert_least_squares(solution, rows, penalty, ridge)


def test_classes_that_share_directions_need_fewer_passes(monkeypatch):
    monkeypatch.setattr(_ridge, "choose_method", lambda *_: "matrix-free")
    arguments = *lopsided_rows(0, 500, 10), 3.0, Effort(1e-6, 1000)
    together = _ridge.solve_ridge(*arguments).n_iter
    monkeypatch.setattr(_ridge, "_BLOCK_SIZE", 1)
    assert together < _ridge.solve_ridge(*arguments).n_iter / 2


@pytest.mark.parametrize(
    ("n_rows", "n_features", "method"),
    [(500, 5, "direct"), (50, 80, "dual"), (2500, 80, "matrix-free")],
)
def test_the_shape_chooses_the_solver(n_rows, n_features, method):
    assert choose_method(stump_rows(n_rows, n_features, n_thresholds=32)[0]) == method


def test_a_given_alpha_means_the_same_at_any_sample_size():
    X, y = blobs()
    once, thrice = (
        vote(alpha=0.1, certification=None).fit(np.tile(X, (k, 1)), np.tile(y, k)) for k in (1, 3)
    )
    assert_allclose(once.weights_, thrice.weights_, atol=1e-9)


def test_members_shrink_to_their_prior():
    voters, X, y = problem("frozen", 2)
    assert_allclose(
        vote(voters, alpha=1e9, certification="self").fit(X, y).weights_, 1 / 6, atol=1e-6
    )
    model = vote(voters, alpha=0.05, certification="self").fit(X, y)
    design, target = np.array([voter(X) for voter in model.voters_]).T, 2.0 * y - 1
    mean = design.mean(axis=1)
    anchor, root = np.full(6, mean @ target / (mean @ mean) / 6), np.sqrt(0.05 * len(y))
    expected = nnls(np.vstack([design, root * np.eye(6)]), np.append(target, root * anchor))[0]
    assert_allclose(model.weights_, expected / expected.sum(), atol=1e-8)


@pytest.mark.parametrize(("kind", "n_classes"), [("stumps", 2), ("frozen", 2), ("frozen", 3)])
def test_one_sided_reaches_its_minimum_between_the_risk_and_c(kind, n_classes):
    voters, X, y = problem(kind, n_classes)
    model = vote(voters, objective="one_sided", alpha=0, certification=None).fit(X, y)
    design, target = stacked(model, X, y)

    def loss(weights):
        errors = (target - design @ weights) * ((target - design @ weights) * target > 0)
        return 2 * errors @ errors / len(y), -4 * design.T @ errors / len(y)

    free = [(0, None)] * design.shape[1]
    best = minimize(
        loss, model.prior_, jac=True, bounds=free, options={"ftol": 1e-15, "gtol": 1e-9}
    )
    ours = minimize(lambda c: loss(c * model.weights_)[0], 1.0, method="Nelder-Mead", tol=1e-9).fun
    assert ours == pytest.approx(best.fun, abs=1e-5)
    assert 1 - model.score(X, y) <= ours <= model.c_bound_ + 1e-9


def test_one_sided_stumps_solve_each_class_against_the_rest():
    X, y = blobs(n_classes=4, n_informative=4)
    model = vote(Stumps(4), objective="one_sided", alpha=0.01, certification=None).fit(X, y)
    voters = model._vote.voters
    plain, penalty, target = (
        voters.votes(X).to_array(),
        voters.penalty()[0][:, None],
        np.eye(4)[y] - 0.25,
    )

    def loss(flat):
        coef = flat.reshape(-1, 4)
        errors = (target - plain @ coef) * ((target - plain @ coef) * target > 0)
        gradient = 0.02 * penalty * coef - 2 * plain.T @ errors / len(y)
        return np.square(errors).sum() / len(y) + 0.01 * (penalty * coef**2).sum(), gradient.ravel()

    best = minimize(loss, np.zeros(4 * len(penalty)), jac=True, tol=1e-12).x
    assert_allclose(model._vote.coef.ravel(), best / np.abs(best).sum(), atol=1e-5)


@pytest.mark.parametrize("kind", ["stumps", "frozen", "scores"])
@pytest.mark.parametrize("mu", [0.01, 0.12])
def test_mincq_matches_a_general_solver(kind, mu):
    voters, X, y = problem(kind, 2)
    model = vote(voters, objective="mincq", mu=mu, certification=None).fit(X, y)
    margins = np.array([voter(X) for voter in model.voters_[::2]]).T * (2 * y - 1)[:, None]
    n = margins.shape[1]
    best = minimize(
        lambda q: np.mean((margins @ q) ** 2) / mu**2,
        np.zeros(n),
        method="SLSQP",
        bounds=[(-1 / n, 1 / n)] * n,
        constraints=LinearConstraint(margins.mean(axis=0), mu, mu),
        options={"ftol": 1e-13, "maxiter": 500},
    )
    found = model.margins(X, y)
    assert found.mean() == pytest.approx(mu)
    assert np.mean(found**2) / mu**2 == pytest.approx(best.fun, rel=1e-5)
    assert_allclose(model.weights_.reshape(n, 2).sum(axis=1), 1 / n)


def test_an_infeasible_mu_is_told_the_largest_feasible_one():
    voters, X, y = problem("stumps", 2)
    with pytest.raises(ValueError, match=r"mu=0\.9 is infeasible") as caught:
        vote(voters, objective="mincq", mu=0.9, certification="self").fit(X, y)
    largest = float(str(caught.value).split()[-1].rstrip("."))
    assert vote(objective="mincq", mu=largest, certification="self").fit(X, y).margins(
        X, y
    ).mean() == pytest.approx(largest)
    with pytest.raises(ValueError, match="infeasible"):
        vote(objective="mincq", mu=largest + 1e-6, certification="self").fit(X, y)


@pytest.mark.parametrize("objective", STATISTIC_BOUNDS)
def test_self_bounding_escapes_the_plateau_and_matches_a_general_solver(objective):
    X, y = blobs(1500, 3, class_sep=2)
    X = np.sign(np.hstack([X, -X]))
    model = vote(Precomputed("scores"), objective=objective).fit(X, y)

    def bound(logits):
        q = np.exp(logits - logits.max()) / np.exp(logits - logits.max()).sum()
        kl = q @ np.log(np.maximum(6 * q, 1e-300))
        return getattr(bounds, objective)(VoteStatistics.from_votes(X, 2 * y - 1, q), kl=kl)

    assert bound(np.zeros(6)) == 1
    best = minimize(
        bound, np.log(model.weights_ + 1e-3), method="Nelder-Mead", options={"maxfev": 600}
    )
    assert model.certificate_.bound == model.pac_bound(objective) <= best.fun + 1e-4 < 1


@pytest.mark.sampled
@pytest.mark.parametrize("objective", STATISTIC_BOUNDS)
@pytest.mark.parametrize(("kind", "n_classes"), [("frozen", 2), ("forest", 3), ("list", 3)])
def test_self_bounding_is_never_worse_than_the_prior(objective, kind, n_classes):
    voters, X, y = problem(kind, n_classes, n_rows=900)
    # Groups send the forest down the split, as the 2006 bounds do by themselves.
    groups = np.arange(900) if objective.startswith("lacasse") else None
    found, prior = (
        vote(voters, objective=each, certification="self").fit(X, y, groups=groups)
        for each in (objective, "prior")
    )
    assert found.pac_bound(objective) <= prior.pac_bound(objective) + 1e-12


@pytest.mark.parametrize(("kind", "n_classes"), PLAIN)
def test_gradients_of_the_statistics(kind, n_classes):
    voters, X, y = problem(kind, n_classes)
    fitted = vote(voters).fit(X, y)._vote
    measure = RowMeasure(Rows(fitted.voters.votes(X), y, n_classes), fitted.layout, len(y))
    rng = np.random.default_rng(0)
    q, other = rng.dirichlet(np.ones(len(fitted.weights)), 2)
    slopes, step = rng.normal(size=4), 1e-6 * (other - q)
    change = slopes @ (measure(q + step)[0] - measure(q - step)[0]) / 2
    assert measure(q)[1](slopes) @ step == pytest.approx(change, rel=1e-5)


@pytest.mark.parametrize(("kind", "n_classes"), PLAIN)
def test_greedy_selection_takes_the_best_voter_and_refits_all(kind, n_classes):
    voters, X, y = problem(kind, n_classes)
    chosen = []
    for size in (1, 2, 3):
        model = vote(voters, max_voters=size, alpha=0, certification=None).fit(X, y)
        design, target = stacked(model, X, y)
        errors = [nnls(design[:, [*chosen, new]], target)[1] for new in range(design.shape[1])]
        assert model.c_bound_ == pytest.approx(min(2 * min(errors) ** 2 / len(y), 1), abs=1e-7)
        chosen = np.flatnonzero(model.weights_).tolist()
        assert len(chosen) == size


def test_the_probabilities_of_stored_weights_sum_to_one():
    # A coefficient that is not zero is one of the 2·2⁵⁰ other multiples of 2⁻⁵⁰ in [-1, 1].
    supports = [np.array(support) for support in product([0, 1], repeat=5)]
    masses = [2.0 ** (51 * each.sum()) * np.exp(-stored_code_length(each)) for each in supports]
    assert sum(masses) == pytest.approx(1)
    coef = vote(certification="self").fit(*blobs())._vote.coef * 2.0**50
    assert (coef == coef.round()).all() and np.abs(coef).max() <= 2**50


def test_simplex_grid_is_as_large_as_its_code_length_says():
    draws = np.random.default_rng(0).dirichlet(np.full(3, 0.5), 5000)
    points, lengths = zip(*(round_to_simplex_grid(q, 100) for q in draws), strict=True)
    assert len({tuple(point) for point in points}) == round(np.exp(lengths[0])) == 78
    assert np.abs(np.array(points) - draws).max() < 1 / 11


def test_softmax_fit_matches_logistic_regression():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 1))
    y = (3 * scores[:, 0] - 1 + rng.logistic(size=20_000) > 0).astype(int)
    slope, offset = fit_softmax(scores, y, np.ones(20_000), with_offsets=True)
    plain = LogisticRegression(C=1e6).fit(scores, y)
    assert_allclose([slope, slope * offset[0]], [plain.coef_[0, 0], plain.intercept_[0]], atol=0.01)


@pytest.mark.parametrize("certification", [None, "self", "holdout"])
@pytest.mark.parametrize(("n_rows", "n_features"), [(600, 10), (200, 300)])
def test_no_other_temperature_is_much_better_on_new_rows(certification, n_rows, n_features):
    X, y = blobs(n_rows + 3000, n_features, flip_y=0.15)
    model = vote(certification=certification).fit(X[:n_rows], y[:n_rows])
    votes, y = model.decision_function(X[n_rows:])[:, None], y[n_rows:]
    ideal = LogisticRegression(C=1e9, fit_intercept=False).fit(votes, y).predict_proba(votes)
    assert log_loss(y, model.predict_proba(X[n_rows:])) < log_loss(y, ideal) + 0.03


@pytest.mark.parametrize(
    ("voters", "objective"),
    [
        (None, "one_sided"),
        (None, "mincq"),
        (Precomputed("scores"), "one_sided"),
        (Precomputed("scores"), "tandem"),
    ],
)
def test_stopping_early_warns_and_still_certifies(voters, objective):
    X, y = blobs(class_sep=2)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = vote(voters, objective=objective, alpha=0, max_iter=1).fit(
            np.tanh(np.hstack([X, -X])), y
        )
    assert model.certificate_.recompute() == model.certificate_.bound


def test_a_vote_that_memorises_its_rows_is_not_too_sure_of_new_ones():
    X, y = blobs(2150, 12, flip_y=0.3)
    model = vote(alpha=0).fit(X[:150], y[:150])
    assert model.c_bound_ < 0.01
    assert log_loss(y[150:], model.predict_proba(X[150:])) < 0.75


def test_the_remix_reaches_the_optimum_of_its_loss():
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=(200, 3)), rng.random(200)
    labels, centre = (scores[:, ::-1] + rng.gumbel(size=(200, 3))).argmax(1), 2 * np.eye(4, 3, -1)

    def loss(flat):
        remix = flat.reshape(4, 3)
        logs = log_softmax(remix[0] + scores @ remix[1:], axis=1)[np.arange(200), labels]
        return _remix._REMIX_PRECISION / 2 * ((remix - centre) ** 2).sum() - weights @ logs

    found = _remix.fit_remix(scores, labels, weights, 2.0, np.zeros(3))
    assert loss(found.ravel()) == pytest.approx(minimize(loss, centre.ravel()).fun, abs=0.01)


RNG = np.random.default_rng


def test_moments_by_class_can_be_reweighed_later():
    values = np.column_stack([np.ones(50), RNG(0).uniform(-1, 1, (50, 4))])
    rows = Rows(DenseVotes(values), RNG(1).integers(2, size=50), 2, RNG(2).random(50))
    halves = rows.take(slice(20)).class_moments() + rows.take(slice(20, 50)).class_moments()
    summed = Rows(rows.votes, rows.labels, 2, summary=halves)
    assert_allclose(summed.class_totals, rows.class_totals)
    late, early = (each.reweighed(np.array([0.2, 3])).moments for each in (summed, rows))
    for name in ("gram", "cross", "total"):
        assert_allclose(getattr(late, name), getattr(early, name))


def test_scores_that_mislead_get_the_least_slope_and_the_offset_that_goes_with_it():
    scores = RNG(0).normal(-3, 0.5, (5000, 1))
    labels = (RNG(1).random(5000) < expit(-2 * scores[:, 0] - 7)).astype(int)
    slope, offsets = fit_softmax(scores, labels, np.ones(5000), with_offsets=True)
    assert 0 < slope < 0.1
    assert slope * (scores.mean() + offsets[0]) == pytest.approx(logit(labels.mean()), abs=0.02)


@pytest.mark.parametrize("seed", range(8))
def test_the_solver_agrees_with_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    votes = np.sign(rng.normal(size=(80, 25)) + rng.normal(size=(80, 1)))
    votes[:, 0], labels = 1, rng.integers(2, size=80)
    penalty, signs = np.append(0, rng.uniform(1, 2, 24)), np.append(0, rng.integers(-1, 2, 24))
    rows = Rows(DenseVotes(votes), labels, 2, None)
    found = solve_with_signs(rows, penalty, 0.5, signs, Effort(1e-8, 100), np.zeros((25, 1)))
    stacked = np.vstack([votes, np.diag(np.sqrt(0.5 * penalty))])
    limits = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    expected = lsq_linear(stacked, np.append(2 * labels - 1, np.zeros(25)), limits, "bvls")
    assert_allclose(found.coef[:, 0], expected.x, atol=1e-5)


def test_the_left_out_loss_is_that_of_refitting_without_each_row():
    rng = np.random.default_rng(0)
    features, targets, weights = rng.normal(size=(20, 6)), rng.normal(size=(20, 3)), rng.random(20)
    found = _kernel_tuning.left_out_losses(features, targets, weights)
    for ridge, loss in list(zip(_kernel_tuning._TUNING_RIDGES, found, strict=True))[::6]:
        fits = (
            Ridge(ridge).fit(features, targets, weights * (np.arange(20) != i)) for i in range(20)
        )
        errors = np.array([fit.predict(features)[i] for i, fit in enumerate(fits)]) - targets
        assert loss == pytest.approx(np.average((errors**2).sum(axis=1), weights=weights))
