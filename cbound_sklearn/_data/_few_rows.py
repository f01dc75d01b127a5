"""The sizes below which a set of rows could point to a person."""

import numpy as np

from .._utils._arrays import Array, PerRow

# No count is shown for fewer rows than this.
FEWEST_SHOWN_ROWS = 10
# A category is common with the first share of the rows, and always with the second or with so many.
_COMMON_SHARE = 0.01
_AMPLE_SHARE = 0.05
_AMPLE_ROWS = 100
# With fewer groups than this, one of them is a site or a source, and no person.
_MANY_GROUPS = 20


def rows_of_a_common_category(n_rows: int) -> float:
    wanted = max(_COMMON_SHARE * n_rows, FEWEST_SHOWN_ROWS)
    return max(min(wanted, _AMPLE_SHARE * n_rows, _AMPLE_ROWS), 2)


def category_sizes(codes: PerRow, n_categories: int, groups: PerRow | None) -> Array:
    """Count the rows of each category. That of one person counts as one row."""
    is_listed = (codes >= 0) & (codes < n_categories)
    sizes = np.bincount(codes[is_listed], minlength=n_categories)
    if groups is None or len(np.unique(groups)) < _MANY_GROUPS:
        return sizes
    n_groups = np.bincount(
        codes[one_row_a_group(codes, n_categories, groups)], minlength=n_categories
    )
    return np.where(n_groups > 1, sizes, n_groups)


def one_row_a_group(codes: PerRow, n_categories: int, groups: PerRow | None) -> Array:
    """Return the rows that have a category, but only the first of each group with that category."""
    rows = np.flatnonzero((codes >= 0) & (codes < n_categories))
    if groups is None:
        return rows
    pairs = groups[rows].astype(np.int64) * n_categories + codes[rows]
    return np.asarray(rows[np.unique(pairs, return_index=True)[1]])
