"""Save the fixtures for the current format. Run it once, when a new format is introduced.

Existing folders are never rewritten: they stand for files that users already have.
"""

import json
import pickle
from pathlib import Path

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cbound_sklearn import CBoundMajorityVote, KernelVoters, Precomputed, Stumps, Trees, certify


def main():
    folder = (
        Path(__file__).parent / f"format_{CBoundMajorityVote().__getstate__()['format_version']}"
    )
    folder.mkdir()
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3)).round(2)
    y = np.digitize(X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=300), [-0.7, 0.7])
    mixed = np.where(X > 1.5, np.nan, X).astype(object)
    mixed[:, 2] = np.array(["red", "blue"])[(y > 0) * 1]
    names = np.array(["low", "mid", "high"])

    def vote(voters, **options):
        return CBoundMajorityVote(voters, random_state=0, **options)

    stream = vote(Stumps(3))
    for rows in np.split(np.arange(300), 3):
        stream.partial_fit(X[rows], y[rows], [0, 1, 2])
    frozen = FrozenEstimator(GaussianNB().fit(X[:50], y[:50]))
    models = {
        "stumps": (vote(Stumps(4)).fit(mixed, names[y]), mixed),
        "kernels": (vote(KernelVoters(n_anchors=8), alpha=0.1).fit(X, y > 0), X),
        "pipeline": (vote(make_pipeline(StandardScaler(), Stumps(3))).fit(X, y > 0), X),
        "members": (vote([("bayes", frozen)], objective="prior").fit(X[50:], y[50:]), X),
        "scores": (
            vote(Precomputed("scores"), objective="germain2").fit(np.tanh(X), y > 1),
            np.tanh(X),
        ),
        "stream": (stream, X),
        "trees": (vote(Trees(max_depth=3, n_estimators=4)).fit(X, names[y]), X),
        "monotone": (vote(Stumps(4, monotonic_cst=[1, 1, 0])).fit(X, y > 0), X),
        "mixture": (vote([("stumps", Stumps(3)), ("bayes", GaussianNB())]).fit(X, y), X),
    }
    for name, (model, rows) in models.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        expected = {
            "rows": [
                [None if cell != cell else cell for cell in row] for row in rows[:12].tolist()
            ],
            "predict": model.predict(rows[:12]).tolist(),
            "predict_proba": model.predict_proba(rows[:12]).tolist(),
            "voters": list(map(str, model.voters_[:12])),
            "bounds": model.pac_bounds(),
            "certificate": model.certificate_.to_dict(),
        }
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
    per_class = certify(frozen, X[50:], y[50:], per_class=True).to_dict()
    (folder / "per_class.certificate").write_text(json.dumps(per_class) + "\n")


if __name__ == "__main__":
    main()
