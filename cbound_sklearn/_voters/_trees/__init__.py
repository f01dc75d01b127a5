"""Oblivious trees, grown one after another on the one-sided C-bound."""

from ._family import TreeFamily, Trees
from ._thorough import ThoroughTreeFamily

__all__ = ["ThoroughTreeFamily", "TreeFamily", "Trees"]
