import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
from engines import DuckDB, Onnx, Postgres, Sqlite

DATABASES = ["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.postgres)]


@pytest.fixture(scope="session")
def postgres():
    """A server of our own, which listens on a socket in its folder and on no port."""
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


def make(request):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    return {"sqlite": Sqlite, "duckdb": DuckDB, "onnx": Onnx}[request.param]()


@pytest.fixture(params=DATABASES)
def database(request):
    return make(request)


@pytest.fixture(params=[*DATABASES, "onnx"])
def engine(request):
    return make(request)
