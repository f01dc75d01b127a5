"""A table of text that format 2 read in other ways than a new fit does.

Run as a script under that release, it saves a model of it with its scores.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from cbound_sklearn import CBoundMajorityVote, Stumps

PATH = Path(__file__).with_name("texts_2.pickle")


def table():
    ranks = np.random.default_rng(0).integers(40, size=(4, 300))
    days = pd.Timestamp("2021-02-01") + pd.to_timedelta(ranks[1], "D")
    X = pd.DataFrame(
        {
            1: np.where(ranks[0] < 2, ["<5", "1,200", "soon"] * 100, (ranks[0] * 9).astype(str)),
            2: np.where(ranks[1] < 2, ["2021-02-30", "0000-00-00"] * 150, days.strftime("%F")),
            3: np.array(["yes", "Yes", "no", "NO"])[ranks[2] % 4],
            4: [f"${rank % 5}.00" for rank in ranks[3]],
        }
    )
    return X, ranks[0] + ranks[1] + 9 * (ranks[2] % 2) + 5 * (ranks[3] % 5) > 54


if __name__ == "__main__":
    X, y = table()
    model = CBoundMajorityVote(Stumps(4), random_state=0).fit(X, y)
    PATH.write_bytes(pickle.dumps((model, model.decision_function(X).tolist())))
