"""A vote as a table of points that a reviewer can add up by hand."""

import textwrap
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.special import logit

from .._certificates._target import ACCEPTED
from .._model._rule import Rule
from .._model._vote import FittedVote
from .._tables._card import card_lines
from .._utils import PLAIN_SIGNS
from . import _html, _text
from ._section import Section

_CONDITION_WIDTH = 64
_MOST_QUESTIONS = 2


class Scorecard:
    """For each feature its ranges or levels, their points, and their share of the prior rows.

    Get one from a model's ``scorecard``. Print it, display it in a notebook, or call `to_frame`.
    The points of the lines that a row meets add up to the log-odds of ``predict_proba``. For more
    than two classes each has its own total, and the probabilities are their softmax.
    """

    def __init__(self, vote: FittedVote, rule: Rule | None = None, steps: bool = False) -> None:
        tables = vote.voters.tables(vote.coef)
        if tables is None or tables.depth > _MOST_QUESTIONS:
            raise ValueError(
                "scorecard needs Stumps or Trees(max_depth=2) as voters: no other vote is a short "
                f"sum of points. This one has {vote.voters.kind()}."
            )
        self._lines = card_lines(tables)
        scores = np.array([line.scores for line in self._lines])
        self._points = vote.sharpness * vote.layout.centred(scores)
        labels = vote.classes.tolist() if len(vote.classes) > 2 else []
        self._headings = [f"points_{label}" for label in labels] or ["points"]
        self._instructions = _instructions(vote, rule)
        if any(" = " in line.range and not np.isnan(line.low) for line in self._lines):
            self._instructions += (
                " Where a column held only whole numbers, one beyond its lines takes the nearest."
            )
        if steps or tables.steps:
            self._instructions += " The features are the outputs of the steps before the voters."

    def __len__(self) -> int:
        return len(self._lines)

    def to_dict(self) -> dict[str, list[Any]]:
        """Return the columns as plain lists, with nothing rounded but the words.

        Returns
        -------
        dict
            "feature"; "range", a condition in words; "points", or "points_<label>" for each of
            more than two classes; "share"; and "low" and "high", which give a range of numbers as
            low < x ≤ high and are NaN on any other line. The first line is the baseline.
        """

        def columns(*names: str) -> dict[str, list[Any]]:
            return {name: [getattr(line, name) for line in self._lines] for name in names}

        points = dict(zip(self._headings, self._points.T.tolist(), strict=True))
        return columns("feature", "range") | points | columns("share", "low", "high")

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

    def _section(self, width: int | None) -> Section:
        grid = [["if", *self._headings, "share"]]
        for line, points in zip(self._lines, self._points, strict=True):
            first, *rest = (
                textwrap.wrap(line.range.translate(PLAIN_SIGNS), width) if width else [line.range]
            )
            grid.append([first, *(f"{each:+.3f}" for each in points), f"{line.share:.1%}"])
            grid += [[f"  {more}", *[""] * (len(points) + 1)] for more in rest]
        return Section("Scorecard", paragraphs=[self._instructions], tables=[grid])

    def __repr__(self) -> str:
        return _text.render([self._section(_CONDITION_WIDTH)])

    def _repr_html_(self) -> str:
        return _html.fragment([self._section(None)], {})


def _instructions(vote: FittedVote, rule: Rule | None) -> str:
    threshold = rule.threshold if rule else None
    start = "Add up the points of every line that a row meets."
    if len(vote.classes) > 2:
        text = f"{start} The class with the most is predicted; their softmax is the probabilities."
    else:
        first, second = map(repr, vote.classes.tolist())
        text = f"{start} The total is the log-odds of {second} against {first}."
        if rule and rule.moves_predictions:
            assert rule.positive is not None
            side, cutoff = ("least", 1) if rule.positive else ("most", -1)
            label = second if rule.positive else first
            return (
                f"{text} If it is at {side} {cutoff * _log_odds(threshold):+.3f}, predict {label}."
            )
        text += f" If it is above 0, predict {second}."
    if rule is None or rule.target != ACCEPTED or threshold is None:
        return text
    if not np.isfinite(threshold):
        return f"{text} No row is accepted."
    if len(vote.classes) > 2:
        return f"{text} A row is accepted if the largest is at least {threshold:.4f}."
    return f"{text} A row is accepted if it is at least {max(_log_odds(threshold), 0):.3f} from 0."


def _log_odds(probability: Any) -> float:
    return float(logit(np.clip(probability, 0, 1)))
