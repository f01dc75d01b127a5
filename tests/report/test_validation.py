"""The first part of a report: its verdict, and measurements that match scikit-learn's."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, vote, wrapped, wrapped_split
from sklearn.calibration import calibration_curve
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB

from cbound_sklearn import certify

ALL, LABELS = blobs(3000, flip_y=0.1)
X, Y, X_NEW, Y_NEW = ALL[:2000], LABELS[:2000], ALL[2000:], LABELS[2000:]


def verdict(report):
    return " ".join(str(report).split("\n\n")[0].split()[2:])


def test_the_sections_come_in_a_validators_order_and_names_stay_text():
    frame = pd.DataFrame(ALL).add_prefix("x").assign(**{"<b>": np.where(ALL[:, 0] > 0, "<i>", "b")})
    model = wrapped(target="recall", cost=[[0, 1], [3, 0]], subgroups="<b>").fit(frame[:2000], Y)
    report = model.report(frame[2000:], Y_NEW)
    assert re.findall(r"^(.*)\n-+$", str(report), re.M) == [
        *("Verdict", "Claims", "What the certificate assumes", "Confusion matrix"),
        *("Base rate and AUC", "Calibration", "Event rate by score band", "Subgroups", "Drift"),
        *("Scorecard", "Heaviest voters", "Statistics of the vote", "Model", "Sign-off"),
    ]
    assert verdict(report).startswith("With 95% confidence, this model's recall for class 1 is")
    recall = model.predict(frame[2000:])[Y_NEW == 1].mean()
    assert re.search(rf"Recall of 1 +at least 90% +[\d.]+% +{recall:.1%}", str(report))
    html = report.to_html()
    assert "&lt;b&gt; is &#x27;&lt;i&gt;" in html and "<b>" not in html and "<i>" not in html
    assert html.count("<img") == 2 and "cbound-lead cbound-alarm" not in html
    assert (
        json.loads(json.dumps(report.to_dict(), allow_nan=False))["check"]["verdict"]
        == "consistent"
    )


def test_rows_that_contradict_or_differ_come_before_any_bound():
    model = vote().fit(X, Y)
    wrong = model.report(X_NEW, np.where(np.arange(1000) % 3, Y_NEW, 1 - Y_NEW))
    assert verdict(wrong).startswith("Do not rely on the certificate")
    assert "cbound-lead cbound-alarm" in wrong._repr_html_()
    assert verdict(model.report(X_NEW + 1)).startswith("The certificate may no longer apply")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_measures_of_the_bound_rows_and_of_given_ones(n_classes):
    X, y = blobs(2000, n_classes=n_classes, flip_y=0.1)
    model = wrapped(GaussianNB()).fit(X[:1000], y[:1000])
    measures = model.report(X[1000:], y[1000:]).to_dict()["measures"]
    for name, rows in {
        "bound_rows": wrapped_split(model, 1000)[1],
        "given_rows": slice(1000, None),
    }.items():
        found, chances = measures[name], model.predict_proba(X[rows])
        matrix = confusion_matrix(y[rows], model.predict(X[rows]))
        assert found["confusion"] == [[i, j, n] for (i, j), n in np.ndenumerate(matrix) if n]
        scores = chances[:, 1] if n_classes == 2 else chances
        assert found["auc"] == pytest.approx(roc_auc_score(y[rows], scores, multi_class="ovr"))
        pair = (
            (y[rows], scores) if n_classes == 2 else (chances.argmax(1) == y[rows], chances.max(1))
        )
        observed, said = calibration_curve(*pair, n_bins=10, strategy="quantile")
        np.testing.assert_allclose(np.array(found["calibration"])[:, 1:], np.c_[said, observed])


def test_a_model_without_probabilities_or_with_many_classes():
    model = wrapped(RidgeClassifier()).fit(X, Y)
    text = str(model.report(X_NEW, Y_NEW))
    assert f"{roc_auc_score(Y_NEW, model.decision_function(X_NEW)):.3f}" in text
    assert "Calibration" not in text and "voters" not in text
    text = str(wrapped(GaussianNB()).fit(X, np.arange(2000) % 40).report())
    assert "commonest mistakes" in text and "lists 18 more" in text


def test_it_takes_the_certificate_of_a_search_and_no_other_models():
    search = GridSearchCV(vote(), {"alpha": [0.1, 1, 10]}, cv=2).fit(X, Y)
    certificate = certify(search, per_class=True)
    report = search.best_estimator_.report(certificate=certificate)
    assert verdict(report).startswith(str(certificate).splitlines()[0])
    assert "among 3 candidates" in " ".join(str(report).split()) and "Recall of 0" in str(report)
    with pytest.raises(ValueError, match="certificate must be"):
        vote(random_state=1).fit(X, Y).report(certificate=certificate)
