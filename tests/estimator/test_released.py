"""Every kind of model that a release could fit: saved then, and fitted again by the same call."""

import gzip
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import sklearn
from engines import DuckDB, Onnx, Sqlite, assert_agrees
from numpy.testing import assert_allclose
from saved import kinds, texts
from sklearn.metrics import roc_auc_score

from cbound_sklearn import Monitor, certify

FOLDERS = {int(path.name[6:]): path for path in sorted(Path(kinds.__file__).parent.glob("kinds_*"))}
# By the number of the format.
MODELS, RECORDS = (
    {n: read(gzip.decompress((folder / file).read_bytes())) for n, folder in FOLDERS.items()}
    for read, file in [(pickle.loads, "models.pickle.gz"), (json.loads, "answers.json.gz")]
)
# The questions are put whether or not they suit the model.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SAVED = [(number, name) for number, models in MODELS.items() for name in models]
# These describe the library that answers, and not the model.
OF_THE_LIBRARY = ("format_version", "library_version", "description")
# The changelog gives the upgrade step.
REMOVED = "top_voters"
# Before format 4, these were shown for fewer than ten rows too.
CARD_COUNTS = tuple(f"scorecard/{name}" for name in ("rows", "events", "event_rate", "woe", "iv"))
SMALL_COUNTS = (*CARD_COUNTS, "/calibration", "/bands")


def load(number, name):
    saved_by, saved = RECORDS[number]["scikit-learn"], MODELS[number][name]
    if sklearn.__version__.split(".")[:2] != saved_by.split(".")[:2] and b"sklearn.tree" in saved:
        pytest.skip("scikit-learn's trees open only in the version that saved them")
    return pickle.loads(saved)


def assert_same(found, expected, question):
    try:
        assert_allclose(found, expected, atol=1e-9, err_msg=question)
    except (TypeError, ValueError):  # text, None and ragged lists
        assert found == expected, question


def assert_same_where_shown(found, expected, question):
    if question.endswith(CARD_COUNTS):
        rows = np.array(found[question.rpartition("/")[0] + "/rows"], dtype=float)
        is_shown = ~np.isnan(rows) & (not question.endswith("/iv") or not np.isnan(rows).any())
        assert_allclose(*(np.array(it, float)[is_shown] for it in (found[question], expected)))
    elif question.endswith("/calibration"):
        n_rows = sum(band[0] for band in expected)
        assert sum(band[0] for band in found[question]) == n_rows * (n_rows >= 10)
    else:
        for band, old in zip(found[question], expected, strict=True):
            assert band == pytest.approx(old) if old["n_rows"] >= 10 else band["n_rows"] is None


def assert_same_but_for_digits(found, expected):
    """Before format 4, the cuts on a card were printed with six digits."""
    for new, old in zip(found, expected, strict=True):
        new, old = (re.split(r"(\d+(?:\.\d+)?(?:e-\d+)?)", words) for words in (new, old))
        assert new[::2] == old[::2]
        assert_allclose(np.array(new[1::2], float), np.array(old[1::2], float), rtol=1e-5)


def questions(answers):
    """Leave out a certificate's inputs, which are those of whichever method it uses."""
    return {
        question for question in answers if "/inputs/" not in question and REMOVED not in question
    }


@pytest.mark.sampled
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(("number", "name"), SAVED)
def test_a_saved_model_gives_the_same_answers_also_when_saved_again(number, name):
    found = kinds.answers(name, pickle.loads(pickle.dumps(load(number, name))))
    for question, expected in RECORDS[number]["answers"][name].items():
        if number < 4 and question.endswith(SMALL_COUNTS):
            assert_same_where_shown(found, expected, question)
        elif number < 4 and question.endswith("scorecard/range"):
            assert_same_but_for_digits(found[question], expected)
        elif not question.endswith((*OF_THE_LIBRARY, REMOVED)):
            assert_same(found[question], expected, question)


@pytest.mark.parametrize("name", kinds.CALLS)
@pytest.mark.slow
def test_the_same_call_still_answers_every_question(name):
    found = set(kinds.answers(name, kinds.fit(name)))
    for record in RECORDS.values():
        assert not questions(record["answers"].get(name, ())) - found


@pytest.mark.parametrize("engine", [Sqlite(), DuckDB(), Onnx()], ids=lambda each: each.dialect)
@pytest.mark.parametrize("name", ["stumps 2 fit", "mixed 3 fit", "mixed 3 stream"])
@pytest.mark.filterwarnings("ignore:Column 'x2' holds")
def test_a_model_of_format_1_exports_as_it_predicts(engine, name):
    X = kinds.data(name)[1]
    if "mixed" in name:  # it takes another spelling for an unknown level
        X[:4, 2] = ["RED", " red", None, "n/a"]
    assert_agrees(engine, load(1, name), X)


@pytest.mark.sampled
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    ("number", "name"), [each for each in SAVED if each[1] in RECORDS[each[0]]["continued"]]
)
@pytest.mark.filterwarnings("ignore:Rows given as fresh")
def test_a_saved_stream_goes_on_to_the_same_vote_and_no_looser_a_certificate(number, name):
    found, expected = (
        kinds.answers(name, kinds.continued(name, load(number, name))),
        RECORDS[number]["continued"][name],
    )
    assert not questions(expected) - set(found)
    # A bound is minimised by finite differences, which magnify a processor's own rounding.
    tolerance = 1e-3 if "tandem" in name else 1e-6
    assert_allclose(found["decision_function"], expected["decision_function"], atol=tolerance)
    if "pac_bound" in expected:
        assert found["certificate_/n_calls"] == expected["certificate_/n_calls"]
        assert found["certificate_/bound"] <= expected["certificate_/bound"] + tolerance


@pytest.mark.parametrize("number", [1, 2, 3])
def test_an_older_model_gets_its_metrics_from_fresh_rows(number):
    model, (X, y) = load(number, "stumps 2 fit"), kinds.rows(2, seed=5)
    with pytest.raises(ValueError, match="fresh rows"):
        certify(model, metrics=["auc"])
    fresh = certify(model, X[:200], y[:200], metrics=["auc"])
    watch = Monitor(pickle.loads(pickle.dumps(model)), certificate=fresh)
    assert 0.8 < fresh.auc < roc_auc_score(y, model.decision_function(X))
    assert watch.update(X[200:], y[200:]).verdict == "consistent"
    assert "AUC" in str(model.report(certificate=fresh, monitor=watch))


def test_a_model_of_format_2_reads_text_as_it_did_but_refuses_another_notation():
    (model, scores), X = pickle.loads(texts.PATH.read_bytes()), texts.table()[0]
    model = pickle.loads(pickle.dumps(model))
    with pytest.warns(UserWarning, match="count as missing, as they did in fit"):
        assert_allclose(model.decision_function(X), scores, atol=1e-12)
    for engine in (Sqlite(), DuckDB()):
        assert_agrees(engine, model, X.add_prefix("x"))
    with pytest.warns(UserWarning, match="Column 'x3' holds 'Y'"):
        model.predict(X.replace({"yes": "Y", "Yes": "Y"}))
    X[2] = "15/02/2021"
    with pytest.raises(ValueError, match="Column 'x2' must hold dates"):
        model.predict(X)
