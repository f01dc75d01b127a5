"""The number and the labels of the columns in `fit`, which later tables must share."""

from itertools import zip_longest
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._utils._arrays import Table
from ._frames import column_labels, is_documents, is_frame, read_once
from ._profile import TableProfile


def describe_columns(X: Table, profile: TableProfile) -> dict[str, Any]:
    """Return the fitted attributes that are about the columns."""
    found: dict[str, Any] = {"_profile": profile}
    if not is_documents(X):
        found["n_features_in_"] = X.shape[1]
    names = read_once(X).names if is_frame(X) else []
    if names and all(isinstance(name, str) for name in names):
        found["feature_names_in_"] = np.array(names, dtype=object)
    return found


def check_columns(estimator: Any, X: Table) -> None:
    """Raise, in scikit-learn's words, unless X has the columns that the estimator was fitted on."""
    if is_documents(X) == hasattr(estimator, "n_features_in_"):
        then, now = ("a table", "texts") if is_documents(X) else ("texts", "a table")
        raise ValueError(f"The model was fitted on {then}, but X is {now}.")
    labels = column_labels(X) or [], estimator._profile.labels or []
    # A file turns the label 2022 into text.
    given, fitted = (list(map(str, each)) for each in labels)
    if is_documents(X) or (given and given == fitted):
        return

    # Beside names, the numbers that pandas gives the columns of an array say as little as none.
    are_numbers = all(name.isdecimal() for name in given + fitted)
    if any(each == list(range(len(each))) and not (each and are_numbers) for each in labels):
        validate_data(estimator, X, reset=False, skip_check_array=True)
        return

    message = "The feature names should match those that were passed during fit.\n"
    unseen = set(given) - set(fitted)
    lost = set(fitted) - set(given)
    for names, what in [
        (unseen, "unseen at fit time"),
        (lost, "seen at fit time, yet now missing"),
    ]:
        if names:
            message += f"Feature names {what}:\n"
            message += "".join(f"- {name}\n" for name in sorted(names)[:20])
    if set(given) == set(fitted):
        moved = [name for name, was in zip_longest(given, fitted) if name != was]
        message += "Feature names must be in the same order as they were in fit.\n"
        message += f"These columns have moved: {moved[:20]}."
    raise ValueError(message)
