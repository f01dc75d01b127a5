"""What is kept of a vote on its reserved rows, beside the evidence for its claims."""

from dataclasses import replace

from .._certificates._claim import ReservedVote
from .._certificates._moments import MomentEvidence
from .._matrices._layout import gap_sums, statistics_from_sums
from .._model._record import Record
from .._model._vote import FittedVote
from .._utils import Array


def recorded(
    vote: FittedVote, reserved: ReservedVote, *, unseen: bool
) -> tuple[FittedVote, tuple[Array, Array]]:
    """Return the vote with its record, and the label and the prediction of each reserved row."""
    labels, answers = reserved.rows.labels, vote.answers(reserved.vote)
    record = Record.of(vote.classes, labels, answers, reserved.units, unseen=unseen)
    calibrated = None
    if unseen:
        sums = gap_sums(vote.calibrated(reserved.vote), labels, reserved.shares)
        statistics = statistics_from_sums(sums, reserved.n_samples, len(vote.classes))
        calibrated = MomentEvidence(*reserved.basics, statistics, 0.0)
    return replace(vote, record=record, calibrated_evidence=calibrated), (labels, answers.predicted)
