"""What a monitor has learnt from its updates: the wealth of each bet, alarms and a history."""

import math
import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Self
from zlib import crc32

import numpy as np
from scipy.special import betaincinv, logsumexp

from .._certificates._certificate import Certificate
from .._certificates._claims import Claim
from .._certificates._measures import Performance, binned_auc
from .._certificates._rates import Rate
from .._certificates._record import Record
from .._certificates._variation import Variation
from .._fit._base import BaseCertified
from .._utils._arrays import Array, PerRow
from .._utils._saving import saved_as
from .._voters._traces import sketch_of
from ..bounds._kl import kl_upper
from ._check import CONSISTENT, CONTRADICTED, DEGRADED, SHIFTED, VERDICTS, refutation
from ._days import Days, worth_of_a_row
from ._memory import RowMemory, keys_of_ids
from ._new_rows import (
    COLUMNS,
    LABELS,
    OUTPUTS,
    SCORES,
    LabelledCounts,
    NewRows,
    ReferenceHistogram,
    Shares,
    declines,
    reference,
    sets_of_bins,
    stability_index,
    variation_of,
)

# --- Tests that may be looked at after every batch, for ever. `docs/method.md` has the proofs.

# The rises in a rate's log-odds that are bet on. One of them wins nine tenths of the best gain.
_TILTS = 0.07 * 1.8 ** np.arange(7)


def no_wealth(n_rates: int) -> Array:
    return np.full((n_rates, len(_TILTS)), -np.inf)


def gains_of(limits: Array, failures: Array, totals: Array) -> Array:
    """Return the logarithm of what each bet that a rate is above its limit wins on these rows."""
    fair = np.log1p(np.outer(limits, np.expm1(_TILTS)))
    return np.asarray(np.outer(failures, _TILTS) - np.reshape(totals, (-1, 1)) * fair)


def bet(wealth: Array, batch: int, gains: Array) -> Array:
    """Return the logarithm of the wealth after these gains.

    Each batch, counted from 1, adds a fresh stake, so a late change is not held back by the losses
    before it. The stakes sum to 1.
    """
    stake = 1 / math.log(batch + math.e - 1) - 1 / math.log(batch + math.e)
    return np.asarray(np.logaddexp(wealth, math.log(stake)) + gains)


def has_won(wealth: Array, delta: float) -> Array:
    """If a rate is at most its limit, this is ever true of it with probability δ at most."""
    won = wealth.max(axis=1) > -math.log(delta)  # spares nearly all of the sums
    if won.any():
        won[won] = logsumexp(wealth[won], axis=1) > math.log(len(_TILTS) / delta)
    return np.asarray(won)


def upper_limits(counts: Array, total: float, delta: float, *, are_counts: bool) -> Array:
    """Bound the true share of each of some sets of rows, of which a sample had these counts."""
    if not total:
        return np.ones(len(counts))
    if not are_counts:
        shares = np.clip(counts / total, 0, 1).tolist()
        return np.array([kl_upper(share, -math.log(delta) / total) for share in shares])
    limits = 1 - betaincinv(np.maximum(total - counts, 1), counts + 1, delta)
    return np.where(counts < total, limits, 1.0)


# --- The ledger, which places those bets at each update.

CLAIMS = "claims"
_SHARES_OF_DELTA = {CLAIMS: 1 / 2, LABELS: 1 / 4, OUTPUTS: 1 / 8, COLUMNS: 1 / 8}
# Where the model knows the time, so many days alone can raise no alarm, however bad they are. A
# share may follow the week, so it must move for longer than that.
_DAYS_OF_A_CLAIM = 2
_DAYS_OF_A_SHARE = 7
# Whether a change made the model worse is judged on about so many of the latest labels.
_HALF_LIFE = 4000
_RELABELLED = (
    "This batch came before with other labels. The first label of a row stands, so these changes "
    "are not counted. Pass a label only once it is final, or ids= if these are other rows."
)


@saved_as("alarm")
@dataclass(frozen=True)
class Alarm:
    update: int
    # "consistent" for what is no alarm by itself: dates that moved on, or labels that changed.
    verdict: str
    kind: str
    name: str
    text: str


@saved_as("today")
@dataclass(frozen=True)
class Today:
    """What the latest day of one series has brought, by the name of each bet. More may come."""

    day: float | None = None
    n_rows: dict[str, float] = field(default_factory=dict)
    gains: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class _Round:
    """The bets of one series on some days. It fills the dicts that it is given."""

    batch: int
    wealth: dict[str, Array]
    today: Today
    n_periods: int
    # Infinite if the model knows no time.
    n_days: float

    def worth_of_a_row(self, name: str, n_rows: float, correlation: float) -> float:
        n_before = self.today.n_rows.get(name, 0.0)
        self.today.n_rows[name] = n_before + n_rows
        return worth_of_a_row(n_rows / self.n_periods, n_before, correlation)

    def has_won(self, name: str, gains: Array, delta: float, harmless_days: float) -> Array:
        """Place the bets. To give up a part of a gain keeps them fair."""
        if harmless_days and math.isfinite(self.n_days):
            most = -math.log(delta) * self.n_days / harmless_days
            earlier = self.today.gains.get(name, np.zeros_like(gains))
            gains = np.minimum(gains, most - earlier)
            self.today.gains[name] = earlier + gains
        self.wealth[name] = bet(self.wealth.get(name, no_wealth(len(gains))), self.batch, gains)
        return has_won(self.wealth[name], delta)


@saved_as("monitor")
@dataclass(frozen=True)
class Ledger:
    """An update returns a new one and changes nothing."""

    delta: float
    # For each kind of histogram and each one's name: the most that each of its shares can be, and
    # then the most that the rest can be.
    limits: dict[str, dict[str, Array]]
    # For each series of batches: their number, and the wealth of the bets on each histogram.
    n_batches: dict[str, int] = field(default_factory=dict)
    wealth: dict[str, dict[str, Array]] = field(default_factory=dict)
    # By the digest of a batch: the rows whose labels were counted, and a digest of those labels.
    # The rows are bits, or one truth for all.
    counted: dict[str, tuple[Array | bool, int]] = field(default_factory=dict)
    # Fading sums over the labelled rows: their number, errors and Brier scores, then `by_class`.
    recent: Array | None = None
    alarms: list[Alarm] = field(default_factory=list)
    history: list[dict[str, Any]] = field(default_factory=list)
    memory: RowMemory = field(default_factory=RowMemory)
    today: dict[str, Today] = field(default_factory=dict)

    @classmethod
    def start(
        cls,
        listed: dict[str, list[ReferenceHistogram]],
        delta: float,
        memory: RowMemory,
        *,
        are_counts: bool,
    ) -> Self:
        """The bound rows are a sample too. Half of each histogram's δ pays for that, once."""
        limits: dict[str, dict[str, Array]] = {kind: {} for kind in listed}
        for kind, histograms in listed.items():
            for each in histograms:
                counts, total = _both_ways(each.kept, each.n_ordered)
                share = delta * _SHARES_OF_DELTA[kind] / len(histograms) / 2 / len(counts)
                most = upper_limits(counts, total, share, are_counts=are_counts)
                limits[kind][each.name] = np.concatenate(each.usual(*most.reshape(2, -1)))
        return cls(delta, limits, memory=memory)

    @property
    def verdict(self) -> str:
        return max([CONSISTENT, *(alarm.verdict for alarm in self.alarms)], key=VERDICTS.index)

    def updated(
        self,
        rows: NewRows,
        certificate: Certificate,
        listed: dict[str, list[ReferenceHistogram]],
        period: str | None,
        ids: Any,
    ) -> "Ledger":
        # The steps below fill the copies of these.
        new = replace(
            self,
            n_batches=dict(self.n_batches),
            wealth=dict(self.wealth),
            counted=dict(self.counted),
            alarms=list(self.alarms),
            today=dict(self.today),
        )
        record = reference(rows.model, certificate)
        n_rows = rows.X.shape[0]
        is_complete = len(rows.known) == n_rows
        found = rows.histograms(record)
        new, rows, is_new = new._without_what_was_counted(rows, ids)
        variation = variation_of(rows.model)
        listed = rows.compared_with(listed)
        for days in Days.of(np.flatnonzero(is_new), rows.periods, variation):
            if len(days.rows) == n_rows:
                some = found
            else:
                some = rows.take(days.rows).histograms(record)
            for kind in (OUTPUTS, COLUMNS):
                # A row may come without its label and then with it, and pass for new each time.
                series = f"{kind} with labels" if is_complete else kind
                bets = new._next_round(series, days, variation)
                new._bet_on_shares(bets, kind, listed[kind], some[kind], n_series=2)

        labelled = rows.labelled(certificate, seed=new.n_batches.get(CLAIMS, 0))
        for days in Days.of(rows.known, rows.periods, variation):
            own = labelled
            if len(days.rows) < len(rows.known):
                own = rows.take(days.rows).labelled(certificate, seed=new.n_batches.get(CLAIMS, 0))
            assert own is not None
            bets = new._next_round(CLAIMS, days, variation)
            new._bet_on_claims(bets, certificate._claims, own, variation)
            bets = new._next_round(LABELS, days, variation)
            new._bet_on_shares(bets, LABELS, listed[LABELS], own.histograms, n_series=1)
        if labelled and record:
            new = new._judged(rows.model, record, labelled)

        def index(kind: str, each: ReferenceHistogram) -> float:
            return stability_index(each.kept, found[kind][each.name], each.n_ordered)

        scores = [index(OUTPUTS, each) for each in listed[OUTPUTS] if each.name == SCORES]
        line = {
            "update": len(self.history) + 1,
            "period": period,
            "n_rows": n_rows,
            "n_labels": len(rows.known),
            "verdict": new.verdict,
            "error": labelled.counts.whole.error().observed if labelled else None,
            "score_psi": scores[0] if scores else None,
        } | {f"psi_{each.name}": index(COLUMNS, each) for each in listed[COLUMNS]}
        return replace(new, history=[*self.history, line])

    def _without_what_was_counted(
        self, rows: NewRows, ids: Any
    ) -> tuple["Ledger", NewRows, PerRow]:
        """Return the next ledger, the rows with only their new labels, and which rows are new."""
        update = len(self.history) + 1
        n_rows = rows.X.shape[0]
        if ids is not None:
            memory, fresh = self.memory.see_ids(keys_of_ids(ids, n_rows), rows.has_label, update)
            return replace(self, memory=memory), rows.with_labels_of(fresh.labels), fresh.rows
        # Rows that are too much alike to be known one by one are still known as a whole batch.
        unmet, is_new = self._without_counted_labels(rows)
        memory, fresh = self.memory.see_rows(rows.given, rows.has_label, update)
        return replace(self, memory=memory), unmet.with_labels_of(fresh.labels), fresh.rows & is_new

    def _without_counted_labels(self, rows: NewRows) -> tuple[NewRows, bool]:
        """Return the batch with only its new labels, and whether it is new."""
        # A few rows, or many that are alike, can recur by chance, and have no digest.
        if len(rows.X.shape) > 2 or not len(digests := sketch_of(rows.X).batches):
            return rows, True
        key = f"{digests[0]:x}"
        codes = np.full(rows.X.shape[0], -1, dtype=np.int32)
        is_new = key not in self.counted
        codes[rows.known] = rows.truth
        bits, digest = self.counted.get(key, (False, 0))
        is_counted = np.full(len(codes), bits is True)
        if isinstance(bits, np.ndarray):
            is_counted = np.unpackbits(bits, count=len(codes)).astype(bool)
        has_them_all = bool(digest and (codes[is_counted] >= 0).all())
        if has_them_all and crc32(codes[is_counted].tobytes()) != digest:
            warnings.warn(_RELABELLED, UserWarning, stacklevel=5)
        unmet = rows.with_labels_of(~is_counted)
        is_counted[rows.known] = True
        # If some earlier labels were left out this time, there is no digest of them all.
        digest = crc32(codes[is_counted].tobytes()) * bool((codes[is_counted] >= 0).all())
        is_mixed = is_counted.any() and not is_counted.all()
        self.counted[key] = np.packbits(is_counted) if is_mixed else bool(is_counted[0]), digest
        return unmet, is_new

    def _next_round(self, series: str, days: Days, variation: Variation | None) -> _Round:
        self.n_batches[series] = self.n_batches.get(series, 0) + 1
        self.wealth[series] = dict(self.wealth.get(series, {}))
        today = Today(days.day)
        if days.day is not None:
            latest = self.today.get(series)
            if latest and latest.day == days.day:
                today = Today(days.day, dict(latest.n_rows), dict(latest.gains))
            self.today[series] = today
        n_days = math.inf if variation is None else days.count(variation)
        return _Round(self.n_batches[series], self.wealth[series], today, days.n_periods, n_days)

    def _raise(self, verdict: str, kind: str, name: str, text: str) -> None:
        if not any((a.verdict, a.kind, a.name) == (verdict, kind, name) for a in self.alarms):
            self.alarms.append(Alarm(len(self.history) + 1, verdict, kind, name, text))

    def _bet_on_claims(
        self,
        bets: _Round,
        claims: list[Claim],
        labelled: LabelledCounts,
        variation: Variation | None,
    ) -> None:
        """The error takes half of their δ, however many others there are."""
        correlation = 0.0 if variation is None else variation.of_claims
        for claim in claims:
            rate = claim.rate(labelled.counts) or Rate(0.0, 0.0)
            most = claim.most if variation is None else claim.most_within_a_day(variation.outputs)
            gains = gains_of(*np.array([[most], [rate.failures], [rate.total]]))
            gains *= bets.worth_of_a_row(claim.title, rate.total, correlation)
            share = _SHARES_OF_DELTA[CLAIMS] * (1 / len(claims) + (claim.title == "Error")) / 2
            (won,) = bets.has_won(claim.title, gains, self.delta * share, _DAYS_OF_A_CLAIM)
            if rate.total and won:
                self._raise(CONTRADICTED, CLAIMS, claim.title, refutation(claim, labelled.counts))

    def _bet_on_shares(
        self,
        bets: _Round,
        kind: str,
        listed: list[ReferenceHistogram],
        found: dict[str, Array],
        n_series: int,
    ) -> None:
        for each in listed:
            limits = self.limits[kind][each.name]
            counts, total = _both_ways(found[each.name], each.n_ordered)
            gains = gains_of(limits, counts, np.array(total))
            share = _SHARES_OF_DELTA[kind] / len(listed) / 2 / len(limits) / n_series
            harmless_days = 0 if each.is_time else _DAYS_OF_A_SHARE
            won = bets.has_won(each.name, gains, self.delta * share, harmless_days)
            rose, fell = won.reshape(2, -1)
            if not (total and (rose | fell).any()):
                continue
            then = sets_of_bins(each.kept, each.n_ordered) / each.kept.sum()
            shares = Shares(then, counts[: len(then)] / total, rose | fell, fell)
            for verdict in (SHIFTED, CONSISTENT):
                finding = each.finding(shares, of_calendar=verdict == CONSISTENT)
                if finding:
                    self._raise(
                        CONSISTENT if kind == LABELS else verdict, kind, each.name, finding[1]
                    )

    def _judged(self, model: BaseCertified, record: Record, labelled: LabelledCounts) -> "Ledger":
        """Once the labelled rows are shown to have changed, ask whether for the worse."""
        latest = Performance.of(labelled.counts.whole, labelled.measures)
        by_class = labelled.by_class
        sums = latest.n_units * np.array([1, latest.error, latest.brier or 0])
        sums = np.append(sums, [] if by_class is None else by_class)
        if self.recent is not None:
            sums += self.recent * 0.5 ** (latest.n_units / _HALF_LIFE)
        if any(alarm.kind == LABELS for alarm in self.alarms):
            now = Performance(sums[0], 0, sums[1] / sums[0], None, sums[2] / sums[0])
            if by_class is not None:
                by_class = sums[3:].reshape(2, -1)
                now = replace(now, n_rarer=by_class.sum(axis=1).min(), auc=binned_auc(by_class))
            worse = declines(model, record, now, _by_its_bins)
            if worse:
                text = " ".join(["Recent labels show a decline.", *worse])
                self._raise(DEGRADED, LABELS, "performance", text)
        return replace(self, recent=sums)


def _by_its_bins(record: Record) -> Performance:
    """A monitor knows its AUC only by bins, and must compare like with like."""
    auc = None if record.label_counts is None else binned_auc(record.label_counts)
    return replace(Performance.of(record.confusion, record.measures), auc=auc)


def _both_ways(histogram: Array, n_ordered: int) -> tuple[Array, float]:
    """Return the count of each set of bins, then that of the rows outside each; and the total."""
    counts = sets_of_bins(histogram, n_ordered)
    total = float(histogram.sum())
    return np.append(counts, total - counts).clip(0), total
