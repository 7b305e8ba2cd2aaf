import gc
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from slopewise.cli.main import run
from slopewise.linalg.kernels import library
from slopewise.table.sources import delimited, memory

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"
BUILD = [sys.executable, "-m", "slopewise.linalg.kernels.build"]


def pytest_configure(config):
    """No test starts a compiler by chance. With SLOPEWISE_COMPILED=1, every test uses the loops."""
    os.environ["SLOPEWISE_CACHE_DIR"] = str(config.rootpath / ".pytest_cache" / "loops")
    everywhere = os.environ.setdefault("SLOPEWISE_COMPILED", "0") == "1"
    if everywhere or getattr(config.option, "numprocesses", None):  # once, before any workers start
        subprocess.run(BUILD, check=True, stdout=subprocess.DEVNULL)
    library._loops.clear()  # any that the import found in the user's own cache
    assert library.load() == everywhere


def pytest_collection_finish():
    gc.freeze()  # or each collection of garbage would walk through every library that the tests import


@pytest.fixture
def reference():
    if not REFERENCE.is_dir():
        assert not os.environ.get("SLOPEWISE_REQUIRE_REFERENCE"), f"{REFERENCE} is missing"
        pytest.skip("the reference answers are not beside this checkout")
    return REFERENCE


@pytest.fixture
def houses():
    """Generated rows with numbers, categories, weights, groups and a yes/no outcome."""
    random, n = np.random.default_rng(0), 240
    area, age = random.uniform(40, 200, n).round(1), random.integers(0, 80, n)
    town, heat = random.choice(["east", "north", "west"], n), random.choice(["gas", "oil"], n)
    price = (100 + 2 * area - 0.7 * age + 30 * (town == "west") + random.normal(0, 12, n)).round(2)
    sold = np.where(random.uniform(size=n) < 1 / (1 + np.exp((area - 120) / 30)), "yes", "no")
    columns = {"price": price, "area": area, "age": age, "town": town, "heat": heat, "sold": sold}
    return pl.DataFrame(
        columns
        | {
            "w": random.uniform(0.5, 3, n).round(2),
            "street": random.integers(0, 40, n),
            "year": random.integers(2010, 2016, n),
        }
    )


@pytest.fixture
def houses_csv(houses, tmp_path):
    houses.write_csv(tmp_path / "houses.csv")
    return tmp_path / "houses.csv"


@pytest.fixture
def small_batches(monkeypatch):
    """Makes small inputs take the routes of large ones: many batches, threads and chunks."""

    def use(rows=17, block=700):
        def spans(table, wanted):
            return [range(at, min(at + rows, table.size)) for at in range(0, table.size or 1, rows)]

        monkeypatch.setattr(memory.MemoryTable, "spans", spans)
        for name, size in {"BLOCK_BYTES": block, "HEAD_BYTES": block // 2, "TAIL_BYTES": 200}.items():
            monkeypatch.setattr(delimited, name, size)

    return use


@pytest.fixture(scope="session")
def built():
    subprocess.run(BUILD, check=True)


@pytest.fixture(params=["blas", "compiled"])
def kernel(request, monkeypatch):
    monkeypatch.setattr(library, "_loops", {})
    monkeypatch.setenv("SLOPEWISE_COMPILED", str(int(request.param == "compiled")))
    if request.param == "compiled":
        request.getfixturevalue("built")
        assert library.load()
    return request.param


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in a scratch folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = run([str(each) for each in arguments])
        return status, *capsys.readouterr()

    return call
