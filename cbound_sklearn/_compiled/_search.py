"""Choose a tree's tests. Each level tries a few at random, and takes the best.

That is much cheaper than trying all, and overfits less. Seven tests make a byte of answers for each
row, and one vector operation adds the row to the sums of all seven, and to its node's totals.

The search reads *entries*. `places` (2, n_entries) has each one's row, counted from `start`, and
its slot among the sums of a node. `pulls` (2, n_entries) has its residual and its curvature.
"""

import numpy as np

from .._utils import Array
from ._kernel import subroutine
from ._lanes import LANES, add, lane_of, load
from ._trees import BIN, BITS, FEATURE, FLIPPED, KIND, LARGE_SET, SMALL_SET, TEST_WORDS

# The columns of `about`, which has a row for each feature. From SPECIAL on come the bin and the
# flipped bin of the test for each of its special values.
N_BINS, IS_NOMINAL, GAP_BIN, DIRECTION, N_SPECIAL, SPECIAL = range(6)
# With one score, entries take turns between two slots, so that one need not wait for the last.
COPIES = 2
# In rows. It keeps a test from winning by a few rows that it sets apart.
_RIDGE = 5.0
# Once there are more than a few winners, some proposals are one of them with its cut moved by
# up to this share of the bins. That finds the features that matter, and their best cuts.
_FEW_WINNERS, _JITTER = 60, 0.05
# A level's mean residual is taken from about so many rows, and shrunk as if by so many of none.
LEVEL_ROWS, _LEVEL_RIDGE = 32, 10.0
# The shares of tests that ask only whether a value is missing, or about only one level.
_GAP_TESTS, SINGLE_LEVEL_TESTS = 0.2, 0.4
# The share of a feature's tests that ask for one of its special values grows so with each, to half.
_SPECIAL_TESTS = 0.125
# For each byte of answers, a 1 for the totals and then its seven bits.
_ANSWERS = np.unpackbits(np.arange(128, 256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)


@subroutine
def uniform(key: int) -> float:
    """Return a number in [0, 1) that is random for each key, with the constants of SplitMix64."""
    word = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(word >> np.uint64(32))) * 2.0**-32


@subroutine
def propose(
    about: Array, deck: Array, won: Array, n_trees: int, reuse: float, key: int
) -> tuple[int, int, int]:
    """Return the feature, bin and flipped bin of a new cut, or of one near a test that `won`."""
    which, place, kind = uniform(key), uniform(key + 1), uniform(key + 2)
    feature = deck[int(which * len(deck))]
    cut = place * (about[feature, N_BINS] - 1)
    if uniform(key + 3) * max(_FEW_WINNERS / (n_trees * won.shape[1]), 1.0) < reuse:
        tree, level = divmod(int(which * n_trees * won.shape[1]), won.shape[1])
        feature, above = np.intp(won[tree, level, FEATURE]), won[tree, level, BIN]
        n_cuts = about[feature, N_BINS] - 1
        cut = above - (above == won[tree, level, FLIPPED]) + uniform(key + 4)
        cut = abs(cut + _JITTER * n_cuts * (2 * place - 1))
        cut = cut if cut < n_cuts else place * n_cuts
    n_special = about[feature, N_SPECIAL]
    if uniform(key + 7) < min(_SPECIAL_TESTS * n_special, 0.5):
        at = SPECIAL + 2 * int(place * n_special)
        return feature, about[feature, at], about[feature, at + 1]
    gap = about[feature, GAP_BIN]
    if gap and kind < (1 + _GAP_TESTS) / 2:
        return feature, 255 if kind < _GAP_TESTS else int(cut), gap
    return feature, int(cut) + 1, int(cut) + 1  # to flip the bin at a cut is to move it down


@subroutine
def widen_to_set(
    codes: Array,
    n_bins: int,
    rows: Array,
    spare: Array,
    n_spare: int,
    means: Array,
    tests: Array,
    byte: int,
    lane: int,
) -> None:
    """Add the levels whose residuals lie further from 0 than the test's own, on the same side.

    `spare` (2, n_spare) has the residuals and weights of `rows`, which the search does not see.
    Ranked on the rows that judge it, a set of many levels would always win.
    """
    feature, own = tests[byte, lane, FEATURE], tests[byte, lane, FLIPPED]
    for code in range(n_bins):
        means[code, 0] = means[code, 1] = 0
    for j in range(min(n_spare, LEVEL_ROWS * n_bins)):
        code = codes[feature, rows[j]]
        means[code, 0] += spare[0, j]
        means[code, 1] += spare[1, j]
    pivot = means[own, 0] / (means[own, 1] + _LEVEL_RIDGE)
    for word in range(BITS, TEST_WORDS):
        tests[byte, lane, word] = 0
    for code in range(n_bins):
        is_beyond = (means[code, 0] - pivot * (means[code, 1] + _LEVEL_RIDGE)) * pivot > 0
        tests[byte, lane, BITS + (code >> 5)] |= (is_beyond | (code == own)) << (code & 31 ^ 7)
    tests[byte, lane, KIND] = SMALL_SET if n_bins < 32 else LARGE_SET


@subroutine
def best_test(
    places: Array,
    pulls: Array,
    first: int,
    last: int,
    planes: Array,
    n_nodes: int,
    n_scores: int,
    sums: Array,
) -> tuple[int, int]:
    """Return the byte and lane of the test whose steps on both sides would lower the loss most.

    `planes` has each row's node, and then its bytes of answers.
    """
    n_slots, n_bytes = max(n_scores, COPIES), len(planes) - 1
    cell = 2 * n_bytes  # the runs of one slot of one node
    for at in range(LANES * (n_nodes * n_slots * cell + 1)):
        sums[at] = 0
    for byte in range(0, n_bytes, 2):  # a second byte costs half as much as a second pass
        has_second = byte + 1 < n_bytes
        for entry in range(np.uintp(first), np.uintp(last)):
            row, residual, curvature = places[0, entry], pulls[0, entry], pulls[1, entry]
            at = (planes[0, row] * n_slots + places[1, entry]) * cell + 2 * byte
            yes = load(_ANSWERS, planes[np.uintp(byte + 1), row])
            add(sums, at, yes * residual)
            add(sums, at + 1, yes * curvature)
            if has_second:
                yes = load(_ANSWERS, planes[np.uintp(byte + 2), row])
                add(sums, at + 2, yes * residual)
                add(sums, at + 3, yes * curvature)
    best, best_byte, best_lane, zeros = -1.0, 0, 1, load(sums, n_nodes * n_slots * cell)
    for byte in range(n_bytes):
        gains = zeros
        for node in range(n_nodes):
            yes = no = stiffness = pull = zeros
            for slot in range(n_slots):
                at = (node * n_slots + slot) * cell + 2 * byte
                pull, stiffness = pull + load(sums, at), stiffness + load(sums, at + 1)
                if n_scores > 1 or slot == n_slots - 1:
                    rest = pull - lane_of(pull, 0)
                    yes, no, pull = yes + pull * pull, no + rest * rest, zeros
            # The classes share one curvature. With its own, a class of few rows would decide.
            others = stiffness * -1 + lane_of(stiffness, 0)
            gains = gains + yes / (stiffness + _RIDGE) + no / (others + _RIDGE)
        for lane in range(1, LANES):
            if lane_of(gains, lane) > best:
                best, best_byte, best_lane = lane_of(gains, lane), byte, lane
    return best_byte, best_lane
