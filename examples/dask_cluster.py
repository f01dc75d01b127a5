"""Fit, predict and certify on a Dask array, one partition at a time. Needs the dask extra."""

import dask.array as da
from dask.distributed import Client, LocalCluster

from cbound_sklearn import CBoundMajorityVote, certify


def make_rows(n_rows, seed):
    rng = da.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 8), chunks=(25_000, 8))
    noise = rng.normal(scale=0.25, size=n_rows, chunks=25_000)
    return X, X[:, 0] + X[:, 1] ** 2 + noise > 1


# Two workers in this process that listen on loopback only. For a real cluster, use Client(address).
cluster = LocalCluster(
    n_workers=2,
    threads_per_worker=1,
    processes=False,
    protocol="tcp://",
    host="127.0.0.1",
    dashboard_address=None,
)
with cluster, Client(cluster):
    model = CBoundMajorityVote(random_state=0).fit(*make_rows(100_000, seed=0))
    print(model.certificate_)

    X_test, y_test = make_rows(50_000, seed=1)
    test_error = (model.predict(X_test) != y_test).mean().compute()  # predict is lazy
    print(f"\nTest error: {test_error:.2%}. From those rows alone:")
    fresh = certify(model, X_test, y_test)
    print(fresh)
