"""A whole vote of stumps, trees or kernels as one member of a list."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from .._linear._layout import Layout
from .._linear._matrices import as_logits
from .._utils._arrays import Array, Scores, Table
from .._utils._saving import saved_as
from ._family import Family, InnerFit, PriorRows, Scorer, Voters, hold_out

# Up to here each member learns from every row, and says how it would vote had it left one out.
LEFT_OUT_ROWS = 100_000


class FittedMember(NamedTuple):
    """A fitted member, with its probabilities on some prior rows as if it had not seen them."""

    # The member and, if it predicts positions in an array of labels, that array.
    fitted: tuple[Any, Array | None]
    unseen_rows: Array
    unseen: Array


@saved_as("inner_vote")
@dataclass(frozen=True)
class InnerVote:
    voters: Voters
    coef: Array
    signed: bool
    slope: float
    classes_: Array

    @cached_property
    def _scorer(self) -> Scorer:
        return self.voters.scorer(self.coef)

    def predict_proba(self, X: Table) -> Array:
        layout = Layout(len(self.coef), len(self.classes_), self.signed)
        return _chances(self.slope * layout.centred(self._scorer(X, None)))


def _chances(logits: Scores) -> Array:
    return np.asarray(softmax(as_logits(logits), axis=1))


def fit_inner_votes(
    families: dict[str, Family], rows: PriorRows, rng: np.random.Generator
) -> dict[str, FittedMember]:
    """Each family can say how it would vote on rows that it had not seen, so it is fitted once.

    On very many rows their samples would hardly overlap, and leaving out one row tells nothing
    about a new group. Then the same rows are held out from all of them.
    """
    is_large = len(rows.labels) > LEFT_OUT_ROWS
    held = np.arange(0)
    if families and rows.cross_fit and (is_large or rows.groups is not None):
        kept, held = hold_out(rows, 1 / 10 if is_large else 1 / 4, rng)

    def fit(family: Family, some: PriorRows) -> tuple[InnerVote, InnerFit]:
        assert rows.fit_vote is not None
        seed = int(rng.integers(1 << 62))
        found = rows.fit_vote(family, replace(some, seed=seed, params={}))
        vote = InnerVote(found.voters, found.coef, found.signed, found.slope, rows.classes)
        return vote, found

    listed = {}
    for name, family in families.items():
        rows.say(f"fitting {name}")
        vote, found = fit(family, rows.part(kept) if len(held) else rows)
        if len(held):
            known = held
            unseen = vote.predict_proba(rows.source.part(held).copy())
            if not is_large:
                vote = fit(family, rows)[0]
        else:
            order = np.argsort(found.unseen_rows) if rows.cross_fit else np.arange(0)
            known = found.unseen_rows[order]
            unseen = _chances(found.unseen_logits[order])
        listed[name] = FittedMember((vote, None), known, unseen)
    return listed
