"""Flags follow from the declared options, and advice is worded as flags."""

import html
import json
import subprocess
import sys
from dataclasses import replace

import pytest

import slopewise as sw
from slopewise.fitting import groups_in_turn, many, pipeline
from slopewise.options import FIT_OPTIONS, READ_OPTIONS
from slopewise.support.advice import Advice, Message
from slopewise.support.phrases import flag

OPTIONS = FIT_OPTIONS | READ_OPTIONS
WHOLE = ["lags", "epochs", "batch_size", "seed", "exclude", "header_row", "skip_footer", "folds"]


def test_every_option_is_a_flag_with_its_help(cli):
    shown = " ".join(cli("fit", "--help")[1].replace("│", "").split())
    for name, option in OPTIONS.items():
        assert f"{flag(name)} " in shown and " ".join(option.meaning.split()[:2]) in shown
        assert all(choice in shown for choice in option.choices)
    assert "lags --cov hac allows" in shown and "='" not in shown
    assert "elastic_net" in cli("completion", "fish")[1]


@pytest.mark.parametrize("value", ["2.7", "1.00000000000000000001", "1e-1", "1e999999999", "nan", "two", ""])
@pytest.mark.parametrize("name", WHOLE)
def test_a_whole_number_is_never_rounded(cli, houses_csv, name, value):
    if (name, value) == ("exclude", ""):
        value = "1,2.5"
    status, out, err = cli("fit", houses_csv, "price ~ area", flag(name), value)
    assert (status, out) == (2, "") and err.startswith(f"slopewise: {flag(name)} must be a whole number")


@pytest.mark.parametrize(
    "typed", [["--cluster"], ["--by"], ["--weights", ""], ["--test", ""], ["--save", ""]]
)
def test_a_flag_left_empty_is_not_ignored(cli, houses_csv, typed):
    assert cli("fit", houses_csv, "price ~ area", *typed)[:2] == (2, "")


def test_values_mean_what_they_do_in_python(cli, houses_csv):
    typed = (
        "--cov HAC --lags 2.0 --level .9 --method gd --epochs 1e2 --start area=2,Intercept=1 --exclude 3,4 5"
    )
    assert json.loads(cli("fit", houses_csv, "price ~ area", *typed.split(), "--json")[1])["options"] == {
        "cov": "hac",
        "lags": 2,
        "level": 0.9,
        "method": "gd",
        "epochs": 100,
        "start": {"area": 2, "Intercept": 1},
        "exclude": [3, 4, 5],
    }


def test_reading_flags_reach_both_files(cli, houses, houses_csv, monkeypatch):
    houses.write_parquet("test.parquet")
    asked, read = [], sw.read
    monkeypatch.setattr(sw, "read", lambda path, **options: asked.append(options) or read(path, **options))
    typed = "--test test.parquet --exact-levels --blanks -9 --blanks n/a --separator ,"
    assert cli("fit", houses_csv, "price ~ area", *typed.split())[0] == 0
    both = {"exact_levels": True, "blanks": ["-9", "n/a"]}
    assert [{name: value for name, value in each.items() if value} for each in asked] == [
        both | {"separator": ","},
        both,
    ]


def test_typed_values_follow_the_reading_flags(cli, houses_csv):
    cli("fit", houses_csv, "price ~ area", "--save", "m.json")
    want = cli("explain", "m.json", "area=1.125")[1]
    assert cli("explain", "m.json", "area=1,125", "--decimal", ",")[1] == want
    assert cli("predict", "m.json", "area=1", "--header-row", "2")[0] == 2


def test_a_refusal_names_flags_and_leaves_users_words_alone(cli, houses_csv):
    err = cli("fit", houses_csv, "price ~ area", "--lags", 2)[2]
    assert err == "slopewise: --lags applies only with --cov hac. Add that, or leave it out.\n"
    assert "--" not in cli("fit", houses_csv, "price ~ batch_size")[2]
    with pytest.raises(sw.SlopewiseError, match="^lags applies only with cov='hac'"):
        sw.fit("price ~ area", houses_csv, lags=2)


@pytest.fixture
def advising(monkeypatch):
    """Every fit gets a note and a failed check that give advice."""
    note = sw.Note("far", Message("Name it with ", Advice("blanks", ("-200",)), "."), True)
    check = sw.Check(False, 1.0, 0.01, Message("Uneven without ", Advice("cov", "hc3"), ". Fix: that."))
    for module in (pipeline, many):
        monkeypatch.setattr(
            module,
            "with_spread",
            lambda model: replace(model, notes=(note,), checks={"unequal_spread": check}),
        )


def test_notes_and_checks_are_worded_for_each_interface(cli, houses_csv, tmp_path, advising):
    def page():
        return html.unescape((tmp_path / "r.html").read_text("utf-8"))

    arguments = "fit", houses_csv, "price ~ area"
    for text in (cli(*arguments, "--report", "r.html")[1], cli(*arguments, "--json")[1], page()):
        assert "--blanks -200." in text and "--cov hc3" in text
        assert "cov=" not in text and "blanks=" not in text
    assert "--blanks -200." in cli("compare", houses_csv, "price ~ area", "price ~ age")[2]
    fit = sw.fit("price ~ area", houses_csv)
    fit.report("r.html")
    for text in (str(fit), json.dumps(fit.to_dict()), fit._repr_html_(), page()):
        text = html.unescape(text)
        assert "blanks=['-200']" in text and "cov='hc3'" in text and "--cov" not in text
    assert type(fit.to_dict()["notes"][0]["message"]) is str


def test_a_groups_status_is_worded_for_each_interface(cli, houses_csv, monkeypatch):
    def refuse(*job):
        raise sw.SlopewiseError("Try ", Advice("loss", "huber"), ".")

    monkeypatch.setattr(groups_in_turn, "solved", refuse)
    rows = json.loads(
        cli("fit", houses_csv, "price ~ area", "--by", "town", "--loss", "quantile", "--json")[1]
    )
    assert {row["status"] for row in rows} == {"failed: Try --loss huber."}
    statuses = sw.fit_by("price ~ area", houses_csv, "town", loss="quantile")["status"]
    assert set(statuses) == {"failed: Try loss='huber'."}


def test_hints_suit_the_interface(cli, houses_csv):
    assert (
        "40 more rows: --output FILE has them all"
        in cli("fit", houses_csv, "price ~ area", "--by", "street")[1]
    )
    assert "40 more rows: table() has them all" in str(sw.fit_groups("price ~ area", houses_csv, "street"))


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "slopewise", "fit", "--help"]
    imported = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert imported & {"cyclopts", "numpy", "polars"} == {"cyclopts"}
