"""Real engines that run an export on a frame, loaded as their users would load it."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
from psycopg.sql import SQL, Identifier

from cbound_sklearn.export import to_onnx, to_sql


def named(X):
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).infer_objects().add_prefix("x")


class Database:
    def run(self, model, X, table="applicants", **options):
        """Return the result in the order of X."""
        frame = named(X)
        query = to_sql(model, table, self.dialect, keep="row key", **options)
        found = self.execute(query, frame.assign(**{"row key": np.arange(len(frame))}), table)
        return found.set_index("row key").sort_index()


def as_frame(cursor):
    return pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])


class Sqlite(Database):
    dialect = "sqlite"

    def execute(self, query, frame, table):
        with closing(sqlite3.connect(":memory:")) as connection:
            frame.to_sql(table, connection, index=False)
            return as_frame(connection.execute(query))


class DuckDB(Database):
    dialect = "duckdb"

    def execute(self, query, frame, table):
        with duckdb.connect() as connection:
            connection.execute("SET TimeZone = 'Asia/Tokyo'")
            connection.register(table, frame)
            return as_frame(connection.execute(query))


class Postgres(Database):
    dialect = "postgres"

    def __init__(self, connection):
        self.connection = connection

    def execute(self, query, frame, table):
        columns = (Identifier(name) + SQL(" " + self._type(frame[name])) for name in frame)
        with self.connection.transaction(force_rollback=True), self.connection.cursor() as cursor:
            cursor.execute("SET LOCAL TimeZone = 'Asia/Tokyo'")
            table = Identifier(table)
            cursor.execute(SQL("CREATE TABLE {} ({})").format(table, SQL(", ").join(columns)))
            with cursor.copy(SQL("COPY {} FROM STDIN").format(table)) as copy:
                for row in frame.astype(object).where(frame.notna(), None).to_numpy():
                    copy.write_row(row)
            return as_frame(cursor.execute(query))

    @staticmethod
    def _type(column):
        if column.dtype == "category":
            column = column.cat.categories
        if getattr(column.dtype, "tz", None):
            return "timestamptz"
        if column.dtype == np.float32:
            return "real"
        return {
            "floating": "double precision",
            "integer": "bigint",
            "boolean": "boolean",
            "datetime64": "timestamp",
            "timedelta64": "interval",
            "date": "date",
            "time": "time",
        }.get(pd.api.types.infer_dtype(column), "text")


class Onnx:
    dialect = "onnx"

    def run(self, model, X, **options):
        graph = to_onnx(model, **options)
        onnx.checker.check_model(graph, full_check=True)
        session = onnxruntime.InferenceSession(graph.SerializeToString())
        feed = {"X": X}
        if isinstance(X, pd.DataFrame) or X.dtype == object:
            X = named(X)
            feed = {each.name: self._input(X[each.name], each) for each in session.get_inputs()}
        labels, chances, *accepted = session.run(None, feed)
        found = pd.DataFrame(chances).add_prefix("probability_")
        return found.assign(prediction=labels, **dict(zip(["accepted"], accepted, strict=False)))

    @staticmethod
    def _input(column, wanted):
        kind = wanted.type[7:-1]
        if kind == "string":
            return column.astype(object).fillna("").astype(str).to_numpy(object)[:, None]
        if column.dtype.kind == "M":
            column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
        if column.dtype.kind == "m":
            column = column / pd.Timedelta(seconds=1)
        return column.astype({"float": "float32"}.get(kind, kind)).to_numpy()[:, None]


def assert_agrees(engine, model, X, **options):
    found = engine.run(model, X, **options)
    assert found["prediction"].tolist() == model.predict(X).tolist()
    chances = found.filter(like="probability_").to_numpy(float)
    np.testing.assert_allclose(chances, model.predict_proba(X), rtol=1e-9, atol=1e-290)
    assert ("accepted" in found) == (getattr(model, "target", None) == "accepted_accuracy")
    if "accepted" in found:
        np.testing.assert_array_equal(found["accepted"].astype(bool), model.accepts(X))
    return found
