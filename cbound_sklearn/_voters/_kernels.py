"""Kernel voters: each says how alike a row is to one anchor row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.extmath import row_norms

from .._data._frames import is_sparse, stack_rows, take_rows
from .._data._schema import Schema
from .._linear._matrices import BlockVotes, targets
from .._utils._arrays import Array, PerRow, Positions, Table, require_memory, row_chunks
from .._utils._checks import is_number, is_one_of, require, require_integer, require_option
from .._utils._saving import saved_as
from ._encoding import Encoding
from ._family import Family, FamilyFit, PriorRows, RuleVoters, Traits

# --- The matrix of a kernel between rows and anchors, after one constant column.

_KEPT_ENTRIES = 1 << 24


@dataclass(frozen=True)
class Kernel:
    anchors: Table
    kernel: str | Callable[[Any, Any], Array]
    gamma: float
    degree: int

    def similarities(self, X: Table, anchors: Table) -> Array:
        """Return the kernel with some of the anchors, scaled to lie in or near [-1, 1]."""
        if callable(self.kernel):
            values: Any = self.kernel(X, anchors)
            return np.asarray(values.toarray() if is_sparse(values) else values)
        options = {
            "gamma": self.gamma,
            "degree": self.degree,
            "coef0": float(self.kernel == "poly"),
        }
        values = pairwise_kernels(X, anchors, self.kernel, filter_params=True, **options)
        if self.kernel in ("rbf", "laplacian"):
            return np.asarray(2 * values - 1)
        if self.kernel == "poly":
            x = self.gamma * row_norms(X, squared=True) + 1
            a = self.gamma * row_norms(anchors, squared=True) + 1
            values /= np.outer(x, a) ** (self.degree / 2)
        elif self.kernel == "linear":
            values /= row_norms(self.anchors, squared=True).max() or 1.0
        return np.asarray(values)


class KernelVotes(BlockVotes):
    """Entries are computed again on each pass, unless they are few enough to keep."""

    def __init__(self, inputs: Table, kernel: Kernel, columns: Positions) -> None:
        self.inputs = inputs
        self.kernel = kernel
        self.columns = columns
        self.n_rows = inputs.shape[0]
        self.n_columns = len(columns)

    def _block(self, rows: slice) -> Array:
        if self.n_rows * self.n_columns <= _KEPT_ENTRIES:
            return self._whole[rows]
        return self._computed(self.inputs[rows])

    @cached_property
    def _whole(self) -> Array:
        return self._computed(self.inputs)

    def _computed(self, X: Table) -> Array:
        block = np.ones((X.shape[0], self.n_columns))
        anchors = self.kernel.anchors[self.columns[self.columns > 0] - 1]
        for rows in row_chunks(X.shape[0], 1024) if X.shape[0] and anchors.shape[0] else []:
            values = self.kernel.similarities(X[rows].astype(np.float64), anchors)
            if np.isnan(values).any():
                raise ValueError("The kernel gave NaN: scale the features, or check the kernel.")
            np.clip(values, -1, 1, out=block[rows, -anchors.shape[0] :])
        return block

    def take(self, rows: Positions | slice) -> Self:
        return type(self)(self.inputs[rows], self.kernel, self.columns)

    def select(self, columns: Positions) -> Self:
        return type(self)(self.inputs, self.kernel, self.columns[columns])

    def stack(self, others: Sequence[Self]) -> Self:
        inputs = stack_rows([part.inputs for part in (self, *others)])
        return type(self)(inputs, self.kernel, self.columns)


# --- For `gamma="tuned"`: put the columns on one scale, and pick the kernel's width.

# No value ends further than this many standard deviations from the mean.
_REACH = 3.0
# Widths are tried in steps of this factor, from the first and at most so many steps away.
_FIRST_GAMMA = 0.6
_GAMMA_STEP = 3.0
_MOST_TUNING_STEPS = 4
_TUNING_RIDGES = np.geomspace(1e-3, 1e3, 13)


@saved_as("scaling")
@dataclass(frozen=True)
class Scaling:
    """Standardise, and soften outliers by z/√(1 + (z/3)²).

    A column of two values is divided by its range, or a rare category would be far from everything.
    Sparse columns are not centred.
    """

    centres: Array
    scales: Array

    @classmethod
    def fit(cls, X: Table, weights: PerRow | None) -> Self:
        shares = np.ones(X.shape[0]) if weights is None else weights
        shares = shares / shares.sum()
        if is_sparse(X):
            X = sparse.csr_array(X)
            sizes = abs(X).max(axis=0).toarray().ravel()
            return cls(np.zeros(X.shape[1]), np.where(sizes > 0, sizes, 1.0))
        if not np.isfinite(X).all():
            X = np.where(np.isinf(X), 0.0, X)
        low = X.min(axis=0)
        high = X.max(axis=0)
        # In units of the range, so that no square overflows.
        ranges = np.where(high > low, high / 2 - low / 2, 0.5)
        within = (X / 2 - low / 2) / ranges
        means = np.einsum("i,ij->j", shares, within)
        deviations = np.sqrt(np.einsum("i,ij->j", shares, np.square(within - means)))
        is_binary = ((low == X) | (high == X)).all(axis=0) | (deviations < 1e-9)
        return cls(
            low + ranges * means + ranges * means, ranges * np.where(is_binary, 2, 2 * deviations)
        )

    def transform(self, X: Table) -> Table:
        if is_sparse(X) and not self.centres.any():
            X = sparse.csr_array(X, dtype=np.float64, copy=True)
            X.data = _softened(X.data, self.scales[X.indices])
            return X
        if is_sparse(X):
            what = f"{X.shape[0]:,} sparse rows, centred as the dense rows in fit were,"
            require_memory(24.0 * X.shape[0] * X.shape[1], what, "Pass fewer rows at a time.")
            X = X.toarray()
        return _softened(X - self.centres, self.scales)


def _softened(values: Array, scales: Array) -> Array:
    with np.errstate(over="ignore"):
        z = np.clip(values / scales, -1e100, 1e100)
    return np.asarray(z / np.sqrt(1 + np.square(z / _REACH)))


def best_gamma(
    similarities: Callable[[float], Array], unit: float, targets: Array, weights: PerRow
) -> float:
    """Walk from a usual multiple of `unit` while the leave-one-out loss falls."""

    def gamma(step: float) -> float:
        return float(unit * _FIRST_GAMMA * _GAMMA_STEP**step)

    @cache
    def loss(step: int) -> float:
        return left_out_losses(similarities(gamma(step)), targets, weights).min()

    best = 0
    for direction in (1, -1):
        # The margin keeps rounding from choosing among widths that are as good as each other.
        while abs(best) < _MOST_TUNING_STEPS and loss(best + direction) < loss(best) * (1 - 1e-3):
            best += direction
    return gamma(best)


def left_out_losses(features: Array, targets: Array, weights: PerRow) -> Array:
    """Return, for each ridge, the exact mean squared loss of rows left out of a regression."""
    shares = weights / weights.sum()
    roots = np.sqrt(weights)[:, None]
    design = roots * (features - shares @ features)
    wanted = roots * (targets - shares @ targets)
    values, vectors = np.linalg.eigh(design.T @ design)
    design = design @ vectors
    gains = 1 / (np.maximum(values, 0)[:, None] + _TUNING_RIDGES)
    leverages = shares[:, None] + np.square(design) @ gains
    coefs = gains[:, :, None] * (design.T @ wanted)[:, None]
    fitted = (design @ coefs.reshape(len(coefs), -1)).reshape(len(design), len(_TUNING_RIDGES), -1)
    squares = np.square(wanted[:, None] - fitted).sum(axis=2)
    return np.asarray((squares / np.maximum(1 - leverages, 1e-9) ** 2).sum(axis=0) / weights.sum())


_KERNEL_NAMES = ("rbf", "laplacian", "poly", "linear", "cosine", "sigmoid")
_KERNELS_WITH_GAMMA = ("rbf", "laplacian", "poly", "sigmoid")
# More would hardly move the choice of a width, and each trial costs rows × anchors².
_TUNING_ROWS = 2000
_TUNING_ANCHORS = 400


class KernelVoters(BaseEstimator):
    """Voters that each measure a row's similarity to one training row, its anchor.

    Every voter comes with its complement, and there is one constant voter. Categories are one-hot
    encoded and missing values are filled. Use ``gamma="tuned"``, or else scale the features first,
    with ``voters=make_pipeline(StandardScaler(), KernelVoters())``, which keeps the certificate
    valid.

    Parameters
    ----------
    kernel : {"rbf", "laplacian", "poly", "linear", "cosine", "sigmoid"} or callable, default="rbf"
        Each is brought into [-1, 1]. "rbf" and "laplacian" vote 2k - 1; "poly" votes
        k(x, a)/√(k(x, x)·k(a, a)); "linear" is divided by the largest squared norm of an anchor
        and clipped. A callable takes two matrices, returns their kernel matrix, and is clipped.
    gamma : "scale", "tuned" or float, default="scale"
        The kernel's coefficient. "scale" is 1/(n_features·X.var()), as in `SVC`; for
        "laplacian" it is 1/(n_features·X.std()). "tuned" standardises the features, softens their
        outliers, and picks the coefficient with the least leave-one-out loss on the prior rows.
    n_anchors : int, default=1000
        The most anchors, drawn at random from the distinct prior rows. The model keeps them.
    degree : int, default=3
        The degree of "poly", which is (gamma·⟨x, a⟩ + 1)^degree.

    Examples
    --------
    >>> from cbound_sklearn import CBoundMajorityVote, KernelVoters
    >>> model = CBoundMajorityVote(KernelVoters(gamma="tuned"))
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
    is_built_in = True

    @classmethod
    def of(cls, voters: Any, **_: Any) -> Family | None:
        return cls(voters) if isinstance(voters, KernelVoters) else None

    def fit(self, rows: PriorRows) -> FamilyFit:
        kernel = self.settings.kernel
        gamma = self.settings.gamma
        if not callable(kernel):
            require_option("kernel", kernel, _KERNEL_NAMES)
        is_valid = is_one_of(gamma, ["scale", "tuned"]) or (is_number(gamma) and float(gamma) > 0)
        require(is_valid, "gamma", gamma, "'scale', 'tuned' or a positive number")
        require_integer("n_anchors", self.settings.n_anchors, 1)
        require_integer("degree", self.settings.degree, 1)

        encoding = Encoding.fit(rows, fill_missing=True)
        scaling = None
        encoding = replace(encoding, takes_infinity=gamma == "tuned")
        X = encoding.transform(rows.X).astype(np.float64)
        if gamma == "tuned":
            scaling = Scaling.fit(X, rows.weights)
            X = scaling.transform(X)
        anchors = X[_distinct_rows(X, self.settings.n_anchors, rows.seed)]
        voters = AnchorVoters(
            anchors=anchors,
            kernel=kernel,
            gamma=1.0,
            degree=self.settings.degree,
            encoding=encoding,
            scaling=scaling,
        )
        if isinstance(gamma, str):
            gamma = (_scaled_gamma if scaling is None else _tuned_gamma)(voters, X, rows)
        return FamilyFit(replace(voters, gamma=float(gamma)))


def _scaled_gamma(kernel: Kernel, X: Table, rows: PriorRows) -> float:
    shares = np.ones(X.shape[0]) if rows.weights is None else rows.weights
    mean = np.average(np.asarray(X.sum(axis=1)).ravel(), weights=shares) / X.shape[1]
    square = np.average(row_norms(X, squared=True), weights=shares) / X.shape[1]
    if square - mean**2 > 1e-14 * square:
        variance = square - mean**2
    else:
        variance = 1.0
    return float(1 / (X.shape[1] * (variance**0.5 if kernel.kernel == "laplacian" else variance)))


def _tuned_gamma(kernel: Kernel, X: Table, rows: PriorRows) -> float:
    weights = np.ones(X.shape[0]) if rows.weights is None else rows.weights
    some = np.random.default_rng(rows.seed).permutation(X.shape[0])
    some = some[weights[some] > 0][:_TUNING_ROWS]
    X = X[some]
    anchors = kernel.anchors[:_TUNING_ANCHORS]
    metric = "manhattan" if kernel.kernel == "laplacian" else "euclidean"
    distances = pairwise_distances(X[:200], anchors[:200], metric=metric)
    spread = float(np.mean(distances if metric == "manhattan" else distances**2 / 2))
    if kernel.kernel not in _KERNELS_WITH_GAMMA or len(some) < 3 or spread < 1e-12:
        return 1.0
    return best_gamma(
        lambda gamma: np.clip(replace(kernel, gamma=gamma).similarities(X, anchors), -1, 1),
        1 / spread,
        targets(rows.labels[some], len(rows.classes)),
        weights[some] / weights[some].mean(),
    )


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
    scaling: Scaling | None = None

    @property
    def n_columns(self) -> int:
        return int(self.anchors.shape[0]) + 1

    @property
    def schema(self) -> Schema:
        return self.encoding.schema

    def votes(
        self, X: Table, rows: Positions | None = None, n_jobs: int | None = None
    ) -> KernelVotes:
        X = self.encoding.transform(take_rows(X, rows))
        return self.recall(X if self.scaling is None else self.scaling.transform(X))

    def keep(self, votes: KernelVotes) -> Table:
        return votes.inputs

    def recall(self, kept: Table) -> KernelVotes:
        return KernelVotes(kept, self, np.arange(self.n_columns))

    def penalty(self) -> tuple[Array, Array]:
        # In proportion to their number, so that more anchors refine the vote without freeing it.
        weights = np.full(self.n_columns, (self.n_columns - 1) / 1e4)
        weights[0] = 0
        return weights, np.append(-1, np.zeros(self.n_columns - 1, dtype=np.intp))

    def kind(self) -> str:
        return "KernelVoters"

    def condition(self, column: int) -> str:
        return f"like anchor {column - 1}"
