"""Real databases to run SQL in. Each server is our own, in a scratch folder, on a Unix socket alone."""

import datetime
import glob
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import psycopg
import pymysql
import pytest

TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Int64: "BIGINT",
    pl.Boolean: "BOOLEAN",
    pl.String: "VARCHAR(200)",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP(6)",
}


class Database:
    """Its table `t` holds one frame at a time."""

    def __init__(self, dialect, connection):
        self.dialect, self.cursor = dialect, connection.cursor()
        self.quote = "`" if dialect == "mysql" else '"'

    def load(self, frame, **types):
        """`types` gives some columns a declared type other than their own."""
        columns = [
            f"{self.quote}{name.replace(self.quote, 2 * self.quote)}{self.quote} "
            + (types.get(name) or self._type_of(dtype))
            for name, dtype in frame.schema.items()
        ]
        self.cursor.execute("DROP TABLE IF EXISTS t")
        self.cursor.execute(f"CREATE TABLE t (place INTEGER, {', '.join(columns)})")
        rows = frame.with_row_index("place")
        if self.dialect == "duckdb":
            self.cursor.register("given", rows.to_arrow())
            self.cursor.execute("INSERT INTO t SELECT * FROM given")
        else:
            marks = ", ".join(["?" if self.dialect == "sqlite" else "%s"] * rows.width)
            values = [list(map(self._stored, row)) for row in rows.iter_rows()]
            self.cursor.executemany(f"INSERT INTO t VALUES ({marks})", values)
        return self

    def _type_of(self, dtype):
        if getattr(dtype, "time_zone", None):
            return "VARCHAR(40)" if self.dialect == "mysql" else "TIMESTAMPTZ"
        return "DATETIME(6)" if dtype == pl.Datetime and self.dialect == "mysql" else TYPES[dtype.base_type()]

    def _stored(self, value):
        return str(value) if isinstance(value, datetime.date) else value

    def select(self, expression):
        self.cursor.execute(f"SELECT {expression} FROM t ORDER BY place")
        values = [value for (value,) in self.cursor.fetchall()]
        assert all(value is None or (isinstance(value, float) and value == value) for value in values)
        return np.array(values, float)


def _program(name, *folders):
    if found := shutil.which(name, path=os.pathsep.join([*folders, os.environ["PATH"]])):
        return Path(found).resolve()
    assert not os.environ.get("SLOPEWISE_REQUIRE_SERVERS"), f"{name} is not installed"
    pytest.skip(f"{name} is not installed")


@contextmanager
def _serving(commands, connect):
    """The last command is the server. Neither will run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        if user:
            shutil.chown(folder, user)
        *preparing, serving = commands(folder)
        how = {"user": user, "cwd": folder, "stdout": log, "stderr": log}
        for command in preparing:
            subprocess.run(command, check=True, **how)
        server, deadline = subprocess.Popen(serving, **how), time.monotonic() + 60
        try:
            while True:
                try:
                    connection = connect(folder)
                    break
                except (psycopg.OperationalError, pymysql.OperationalError):
                    log.seek(0)
                    assert server.poll() is None and time.monotonic() < deadline, log.read().decode()
                    time.sleep(0.05)
            with closing(connection):
                yield connection
        finally:
            server.terminate()
            server.wait()


def _postgres():
    folder = _program("initdb", *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)).parent
    return _serving(
        lambda at: [
            [
                folder / "initdb",
                "data",
                "--no-sync",
                "--auth=trust",
                "--username=test",
                "-EUTF8",
                "--no-locale",
            ],
            [folder / "postgres", "-D", "data", "-k", at, "-p", "5432", "-h", "", "-F", "-c", "jit=off"],
        ],
        lambda at: psycopg.connect(host=at, port=5432, user="test", dbname="postgres", autocommit=True),
    )


def _mariadb():
    server = _program("mariadbd", "/usr/sbin")
    options = ["--no-defaults", "--skip-networking", "--skip-grant-tables", "--skip-innodb"]
    options += ["--default-storage-engine=MyISAM", "--character-set-server=utf8mb4"]
    return _serving(
        lambda at: [["mkdir", "test"], [server, *options, f"--datadir={at}", f"--socket={at}/socket"]],
        lambda at: pymysql.connect(unix_socket=f"{at}/socket", database="test", autocommit=True),
    )


CONNECTIONS = {
    "sqlite": lambda: closing(sqlite3.connect(":memory:")),
    "duckdb": lambda: duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}),
    "postgres": _postgres,
    "mysql": _mariadb,
}
ERRORS = (sqlite3.Error, duckdb.Error, psycopg.Error, pymysql.Error)
