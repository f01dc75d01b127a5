"""Shuffle the prior rows, and set aside a part of them for each model."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..._binning._category_groups import N_RATE_FOLDS
from ..._utils._arrays import Array, BinCodes, PerRow, Positions, row_chunks
from ..._utils._threads import run_on_threads
from .._family import PriorRows, hold_out, make_folds

_HELD_SHARE = 1 / 5
_CODES_COPIED_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class ShuffledRows:
    """Each part is in random order, and keeps groups whole."""

    # Which of the prior rows stands in each place.
    order: Positions
    # The parts that are held out, one for each model. They come first.
    held: list[slice]
    # As the kernels read them. The weights have a mean of 1.
    labels: PerRow
    weights: PerRow
    groups: PerRow | None
    seed: int

    @property
    def all_held(self) -> slice:
        return slice(0, self.held[-1].stop if self.held else 0)

    @cached_property
    def folds(self) -> PerRow:
        """For label rates. Each held-out part is whole folds, and each fold whole groups."""
        units = np.arange(len(self.labels))
        if self.groups is not None:
            distinct, units = np.unique(self.groups, return_inverse=True)
            units = np.random.default_rng(self.seed).permutation(len(distinct))[units]
        are_all_held = self.all_held.stop == len(self.labels)
        folds_per_part = N_RATE_FOLDS // len(self.held) if are_all_held else 1
        n_held_folds = folds_per_part * len(self.held)
        folds = n_held_folds + units % max(N_RATE_FOLDS - n_held_folds, 1)
        for model, held in enumerate(self.held):
            folds[held] = model * folds_per_part + units[held] % folds_per_part
        return np.asarray(folds, np.uint8)


def shuffle_rows(rows: PriorRows, is_folded: bool, rng: np.random.Generator) -> ShuffledRows:
    if rows.groups is not None and (rows.groups == rows.groups[0]).all():
        rows = replace(rows, groups=None)  # or nothing could say when to stop
    held, kept = _parts(rows, is_folded, rng)
    order = np.concatenate([rng.permutation(part) for part in (*held, kept)])
    edges = np.cumsum([0, *map(len, held)]).tolist()
    weights = np.ones(len(order), np.float32)
    if rows.weights is not None:
        weights *= rows.weights[order] / (rows.weights.mean() or 1.0)
    return ShuffledRows(
        order=order,
        held=[slice(start, stop) for start, stop in pairwise(edges)],
        labels=rows.labels.astype(np.uint32)[order],
        weights=weights,
        groups=None if rows.groups is None else rows.groups[order],
        seed=rows.seed,
    )


def _parts(rows: PriorRows, is_folded: bool, rng: np.random.Generator) -> tuple[list[Array], Array]:
    """Return the rows that each model holds out, and those that none does."""
    if is_folded:
        folds = make_folds(rows, rng, by_class=True)
        return folds, np.arange(0 if folds else len(rows.labels))
    kept, held = hold_out(rows, _HELD_SHARE, rng)
    halves = make_folds(rows.part(held), rng, 2, by_class=True)
    return [held[half] for half in halves] or [held], kept


def reorder(codes: BinCodes, order: Positions, n_jobs: int | None) -> None:
    """Do so in place, a few features at a time."""

    def reorder_some(features: slice) -> None:
        codes[features] = codes[features].take(order, axis=1)

    run_on_threads(
        reorder_some, row_chunks(len(codes), _CODES_COPIED_AT_ONCE // len(order)), n_jobs
    )
