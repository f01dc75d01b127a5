"""Random numbers, and the sample of gradients on which a tree's splits are chosen."""

from typing import NamedTuple, Self

import numpy as np

from .._utils._arrays import Array
from . import OutSingles, OutWords, inlined, subroutine
from ._lanes import LANES, absolute, bits_above, load, lowest_bit, total

# So many runs of gradients fill a word with a bit for each.
_RUNS_PER_WORD = 7
# Rows are in random order, so they can share one short list of numbers between 0 and 1.
_N_COINS = 1 << 12
_RUNS_OF_COINS = _N_COINS // LANES
_COINS = np.random.default_rng(0).permutation(np.arange(0.5, _N_COINS, dtype=np.float32) / _N_COINS)


@subroutine
def uniform(random_state: Array) -> float:
    """Return a number in [0, 1), from Knuth's linear congruential generator of 64 bits."""
    state = random_state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    random_state[0] = state
    return float(np.int64(state >> np.uint64(32))) * 2.0**-32


@subroutine
def below(random_state: Array, stop: int) -> int:
    """Return a whole number from 0 to `stop` - 1."""
    return int(uniform(random_state) * stop)


class SearchSample(NamedTuple):
    """Each *entry* is the gradient of one score of one row."""

    rows: OutWords
    # The number of its score; plus the number of scores, if the gradient is positive.
    slots: OutWords
    # Its absolute value, over its chance to be drawn.
    sizes: OutSingles

    @classmethod
    def empty(cls, capacity: int) -> Self:
        rows, slots = np.zeros((2, capacity), np.uint32)
        return cls(rows, slots, np.zeros(capacity, np.float32))


@subroutine
def mean_size(gradients: Array) -> float:
    """Return the sum of a row's absolute gradients, on average."""
    n_runs = gradients.size // LANES
    size = 0.0
    if n_runs:
        sizes = absolute(load(gradients, 0))
        for run in range(1, n_runs):
            sizes = sizes + absolute(load(gradients, run))
        size += total(sizes)
    for row in range(n_runs * LANES // gradients.shape[1], len(gradients)):
        size += abs(gradients[row, 0])
    return size / len(gradients)


@subroutine
def _draw_places(gradients: Array, sure_size: float, first_coins: int, places: Array) -> int:
    """List the drawn gradients by their places in memory, as far as there is room."""
    n_runs = gradients.size // LANES
    n_drawn = 0
    for first_run in range(0, n_runs, _RUNS_PER_WORD):
        # One loop over a word of draws is mispredicted less often than one for each run.
        drawn = 0
        for offset in range(min(_RUNS_PER_WORD, n_runs - first_run)):
            coins = load(_COINS, (first_coins + first_run + offset) % _RUNS_OF_COINS)
            excess = absolute(load(gradients, first_run + offset)) - coins * sure_size
            drawn |= bits_above(excess, 0.0) << (LANES * offset)
        while drawn and n_drawn < len(places):
            places[np.uintp(n_drawn)] = first_run * LANES + lowest_bit(drawn)
            n_drawn += 1
            drawn &= drawn - 1  # without its lowest bit
    # With one score, the last few rows make no whole run.
    for row in range(n_runs * LANES // gradients.shape[1], len(gradients)):
        if abs(gradients[row, 0]) > sure_size * _COINS[(first_coins + row) % _N_COINS]:
            places[n_drawn] = row
            n_drawn += 1
    return n_drawn


@inlined
def draw_sample(
    gradients: Array,
    n_scores: int,
    spare: tuple[int, int],
    sure_size: float,
    random_state: Array,
    sample: SearchSample,
) -> int:
    """Draw entries from the rows outside the `spare` range, and return their number.

    A gradient's chance is its size over `sure_size`, so the search spends its time on the rows
    that are still wrong, and its sums stay unbiased.
    """
    sure = np.float32(sure_size)
    n_drawn = _draw_places(gradients, sure, below(random_state, _RUNS_OF_COINS), sample.rows)
    width = np.uint32(gradients.shape[1])
    n_entries = np.uintp(0)  # Numba does not look for a negative index where it is unsigned
    for entry in range(n_drawn):
        row = place = sample.rows[entry]
        score = np.uint32(0)
        if n_scores > 1:
            row = np.uint32(place // width)
            score = np.uint32(place - row * width)
        gradient = gradients[row, score]
        sample.rows[n_entries] = row
        sample.slots[n_entries] = score + n_scores * (gradient > 0)
        sample.sizes[n_entries] = max(abs(gradient), sure)
        is_kept = ((row < spare[0]) | (row >= spare[1])) & (score < n_scores)
        n_entries += np.uintp(is_kept)  # no branch: the processor could not predict it
    return np.intp(n_entries)
