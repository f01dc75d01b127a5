"""The examples of the architecture page each need one more line to work."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import cbound_sklearn
from cbound_sklearn import _voters
from cbound_sklearn._certificates import _named_bounds
from cbound_sklearn._certificates._named_bounds import NAMED_BOUNDS
from cbound_sklearn._fit import _least_squares, _objectives
from cbound_sklearn._fit._planner import OBJECTIVES
from cbound_sklearn._linear import _rows
from cbound_sklearn._utils import _saving
from cbound_sklearn._utils._checks import is_one_of
from cbound_sklearn._utils._layout import LAYOUT
from cbound_sklearn._voters import _precomputed
from cbound_sklearn.bounds import _checks, _kl

ROOT = Path(__file__).parents[2]


def test_the_architecture_pages_voter_objective_and_bound(monkeypatch):
    names = {"is_one_of": is_one_of}
    for module in (_precomputed, _least_squares, _objectives, _named_bounds, _kl, _checks, _rows):
        names |= vars(module)
    monkeypatch.setattr(_saving, "_BY_NAME", dict(_saving._BY_NAME))
    monkeypatch.setitem(LAYOUT, "signs", ["names"])
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    exec("".join(re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)), names)
    monkeypatch.setattr(_voters, "FAMILIES", (names["SignFamily"], *_voters.FAMILIES))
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
