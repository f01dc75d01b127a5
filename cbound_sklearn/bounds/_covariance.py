"""How the variance of a two-class vote follows from the covariances of its voters."""

import numpy as np
from numpy.typing import ArrayLike

from ._checks import Floats, check_distribution, check_votes
from ._parameters import documented


@documented
def error_covariances(
    votes: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> Floats:
    """Return the covariances of the voters' errors (1 - y·h(x))/2 on the given rows.

    By Equation 6 of Lacasse et al., Var W = Qᵀ·cov·Q for every Q.

    Returns
    -------
    ndarray of shape (n_voters, n_voters)
        The covariances of the rows taken as a distribution, without Bessel's correction.
    """
    outputs, labels = check_votes(votes, y)
    rows = check_distribution("sample_weight", sample_weight, len(labels))
    errors = (1 - labels[:, None] * outputs) / 2
    scaled = (errors - rows @ errors) * np.sqrt(rows)[:, None]
    return scaled.T @ scaled


@documented
def variance_bound_from_errors(
    votes: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Bound Var W by ¼·Σ Q(h)² + Σ_{h ≠ h′} Q(h)Q(h′)·cov_err(h, h′).

    This is Proposition 3 of Lacasse et al. Its covariances are those of the *errors*, and it holds
    for every distribution. It describes the given rows and has no confidence level.

    Returns
    -------
    float
        An upper bound on Var W.
    """
    outputs, labels = check_votes(votes, y)
    posterior = check_distribution("weights", weights, outputs.shape[1])
    rows = check_distribution("sample_weight", sample_weight, len(labels))
    # An error is (1 - y·h)/2, so its covariances are a quarter of those of y·h.
    return _with_unit_variances(labels[:, None] * outputs, posterior, rows) / 4


@documented
def margin_variance_bound_from_outputs(
    votes: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Bound Var M by Σ Q(h)² + Σ_{h ≠ h′} Q(h)Q(h′)·cov(h, h′), where that is true.

    This is Proposition 3 of the erratum by Vignault et al. Its covariances are those of the
    *outputs*, and it needs y·h(x) > 0 for every voter and row of positive weight. That also
    rules out label noise, the erratum's other condition, because y is then the sign of h(x).

    Returns
    -------
    float
        An upper bound on Var M = 4·Var W on the given rows.

    Raises
    ------
    ValueError
        If a voter does not lean toward the right label on some row.
    """
    outputs, labels = check_votes(votes, y)
    posterior = check_distribution("weights", weights, outputs.shape[1])
    rows = check_distribution("sample_weight", sample_weight, len(labels))
    offending = (labels[:, None] * outputs <= 0) & (rows > 0)[:, None] & (posterior > 0)
    if offending.any():
        row, voter = np.argwhere(offending)[0]
        raise ValueError(
            "Covariances of outputs bound the margin's variance only if every voter leans toward "
            f"the right label on every row, and voter {voter} does not on row {row}. "
            "variance_bound_from_errors has no such condition."
        )
    return _with_unit_variances(outputs, posterior, rows)


def _with_unit_variances(columns: Floats, posterior: Floats, rows: Floats) -> float:
    """Return Qᵀ·cov·Q with 1 on the diagonal of cov, without forming that matrix."""
    centred = columns - rows @ columns
    headroom = np.maximum(1 - rows @ centred**2, 0.0)
    return float(rows @ (centred @ posterior) ** 2 + posterior**2 @ headroom)
