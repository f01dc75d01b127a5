"""What a new process waits for: with no cache of compiled kernels, and with one."""

import os
import subprocess
import sys
import tempfile

import numpy as np

from benchmarks.tables import publish

SCRIPT = """
import time
from sklearn.datasets import make_classification
X, y = make_classification(2000, n_informative=6, n_classes=3, random_state=0)
from cbound_sklearn import CBoundMajorityVote, Trees
for _ in range(2):
    start = time.perf_counter()
    CBoundMajorityVote({voters}, random_state=0).fit(X, y).predict(X)
    print(time.perf_counter() - start)
"""


def waits(voters):
    """Return how much longer the first fit takes than the second, in two processes in turn."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", SCRIPT.format(voters=voters)]
        for _ in range(2):
            output = subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache})
            first, second = map(float, output.split())
            yield first - second


def main():
    rows = [
        [label, *map("{:.1f}".format, np.median([[*waits(voters)] for _ in range(3)], axis=0))]
        for label, voters in (("Stumps", None), ("`Trees()`", "Trees()"))
    ]
    publish(
        "compiling", ["the first fit waits, s", "once on a machine", "in each later process"], rows
    )
