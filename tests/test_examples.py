"""Every example runs, without a network, and shows what it says that it shows."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks import suite

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"

pyplot.switch_backend("agg")


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run a script from an empty folder, and return its variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(suite, "TWO_CLASS", ["0.02", "0.15", "0.3"])
    monkeypatch.setattr(suite, "load", small_set)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")

    yield run
    pyplot.close("all")


def small_set(name):
    """Stand in for the suite. A number as the name is the share of flipped labels."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("abc"), (1000, 22 if name == "mushroom" else 3)))
    flipped = rng.random(len(X)) < (0.02 if name == "mushroom" else float(name))
    return X, pd.Series(np.where(((X[0] == "a") | (X[1] == "a")) ^ flipped, "p", "e"))


def mushroom_lines():
    X, y = small_set("mushroom")
    X.iloc[1, 21] = "?"
    return [",".join([label, *row]) for label, row in zip(y[:30], X.values, strict=False)]


def written():
    return {path.name for path in Path("example_output").iterdir()}


def test_every_example_is_documented_and_tested():
    scripts = {path.stem for path in EXAMPLES.glob("[!_]*.py")}
    documented = re.findall(
        r"^\| `(\w+)\.py`", (ROOT / "docs/getting-started.md").read_text("utf-8"), re.M
    )
    assert set(documented) == scripts
    tested = re.findall(r'run\("(\w+)"', Path(__file__).read_text("utf-8"))
    # paper_figures runs the other two.
    assert {*tested, "demo", "lacasse_figure1", "erratum_floor"} == scripts


def test_demo_needs_only_the_run_time_dependencies():
    program = """
import sys

class NoExtras:
    def find_spec(name, *_):
        if name in ("pandas", "polars", "matplotlib", "dask", "rich"):
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, NoExtras)
sys.path.insert(0, ".")
source = open("demo.py", encoding="utf-8").read()
# All of it takes longer, and CI runs that too.
exec(source.replace("DATA.items()", "[*DATA.items()][:1]"))
"""
    command = [sys.executable, "-X", "utf8", "-c", program]
    output = subprocess.check_output(command, cwd=EXAMPLES, encoding="utf-8")
    errors = re.findall(r"^  [\w ]+? +([\d.]+)% +[\d.]+%$", output, re.M)
    assert len(errors) == 4 and all(float(error) < 10 for error in errors)
    assert len(re.findall(r" minus .* (no|better)$", output, re.M)) == 6
    assert 3 < float(re.search(r"error is at most ([\d.]+)%", output)[1]) < 15


@pytest.mark.slow
def test_explain(run):
    found = run("explain")
    assert found["terms"].sum() == pytest.approx(found["model"].decision_function(found["row"])[0])
    assert written() == {"report.html"} | {
        f"{name}.png" for name in ("bounds", "margins", "contributions", "thresholds")
    }


def test_grid_search(run):
    found = run("grid_search")
    certificate, search = found["certificate"], found["search"]
    assert certificate.n_candidates == 4
    assert certificate == search.best_estimator_[-1].certificate_
    assert 1 - search.score(found["X_test"], found["y_test"]) < certificate.proved_bound < 0.25


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
def test_against_adaboost(run):
    found = run("against_adaboost")
    results = found["results"]
    assert results["C-bound vote"]["log_loss"] < results["AdaBoost"]["log_loss"]
    assert_array_equal(*(found[name].predict(found["X_test"]) for name in ("as_vote", "boost")))
    assert found["comparison"].difference("C-bound vote", "AdaBoost")[0] < 0
    assert written() == {"against_adaboost.png", "boosting.png", "comparison.png"}


def test_audit_forest(run):
    found = run("audit_forest")
    error = 1 - found["forest"].score(found["X_fresh"], found["y_fresh"])
    assert error < found["certificate"].bound < error + 0.02
    assert_allclose(found["audit"].weights_, 1 / 50)


def test_precomputed_votes(run):
    found = run("precomputed_votes")
    errors = found["errors"]
    assert errors["weighted"] < found["weighted"].certificate_.bound < errors["equal"]


def test_unlabelled_rows(run):
    found = run("unlabelled_rows")
    before, after = found["labelled_only"], found["with_unlabelled"]
    assert after.keys() - before.keys() == {"lacasse3", "prior_disagreement"}
    assert after["germain1"] < before["germain1"]
    assert after["prior_disagreement"] < before["margin_residual"]


def test_streaming(run):
    found = run("streaming")
    assert found["call"] > 2
    assert found["test_error"] < found["model"].certificate_.bound <= found["TARGET"]


@pytest.mark.slow
def test_dask_cluster(run):
    found = run("dask_cluster")
    assert found["fresh"].inputs["error"] == pytest.approx(found["test_error"])
    assert found["test_error"] < 0.09
    assert found["model"].certificate_.bound == pytest.approx(found["test_error"], abs=0.02)


@pytest.mark.slow
def test_paper_figures(run, capsys):
    run("paper_figures")
    output = capsys.readouterr().out
    assert written() == {"lacasse_figure1.png", "lacasse_figure2.png", "erratum_floor.png"}
    assert float(re.search(r"C-bound against the risk: Pearson (\S+),", output)[1]) > 0.9
    assert "500 training rows, 500 test rows, 132 voters" in output
    assert "On Var W, Bound 2 is below Bound 1 in 100 of 100 rounds." in output
    noise, _, c_bound, _, _ = np.loadtxt(re.findall(r"^(?: +[\d.]+){5}$", output, re.M)).T
    assert_allclose(c_bound, 4 * noise * (1 - noise), atol=0.03)
    simulated, formula = np.array(re.findall(r"C-bound (\S+), formula (\S+)", output), float).T
    assert_allclose(simulated, formula, atol=0.01)


def test_figure2_reads_a_file_or_names_the_bad_line(run, capsys):
    lines = mushroom_lines()
    Path("rows.data").write_text("\n".join(lines))
    run("lacasse_figure2", "--mushroom", "rows.data", "--output", "else/where")
    assert "15 training rows, 15 test rows" in capsys.readouterr().out
    assert Path("else/where/lacasse_figure2.png").exists()
    for content, message in [
        ([*lines, lines[0][:-2]], "line 31: expected 23 comma-separated fields, found 22"),
        (["x" + lines[0][1:], *lines], "line 1: the first field must be the label"),
        ([lines[0], lines[1] + "x", *lines], "line 2: field 23 must be one letter"),
        ([], "needs at least 20 rows"),
    ]:
        Path("rows.data").write_text("\n".join(content))
        with pytest.raises(SystemExit):
            run("lacasse_figure2", "--mushroom", "rows.data")
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (lambda text: text.replace("\n", "\r\n\r\n"), "utf-8-sig"),
        (lambda text: text.replace(",", "\t"), "utf-16"),
        (lambda text: text.replace(",", " ; ").upper(), "ascii"),
        (lambda text: re.sub("([a-z])", r'"\1"', text), "ascii"),
        (lambda text: text.replace("?", "").replace("\n", ",,\n"), "ascii"),
        (lambda text: ",".join(["class"] + ["name"] * 22) + "\n" + text, "ascii"),
    ],
)
def test_mushroom_file_as_other_programs_save_it(change, encoding, tmp_path):
    lines, path = mushroom_lines(), tmp_path / "rows.data"
    path.write_bytes(change("\n".join(lines)).encode(encoding))
    X, y = runpy.run_path(str(EXAMPLES / "_mushroom.py"))["read_mushroom"](path)
    assert [",".join(row) for row in np.c_[y, X]] == lines
