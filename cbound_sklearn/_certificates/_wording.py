"""What a certificate assumes, in words, and how its numbers are written."""

import math

ROWS = "The rows are independent draws from the distribution that the model will meet."
GROUPS = (
    "The groups are independent draws from the distribution that the model will meet. The error is "
    "that of a random row of a new random group."
)
CLASSES = "The set of classes was known beforehand."
WEIGHTS = (
    "Any weight depends on its own row alone. The error is unweighted, on rows of positive weight."
)
OUTSIDE_TRAINING = "The frozen or precomputed voters were made without these rows."
FIT_PARAMS = "No fit parameter, such as a validation set, holds any of these rows."
STREAM = "Each row was passed to partial_fit once."
UNWRAPPED = (
    "No earlier step (selection, encoding, resampling) was fitted on these rows.",
    "These settings were not picked by comparing models on these rows. Inside a Pipeline or a "
    "search, certify(model) checks the steps and pays for the choice.",
)
UNCERTIFIED = (
    "It was fitted with certification=None. Refit with certification='auto', or use "
    "certify(model, X, y) on fresh rows."
)
FRESH = "These rows had no part in fitting or choosing the model, beyond any choice paid for above."
FROZEN_STEPS = "The frozen steps were fitted without these rows."
SAME_STEPS = "The vote was fitted on the output of these very steps."
NOTHING_ELSE = (
    "The rows were not resampled or transformed by hand, and no other model was tried on them."
)


def percent(value: float, *, up: bool = True) -> str:
    """Format a bound to three digits, rounded so that it stays true."""
    if value <= 0:
        return "0%"
    unit = 10.0 ** (math.floor(math.log10(100 * value)) - 2)
    return f"{(math.ceil if up else math.floor)(100 * value / unit) * unit:.6g}%"


def confidence(delta: float) -> str:
    return f"{100 * (1 - delta):.14g}% confidence"
