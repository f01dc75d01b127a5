"""What every kind of voter provides, before fitting (`Family`) and after it (`Voters`)."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from inspect import signature
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.base import BaseEstimator

from .._binning._binning import Window
from .._data._frames import SomeRows, column_labels, in_chunks
from .._data._notes import quoted
from .._data._profile import TableProfile
from .._data._schema import Schema
from .._linear._matrices import ClassVotes, DenseVotes, VoteMatrix
from .._tables._conditions import Condition
from .._tables._terms import Tables
from .._utils._arrays import Array, Coef, PerClass, PerRow, PerVoter, Positions, Scores, Table, draw
from ._routing import for_rows
from ._traces import Trace

Scorer = Callable[[Table, int | None], Array]
_SCORED_AT_ONCE = 1 << 17


class Voters(ABC):
    """Fitted voters: fixed functions of one row, each a column of a vote matrix."""

    # As for their `Family`.
    reads_columns: ClassVar[bool] = False

    @property
    def ignores_scale(self) -> bool:
        """Say whether shifting or stretching a column of X gives the same voters."""
        return False

    @property
    def has_constant(self) -> bool:
        """Say whether column 0 votes alike on every row."""
        return False

    @property
    def is_calibrated(self) -> bool:
        """Say whether the vote is already a fair estimate of the probabilities."""
        return False

    @property
    def schema(self) -> Schema | None:
        """How they read X, or None if they hand it to the user's own estimators as it came."""
        return None

    def fit_profile(self, X: SomeRows, groups: PerRow | None) -> TableProfile:
        return TableProfile.fit(X, groups, self.schema)

    @property
    @abstractmethod
    def n_columns(self) -> int: ...

    @abstractmethod
    def votes(
        self, X: Table, rows: Positions | None = None, n_jobs: int | None = None
    ) -> VoteMatrix:
        """Return the outputs on these rows of a checked table, or on all of them."""

    @abstractmethod
    def describe(self, column: int, verdict: str, *, complement: bool) -> str:
        """Return a member's name, or a rule: the condition under which it gives this verdict."""

    @abstractmethod
    def single(self, X: Table, column: int) -> Scores:
        """Return one column's scores."""

    @abstractmethod
    def keep(self, votes: Any) -> Any:
        """Return a vote matrix as plain arrays, for a stream's reservoir."""

    @abstractmethod
    def recall(self, kept: Any) -> VoteMatrix:
        """Invert `keep`."""

    def conditions(self, column: int) -> list[Condition] | None:
        """Return the questions that a column asks, if it is made of questions."""
        return None

    def members(self) -> list[tuple[str, Any]] | None:
        """Return each column's name, if it has one, with its fitted classifier or None."""
        return None

    def held_out_losses(self) -> Array | None:
        """Return the loss before the first round of growth and after each, if they were grown."""
        return None

    def own_weights(self) -> PerVoter:
        """Return the prior over members."""
        return np.full(self.n_columns, 1 / self.n_columns)

    def own_slope(self) -> float | None:
        """Return the slope that goes with their own weights, if they come with one."""
        return None

    def constant(self) -> float:
        """Return what the last member votes on every row, if it is there to shift the others."""
        return 0.0

    def penalty(self) -> tuple[Array, Array] | None:
        """Return, for signed voters, each column's penalty and the feature that it is made of."""
        return None

    def directions(self) -> Array | None:
        """Return the sign that each signed column's weight must have, if any has one."""
        return None

    def tables(self, coef: Coef) -> Tables | None:
        """Return the scores as tables over bins and leaves, if that is all that they are."""
        return None

    def counted(self, votes: Any, labels: PerRow) -> "Voters":
        """Return them with these rows of two classes counted for a scorecard, if they make one."""
        return self

    def blurred(self, coef: Coef) -> "Voters":
        """Return them with no finer counts than the scorecard of these coefficients shows."""
        return self

    def rounded(self, coef: Coef, phase: float) -> "tuple[Voters, Array] | None":
        """Return voters and coefficients for the scorecard of these in whole numbers, if any.

        Every score is then a whole number plus `phase`.
        """
        return None

    @abstractmethod
    def kind(self) -> str:
        """Say what they are, for a message that refuses them."""

    def term_names(self) -> list[str] | None:
        """Return the names of the features, if the scores can be shared out among them."""
        return None

    def after_steps(self, X: Table) -> Table:
        """Return the table that their `tables` read."""
        return X

    def importances(self, coef: Coef) -> Array | None:
        """Return the importance of each input column, up to a factor, if that has a meaning."""
        tables = self.tables(coef)
        return tables.importances() if tables else None

    def scorer(self, coef: Coef) -> Scorer:
        """Return a function from a table to scores, which holds few votes at a time."""
        tables = self.tables(coef)
        if tables:
            return tables.scores

        def score(X: Table, n_jobs: int | None) -> Array:
            parts = in_chunks(X, _SCORED_AT_ONCE)
            return np.concatenate([self.votes(part, None, n_jobs).product(coef) for part in parts])

        return score


class RuleVoters(Voters):
    """Signed voters: column 0 is constant, and each other is positive under some condition."""

    @property
    def has_constant(self) -> bool:
        return True

    @abstractmethod
    def condition(self, column: int) -> str: ...

    def describe(self, column: int, verdict: str, *, complement: bool) -> str:
        return f"{self.condition(column) if column else 'always'} → {verdict}"

    def single(self, X: Table, column: int) -> Scores:
        columns = np.unique([0, column])
        return self.votes(X).select(columns).product((columns == column)[:, None] * 1.0)


class MemberVoters(Voters):
    """Named voters, whose outputs are held as they are."""

    names: list[str]

    @property
    def n_columns(self) -> int:
        return len(self.names)

    def describe(self, column: int, verdict: str, *, complement: bool) -> str:
        return "opposite of " * complement + self.names[column]

    def kind(self) -> str:
        return f"the members {quoted(self.names)}"

    def members(self) -> list[tuple[str, Any]]:
        return [(name, None) for name in self.names]

    def single(self, X: Table, column: int) -> Scores:
        return self.votes(X).select(np.array([column])).product(np.ones((1, 1)))

    def keep(self, votes: DenseVotes | ClassVotes) -> dict[str, Any]:
        if isinstance(votes, DenseVotes):
            return {"values": votes.values}
        return {"outputs": votes.outputs, "n_classes": votes.n_classes}

    def recall(self, kept: dict[str, Any]) -> VoteMatrix:
        return DenseVotes(**kept) if "values" in kept else ClassVotes(**kept)


@dataclass(frozen=True)
class PriorRows:
    """All that a family may see. `cross_fit` asks for out-of-sample votes on these same rows."""

    source: SomeRows
    labels: PerRow
    classes: PerClass
    weights: PerRow | None
    groups: PerRow | None
    seed: int
    n_jobs: int | None
    cross_fit: bool
    # Fit parameters by the names of `Family.consumers`, cut down to these rows.
    params: dict[str, dict[str, Any]] = field(default_factory=dict)
    # False if these rows will also certify the vote, so that fixed voters may only check them.
    may_learn: bool = True
    # Tells a user who asked for progress how a long fit is getting on.
    say: Callable[[str], None] = lambda text: None
    # Fits a whole vote of one of our own families, which can then be a member of a list.
    fit_vote: "Callable[[Family, PriorRows], InnerFit] | None" = None
    # An earlier step may have bent a column's scale, so that only the order of its values counts.
    cuts_low: bool = False
    # An earlier step may have scaled a column, so that a value's digits depend on the bound rows.
    is_rescaled: bool = False
    # An earlier step fills missing values with a number that lies somewhere in these, by column.
    windows: dict[int, Window] = field(default_factory=dict)
    # The cuts will be printed on a card, and no earlier step has seen the bound rows.
    rounds_cuts: bool = False
    # They were drawn from more, which the family may ask for.
    is_sample: bool = False
    # The labels that steps give the columns of their output, where it does not carry them.
    labels_out: list[Any] | None = None

    @property
    def column_labels(self) -> list[Any] | None:
        return self.labels_out or column_labels(self.source.uncopied()[0])

    @cached_property
    def X(self) -> Table:
        return self.source.copy()

    def part(self, some: Positions) -> "PriorRows":
        weights = None if self.weights is None else self.weights[some]
        groups = None if self.groups is None else self.groups[some]
        params = {
            name: for_rows(each, some, len(self.labels)) for name, each in self.params.items()
        }
        rows = replace(self, source=self.source.part(some), labels=self.labels[some])
        return replace(rows, weights=weights, groups=groups, params=params)


@dataclass(frozen=True)
class FamilyFit:
    """Fitted voters, perhaps with their votes on the prior rows made without those rows.

    `bag_codes` are class codes that abstain wherever the row was in the member's bag.
    """

    voters: Voters
    unseen_votes: VoteMatrix | None = None
    bag_codes: Array | None = None
    # Which of the prior rows those votes are on, if not all of them in order.
    unseen_rows: Positions | None = None
    # They were made from a sample, and must be made again from as many rows as can be had.
    wants_all_rows: bool = False


@dataclass(frozen=True)
class InnerFit:
    """A weighed vote, and the log-odds that it would give some prior rows had it not seen them."""

    voters: Voters
    coef: Coef
    signed: bool
    slope: float
    unseen_rows: Positions
    unseen_logits: Scores


@dataclass(frozen=True)
class Traits:
    """All that the plan may know about a family of voters."""

    # They come with their complements and a constant column 0, so their weights have a sign.
    signed: bool = False
    # They learn nothing from the data.
    fixed: bool = False
    # Their votes on their own training rows say nothing about new rows.
    memorises: bool = False
    # They can be fitted on one batch or sample, and then vote on the rest.
    streams: bool = False
    # They cannot stream, but on Dask they can be made and weighed on a large sample.
    learns_from_sample: bool = False
    # They were grown one by one on the log loss, and come with their weights.
    grown: bool = False
    # A random sample of the prior rows makes them as well as all of those rows would.
    needs_only_a_sample: bool = False
    # Some part was fitted by the user, on rows that we cannot see.
    has_outside_training: bool = False
    # Fixed as they are, prior rows may still settle how they are read.
    is_tuned: bool = False
    # The vote is a sum of tables, each of which asks at most so many questions.
    table_depth: int | None = None
    # There is one voter, and so nothing to weigh.
    is_single: bool = False
    binary_only: bool = False


class VoterSettings(BaseEstimator):
    """The parameters of a built-in family. One that a saved object lacks gets its default."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        parameters = signature(type(self)).parameters
        super().__setstate__({name: each.default for name, each in parameters.items()} | state)


class Family(ABC):
    """A way to make voters."""

    traits: Traits
    # X goes to the user's own estimators, and so may be texts in place of a table.
    takes_documents = False
    # It is Stumps, Trees or KernelVoters, perhaps behind steps: no classifier until it is weighed.
    is_built_in = False
    # No code but ours sees X, so it may come as a `Frame`.
    reads_columns = False

    @classmethod
    def of(cls, voters: Any, **options: Any) -> "Family | None":
        """Return the family for what the user passed as `voters`, if it is of this kind.

        The options are `frozen`, `keep_own_rule`, and `choose`, which is `choose_family`.
        """
        return None

    @abstractmethod
    def fit(self, rows: PriorRows) -> FamilyFit: ...

    def accepts(self, kind: Literal["allow_nan", "sparse"]) -> bool:
        """Answer for one of scikit-learn's input tags."""
        return True

    def constraints(self) -> dict[Any, int]:
        """Return the directions that the user asked for, by name or position of a feature."""
        return {}

    def consumers(self) -> dict[str, Any]:
        """Return the user's estimators that will be fitted, and so may take fit parameters."""
        return {}

    def leaves_rows_out(self, X: Table) -> bool:
        """Say, from types alone, whether each member is a function of its own bag only."""
        return False

    def count_fixed_voters(self, X: Table, n_classes: int) -> int | None:
        """Return their number, if they learn nothing and the shape of X tells it."""
        return None

    def known_classes(self) -> list[Any]:
        """Return the labels that frozen members can predict."""
        return []

    def notes(self) -> list[str]:
        """Warn about anything suspect in the voters as given, and return notes on them."""
        return []

    def traces(self, X: Table) -> list[Trace]:
        """Hold what frozen voters remember of their training rows against the rows of X."""
        return []


# Enough to tell when to stop, or whom to trust, to within a fraction of a percent.
_MOST_HELD_OUT = 16_000
# There are more if it takes more to have so many of the rarer of two classes.
_RARER_HELD_OUT = 500


def random_ranks(rows: PriorRows, rng: np.random.Generator) -> Array:
    """Number the rows, or their groups, in a random order."""
    if rows.groups is None:
        return rng.permutation(len(rows.labels))
    distinct, units = np.unique(rows.groups, return_inverse=True)
    return rng.permutation(len(distinct))[units]


def make_folds(
    rows: PriorRows, rng: np.random.Generator, n_folds: int = 5, *, by_class: bool = False
) -> list[Array]:
    """Return the rows of each fold, or no folds for a single row or group."""
    ranks = random_ranks(rows, rng)
    if by_class and rows.groups is None:
        ranks = np.argsort(np.lexsort((ranks, rows.labels)))
    n_folds = min(n_folds, int(ranks.max()) + 1)
    if n_folds > 1:
        return [np.flatnonzero(ranks % n_folds == f) for f in range(n_folds)]
    return []


def hold_out(rows: PriorRows, share: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the rows to fit on, and about this share of others; none for a single group."""
    n_rows = len(rows.labels)
    if rows.groups is None:
        units = np.arange(n_rows)
    else:
        units = np.unique(rows.groups, return_inverse=True)[1]

    n_rarer = float(np.count_nonzero(rows.labels)) if len(rows.classes) == 2 else n_rows / 2
    n_rarer = max(min(n_rarer, n_rows - n_rarer), 1)
    enough = max(_MOST_HELD_OUT / n_rows, _RARER_HELD_OUT / n_rarer)
    n_units = int(units.max()) + 1
    share = min(share, enough)
    is_held = np.zeros(n_units, dtype=bool)
    is_held[draw(n_units, min(int(np.ceil(share * n_units)), n_units - 1), rng)] = True
    is_held = is_held[units]
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)
