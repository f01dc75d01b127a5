"""On Dask a row keeps its label and a prediction its place, or the call is refused.

Each label is a function of its row's id, and the reference is what Dask itself computes.
"""

from contextlib import suppress

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from helpers import vote
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from cbound_sklearn import CertifiedClassifier, certify, check_certificate
from cbound_sklearn._data._dask_pairing import in_memory

pytestmark = pytest.mark.xdist_group("dask_order")
RNG, N_ROWS, FEATURES = np.random.default_rng(0), 960, ["id", "a", "key"]
TABLE = pd.DataFrame(
    {"id": RNG.permutation(N_ROWS), "a": RNG.normal(size=N_ROWS), "key": RNG.integers(0, 9, N_ROWS)}
).assign(spare=0.5, other=1.5, y=lambda t: t.id >= N_ROWS // 2, tag=lambda t: t.id + 1)
KEYS = pd.DataFrame({"key": np.arange(9), "more": np.arange(9.0)})
CURE = r"\.persist\(\)"


def keys(n_parts):
    return dd.from_pandas(KEYS, npartitions=n_parts)


def kept(lazy):
    """Persist and wait: on Python 3.11, Dask can deadlock if it plans in two threads at once."""
    (lazy := lazy.persist()).compute()
    return lazy


STEPS = {
    "filter": lambda d: d[d.a > -1],
    "repartition": lambda d: d.repartition(npartitions=3),
    "concat": lambda d: dd.concat([d[d.a > 0], d[d.a <= 0]]),
    "sample": lambda d: d.sample(frac=0.7, random_state=0),
    "random_split": lambda d: d.random_split([0.7, 0.3], random_state=0, shuffle=True)[0],
    "function": lambda d: d.map_partitions(lambda part: part.sort_values("a", ignore_index=True)),
    "set_index": lambda d: d.assign(index=d.id).set_index("index"),
    "set_index with ties": lambda d: d.assign(index=d.key).set_index("index"),
    "sort": lambda d: d.sort_values("a"),
    "sort with ties": lambda d: d.sort_values("key"),
    "shuffle": lambda d: d.shuffle("key"),
    "task shuffle": lambda d: d.shuffle("key", shuffle_method="tasks"),
    "hash merge": lambda d: d.merge(keys(3), on="key", broadcast=False),
    "broadcast merge": lambda d: d.merge(keys(2), on="key", broadcast=True),
    "look-up": lambda d: d.merge(KEYS, on="key", how="left"),
    "small table first": lambda d: keys(1).merge(d, on="key"),
    "outer merge, filter": lambda d: d.merge(keys(3), on="key", how="outer").query("key % 2 == 1"),
    "drop_duplicates": lambda d: d.drop_duplicates(),
    "groupby": lambda d: d.groupby("id").max().reset_index(),
}
# These must always work.
HONEST = {
    "one frame": lambda d: (d[FEATURES], d.tag),
    "persisted frame": lambda d: ((d := d.persist())[FEATURES], d.tag),
    "persisted frame, y an array": lambda d: ((d := d.persist())[FEATURES], d.tag.values),
    "persisted frame, arrays": lambda d: ((d := d.persist())[FEATURES].values, d.tag.values),
    "persisted frame, y in memory": lambda d: ((d := d.persist())[FEATURES], d.tag.compute()),
    "persisted frame, X in memory": lambda d: ((d := d.persist())[FEATURES].compute(), d.tag),
}
DOUBTFUL = {
    "y an array": lambda d: (d[FEATURES], d.tag.values),
    "arrays": lambda d: (d[FEATURES].values, d.tag.values),
    "X an array": lambda d: (d[FEATURES].values, d.tag),
    "y in memory": lambda d: (d[FEATURES], d.tag.compute().to_numpy()),
    "X in memory": lambda d: (d[FEATURES].compute(), d.tag),
    "persisted apart": lambda d: (kept(d[FEATURES]), kept(d.tag)),
    "arrays persisted apart": lambda d: (kept(d[FEATURES].values), kept(d.tag.values)),
    "X persisted": lambda d: (kept(d[FEATURES]), d.tag.compute().to_numpy()),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for number, rows in enumerate(np.split(np.arange(N_ROWS), 8)):
        TABLE.iloc[rows].to_parquet(folder / f"{number}.parquet", index=False)
        TABLE.iloc[rows].to_csv(folder / f"{number}.csv", index=False)
    return folder


@pytest.fixture
def files(folder):
    return dd.read_parquet(str(folder / "*.parquet"))


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as local, Client(local, set_as_default=False) as made:
        yield made


@pytest.fixture
def cluster(client, threads):
    with client.as_current(), dask.config.set(scheduler=client):
        yield


@pytest.fixture(autouse=True)
def threads():
    with dask.config.set(scheduler="threads"):
        yield


@pytest.fixture(params=["threads", pytest.param("cluster", marks=pytest.mark.slow)])
def anywhere(request, threads):
    request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def models():
    wrapped = CertifiedClassifier(DecisionTreeClassifier(random_state=0), random_state=0)
    others = TABLE[FEATURES].assign(a=TABLE.a + 0.01)  # so that the rows of TABLE are fresh
    return [model.fit(others, TABLE.y) for model in (vote(), wrapped)]


def assert_paired(X, *tags):
    X, *tags = in_memory(X, *tags)
    for tag in tags:
        assert_array_equal(np.asarray(X)[:, 0] + 1, tag)


def assert_paired_or_refused(X, tag):
    try:
        assert_paired(X, tag)
    except ValueError as error:
        assert "one Dask frame" in str(error)


def assert_in_order(model, X):
    assert_allclose(np.asarray(model.predict_proba(X)), model.predict_proba(X.compute()))


@pytest.mark.slow
def test_an_array_of_labels_after_a_broadcast_merge_of_parquet_files(files, models, anywhere):
    d = STEPS["broadcast merge"](files)
    X, y, whole = d[FEATURES], d.y.values, d.compute()
    assert vote().fit(X, y).score(TABLE[FEATURES], TABLE.y) > 0.95
    for model in models:
        assert model.score(X, y) == model.score(whole[FEATURES], whole.y)
        assert certify(model, X, y).bound == certify(model, whole[FEATURES], whole.y).bound < 0.1
        assert check_certificate(model, X, y).error < 0.05


@pytest.mark.slow
def test_predictions_after_a_broadcast_merge_of_parquet_files(files, models, anywhere):
    X = STEPS["broadcast merge"](files)[FEATURES]
    for model in models:
        assert_in_order(model, X)
        assert_array_equal(model.predict(X), model.predict(X.compute()))
    assert_allclose(models[0].decision_function(X), models[0].decision_function(X.compute()))


@pytest.mark.parametrize("step", ["broadcast merge", "outer merge, filter"])
def test_x_and_y_persisted_apart_after_a_merge_are_refused(step, files, anywhere):
    d = STEPS[step](files)
    X, y = kept(d[FEATURES]), kept(d.y)
    for given in [(X, y), (X, y.compute().to_numpy()), (kept(X.values), kept(y.values))]:
        with pytest.raises(ValueError, match="not persisted as one frame"):
            vote().fit(*given)
    assert_paired(*HONEST["persisted frame"](d))


@pytest.mark.parametrize("step", ["small table first", "groupby"])
def test_steps_without_a_shuffle_whose_order_depends_on_the_cuts(step, files, models):
    d = STEPS[step](files)
    assert_paired(d[FEATURES], d.tag.values, d.tag, d.tag.compute())
    assert_in_order(models[0], d[FEATURES])
    assert_paired_or_refused(*DOUBTFUL["arrays"](d))


@pytest.mark.slow
@pytest.mark.parametrize("step", ["sample", "random_split", "function"])
def test_the_rows_are_those_that_dask_computes(step, folder, models):
    d = STEPS[step](dd.read_parquet(str(folder / "*.parquet"), columns=[*FEATURES, "tag"]))
    for tag in (d.tag, d.tag.values):
        assert_array_equal(in_memory(d[FEATURES], tag)[1], d.compute().tag)
        assert_paired(d[FEATURES], tag)
        assert_paired(d[FEATURES].values, tag)
    assert_in_order(models[0], d[FEATURES])


@pytest.mark.parametrize("step", ["sort", "set_index", "sort with ties"])
def test_predictions_follow_a_sort(step, files, models):
    X = STEPS[step](files)[FEATURES]
    assert_in_order(models[0], X)
    assert step == "sort with ties" or models[0].predict(X).npartitions > 1


@pytest.mark.parametrize("step", ["shuffle", "set_index with ties"])
def test_an_order_that_differs_in_each_run_is_refused_where_it_matters(step, files, models):
    d = STEPS[step](files)
    for model in models:
        with pytest.raises(ValueError, match=r"X = X\.persist\(\)"):
            model.predict(d[FEATURES])
        assert_in_order(model, kept(d[FEATURES]))
        assert model.score(d[FEATURES], d.y) == model.score(TABLE[FEATURES], TABLE.y)
    assert models[0].pac_bounds(X_unlabeled=d[FEATURES].assign(a=d.a + 1))


def test_margins_are_in_the_order_of_x_and_a_report_needs_none(files, models):
    d, model = STEPS["broadcast merge"](files), models[0]
    with pytest.raises(ValueError, match=CURE):
        model.margins(d[FEATURES], d.y)
    assert model.report(d[FEATURES], d.y).to_dict()["check"]["error"] < 0.05
    d = d.persist()
    assert_allclose(model.margins(d[FEATURES], d.y), model.margins(*dask.compute(d[FEATURES], d.y)))


def test_from_pandas_sorts_by_the_index():
    mixed = TABLE.sample(frac=1, random_state=0)
    X, tag = dd.from_pandas(mixed[FEATURES], npartitions=3), mixed.tag.to_numpy()
    lazy = dd.from_pandas(mixed.tag, npartitions=2)
    for given in [(X, tag), (X, da.from_array(tag)), (X, pd.Series(tag)), (mixed[FEATURES], lazy)]:
        with pytest.raises(ValueError, match="sort=False"):
            in_memory(*given)
    assert_paired(X, lazy, lazy.values, mixed.tag.sort_index())
    assert_paired(dd.from_pandas(mixed[FEATURES], npartitions=3, sort=False), tag)


def test_rows_that_never_moved_may_come_in_any_form(folder, files):
    table, text = dd.from_pandas(TABLE, npartitions=3), dd.read_csv(str(folder / "*.csv"))
    for name, form in DOUBTFUL.items():
        assert_paired(*form(text))
        if name != "arrays persisted apart":
            assert_paired(*form(table[table.a > -1]))
        if "persisted" not in name:
            assert_paired(*form(files[files.a > -1]))
    assert_paired(*dask.persist(text[FEATURES], text.tag))
    assert_paired(*DOUBTFUL["persisted apart"](files[files.a > -1]))
    assert_paired(*DOUBTFUL["arrays"](STEPS["look-up"](files)))
    assert_paired(*(da.from_array(c.to_numpy(), 99).persist() for c in (TABLE, TABLE.tag)))
    assert_paired(dd.from_delayed(table.to_delayed(), meta=TABLE[:0]), TABLE.tag.to_numpy())
    centred = text[FEATURES].assign(a=text.a - text.groupby("key").a.mean().max())
    assert_paired(centred, text.tag.values)


def test_known_divisions_do_not_vouch_for_rows_that_moved_within_them():
    X = dd.from_pandas(TABLE[FEATURES], npartitions=3).sample(frac=1, random_state=0).persist()
    with pytest.raises(ValueError, match=CURE):
        in_memory(X, TABLE.tag.to_numpy())


def test_a_column_with_gaps_is_passed_over_in_the_search_for_y():
    gaps = pd.Series(["x", None] * (N_ROWS // 2), dtype="string", name="gaps")
    d = STEPS["broadcast merge"](dd.from_pandas(pd.concat([gaps, TABLE], axis=1), npartitions=3))
    assert_paired(d[FEATURES], d.tag.values)


def test_predictions_can_be_assigned_to_their_frame(models):
    d = dd.from_pandas(TABLE, npartitions=3)
    whole = d.assign(said=models[0].predict(d[FEATURES])).compute()
    assert_array_equal(whole.said, models[0].predict(whole[FEATURES]))


def test_weights_groups_texts_and_a_pipeline(files):
    d = STEPS["broadcast merge"](files)
    model = CertifiedClassifier(DecisionTreeClassifier(random_state=0), random_state=0)
    model.fit(d[FEATURES], d.y.values, sample_weight=d.tag.values, groups=d.tag.compute())
    assert model.score(TABLE[FEATURES], TABLE.y) > 0.95
    texts, tags = in_memory(d.id.astype(str), d.tag.values)
    assert_array_equal(np.asarray(texts).astype(int) + 1, tags)
    with pytest.raises(ValueError, match="has a run of its own"):
        vote().fit(d[FEATURES], d.y, sample_weight=(d.tag + 1).values)
    steps = make_pipeline(StandardScaler(), vote())
    with pytest.raises(ValueError, match=CURE):
        steps.fit(d[FEATURES], d.y)
    d = d.persist()
    assert steps.fit(d[FEATURES], d.y).score(TABLE[FEATURES], TABLE.y) > 0.95


SOME = ["filter", "sample", "sort with ties", "hash merge", "broadcast merge", "small table first"]


@pytest.mark.parametrize(
    "step",
    [
        pytest.param(s, marks=pytest.mark.slow if s in SOME else pytest.mark.exhaustive)
        for s in STEPS
    ],
)
def test_every_form_after_every_step(step, files, models):
    d = STEPS[step](files)
    persisted = d.persist()
    for name, form in HONEST.items():
        assert_paired(*form(d if name == "one frame" else persisted))
    for form in DOUBTFUL.values():
        assert_paired_or_refused(*form(d))
    with suppress(ValueError):  # on disk there may be no order, as is tested above
        assert_in_order(models[0], d[FEATURES])


@pytest.mark.slow
@pytest.mark.parametrize("step", ["sort with ties", "hash merge"])
def test_shuffles_between_workers_keep_one_order(step, files, models, cluster):
    d = STEPS[step](files)
    assert_paired(d[FEATURES], d.tag, d.tag.values)
    assert_in_order(models[0], d[FEATURES])
    for name in ("arrays", "persisted apart"):
        assert_paired_or_refused(*DOUBTFUL[name](d))
