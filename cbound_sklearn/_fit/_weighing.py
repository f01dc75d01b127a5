"""From votes to a frozen vote: minimise the objective, fit the slope, and round to points."""

from dataclasses import dataclass, field, replace

import numpy as np

from .._data._splitting import unit_shares
from .._linear._layout import Layout
from .._linear._matrices import require_scores
from .._linear._pilot import WarmStart
from .._linear._rows import SAMPLE_ROWS, Rows
from .._utils._arrays import PerClass, PerRow, Positions
from .._utils._memory import require_memory
from .._voters._family import Voters
from ._objectives import Posterior, WeighingProblem
from ._papers._out_of_bag import OutOfBag
from ._plan import Plan, Proof
from ._slope import fit_prior_slope, fit_slope
from ._vote import FittedVote
from ._vote_statistics import empirical_statistics
from ._whole_points import in_whole_points

# About so many arrays of scores, or of weights, are alive at the peak of a fit.
_VOTE_COPIES_IN_MEMORY = 7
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

    @property
    def shortfall(self) -> float:
        return self.posterior.solution.shortfall


def weigh_voters(plan: Plan, votes: Votes) -> WeighedVote:
    problem = _weighing_problem(plan, votes)
    proof = plan.proof(problem.layout.n_voters)
    posterior = plan.weigh(problem)
    q = posterior.q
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
    return WeighedVote(vote, votes, problem, posterior, proof)


def _weighing_problem(plan: Plan, votes: Votes) -> WeighingProblem:
    """Leave out whatever the plan hides from Q or from a prior, so that neither can read it."""
    voters = votes.voters
    groups = votes.bound_groups
    layout = Layout(voters.n_columns, len(votes.classes), plan.signed, voters.directions())
    n_rows = 0 if votes.bound_rows is None else len(votes.bound_rows)
    n_scored = n_rows + min(len(votes.prior_rows or ()), SAMPLE_ROWS)
    require_scores(n_scored, layout.n_classes, _VOTE_COPIES_IN_MEMORY)
    require_memory(
        8.0 * _VOTE_COPIES_IN_MEMORY * layout.n_voters,
        f"The weights of {layout.n_voters:,} voters for {layout.n_classes:,} classes",
        "Lower n_thresholds, drop columns, or merge rare classes.",
    )
    bound_rows = votes.bound_rows if plan.weighs_on_bound_rows else None
    if layout.signed:
        prior = np.full(layout.n_voters, 1 / layout.n_voters)
    else:
        prior = voters.own_weights()
    return WeighingProblem(
        plan.settings,
        layout,
        prior,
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
