"""The code in the README, the manual and the docstrings runs, and prints what they show."""

import doctest
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import cbound_sklearn
from cbound_sklearn import _voters as _families
from cbound_sklearn._certificates import _named_bounds as _holdout
from cbound_sklearn._certificates._named_bounds import NAMED_BOUNDS
from cbound_sklearn._fit import _least_squares as _c_bound
from cbound_sklearn._fit import _objectives as _mincq
from cbound_sklearn._fit import _objectives as _own_weights
from cbound_sklearn._fit._plan import OBJECTIVES
from cbound_sklearn._utils import _saving as _persistence
from cbound_sklearn._voters import _precomputed
from cbound_sklearn.bounds import _kl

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
    # The credit page fetches its table.
    [pytest.param(p, id=p.name, marks=[pytest.mark.slow] * (p.stem == "credit")) for p in PAGES],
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


def test_the_architecture_pages_voter_objective_and_claim_each_need_one_line(monkeypatch):
    names = {}
    for module in (_precomputed, _c_bound, _mincq, _own_weights, _holdout, _kl):
        names |= vars(module)
    monkeypatch.setattr(_persistence, "_BY_NAME", dict(_persistence._BY_NAME))
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    exec("".join(re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)), names)
    monkeypatch.setattr(_families, "FAMILIES", (names["SignFamily"], *_families.FAMILIES))
    monkeypatch.setitem(OBJECTIVES, "best_voter", names["BestVoter"]())
    monkeypatch.setitem(NAMED_BOUNDS, "hoeffding", names["Hoeffding"]())

    X = np.random.default_rng(0).normal(size=(500, 3))
    fitted = cbound_sklearn.CBoundMajorityVote("signs", objective="best_voter").fit(X, X[:, 1] > 0)
    model = pickle.loads(pickle.dumps(fitted))
    assert model.weights_.tolist() == [0, 1, 0]
    assert model.voters_[1](X).tolist() == np.sign(X[:, 1]).tolist()
    assert model.report().to_dict()["bounds"]["hoeffding"] == pytest.approx(
        (np.log(20) / 200) ** 0.5
    )
