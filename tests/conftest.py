import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from zlib import crc32

import pytest

# The problems here are small, and test processes that each start a pool of threads only collide.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

N_SAMPLED = 6


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of the cases of a `sampled` test, leave all but a few to the slow run."""
    cases = defaultdict(list)
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if "sampled" in marks and not marks & {"slow", "exhaustive", "postgres"}:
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


def make(request):
    from engines import DuckDB, Onnx, Sqlite

    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    return {"sqlite": Sqlite, "duckdb": DuckDB, "onnx": Onnx}[request.param]()


@pytest.fixture(params=DATABASES)
def database(request):
    return make(request)


@pytest.fixture(params=[*DATABASES, "onnx"])
def engine(request):
    return make(request)
