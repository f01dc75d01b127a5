"""Signs that a certificate's assumptions fail. None is proof, so each is a warning and no refusal.

A doubt is one of a certificate's notes, and so stays with it when it is printed or saved.
"""

import warnings
from collections.abc import Iterable

_PREFIX = "Warning: "
_FALSE = "so the certificate may be false"

COPIES = (
    f"{_PREFIX}Many rows are exact copies of others, {_FALSE}: a copy is no new evidence. Drop the "
    "copies, or pass groups= with one value for all the copies of a row. To rebalance classes, use "
    "class_weight."
)
SEEN_BATCH = (
    f"{_PREFIX}partial_fit was given rows that it had seen before, {_FALSE}. One pass is all that "
    "it needs: start again with a clone, and pass each row once."
)
SORTED_STREAM = (
    f"{_PREFIX}The shares of the classes differ between batches by more than chance allows, "
    f"{_FALSE}. If the rows are sorted by label, shuffle them and start again with a clone."
)
ONE_LABEL = (
    f"{_PREFIX}All the rows so far have one label. If they are sorted by label the certificate is "
    "false: shuffle them and start again with a clone."
)
TRAINING_ROWS = (
    f"{_PREFIX}Rows given as fresh are among the model's training rows, {_FALSE}. Use rows that "
    "had no part in fitting it."
)
UNGROUPED = (
    f"{_PREFIX}The model was fitted with groups, but these rows came without any and each counts "
    f"as independent, {_FALSE}. Pass their groups=, with a value for each row if none are related."
)
WITHHELD_GROUPS = (
    f"{_PREFIX}The search was given groups, but CBoundMajorityVote never saw them and counted "
    f"every row as independent, {_FALSE}. Refit after "
    "sklearn.set_config(enable_metadata_routing=True), fit CertifiedClassifier(search) with the "
    "groups, or use certify(model, X, y, groups=...) on fresh rows."
)
STEPS_OUTSIDE = (
    f"{_PREFIX}A step before CertifiedClassifier was fitted on the bound rows too, {_FALSE}. Put "
    "the Pipeline inside it: CertifiedClassifier(make_pipeline(...))."
)
SEARCH_OUTSIDE = (
    f"{_PREFIX}A search chose the settings of CertifiedClassifier on the bound rows too, {_FALSE}. "
    "Put the search inside it: CertifiedClassifier(GridSearchCV(...))."
)
CHECKED_ON_TRAINING_ROWS = (
    f"{_PREFIX}These rows are among the model's training rows, so they say nothing about new ones."
)
CHECKED_WITHOUT_GROUPS = (
    f"{_PREFIX}The model was fitted with groups, but these rows came without any. If they are "
    "related, false alarms are more frequent than delta: pass their groups=."
)
TIME_SERIES = (
    f"{_PREFIX}The search split the rows as a time series, whose rows are seldom independent, "
    f"{_FALSE}. No certificate covers a future that differs from the past."
)


def batch_dependent(what: str) -> str:
    return (
        f"{_PREFIX}The output of {what} for a row depends on the other rows in the batch, "
        f"{_FALSE}. Have it learn its statistics in fit, as StandardScaler does."
    )


def doubts_in(notes: Iterable[str]) -> list[str]:
    return [note for note in notes if note.startswith(_PREFIX)]


def as_message(doubt: str) -> str:
    return doubt.removeprefix(_PREFIX)


def announce_doubts(notes: Iterable[str], already_said: Iterable[str] = ()) -> None:
    for doubt in dict.fromkeys(doubts_in(notes)):
        if doubt not in already_said:
            warnings.warn(as_message(doubt), UserWarning, stacklevel=4)
