"""Build an ONNX graph one operator at a time."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, ValueInfoProto, helper, numpy_helper

ROW_AXIS = "rows"


def element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def declare(name: str, dtype: Any, shape: list[int | str] | None) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(dtype), shape)


class Graph:
    """Values go by name. An input that is not a name becomes a constant."""

    def __init__(self, taken: set[str], numbers: Iterator[int] | None = None) -> None:
        self.nodes: list[NodeProto] = []
        self._taken = taken
        self._numbers = numbers or count()

    def inner(self) -> "Graph":
        return Graph(self._taken, self._numbers)

    def name(self, wanted: str | None = None) -> str:
        """Return one that is new, whatever the user's columns are called."""
        name = wanted or f"value_{next(self._numbers)}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def constant(self, values: Any) -> str:
        return self("Constant", value=numpy_helper.from_array(np.asarray(values)))

    def __call__(self, operator: str, *inputs: Any, name: str | None = None, **options: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = self.name(name)
        # Older versions of onnxruntime take nodes that have no name for one and the same.
        self.nodes.append(helper.make_node(operator, names, [output], output, **options))
        return output

    def cast(self, values: str, dtype: Any) -> str:
        return self("Cast", values, to=element_type(dtype))

    def sum(self, values: str, axis: int) -> str:
        return self("ReduceSum", values, [axis], keepdims=0)
