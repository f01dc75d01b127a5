"""Oblivious trees, grown one after another on the one-sided C-bound."""

from ._family import TreeFamily, Trees

__all__ = ["TreeFamily", "Trees"]
