"""What a certificate pays for weights that were fitted on its own bound rows."""

from dataclasses import dataclass, replace
from typing import Any

from ..._certificates._named_bounds import BoundRows
from ..._data._splitting import unit_shares
from ..._linear._statistics import kl_divergence
from .._objectives import Posterior
from .._plan import Plan
from .._vote import FittedVote
from .._weighing import WeighedVote
from ._gaussian_prior import GaussianPrior, fit_gaussian_prior
from ._margins import measure_margins
from ._occam import stored_code_length


@dataclass(frozen=True)
class PricedPosterior(Posterior):
    """Weights whose fit has already found a part of their price."""

    gaussian: GaussianPrior | None = None
    # For Occam's bound: -ln of the vote's share of δ.
    code_length: float | None = None

    @classmethod
    def of(cls, posterior: Posterior, **price: Any) -> "PricedPosterior":
        return cls(**(vars(posterior) | price))


def pay_for_bound_rows(
    plan: Plan, weighed: WeighedVote, bound_rows: BoundRows
) -> tuple[FittedVote, BoundRows]:
    """Return the vote with its pilot, and the bound rows with how far they have moved it."""
    vote = weighed.vote
    problem = weighed.problem
    posterior = PricedPosterior.of(weighed.posterior)

    code_length = posterior.code_length
    if code_length is None:
        code_length = stored_code_length(vote.coef)
    kl = kl_divergence(vote.weights, vote.prior)
    bound_rows = replace(bound_rows, kl=kl, code_length=code_length)

    if plan.out_of_bag:
        rows = problem.parts[0]
        bound_rows = replace(
            bound_rows,
            rows=rows,
            shares=unit_shares(len(rows), None),
            n_samples=vote.statistics.n_samples,
            out_of_bag=vote.statistics,
        )
    elif problem.bound_rows is not None:
        prior = posterior.gaussian or fit_gaussian_prior(problem)
        vote = replace(vote, pilot_coef=prior.pilot_coefficients(vote.layout))
        bound_rows = replace(bound_rows, margins=measure_margins(bound_rows, prior))
    return vote, bound_rows
