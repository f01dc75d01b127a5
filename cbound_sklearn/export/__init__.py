"""Run a vote of stumps or trees outside Python, with the same predictions and certificate."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._certificates._certificate import Certificate
from ._program import Program

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["to_onnx", "to_sql"]


def to_sql(
    model: Any,
    table: str | Sequence[str],
    dialect: str = "sqlite",
    *,
    keep: str | Sequence[str] = (),
    n_reasons: int = 4,
    exact_names: bool = False,
    certificate: Certificate | None = None,
) -> str:
    """Return a query that predicts each row of a table. It needs the ``sql`` extra.

    Parameters
    ----------
    model : CBoundMajorityVote or CertifiedClassifier
        A fitted vote of `Stumps` or `Trees`, alone or in a `CertifiedClassifier`. Anything else is
        refused by name.
    table : str or tuple of str
        The name of a table or view, or its parts, as in ``("schema", "table")``. Its columns have
        the labels seen in `fit`, or x0, x1 and so on for an array.
    dialect : str, default="sqlite"
        The database: "sqlite", "duckdb" or "postgres". A scorecard in whole points, fitted on typed
        columns, can also be written for "mysql", "spark", "clickhouse", "tsql", "oracle",
        "snowflake", "bigquery" and the other SQL dialects of sqlglot.
    keep : str or list of str, default=()
        Columns of the table to return first, such as a key: SQL promises no order of rows.
    n_reasons : int, default=4
        How many reasons a scorecard in whole points gives for each row.
    exact_names : bool, default=False
        Oracle and Snowflake store a name that was given without quotes in capitals, so plain names
        are written in capitals for them. Pass True if the table was made with quoted names.
    certificate : Certificate, default=None
        One that `certify` gave for this model, such as on fresh rows, to embed in place of
        ``certificate_``.

    Returns
    -------
    str
        One SELECT, with the certificate in a comment. Its columns are ``prediction``, a
        ``probability_<label>`` for each class, and ``accepted`` or ``in_set_<label>`` under such a
        target. A scorecard in whole points adds ``points``, a ``points_<feature>`` for each
        feature, and ``reason_1`` onward.
    """
    try:
        from ._sql import write_query
    except ImportError as error:
        raise ImportError(_needs("sql")) from error
    program = Program.of(model, certificate)
    return write_query(
        program, table, dialect, keep=keep, n_reasons=n_reasons, exact_names=exact_names
    )


def to_onnx(
    model: Any, *, dtype: Any = None, certificate: Certificate | None = None
) -> "ModelProto":
    """Return the model as an ONNX graph of opset 20. It needs the ``onnx`` extra.

    A model of an array of numbers has one input, "X". A model of a frame has one for each column,
    under its name and of shape (n_rows, 1). Numbers have the type seen in `fit`, with NaN for a
    missing value. Categories that are text are strings, with "" for a missing value. Dates and
    durations are float64 seconds, the dates counted from 1970 in UTC.

    Parameters
    ----------
    model : CBoundMajorityVote or CertifiedClassifier
        A fitted vote of `Stumps` or `Trees`, alone or in a `CertifiedClassifier`. Anything else is
        refused by name.
    dtype : dtype, default=None
        A type for all numeric columns in place of those seen in `fit`. With float64, a column of
        integers can have missing values.
    certificate : Certificate, default=None
        One that `certify` gave for this model, such as on fresh rows, to embed in place of
        ``certificate_``.

    Returns
    -------
    onnx.ModelProto
        Its outputs are "label", "probabilities", and "accepted" or "sets" under such a target. Its
        metadata has the certificate, as JSON for `Certificate.from_dict`.
    """
    try:
        from ._onnx import build_model
    except ImportError as error:
        raise ImportError(_needs("onnx")) from error
    return build_model(Program.of(model, certificate), dtype)


def _needs(extra: str) -> str:
    return f"to_{extra} needs the {extra} extra: pip install 'cbound_sklearn[{extra}]'."
