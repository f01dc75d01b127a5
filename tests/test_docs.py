"""The code in the README, the manual and the docstrings runs, and prints what they show."""

import doctest
import re
from pathlib import Path

import pytest
from matplotlib import pyplot

import cbound_sklearn
from benchmarks import readme
from benchmarks.tables import published

ROOT = Path(__file__).parent.parent
# The architecture page has a test of its own.
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if "```python" in page.read_text(encoding="utf-8") and page.stem != "architecture"
]
pyplot.switch_backend("agg")


@pytest.mark.parametrize(
    "page",
    # Two pages fetch their tables.
    [
        pytest.param(p, id=p.name, marks=[pytest.mark.slow] * (p.stem in ("credit", "challenger")))
        for p in PAGES
    ],
)
def test_pages(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(
        r"^```(python|text)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M
    )
    assert blocks
    names = {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            assert code.removesuffix("...\n") in capsys.readouterr().out
    pyplot.close("all")


@pytest.mark.parametrize(
    "name", sorted(set(cbound_sklearn.__all__) - {"bounds", "export", "Certificate"})
)
def test_docstrings(name):
    public = getattr(cbound_sklearn, name)
    test = doctest.DocTestParser().get_doctest(public.__doc__, {name: public}, name, None, None)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("name", readme.TABLES)
def test_the_readme_has_the_figures_of_the_manual(name):
    assert published(name) == readme.TABLES[name]()


def test_the_files_that_the_pages_name_exist():
    files = {str(path) for path in ROOT.glob("[bcdet]*/**/*.py")}
    for page in ROOT.glob("docs/*.md"):
        for name in re.findall(r"`([\w/]+\.py)`", page.read_text(encoding="utf-8")):
            assert any(Path(file).match(name) for file in files), (page.name, name)
