import getpass
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from zlib import crc32

import pytest

# The problems here are small, and test processes that each start a pool of threads only collide.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

N_SAMPLED = 4


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of the cases of a `sampled` test, leave all but a few to the slow run."""
    cases = defaultdict(list)
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if "sampled" in marks and not marks & {"slow", "exhaustive", "postgres", "engines"}:
            cases[item.function].append(item)
    for own in cases.values():
        for item in sorted(own, key=lambda item: crc32(item.name.encode()))[N_SAMPLED:]:
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def override(monkeypatch):
    """Replace a limit by name, wherever it is defined, so that small data takes a rare path."""

    def set_value(name, value):
        modules = [each for key, each in sys.modules.items() if key.startswith("cbound_sklearn.")]
        holders = [module for module in modules if name in vars(module)]
        assert len({id(vars(module)[name]) for module in holders}) == 1, name
        for module in holders:
            monkeypatch.setattr(module, name, value)

    return set_value


DATABASES = ["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.postgres)]


@pytest.fixture(scope="session")
def postgres():
    """A server of our own, which listens on a socket in its folder and on no port."""
    import psycopg
    from engines import Postgres

    # Debian keeps the server's programs off the path.
    folders = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    control = shutil.which("pg_ctl", path=os.pathsep.join(folders))
    assert control, "These tests need PostgreSQL's server programs: apt-get install postgresql."
    user = "nobody" if os.geteuid() == 0 else None  # it will not run as root

    def run(*arguments):
        command = [control, "--silent", "--pgdata", f"{folder}/data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        run("init", "-o", "-U tester -A trust -E UTF8 --locale C.UTF-8 --no-sync")
        run("start", "--log", f"{folder}/log", "-o", f"-k {folder} -h ''")
        try:
            with psycopg.connect(host=folder, user="tester", dbname="postgres") as connection:
                connection.autocommit = True
                yield Postgres(connection)
        finally:
            run("stop", "--mode", "immediate")


@pytest.fixture(scope="session")
def mysql():
    """The same for MySQL."""
    import pymysql
    from engines import MySQL

    assert shutil.which("mysqld"), "These tests need MySQL's mysqld: run make test-engines."
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "socket")
        command = [
            "mysqld",
            "--no-defaults",
            f"--datadir={folder}/data",
            f"--user={getpass.getuser()}",
        ]
        subprocess.run([*command, "--initialize-insecure"], check=True, capture_output=True)
        options = [f"--socket={socket}", "--skip-networking", "--mysqlx=OFF", "--skip-log-bin"]
        with subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL) as server:
            try:
                while not socket.exists() and server.poll() is None:
                    time.sleep(0.1)
                with pymysql.connect(unix_socket=str(socket), user="root") as connection:
                    connection.query("CREATE DATABASE tests")
                    connection.select_db("tests")
                    yield MySQL(connection)
            finally:
                server.kill()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from engines import Spark
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {
        "spark.master": "local[1]",
        "spark.ui.enabled": "false",
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
    }
    with SparkSession.builder.config(map=settings).getOrCreate() as session:
        yield Spark(session)


@pytest.fixture(scope="session")
def clickhouse():
    from chdb.session import Session
    from engines import ClickHouse

    with Session() as session:
        yield ClickHouse(session)


# These run only a scorecard.
FOR_CARDS = [
    pytest.param(name, marks=[pytest.mark.engines, pytest.mark.xdist_group(name)])
    for name in ("mysql", "spark", "clickhouse")
]


def make(request):
    from engines import DuckDB, Onnx, Sqlite

    in_process = {"sqlite": Sqlite, "duckdb": DuckDB, "onnx": Onnx}
    if request.param in in_process:
        return in_process[request.param]()
    return request.getfixturevalue(request.param)


@pytest.fixture(params=DATABASES)
def database(request):
    return make(request)


@pytest.fixture(params=[*DATABASES, "onnx"])
def engine(request):
    return make(request)


@pytest.fixture(params=[*DATABASES, *FOR_CARDS])
def card_database(request):
    return make(request)
