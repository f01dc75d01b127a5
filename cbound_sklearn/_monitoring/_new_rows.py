"""Count new rows as the bound rows were counted, for one check or for a monitor."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr
from scipy.stats import hypergeom

from .._binning._histograms import ColumnBins, columns_of
from .._binning._subgroups import Subgroups
from .._certificates._certificate import Certificate
from .._certificates._counts import Breakdown, Confusion
from .._certificates._measures import Measures, Performance
from .._certificates._metrics import list_losses, measure_losses
from .._certificates._prediction_sets import uncovered
from .._certificates._rates import Units
from .._certificates._record import Answers, Record, count_by_class, count_scores
from .._certificates._samples import Counts, count_accepted
from .._certificates._variation import Variation
from .._certificates._wording import GIVEN_APART
from .._data._cells import TIME
from .._data._columns import CATEGORY, column_at
from .._data._dask import in_memory_with_time
from .._data._field import Field
from .._data._frames import SomeRows, column_names, is_dask, printed_name, take_rows
from .._data._inputs import check_groups, check_partial_target, check_table, encode_labels
from .._data._notes import gathering
from .._data._times import find_by_name, require_times, time_column
from .._fit._base import BaseCertified
from .._utils._arrays import Array, PerRow, Positions, Table, row_chunks
from .._voters._introspection import through
from ._days import in_a_period
from ._profile import as_profile, as_record, score_cuts_of

# --- Test whether two histograms over the same bins come from one source.

# Below this likelihood ratio, in nats, no exact test comes near to rejecting.
_TELLING = 1.0
_N_BANDS = 10
_N_DEALS = 9999


class Shares(NamedTuple):
    """For each of `sets_of_bins`: its two shares, whether it moved beyond chance, and which way."""

    then: Array
    now: Array
    moved: Array
    fell: Array


def sets_of_bins(counts: Array, n_ordered: int) -> Array:
    """Count all the bins up to each of the first `n_ordered`, and each later bin alone."""
    return np.append(counts[:n_ordered].cumsum(), counts[n_ordered:])


def compare_shares(
    kept: Array, found: Array, n_ordered: int, delta: float, *, are_counts: bool
) -> Shares:
    """If nothing has changed, any share moves with probability δ at most.

    Unless they `are_counts`, each independent unit has spread a mass of 1 over the bins.
    """
    m = kept.sum()
    n = found.sum()
    then = sets_of_bins(kept, n_ordered)
    now = sets_of_bins(found, n_ordered)
    if not (m and n):
        return Shares(then, now, *np.zeros((2, len(then)), dtype=bool))
    p = np.clip(then / m, 0, 1)
    q = np.clip(now / n, 0, 1)
    pooled = np.clip((then + now) / (m + n), 0, 1)
    ratio = m * _kl(p, pooled) + n * _kl(q, pooled)
    tails = (1 + ratio) * np.exp(-ratio)
    if are_counts and (some := ratio > _TELLING).any():
        # Fisher's test, as the lower tail of whichever table has the lesser share.
        count = np.where(p < q, then, now)[some]
        size = np.where(p < q, m, n)[some]
        tails[some] = hypergeom.cdf(count, m + n, (then + now)[some], size)
    return Shares(p, q, 2 * len(tails) * tails <= delta, q < p)


def compare_ranks(kept: Array, found: Array, delta: float) -> Shares:
    """Test two counts over ordered bins by their mean ranks. If they differ, every share moved.

    One test sees more in a few dozen rows than a test for each bin can. It deals the rows out
    again at random, which is exact if they come from one source.
    """
    if delta * _N_DEALS < 5:  # so few deals could never show it
        return compare_shares(kept, found, len(kept), delta, are_counts=True)
    pooled = (kept + found).astype(np.int64)
    n = int(found.sum())
    ranks = 2 * pooled.cumsum() - pooled - pooled.sum()
    dealt = np.random.default_rng(0).multivariate_hypergeometric(pooled, n, _N_DEALS)
    n_as_far = np.count_nonzero(np.abs(dealt @ ranks) >= abs(found @ ranks))
    then, now = (each.cumsum() / (each.sum() or 1) for each in (kept, found))
    return Shares(then, now, np.full(len(kept), 1 + n_as_far <= delta * (1 + _N_DEALS)), now < then)


def stability_index(kept: Array, found: Array, n_ordered: int) -> float:
    """Return the population stability index, with ordered bins joined into about tenths."""
    bands = np.arange(len(kept)) + _N_BANDS
    ordered = kept[:n_ordered]
    middles = (ordered.cumsum() - ordered / 2) / (ordered.sum() or 1)
    bands[:n_ordered] = np.minimum(_N_BANDS * middles, _N_BANDS - 1)
    sums = np.array([np.bincount(bands, counts) for counts in (kept, found)])
    sums = sums[:, sums.any(axis=0)]
    p, q = np.where(sums, sums, 0.5) / sums.sum(axis=1, keepdims=True)  # half a row for none
    return float((q - p) @ np.log(q / p))


def _kl(p: Array, q: Array) -> Array:
    q = np.clip(q, 1e-15, 1 - 1e-15)  # a sum of masses may round past its total
    return np.asarray(np.maximum(rel_entr(p, q) + rel_entr(1 - p, 1 - q), 0))


# --- The histograms of the bound rows, and the same of new ones.

OUTPUTS = "outputs"
COLUMNS = "columns"
LABELS = "labels"
SCORES = "scores"
_CHUNK_ROWS = 20_000
# However many rows there are, their performance is taken to rest on no more periods than this.
_TELLING_PERIODS = 8
_STRAY_TIMES = 0.05
# Of the rows. So few copies move no share by as much as its limit allows for.
_FEW_COPIES = 0.005


@dataclass(frozen=True)
class ReferenceHistogram:
    """A histogram of the bound rows, of which the first `n_ordered` bins have an order."""

    name: str
    kept: Array
    n_ordered: int
    # Names the rows in a bin or, among the ordered bins, up to it.
    describe: Callable[[int], str]
    is_date: bool = False
    # Its rows are those of one class, whose number is not that of any independent units.
    is_conditional: bool = False
    # It is the time of the rows, so that whatever it does is the calendar's doing.
    is_time: bool = False
    # How much alike the rows of one period are in it.
    correlation: float = 0.0
    # It is of the scores of a model that sees the time. That scores all later rows as it does its
    # last ones, which may carry many of them over one cut.
    follows_time: bool = False

    def usual(self, inside: Array, outside: Array) -> tuple[Array, Array]:
        """Return how high the shares in and outside each set of bins get in a usual period."""
        inside = in_a_period(inside, self.correlation)
        outside = in_a_period(outside, self.correlation)
        if self.follows_time:
            return np.append(inside[1:], 1.0), np.append(1.0, outside[:-1])
        return inside, outside

    def finding(self, shares: Shares, *, of_calendar: bool = False) -> tuple[float, str] | None:
        """Return the size and the words of the largest move, either to later dates or not."""
        is_later = self.is_date & shares.fell & (np.arange(len(shares.fell)) < self.n_ordered - 1)
        if self.is_time:  # any day of the past is a period like another, but no time is none
            is_later = np.arange(len(shares.fell)) != self.n_ordered
        moved = shares.moved & (is_later == of_calendar)
        if not moved.any():
            return None
        at = int(np.where(moved, np.abs(shares.now - shares.then), -1).argmax())
        then = float(shares.then[at])
        now = float(shares.now[at])
        text = f"The share of {self.describe(at)} went from {then:.1%} to {now:.1%}."
        return abs(now - then), text


def reference(model: BaseCertified, certificate: Certificate | None) -> Record | None:
    """Return the record to compare with: that of the certificate's own rows, if it is known."""
    own = _own_reference(model)
    if certificate is None or certificate.profile is None:
        return own
    return as_record(certificate.profile, own)


def _own_reference(model: BaseCertified) -> Record | None:
    """Copies would overstate its rows, and flatter the model."""
    samples = model._fitted().samples
    records = [sample.record for sample in samples if sample.record and sample.blocks is None]
    if not records:
        return None
    copied_share = records[-1].copied_share
    if copied_share is not None and copied_share < _FEW_COPIES:
        return records[0]
    return replace(records[-1], columns=records[-1].columns or records[0].columns)


def variation_of(model: BaseCertified) -> Variation | None:
    """Return how periods differ, if the model was backtested along time."""
    records = (sample.record for sample in model._fitted().samples if sample.record)
    found = [record.variation for record in records if record.variation]
    return reduce(Variation.at_least, found) if found else None


def declines(
    model: BaseCertified, record: Record, now: Performance, then: Callable[[Record], Performance]
) -> list[str]:
    """Say what is worse than in the record, unless some backtest foretold as much."""
    variation = variation_of(model)
    if variation and variation.of_claims:
        now = now.on_at_most(_TELLING_PERIODS / variation.of_claims)
    samples = model._fitted().samples
    records = [record, *(sample.record for sample in samples if sample.blocks)]
    found = [now.declines(then(each)) for each in records if each]
    return found[0] if all(found) else []


def watched(model: BaseCertified, certificate: Certificate) -> dict[str, list[ReferenceHistogram]]:
    """List what new rows can fairly be held against, by kind."""
    own = model._fitted().certificate
    # A threshold that was chosen on the bound rows has shaped the predictions on them.
    is_tuned = certificate.profile is None and own is not None and own._moves_predictions
    listed = _histograms(reference(model, certificate), is_tuned=is_tuned)
    variation = variation_of(model)
    if variation is None:
        return listed
    sees_time = any(each.name == variation.clock.column for each in listed[COLUMNS])

    def varying(kind: str, each: ReferenceHistogram) -> ReferenceHistogram:
        if kind == OUTPUTS:
            follows_time = sees_time and each.name == SCORES
            return replace(each, correlation=variation.outputs, follows_time=follows_time)
        if kind == LABELS:
            return replace(each, correlation=max(variation.outputs, variation.of_claims))
        if each.name == variation.clock.column:
            return replace(each, is_time=True)
        return replace(each, correlation=variation.columns.get(each.name, 0.0))

    return {kind: [varying(kind, each) for each in listed[kind]] for kind in listed}


def _histograms(record: Record | None, *, is_tuned: bool) -> dict[str, list[ReferenceHistogram]]:
    found: dict[str, list[ReferenceHistogram]] = {OUTPUTS: [], COLUMNS: [], LABELS: []}
    if record is None:
        return found
    for column in record.columns:
        bins = column.bins
        describe = partial(_rows_where, column.bins)
        n_ordered = bins.n_present * bins.is_ordered
        is_date = bins.field.kind == TIME
        found[COLUMNS].append(
            ReferenceHistogram(bins.name, column.counts, n_ordered, describe, is_date)
        )
    confusion = record.confusion
    labels = record.confusion.labels
    cuts = record.score_cuts
    actual, predicted, right = confusion.margins.T
    found[LABELS].append(
        ReferenceHistogram("labels", actual, 0, lambda at: f"rows labelled {labels[at]!r}")
    )
    is_own = record.copied_share is None  # a twin's scores are not the model's
    if record.unseen and not is_tuned:
        said = ReferenceHistogram(
            "predictions", predicted, 0, lambda at: f"rows predicted as {labels[at]!r}"
        )
        outcomes = np.array([confusion.total - right.sum(), right.sum()]).clip(0)
        found[OUTPUTS] += [said] if is_own else []
        found[LABELS].append(
            ReferenceHistogram("errors", outcomes, 0, ["errors", "right answers"].__getitem__)
        )
    if cuts is None or record.score_counts is None or not is_own:
        return found

    def up_to(rows: str, at: int) -> str:
        return f"{rows} with a score of at most {[*cuts, np.inf][at]:.3g}"

    n_bins = len(record.score_counts)
    found[OUTPUTS].append(
        ReferenceHistogram(SCORES, record.score_counts, n_bins, partial(up_to, "rows"))
    )
    if record.label_counts is not None and confusion.n_groups is None:
        for code, kept in enumerate(record.label_counts):
            describe = partial(up_to, f"the rows of {labels[code]!r}")
            found[LABELS].append(
                ReferenceHistogram(
                    name=f"class {code}",
                    kept=kept,
                    n_ordered=n_bins,
                    describe=describe,
                    is_date=False,
                    is_conditional=True,
                )
            )
    elif record.label_counts is not None:  # each group spreads its mass over all of these
        for code, kept in enumerate(_with_the_rest(record.label_counts)):
            describe = partial(_labelled_and, partial(up_to, f"rows of {labels[code]!r}"), n_bins)
            found[LABELS].append(ReferenceHistogram(f"joint {code}", kept, n_bins, describe))
    return found


def _rows_where(bins: ColumnBins, at: int) -> str:
    return f"rows where {bins.name} {bins.describe(at)}"


def _labelled_and(describe: Callable[[int], str], n_bins: int, at: int) -> str:
    if at < n_bins:
        return describe(at)
    return f"other rows than the {describe(n_bins - 1)}"


def _with_the_rest(by_class: Array) -> Array:
    return np.column_stack([by_class, by_class.sum(axis=1)[::-1]])


class LabelledCounts(NamedTuple):
    """What the rows with a label show."""

    counts: Counts
    measures: Measures
    histograms: dict[str, Array]
    # As `Record.label_counts`.
    by_class: Array | None


@dataclass(frozen=True)
class NewRows:
    model: BaseCertified
    X: Table
    answers: Answers
    groups: Array | None
    # The user has said which rows are related, if only that none are.
    has_groups: bool
    # The rows that have a label, and its code for each of them.
    known: Array
    truth: Array
    # The rows as they were before the steps of a Pipeline, and the period of each if it is known.
    given: Table
    periods: PerRow | None

    @classmethod
    def read(
        cls,
        model: BaseCertified,
        X: Table,
        y: Any,
        groups: Any,
        *,
        steps: Sequence[tuple[str, Any]] = (),
        time: Any = None,
    ) -> "NewRows":
        """`steps` are those of the Pipelines around the model."""
        classes = model._fitted().classes
        given = X
        X, y, groups, time = in_memory_with_time(through(list(steps), X), y, groups, time=time)
        with gathering():  # a column that has changed is a finding here, and no reason to stop
            X = model._checked(X)
            answers = model._answers(X)
        given = _as_table(given, X) if steps else X
        known, labels = check_partial_target(y, X.shape[0], classes)
        return cls(
            model,
            X,
            answers,
            groups=check_groups(groups, X.shape[0]),
            has_groups=groups is not None,
            known=known,
            truth=encode_labels(labels, classes),
            given=given,
            periods=_periods(variation_of(model), [given, X], time),
        )

    def take(self, rows: Positions) -> "NewRows":
        """`rows` are in order."""
        if len(rows) == self.X.shape[0]:
            return self
        is_taken = np.isin(self.known, rows)
        X = take_rows(self.X, rows)
        return replace(
            self,
            X=X,
            answers=self.answers.take(rows),
            groups=None if self.groups is None else self.groups[rows],
            known=np.searchsorted(rows, self.known[is_taken]),
            truth=self.truth[is_taken],
            given=X if self.given is self.X else take_rows(self.given, rows),
            periods=None,
        )

    def with_labels_of(self, is_wanted: PerRow) -> "NewRows":
        is_kept = is_wanted[self.known]
        return replace(self, known=self.known[is_kept], truth=self.truth[is_kept])

    def compared_with(
        self, listed: dict[str, list[ReferenceHistogram]]
    ) -> dict[str, list[ReferenceHistogram]]:
        """Times from before the first row of the fit are no doing of the calendar."""
        variation = variation_of(self.model)
        if variation is None or self.periods is None:
            return listed
        dated = self.periods[np.isfinite(self.periods)]
        n_too_early = np.count_nonzero(dated < variation.first_time // variation.step - 1)
        if n_too_early <= _STRAY_TIMES * len(dated):
            return listed
        return listed | {COLUMNS: [replace(each, is_time=False) for each in listed[COLUMNS]]}

    @property
    def column_names(self) -> list[str]:
        """Those of the rows as they were given."""
        labels = self.model._seen_columns.labels if self.given is self.X else None
        return list(map(printed_name, labels or ())) or column_names(self.given)

    def profile(self) -> dict[str, Any]:
        """Return what a certificate keeps of these rows, which all have a label."""
        own = _own_reference(self.model)
        classes = self.model._fitted().classes
        units = Units.of(self.groups)
        fresh = Record.of(classes, self.truth, self.answers, units, score_cuts=score_cuts_of(own))
        return as_profile(fresh, self.histograms(own)[COLUMNS])

    @property
    def has_label(self) -> PerRow:
        has_label = np.zeros(self.X.shape[0], dtype=bool)
        has_label[self.known] = True
        return has_label

    def histograms(self, record: Record | None) -> dict[str, dict[str, Array]]:
        """Count the model's outputs and the columns."""
        if record is None:
            return {OUTPUTS: {}, COLUMNS: {}}
        masses = Units.of(self.groups).masses
        answers = self.answers
        n_rows = self.X.shape[0]
        n_classes = len(record.confusion.labels)
        outputs = {"predictions": np.bincount(answers.predicted, masses, n_classes)}
        if record.score_cuts is not None and answers.scores is not None:
            outputs[SCORES] = count_scores(record.score_cuts, answers.scores, masses)
        listed = [each.bins for each in record.columns]
        columns = {each.bins.name: np.zeros(len(each.counts)) for each in record.columns}
        for rows in row_chunks(n_rows * bool(listed), _CHUNK_ROWS):
            some = SomeRows(self.X, np.arange(n_rows)[rows]).copy()
            with gathering():  # the model has had its say about these columns
                for bins, column in zip(listed, columns_of(some, listed), strict=True):
                    own = None if masses is None else masses[rows]
                    columns[bins.name] += bins.counts(_codes(bins, column), own)
        return {OUTPUTS: outputs, COLUMNS: columns}

    def labelled(self, certificate: Certificate | None, seed: int = 0) -> LabelledCounts | None:
        """Each batch of a series needs another `seed`, for the rows that stand for its groups."""
        known = self.known
        if not len(known):
            return None
        fitted = self.model._fitted()
        truth = self.truth
        answers = self.answers.take(known)
        units = Units.of(None if self.groups is None else self.groups[known])
        counts = self._count(certificate, answers, units)
        by_class = None
        if certificate is not None:
            names = certificate._grounds.wanted.metrics
            losses = list_losses(names, truth, answers, len(fitted.classes))
            counts = replace(
                counts, losses=measure_losses(losses, units, both_ways=True, seed=seed)
            )
        wrong = counts.whole.error().failures
        histograms = {
            "labels": counts.whole.margins[:, 0],
            "errors": np.array([wrong, counts.whole.total - wrong]),
        }
        record = fitted.record
        if record and record.label_counts is not None and answers.scores is not None:
            assert record.score_cuts is not None
            by_class = count_by_class(record.score_cuts, answers.scores, truth, units.masses)
            for code, joint in enumerate(_with_the_rest(by_class)):
                histograms |= {f"class {code}": joint[:-1], f"joint {code}": joint}
        measures = Measures.of(truth, answers.scores, answers.chances)
        return LabelledCounts(counts, measures, histograms, by_class)

    def _count(self, certificate: Certificate | None, answers: Answers, units: Units) -> Counts:
        model = self.model
        truth = self.truth
        labels = model._fitted().classes.tolist()
        outcomes = (truth, answers.predicted)
        whole = Confusion.of(labels, truth, answers.predicted, *units)
        counts = Counts(whole)
        if answers.accepted is not None:
            counts = replace(counts, accepted=count_accepted(labels, truth, answers, units))
        if certificate is None:
            return counts
        if answers.sets is not None and (target := certificate._target):
            is_covered = answers.sets[np.arange(len(truth)), truth]
            rates = uncovered(target.goal, is_covered, truth, len(labels), units)
            counts = replace(counts, uncovered=rates)
        kept = certificate._grounds.counts.subgroups
        if kept and kept.column != GIVEN_APART:
            names = self.column_names
            if kept.column in names:
                listed = Field(CATEGORY, [value for value in kept.values if value is not None], 1.0)
                codes = listed.positions(column_at(self.given, names.index(kept.column)))[
                    self.known
                ]
                subgroups = Subgroups(kept.column, kept.values, codes)
                found = Breakdown.of(subgroups, whole, *outcomes, units.masses)
                counts = replace(counts, subgroups=found)
        return counts


def _as_table(given: Any, X: Table) -> Table:
    """Return X in its place if only the steps can read it."""
    with suppress(TypeError, ValueError):
        if (
            not is_dask(given)
            and (table := check_table(given, documents=True)).shape[0] == X.shape[0]
        ):
            return table
    return X


def _periods(variation: Variation | None, tables: list[Table], time: Any) -> PerRow | None:
    """Number the period of each row. Rows without a time are a period of their own."""
    if variation is None:
        if time is not None:
            raise ValueError("time is of no use here: the model was not backtested along time.")
        return None
    clock = variation.clock
    if time is not None:
        given = time_column(time, tables, tables[0].shape[0])
        with gathering():  # a stray cell is refused next
            times = clock.read(given)
        return np.asarray(require_times(times, given) // variation.step)
    with gathering(), suppress(TypeError, ValueError):  # the model has had its say about it
        column = find_by_name(clock.column, tables)
        if column is not None:
            times = clock.read(column)
            return np.where(np.isfinite(times), np.nan_to_num(times) // variation.step, -np.inf)
    return None


def _codes(bins: ColumnBins, column: Any) -> Array:
    try:
        return bins.codes(column)
    except (TypeError, ValueError):  # it has changed its type, and the model does not read it
        return np.full(len(column), bins.n_present + 1)
