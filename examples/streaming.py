"""Learn from batches with partial_fit, and stop as soon as the certificate is good enough."""

import numpy as np
from _shared import rounded_up

from cbound_sklearn import CBoundMajorityVote

TARGET = 0.09
rng = np.random.default_rng(0)


def next_batch(n_rows):
    X = rng.normal(size=(n_rows, 8))
    return X, X[:, 0] + X[:, 1] ** 2 + rng.normal(scale=0.25, size=n_rows) > 1


# The first batch fixes the voters and certifies nothing. The certificates of all calls hold
# together, so stopping at the first good one is allowed.
model = CBoundMajorityVote(random_state=0)
for call in range(1, 31):
    model.partial_fit(*next_batch(1000), classes=[False, True])
    print(f"After {1000 * call:>6,} rows: error at most {rounded_up(model.certificate_.bound)}")
    if model.certificate_.bound <= TARGET:
        break

test_error = 1 - model.score(*next_batch(50_000))
print(f"Test error: {test_error:.3f}\n{model.certificate_}")
