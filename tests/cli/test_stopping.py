"""Failed writes and interrupts end in one message or none, and leave every file as it was."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

import slopewise as sw

resource = pytest.importorskip("resource")
COMMAND = [sys.executable, "-m", "slopewise"]


@contextmanager
def room_for(size):
    """As on a full disk, a write fails once its file has this many bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


WRITERS = {
    "m.json": lambda fit, rows, path: fit.save(path),
    "r.html": lambda fit, rows, path: fit.report(path),
    **dict.fromkeys(["p.png", "p.svg", "p.pdf"], lambda fit, rows, path: fit.plot(path=path)),
    **dict.fromkeys(["p.csv", "p.parquet"], lambda fit, rows, path: fit.write_predictions(rows, path)),
    **dict.fromkeys(["t.tsv", "t.parquet", "t.xlsx"], lambda fit, rows, path: sw.write(fit.table(), path)),
}


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_keeps_the_old_file(houses, tmp_path, name):
    fit, path = sw.fit("price ~ area", houses), tmp_path / name
    WRITERS[name](fit, houses, path)
    old = path.read_bytes()
    for size in (0, len(old) // 2, len(old) - 20):
        with (
            pytest.raises(sw.SlopewiseError, match=f"Cannot write .*{name}.*(too large|disk may be full)"),
            room_for(size),
        ):
            WRITERS[name](fit, houses, path)
        assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == old


@pytest.mark.parametrize(
    "path", ["x" * 300 + ".json", "a\0.json", "", "new/", "~nobody-at-all/m.json", None, 3]
)
def test_a_path_that_cannot_be_a_file_is_refused(houses, tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sw.SlopewiseError, match="Cannot write"):
        sw.fit("price ~ area", houses).save(path)
    assert not list(tmp_path.iterdir())


def test_a_read_only_folder_is_refused_before_the_work(cli, houses_csv, tmp_path, monkeypatch):
    (locked := tmp_path / "locked").mkdir(0o555)
    if os.access(locked, os.W_OK):  # the superuser may write anywhere
        monkeypatch.setattr(os, "access", lambda path, mode: bool(os.stat(path).st_mode & 0o200))
    status, _, err = cli("fit", houses_csv, "price ~ absent", "--save", "locked/m.json")
    assert status == 2 and "its folder is read-only" in err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", ["fit houses.csv price~area", "predict m.json houses.csv", "--help"])
def test_a_full_standard_output_is_one_message(houses, houses_csv, tmp_path, arguments):
    sw.fit("price ~ area", houses).save(tmp_path / "m.json")
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [*COMMAND, *arguments.split()], stdout=full, stderr=subprocess.PIPE, cwd=tmp_path
        )
    assert (result.returncode, result.stderr) == (2, b"slopewise: Cannot go on: No space left on device.\n")


INTERRUPTING = """
import signal, sys, time
module, how = sys.argv.pop(1), sys.argv.pop(1)
signal.signal(signal.SIGINT, signal.default_int_handler)

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def interrupt(event, arguments):
    if event == "import" and arguments[0] == module:
        try:
            Finalised() if how == "lost" else signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialisation failed") from None
        for _ in range(400):
            time.sleep(0.05)

sys.addaudithook(interrupt)
sys.argv[0] = "slopewise"
from slopewise.cli.main import main
main()
"""


@pytest.mark.parametrize(
    "module, how",
    [("cyclopts", "disguised"), ("numpy", "disguised"), ("matplotlib", "disguised"), ("matplotlib", "lost")],
)
def test_an_interrupt_during_an_import_ends_quietly(houses_csv, tmp_path, module, how):
    arguments = ["fit", houses_csv, "price ~ area", "--plot", tmp_path / "p.png"]
    result = subprocess.run(
        [sys.executable, "-c", INTERRUPTING, module, how, *arguments], capture_output=True
    )
    assert (result.returncode, result.stdout, result.stderr) == (130, b"", b"")
    assert list(tmp_path.iterdir()) == [houses_csv]
