"""The C-bound of known moments, and the results that frame it. Nothing here is estimated."""

import numpy as np
from numpy.typing import ArrayLike

from ._checks import Floats, check_array, check_count, check_distribution, check_range, check_votes

# A tie that was summed in floating point, in any order, lands this close on either side.
TIE_WIDTH = 1e-12


def cantelli(gibbs_risk: float, variance: float) -> float:
    """Return Var/(Var + (½ - r)²), or 1 where r ≥ ½ or the variance is impossible."""
    if gibbs_risk >= 0.5 or variance < 0:
        return 1.0
    return variance / (variance + (0.5 - gibbs_risk) ** 2)


def c_bound_from_gaps(risk_gap: float, disagreement_gap: float, n_classes: int) -> float:
    """Return C from κ - r and κ - d, unclipped: it is negative if no vote has both gaps."""
    if risk_gap <= 0 or disagreement_gap <= 0:
        return 1.0
    return 2 * (1 - 1 / n_classes - risk_gap * (risk_gap / disagreement_gap))


def largest_disagreement(gibbs_risk: float, n_classes: int) -> float:
    """Return the d of a vote whose wrong weight is constant and spread evenly over the classes."""
    return gibbs_risk * (2 - gibbs_risk * n_classes / (n_classes - 1))


def _clip(c_bound: float) -> float:
    # Inputs that passed their checks give a clearly negative C only when rounding has swallowed
    # the denominator. Nothing is known then.
    if c_bound < -1e-6:
        return 1.0
    return min(max(c_bound, 0.0), 1.0)


def c_bound_from_variance(gibbs_risk: float, variance: float) -> float:
    """Return C = Var W/(Var W + (½ - r)²), the first form of Theorem 2 of Lacasse et al.

    Parameters
    ----------
    gibbs_risk : float in [0, 1]
        r = E W, where W is the weight of the voters that are wrong on a row.
    variance : float in [0, r(1 - r)]
        Var W.

    Returns
    -------
    float
        A bound on P(W ≥ ½), and so on the vote's risk for any number of classes; 1 if r ≥ ½.
    """
    r = check_range("gibbs_risk", gibbs_risk)
    return cantelli(r, check_range("variance", variance, 0.0, r * (1 - r)))


def c_bound_from_margin(mean: float, second_moment: float) -> float:
    """Return C = 1 - (E M)²/E M², the second form of Theorem 2 of Lacasse et al.

    Parameters
    ----------
    mean : float in [-1, 1]
        E M, for the margin M = 1 - 2W.
    second_moment : float in [mean², 1]
        E M².

    Returns
    -------
    float
        A bound on P(M ≤ 0), and so on the vote's risk; 1 if E M ≤ 0.
    """
    mean = check_range("mean", mean, -1.0, 1.0)
    check_range("second_moment", second_moment, mean**2, 1.0)
    return _clip(c_bound_from_gaps(mean / 2, float(second_moment) / 2, 2))


def c_bound_from_disagreement(gibbs_risk: float, disagreement: float, n_classes: int = 2) -> float:
    """Return C = 2[κ - (κ - r)²/(κ - d)] with κ = (K - 1)/K.

    For two classes this is 1 - (1 - 2r)²/(1 - 2d): Theorem 2 of Lacasse et al. with their
    Equation 10.

    Parameters
    ----------
    gibbs_risk : float in [0, 1]
        r, the risk of one voter drawn from Q.
    disagreement : float in [0, 2r - r²/κ]
        d, the chance that two voters drawn from Q differ.
    n_classes : int, default=2
        K.

    Returns
    -------
    float
        A bound on the vote's risk, at most 1; 1 if r ≥ κ.
    """
    n_classes = check_count("n_classes", n_classes, 2)
    r = check_range("gibbs_risk", gibbs_risk)
    check_range("disagreement", disagreement, 0.0, largest_disagreement(r, n_classes))
    kappa = 1 - 1 / n_classes
    return _clip(c_bound_from_gaps(kappa - r, kappa - float(disagreement), n_classes))


def vote_risk_interval(
    wrong_weights: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> tuple[float, float]:
    """Return P(W > ½) and P(W ≥ ½), which enclose a two-class vote's risk on the given rows.

    This is Equation 4 of Lacasse et al., not a confidence interval. With more classes only the
    upper end holds, since the wrong weight may be split among several rivals.

    Parameters
    ----------
    wrong_weights : array-like of shape (n_rows,)
        W on each row, in [0, 1]. Values within 1e-12 of ½ are ties.
    sample_weight : array-like of shape (n_rows,), default=None
        The rows' probabilities, up to a factor.

    Returns
    -------
    low, high : float
        The risk if every tie is right, and if every tie is wrong.
    """
    wrong = check_array("wrong_weights", wrong_weights)
    rows = check_distribution("sample_weight", sample_weight, len(wrong))
    low = rows @ (wrong > 0.5 + TIE_WIDTH)
    high = rows @ (wrong >= 0.5 - TIE_WIDTH)
    return min(float(low), 1.0), min(float(high), 1.0)


def c_bound_floor(
    positive_probability: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return E Var(y|x) = E 4p(1 - p), the least true C-bound of any two-class vote.

    This is Proposition 4 of the erratum by Vignault et al. A vote proportional to E[y|x] reaches
    it. The C-bound measured on a sample can be lower, by overfitting.

    Parameters
    ----------
    positive_probability : float or array-like of shape (n_rows,)
        p = P(y = 1 | x) at each x.
    sample_weight : array-like of shape (n_rows,), default=None
        The probability of each x, up to a factor.

    Returns
    -------
    float
        The floor, in [0, 1].
    """
    p = check_array("positive_probability", np.atleast_1d(positive_probability))
    rows = check_distribution("sample_weight", sample_weight, len(p))
    return min(float(rows @ (4 * p * (1 - p))), 1.0)


def error_covariances(
    votes: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> Floats:
    """Return the covariances of the voters' errors (1 - y·h(x))/2 on the given rows.

    By Equation 6 of Lacasse et al., Var W = Qᵀ·cov·Q for every Q.

    Parameters
    ----------
    votes : array-like of shape (n_rows, n_voters)
        Each voter's output, in [-1, 1].
    y : array-like of shape (n_rows,)
        Labels in {-1, 1}.
    sample_weight : array-like of shape (n_rows,), default=None
        The rows' probabilities, up to a factor.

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

    Parameters
    ----------
    votes : array-like of shape (n_rows, n_voters)
        Each voter's output, in [-1, 1].
    y : array-like of shape (n_rows,)
        Labels in {-1, 1}.
    weights : array-like of shape (n_voters,), default=None
        Q, up to a factor. Uniform by default.
    sample_weight : array-like of shape (n_rows,), default=None
        The rows' probabilities, up to a factor.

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

    Parameters
    ----------
    votes : array-like of shape (n_rows, n_voters)
        Each voter's output, in [-1, 1].
    y : array-like of shape (n_rows,)
        Labels in {-1, 1}.
    weights : array-like of shape (n_voters,), default=None
        Q, up to a factor. Uniform by default.
    sample_weight : array-like of shape (n_rows,), default=None
        The rows' probabilities, up to a factor.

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
