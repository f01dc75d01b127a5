"""Whether the rows that share a cell of two columns also share what a model gets wrong."""

import numpy as np

from . import Indices, OutSingles3, Singles, kernel

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@kernel
def cross_validated_gain(
    first_keys: Indices,
    second_keys: Indices,
    n_second_keys: int,
    halves: Indices,
    gradients: Singles,
    hessians: Singles,
    ridge: float,
    sums: OutSingles3,
) -> float:
    """Return the loss that each half of the rows would save by the other's step for each cell.

    The steps all get the one factor that is best. `sums` (a power of two, 2, 2) must be zero, and
    is left so. Where there are more cells than it has room for, some share a place.
    """
    last_place = np.uint64(len(sums) - 1)
    for row in range(len(halves)):
        cell = np.uint64(first_keys[row] * n_second_keys + second_keys[row])
        place = (cell * _GOLDEN_RATIO >> np.uint64(40)) & last_place
        half = np.uintp(halves[row])
        sums[place, half, 0] += gradients[row]
        sums[place, half, 1] += hessians[row]

    slope = 0.0
    curvature = 0.0
    for place in range(len(sums)):
        for half in range(2):
            step = sums[place, 1 - half, 0] / (sums[place, 1 - half, 1] + ridge)
            slope += step * sums[place, half, 0]
            curvature += step * step * sums[place, half, 1]
        for half in range(2):
            sums[place, half, 0] = sums[place, half, 1] = 0
    return max(slope, 0.0) ** 2 / (2 * curvature + 1e-12)
