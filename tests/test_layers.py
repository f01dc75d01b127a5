"""Imports point down the layers, and only to what a plain install has."""

import ast
import subprocess
import sys
from pathlib import Path

import cbound_sklearn

PACKAGE = Path(cbound_sklearn.__file__).parent
PEERS = {"_voters", "_solvers", "_certificates"}
BELOW = {"bounds", "_matrices"}
UTILITIES = {"_utils", "_data"}


def imported(path):
    """Yield the first name of each module that a file imports: ours with a leading dot."""
    parts = path.relative_to(PACKAGE).parts
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module
        elif isinstance(node, ast.ImportFrom):
            yield "." + [*parts[: -node.level], *(node.module or node.names[0].name).split(".")][0]


def test_layers():
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        names = set(imported(path))
        ours = {name[1:] for name in names if name.startswith(".")} - {own}
        assert not any(name.startswith("sklearn") and "._" in name for name in names), path
        if own == "bounds":
            assert not ours and not any(name.startswith("sklearn") for name in names), path
        elif own in UTILITIES:
            assert ours <= UTILITIES, path
        elif own in PEERS | BELOW:
            assert ours <= BELOW | UTILITIES, path


def test_extras_are_imported_on_use():
    code = "import sys, cbound_sklearn.plot; print({'dask', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
