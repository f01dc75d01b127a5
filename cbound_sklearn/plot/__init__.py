"""Pictures of a vote, in scikit-learn's Display convention. Drawing needs the ``plot`` extra."""

from ._backtests import BacktestDisplay
from ._bounds import BoostingCurveDisplay, BoundsDisplay, MarginDisplay
from ._contributions import ContributionDisplay
from ._validation import ComparisonDisplay, MonitorDisplay, ThresholdDisplay

__all__ = [
    "BacktestDisplay",
    "BoostingCurveDisplay",
    "BoundsDisplay",
    "ComparisonDisplay",
    "ContributionDisplay",
    "MarginDisplay",
    "MonitorDisplay",
    "ThresholdDisplay",
]
