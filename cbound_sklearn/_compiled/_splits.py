"""The splits of oblivious trees, and the leaves that they lead rows to.

Each level of an oblivious tree has one split, which asks all its rows the same question. The first
level's answer is the highest bit of a leaf's number. `codes` has a byte for each feature and row,
which is the row's bin, and a feature's rows lie together.
"""

from typing import Annotated

import numpy as np

from .._utils._arrays import Array
from . import Bytes2, OutBytes2, inlined, kernel, records, subroutine

N_BINS = 256
LAST_BIN = N_BINS - 1
WORD_BITS = 32

# A CUT says yes above its `threshold`, with the answer of the `flipped` bin reversed. That covers
# missing values on either side of a threshold, and a question about one bin alone. The sets list
# their bins as `bits`. A SMALL_SET needs one word, whose last bit stands for all later bins.
CUT = 0
SMALL_SET = 1
LARGE_SET = 2
SPLIT_DTYPE = np.dtype(
    [
        ("feature", np.uint32),
        ("kind", np.uint8),
        ("threshold", np.uint8),
        ("flipped", np.uint8),
        ("bits", "<u4", N_BINS // WORD_BITS),
    ],
    align=True,
)
Splits = Annotated[Array, records(SPLIT_DTYPE, n_axes=1)]
Splits2 = Annotated[Array, records(SPLIT_DTYPE, n_axes=2)]

_BINS = np.arange(N_BINS)
_BINS_ABOVE = np.packbits(_BINS[:, None] < _BINS, axis=1).view(np.uint64)
_BIN_ALONE = np.packbits(_BINS[:, None] == _BINS, axis=1).view(np.uint64)
# A saved mask has its first bin in the highest bit of a byte, and a split has it in the lowest.
_REVERSED_BYTES = np.packbits(
    np.unpackbits(_BINS.astype(np.uint8), bitorder="little"), bitorder="big"
)


def as_splits(features: Array, packed_masks: Array) -> Array:
    """Return the quickest form of each split, given 256 packed bits for its answers."""
    splits = np.zeros(len(features), SPLIT_DTYPE)
    splits["feature"] = features
    splits["bits"] = _REVERSED_BYTES.take(packed_masks).view("<u4")
    last_answers = packed_masks[:, 3:4] & 1
    is_small = (packed_masks[:, 4:] == 255 * last_answers).all(axis=1)
    splits["kind"] = np.where(is_small, SMALL_SET, LARGE_SET)

    # The flipped bin of a cut adds one to the bins that say no, or takes one away.
    masks = packed_masks.view(np.uint64)
    n_no = N_BINS - _count_bits(masks)
    for thresholds in (np.minimum(n_no, LAST_BIN), np.maximum(n_no - 2, 0)):
        flips = masks ^ _BINS_ABOVE.take(thresholds, axis=0)
        cuts = np.flatnonzero(_count_bits(flips) == 1)
        splits["kind"][cuts] = CUT
        splits["threshold"][cuts] = thresholds[cuts]
        splits["flipped"][cuts] = np.unpackbits(flips[cuts].view(np.uint8), axis=1).argmax(axis=1)
    return splits


def _count_bits(masks: Array) -> Array:
    return np.asarray(sum(np.bitwise_count(masks).T.astype(np.intp)))


def as_packed_masks(splits: Array) -> Array:
    """Invert `as_splits`."""
    above = _BINS_ABOVE.take(splits["threshold"], axis=0)
    masks = (above ^ _BIN_ALONE.take(splits["flipped"], axis=0)).view(np.uint8)
    is_set = splits["kind"] != CUT
    masks[is_set] = _REVERSED_BYTES.take(splits["bits"][is_set].view(np.uint8))
    return np.asarray(masks)


@subroutine
def append_answers(codes: Bytes2, first_row: int, split: Array, answers: Array) -> None:
    """Shift the answer of each row from `first_row` on into its byte of `answers`."""
    bins = codes[split["feature"], first_row:]
    # A loop for each kind, so that each is compiled to vector instructions.
    if split["kind"] == CUT:
        threshold = split["threshold"]
        flipped = split["flipped"]
        for row in range(len(answers)):
            is_yes = (bins[row] > threshold) != (bins[row] == flipped)
            answers[row] = 2 * answers[row] + is_yes
    elif split["kind"] == SMALL_SET:
        word = split["bits"][0]
        for row in range(len(answers)):
            place = min(bins[row], np.uint8(WORD_BITS - 1))
            is_yes = word & np.uint32(1 << np.intp(place)) != 0
            answers[row] = 2 * answers[row] + is_yes
    else:
        words = split["bits"]
        for row in range(len(answers)):
            word = words[bins[row] >> 5]
            is_yes = word & np.uint32(1 << np.intp(bins[row] & 31)) != 0
            answers[row] = 2 * answers[row] + is_yes


@inlined
def fill_answers(codes: Bytes2, first_row: int, splits: Splits, answers: Array) -> None:
    """Give each row from `first_row` on a bit for each split. For a tree, that is its leaf."""
    for row in range(len(answers)):
        answers[row] = 0
    for index in range(len(splits)):
        append_answers(codes, first_row, splits[index], answers)


@kernel
def find_leaves(codes: Bytes2, first_row: int, splits: Splits2, leaves: OutBytes2) -> None:
    """Fill `leaves` (n_trees, n_rows) for the rows from `first_row` on."""
    for tree in range(len(splits)):
        fill_answers(codes, first_row, splits[tree], leaves[tree])
