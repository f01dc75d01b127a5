"""Inputs that have broken other libraries."""

import datetime
from functools import cache, partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_same_model, blobs, vote, wrapped
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import binom
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score

from cbound_sklearn import KernelVoters, Precomputed, certify

BUILT_IN = [
    None,
    KernelVoters(n_anchors=50),
    AdaBoostClassifier(n_estimators=10),
    RandomForestClassifier(10),
]
for_built_in_voters = pytest.mark.parametrize("voters", BUILT_IN, ids=lambda v: type(v).__name__)


def messy_columns(n_rows=400):
    rng = np.random.default_rng(0)
    town, gap = rng.choice(["Ay", "Bo", "Cu"], n_rows), rng.random(n_rows) < 0.3

    def with_gaps(values, where):
        return [
            None if missing else value
            for value, missing in zip(values.tolist(), where, strict=True)
        ]

    columns = {
        "town": town.tolist(),
        "job": with_gaps(rng.choice(["x", "y"], n_rows), rng.random(n_rows) < 0.1),
        "flag": with_gaps(rng.random(n_rows) < 0.5, rng.random(n_rows) < 0.1),
        "count": with_gaps(rng.integers(3, size=n_rows), gap),
        "level": with_gaps(rng.normal(size=n_rows), rng.random(n_rows) < 0.1),
        "nothing": [None] * n_rows,
        "id": [f"row {row}" for row in range(n_rows)],
    }
    return columns, np.where((town == "Bo") | gap, "yes", "no")


def as_pandas(columns):
    types = {
        "town": "category",
        "job": "string",
        "flag": "boolean",
        "count": "Int64",
        "level": "Float64",
    }
    frame = pd.DataFrame(columns).astype(types)
    return frame.set_axis(np.random.default_rng(1).permutation(len(frame)))


def as_polars(columns):
    return pl.DataFrame(columns).with_columns(pl.col("town").cast(pl.Categorical))


def as_objects(columns):
    return pd.DataFrame(columns, dtype=object)


@pytest.mark.sampled
@for_built_in_voters
@pytest.mark.parametrize(
    "labels", [[1, 2], [-1, 1], [False, True], ["no", "yes"], [0.0, 1.0]], ids=str
)
def test_labels_are_only_names(voters, labels):
    X, y = blobs()
    plain, named = vote(voters).fit(X, y), vote(voters).fit(X, pd.Series(labels)[y])
    assert_array_equal(plain.weights_, named.weights_)
    assert plain.certificate_.bound == named.certificate_.bound
    assert plain.certificate_.baseline == named.certificate_.baseline
    assert named.predict(X).tolist() == np.array(labels)[plain.predict(X)].tolist()


@pytest.mark.filterwarnings("ignore:Column 'id' has")
@for_built_in_voters
def test_messy_frames_fit_alike_with_no_encoder(voters):
    columns, y = messy_columns()
    first, *others = (
        vote(voters).fit(frame(columns), y) for frame in (as_pandas, as_polars, as_objects)
    )
    for other in others:
        assert_same_model(first, other)
    assert_array_equal(first.predict(as_polars(columns)), first.predict(as_pandas(columns)))
    assert first.score(as_pandas(columns), y) > 0.8


@pytest.mark.filterwarnings("ignore:Column 'id' has")
@pytest.mark.parametrize("frame", [as_pandas, as_polars, as_objects])
def test_missingness_is_a_signal_and_a_new_category_matches_no_voter(frame):
    columns, y = messy_columns()
    model = vote().fit(frame(columns), y)
    assert model.score(frame(columns), y) == 1
    new = frame(columns | {"town": ["Zed"] * len(y)})
    matching = [voter for voter in model.voters_[::2] if str(voter).startswith("town =")]
    assert len(matching) == 3 and all((voter(new) == -1).all() for voter in matching)
    one = frame({name: values[:1] for name, values in columns.items()})
    assert model.decision_function(one) == model.decision_function(frame(columns))[0]


@pytest.mark.filterwarnings("ignore:Column 'id' has")
def test_categories_match_by_value_and_not_by_code():
    columns, y = messy_columns()
    X = as_pandas(columns)
    model = vote().fit(X, y)
    recoded = X.assign(town=X.town.cat.set_categories(["Zed", "Cu", "Bo", "Ay"]))
    assert_array_equal(model.decision_function(recoded), model.decision_function(X))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_moved_or_renamed_columns_are_named(frame):
    X, y = blobs()
    model = vote().fit(frame(dict(zip("abcde", X.T, strict=True))), y)
    with pytest.raises(ValueError, match=r"moved: \['c', 'a'\]"):
        model.predict(frame(dict(zip("cbade", X.T, strict=True))))
    with pytest.raises(ValueError, match=r"(?s)unseen at fit time:\n- z.*missing:\n- e"):
        model.predict(frame(dict(zip("abcdz", X.T, strict=True))))


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame,
        pl.DataFrame,
        lambda columns: pd.DataFrame(columns).astype("datetime64[ns]"),
        lambda columns: (
            pd.DataFrame(columns).astype("datetime64[s]").apply(lambda c: c.dt.tz_localize("UTC"))
        ),
        lambda columns: pd.DataFrame(columns).astype("timestamp[us][pyarrow]"),
    ],
)
def test_dates_are_ordered_and_print_as_dates(frame):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(2 * (day % 10)) for day in range(200)]
    X, y = frame({"day": [*days, None]}), [*(day.day > 10 for day in days), False]
    model = vote(certification=None).fit(X, y)
    assert str(model.voters_[model.weights_.argmax()]) == "day > 2024-01-10 → True"
    assert model.predict(pl.DataFrame({"day": [datetime.datetime(2030, 1, 1)]})).tolist() == [True]


def test_durations_lists_and_masked_arrays():
    X, y = blobs()
    assert vote().fit(
        pd.DataFrame(X).apply(pd.to_timedelta, unit="D"), y
    ).c_bound_ == pytest.approx(vote().fit(X, y).c_bound_)
    assert_same_model(
        vote().fit(np.ma.masked_less(X, -1), y), vote().fit(np.where(X < -1, np.nan, X), y)
    )
    mixed = vote(certification=None).fit([[1, "a"], [2, "b"], [10, "a"]], [0, 0, 1])
    assert "x0 > 6 → 1" in map(str, mixed.voters_)


FOUR = np.arange(8.0).reshape(4, 2)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (
            pd.DataFrame({"z": [1j, 2, 3, 4]}),
            [0, 1, 0, 1],
            "Complex data not supported: column 'z'",
        ),
        (pd.DataFrame({"z": [[1], [2], [3], [4]]}), [0, 1, 0, 1], "Column 'z' cannot be read"),
        (pl.DataFrame({"z": [[1], [2], [3], [4]]}), [0, 1, 0, 1], "Column 'z' holds nested"),
        (pl.LazyFrame({"z": [1, 2, 3, 4]}), [0, 1, 0, 1], "collect"),
        (FOUR, [0.1, 0.2, 0.3, 0.7], "continuous"),
        (FOUR, [0, 1, np.nan, 1], "missing labels"),
        (FOUR, ["a", "b", None, "a"], "missing labels"),
        (FOUR, ["a", "b", np.nan, "a"], "missing labels"),
        (FOUR, pd.array([0, 1, None, 1], dtype="Int64"), "missing labels"),
        (FOUR, pl.Series(["a", None, "b", "a"]), "missing labels"),
        (FOUR, ["a", 1, "a", 1], "mixes text"),
        (FOUR, [1, 1, 1, 1], "only one class"),
        (FOUR, [0, 1], "X has 4 rows"),
        (FOUR[:0], [], "0 sample"),
        (pd.DataFrame({"z": []}), [], "at least one row"),
    ],
)
def test_bad_data_names_its_cause(X, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        vote().fit(X, y)


def test_infinity_and_text_in_a_numeric_column_are_named():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcde"))
    with pytest.raises(ValueError, match="Column 'c' holds infinity"):
        vote(KernelVoters()).fit(frame.assign(c=np.inf), y)
    with pytest.raises(ValueError, match=r"Column 'c' must hold numbers.*'n/a'"):
        vote().fit(frame, y).predict(frame.assign(c=["n/a", *X[1:, 2]]))


DEGENERATE = {
    "constant": lambda X, y: (X * 0, y),
    "all missing": lambda X, y: (X * np.nan, y),
    "duplicated": lambda X, y: (np.tile(X, 3), y),
    "separable": lambda X, y: (X + 100 * y[:, None], y),
    "noise": lambda X, y: (X, np.arange(len(y)) % 2),
    "five rows": lambda X, y: (X[:5], np.arange(5) % 2),
    "two rows": lambda X, y: (X[:2], np.arange(2)),
    "a class of one": lambda X, y: (X, np.append(y[1:], 2)),
    "wide and constant": lambda X, y: (np.tile(np.arange(len(y))[:, None] % 40, 90), y),
}


@pytest.mark.sampled
@pytest.mark.parametrize("name", DEGENERATE)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 0},
        {"objective": "one_sided"},
        {"objective": "germain2"},
        {"max_voters": 2},
        {"voters": KernelVoters()},
        {"certification": None},
    ],
    ids=str,
)
def test_degenerate_data_gives_finite_attributes(name, options):
    X, y = DEGENERATE[name](*blobs(120))
    model = vote(**options).fit(X, y)
    names = ("c_bound_", "gibbs_risk_", "disagreement_", "joint_error_", "kl_divergence_", "alpha_")
    assert np.isfinite([getattr(model, name) for name in names]).all()
    assert model.weights_.sum() == pytest.approx(1)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    certificate = model.certificate_
    if name == "separable" and model.certification == "auto" and model.objective != "germain2":
        assert certificate.bound < 0.25
    if certificate is not None and certificate.bound != 1:
        # No bound at 95% can be below the exact binomial one, for the errors that were counted.
        n_errors = int(certificate.inputs["error"] * certificate.n_samples + 1e-9)
        assert binom.cdf(n_errors, certificate.n_samples, certificate.bound) <= 0.05 + 1e-9
        assert certificate.bound == certificate.recompute()
    # Thresholds sit at quantiles, so two alone may miss the gap by a row or two.
    assert name != "separable" or model.score(X, y) >= (0.98 if model.max_voters else 1)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_tie_goes_to_the_first_class_and_counts_as_an_error(n_classes):
    y = np.arange(60) % n_classes
    X = np.tile([n_classes - 2, n_classes - 1], (60, 3))
    model = vote(Precomputed(), objective="prior").fit(X, y)
    assert (model.predict(X) == n_classes - 2).all()
    assert (model.predict_proba(X).argmax(axis=1) == n_classes - 2).all()
    decision = model.decision_function(X)
    assert (decision == 0).all() if n_classes == 2 else (decision[:, 1] == decision[:, 2]).all()
    assert model.certificate_.bound == 1


@pytest.mark.slow
def test_a_rare_class_has_no_more_errors_than_with_adaboost_and_ranks_about_as_well():
    results = []
    for seed in range(10):  # sixty rare rows make any one comparison noisy
        X, y = make_classification(
            15_000,
            10 if seed % 2 else 20,
            n_informative=5,
            weights=[0.98],
            flip_y=0,
            random_state=seed,
        )
        models = [
            model.fit(X[:3000], y[:3000]) for model in (vote(), AdaBoostClassifier(random_state=0))
        ]
        results.append(
            [
                (
                    m.score(X[3000:], y[3000:]),
                    roc_auc_score(y[3000:], m.decision_function(X[3000:])),
                )
                for m in models
            ]
        )
    ours, theirs = np.mean(results, axis=0)
    assert ours[0] >= theirs[0] and ours[1] >= theirs[1] - 0.01


def with_zeros(shape):
    X, y = blobs(*shape)
    return np.where(np.abs(X) < 0.5, 0, X).astype(np.float32).astype(np.float64), y


@cache
def fitted_on_an_array(shape):
    return vote().fit(*with_zeros(shape))


@pytest.mark.parametrize("shape", [(300, 5), (5000, 70)])
@pytest.mark.parametrize(
    "convert",
    [np.asfortranarray, np.float32, sparse.csr_array, sparse.csc_matrix, sparse.coo_array],
)
def test_memory_layouts_give_the_same_result_and_stay_untouched(shape, convert):
    X, y = with_zeros(shape)
    given = convert(X)
    (given.data if sparse.issparse(given) else given).setflags(write=False)
    plain, model = fitted_on_an_array(shape), vote().fit(given, y)
    assert_same_model(plain, model)
    assert_allclose(model.decision_function(given), plain.decision_function(X), atol=1e-9)
    assert_array_equal(model.decision_function(given), model.decision_function(X))
    assert model.decision_function(X[:1]) == model.decision_function(X)[0]


def test_duplicate_sparse_entries_add_up():
    X, y = blobs()
    halves = sparse.csr_array(
        (np.repeat(X / 2, 2), np.tile(np.repeat(np.arange(5), 2), 300), np.arange(301) * 10)
    )
    assert_same_model(vote().fit(halves, y), vote().fit(X, y))
    assert halves.nnz == 3000


def test_masked_labels_and_weights_are_missing_ones():
    X, y = blobs()
    model, masked = vote().fit(X, y), np.ma.masked_array(y, np.arange(len(y)) == 7)
    for call in (vote().fit, wrapped().fit, model.score, model.margins, partial(certify, model)):
        with pytest.raises(ValueError, match="missing labels, first in row 7"):
            call(X, masked)
    with pytest.raises(ValueError, match="sample_weight must be finite"):
        vote().fit(X, y, masked + 1)
    with pytest.raises(ValueError, match="groups has missing values"):
        vote().fit(X, y, groups=masked)
    assert vote().fit(X, np.ma.masked_array(y, False)).certificate_ == model.certificate_


@pytest.mark.parametrize(
    ("classes", "stray"), [(["No", "Yes"], "pending"), (["No", "Yes"], "yes"), ([0, 1], -1)]
)
def test_certify_refuses_a_label_that_the_model_does_not_have(classes, stray):
    X, y = blobs(400)
    labels = np.array(classes, dtype=object)[y]
    model = vote().fit(X[:200], labels[:200])
    labels[-1] = stray
    with pytest.raises(ValueError, match=rf"not in classes_: \[{stray!r}\]"):
        certify(model, X[200:], labels[200:])
