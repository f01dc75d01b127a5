"""What a certificate assumes, in words, and how its numbers are written."""

import textwrap
from collections.abc import Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from .._utils._progress import printable

ROWS = "The rows are independent, and future rows come from the same source."
GROUPS = "The groups are independent, count equally, and come from the source of future groups."
BACKTESTED = "For a backtested figure, the future brings no greater change than these rows did."
CLASSES = "The classes were known beforehand."
WEIGHTS = "Any weight depends on its own row alone. The claims ignore the size of weights."
OUTSIDE_TRAINING = "The frozen or precomputed voters were made without these rows."
FIT_PARAMS = "No fit parameter, such as a validation set, holds any of these rows."
STREAM = "Each row was passed to partial_fit once."
OTHER_ROUTES = (
    "fit CertifiedClassifier(model), which certifies the whole of it, or certify it on fresh rows "
    "with certify(model, X, y)"
)
UNCERTIFIED = (
    f"It was fitted with certification=None. Refit with certification='auto', {OTHER_ROUTES}."
)
FRESH = "These rows had no part in fitting the model, or in any choice that is not paid for."
FROZEN_PARTS = "What is frozen was fitted and chosen without these rows."
FROZEN_STEPS = "The frozen steps were fitted without these rows."
SAME_STEPS = "The vote was fitted on the output of these very steps."
NOTHING_ELSE = (
    "The rows were not resampled or transformed by hand, and no model was tried on them by hand."
)
# In place of the name of a column, for subgroups that were given as values.
GIVEN_APART = "the subgroup"
WARNING = "Warning: "


def warnings_in(notes: Iterable[str]) -> list[str]:
    """Return the notes that must be read before anything else."""
    return [note for note in notes if note.startswith(WARNING)]


def percent(value: float, *, up: bool = True) -> str:
    """Format a bound to three digits, rounded so that it stays true."""
    in_percent = 100 * Decimal(str(max(value, 0)))
    return f"{_rounded(in_percent, up=up)}%"


def gap_limits(low: float, high: float) -> str:
    upper = f"at most {percent(high)}"
    if low > 0:
        return f"at least {percent(low, up=False)} and {upper}"
    return upper


def amount(value: float, *, up: bool = True) -> str:
    """Format a bound that is no share."""
    return _rounded(Decimal(str(value)), up=up)


def _rounded(value: Decimal, *, up: bool) -> str:
    three_digits = Context(prec=3, rounding=ROUND_CEILING if up else ROUND_FLOOR)
    return f"{float(three_digits.plus(value)):.6g}"


def subgroup_name(column: str, value: object) -> str:
    return f"{column} is {'missing' if value is None else repr(value)}"


def confidence(delta: float) -> str:
    return f"{100 * (1 - delta):.14g}% confidence"


def fill(lines: list[str]) -> str:
    filled = []
    for line in lines:
        indent = "  " if line.startswith("- ") else ""
        filled.append(textwrap.fill(line, 88, subsequent_indent=indent))
    return printable("\n".join(filled))
