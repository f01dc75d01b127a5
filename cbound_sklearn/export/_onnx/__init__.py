"""The ONNX model: from the codes of the features to points, probabilities and a label."""

from typing import Any

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper

from ..._data._cells import CLOCK as CLOCK
from ..._data._cells import DURATION as DURATION
from ..._data._cells import SPACES as SPACES
from ..._data._cells import TIME as TIME
from ..._data._schema import Schema as Schema
from ..._utils import __version__
from ..._utils._arrays import LARGEST_EXACT_INTEGER as LARGEST_EXACT_INTEGER
from ..._utils._arrays import Array
from ..._utils._arrays import row_chunks as row_chunks
from ..._utils._checks import require as require
from .._features import Feature as Feature
from .._program import Program
from .._spellings import FILLERS as FILLERS
from .._spellings import NUMBER_WORDS as NUMBER_WORDS
from .._spellings import Spellings as Spellings
from .._trees import CellCodes as CellCodes
from .._trees import DateCodes as DateCodes
from .._trees import TreeArrays
from ._graph import ROW_AXIS, Graph, declare
from ._inputs import GraphInputs

# The first that can match text against a pattern, and the file format that came with it.
_OPSET = 20
_IR_VERSION = 9
# Memory grows with this, and not with the number of trees.
_TREES_PER_SCAN_STEP = 8


def build_model(program: Program, dtype: Any) -> ModelProto:
    inputs = GraphInputs(program, dtype)
    graph = Graph(set(inputs.names))
    outputs = _decide(graph, program, _totals(graph, program, inputs))
    model = helper.make_model(
        helper.make_graph(graph.nodes, "majority vote", inputs.declared(), outputs),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="cbound_sklearn",
        producer_version=__version__,
        doc_string=program.statement(),
    )
    saved = program.saved_certificate()
    if saved:
        helper.set_model_props(model, {"certificate": saved})
    return model


def _totals(graph: Graph, program: Program, inputs: GraphInputs) -> str:
    """Return doubles of shape (n_rows, n_totals). They hold whole numbers, and so add exactly."""
    shape = graph("Concat", graph("Shape", inputs.names[0], end=1), [len(program.offset)], axis=0)
    totals = graph("Expand", program.offset.astype(np.float64), shape)
    if not program.features:
        return totals
    codes = inputs.codes(graph)
    if program.trees:
        derived = [inputs.derived_codes(graph, each, codes) for each in program.trees.derived]
        return _add_trees(graph, program.trees, graph("Concat", codes, *derived, axis=0), totals)
    tables = [each.points.astype(np.float64) for each in program.features]
    points = graph("Gather", np.concatenate(tables), graph("Add", codes, _starts(tables)[:, None]))
    return graph("Add", totals, graph.sum(points, 0))


def _starts(tables: list[Array]) -> Array:
    return np.cumsum([0, *map(len, tables[:-1])])


def _add_trees(graph: Graph, trees: TreeArrays, codes: str, totals: str) -> str:
    # Trees of no points fill up the last block.
    padding = [(0, -len(trees.splits) % _TREES_PER_SCAN_STEP), (0, 0)]
    splits = np.pad(trees.splits, padding)
    points = np.pad(trees.points, [*padding, (0, 0)])
    n_totals = points.shape[2]
    depth = splits.shape[1]
    splits = splits.reshape(-1, _TREES_PER_SCAN_STEP, depth).transpose(0, 2, 1)
    scanned = [
        trees.features[splits].astype(np.int64),
        _starts(trees.answers)[splits][..., None].astype(np.int32),
        points.reshape(len(splits), -1, n_totals).astype(np.float64),
    ]
    answers = graph.constant(np.concatenate(trees.answers).astype(np.int32))
    codes = graph.cast(codes, np.int32)
    body = graph.inner()
    before, features, starts, tables = (body.name() for _ in range(4))

    # Starting from its tree's number, a leaf ends as an index into the block's tables.
    leaves = body.constant(np.arange(_TREES_PER_SCAN_STEP, dtype=np.int32)[:, None])
    for level in range(depth):
        asked = body("Gather", codes, body("Gather", features, level))
        answer = body("Gather", answers, body("Add", asked, body("Gather", starts, level)))
        leaves = body("Add", body("Add", leaves, leaves), answer)
    after = body("Add", before, body.sum(body("Gather", tables, leaves), 0))
    parts = zip((features, starts, tables), scanned, strict=True)
    state = [declare(name, np.float64, [ROW_AXIS, n_totals]) for name in (before, after)]
    blocks = [declare(name, each.dtype, list(each.shape[1:])) for name, each in parts]
    block = helper.make_graph(body.nodes, "some trees", [state[0], *blocks], state[1:])
    return graph("Scan", totals, *scanned, body=block, num_scan_inputs=len(scanned))


def _decide(graph: Graph, program: Program, totals: str) -> list[ValueInfoProto]:
    labels = np.array(program.labels)
    if labels.dtype.kind == "U":
        labels = labels.astype(object)
    if len(program.offset) == 1:
        total = graph("Gather", totals, 0, axis=1)
        winner = graph.cast(graph("GreaterOrEqual", total, float(program.cutoff)), np.int64)
        logits = graph("Sub", graph("Mul", totals, [0.0, program.scale]), [0.0, program.shift])
    else:
        winner = graph("ArgMax", totals, axis=1, keepdims=0)
        logits = graph("Mul", totals, program.scale)

    chances = graph("Softmax", logits, axis=1)
    # A class that the vote never saw takes a column of zeros.
    columns = [[*program.labels, label].index(label) for label in program.all_labels]
    padded = graph("Pad", chances, [0, 0, 0, 1])
    probabilities = graph("Gather", padded, columns, axis=1, name="probabilities")
    outputs = [
        declare(graph("Gather", labels, winner, name="label"), labels.dtype, [ROW_AXIS]),
        declare(probabilities, np.float64, [ROW_AXIS, len(columns)]),
    ]
    if program.set_thresholds is not None:
        sets = graph("GreaterOrEqual", probabilities, program.set_thresholds, name="sets")
        outputs.append(declare(sets, bool, [ROW_AXIS, len(columns)]))
    if program.acceptance is None:
        return outputs
    if isinstance(program.acceptance, tuple):
        low, high = map(float, program.acceptance)
        sides = graph("LessOrEqual", total, low), graph("GreaterOrEqual", total, high)
        accepted = graph("Or", *sides, name="accepted")
    else:
        top = graph("ReduceMax", chances, [1], keepdims=0)
        accepted = graph("GreaterOrEqual", top, program.acceptance, name="accepted")
    return [*outputs, declare(accepted, bool, [ROW_AXIS])]
