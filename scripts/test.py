"""Set up .venv and run every check: `python3 scripts/test.py [PYTEST ARGUMENTS]`."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
STEPS = [
    ["python", "-m", "pip", "install", "--quiet", "--editable", ".[test]"],
    ["ruff", "check"],
    ["ruff", "format", "--check"],
    ["mypy"],
    ["lint-imports"],
    ["pytest", "--quiet", "--numprocesses", "2", *sys.argv[1:]],
]

if not PROGRAMS.exists():
    venv.create(PROGRAMS.parent, with_pip=True)
for program, *arguments in STEPS:
    print("$", program, *arguments, flush=True)
    if status := subprocess.run([PROGRAMS / program, *arguments], cwd=ROOT).returncode:
        sys.exit(status)
