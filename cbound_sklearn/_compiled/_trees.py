"""Apply oblivious trees to binned rows.

`codes` has a byte for each feature and row, a feature's rows together. `tests` has, for each tree
and level, the words that `as_words` makes. The first level's answer is the highest bit of a leaf.
"""

import numpy as np

from .._utils import Array
from ._kernel import Bytes2, OutBytes2, OutWords3, kernel, subroutine

# The words of a test. A CUT says yes above a bin, with the answer of one bin flipped, which covers
# a threshold with gaps on either side, and a single level. The sets list their bins as packed
# bits: a SMALL_SET in one word, whose last bit stands for all later bins.
FEATURE, KIND, BIN, FLIPPED, BITS, TEST_WORDS = 0, 1, 2, 3, 4, 12
CUT, SMALL_SET, LARGE_SET = 0, 1, 2

_ABOVE = np.packbits(np.arange(256)[:, None] < np.arange(256), axis=1).view(np.uint64)
_ONLY = np.packbits(np.eye(256, dtype=bool), axis=1).view(np.uint64)


def as_words(features: Array, packed_masks: Array) -> Array:
    """Return the quickest form of each test, given 256 packed bits for its answers."""
    words, masks = np.zeros((len(features), TEST_WORDS), np.uint32), packed_masks.view(np.uint64)
    words[:, FEATURE], words[:, BITS:] = features, packed_masks.view("<u4")
    is_small = (packed_masks[:, 4:] == 255 * (packed_masks[:, 3:4] & 1)).all(axis=1)
    words[:, KIND] = np.where(is_small, SMALL_SET, LARGE_SET)
    n_no = 256 - np.bitwise_count(masks).sum(axis=1, dtype=np.intp)
    for bins in (np.minimum(n_no, 255), np.maximum(n_no - 2, 0)):
        flips = masks ^ _ABOVE[bins]
        cuts = np.flatnonzero(np.bitwise_count(flips).sum(axis=1) == 1)
        words[cuts, KIND], words[cuts, BIN] = CUT, bins[cuts]
        words[cuts, FLIPPED] = np.unpackbits(flips[cuts].view(np.uint8), axis=1).argmax(axis=1)
    return words


def as_packed_masks(words: Array) -> Array:
    """Invert `as_words`."""
    masks = (_ABOVE.take(words[:, BIN], 0) ^ _ONLY.take(words[:, FLIPPED], 0)).view(np.uint8)
    is_set = words[:, KIND] != CUT
    masks[is_set] = words[is_set, BITS:].astype("<u4", order="C").view(np.uint8)
    return np.asarray(masks)


@subroutine
def ask(
    codes: Array, start: int, stop: int, tests: Array, tree: int, answers: Array, line: int, at: int
) -> None:
    """Write a byte of answers for each of these rows, from `answers[line, at]` on."""
    first, at, n_rows, line = np.uintp(start), np.uintp(at), np.uintp(stop - start), np.uintp(line)
    for i in range(n_rows):
        answers[line, at + i] = 0
    for level in range(tests.shape[1]):
        feature, kind = tests[tree, level, FEATURE], tests[tree, level, KIND]
        cut, flipped = np.uint8(tests[tree, level, BIN]), np.uint8(tests[tree, level, FLIPPED])
        bits = tests[tree, level, BITS]
        for i in range(n_rows):
            code = codes[feature, first + i]
            if kind == CUT:
                is_yes = (code > cut) != (code == flipped)
            elif kind == SMALL_SET:
                is_yes = bits & np.uint32(1 << (min(code, np.uint8(31)) ^ 7)) != 0
            else:
                is_yes = tests[tree, level, BITS + (code >> 5)] >> (code & 31 ^ 7) & 1 != 0
            answers[line, at + i] = 2 * answers[line, at + i] + is_yes


@kernel
def find_leaves(codes: Bytes2, start: int, tests: OutWords3, leaves: OutBytes2) -> None:
    """Fill `leaves` (n_trees, n_rows) for the rows from `start` on."""
    for tree in range(len(tests)):
        ask(codes, start, start + leaves.shape[1], tests, tree, leaves, tree, np.intp(0))
