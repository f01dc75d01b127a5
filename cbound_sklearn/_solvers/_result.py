"""What iterative solvers are told, and what every solver answers."""

from dataclasses import dataclass

from .._utils import Array


@dataclass(frozen=True)
class Effort:
    tol: float
    max_iter: int


@dataclass(frozen=True)
class Solution:
    coef: Array
    n_iter: int = 1
    # How far from its tolerance the solver was, if it ran out of iterations; otherwise 0.
    shortfall: float = 0.0
    # Effective number of fitted parameters for each score, where it is known.
    degrees: float = 0.0
