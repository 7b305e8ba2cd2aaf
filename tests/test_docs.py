"""The examples in the docs run, and print what the docs show."""

import ast
import doctest
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from inspect import ismemberdescriptor
from pathlib import Path

import pytest

import slopewise as sw
from slopewise.api import fits, tables, validation
from slopewise.options import FIT_OPTIONS
from slopewise.sklearn import BinaryClassifier, LinearRegression
from slopewise.support import advice

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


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
            assert status == 0, err
            assert doctest.OutputChecker().check_output(shown or "...", out, doctest.ELLIPSIS), out
    session = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page.name, None, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session).failed
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / link if link else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (link, anchor)


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_option_is_explained():
    text = (ROOT / "docs/options.md").read_text("utf-8")
    assert [name for name in FIT_OPTIONS if f"| `{name}` |" not in text] == []


def test_docstring_examples():
    results = [
        doctest.testmod(module, extraglobs={"fit": sw.fit})
        for module in (sw, fits, tables, validation, advice)
    ]
    assert all(each.attempted and not each.failed for each in results)


def test_everything_public_has_a_docstring_of_its_own():
    documented = {name: getattr(sw, name) for name in sw.__all__}
    for owner in (
        sw.Fit,
        sw.Description,
        sw.GroupFits,
        sw.Source,
        sw.Note,
        sw.Comparison,
        sw.Score,
        sw.Explanation,
        LinearRegression,
        BinaryClassifier,
    ):
        members = {name: each for name, each in vars(owner).items() if not name.startswith(("_", "set_"))}
        documented |= {
            f"{owner.__name__}.{name}": each for name, each in members.items() if not ismemberdescriptor(each)
        }
    docs = {name: each.__doc__ or "" for name, each in documented.items()}
    # A dataclass without one is given its signature, and a descriptor shows that of its class.
    assert [name for name, doc in docs.items() if len(doc.split()) < 4 or doc.startswith(name + "(")] == []
    of_fit = [doc for name, doc in docs.items() if name.startswith("Fit.")]
    assert len(set(of_fit)) == len(of_fit) > 50


def test_the_reference_names_everything_public():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    names = [
        *sw.__all__,
        *dir(sw.Fit),
        *dir(sw.Comparison),
        *dir(sw.Description),
        *dir(sw.Score),
        *dir(sw.GroupFits),
        *dir(sw.Source),
        *FIT_OPTIONS,
        *dir(sw.Explanation),
    ]
    assert [name for name in names if name[0] != "_" and not re.search(rf"[`.]{name}\b", text)] == []


def test_the_tutorial_runs():
    """In this process, which saves starting a kernel. A cell shows the value of its last line."""
    cells = json.loads((ROOT / "examples/tutorial.ipynb").read_text("utf-8"))["cells"]
    names, shown = {}, []
    for cell in [each for each in cells if each["cell_type"] == "code"]:
        code = ast.parse("".join(cell["source"]))
        last = code.body.pop() if isinstance(code.body[-1], ast.Expr) else None
        exec(compile(code, "tutorial", "exec"), names)
        shown.append(last and eval(ast.unparse(last), names))
    pictures = [each._repr_png_() for each in shown if hasattr(each, "_repr_png_")]
    assert len(pictures) >= 5 and all(each.startswith(b"\x89PNG") for each in pictures)
    assert any("<table" in each._repr_html_() for each in shown if isinstance(each, sw.Fit))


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
