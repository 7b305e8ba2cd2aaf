"""How the compiled loops are built, kept and loaded, and what happens when they cannot be."""

import os
import shutil
import subprocess
import sys
import threading
import time

import pytest

from slopewise.linalg.kernels import background, cache, library, target

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these use POSIX processes and permissions")

START = """
import os, sys, time, numpy as np, slopewise as sw
from slopewise.linalg.kernels import background, cache, choice, library
choice.CELLS_THAT_REPAY_LOADING = 0

def fit(rows=150_000):
    x = np.arange(float(rows))
    assert abs(sw.fit_xy(x, 2 * x + x % 3).coef["x1"] - 2) < 1e-3
"""


@pytest.fixture
def folder(built, tmp_path, monkeypatch):
    """A new process's state, with a cache of its own that holds a copy of the loops."""
    shutil.copy(cache.path(), tmp_path)
    monkeypatch.setenv("SLOPEWISE_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("SLOPEWISE_COMPILED", "1")
    monkeypatch.setattr(library, "_loops", {})
    monkeypatch.setattr(library, "_loading", threading.Lock())
    return tmp_path


@pytest.fixture
def starts(folder, monkeypatch):
    """Asks for a build as a new process would, and says whether a child was started."""
    children, real = [], subprocess.Popen

    def start(command, **options):
        children.append(real(["true"], **options))
        return children[-1]

    def ask():
        monkeypatch.setattr(background, "_first_request", threading.Lock())
        before = len(children)
        background.request()
        return len(children) > before

    monkeypatch.setattr(subprocess, "Popen", start)
    return ask


def run(code, before=""):
    command = [sys.executable, "-W", "always::ResourceWarning", "-c", before + START + code]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")


def test_importing_loads_the_loops(folder):
    run("assert library.is_loaded() and not {'numba', 'scipy'} & sys.modules.keys()")


def test_a_large_fit_starts_a_build_and_a_later_one_uses_it(folder):
    """The file appears as soon as the child starts, so the child has only to tidy up."""
    cache.path().rename(kept := folder.with_suffix(".kept"))
    run(f"""
fit(1_000)
assert not os.listdir(cache.path().parent)
fit()
assert background.log_path().exists() and not library.is_loaded() and "llvmlite" not in sys.modules
os.rename({str(kept)!r}, cache.path())
fit()
assert library.is_loaded() and "numba" not in sys.modules
while background.log_path().exists() and not background.log_path().read_text():
    time.sleep(0.1)
""")
    assert list(folder.iterdir()) == [cache.path()] and cache.path().stat().st_mode & 0o077 == 0


def test_without_numba_fits_go_on_and_the_failure_is_remembered(folder, monkeypatch, tmp_path_factory):
    cache.path().unlink()
    broken = tmp_path_factory.mktemp("broken")
    (broken / "numba.py").write_text("raise ImportError('it is broken')")
    monkeypatch.setenv("PYTHONPATH", str(broken), prepend=os.pathsep)
    run("""
import threading
fit()
for thread in threading.enumerate():
    if thread.name == "slopewise-build":
        thread.join()
try:
    sys.exit(f"a child was left: {os.waitpid(-1, os.WNOHANG)}")
except ChildProcessError:
    fit()
""")
    assert "without a working Numba: it is broken" in background.log_path().read_text()


def test_nobody_waits_for_the_child(folder, monkeypatch, tmp_path_factory):
    """`run` would time out if the process, or the end of its output, waited for this compiler."""
    cache.path().unlink()
    slow, go = tmp_path_factory.mktemp("slow"), folder / "go"
    (slow / "numba.py").write_text(
        "import os, time\n"
        "while not os.path.exists('go'): time.sleep(0.05)\n"
        "raise ImportError(f'priority {os.nice(0)}')"
    )
    monkeypatch.setenv("PYTHONPATH", str(slow), prepend=os.pathsep)
    try:
        run("fit()\nif os.fork(): os.wait()")
    finally:
        go.touch()
    for _ in range(1_000):
        if "priority" in background.log_path().read_text():
            break
        time.sleep(0.1)
    assert "priority 19" in background.log_path().read_text()


def test_forks_use_the_loops_and_a_missing_llvmlite_is_no_error(folder):
    run("""
fit()
if os.fork() == 0:
    fit()
    os._exit(not library.is_loaded())
assert os.wait()[1] == 0
""")
    run("fit()\nassert not library.is_loaded()", "import sys; sys.modules['llvmlite'] = None")


DAMAGE = {
    "empty": lambda file: file.write_bytes(b""),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:-100]),
    "changed": lambda file: file.write_bytes(file.read_bytes().replace(b"float64", b"float32")),
    "writable by others": lambda file: file.chmod(0o666),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_not_loaded_and_is_built_again(starts, damage):
    assert not starts()
    DAMAGE[damage](cache.path())
    assert not library.load() and starts()


def test_a_foreign_file_is_not_loaded(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: cache.path().stat().st_uid + 1)
        assert not library.load()
    with monkeypatch.context() as patch:
        shutil.copy(cache.path(), folder / "another.loops")
        patch.setattr(cache, "_name", lambda: "another.loops")
        assert not library.load()
    assert library.load()


def test_one_process_builds_and_a_lost_or_failed_build_is_tried_again_later(starts):
    def age(seconds):
        os.utime(background.log_path(), (time.time() - seconds,) * 2)

    cache.path().unlink()
    assert starts() and not starts()
    age(background.SECONDS_FOR_A_BUILD + 60)
    assert starts()
    background.log_path().write_text("an error")
    age(background.SECONDS_FOR_A_BUILD + 60)
    assert not starts()
    age(background.SECONDS_AFTER_A_FAILURE + 60)
    assert starts()


@pytest.mark.parametrize(("name", "value"), [("SLOPEWISE_COMPILED", "0"), ("NUMBA_DISABLE_JIT", "1")])
def test_switching_off(starts, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert not library.load()
    cache.path().unlink()
    assert not starts()


def test_no_build_without_a_folder_or_an_interpreter(starts, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("SLOPEWISE_CACHE_DIR", str(cache.path() / "inside a file"))
        assert not library.load() and not starts()
    cache.path().unlink()
    monkeypatch.setattr(sys, "executable", "/opt/bin/spreadsheet")
    assert not starts()


@pytest.mark.parametrize(
    ("features", "asked", "expected"),
    [
        ("AVX2 FMA3 AVX512_SKX", "", target.AVX512),
        ("AVX2 FMA3 AVX512_SKX", "haswell", target.AVX2),
        ("AVX2 FMA3 AVX512_SKX", "generic", target.GENERIC),
        ("AVX2 FMA3", "x86-64-v4", target.AVX2),
        ("ASIMD", "haswell", target.GENERIC),
    ],
)
def test_the_target_can_be_lowered_but_not_raised(monkeypatch, features, asked, expected):
    monkeypatch.setattr(target._multiarray_umath, "__cpu_features__", dict.fromkeys(features.split(), True))
    monkeypatch.setenv("NUMBA_CPU_NAME", asked)
    assert target.current.__wrapped__() == expected
