"""Kernel voters: each says how alike a row is to one anchor row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.extmath import row_norms

from .._data._doubts import batch_dependent
from .._data._tables import take_rows
from .._matrices._kernels import Kernel, KernelVotes
from .._utils import (
    Array,
    Table,
    is_number,
    is_one_of,
    require,
    require_integer,
    require_option,
    saved_as,
)
from ._batches import depends_on_batch
from ._encoding import Encoding
from ._protocol import BaseRows, Family, FamilyFit, RuleVoters, Traits

_KERNELS = ("rbf", "laplacian", "poly", "linear", "cosine", "sigmoid")


class KernelVoters(BaseEstimator):
    """Voters that each measure a row's similarity to one training row, its anchor.

    Every voter comes with its complement, and there is one constant voter. Scale the features
    first, with ``voters=make_pipeline(StandardScaler(), KernelVoters())``, which keeps the
    certificate valid. Categories are one-hot encoded and gaps are filled.

    Parameters
    ----------
    kernel : {"rbf", "laplacian", "poly", "linear", "cosine", "sigmoid"} or callable, default="rbf"
        Each is brought into [-1, 1]. "rbf" and "laplacian" vote 2k - 1; "poly" votes
        k(x, a)/√(k(x, x)·k(a, a)); "linear" is divided by the largest squared norm of an anchor
        and clipped. A callable takes two matrices, returns their kernel matrix, and is clipped.
    gamma : "scale" or float, default="scale"
        The kernel's coefficient. "scale" is 1/(n_features·X.var()), as in `SVC`; for
        "laplacian" it is 1/(n_features·X.std()).
    n_anchors : int, default=1000
        The most anchors, drawn at random from the distinct prior rows. The model keeps them.
    degree : int, default=3
        The degree of "poly", which is (gamma·⟨x, a⟩ + 1)^degree.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from cbound_sklearn import CBoundMajorityVote, KernelVoters
    >>> model = CBoundMajorityVote(make_pipeline(StandardScaler(), KernelVoters()))
    """

    def __init__(
        self,
        kernel: str | Callable[[Any, Any], Array] = "rbf",
        *,
        gamma: str | float = "scale",
        n_anchors: int = 1000,
        degree: int = 3,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.n_anchors = n_anchors
        self.degree = degree


@dataclass(frozen=True)
class KernelFamily(Family):
    settings: KernelVoters
    traits = Traits(signed=True, streams=True, needs_only_a_sample=True)

    @classmethod
    def of(cls, voters: Any, **_: bool) -> Family | None:
        return cls(voters) if isinstance(voters, KernelVoters) else None

    def fit(self, rows: BaseRows) -> FamilyFit:
        kernel, gamma = self.settings.kernel, self.settings.gamma
        if not callable(kernel):
            require_option("kernel", kernel, _KERNELS)
        is_valid = is_one_of(gamma, ["scale"]) or (is_number(gamma) and float(gamma) > 0)
        require(is_valid, "gamma", gamma, "'scale' or a positive number")
        require_integer("n_anchors", self.settings.n_anchors, 1)
        require_integer("degree", self.settings.degree, 1)

        encoding = Encoding.fit(rows.X, rows.weights, fill_gaps=True)
        X = encoding.transform(rows.X).astype(np.float64)
        if gamma == "scale":
            shares = np.ones(X.shape[0]) if rows.weights is None else rows.weights
            mean = np.average(np.asarray(X.sum(axis=1)).ravel(), weights=shares) / X.shape[1]
            square = np.average(row_norms(X, squared=True), weights=shares) / X.shape[1]
            variance = square - mean**2 if square - mean**2 > 1e-14 * square else 1.0
            gamma = 1 / (X.shape[1] * (variance**0.5 if kernel == "laplacian" else variance))
        anchors = X[_distinct_rows(X, self.settings.n_anchors, rows.seed)]
        voters = AnchorVoters(anchors, kernel, float(gamma), self.settings.degree, encoding)
        if callable(kernel) and depends_on_batch(lambda some: kernel(some, anchors[:10]), X):
            return FamilyFit(voters, doubts=(batch_dependent("the kernel"),))
        return FamilyFit(voters)


def _distinct_rows(X: Table, limit: int, seed: int) -> Array:
    """Draw rows with different values, which a random projection tells apart."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(X.shape[0])
    keys = (X @ rng.standard_normal(X.shape[1]))[order]
    ranking = np.argsort(keys)
    ranked = keys[ranking]
    starts = np.flatnonzero(np.append(True, ~np.isclose(ranked[1:], ranked[:-1], 1e-13, 0)))
    return order[np.sort(np.minimum.reduceat(ranking, starts))[:limit]]


@saved_as("kernels")
@dataclass(frozen=True)
class AnchorVoters(Kernel, RuleVoters):
    encoding: Encoding

    @property
    def n_columns(self) -> int:
        return int(self.anchors.shape[0]) + 1

    def votes(self, X: Table, rows: Array | None = None, n_jobs: int | None = None) -> KernelVotes:
        return self.recall(self.encoding.transform(take_rows(X, rows)))

    def keep(self, votes: KernelVotes) -> Table:
        return votes.inputs

    def recall(self, kept: Table) -> KernelVotes:
        return KernelVotes(kept, self, np.arange(self.n_columns))

    def penalty(self) -> tuple[Array, Array]:
        # In proportion to their number, so that more anchors refine the vote without freeing it.
        weights = np.full(self.n_columns, (self.n_columns - 1) / 1e4)
        weights[0] = 0
        return weights, np.append(-1, np.zeros(self.n_columns - 1, dtype=np.intp))

    def condition(self, column: int) -> str:
        return f"like anchor {column - 1}"
