"""The flags for folds by group or time, and for windows."""

import json

import pytest

import slopewise as sw


def test_splits(cli, houses, houses_csv):
    typed = ["--test", "last:20%", "--folds", 3, "--order", "year", "--json"]
    found = json.loads(cli("fit", houses_csv, "price ~ area", *typed)[1])
    own = sw.fit_and_score("price ~ area", houses, "last:20%", 3, order="year").scores
    assert [found[name]["mse"] for name in own] == pytest.approx([each.mse for each in own.values()])


def test_compare_cross_validates(cli, houses, houses_csv):
    out = cli("compare", houses_csv, "price ~ 1", "price ~ area", "--folds", 4, "--groups", "street")[1]
    shown = next(line for line in out.splitlines() if line.startswith("cross-validated RMSE")).split()[-1]
    assert float(shown) == pytest.approx(
        sw.cross_validate("price ~ area", houses, 4, groups="street").rmse, 1e-3
    )


@pytest.mark.parametrize(("typed", "window"), [("20", 20), ("expanding", None)])
def test_windows(cli, houses, houses_csv, typed, window):
    out = cli(
        "fit", houses_csv, "price ~ area", "--window", typed, "--order", "year", "--by", "town", "--json"
    )[1]
    own = sw.fit_rolling("price ~ area", houses, window, "year", "town")
    assert [each["coef"] for each in json.loads(out)] == pytest.approx(own["coef"].to_list())


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("--window 9 --folds 3", "--window makes many fits"),
        ("--by town --order year", "--order can take only one"),
        ("--groups street", "needs --folds"),
    ],
)
def test_no_flag_is_ignored(cli, houses_csv, typed, message):
    status, _, err = cli("fit", houses_csv, "price ~ area", *typed.split())
    assert status == 2 and message in " ".join(err.split())
