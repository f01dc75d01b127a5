"""The code in the README, the manual and the docstrings runs, and prints what they show."""

import doctest
import re
from pathlib import Path

import pytest

import cbound_sklearn

ROOT = Path(__file__).parent.parent
PAGES = [
    ROOT / "README.md",
    *(
        ROOT / "docs" / name
        for name in ("getting-started.md", "guarantee.md", "choosing.md", "scale.md")
    ),
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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


@pytest.mark.parametrize(
    "name", [name for name in cbound_sklearn.__all__ if name not in ("bounds", "Certificate")]
)
def test_docstrings(name):
    public = getattr(cbound_sklearn, name)
    test = doctest.DocTestParser().get_doctest(public.__doc__, {name: public}, name, None, None)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted and not result.failed
