"""Saved models and certificates: today's round trips, and the files of every released format."""

import io
import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from helpers import KINDS, blobs, problem, vote
from numpy.testing import assert_allclose, assert_array_equal

from cbound_sklearn import (
    CBoundMajorityVote,
    Certificate,
    KernelVoters,
    Stumps,
    VoteStatistics,
    certify,
)

SAVED = Path(__file__).parents[1] / "saved"


def through_joblib(model):
    file = io.BytesIO()
    joblib.dump(model, file)
    return joblib.load(io.BytesIO(file.getvalue()))


def through_skops(model):
    data = skops.io.dumps(model)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


@pytest.mark.sampled
@pytest.mark.parametrize("round_trip", [through_joblib, through_skops])
@pytest.mark.parametrize(("kind", "n_classes"), KINDS[::2])
def test_round_trips(round_trip, kind, n_classes):
    voters, X, y = problem(kind, n_classes)
    model = vote(voters).fit(X, y)
    restored = round_trip(model)
    assert_array_equal(restored.predict_proba(X), model.predict_proba(X))
    assert (restored.certificate_, restored.pac_bounds()) == (
        model.certificate_,
        model.pac_bounds(),
    )


def test_a_stream_of_frames_goes_on_after_skops():
    X, y = blobs()
    frame = pd.DataFrame({"x": X[:, 0], "band": pd.cut(X[:, 1], 3)})
    y = pd.Series(["no", "yes"], dtype=object)[y]
    model = (
        vote()
        .partial_fit(frame[:100], y[:100], ["no", "yes"])
        .partial_fit(frame[100:200], y[100:200])
    )
    restored = through_skops(model).partial_fit(frame[200:], y[200:])
    assert restored.certificate_ == model.partial_fit(frame[200:], y[200:]).certificate_


@pytest.mark.parametrize(("kind", "n_classes"), KINDS)
def test_a_pickle_names_only_public_classes_of_ours(kind, n_classes):
    voters, X, y = problem(kind, n_classes)
    model = vote(voters)
    model = (
        model.partial_fit(X, y, np.unique(y)) if hasattr(model, "partial_fit") else model.fit(X, y)
    )
    data = pickle.dumps(model)
    assert b"cbound_sklearn" in data and b"cbound_sklearn." not in data


@pytest.mark.parametrize(
    "public", [CBoundMajorityVote, Certificate, KernelVoters, Stumps, VoteStatistics]
)
def test_a_public_class_is_saved_under_the_package(public):
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        data = pickle.dumps(public, protocol)
        assert b"cbound_sklearn." not in data and pickle.loads(data) is public


def test_skops_trusts_a_model_by_the_public_names_or_classes():
    model = vote(Stumps()).fit(*blobs())
    classes = [CBoundMajorityVote, Certificate, Stumps, VoteStatistics]
    for trusted in (classes, [f"cbound_sklearn.{each.__name__}" for each in classes]):
        restored = skops.io.loads(skops.io.dumps(model), trusted=trusted)
        assert restored.certificate_ == model.certificate_


def test_a_fitted_model_keeps_no_rows():
    small, large = (len(pickle.dumps(vote().fit(*blobs(n_rows)))) for n_rows in (1000, 20_000))
    assert abs(large - small) < 500


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("format_*/*.pickle")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_released_models_open_whole(path):
    model, expected = (
        pickle.loads(path.read_bytes()),
        json.loads(path.with_suffix(".json").read_text()),
    )
    rows = np.array(expected["rows"], dtype=object if path.stem == "stumps" else float)
    assert model.predict(rows).tolist() == expected["predict"]
    assert_allclose(model.predict_proba(rows), expected["predict_proba"], atol=1e-9)
    assert list(map(str, model.voters_[:12])) == expected["voters"]
    assert model.pac_bounds() == pytest.approx(expected["bounds"], abs=1e-9)
    assert model.certificate_ == Certificate.from_dict(expected["certificate"])
    assert model.certificate_.recompute() == pytest.approx(
        expected["certificate"]["bound"], abs=1e-9
    )
    if path.stem == "stream":
        assert model.partial_fit(rows, expected["predict"]).certificate_.n_calls == 4


@pytest.mark.parametrize("folder", sorted(SAVED.glob("format_*")), ids=lambda path: path.name)
def test_released_certificates_open_whole(folder):
    saved = json.loads((folder / "per_class.certificate").read_text())
    certificate = Certificate.from_dict(saved)
    assert certificate.recompute() == pytest.approx(saved["bound"], abs=1e-9)
    assert list(certificate.recall) == [0, 1, 2]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_what_format_2_knew_of_a_failed_assumption_is_kept():
    """These three were fitted on the first 300 rows of `blobs(400)`, and saved by that release."""
    stream, searched, pipeline = pickle.loads((SAVED / "warned_2.pickle").read_bytes())
    X, y = blobs(400)
    assert str(stream.certificate_).startswith("Warning: partial_fit was given rows")
    assert stream.certificate_.bound == stream.certificate_.recompute() < 0.5
    with pytest.warns(UserWarning, match="withheld. partial_fit was given rows"):
        assert stream.partial_fit(X[300:], y[300:]).certificate_.bound == 1
    with pytest.raises(ValueError, match="was given groups"):
        certify(searched)
    assert certify(pipeline).bound == pipeline[-1].certificate_.bound
    pipeline[0].mean_ += 1
    with pytest.raises(ValueError, match="not those that"):
        certify(pipeline)


def test_a_newer_or_damaged_format_is_named():
    model = vote().fit(*blobs())
    newer = {"format_version": model.certificate_.to_dict()["format_version"] + 1}
    with pytest.raises(ValueError, match="upgrade cbound_sklearn"):
        CBoundMajorityVote().__setstate__(model.__getstate__() | newer)
    with pytest.raises(ValueError, match="upgrade cbound_sklearn"):
        Certificate.from_dict(model.certificate_.to_dict() | newer)
    with pytest.raises(ValueError, match="not a saved certificate"):
        Certificate.from_dict({"bound": 0.1})
    with pytest.raises(ValueError, match="lacks the fields"):
        Certificate.from_dict({"format_version": 1})
    with pytest.raises(ValueError, match="method must be one of"):
        Certificate.from_dict(model.certificate_.to_dict() | {"methods": ["lattice"]})
