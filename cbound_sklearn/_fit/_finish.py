"""The end of every fit, in memory or not: learn Q from vote matrices, then certify it."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._certificates import _statement as statement
from .._certificates import _wording as wording
from .._certificates._evidence import Evidence
from .._certificates._gather import margin_evidence, mean_loss, vote_evidence
from .._matrices._layout import Layout, gap_sums, kl_divergence, statistics_from_sums
from .._matrices._matrix import losses
from .._matrices._out_of_bag import OutOfBag
from .._matrices._rows import Rows
from .._model._vote import FittedVote
from .._solvers._pilot import WarmStart
from .._utils._chunks import row_chunks
from .._utils._types import Array
from .._voters._protocol import Family, Voters
from ..bounds._statistics import VoteStatistics
from ._objectives._objectives import learn
from ._objectives._task import Posterior, WeighingProblem
from ._settings import Settings
from ._split import unit_shares


@dataclass(frozen=True)
class CastVotes:
    """The voters and their votes. See `WeighingProblem` for the fields that it shares."""

    voters: Voters
    classes: Array
    prior: Rows | None
    bound: Rows | None
    n_prior: int
    n_bound: int
    grouped: bool = False
    bound_groups: Array | None = None
    overflow: Rows | None = None
    out_of_bag: OutOfBag | None = None
    certify_out_of_bag: bool = False
    prior_is_seen: bool = False
    warm_start: WarmStart | None = None
    n_calls: int | None = None
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FinishedFit:
    vote: FittedVote
    warm_start: WarmStart | None
    shortfall: float

    def warn_if_unfinished(self) -> None:
        if self.shortfall:
            warnings.warn(
                f"The solver stopped at max_iter with a relative error of {self.shortfall:.2g}. "
                "Raise max_iter or tol. The certificate is valid for the weights as they are.",
                ConvergenceWarning,
                stacklevel=4,
            )


def conclude(
    settings: Settings,
    family: Family,
    given: CastVotes,
    stage: Callable[[str], None] = lambda name: None,
) -> FinishedFit:
    stage("weights")
    voters, n_classes = given.voters, len(given.classes)
    layout = Layout(
        voters.n_columns, n_classes, family.traits.signed or settings.objective == "mincq"
    )
    prior = np.full(layout.n_voters, 1 / layout.n_voters) if layout.signed else voters.own_weights()
    shares = None if given.bound is None else unit_shares(len(given.bound), given.bound_groups)
    # Under "holdout", learning is never handed the bound rows.
    shows_bound = settings.certification == "self" or given.prior is None
    task = WeighingProblem(
        settings,
        voters,
        layout,
        prior,
        given.prior,
        given.bound if shows_bound else None,
        shares,
        given.n_bound,
        given.n_prior,
        given.overflow,
        given.out_of_bag,
        given.prior_is_seen,
        given.warm_start,
    )
    learned = learn(task, ("features" if family.traits.signed else "members"))
    coef = layout.coefficients(learned.q)
    if given.out_of_bag is not None and not layout.signed:
        statistics = given.out_of_bag.statistics(learned.q)
    else:
        statistics = _empirical_statistics(learned.fitted_on, layout, coef)

    stage("certificate")
    if settings.certification == "holdout":
        prior = learned.q
    vote = FittedVote(
        voters,
        given.classes,
        layout.signed,
        learned.q,
        prior,
        learned.sharpness,
        learned.alpha,
        learned.solution.n_iter,
        statistics,
        prior_coef=_prior_coefficients(learned, layout),
        evidence=None,
        certificate=None,
        remarks=given.remarks,
    )
    if settings.certification is not None:
        evidence = _evidence(settings, given, learned, vote, shares)
        assumptions = [
            wording.GROUPS if given.grouped else wording.ROWS,
            wording.CLASSES,
            wording.WEIGHTS,
            *[wording.OUTSIDE_TRAINING] * family.traits.has_outside_training,
            *[wording.STREAM] * (given.n_calls is not None),
            *wording.UNWRAPPED,
        ]
        kind = "features" if family.traits.signed else "members"
        methods = statement.certificate_methods(evidence, settings.objective, kind, n_classes)
        certificate = statement.state(
            evidence, methods, settings.delta, assumptions, given.remarks, n_calls=given.n_calls
        )
        vote = replace(vote, evidence=evidence, certificate=certificate)
    return FinishedFit(vote, learned.warm_start, learned.solution.shortfall)


def _prior_coefficients(learned: Posterior, layout: Layout) -> Array | None:
    if learned.gaussian is None:
        return None
    whole = np.zeros(layout.shape)
    whole[slice(None) if learned.columns is None else learned.columns] = learned.gaussian.centre
    return layout.coefficients(layout.distribution(whole)) if whole.any() else whole


def _evidence(
    settings: Settings, given: CastVotes, learned: Posterior, vote: FittedVote, shares: Array | None
) -> Evidence:
    layout, rows = vote.layout, given.bound
    evidence: Evidence = {"grouped": given.grouped, "kl": kl_divergence(vote.weights, vote.prior)}
    if given.certify_out_of_bag:
        assert given.prior is not None
        rows, statistics = given.prior, vote.statistics
        error = mean_loss(rows.votes.product(vote.coef), rows.labels, unit_shares(len(rows), None))
        return evidence | {
            "n_samples": statistics.n_samples,
            "statistics": asdict(statistics),
            "error": error,
        }

    evidence["n_samples"] = given.n_bound
    if settings.certification == "holdout" or settings.objective == "prior":
        evidence["unseen"] = True
    if rows is None or shares is None:
        # Every bound is 1, but each name must still answer as it would with more rows.
        empty = statistics_from_sums(np.zeros(4), 0, layout.n_classes)
        unmeasured = {} if "unseen" in evidence else {"margin": {}, "prior_error": 1.0}
        return evidence | unmeasured | {"statistics": asdict(empty), "tail_means": []}

    evidence |= vote_evidence(rows, shares, given.n_bound, layout, vote.coef)
    if learned.code_length is not None:
        evidence["code_length"] = learned.code_length
    if learned.gaussian is not None and vote.prior_coef is not None:
        prior_vote = layout.centred(rows.votes.product(vote.prior_coef))
        evidence["prior_error"] = mean_loss(prior_vote, rows.labels, shares)
        coef = vote.coef
        if learned.columns is not None:
            rows, coef = rows.select(learned.columns), coef[learned.columns]
        prior_is_right = ~losses(prior_vote, rows.labels)
        evidence["margin"] = margin_evidence(rows, shares, learned.gaussian, coef, prior_is_right)
    return evidence


def _empirical_statistics(parts: list[Rows], layout: Layout, coef: Array) -> VoteStatistics:
    sums = np.asarray(sum(_gap_sums(part, layout, coef) for part in parts))
    if layout.n_classes > 2:
        # In a stream the last sum is an estimate, which must not contradict the exact ones.
        kappa, (gap, agreement) = 1 - 1 / layout.n_classes, sums[1:3] / sums[0]
        r, brier, rest = kappa - gap, (kappa + agreement) / 2 - gap, kappa**2 - 2 * kappa * gap
        sums[3] = sums[0] * (
            min(max(sums[3] / sums[0] + rest, r**2, brier), r, 2 * kappa * brier) - rest
        )
    return statistics_from_sums(sums, sum(map(len, parts)), layout.n_classes)


def _gap_sums(rows: Rows, layout: Layout, coef: Array) -> Array:
    """Use the moments if they suffice or are all there is, and a pass over the rows otherwise."""
    if layout.n_classes == 2 and rows.has_moments:
        agreement = (coef * rows.gram_product(coef)).sum() / 2
        return np.array([rows.total, (coef * rows.cross).sum() / 2, agreement, agreement / 2])
    chunks = (rows.take(some) for some in row_chunks(len(rows), 1 << 17))
    sums = np.asarray(
        sum(gap_sums(layout.centred(c.votes.product(coef)), c.labels, c.weights) for c in chunks)
    )
    if rows.summary is None:
        return sums
    centred = layout.centred(coef)
    agreement = (centred * rows.gram_product(centred)).sum()
    squared_gap = agreement * sums[3] / (sums[2] or 1.0)
    return np.array([rows.total, (centred * rows.cross).sum(), agreement, squared_gap])
