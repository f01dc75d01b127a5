"""The loss that trees are grown on: minus the logarithm of the probability of a row's label.

A row's scores are its log-odds. They are kept as *odds*, which a leaf multiplies by the exponential
of its step, so that no row needs an exponential of its own. Two classes have one score, and its
odds are those of the second class. More classes have a score each, in a row that is `padded`, and
their odds are scaled to be probabilities.
"""

from typing import Any, NamedTuple

import numpy as np

from .._utils._arrays import Array
from . import OutBytes2, OutSingles, OutSingles2, OutWords, kernel, subroutine
from ._lanes import LANES, aligned_zeros, load, padded, store, total

_ONE = np.float32(1)
# Odds stay within this factor of even, far from the ends of single precision.
_LEAST_ODDS = np.float32(1e-12)
_MOST_ODDS = np.float32(1e12)
_LEAST_PRODUCT = 1e-280


class ScoredRows(NamedTuple):
    """A run of the rows of `codes`. They are in random order, so any run of them is a sample."""

    codes: OutBytes2
    first: int
    labels: OutWords
    weights: OutSingles
    odds: OutSingles2


def best_constant(class_weights: Array) -> Array:
    """Return the scores that have the least loss. Each class gets half a row, to keep it finite."""
    logs = np.log(class_weights + 0.5)
    if len(logs) == 2:
        return np.diff(logs)
    return np.asarray(logs - logs.mean())


def constant_odds(scores: Array, n_rows: int) -> Array:
    """Return the odds of so many rows that all have these scores."""
    odds = aligned_zeros((n_rows, padded(len(scores))), np.float32)
    own = np.exp(scores)
    if len(scores) == 1:
        odds[:, : len(scores)] = own
    else:
        odds[:, : len(scores)] = own / own.sum()
    return odds


def as_scores(odds: Array, n_scores: int) -> Array:
    """Invert `constant_odds`, for rows that differ."""
    scores = np.log(odds[:, :n_scores].clip(_LEAST_ODDS, _MOST_ODDS), dtype=np.float64)
    return np.asarray(scores if n_scores == 1 else scores - scores.mean(axis=1, keepdims=True))


@subroutine
def _hessian(probability: Any) -> Any:
    return probability - probability * probability


@subroutine
def fill_gradients(rows: ScoredRows, gradients: Array, hessians: Array) -> None:
    """Fill in the first and second derivative of each row's weighted loss by each of its scores."""
    labels = rows.labels
    weights = rows.weights
    odds = rows.odds
    if odds.shape[1] == 1 == gradients.shape[1] == hessians.shape[1]:
        for row in range(len(labels)):
            odds[row, 0] = min(max(odds[row, 0], _LEAST_ODDS), _MOST_ODDS)
            probability = odds[row, 0] / (_ONE + odds[row, 0])
            gradients[row, 0] = (probability - np.float32(labels[row])) * weights[row]
            hessians[row, 0] = _hessian(probability) * weights[row]
        return

    n_runs = odds.shape[1] // LANES
    for first_run in range(n_runs):
        for row in range(len(labels)):
            run = row * n_runs + first_run
            probabilities = load(odds, run)
            store(gradients, run, probabilities * weights[row])
            store(hessians, run, _hessian(probabilities) * weights[row])
    # Apart from the loop above, where reading one lane would wait for the store of all eight.
    for row in range(len(labels)):
        gradients[row, labels[row]] -= weights[row]


@kernel
def find_gradients(rows: ScoredRows, gradients: OutSingles2, hessians: OutSingles2) -> None:
    fill_gradients(rows, gradients, hessians)


@subroutine
def total_loss(rows: ScoredRows) -> float:
    labels = rows.labels
    odds = rows.odds
    loss = 0.0
    # ScoredRows of equal weight share one logarithm, for as long as their product has room.
    weight = np.float32(0)
    product = 1.0
    for row in range(len(labels)):
        if rows.weights[row] != weight or product < _LEAST_PRODUCT:
            loss -= weight * np.log(product)
            weight = rows.weights[row]
            product = 1.0
        if odds.shape[1] == 1:
            second = min(max(odds[row, 0], _LEAST_ODDS), _MOST_ODDS)
            product *= (second if labels[row] else _ONE) / (_ONE + second)
        else:
            product *= odds[row, labels[row]]
    return loss - weight * np.log(product)


@subroutine
def multiply_odds(odds: Array, leaves: Array, factors: Array) -> None:
    """Add a tree to the scores. `factors` has the exponential of each leaf's steps."""
    if odds.shape[1] == 1 == factors.shape[1]:
        for row in range(len(odds)):
            odds[row, 0] *= factors[leaves[row], 0]
        return
    n_runs = odds.shape[1] // LANES
    for row in range(len(odds)):
        own = row * n_runs
        leaf = np.intp(leaves[row]) * n_runs
        sums = load(odds, own) * load(factors, leaf)
        for run in range(1, n_runs):
            sums = sums + load(odds, own + run) * load(factors, leaf + run)
        scale = _ONE / total(sums)
        for run in range(n_runs):
            product = load(odds, own + run) * load(factors, leaf + run)
            store(odds, own + run, product * scale + _LEAST_ODDS)
