"""What new rows are held against: a certificate, and what the model kept of its rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from .._certificates._certificate import Certificate
from .._certificates._claims import Claim
from .._certificates._measures import Performance
from .._certificates._record import Record
from .._certificates._variation import Variation
from .._fit._base import BaseCertified
from .._utils._arrays import PerRow
from ._histograms import COLUMNS, LABELS, OUTPUTS, SCORES, Histograms, list_histograms
from ._profile import as_record

# However many rows there are, their performance is taken to rest on no more periods than this.
_TELLING_PERIODS = 8
_STRAY_TIMES = 0.05

# Of the rows. So few copies move no share by as much as its limit allows for.
_FEW_COPIES = 0.005


def reference_record(model: BaseCertified, certificate: Certificate | None) -> Record | None:
    """Return the record to compare with: that of the certificate's own rows, if it is known."""
    own = own_record(model)
    if certificate is None or certificate.profile is None:
        return own
    return as_record(certificate.profile, own)


def own_record(model: BaseCertified) -> Record | None:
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


@dataclass(frozen=True)
class Reference:
    model: BaseCertified
    certificate: Certificate

    @cached_property
    def record(self) -> Record | None:
        return reference_record(self.model, self.certificate)

    @cached_property
    def variation(self) -> Variation | None:
        return variation_of(self.model)

    @property
    def has_groups(self) -> bool:
        """If so, its histograms hold no counts: each group spreads a mass of 1 over the bins."""
        return self.record is not None and bool(self.record.confusion.n_groups)

    @cached_property
    def histograms(self) -> Histograms:
        """What new rows can fairly be held against."""
        own = self.model._fitted().certificate
        is_tuned = self.certificate.profile is None and own is not None and own._moves_predictions
        histograms = list_histograms(self.record, is_tuned=is_tuned)
        if self.variation is None:
            return histograms
        return _with_variation(histograms, self.variation)

    def histograms_for(self, periods: PerRow | None) -> Histograms:
        """Times from before the first row of the fit are no doing of the calendar."""
        variation = self.variation
        if variation is None or periods is None:
            return self.histograms
        dated = periods[np.isfinite(periods)]
        first_period = variation.first_time // variation.step
        n_too_early = np.count_nonzero(dated < first_period - 1)
        if n_too_early <= _STRAY_TIMES * len(dated):
            return self.histograms
        columns = [replace(each, is_time=False) for each in self.histograms[COLUMNS]]
        return self.histograms | {COLUMNS: columns}

    def most(self, claim: Claim) -> float:
        """Return the highest rate of failures that the claim allows in one period."""
        if self.variation is None:
            return claim.most
        return claim.most_within_a_day(self.variation.outputs)

    def declines(self, now: Performance, then: Callable[[Record], Performance]) -> list[str]:
        """Say what is worse than in the record, unless some backtest foretold as much."""
        if self.record is None:
            return []
        if self.variation and self.variation.of_claims:
            now = now.on_at_most(_TELLING_PERIODS / self.variation.of_claims)
        for sample in self.model._fitted().samples:
            if sample.blocks and sample.record and not now.declines(then(sample.record)):
                return []
        return now.declines(then(self.record))


def _with_variation(histograms: Histograms, variation: Variation) -> Histograms:
    """Tell each histogram how much it differs from one period to the next."""
    time_column = variation.clock.column
    sees_time = any(each.name == time_column for each in histograms[COLUMNS])
    outputs = [
        replace(each, correlation=variation.outputs, follows_time=sees_time and each.name == SCORES)
        for each in histograms[OUTPUTS]
    ]
    columns = []
    for each in histograms[COLUMNS]:
        if each.name == time_column:
            columns.append(replace(each, is_time=True))
        else:
            columns.append(replace(each, correlation=variation.columns.get(each.name, 0.0)))
    of_labels = max(variation.outputs, variation.of_claims)
    labels = [replace(each, correlation=of_labels) for each in histograms[LABELS]]
    return {OUTPUTS: outputs, COLUMNS: columns, LABELS: labels}
