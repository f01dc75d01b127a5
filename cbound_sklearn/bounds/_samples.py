"""Which rows stand behind each of a vote's statistics, and which bounds they allow."""

from ._checks import check_count, check_range
from ._statistics import VoteStatistics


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
