"""Every kind of model that a release could fit: saved then, and fitted again by the same call."""

import gzip
import json
import pickle
from pathlib import Path

import pytest
import sklearn
from numpy.testing import assert_allclose
from saved import kinds

FOLDER = Path(kinds.__file__).parent / "kinds_1"
MODELS = pickle.loads(gzip.decompress((FOLDER / "models.pickle.gz").read_bytes()))
RECORD = json.loads(gzip.decompress((FOLDER / "answers.json.gz").read_bytes()))
# These describe the library that answers, and not the model.
OF_THE_LIBRARY = ("format_version", "library_version", "description")


def load(name):
    is_other_version = sklearn.__version__.split(".")[:2] != RECORD["scikit-learn"].split(".")[:2]
    if is_other_version and b"sklearn.tree" in MODELS[name]:
        pytest.skip("scikit-learn's trees open only in the version that saved them")
    return pickle.loads(MODELS[name])


def assert_same(found, expected, question):
    try:
        assert_allclose(found, expected, atol=1e-9, err_msg=question)
    except TypeError:  # text and None
        assert found == expected, question


def questions(answers):
    """Leave out a certificate's inputs, which are those of whichever method it uses."""
    return {question for question in answers if "/inputs/" not in question}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_gives_the_same_answers_also_when_saved_again(name):
    found = kinds.answers(name, pickle.loads(pickle.dumps(load(name))))
    for question, expected in RECORD["answers"][name].items():
        if not question.endswith(OF_THE_LIBRARY):
            assert_same(found[question], expected, question)


@pytest.mark.parametrize("name", MODELS)
def test_the_same_call_still_answers_every_question(name):
    assert not questions(RECORD["answers"][name]) - set(kinds.answers(name, kinds.fit(name)))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", RECORD["continued"])
@pytest.mark.filterwarnings("ignore:Rows given as fresh")
def test_a_saved_stream_goes_on_to_the_same_vote_and_no_looser_a_certificate(name):
    found, expected = (
        kinds.answers(name, kinds.continued(name, load(name))),
        RECORD["continued"][name],
    )
    assert not questions(expected) - set(found)
    # A bound is minimised by finite differences, which magnify a processor's own rounding.
    tolerance = 1e-3 if "tandem" in name else 1e-6
    assert_allclose(found["decision_function"], expected["decision_function"], atol=tolerance)
    if "pac_bound" in expected:
        assert found["certificate_/n_calls"] == expected["certificate_/n_calls"]
        assert found["certificate_/bound"] <= expected["certificate_/bound"] + tolerance
