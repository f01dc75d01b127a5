"""The scale on which a scorecard counts its points."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from .._data._cells import saveable
from .._data._labels import find_event
from .._utils._arrays import PerClass
from .._utils._checks import is_number, require
from .._utils._saving import saved_as

# Totals stay far within the whole numbers that a float or a database holds exactly.
_LARGEST = 1e6


class PointScale(BaseEstimator):
    """Whole points for a scorecard, on which a higher total is safer.

    Pass one as the ``scaling`` of a `CBoundMajorityVote` of `Stumps` or `Trees`, for two classes.
    `fit` rounds each line of the card, so the card is the model that is certified. Trees deeper
    than 2 have no card, and their points are scaled and not rounded. The odds are the true
    ones also under ``class_weight``, which then only moves the total at which `predict` changes.

    Parameters
    ----------
    pdo : float, default=20
        The points that double the odds against the event.
    points : float, default=600
        The total that stands for `odds`.
    odds : float, default=50
        So many to 1 against the event.
    pos_label : label, default=None
        The event, such as "default". By default it is the `pos_label` of a `CertifiedClassifier`
        around the vote, or else the greater of two numbers. Labels that are text need one.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from cbound_sklearn import CBoundMajorityVote, PointScale
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = CBoundMajorityVote(max_voters=10, scaling=PointScale(pos_label=0)).fit(X, y)
    >>> points = model.points(X)
    >>> bool(points[y == 0].mean() < 500 < points[y == 1].mean())
    True
    """

    def __init__(
        self, pdo: float = 20, points: float = 600, odds: float = 50, *, pos_label: Any = None
    ) -> None:
        self.pdo = pdo
        self.points = points
        self.odds = odds
        self.pos_label = pos_label


@saved_as("scale")
@dataclass(frozen=True)
class Scale:
    """A checked `PointScale`."""

    pdo: float
    points: float
    odds: float
    pos_label: Any
    # The position of the event among the two classes, once they are known.
    event: int = 1

    @classmethod
    def check(cls, given: Any) -> Self:
        require(isinstance(given, PointScale), "scaling", given, "None or a PointScale")
        pdo = given.pdo
        points = given.points
        odds = given.odds
        label = given.pos_label
        require(is_number(pdo) and 1 <= pdo <= _LARGEST, "pdo", pdo, "a number from 1 to a million")
        is_valid = is_number(points) and abs(points) <= _LARGEST
        require(is_valid, "points", points, "a number of at most a million in size")
        require(is_number(odds) and odds > 0, "odds", odds, "a positive number")
        require(np.ndim(label) == 0, "pos_label", label, "one of the classes")
        if isinstance(label, np.generic):
            label = label.item()
        return cls(float(pdo), float(points), float(odds), label and saveable(label))

    def among(self, classes: PerClass) -> Self:
        setting = "PointScale(pos_label={})"
        return replace(self, event=find_event(classes.tolist(), self.pos_label, setting))

    @property
    def even(self) -> float:
        """The total at which the two classes are equally likely."""
        return self.points - self.pdo * math.log2(self.odds)

    def undecided(self, class_shift: float) -> float:
        """The total at which a vote is tied whose log-odds class weights have raised so much."""
        return self.even - self.per_log_odds * class_shift

    @property
    def per_log_odds(self) -> float:
        """What a rise of 1 in the log-odds of the second class adds to the total."""
        return (-1 if self.event else 1) * self.pdo / math.log(2)
