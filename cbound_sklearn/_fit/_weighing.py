"""From votes to a frozen vote: minimise the objective, fit the slope, and round to points."""

from dataclasses import dataclass, field, replace

import numpy as np

from .._data._splitting import unit_shares
from .._linear._calibration import fit_softmax, left_out_scores
from .._linear._layout import FRACTION_BITS, Layout
from .._linear._matrices import require_scores
from .._linear._pilot import WarmStart
from .._linear._ridge import Solution
from .._linear._rows import SAMPLE_ROWS, Rows, pool
from .._linear._statistics import gap_sums, statistics_from_sums
from .._tables._card import Scale
from .._utils._arrays import Array, Coef, PerClass, PerRow, Positions, require_memory, row_chunks
from .._voters._family import Voters
from ..bounds._statistics import VoteStatistics
from ._objectives import Posterior, WeighingProblem
from ._papers._occam import round_to_simplex_grid, stored_code_length
from ._papers._out_of_bag import OutOfBag
from ._plan import Plan, Proof
from ._vote import FittedVote

# About so many arrays of scores, or of weights, are alive at the peak of a fit.
_COPIES = 7
_LOSSES: dict[bool | None, str] = {False: "c_bound", True: "one_sided"}


@dataclass(frozen=True)
class Votes:
    """The voters, and their votes in place of X. Every driver ends in one."""

    voters: Voters
    classes: PerClass
    # None if there are no such rows, or if the plan has no use for them.
    prior_rows: Rows | None
    bound_rows: Rows | None
    notes: list[str] = field(default_factory=list)
    bound_groups: PerRow | None = None
    out_of_bag: OutOfBag | None = None
    # The voters were trained on the prior rows, and these are their plain votes there.
    in_sample: bool = False
    warm_start: WarmStart | None = None
    # As in `BoundRows`.
    forfeited: Positions | None = None
    # As in `Weighting`.
    class_shift: float = 0.0


@dataclass(frozen=True)
class WeighedVote:
    """A frozen vote with no certificate yet, and how it was found."""

    vote: FittedVote
    votes: Votes
    problem: WeighingProblem
    posterior: Posterior
    proof: Proof
    # For Occam's bound: -ln of the vote's share of δ.
    code_length: float

    @property
    def shortfall(self) -> float:
        return self.posterior.solution.shortfall


def weigh_voters(plan: Plan, votes: Votes) -> WeighedVote:
    problem = _weighing_problem(plan, votes)
    proof = plan.proof(problem.layout.n_voters)
    posterior = plan.objective.weigh(problem)
    q = posterior.q
    if proof.rounds:
        q, code_length = round_to_simplex_grid(q, problem.n_bound)
    coef = problem.layout.coefficients(q)

    slope = fit_slope(problem, votes.bound_rows, posterior, coef)
    prior_slope = None
    if proof.unseen and plan.certifies and problem.n_bound:
        prior_slope = fit_prior_slope(problem, posterior, coef, slope)

    scale = plan.settings.scale and plan.settings.scale.among(votes.classes)
    if scale:
        # The slope sets the points, and so may not have seen a holdout's bound rows.
        slope = prior_slope or slope
        card = in_whole_points(votes.voters, coef, slope, scale, votes.class_shift)
        if card:
            voters, coef, slope = card
            votes = _revoted(votes, voters)
            prior_slope = prior_slope and slope
            problem = _weighing_problem(plan, votes)
            posterior = replace(posterior, fitted_on=None)
            q = np.maximum(problem.layout.by_voter(coef), 0) if coef.any() else problem.prior
            coef = problem.layout.coefficients(q)

    if not proof.rounds:
        code_length = 0.0 if proof.unseen else stored_code_length(coef)
    layout = problem.layout
    losses = votes.voters.held_out_losses()
    if votes.out_of_bag is not None and not layout.signed:
        statistics = votes.out_of_bag.statistics(q)
    else:
        statistics = empirical_statistics(posterior.fitted_on or problem.parts, layout, coef)
    vote = FittedVote(
        voters=votes.voters,
        classes=votes.classes,
        signed=layout.signed,
        weights=q,
        prior=q if proof.unseen and plan.certifies else problem.prior,
        slope=slope,
        prior_slope=prior_slope,
        scale=scale,
        class_shift=votes.class_shift,
        objective=_LOSSES.get(posterior.is_one_sided, plan.objective.name),
        alpha=posterior.alpha,
        n_iter=posterior.solution.n_iter if losses is None else len(losses) - 1,
        statistics=statistics,
        notes=votes.notes,
    )
    return WeighedVote(vote, votes, problem, posterior, proof, code_length)


def _weighing_problem(plan: Plan, votes: Votes) -> WeighingProblem:
    """Leave out whatever the plan hides from Q or from a prior, so that neither can read it."""
    voters = votes.voters
    groups = votes.bound_groups
    layout = Layout(voters.n_columns, len(votes.classes), plan.signed, voters.directions())
    n_rows = 0 if votes.bound_rows is None else len(votes.bound_rows)
    n_scored = n_rows + min(len(votes.prior_rows or ()), SAMPLE_ROWS)
    require_scores(n_scored, layout.n_classes, _COPIES)
    require_memory(
        8.0 * _COPIES * layout.n_voters,
        f"The weights of {layout.n_voters:,} voters for {layout.n_classes:,} classes",
        "Lower n_thresholds, drop columns, or merge rare classes.",
    )
    bound_rows = votes.bound_rows if plan.weighs_on_bound_rows else None
    return WeighingProblem(
        plan.settings,
        layout,
        np.full(layout.n_voters, 1 / layout.n_voters) if layout.signed else voters.own_weights(),
        voters.penalty(),
        parts=[part for part in (votes.prior_rows, bound_rows) if part is not None],
        prior_rows=None if plan.has_no_prior_rows else votes.prior_rows,
        bound_rows=bound_rows,
        shares=unit_shares(n_rows, groups),
        n_bound=n_rows if groups is None else len(np.unique(groups)),
        out_of_bag=votes.out_of_bag,
        in_sample=votes.in_sample,
        warm_start=votes.warm_start,
        is_calibrated=voters.is_calibrated,
        own_slope=voters.own_slope(),
        constant=voters.constant(),
    )


# --- What is measured on the frozen vote and guarantees nothing: its slope and statistics.

# With no rows to fit it on. Too sharp a vote has a C-bound below four times its error, and too
# soft a one has none of any use.
_USUAL_SLOPE = 5.0


def fit_slope(
    problem: WeighingProblem, bound_rows: Rows | None, posterior: Posterior, coef: Coef
) -> float:
    """Fit the slope where the vote is nearest to out of sample. It changes no prediction."""
    layout = problem.layout
    parts = problem.parts
    degrees = posterior.solution.degrees
    if (problem.in_sample or posterior.memorised) and bound_rows is not None and bound_rows.total:
        parts = [bound_rows]
        if problem.bound_rows is None:
            degrees = 0.0
    elif posterior.slope:
        return posterior.slope
    elif problem.in_sample:
        degrees = max(degrees, min(layout.n_columns, 0.3 * parts[0].total))
    sample = pool([part.thinned(SAMPLE_ROWS) for part in parts], keep_rows=True)
    vote = layout.centred(sample.votes.product(coef))
    if problem.out_of_bag is not None:
        vote = vote / problem.out_of_bag.share
    weights = sample.row_weights[:, None]
    fit = (weights * vote * sample.targets).sum()
    size = (weights * vote**2).sum()
    if size < 1e-24 * sample.total:
        return 1.0
    # On the scale of the targets, the left-out formula applies and the prior on the slope is weak.
    stretch = max(fit / size, 0.1 * np.sqrt(sample.total / size))
    leverage = degrees / sum(part.total for part in problem.parts)
    scores = left_out_scores(sample, stretch * vote, leverage)
    slope, _ = fit_softmax(scores, sample.labels, sample.row_weights, with_offsets=False)
    return float(stretch * slope)


def fit_prior_slope(
    problem: WeighingProblem, posterior: Posterior, coef: Coef, slope: float
) -> float:
    """Return a slope that no bound row has shaped, for a Q that none has shaped."""
    if problem.bound_rows is None and not (problem.in_sample or posterior.memorised):
        return slope
    if problem.prior_rows is None or not problem.prior_rows.total:
        return _USUAL_SLOPE
    alone = replace(problem, parts=[problem.prior_rows], bound_rows=None)
    return fit_slope(alone, None, Posterior(posterior.q, Solution(posterior.q)), coef)


def empirical_statistics(parts: list[Rows], layout: Layout, coef: Coef) -> VoteStatistics:
    sums = np.asarray(sum(_gap_sums(p, layout, coef) for p in parts))
    if layout.n_classes > 2:
        # In a stream the last sum is an estimate, which must not contradict the exact ones.
        kappa = 1 - 1 / layout.n_classes
        gap, agreement = sums[1:3] / sums[0]
        r = kappa - gap
        brier = (kappa + agreement) / 2 - gap
        rest = kappa**2 - 2 * kappa * gap
        joint_error = min(max(sums[3] / sums[0] + rest, r**2, brier), r, 2 * kappa * brier)
        sums[3] = sums[0] * (joint_error - rest)
    return statistics_from_sums(sums, sum(map(len, parts)), layout.n_classes)


def _gap_sums(rows: Rows, layout: Layout, coef: Coef) -> Array:
    """Use the moments if they suffice or are all there is, and a pass over the rows otherwise."""
    reach = rows.votes.reach(coef)
    if layout.n_classes == 2 and rows.has_moments:
        coef = coef / reach
        agreement = (coef * rows.gram_product(coef)).sum() / 2
        return np.array([rows.total, (coef * rows.cross).sum() / 2, agreement, agreement / 2])
    spans = row_chunks(len(rows), 1 << 17)
    chunks = map(rows.take, spans) if len(spans) > 1 else [rows]
    votes = ((layout.centred(each.votes.product(coef)) / reach, each) for each in chunks)
    sums = np.asarray(sum(gap_sums(vote, each.labels, each.weights) for vote, each in votes))
    if rows.summary is None:
        return sums
    centred = layout.centred(coef / reach)
    agreement = (centred * rows.gram_product(centred)).sum()
    squared_gap = agreement * sums[3] / (sums[2] or 1.0)
    return np.array([rows.total, (centred * rows.cross).sum(), agreement, squared_gap])


# --- Round each line of a vote's scorecard to whole points, so that the card is the model.


def in_whole_points(
    voters: Voters, coef: Coef, slope: float, scale: Scale, class_shift: float
) -> tuple[Voters, Array, float] | None:
    """Return the voters, their coefficients and the slope; None if they make no card."""
    factor = abs(scale.per_log_odds)
    # A tied vote falls between two totals, and the constant voter takes up the difference.
    phase = (-np.sign(scale.per_log_odds) * scale.undecided(class_shift)) % 1
    found = voters.rounded(coef * slope * factor, phase)
    if found is None:
        return None
    voters, points = found
    # Half a point is exact in fixed point, so that equal totals are exactly equal votes.
    largest_unit = 1 / (np.abs(points).sum() or 1)
    n_double_steps = np.ldexp(largest_unit, FRACTION_BITS - 1) // 1
    unit = np.ldexp(n_double_steps, 1 - FRACTION_BITS)
    return voters, points * unit, float(1 / (factor * unit))


def _revoted(votes: Votes, rounded: Voters) -> Votes:
    """Return the votes of the rounded voters, which read the same bins."""
    if rounded is votes.voters:
        return votes

    def revoted(rows: Rows | None) -> Rows | None:
        if rows is None:
            return None
        return replace(rows, votes=rounded.recall(votes.voters.keep(rows.votes)))

    return replace(
        votes,
        voters=rounded,
        prior_rows=revoted(votes.prior_rows),
        bound_rows=revoted(votes.bound_rows),
    )
