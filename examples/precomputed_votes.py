"""Weigh and certify votes that were cast elsewhere, by voters that may abstain."""

import numpy as np

from cbound_sklearn import CBoundMajorityVote, Precomputed

ACCURACIES = np.array([0.9, 0.85, 0.8, 0.75, 0.7, 0.55, 0.5, 0.5, 0.5])
rng = np.random.default_rng(0)


def simulate(n_rows):
    """Return each voter's label for each row, None where it abstains, and the true labels."""
    is_spam = rng.random(n_rows) < 0.4
    is_right = rng.random((n_rows, len(ACCURACIES))) < ACCURACIES
    votes = np.where(is_right == is_spam[:, None], "spam", "ham").astype(object)
    votes[rng.random(votes.shape) < 0.1] = None
    return votes, np.where(is_spam, "spam", "ham")


# The voters must have been made without these rows, which weigh them and give the certificate.
votes, labels = simulate(3000)
weighted = CBoundMajorityVote(Precomputed(), random_state=0).fit(votes, labels)
equal = CBoundMajorityVote(Precomputed(), objective="prior").fit(votes, labels)

for voter, accuracy, weight in zip(weighted.voters_, ACCURACIES, weighted.weights_, strict=True):
    print(f"{voter}: right {accuracy:.0%} of the time, weight {weight:.3f}")
test = simulate(20_000)
errors = {"weighted": 1 - weighted.score(*test), "equal": 1 - equal.score(*test)}
print(f"Test error: {errors['weighted']:.2%}; with equal weights, {errors['equal']:.2%}.")
print(weighted.certificate_)
