"""The few numbers about a vote from which its C-bound and most PAC-Bayes bounds follow."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ._c_bound import c_bound_from_gaps, largest_disagreement
from ._checks import TOLERANCE, check_count, check_distribution, check_range, check_votes


# The constructor is written out so that a field can be optional going in and a float coming out.
@dataclass(frozen=True, kw_only=True, init=False)
class VoteStatistics:
    """The first two moments of a weighted vote on some rows.

    W is the weight that the vote v(x) gives to wrong classes, K the number of classes and
    κ = (K - 1)/K. Every parameter is also an attribute, with derived values filled in, and
    ``VoteStatistics(**dataclasses.asdict(stats)) == stats``.

    Parameters
    ----------
    gibbs_risk : float
        r = E W, the risk of one voter drawn from Q.
    disagreement : float
        d = 1 - E ‖v‖², the chance that two voters drawn from Q differ.
    n_samples : int
        The number of rows. With none, every bound is 1.
    joint_error : float, default=None
        e = E W², the chance that two voters are both wrong. Required for K > 2 and out of bag;
        otherwise r - d/2.
    joint_success : float, default=None
        s = E (1 - W)², the chance that both are right. Required out of bag; otherwise 1 - 2r + e.
    n_classes : int, default=2
        K.
    n_pair_samples : int, default=None
        Set it for out-of-bag statistics. Then r averages each voter over at least `n_samples`
        rows of its own, and d, e, s and `brier_loss` average each pair over at least
        `n_pair_samples`. They need to agree with one another, but not with r.
    brier_loss : float, default=None
        Half the vote's Brier score: r - d/2, or (1 + e - s - d)/2 out of bag.
    risk_gap, disagreement_gap : float, default=None
        κ - r and κ - d. Give them when they are known to more digits than the subtraction would
        leave: the C-bound is a quotient of the two, and both can be tiny.

    Raises
    ------
    ValueError
        If no vote could have these values, beyond a rounding error of 1e-9.

    Examples
    --------
    >>> stats = VoteStatistics(gibbs_risk=0.2, disagreement=0.3, n_samples=1000)
    >>> round(stats.joint_error, 3), round(stats.c_bound, 3)
    (0.05, 0.1)
    """

    gibbs_risk: float
    disagreement: float
    n_samples: int
    joint_error: float
    joint_success: float
    n_classes: int
    n_pair_samples: int | None
    brier_loss: float
    risk_gap: float
    disagreement_gap: float

    def __init__(
        self,
        *,
        gibbs_risk: float,
        disagreement: float,
        n_samples: int,
        joint_error: float | None = None,
        joint_success: float | None = None,
        n_classes: int = 2,
        n_pair_samples: int | None = None,
        brier_loss: float | None = None,
        risk_gap: float | None = None,
        disagreement_gap: float | None = None,
    ) -> None:
        n_classes = check_count("n_classes", n_classes, 2)
        r = check_range("gibbs_risk", gibbs_risk)
        d = check_range("disagreement", disagreement)
        if n_pair_samples is None:
            e, s, b = _on_common_rows(
                r=r, d=d, e=joint_error, s=joint_success, b=brier_loss, n_classes=n_classes
            )
        else:
            n_pair_samples = check_count("n_pair_samples", n_pair_samples)
            e, s, b = _out_of_bag(
                d=d,
                e=joint_error,
                s=joint_success,
                b=brier_loss,
                n_classes=n_classes,
                n_rows=n_pair_samples,
            )
        kappa = 1 - 1 / n_classes
        vars(self).update(
            gibbs_risk=r,
            disagreement=d,
            n_samples=check_count("n_samples", n_samples),
            joint_error=e,
            joint_success=s,
            n_classes=n_classes,
            n_pair_samples=n_pair_samples,
            brier_loss=b,
            risk_gap=_given_or_implied("risk_gap", risk_gap, kappa - r, low=-1.0),
            disagreement_gap=_given_or_implied(
                "disagreement_gap", disagreement_gap, kappa - d, low=-1.0
            ),
        )

    @classmethod
    def from_votes(cls, votes: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Measure a two-class vote.

        Parameters
        ----------
        votes : array-like of shape (n_rows, n_voters)
            Each voter's output, in [-1, 1].
        y : array-like of shape (n_rows,)
            Labels in {-1, 1}.
        weights : array-like of shape (n_voters,), default=None
            Q, up to a factor. Uniform by default.

        Returns
        -------
        VoteStatistics
            The statistics of the vote on these rows.
        """
        outputs, labels = check_votes(votes, y)
        margins = labels * (outputs @ check_distribution("weights", weights, outputs.shape[1]))
        wrong = (1 - margins) / 2
        return cls(
            gibbs_risk=float(wrong.mean()),
            disagreement=float(np.mean(2 * wrong * (1 - wrong))),
            n_samples=len(labels),
            joint_error=float(np.mean(wrong**2)),
            risk_gap=float(margins.mean()) / 2,
            disagreement_gap=float(np.mean(margins**2)) / 2,
        )

    @property
    def variance(self) -> float:
        """Var W = e - r², at least 0."""
        if self.n_classes == 2 and self.n_pair_samples is None:
            return max(self.disagreement_gap / 2 - self.risk_gap**2, 0.0)
        return max(self.joint_error - self.gibbs_risk**2, 0.0)

    @property
    def c_bound(self) -> float:
        """C = 2[κ - (κ - r)²/(κ - d)], clipped to [0, 1]; 1 if r ≥ κ or d ≥ κ.

        It describes these rows and is not a guarantee about new ones.
        """
        value = c_bound_from_gaps(self.risk_gap, self.disagreement_gap, self.n_classes)
        return min(max(value, 0.0), 1.0)

    @property
    def margin_mean(self) -> float:
        """E M for M = 1 - 2W."""
        if self.n_classes == 2:
            return 2 * self.risk_gap
        return 1 - 2 * self.gibbs_risk

    @property
    def margin_second_moment(self) -> float:
        """E M² for M = 1 - 2W, at least 0."""
        if self.n_classes == 2:
            return max(2 * self.disagreement_gap, 0.0)
        return max(2 * (self.joint_error + self.joint_success) - 1, 0.0)


def _on_common_rows(
    r: float, d: float, e: float | None, s: float | None, b: float | None, n_classes: int
) -> tuple[float, float, float]:
    """Return the joint error, joint success and Brier loss of voters that share their rows."""
    _require_between("disagreement", d, 0.0, largest_disagreement(r, n_classes))
    b = _given_or_implied("brier_loss", b, r - d / 2)
    if n_classes == 2:
        e = _given_or_implied("joint_error", e, r - d / 2)
    elif e is None:
        raise ValueError("joint_error is required for more than two classes.")
    else:
        e = check_range("joint_error", e)
        # The Brier loss is e if the wrong weight always goes to one class, e/2κ if it is spread.
        most_joint_error = min(r, 2 * (1 - 1 / n_classes) * b)
        _require_between("joint_error", e, max(r**2, b), most_joint_error)
    return e, _given_or_implied("joint_success", s, 1 - 2 * r + e), b


def _out_of_bag(
    d: float, e: float | None, s: float | None, b: float | None, n_classes: int, n_rows: int
) -> tuple[float, float, float]:
    """Return the same three where each pair has its own rows, so that r says nothing of them."""
    if e is None or s is None:
        missing = "joint_error" if e is None else "joint_success"
        raise ValueError(f"{missing} is required for out-of-bag statistics (n_pair_samples).")
    e = check_range("joint_error", e)
    s = check_range("joint_success", s)
    if n_rows == 0:  # means over no rows are placeholders, and no bound reads them
        return e, s, e if b is None else check_range("brier_loss", b)
    _require_between("joint_success", s, 0.0, 1 - e)
    # A pair differs if exactly one is wrong and, with more classes, perhaps if both are.
    _require_between("disagreement", d, 1 - e - s, 1 - e - s if n_classes == 2 else 1 - s)
    return e, s, _given_or_implied("brier_loss", b, (1 + e - s - d) / 2)


def _require_between(name: str, value: float, low: float, high: float) -> None:
    if not low - TOLERANCE <= value <= high + TOLERANCE:
        allowed = f"{low:.10g}" if low == high else f"between {low:.10g} and {high:.10g}"
        raise ValueError(f"{name}={value!r} is impossible: the other fields make it {allowed}.")


def _given_or_implied(name: str, given: float | None, implied: float, low: float = 0.0) -> float:
    """Return the given value, which may carry more digits, if it matches the implied one."""
    implied = min(max(implied, low), 1.0)
    if given is None:
        return implied
    value = check_range(name, given, low)
    _require_between(name, value, implied, implied)
    return value


def voter_rows(stats: VoteStatistics) -> int:
    """Return the sample size of the Gibbs risk. If either size is 0, nothing is certified."""
    return 0 if stats.n_pair_samples == 0 else stats.n_samples


def pair_rows(stats: VoteStatistics) -> int:
    """Return the sample size of the pair quantities. If either size is 0, nothing is certified."""
    if stats.n_pair_samples is None or stats.n_samples == 0:
        return stats.n_samples
    return stats.n_pair_samples


def disagreement_sample(
    stats: VoteStatistics, unlabeled_disagreement: float | None, n_unlabeled: int | None
) -> tuple[float, int]:
    """Return the observed disagreement and its sample size, from unlabelled rows if given."""
    if unlabeled_disagreement is None and n_unlabeled is None:
        return stats.disagreement, pair_rows(stats)
    if unlabeled_disagreement is None or n_unlabeled is None:
        raise ValueError("Give unlabeled_disagreement and n_unlabeled together, or neither.")
    largest = 1 - 1 / stats.n_classes
    return (
        check_range("unlabeled_disagreement", unlabeled_disagreement, 0.0, largest),
        check_count("n_unlabeled", n_unlabeled),
    )


def require_common_rows(stats: VoteStatistics, name: str) -> None:
    """Refuse out-of-bag statistics."""
    if stats.n_pair_samples is not None:
        raise ValueError(
            f"{name} is stated for voters that are all measured on the same rows, and these "
            "statistics are out of bag (n_pair_samples is set). The bounds that apply are "
            "first_order, tandem, cctnd, germain1, germain2 and brier."
        )


def require_two_classes(stats: VoteStatistics, name: str) -> None:
    """Refuse statistics of more than two classes."""
    if stats.n_classes != 2:
        raise ValueError(
            f"{name} rests on gibbs_risk = joint_error + disagreement/2, which holds for two "
            f"classes only; got n_classes={stats.n_classes}."
        )
