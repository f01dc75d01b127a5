"""Pictures of a vote, in scikit-learn's Display convention. Drawing needs the ``plot`` extra."""

from ._backtests import BacktestDisplay
from ._boosting import BoostingCurveDisplay
from ._bounds import BoundsDisplay
from ._comparison import ComparisonDisplay
from ._contributions import ContributionDisplay
from ._margins import MarginDisplay
from ._monitor import MonitorDisplay
from ._thresholds import ThresholdDisplay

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
