"""Betting bounds for groups: against plain versions, Hoeffding's bound, and the truth."""

import numpy as np
import pytest
from helpers import blobs, vote, wrapped
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression

from cbound_sklearn import bounds, certify

X, Y = blobs(2000, flip_y=0.1)


@pytest.mark.parametrize("model", [vote(), wrapped(LogisticRegression())], ids=["vote", "wrapped"])
def test_a_fit_with_groups_bets_and_says_whom_it_counts(model):
    certificate = model.fit(X, Y, groups=np.arange(len(Y)) // 10).certificate_
    assert certificate.n_samples == 40 and certificate.recompute() == certificate.bound
    assert certificate.bound < bounds.kl_upper(certificate.inputs["error"], np.log(20) / 40)
    assert "like these, each group counting equally" in " ".join(str(certificate).split())


def test_groups_of_one_row_get_the_binomial_bound():
    alone = np.arange(len(Y))
    assert vote().fit(X, Y, groups=alone).certificate_ == vote().fit(X, Y).certificate_
    model = LogisticRegression().fit(X[:500], Y[:500])
    n_wrong = (model.predict(X[500:]) != Y[500:]).sum()
    found = certify(model, X[500:], Y[500:], groups=alone[500:]).bound
    assert found == pytest.approx(beta.isf(0.05, n_wrong + 1, 1500 - n_wrong))
