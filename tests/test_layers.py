"""Imports point down the layers, and only to what a plain install has."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import cbound_sklearn

PACKAGE = Path(cbound_sklearn.__file__).parent
# From the top down. Folders on one line do not import each other.
LAYERS = [
    ["_estimators"],
    ["_report"],
    ["plot", "export"],
    ["_monitoring"],
    ["_fit"],
    ["_certificates"],
    ["_voters"],
    ["_tables"],
    ["_linear"],
    ["_binning"],
    ["_data"],
    ["bounds", "_compiled"],
    ["_utils"],
]
DEPTH = {folder: depth for depth, line in enumerate(LAYERS) for folder in line}


def imported(path):
    """Yield the full name of all that a file imports, inside functions and type checks too."""
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    for path in PACKAGE.glob("*/**/*.py"):
        own = path.relative_to(PACKAGE).parts[0]
        for name in imported(path):
            library, folder, *_ = *name.split("."), ""
            if library == "cbound_sklearn" and folder != own:
                assert DEPTH[folder] > DEPTH[own], (path, name)
            elif library == "sklearn":
                assert "._" not in name and own not in ("bounds", "_compiled"), (path, name)


def test_extras_are_imported_on_use():
    extras = {"dask", "matplotlib", "onnx", "sqlglot"}
    code = f"import sys, cbound_sklearn.plot; print({extras} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
