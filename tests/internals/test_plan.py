"""The plan against the manual's table."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import VOTERS, blobs, problem, vote
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB

from cbound_sklearn._certificates._guards._surroundings import Surroundings
from cbound_sklearn._fit._plan import Sizes
from cbound_sklearn._fit._planner import make_plan
from cbound_sklearn._fit._setup import FitSetup

PAGE = (Path(__file__).parents[2] / "docs" / "method.md").read_text(encoding="utf-8")
LINES = PAGE.split("## Which rows do what")[1].split("\n## ")[0].splitlines()
TABLE = [line.strip("| ").split(" | ") for line in LINES if line.startswith("| ")][1:]
KINDS = {"lists": "list", "forests": "forest"}
SHARES = {
    "none": 0,
    "a fifth": 1 / 5,
    "a quarter": 1 / 4,
    "a third": 1 / 3,
    "half": 1 / 2,
    "all": 1,
}


def plan(kind, n_units=1200, n_classes=2, sizes=None, **options):
    voters, X, _ = problem(kind, 2)
    setup = FitSetup.check(vote(voters, **options), Surroundings())
    has_bags = setup.family.leaves_rows_out(X)
    given = replace(Sizes(n_units, n_classes, in_memory=True, has_bags=has_bags), **sizes or {})
    return make_plan(setup.settings, setup.family.traits, given)


@pytest.mark.parametrize(("asked", "voters", "bound_rows", "weighed", "methods"), TABLE)
def test_the_manuals_table(asked, voters, bound_rows, weighed, methods):
    kinds = VOTERS[2] if voters == "any" else [KINDS.get(k, k) for k in voters.split(", ")]
    for kind in kinds:
        for certification in map(ast.literal_eval, re.findall("`(.*?)`", asked)):
            found = plan(kind, certification=certification)
            assert found.out_of_bag == (bound_rows == "out of bag")
            assert found.n_bound == 1200 * SHARES[bound_rows.replace("out of bag", "none")]
            sees = found.weighs_on_prior_rows or found.has_no_prior_rows, found.weighs_on_bound_rows
            sees = sees[0], sees[1] or not found.n_bound
            assert weighed == {(1, 1): "all rows", (1, 0): "prior rows", (0, 1): "bound rows"}[sees]
            assert found.proof(50).methods == re.findall("`(.*?)`", methods)


def test_the_table_covers_every_certification():
    assert {cell for row in TABLE for cell in row[0].split(", ")} == {
        '`"auto"`',
        '`"holdout"`',
        '`"self"`',
        "`None`",
    }


@pytest.mark.parametrize("kind", VOTERS[2])
def test_auto_is_a_holdout_unless_the_objective_is_a_bound_or_nothing_is_fitted(kind):
    for objective in ("c_bound", "one_sided", "mincq"):
        found = plan(kind, objective=objective)
        assert (found.n_bound, found.proof(5).methods) == (240, ["binomial"])
    found = plan(kind, objective="tandem")
    assert (found.certification, found.proof(5).methods) == ("self", ["tandem"])
    if not found.traits.signed:
        found = plan(kind, objective="prior")
        assert found.n_bound == (1200 if found.traits.fixed else 240)
        assert found.proof(5).methods == ["binomial"]


def test_one_classifier_is_fitted_once_and_one_frozen_classifier_is_certified_on_every_row():
    class Counted(GaussianNB):
        def fit(self, X, y):
            sizes.append(len(y))
            return super().fit(X, y)

    sizes = []
    assert vote(Counted()).fit(*blobs()).certificate_.method == "binomial"
    assert sizes == [240]
    model = vote(FrozenEstimator(GaussianNB().fit(*blobs(seed=1))))
    certificate = model.fit(*blobs()).certificate_
    assert (certificate.method, certificate.n_samples) == ("binomial", 300)


def test_limits_and_exceptions():
    assert [plan("stumps", n).n_bound for n in (29, 30, 10**6, None)] == [0, 6, 30_000, 30_000]
    assert plan("frozen", 10**6, certification="self").n_bound == 10**6
    on_dask = {"in_memory": False}
    assert plan("frozen", 10**6, sizes=on_dask, certification="self").n_bound == 30_000
    for sizes in ({"weighted": True}, {"grouped": True}, {"has_bags": False}):
        assert not plan("forest", sizes=sizes, certification="self").out_of_bag
    few = plan("list", n_classes=3, certification="self")
    assert few.proof(12).methods == ["occam"] and few.proof(13).methods[-1] == "brier"
    assert (
        "binomial" not in few.proof(2).named_bounds and "lacasse3" not in few.proof(2).named_bounds
    )
