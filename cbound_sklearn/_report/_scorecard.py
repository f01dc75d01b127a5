"""A vote as a table of points that a reviewer can add up by hand."""

import csv
import io
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.special import logit

from .._data._few_rows import FEWEST_SHOWN_ROWS
from .._data._notation import parse
from .._fit._rule import Rule
from .._fit._vote import FittedVote
from .._tables._card import MOST_QUESTIONS, Line, card_lines, pooled_lines
from .._utils._arrays import Array
from ..export._program import Card
from ._html import as_html
from ._section import Section
from ._text import as_text


class Scorecard:
    """For each feature its ranges or categories, their points, and what the prior rows show there.

    Get one from a model's ``scorecard``. Print it, display it in a notebook, or call `to_frame`.
    The points of the lines that a row meets add up to the model's ``points``: a total on its
    `PointScale`, or else the log-odds of ``predict_proba``. For more than two classes each has its
    own total, and the probabilities are their softmax.
    """

    def __init__(
        self, vote: FittedVote, event: int, rule: Rule | None = None, steps: bool = False
    ) -> None:
        tables = vote.voters.tables(vote.coef)
        if tables is None or tables.depth > MOST_QUESTIONS:
            raise ValueError(
                "scorecard needs Stumps or Trees(max_depth=2) as voters: no other vote is a short "
                f"sum of points. This one has {vote.voters.kind()}."
            )

        card = Card.of(vote, rule)
        self._lines = card.lines if card else card_lines(tables)
        scores = np.array([line.scores for line in self._lines])
        self._points = vote.slope * vote.layout.centred(scores)
        if card:
            self._points = np.array(card.points)[:, None]

        labels = vote.classes.tolist() if len(vote.classes) > 2 else []
        self._headings = [f"points_{label}" for label in labels] or ["points"]
        self._instructions = _instructions(vote, rule, card)
        self._evidence: dict[str, list[Any]] = {}
        if self._lines[0].counts is not None:
            self._evidence = _evidence(self._lines, event)
            self._instructions += (
                f" The rate is that of {vote.classes.tolist()[event]!r} among the prior rows."
            )
        if any(" = " in line.range and not np.isnan(line.low) for line in self._lines):
            self._instructions += (
                " Where a column held only whole numbers, one beyond its lines takes the nearest."
            )
        if steps or tables.steps:
            self._instructions += " The features are the outputs of the steps before the voters."

    def __len__(self) -> int:
        return len(self._lines)

    def to_dict(self) -> dict[str, list[Any]]:
        """Return the columns as plain lists, with nothing rounded.

        Returns
        -------
        dict
            "feature"; "range", a condition in words; "points", or "points_<label>" for each of
            more than two classes; "share"; and "low" and "high", which give a range of numbers as
            low < x ≤ high and are NaN on any other line. The first line is the baseline. For
            two classes there follow "rows" and "events", counted on the prior rows; "event_rate";
            "woe", the weight of evidence; and "iv", the information value of the line's feature.
            The first four are NaN on a line of under ten rows, and on one more line if the
            totals would otherwise give those away.
        """

        def columns(*names: str) -> dict[str, list[Any]]:
            return {name: [getattr(line, name) for line in self._lines] for name in names}

        points = dict(zip(self._headings, self._points.T.tolist(), strict=True))
        evidence = {name: list(values) for name, values in self._evidence.items()}
        return columns("feature", "range") | points | columns("share", "low", "high") | evidence

    def to_frame(self, backend: Any = "pandas") -> Any:
        """Return the columns of `to_dict` as a data frame.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}, default="pandas"
            The library, which must be installed.

        Returns
        -------
        data frame
            A row for each line.
        """
        return nw.from_dict(self.to_dict(), backend=backend).to_native()

    def to_csv(self, path: str | PathLike[str] | None = None) -> str:
        """Return the columns of `to_dict` as CSV, in which text stays text in a spreadsheet.

        Text that a spreadsheet would take for a formula, a number or a date starts with an
        apostrophe. What is not known is empty, and so is the open end of a range.

        Parameters
        ----------
        path : str or path-like, default=None
            A file to write it to, as UTF-8 with the mark that Excel needs to see that.

        Returns
        -------
        str
            A header, and a row for each line.
        """
        columns = self.to_dict()
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(columns)
        writer.writerows(map(_as_cell, row) for row in zip(*columns.values(), strict=True))
        if path is not None:
            Path(path).write_text(text.getvalue(), encoding="utf-8-sig", newline="")
        return text.getvalue()

    def _section(self, most_lines: int | None = None) -> Section:
        measures = ["rows", "rate", "WoE", "IV"] if self._evidence else []
        grid = [["if", *self._headings, "share", *measures]]
        form = "+d" if self._points.dtype.kind == "i" else "+.3f"
        for index, line in enumerate(self._lines[:most_lines]):
            points = (format(each, form) for each in self._points[index])
            grid.append([line.range, *points, f"{line.share:.1%}", *self._evidence_cells(index)])

        n_left = len(self) + 1 - len(grid)
        rest = f"The model's scorecard() has {n_left:,} more lines. max_voters makes it shorter."
        return Section(
            "Scorecard",
            paragraphs=[self._instructions],
            tables=[grid],
            footnote=rest if n_left else "",
            wraps=True,
        )

    def _evidence_cells(self, index: int) -> list[str]:
        if not self._evidence:
            return []
        forms = {"rows": ",d", "event_rate": ".1%", "woe": "+.2f", "iv": ".3f"}
        found = {name: self._evidence[name][index] for name in forms}
        if self._lines[index - 1].feature == self._lines[index].feature:
            found["iv"] = np.nan  # once for each feature
        return ["" if np.isnan(each) else format(each, forms[name]) for name, each in found.items()]

    def __repr__(self) -> str:
        return as_text([self._section()])

    def _repr_html_(self) -> str:
        return as_html([self._section()], {})


def _as_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value if np.isfinite(value) else None  # -inf would be a formula
    is_misread = not value[:1].isalnum() or parse(value).readings
    return f"'{value}" if is_misread else value


def _evidence(lines: list[Line], event: int) -> dict[str, list[Any]]:
    """What is hidden for too few rows is NaN."""
    counts = np.array([line.counts for line in lines], dtype=np.float64)[:, [1 - event, event]]
    totals = np.maximum(np.rint(counts[0]), 1)
    rows = np.rint(counts.sum(axis=1))
    owners = np.array([min(line.masks) if len(line.masks) == 1 else -1 for line in lines])
    is_hidden = rows < FEWEST_SHOWN_ROWS
    information = np.full(len(lines), np.nan)
    for feature in np.unique(owners[owners >= 0]):
        own = owners == feature
        is_hidden[own], pools = pooled_lines(rows[own])
        by_pool = [np.bincount(pools, each) for each in counts[own].T]
        pooled = np.rint(np.column_stack(by_pool))
        shares = _class_shares(pooled[pooled.any(axis=1)], totals)
        information[own] = (shares[:, 0] - shares[:, 1]) @ _weight_of_evidence(shares)

    counts = np.where(is_hidden[:, None], np.nan, np.rint(counts))
    rows = counts.sum(axis=1)
    woe = _weight_of_evidence(_class_shares(counts, totals))
    return {
        "rows": _whole(rows),
        "events": _whole(counts[:, 1]),
        "event_rate": (counts[:, 1] / rows).tolist(),
        "woe": [np.nan, *woe[1:].tolist()],
        "iv": information.tolist(),
    }


def _class_shares(counts: Array, totals: Array) -> Array:
    """Half a row of each class keeps the evidence finite on a line that lacks one."""
    lacks_a_class = (counts == 0).any(axis=1, keepdims=True)
    return np.asarray((counts + 0.5 * lacks_a_class) / totals)


def _weight_of_evidence(shares: Array) -> Array:
    """It is the logarithm of a line's share of the other rows over its share of the events."""
    return np.asarray(np.log(shares[:, 0] / shares[:, 1]))


def _whole(counts: Array) -> list[Any]:
    return [each if np.isnan(each) else int(each) for each in counts.tolist()]


def _in_whole_points(card: Card, labels: list[Any], rule: Rule | None) -> str:
    scale = card.scale
    event = repr(labels[card.scale.event])
    text = (
        f"A total of {scale.points:g} stands for odds of {scale.odds:g} to 1 against {event}, and "
        f"{scale.pdo:g} more double them. If it is at most {card.cutoff}, predict {event}."
    )
    if card.unsure is None:
        return text
    if rule and rule.threshold == np.inf:
        return f"{text} No row is accepted."
    return f"{text} A row is accepted if it is at most {card.unsure[0]} or above {card.unsure[1]}."


def _instructions(vote: FittedVote, rule: Rule | None, card: Card | None) -> str:
    threshold = rule.threshold if rule else None
    start = "Add up the points of every line that a row meets."
    if card:
        return f"{start} {_in_whole_points(card, vote.classes.tolist(), rule)}"
    if len(vote.classes) > 2:
        text = f"{start} The class with the most is predicted; their softmax is the probabilities."
    else:
        first, second = map(repr, vote.classes.tolist())
        text = f"{start} The total is the log-odds of {second} against {first}."
        if vote.class_shift:
            text += (
                f" That is with the class weights: for the true one, add {-vote.class_shift:+.3f}."
            )
        if rule and rule.moves_predictions:
            assert rule.positive is not None
            side, cutoff = ("least", 1) if rule.positive else ("most", -1)
            label = second if rule.positive else first
            return (
                f"{text} If it is at {side} {cutoff * _log_odds(threshold):+.3f}, predict {label}."
            )
        text += f" If it is above 0, predict {second}."
    if rule is None or not rule.goal.abstains or threshold is None:
        return text
    if not np.isfinite(threshold):
        return f"{text} No row is accepted."
    if len(vote.classes) > 2:
        return f"{text} A row is accepted if the largest is at least {threshold:.4f}."
    return f"{text} A row is accepted if it is at least {max(_log_odds(threshold), 0):.3f} from 0."


def _log_odds(probability: Any) -> float:
    return float(logit(np.clip(probability, 0, 1)))
