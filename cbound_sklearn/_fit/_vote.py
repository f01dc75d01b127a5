"""The fitted vote: arrays, voters and evidence, with no training rows and no way to refit."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from .._certificates._certificate import Certificate
from .._certificates._named_bounds import Unlabeled
from .._certificates._provenance import Provenance
from .._certificates._record import Answers, Record
from .._certificates._samples import Sample
from .._data._frames import in_chunks
from .._data._labels import find_event
from .._linear._layout import Layout, to_fixed_point
from .._linear._matrices import FeatureMatrix, as_logits, losses, require_scores, winners
from .._linear._statistics import row_agreements
from .._tables._card import MOST_QUESTIONS
from .._tables._scale import Scale
from .._tables._terms import Tables
from .._utils._arrays import Array, Coef, PerClass, PerVoter, Scores, Table
from .._utils._memory import require_memory
from .._utils._saving import require_intact, saved_as
from .._voters._family import Scorer, Voters
from ..bounds._statistics import VoteStatistics

LOSS_DIGITS = 6
LEAST_LOSS = 1e-4
_PARTS_AT_ONCE = 1 << 21


@saved_as("vote")
@dataclass(frozen=True, kw_only=True)
class FittedVote:
    voters: Voters
    classes: PerClass
    signed: bool
    # Q and P.
    weights: PerVoter
    prior: PerVoter
    # The log-odds are the vote times this.
    slope: float
    scale: Scale | None = None
    # Of two classes: how much the class weights raised the log-odds of the second.
    class_shift: float = 0.0
    # What the weights minimise, and how that went on the rows that fitted them.
    objective: str
    alpha: float
    n_iter: int
    statistics: VoteStatistics
    # Those that any restatement of the certificate must repeat.
    notes: list[str]

    certificate: Certificate | None = None
    provenance: Provenance = field(default_factory=Provenance)
    # Of the bound rows, and then any others on which the certificate must hold.
    samples: list[Sample] = field(default_factory=list)
    # The vote that was fixed before the bound rows were seen, unless it is this very vote.
    pilot_coef: Coef | None = None
    # Set only if the bound rows shaped no weight. Nor did they shape this slope, which `slope`
    # cannot promise.
    prior_slope: float | None = None

    def check_loaded(self) -> None:
        require_intact(len(self.weights) == self.layout.n_voters, "its weights are miscounted")

    @property
    def record(self) -> Record | None:
        return self.samples[0].record if self.samples else None

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.voters.n_columns, len(self.classes), self.signed)

    @cached_property
    def coef(self) -> Coef:
        return self.layout.coefficients(self.weights)

    @cached_property
    def for_saving(self) -> "FittedVote":
        """The same vote, in which no one can look up the outcomes of a few rows."""
        return replace(self, voters=self.voters.blurred(self.coef))

    @cached_property
    def _scorer(self) -> Scorer:
        return self.voters.scorer(self.coef)

    def vote(self, X: Table, n_jobs: int | None = None) -> Scores:
        """Return E_Q h as one column for two classes, and v - 1/K for more."""
        require_scores(X.shape[0], len(self.classes) - 1, 2)
        return self.layout.centred(self._scorer(X, n_jobs))

    def outputs(self, X: Table, n_jobs: int | None) -> Array:
        """Return each voter's `decision`, with the voters on axis 1."""
        n_rows = X.shape[0]
        n_voters = len(self.weights)
        n_classes = len(self.classes)
        n_outputs = 1 if n_classes == 2 else n_classes
        require_memory(
            24.0 * n_rows * n_voters * n_outputs,
            f"The votes of {n_voters:,} voters on {n_rows:,} rows",
            "Ask for fewer rows at a time.",
        )
        matrix = self.voters.votes(X, None, n_jobs)
        if isinstance(matrix, FeatureMatrix):
            scores = matrix.to_array()[:, :, None]
        else:
            singles = (matrix.select(column) for column in np.arange(matrix.n_columns)[:, None])
            scores = np.stack([each.product(np.ones((1, 1))) for each in singles], axis=1)
        if self.signed:
            toward = self.layout.centred(np.eye(self.layout.shape[1]))
            scores = scores[:, :, :, None, None] * np.stack([toward, -toward], axis=1)
        outputs = self.decision(scores.reshape(n_rows * n_voters, -1))
        return outputs.reshape(n_rows, n_voters, *outputs.shape[1:])

    def tables(self) -> Tables | None:
        """Return them in the units of `decision`, with each feature's mean in the offset."""
        tables = self.voters.tables(self.coef)
        if tables is None:
            return None
        offset = np.ravel(self.decision(self.layout.centred(tables.offset[None])))
        return replace(tables, offset=offset, by_bin=self.layout.centred(tables.by_bin)).centred()

    @cached_property
    def _additive_tables(self) -> Tables:
        """They keep what explaining one row works out, for the next."""
        tables = self.voters.tables(self.coef)
        assert tables is not None
        return tables

    def derived_bins(self, X: Table, n_jobs: int | None) -> Array:
        return self._additive_tables.derived_bins(self.voters.after_steps(X), n_jobs)

    def _contributions(self, X: Table, n_jobs: int | None) -> Array:
        return self._additive_tables.contributions(self.voters.after_steps(X), n_jobs)

    def contributions(self, X: Table, n_jobs: int | None) -> Array:
        if self.scale:
            return self.parts_of_points(X, n_jobs)
        values = self.layout.centred(self._contributions(X, n_jobs))
        if values.shape[2] == 1:
            return values[:, :, 0]
        values[:, -1] = self.decision(values[:, -1])
        return values

    def parts_of_log_odds(self, X: Table, n_jobs: int | None) -> Array:
        """Return the contributions in the units whose softmax is `probabilities`."""
        parts = self.slope * self.layout.centred(self._contributions(X, n_jobs))
        parts[:, -1] -= self.undone_shift
        return np.asarray(parts[:, :, 0] if parts.shape[2] == 1 else parts)

    def parts_of_points(self, X: Table, n_jobs: int | None) -> Array:
        """Return the contributions in the units of the scorecard."""
        parts = self.slope * self.layout.centred(self._contributions(X, n_jobs))
        if self.scale:
            parts *= self.scale.per_log_odds
            parts[:, -1] += self.scale.undecided(self.class_shift)
        return np.asarray(parts[:, :, 0] if parts.shape[2] == 1 else parts)

    @cached_property
    def point(self) -> float | None:
        """What one whole point adds to the vote, if the vote was rounded to them."""
        tables = self.voters.tables(self.coef) if self.scale else None
        if not self.scale or tables is None or tables.depth > MOST_QUESTIONS:
            return None
        points_per_vote = self.scale.per_log_odds * self.slope
        return float(to_fixed_point(np.array(1 / points_per_vote)))

    def points(self, vote: Scores) -> Array:
        """Return the scorecard's total: the log-odds, unless there is a scale."""
        log_odds = self.slope * (vote[:, 0] if vote.shape[1] == 1 else vote)
        if not self.scale:
            return np.asarray(log_odds)
        total = self.scale.undecided(self.class_shift) + self.scale.per_log_odds * log_odds
        return np.asarray(np.rint(total).astype(np.int64) if self.point else total)

    def event(self, pos_label: Any, setting: str | None = None) -> int:
        """That of its scale comes first. The rest is as in `find_event`."""
        if self.scale:
            return self.scale.event
        return find_event(self.classes.tolist(), pos_label, setting)

    def reasons(self, X: Table, n: int, event: int, n_jobs: int | None) -> Array:
        """Name the features that push each row most toward the event."""
        tables = self._additive_tables
        all_names = tables.binning.schema.names
        names = np.array([all_names[j] for j in tables.used_columns.tolist()], dtype=object)
        points_per_vote = self.slope * (self.scale.per_log_odds if self.scale else 1)
        loss_per_vote = -points_per_vote if self.scale or not event else points_per_vote
        found = []
        for rows in in_chunks(self.voters.after_steps(X), _PARTS_AT_ONCE // len(names)):
            losses = loss_per_vote * tables.parts(rows, n_jobs)[:, :, 0]
            # Rounded, so that a tie goes to the first of the columns here as it does in SQL.
            found.append(_largest(losses.round(LOSS_DIGITS), names, n))
        return np.concatenate(found)

    def labels(self, vote: Scores) -> Array:
        return np.asarray(self.classes[winners(vote)])

    def decision(self, vote: Scores) -> Array:
        if vote.shape[1] == 1:
            return vote[:, 0]
        return vote + 1 / len(self.classes)

    def distribution(self, vote: Scores) -> Array:
        """Return v: the chance that a voter drawn from Q says each class."""
        return np.clip(as_logits(vote) + 1 / len(self.classes), 0, 1)

    @property
    def undone_shift(self) -> float:
        """A scale states true odds, and the probabilities follow it."""
        return self.class_shift if self.scale else 0.0

    def probabilities(self, vote: Scores) -> Array:
        if self.undone_shift:
            return np.asarray(softmax(as_logits(self.slope * vote - self.undone_shift), axis=1))
        if self.voters.is_calibrated:
            probabilities = self.distribution(vote)
        else:
            probabilities = softmax(self.slope * as_logits(vote), axis=1)
        # A lead too small to survive the softmax must still decide the argmax.
        best = winners(vote)
        lost = np.flatnonzero(probabilities.argmax(axis=1) != best)
        probabilities[lost, best[lost]] = np.nextafter(probabilities[lost].max(axis=1), 1)
        return np.asarray(probabilities)

    def log_probabilities(self, vote: Scores) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.probabilities(vote)))

    def _prior_chances(self, vote: Scores) -> Array:
        if self.voters.is_calibrated:
            return self.distribution(vote)
        logits = (self.prior_slope or self.slope) * as_logits(vote)
        return np.asarray(softmax(logits, axis=1))

    def calibrated(self, vote: Scores) -> Array:
        """Return the centred vote of voters that answer each class as its squared probability.

        The probabilities themselves would give the least C-bound. A bound from a sample divides
        its slack by the margin, and so is least for a sharper vote.
        """
        squares = np.square(self._prior_chances(vote))
        shares = squares / squares.sum(axis=1, keepdims=True)
        return np.asarray(np.diff(shares) if vote.shape[1] == 1 else shares - 1 / len(self.classes))

    def answers(self, vote: Scores) -> Answers:
        shares = self._prior_chances(vote)
        if len(self.classes) == 2:
            scores = shares[:, 1]
        else:
            scores = shares.max(axis=1)
        chances = self.probabilities(vote)
        return Answers(winners(vote), scores, chances, class_scores=chances)

    @property
    def has_unseen_probabilities(self) -> bool:
        """Say whether the bound rows have shaped neither its weights nor its slope."""
        is_unscaled = self.voters.is_calibrated and not self.undone_shift
        return self.prior_slope is not None and (is_unscaled or self.slope == self.prior_slope)

    def unlabeled(self, X: Table, n_jobs: int | None, *, calibrated: bool = False) -> Unlabeled:
        vote = self.vote(X, n_jobs)
        if calibrated:
            vote = self.calibrated(vote)
        kappa = 1 - 1 / len(self.classes)
        n_changed = 0
        if self.pilot_coef is not None:
            pilot = self.layout.centred(self.voters.scorer(self.pilot_coef)(X, n_jobs))
            n_changed = int(losses(vote, winners(pilot)).sum())
        disagreement = kappa - float(row_agreements(vote).mean())
        return Unlabeled(len(vote), max(disagreement, 0.0), n_changed)


def _largest(losses: Array, names: Array, n: int) -> Array:
    """Name the largest losses of each row, and then give None. It overwrites them."""
    found = np.full((len(losses), n), None)
    rows = np.arange(len(losses))
    for place in range(min(n, len(names))):
        worst = losses.argmax(axis=1)
        is_lost = losses[rows, worst] > LEAST_LOSS
        found[is_lost, place] = names[worst[is_lost]]
        losses[rows, worst] = -np.inf
    return found
