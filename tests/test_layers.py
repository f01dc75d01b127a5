"""Imports point down the layers, and only to what a plain install has."""

import ast
import subprocess
import sys
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import pytest
from helpers import blobs
from sklearn.ensemble import AdaBoostClassifier

import cbound_sklearn
from cbound_sklearn import CBoundMajorityVote, Trees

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


def papers_functions_called_by(fit):
    papers = str(PACKAGE / "_fit" / "_papers")
    called = set()

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(papers):
            called.add(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        fit()
    finally:
        sys.setprofile(None)
    return called


@pytest.mark.parametrize(
    "voters", [None, Trees(n_estimators=3), AdaBoostClassifier(n_estimators=3)], ids=str
)
@pytest.mark.parametrize("certification", ["auto", "self"])
def test_only_the_papers_own_route_enters_their_folder(voters, certification):
    X, y = blobs(300)
    model = CBoundMajorityVote(voters, certification=certification)
    called = papers_functions_called_by(lambda: model.fit(X, y).predict_proba(X))
    assert bool(called) == (certification == "self"), called


def test_a_constant_has_one_home():
    homes = defaultdict(set)
    for path in PACKAGE.glob("**/*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            for target in node.targets if isinstance(node, ast.Assign) else []:
                if isinstance(target, ast.Name) and target.id.isupper():
                    homes[target.id.lstrip("_")].add(path.name)
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
