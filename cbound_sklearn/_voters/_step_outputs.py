"""Name the outputs of preprocessing steps, and find the input behind each."""

import re
from collections import Counter
from typing import Any

import numpy as np

from .._utils._arrays import Array


def labels_out(
    steps: list[Any], labels: list[Any] | None, names: list[str] | None, own: list[Any] | None
) -> list[Any] | None:
    """Return the labels of the steps' output. `own` are those that it carries, if it is a frame.

    scikit-learn hands on only labels that are text, so others go through it as their `names`.
    """
    if own and (not labels or all(isinstance(label, str) for label in labels)):
        return own
    outputs = _names_out(steps, names)
    if outputs is None:
        return own
    pairs = zip(names or (), labels or (), strict=False)
    by_name = {name: label for name, label in pairs if name != label}
    ends = [name.rpartition("__")[2] for name in outputs]
    counts = Counter(ends)
    pairs = zip(ends, outputs, strict=True)
    return [by_name.get(end, name) if counts[end] == 1 else name for end, name in pairs]


def _names_out(steps: list[Any], names: list[str] | None) -> list[str] | None:
    for step in steps:
        if not hasattr(step, "get_feature_names_out"):
            if type(step).__name__ != "FunctionTransformer":
                return None
            # Vectorisers need no names, and one may come after a step that cleans the texts.
            names = None
            continue
        try:
            names = [str(name) for name in step.get_feature_names_out(names)]
        except (AttributeError, ValueError):  # a part of the step cannot name its outputs
            return None
    return names


def sources(outputs: list[str], inputs: list[str]) -> Array | None:
    """Return the input behind each output, or None if some output mixes or hides its inputs."""
    positions = {name: position for position, name in enumerate(inputs)}
    found = [_source(name, positions) for name in outputs]
    return None if None in found else np.array(found, dtype=np.intp)


def _source(name: str, positions: dict[str, int]) -> int | None:
    """scikit-learn puts a branch's name before a column's, and a category or a term after it."""
    starts = [0, *(match.end() for match in re.finditer("__|missingindicator_", name))]
    for start in starts:
        if name[start:] in positions:
            return positions[name[start:]]
    for start in starts:
        for end in reversed([match.start() for match in re.finditer("_", name)]):
            if name[start:end] in positions:
                return positions[name[start:end]]
    return None
