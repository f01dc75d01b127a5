"""Kernel voters: each says how alike a row is to one anchor row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances
from sklearn.utils.extmath import row_norms

from .._data._frames import take_rows
from .._data._schema import Schema
from .._linear._matrices import targets
from .._utils._arrays import Array, Positions, Table
from .._utils._checks import is_number, is_one_of, require, require_integer, require_option
from .._utils._saving import saved_as
from ._encoding import Encoding
from ._family import Family, FamilyFit, PriorRows, RuleVoters, Traits
from ._kernel_tuning import Scaling, best_gamma
from ._kernel_votes import Kernel, KernelVotes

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
        if gamma == "scale":
            gamma = _scaled_gamma(voters, X, rows)
        elif gamma == "tuned":
            gamma = _tuned_gamma(voters, X, rows)
        return FamilyFit(replace(voters, gamma=float(gamma)))


def _scaled_gamma(kernel: Kernel, X: Table, rows: PriorRows) -> float:
    shares = np.ones(X.shape[0]) if rows.weights is None else rows.weights
    mean = np.average(np.asarray(X.sum(axis=1)).ravel(), weights=shares) / X.shape[1]
    square = np.average(row_norms(X, squared=True), weights=shares) / X.shape[1]
    if square - mean**2 > 1e-14 * square:
        variance = square - mean**2
    else:
        variance = 1.0
    spread = variance**0.5 if kernel.kernel == "laplacian" else variance
    return float(1 / (X.shape[1] * spread))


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

    def similarities(gamma: float) -> Array:
        return np.clip(replace(kernel, gamma=gamma).similarities(X, anchors), -1, 1)

    return best_gamma(
        similarities,
        unit=1 / spread,
        targets=targets(rows.labels[some], len(rows.classes)),
        weights=weights[some] / weights[some].mean(),
    )


def _distinct_rows(X: Table, limit: int, seed: int) -> Array:
    """Draw rows with different values, which a random projection tells apart."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(X.shape[0])
    keys = (X @ rng.standard_normal(X.shape[1]))[order]
    ranking = np.argsort(keys)
    ranked = keys[ranking]
    is_repeat = np.isclose(ranked[1:], ranked[:-1], rtol=1e-13, atol=0)
    starts = np.flatnonzero(np.append(True, ~is_repeat))
    first_copies = np.minimum.reduceat(ranking, starts)
    return order[np.sort(first_copies)[:limit]]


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
