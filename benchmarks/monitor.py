"""A year of daily batches: false alarms of a monitor and of daily checks, and delays."""

import numpy as np
from joblib import Parallel, delayed
from scipy.special import ndtri
from sklearn.linear_model import LogisticRegression

from cbound_sklearn import CertifiedClassifier, Monitor, check_certificate

from .known_risk import most_violations
from .tables import publish

N_MODELS, N_CHANGES, N_DAYS, DAILY_ROWS, DELTA = 200, 60, 365, 100, 0.05
ERROR, BOUND = 0.17, 0.20


def sample(rng, n_rows, error=ERROR, shift=0.0):
    """The sign of the first of five columns is wrong so often. The second may be shifted."""
    X = rng.normal(size=(n_rows, 5))
    noise = np.tan(np.pi * error) * ndtri(rng.random(n_rows))
    return X + np.array([0, shift, 0, 0, 0]), 1 * (X[:, 0] + noise > 0)


def model_near_the_bound(rng):
    """Return a model with the usual five claims, whose certified error is within 0.002 of ours."""
    while True:
        model = CertifiedClassifier(LogisticRegression(), random_state=int(rng.integers(1 << 31)))
        if abs(model.fit(*sample(rng, 5000)).certificate_.bound - BOUND) < 0.002:
            return model


def quiet_year(seed, n_days=N_DAYS, delta=DELTA):
    rng = np.random.default_rng(seed)
    model = CertifiedClassifier(LogisticRegression(), random_state=seed).fit(*sample(rng, 5000))
    watch, has_alarmed = Monitor(model, delta), False
    for _ in range(n_days):
        watch.update(*(batch := sample(rng, DAILY_ROWS)))
        has_alarmed = has_alarmed or check_certificate(model, *batch).verdict != "consistent"
    return watch.verdict != "consistent", has_alarmed


def days_to_alarm(seed, n_quiet, **change):
    rng = np.random.default_rng(seed)
    watch = Monitor(model_near_the_bound(rng), DELTA)
    for _ in range(n_quiet):
        watch.update(*sample(rng, DAILY_ROWS))
    for day in range(1, N_DAYS):
        if watch.update(*sample(rng, DAILY_ROWS, **change)).verdict != "consistent":
            return day
    return np.inf


def main():
    found = np.array(Parallel(-1)(map(delayed(quiet_year), range(N_MODELS)))).sum(axis=0)
    names = "`Monitor`", "`check_certificate` each day"
    rows = [[name, f"{n} of {N_MODELS}"] for name, n in zip(names, found, strict=True)]
    publish("monitor_alarms", ["a year without change", "models that ever raise an alarm"], rows)
    changes = {
        "the error rises from 17% to 25%": {"error": 0.25},
        "to 30%": {"error": 0.30},
        "a column moves by half its standard deviation": {"shift": 0.5},
    }
    rows = []
    for name, change in changes.items():
        rows.append([name])
        for n_quiet in (0, 100, 300):
            runs = (delayed(days_to_alarm)(seed, n_quiet, **change) for seed in range(N_CHANGES))
            days = np.quantile(Parallel(-1)(runs), [0.5, 0.9], method="higher")
            rows[-1].append("{:.0f} ({:.0f})".format(*days))
    header = ["days to the alarm: median (nine in ten)", "at once", "after 100 days", "after 300"]
    publish("monitor_delays", header, rows)
    if found[0] > most_violations(N_MODELS, DELTA):
        raise SystemExit("A monitor raised false alarms more often than its δ allows.")
