"""The examples in the docs run, and print what the docs show."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

import slopewise as sw

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_and_links(page, cli):
    for block in blocks(page, "console"):
        for example in block.split("$ slopewise ")[1:]:
            command, _, shown = example.partition("\n")
            status, out, err = cli(*shlex.split(command))
            assert status == 0 and (out == shown or not shown), out + err
    session = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page.name, None, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session).failed
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), link


def test_docstring_examples():
    assert all(doctest.testmod(module).failed == 0 for module in (sw, sw.api))


def test_the_reference_names_everything_public():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    names = [
        *sw.__all__,
        *dir(sw.Fit),
        *dir(sw.Comparison),
        *dir(sw.Description),
        *dir(sw.Score),
        *dir(sw.Explanation),
    ]
    assert [name for name in names if name[0] != "_" and not re.search(rf"[`.]{name}\b", text)] == []


def test_the_tutorial_runs():
    notebook = nbformat.read(ROOT / "examples/tutorial.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=120).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 5


@pytest.mark.skipif(shutil.which("Rscript") is None, reason="R is not on PATH")
def test_the_r_page_runs():
    Path("page.R").write_text("\n".join(blocks(ROOT / "docs/r.md", "r")))
    result = subprocess.run(
        ["Rscript", "page.R"],
        env=os.environ | {"RETICULATE_PYTHON": sys.executable},
        capture_output=True,
        text=True,
    )
    if "no package called" in result.stderr:
        pytest.skip("R lacks reticulate")
    assert result.returncode == 0 and Path("fit.png").exists(), result.stderr
