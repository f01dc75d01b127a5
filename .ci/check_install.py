"""Run the README's example against an installed copy, and the job of the one extra that it has."""

import importlib.util
import re
import sqlite3
import sys
from pathlib import Path

import numpy as np

import cbound_sklearn
from cbound_sklearn import export

LIBRARIES = {"sql": "sqlglot", "onnx": "onnx", "plot": "matplotlib", "dask": "dask"}
extra = "".join(sys.argv[1:])
package = Path(cbound_sklearn.__file__).parent
assert "site-packages" in package.parts and (package / "py.typed").exists()
for name, library in (LIBRARIES | {"dask": "pandas"}).items():
    assert bool(importlib.util.find_spec(library)) == (name == extra), library

names = {}
readme = Path("README.md").read_text(encoding="utf-8")
exec(re.search(r"```python\n(.*?)```", readme, re.S)[1], names)
model, X, y = names["model"], names["X"], names["y"]
assert model.certificate_.bound < 0.2
assert "points" in str(model.scorecard())
assert ("<img" in model.report().to_html()) == (extra == "plot")

predicted = model.predict(X)
if extra == "sql":
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE t ({', '.join(f'x{j}' for j in range(X.shape[1]))})")
    database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * X.shape[1])})", X.tolist())
    assert [row[0] for row in database.execute(export.to_sql(model, "t"))] == predicted.tolist()
elif extra == "onnx":
    from onnx.reference import ReferenceEvaluator

    labels, _ = ReferenceEvaluator(export.to_onnx(model)).run(None, {"X": X})
    assert np.array_equal(labels, predicted)
elif extra == "dask":
    import dask.array

    rows = dask.array.from_array(X, chunks=(200, -1))
    assert np.array_equal(model.predict(rows).compute(), predicted)
    assert model.fit(rows, y).certificate_.bound < 0.2
