"""Install a wheel, and then the last commit by its git URL, and run the main job outside the checkout.

python3 scripts/check_packaging.py [PYTHON ...]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMPILED_FIT = """
import sys, numpy, slopewise
from slopewise.linalg.kernels import library
assert library.load()
x = numpy.arange(9000.0)
assert abs(slopewise.fit_xy(x, 2 * x + x % 2).coef["x1"] - 2) < 1e-6
assert "numba" not in sys.modules
"""
# Root may write anywhere, unless it gives that power up.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def check(python, folder):
    def run(*command):
        env = os.environ | {"SLOPEWISE_CACHE_DIR": str(folder / "cache")}
        return subprocess.run(
            command, cwd=folder, env=env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    programs = folder / "venv" / "bin"
    shutil.copy(ROOT / "examples" / "houses.csv", folder)
    run(python, "-m", "venv", "venv")
    run(programs / "pip", "wheel", "--quiet", "--no-deps", ROOT)
    for source in (next(folder.glob("*.whl")), f"git+{ROOT.as_uri()}"):
        run(programs / "pip", "install", "--quiet", source)
        run("chmod", "-R", "a-w", "venv")
        command = [*AS_A_USER, programs / "slopewise"]
        fit = run(*command, "fit", "houses.csv", "price ~ area", "--save", "m.json", "--report", "r.html")
        assert fit.startswith("price = ") and run(*command, "predict", "m.json", "area=90").endswith(",ok\n")
        run(*AS_A_USER, programs / "python", "-m", "slopewise.linalg.kernels.build")
        run(*AS_A_USER, programs / "python", "-c", COMPILED_FIT)
        shutil.rmtree(folder / "cache")
        run("chmod", "-R", "u+w", "venv")
        run(programs / "pip", "uninstall", "--quiet", "--yes", "slopewise")
    print(run(programs / "python", "--version").strip(), "runs from a wheel and from git, read-only")


for python in sys.argv[1:] or [sys.executable]:
    with tempfile.TemporaryDirectory() as scratch:
        check(python, Path(scratch))
