"""Each vote matrix against the plain array that it stands for."""

import numpy as np
import pytest
from helpers import vote
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from cbound_sklearn import KernelVoters, Stumps
from cbound_sklearn._linear import _matrices
from cbound_sklearn._linear._matrices import ClassVotes, targets
from cbound_sklearn._voters import _kernel_votes
from cbound_sklearn._voters._stump_votes import BinnedVotes

rng = np.random.default_rng(0)


def plain_stumps(binning, X):
    """Compare with every threshold directly. A gap sits just above the middle one of them."""
    columns = [np.ones(len(X))]
    for j, count in enumerate(binning.n_thresholds):
        gaps = np.isnan(X[:, j])
        for rank in range(count):
            columns.append(np.where(gaps, rank < count // 2, X[:, j] > binning.cuts(j)[rank]))
        if binning.has_missing[j]:
            columns.append(gaps)
        ranks = np.searchsorted(binning.cuts(j), X[:, j])
        columns += [ranks == rank for rank in binning.special_of(j) if 0 < rank < count]
    return 2.0 * np.column_stack(columns) - 1


@pytest.fixture(params=["short", "pairs", "chunks", "sparse", "kernels", "recomputed kernels"])
def matrices(request, monkeypatch):
    kind = request.param
    n_rows = {"pairs": 5000, "chunks": 70_000}.get(kind, 300)
    X = np.random.default_rng(1).normal(size=(n_rows, 7))
    X[X < -0.3] = 0
    X[::7, 0], X[:, 5], X[:, 6] = np.nan, 4.0, -X[:, 6]
    y = np.arange(n_rows) % 2
    if "kernels" in kind:
        if kind != "kernels":
            monkeypatch.setattr(_kernel_votes, "_KEPT_ENTRIES", 0)
            monkeypatch.setattr(_matrices, "_ENTRIES_MULTIPLIED_AT_ONCE", 1000)
        X = X[:, 1:]
        voters = vote(KernelVoters(gamma=0.3, n_anchors=12)).fit(X, y)._vote.voters
        similarity = np.exp(-0.3 * np.square(X[:, None] - voters.anchors).sum(axis=2))
        return voters.votes(X), np.column_stack([np.ones(n_rows), 2 * similarity - 1])
    if kind != "short":
        monkeypatch.setattr(BinnedVotes, "_multiplying_is_cheaper", lambda self: False)
    voters = vote(Stumps(5)).fit(X[:300], y[:300])._vote.voters
    return voters.votes(sparse.csr_array(X) if kind == "sparse" else X), plain_stumps(
        voters.binning, X
    )


@pytest.mark.sampled
@pytest.mark.parametrize("weighted", [False, True])
def test_feature_matrix_operations(matrices, weighted):
    votes, plain = matrices
    n_rows, n_columns = plain.shape
    weights = rng.random(n_rows) if weighted else None
    scaled = plain * (weights[:, None] if weighted else 1)
    gram = plain.T @ scaled
    assert_allclose(votes.to_array(), plain, atol=1e-12)
    assert_allclose(votes.gram(weights), gram, atol=1e-6)
    for n_classes in (2, 3, 5):
        labels = rng.integers(n_classes, size=n_rows)
        wanted = targets(labels, n_classes)
        coef = rng.normal(size=(n_columns, wanted.shape[1]))
        assert_allclose(
            votes.label_products(labels, n_classes, weights), scaled.T @ wanted, atol=1e-6
        )
        assert_allclose(votes.product(coef), plain @ coef, atol=1e-9)
        assert_allclose(votes.transposed_product(wanted), plain.T @ wanted, atol=1e-6)
        masses, small = np.ones(n_rows) if weights is None else weights, coef / 10
        errors = wanted - plain @ small
        errors *= errors * wanted > 0
        sums, descent = votes.one_sided_pass(small, labels, masses)
        assert_allclose(sums, [masses @ errors**2, masses @ (errors != 0)], rtol=1e-3)
        assert_allclose(descent, scaled.T @ errors, atol=1e-4 * n_rows)
        assert_allclose(votes.projected_norms(coef), np.square(plain @ coef).sum(axis=1), atol=1e-9)
    assert_allclose(votes.squared_product(coef[:, 0]), plain**2 @ coef[:, 0], atol=1e-9)
    covered = []
    for indices, blocks in votes.diagonal_blocks(weights):
        assert_allclose(blocks, gram[indices[:, :, None], indices[:, None]], atol=1e-6)
        covered += indices.ravel().tolist()
    assert sorted(covered) == list(range(n_columns))


def test_taking_selecting_and_stacking(matrices):
    votes, plain = matrices
    rows, columns = np.array([5, 2, 90]), np.array([0, 2, 3, 12])
    part = votes.take(rows).stack([votes.take(slice(7))]).select(columns)
    expected = np.vstack([plain[rows], plain[:7]])[:, columns]
    assert_allclose(part.to_array(), expected, atol=1e-12)
    assert_allclose(part.gram(None), expected.T @ expected, atol=1e-9)


@pytest.mark.parametrize("hard", [True, False])
def test_class_matrix_operations(hard):
    codes = rng.integers(-1, 4, size=(50, 6)).astype(np.int8)
    masses = (
        np.vstack([np.eye(4), np.full(4, 0.25)])[codes]
        if hard
        else rng.dirichlet(np.ones(4), (50, 6))
    )
    votes, plain = ClassVotes(codes if hard else masses, 4), masses - 0.25
    coef, values, weights = rng.random((6, 1)), rng.normal(size=(50, 4)), rng.random(50)
    assert_allclose(votes.product(coef), np.einsum("nvk,v->nk", plain, coef[:, 0]), atol=1e-12)
    assert_allclose(votes.transposed_product(values)[:, 0], np.einsum("nvk,nk->v", plain, values))
    assert_allclose(
        votes.gram(weights), np.einsum("nvk,n,nwk->vw", plain, weights, plain), atol=1e-12
    )
    labels, rows = rng.integers(4, size=50), np.arange(50)
    expected = plain[rows, :, labels] - plain[rows, :, (labels + 3) % 4]
    assert_allclose(votes.contrast(labels, 3).to_array(), expected, atol=1e-12)


def test_threads_change_nothing():
    X = rng.normal(size=(70_000, 4))
    y = X[:, 0] + rng.normal(size=len(X)) > 0
    one, two = (vote(Stumps(8), n_jobs=n_jobs).fit(X, y) for n_jobs in (None, 2))
    assert_array_equal(one.weights_, two.weights_)
    assert_array_equal(one.decision_function(X), two.decision_function(X))
