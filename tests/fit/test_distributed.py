"""Dask, on a real cluster of two worker processes on loopback."""

import os
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster, get_task_stream
from helpers import assert_same_model, blobs, bound_rows_of, problem, vote
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from cbound_sklearn import KernelVoters, Stumps, Trees, certify

pytestmark = pytest.mark.xdist_group("dask")
X, Y = blobs(6000, flip_y=0.1)


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def only_on_workers(X, n_parts=6):
    """Return X as a Dask array whose partitions raise if they are ever unpacked in this process."""
    client_pid = os.getpid()

    class Guarded(np.ndarray):
        def __array_finalize__(self, _):
            assert os.getpid() != client_pid, "a partition reached the client"

    return da.from_array(X, chunks=(len(X) // n_parts, 2)).map_blocks(
        lambda part: part.view(Guarded), meta=X[:0]
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"alpha": 0.1, "class_weight": "balanced"}, {"certification": "self"}],
    ids=str,
)
@pytest.mark.slow
def test_rows_sorted_by_label_give_the_in_memory_model_and_workers_do_the_work(options):
    order = np.argsort(Y, kind="stable")
    weights = np.arange(6000) % 3
    with get_task_stream() as tasks:
        model = vote(Stumps(8), **options).fit(
            only_on_workers(X[order]), da.from_array(Y[order], chunks=700), weights
        )
    assert_same_model(model, vote(Stumps(8), **options).fit(X[order], Y[order], weights))
    summing = [task["worker"] for task in tasks.data if "summarise" in str(task["key"])]
    assert len(summing) == 6 and len(set(summing)) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "n_classes"), [("kernels", 3), ("selection", 2), ("frozen", 3), ("precomputed", 2)]
)
@pytest.mark.parametrize("certification", ["auto", "self"])
def test_other_voters(kind, n_classes, certification):
    voters, X, y = problem(kind, n_classes, n_rows=900)
    lazy, plain = (vote(voters, certification=certification, objective="c_bound") for _ in "ab")
    assert_same_model(lazy.fit(da.from_array(X, chunks=200), y), plain.fit(X, y))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["trees", "mixture"])
@pytest.mark.parametrize("certification", ["auto", "self"])
def test_trees_are_those_of_a_fit_in_memory_and_predict_on_the_workers(kind, certification):
    voters, X, y = problem(kind, 3, n_rows=900)
    lazy, plain = (vote(voters, certification=certification) for _ in range(2))
    assert_same_model(lazy.fit(only_on_workers(X), y), plain.fit(X, y))
    assert_allclose(lazy.predict_proba(only_on_workers(X)).compute(), plain.predict_proba(X))


@pytest.mark.slow
def test_trees_say_what_sample_they_learned_from_and_are_certified_on_all_partitions(override):
    override("sample_size", lambda *_, **__: 700)
    order = np.argsort(Y, kind="stable")
    model = vote(Trees(n_estimators=10)).fit(only_on_workers(X[order]), Y[order])
    assert "learned from a random 700 of 6,000 rows" in str(model.certificate_)
    rows = order[bound_rows_of(model, 6000)]
    assert 1 - model.certificate_.inputs["error"] == pytest.approx(model.score(X[rows], Y[rows]))
    assert model.certificate_.bound < 0.2


def test_an_array_of_known_length_is_read_twice():
    reads = []
    lazy = da.from_array(X, chunks=(2000, -1)).map_blocks(
        lambda p: reads.append(1) or p, meta=X[:0]
    )
    with dask.config.set(scheduler="sync"):
        vote().fit(lazy, Y)
    assert len(reads) == 2 * 3


@pytest.mark.filterwarnings("ignore:Rows given as fresh")
@pytest.mark.slow
def test_predict_is_lazy_and_certify_counts_on_the_workers():
    model, lazy = vote().fit(X, Y), only_on_workers(X)
    for name in ("predict", "predict_proba", "decision_function"):
        result = getattr(model, name)(lazy)
        assert isinstance(result, da.Array)
        assert_array_equal(result.compute(), getattr(model, name)(X))
    assert certify(model, lazy, da.from_array(Y, chunks=999), per_class=True) == certify(
        model, X, Y, per_class=True
    )


@pytest.mark.filterwarnings("ignore:Rows given as fresh")
@pytest.mark.slow
def test_parquet_with_categories_gaps_and_an_empty_partition(tmp_path):
    frame = pd.DataFrame(
        {
            "x": np.where(X[:, 1] > 2, np.nan, X[:, 1]),
            "town": np.where(X[:, 0] > 0, "Ay", "Bo"),
            "y": np.where(Y, "yes", "no"),
        }
    )
    frame = frame.sort_values(["town", "y"], ignore_index=True).assign(part=np.arange(6000) // 1000)
    dd.from_pandas(frame, npartitions=6).to_parquet(tmp_path)
    lazy, frame = dd.read_parquet(tmp_path), frame[frame.part != 2]
    lazy, columns = lazy[lazy.part != 2], ["x", "town"]
    expected = vote().fit(frame[columns], frame.y)
    for y in (lazy.y, frame.y):
        model = vote().fit(lazy[columns], y)
        assert_same_model(model, expected)
    assert_array_equal(model.predict(lazy[columns]).compute(), expected.predict(frame[columns]))
    assert certify(model, lazy[columns], lazy.y) == certify(model, frame[columns], frame.y)
    with pytest.raises(ValueError, match="moved"):
        model.predict(lazy[columns[::-1]])


TABLE = pd.DataFrame(X, columns=list("abcde")).assign(
    key=np.arange(6000) % 37, id=np.random.default_rng(0).permutation(6000), y=Y
)
FEATURES = list("abcde")
REARRANGED = {
    "shuffle": lambda lazy: lazy.shuffle("key"),
    "sort with ties": lambda lazy: lazy.sort_values("key"),
    "set_index": lambda lazy: lazy.set_index("id"),
    "merge": lambda lazy: lazy.merge(
        dd.from_pandas(TABLE[["id"]].assign(more=1.0), npartitions=3), on="id", broadcast=False
    ),
}


@pytest.mark.parametrize(
    ("name", "scheduler"), [*((name, "cluster") for name in REARRANGED), ("shuffle", "threads")]
)
@pytest.mark.slow
def test_rows_keep_their_labels_however_the_frame_was_rearranged(name, scheduler, tmp_path):
    dd.from_pandas(TABLE, npartitions=3).to_parquet(tmp_path)
    local = {"scheduler": "threads", "dataframe.shuffle.method": "disk"}
    with dask.config.set(local if scheduler == "threads" else {}):
        lazy = REARRANGED[name](dd.read_parquet(tmp_path))
        model = vote(Stumps(8), certification=None, alpha=0.1).fit(lazy[FEATURES], lazy.y)
        expected = vote(Stumps(8), certification=None, alpha=0.1).fit(TABLE[FEATURES], Y)
        assert_allclose(model.weights_, expected.weights_, atol=1e-9)
        assert model.score(lazy[FEATURES], lazy.y) == expected.score(TABLE[FEATURES], Y)
        found = model.statistics(lazy[FEATURES], lazy.y)
        assert found.c_bound == pytest.approx(expected.c_bound_)


@pytest.mark.slow
def test_x_and_y_cut_in_different_places_are_aligned():
    lazy, expected = dd.from_pandas(TABLE, npartitions=4), vote(Stumps(8)).fit(TABLE[FEATURES], Y)
    for y in (
        lazy.y.repartition(npartitions=3),
        dd.from_pandas(TABLE.y, chunksize=1700),
        lazy.y.values,
        da.from_array(Y, chunks=((0, 1500, 0, 10, 4490),)),
        Y.tolist(),
    ):
        assert_same_model(vote(Stumps(8)).fit(lazy[FEATURES], y), expected)


@pytest.mark.slow
def test_labels_that_may_be_in_another_order_are_refused():
    lazy = dd.from_pandas(TABLE, npartitions=2)
    shuffled, mixed = lazy.shuffle("key"), TABLE.sample(frac=1, random_state=0)
    for features, y in [
        (shuffled[FEATURES], lazy.y),
        (shuffled[FEATURES], Y),
        (shuffled[FEATURES].to_dask_array(True), shuffled.y.to_dask_array(True)),
        (TABLE[FEATURES], shuffled.y),
        (dd.from_pandas(mixed[FEATURES], npartitions=2), mixed.y),  # Dask sorts by the index
    ]:
        with pytest.raises(ValueError, match="one Dask frame"):
            vote().fit(features, y)


def test_an_order_that_changes_between_passes_leaks_no_row():
    def in_any_order(part):
        return part.sample(frac=1, random_state=np.random.default_rng())

    # The voters are the anchors, which know their own labels. The labels are noise.
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(400, 5)), columns=FEATURES).assign(y=np.arange(400) % 2)
    lazy = dd.from_pandas(noise, npartitions=2).map_partitions(in_any_order, meta=noise[:0])
    with dask.config.set(scheduler="sync"):
        first, second = (vote(KernelVoters(gamma=50)).fit(lazy[FEATURES], lazy.y) for _ in "12")
    assert_array_equal(first.weights_, second.weights_)
    assert first.certificate_.bound > 0.5


@pytest.mark.parametrize(
    "change",
    [
        lambda part: part.assign(a=np.random.default_rng().random(len(part))),
        lambda part: part[np.random.default_rng().random(len(part)) < 0.5],
    ],
)
def test_rows_that_change_between_passes_are_refused(change):
    lazy = dd.from_pandas(TABLE, npartitions=3).map_partitions(change, meta=TABLE[:0])
    with dask.config.set(scheduler="sync"), pytest.raises(ValueError, match="other rows each time"):
        vote().fit(lazy[FEATURES], lazy.y)


@pytest.mark.slow
def test_odd_columns_give_the_in_memory_model_and_its_warnings():
    frame = pd.DataFrame(
        {
            "chunks": X[:, 0],
            "flag": pd.Series(np.where(X[:, 2] > 1, None, X[:, 1] > 0), dtype=object),
            "typed": np.where(np.arange(6000) == 5, "?", X[:, 3].astype(str)),
            "key": [f"key {row}" for row in range(6000)],
        }
    )
    lazy = dd.from_pandas(frame.assign(y=Y), npartitions=3)
    with pytest.warns(UserWarning, match="Column 'key'") as caught:
        models = vote().fit(lazy[list(frame)], lazy.y), vote().fit(frame, Y)
    assert len(caught) == 2
    assert_same_model(*models)
    assert models[0].score(lazy[list(frame)], lazy.y, lazy.y + 1) == models[1].score(
        frame, Y, Y + 1
    )


def test_what_cannot_be_distributed_is_refused():
    lazy = da.from_array(X, chunks=1000)
    for model, arguments, message in [
        (vote(AdaBoostClassifier()), (Y,), "backend='dask'"),
        (vote(), (Y, None, Y), "groups"),
        (vote(), (Y[:9],), "X has 6000 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(lazy, *arguments)


@pytest.mark.slow
def test_members_train_through_joblib_on_the_cluster():
    members = [("linear", LogisticRegression()), ("bayes", GaussianNB())]
    with joblib.parallel_config(backend="dask"), get_task_stream() as tasks:
        model = vote(members, n_jobs=2).fit(X, Y)
    assert any("fit_member" in str(task["key"]) for task in tasks.data)
    assert_allclose(model.predict_proba(X), vote(members).fit(X, Y).predict_proba(X))


@pytest.mark.slow
def test_losing_a_worker_gives_the_same_model(client, tmp_path):
    reads, parts = str(tmp_path / "reads"), np.split(X, 6)

    def load(number):
        if number == 4:
            with open(reads, "a") as log:
                log.write("x")
            if Path(reads).read_text() == "xx":  # the pass that sums the moments
                os._exit(1)
        return parts[number]

    before = set(client.run(os.getpid).values())
    lazy = da.concatenate(
        [da.from_delayed(dask.delayed(load)(n), (1000, 5), float) for n in range(6)]
    )
    model = vote().fit(lazy, Y)
    client.wait_for_workers(2, timeout=60)
    assert set(client.run(os.getpid).values()) != before
    assert_array_equal(model.weights_, vote().fit(lazy, Y).weights_)
    assert_same_model(model, vote().fit(X, Y))
