"""A penalised least-squares loss over stumps or kernels, and its fit to the prior rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from .._linear._balancing import restored_weights
from .._linear._calibration import fit_softmax, left_out_scores
from .._linear._layout import Layout
from .._linear._matrices import as_logits
from .._linear._member_weights import Shrinkage
from .._linear._one_sided import one_sided_features, one_sided_few, refine_one_sided, shortfalls
from .._linear._pilot import Pilot
from .._linear._remix import fit_remix
from .._linear._ridge import Solution, solve_ridge
from .._linear._rows import Rows
from .._linear._selection import solve_on_support
from .._linear._signs import solve_with_signs
from .._utils._arrays import Array, Coef, PerClass, PerColumn, PerRow, Scores
from ._objectives import Posterior, WeighingProblem


@dataclass(frozen=True)
class PenalisedLoss:
    """One penalised loss, to be minimised on the prior rows and again on all rows."""

    problem: WeighingProblem
    pilot: Pilot
    ridge: float
    support: Coef | None
    is_one_sided: bool
    # The weights of each class are multiplied by these.
    factors: PerClass
    # It goes on from the pilot's solution and spectrum, which is faster and less exact.
    refines: bool = False

    @property
    def is_balanced(self) -> bool:
        return bool((self.factors != 1).any())

    @property
    def layout(self) -> Layout:
        return self.problem.layout.select(self.pilot.columns)

    def minimise(self, rows: Rows, start: Coef) -> tuple[Solution, float | Array]:
        """Return the solution, and the leverage of a row that has a loss."""
        penalty = self.pilot.penalty
        effort = self.problem.settings.effort
        if self.support is not None:
            coef = solve_on_support(rows, self.layout, self.ridge * penalty, self.support)
            solution = Solution(coef)
            if self.is_one_sided:
                shrinkage = Shrinkage(np.zeros_like(start), penalty, self.ridge)
                solution = one_sided_few(
                    rows=rows,
                    layout=self.layout,
                    shrinkage=shrinkage,
                    support=self.support,
                    effort=effort,
                    start=coef,
                )
            # Choosing a voter uses about as much freedom again as weighing it.
            n_chosen = self.support.sum()
            return solution, 2 * n_chosen / self.support.shape[1] / rows.total

        directions = self.layout.directions
        if directions is not None and directions.any():
            return self._minimise_with_signs(rows, start, directions)
        if self.refines:
            return refine_one_sided(self.pilot, rows, self.ridge, effort, start)
        if self.is_one_sided:
            return one_sided_features(rows, penalty, self.ridge, effort, start)
        leverage = (1 + self.pilot.guide.degrees(self.ridge)) / rows.total
        if rows is self.pilot.rows and self.ridge == self.pilot.ridge:
            return self.pilot.solution, leverage
        return solve_ridge(rows, penalty, self.ridge, effort, start), leverage

    def _minimise_with_signs(
        self, rows: Rows, start: Coef, directions: PerColumn
    ) -> tuple[Solution, float | Array]:
        penalty = self.pilot.penalty
        effort = self.problem.settings.effort
        if self.is_one_sided:
            if self.refines:
                effort = replace(effort, tol=effort.tol**0.5)
            return one_sided_features(rows, penalty, self.ridge, effort, start, directions)

        solution = solve_with_signs(
            rows=rows,
            penalty=penalty,
            ridge=self.ridge,
            signs=directions,
            effort=effort,
            start=start,
        )
        n_free = int(np.count_nonzero(solution.coef))
        degrees = min(1 + self.pilot.guide.degrees(self.ridge), n_free)
        return solution, degrees / (rows.total + degrees * self.pilot.is_screened)

    def scores(self, rows: Rows, coef: Coef) -> Array:
        """Return the scores that the loss is taken of. A sparse vote's are centred first."""
        scores = rows.votes.product(coef)
        is_centred = self.support is not None and scores.shape[1] > 1
        return scores - scores.mean(axis=1, keepdims=True) if is_centred else scores

    def unseen_scores(self, rows: Rows, coef: Coef, leverage: float | Array) -> tuple[Rows, Array]:
        """Return some of the rows, with about the scores that they would get if left out."""
        if coef is self.pilot.solution.coef:
            return self.pilot.sample, self.pilot.unseen_scores
        sample = rows.for_calibration()
        scores = self.scores(sample, coef)
        if self.is_one_sided:  # leaving out a row that costs nothing changes nothing
            leverage = leverage * (shortfalls(sample, scores) != 0)
        by_weight = self.problem.settings.alpha is None
        return sample, left_out_scores(sample, scores, leverage, by_weight=by_weight)


@dataclass(frozen=True)
class PriorFit:
    """A loss minimised on the prior rows, and what its left-out scores say about it."""

    loss: PenalisedLoss
    solution: Solution
    leverage: float | Array
    sample: Rows
    unseen: Scores
    # With which the sample stands for the prior rows as they were given.
    weights: PerRow
    # The log-odds are slope·(scores·remix + offsets).
    slope: float
    offsets: Array
    remix: Array

    @classmethod
    def of(cls, loss: PenalisedLoss) -> "PriorFit":
        pilot = loss.pilot
        solution, leverage = loss.minimise(pilot.rows, pilot.solution.coef)
        sample, unseen = loss.unseen_scores(pilot.rows, solution.coef, leverage)
        # Least squares puts the boundary too far from a rare class; a logistic fit moves it back.
        is_free = loss.problem.settings.alpha is None
        if sample.n_classes > 2:
            shifts = loss.is_balanced or (
                is_free and not loss.is_one_sided and loss.support is None
            )
        else:
            has_constant = loss.support is None or bool(loss.support[0].all())
            shifts = has_constant and (is_free or loss.is_balanced)

        totals = pilot.rows.class_totals / loss.factors
        weights = restored_weights(sample.labels, sample.row_weights, loss.factors, totals)
        slope, offsets = fit_softmax(
            unseen, sample.labels, weights, with_offsets=shifts, factors=loss.factors
        )
        remix = np.eye(len(offsets))
        return cls(loss, solution, leverage, sample, unseen, weights, slope, offsets, remix)

    def remixed(self) -> "PriorFit":
        labels = self.sample.labels
        remix = fit_remix(self.unseen, labels, self.weights, self.slope, self.offsets) / self.slope
        # The prior on the remix shrinks it, which should not make the probabilities timid.
        scores = self.unseen @ remix[1:] + remix[0]
        slope, _ = fit_softmax(scores, labels, self.weights, with_offsets=False)
        return replace(self, slope=slope, offsets=remix[0], remix=remix[1:])

    def adjusted(self, coef: Coef) -> Array:
        coef = coef @ self.remix
        coef[0] += self.offsets
        return np.asarray(coef)

    @property
    def logits(self) -> Array:
        return np.asarray(self.slope * (self.unseen @ self.remix + self.offsets))

    def log_loss(self) -> float:
        logs = log_softmax(as_logits(self.logits), axis=1)
        sample = self.sample
        return -float(self.weights @ logs[np.arange(len(sample)), sample.labels])

    def posterior(self, solution: Solution, slope: float, total: float) -> Posterior:
        """Turn a minimum of the loss, on rows of this total weight, into weights that sum to 1."""
        problem = self.loss.problem
        layout = problem.layout
        coef = np.zeros(layout.shape)
        coef[self.loss.pilot.columns] = self.adjusted(solution.coef)
        size = float(np.abs(coef).sum())
        is_zero = size < 1e-12
        alpha = problem.settings.alpha
        return Posterior(
            q=problem.prior if is_zero else layout.distribution(coef),
            solution=solution,
            alpha=self.loss.ridge / total if alpha is None else alpha,
            slope=slope * (1.0 if is_zero else size) * (layout.n_classes - 1),
            is_one_sided=self.loss.is_one_sided,
            left_out=(self.sample, self.logits),
        )
