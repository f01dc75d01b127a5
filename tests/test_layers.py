"""Imports point down the layers, with no ring, and only to what a plain install has."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest
from helpers import VOTERS, problem, vote

import cbound_sklearn

PACKAGE = Path(cbound_sklearn.__file__).parent
# From the top down. Folders on one line do not import each other.
LAYERS = [
    ["_estimator"],
    ["_report"],
    ["plot", "export"],
    ["_fit"],
    ["_model"],
    ["_certificates"],
    ["_voters"],
    ["_solvers"],
    ["_tables"],
    ["_matrices"],
    ["_monitoring"],
    ["_data"],
    ["bounds", "_compiled"],
    ["_utils"],
]
DEPTH = {folder: depth for depth, line in enumerate(LAYERS) for folder in line}
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE.rglob("*.py"))
}


def imported(module):
    """Yield the full name of all that a module imports, inside functions and type checks too."""
    path = MODULES[module]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for name in (f"{source}.{alias.name}" for alias in node.names):
                yield source if source in MODULES and name not in MODULES else name


def depth(module):
    """Return -1 for the package itself. A module outside every layer raises KeyError."""
    return DEPTH[module.split(".")[1]] if "." in module else -1


@pytest.mark.parametrize("module", MODULES)
def test_imports_point_down(module):
    own_depth = depth(module)
    for name in imported(module):
        if name.split(".")[:2] != module.split(".")[:2] and name.startswith("cbound_sklearn"):
            assert depth(name) > own_depth, name
        assert not (name.startswith("sklearn") and "._" in name), name
        assert not name.startswith("importlib"), "it would hide an import from this test"


def test_there_is_no_ring():
    graph = {module: set(imported(module)) & set(MODULES) for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def test_the_bounds_need_no_scikit_learn():
    needed, waiting = set(), ["cbound_sklearn.bounds", "cbound_sklearn.bounds._statistics"]
    while waiting:
        new = set(imported(waiting.pop())) - needed
        needed |= new
        waiting += new & set(MODULES)
    assert "scipy.special.betaincc" in needed
    assert not [name for name in needed if name.startswith("sklearn")]


def test_the_tests_and_the_manual_mirror_the_layers():
    root = Path(__file__).parents[1]
    page = (root / "docs" / "architecture.md").read_text(encoding="utf-8")
    for folder in DEPTH:
        assert list((root / "tests" / folder.lstrip("_")).glob("test_*.py")), folder
        assert f"`{folder}/`" in page


def test_extras_are_imported_on_use():
    extras = {"dask", "matplotlib", "onnx", "sqlglot"}
    code = f"import sys, cbound_sklearn.plot; print({extras} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("certification", ["auto", "self"])
@pytest.mark.parametrize("kind", VOTERS[2])
def test_a_fit_never_calls_upward_and_x_stops_at_the_voters(kind, certification):
    voters, X, y = problem(kind, 2)
    upward, reached = set(), set()

    def ours(frame):
        module = frame.f_globals.get("__name__", "")
        # The helpers in _utils only run what their caller hands them.
        return module if module in MODULES and "._utils" not in module else None

    def watch(frame, event, _):
        if event == "call" and (module := ours(frame)):
            caller = frame.f_back
            while caller and not ours(caller):
                caller = caller.f_back
            if caller and depth(ours(caller)) > depth(module):
                upward.add((ours(caller), module))
            if any(value is X for value in frame.f_locals.values()):
                reached.add(module)

    sys.setprofile(watch)
    try:
        vote(voters, certification=certification).fit(X, y)
    finally:
        sys.setprofile(None)
    # A listed family is weighed by a fit of its own, which the driver lends to the list.
    lent = {("cbound_sklearn._voters._inner", "cbound_sklearn._fit._inner_vote")}
    # A guard asks the estimator for its parameters, and the vote for its scores.
    assert {pair for pair in upward if "._guards" not in pair[0]} <= lent
    assert any("._voters" in module for module in reached)
    assert not [
        m for m in reached if re.search("finish|objectives|solvers|certificates.(?!_guards)", m)
    ]
