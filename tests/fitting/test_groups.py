"""Fits by group: all at once against one by one, and both against each group's own fit."""

import warnings
from datetime import date

import numpy as np
import polars as pl
import pytest
from oracles import close, codes

import slopewise as sw
from slopewise.fitting import grouping, groups, groups_in_turn
from slopewise.table.sources import delimited

pytestmark = pytest.mark.filterwarnings("ignore::slopewise.SlopewiseWarning")


def shops(sizes, seed=0):
    random = np.random.default_rng(seed)
    g = random.permutation(np.arange(len(sizes)).repeat(sizes))
    x, z, noise = random.normal(size=(3, len(g)))
    kind = random.choice([*"abcd"], len(g), p=[0.2, 0.5, 0.2, 0.1])
    return pl.DataFrame(
        {
            "g": g,
            "x": x + g % 7,
            "z": z,
            "year": random.integers(2000, 2025, len(g)),
            "kind": kind,
            "side": random.choice(["left", "right"], len(g)),
            "w": random.uniform(0.2, 3, len(g)),
            "y": g + x + (kind == "b") + noise * (1 + np.abs(z)),
        }
    )


@pytest.fixture(scope="module")
def awkward():
    """Groups of every size, and some with a constant, a copy, a far mean, no noise or few levels."""
    g, x, z, y, kind = map(pl.col, ["g", "x", "z", "y", "kind"])
    return shops([*[60] * 12, *[1, 2, 3, 4, 6, 9, 14, 25] * 3, 1_500, 9_000]).with_columns(
        x=pl.when(g == 0).then(x + 1e9).when(g == 1).then(0.1).when(g == 2).then(0.0).otherwise(x),
        z=pl.when(g == 3).then(2 * x).when(g == 4).then(x + 1e-7 * z).otherwise(z),
        y=pl.when(g == 5).then(0.7).when(g == 6).then(1 + 3 * x).when(g == 7).then(0.0).otherwise(y),
        kind=pl.when(g == 8)
        .then(pl.lit("a"))
        .when((g == 9) | (g == 10) & (kind == "a"))
        .then(pl.lit("c"))
        .otherwise(kind),
    )


@pytest.fixture
def alone(monkeypatch):
    """The size of each group that went through the whole pipeline."""
    sizes, results = [], groups_in_turn.results_of
    monkeypatch.setattr(
        groups_in_turn, "results_of", lambda *given: sizes.append(given[1].size) or results(*given)
    )
    return sizes


def same_results(got, want):
    numbers = ["coef", "se", "t", "p", "r2"]
    assert got.schema == want.schema and got.drop(numbers).equals(want.drop(numbers))
    assert got.select(pl.col(numbers).is_null()).equals(want.select(pl.col(numbers).is_null()))
    got, want = got.fill_null(0.0), want.fill_null(0.0)
    assert ((got["coef"] - want["coef"]).abs() <= 1e-10 * np.maximum(want["coef"].abs(), want["se"])).all()
    close(got["se"], want["se"], 10)
    np.testing.assert_allclose(got.select("p", "r2"), want.select("p", "r2"), rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    "formula, options",
    [
        ("y ~ 1", {}),
        ("y ~ x + z", {}),
        ("y ~ x + z", {"cov": "hc0", "weights": "w"}),
        ("y ~ x + z - 1", {"cov": "hc2"}),
        ("y ~ x + kind", {}),
        ("y ~ kind + x + z", {"cov": "hc1"}),
        ("y ~ x + kind", {"cov": "hc3", "weights": "w"}),
        ("y ~ x + kind - 1", {"weights": "w"}),
        ("y ~ x * kind", {"cov": "hc2"}),
        ("y ~ x:kind", {}),
        ("y ~ z + kind * side", {"exclude": [0, 5]}),
        ("y ~ kind:side", {}),
        ("y ~ x + C(kind, base='c')", {}),
        ("y ~ C(kind, base='c') - 1", {}),
        ("y ~ poly(x, 2) + log(w)", {}),
        ("y ~ poly(year, 3) + kind", {"cov": "hc1"}),
        ("y ~ year * side + year:z + z", {}),
    ],
)
def test_all_at_once_equals_one_by_one(awkward, formula, options, alone, monkeypatch):
    got = sw.fit_groups(formula, awkward, "g", **options)
    in_turn = len(alone)
    monkeypatch.setattr(groups, "suits", lambda *_: False)
    want = sw.fit_groups(formula, awkward, "g", **options)
    assert in_turn < len(alone) - in_turn
    same_results(got.table(), want.table())
    assert got.notes == want.notes


@pytest.mark.parametrize(
    "formula, options",
    [
        ("y ~ x * side + z", {}),
        ("y ~ x + kind", {"cov": "hc3", "weights": "w"}),
        ("y ~ x + z - 1", {"cov": "hc1"}),
        ("y ~ poly(year, 2)", {}),
        ("y ~ x + z + C(year) * side", {}),
    ],
)
def test_sound_groups_get_their_own_fits_without_the_pipeline(formula, options, alone):
    data = shops([800] * 20 if "C(year)" in formula else [150] * 200)
    results = sw.fit_by(formula, data, "g", **options)
    assert not alone and set(results["status"]) == {"ok"}
    for group in (0, 7, 19):
        own, rows = sw.fit(formula, data.filter(g=group), **options), results.filter(g=group)
        assert rows["term"].to_list() == list(own.coef)
        close(rows["coef"], own.coef, 9)
        close(rows["se"], own.se, 10)
        close(rows["r2"][0], own.r2, 10)


def test_groups_in_the_same_trouble_share_one_run_of_the_pipeline(alone):
    g = pl.col("g")
    data = shops([*[1, 2] * 150, *[30] * 600]).with_columns(
        z=pl.when(g % 3 == 0).then(0.3).otherwise("z"),
        side=pl.when((g < 300) | (g % 3 == 1)).then(pl.lit("right")).otherwise("side"),
    )
    results = sw.fit_by("y ~ x + z + side", data, "g").unique("g")
    assert dict(results["status"].value_counts().rows()) == {"no_base_level": 500, "singular": 200, "ok": 200}
    assert len(alone) < 20


@pytest.mark.parametrize(
    "sizes, ordered_by", [([40] * 300, "g"), ([40] * 300, "kind"), ([5] * 2_000, "w"), ([6_000] * 2, "g")]
)
def test_a_file_of_many_batches(sizes, ordered_by, tmp_path, monkeypatch):
    data = (
        shops(sizes)
        .with_columns(pl.col("x") + 100 * pl.col("g"), shop=pl.format("s{}", "g"))
        .sort(ordered_by)
    )
    data.write_csv(path := tmp_path / "shops.csv")
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**16)
    formula, by = ("y ~ x", "g") if sizes[0] == 5 else ("y ~ x + kind", ["shop", "side"])
    same_results(sw.fit_by(formula, path, by, weights="w"), sw.fit_by(formula, data, by, weights="w"))


@pytest.mark.parametrize("cov, passes", [("classical", 1), ("hc1", 2)])
def test_a_file_is_read_once_and_again_for_robust_errors(cov, passes, tmp_path, monkeypatch):
    shops([200] * 60).write_csv(path := tmp_path / "shops.csv")
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**16)
    source = sw.read(path)
    read, batches = [], delimited.DelimitedTable.batches
    monkeypatch.setattr(delimited.DelimitedTable, "batches", lambda *given: read.append(1) or batches(*given))
    assert set(sw.fit_by("y ~ x + kind", source, ["g", "side"], cov=cov)["status"]) == {"ok"}
    assert len(read) == passes


def test_summaries_too_large_to_keep_give_way_to_the_pipeline(monkeypatch, alone):
    data = shops([1_000] * 6)
    want = sw.fit_by("y ~ x + kind", data, ["g", "side"])
    monkeypatch.setattr(grouping, "MOST_CELLS", 10)
    same_results(sw.fit_by("y ~ x + kind", data, ["g", "side"]), want)
    assert len(alone) == 12


@pytest.mark.parametrize("rows", [8, 4_000])
def test_groups_that_lose_all_their_rows_keep_their_places(rows):
    data = shops([rows] * 4).with_columns(
        g=pl.col("g").replace_strict({0: "9", 1: "010", 2: "11", 3: "100"}),
        y=pl.when(pl.col("g") != 1).then("y"),
    )
    with pytest.warns(sw.SlopewiseWarning) as said:
        results = sw.fit_by("y ~ x", data, "g").filter(term="x")
    assert results.select("g", "n", "status").rows() == [
        ("9", rows, "ok"),
        ("010", 0, "no_rows"),
        ("11", rows, "ok"),
        ("100", rows, "ok"),
    ]
    assert results["coef"][1] is None
    assert any("1 group could not be fitted" in str(each.message) for each in said)


@pytest.mark.parametrize("rows", [30, 6_000])
def test_a_term_means_the_same_in_every_group(rows):
    data = shops([rows] * 3).filter((pl.col("g") != 1) | (pl.col("kind") != "a"))
    with pytest.warns(sw.SlopewiseWarning, match=r"In group '1': No row is 'kind\[a\]'"):
        found = sw.fit_groups("y ~ x + kind", data, "g")
    own = found.table().filter(g=1)
    assert set(own["status"]) == {"no_base_level"} and "no_base_level" in codes(found)
    assert own.drop_nulls("coef")["term"].to_list() == ["x"]
    close(own.drop_nulls("coef")["coef"], [sw.fit("y ~ x + kind", data.filter(g=1)).coef["x"]])


@pytest.mark.parametrize("rows", [20, 3_000])
def test_serious_notes_become_warnings_that_name_their_groups(rows):
    data = shops([rows] * 4).with_columns(z=pl.when(pl.col("g") % 2 == 1).then(5.0).otherwise("z"))
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        sw.fit_by("y ~ x + z", data, "g")
    assert [str(each.message).split(": earlier")[0] for each in said] == [
        "In groups '1' and '3': There is no coefficient for 'z'"
    ]


@pytest.mark.parametrize("rows", [6, 4_000])
@pytest.mark.parametrize("in_file", [False, True])
@pytest.mark.parametrize(
    "labels",
    [
        ["007", "7"],
        [10**17 + 1, 10**17 + 2],
        [date(2023, 12, 31), date(2024, 1, 2)],
        [False, True],
        [0.5, 2.0],
        ["a", "b"],
    ],
    ids=str,
)
def test_labels_come_back_as_they_were(labels, in_file, rows, tmp_path):
    data = shops([rows] * 2)
    data = data.with_columns(label=pl.Series(labels).gather(data["g"]))
    data.write_csv(path := tmp_path / "labelled.csv")
    results = sw.fit_by("y ~ x", path if in_file else data, "label").filter(term="x")
    assert results["label"].to_list() == labels and results["label"].dtype == data["label"].dtype
    close(results["coef"], [sw.fit("y ~ x", data.filter(g=group)).coef["x"] for group in (0, 1)])


def test_very_large_groups_keep_their_digits_without_the_pipeline(alone):
    data = shops([150_000] * 2).with_columns(y=pl.col("y") + 30 * pl.col("x"))
    results = sw.fit_by("y ~ x + z + side", data, "g").filter(g=1)
    own = sw.fit("y ~ x + z + side", data.filter(g=1))
    sizes = np.maximum(results["coef"].abs(), results["se"]).to_numpy()
    assert not alone
    assert (np.abs(results["coef"].to_numpy() - [*own.coef.values()]) < 1e-10 * sizes).all()
    close(results["se"], own.se, 11)


@pytest.mark.parametrize(
    "formula, noise",
    [
        ("y ~ x + z + kind", "exact"),
        ("y ~ x + z + kind + x:z", 0.0),
        ("u ~ 0 + x + z", 0.0),
        ("u ~ x + z", 1e-9),
    ],
)
def test_groups_without_noise_are_fitted_together(kernel, alone, small_batches, formula, noise):
    data = shops([*[700] * 4, 60, 2_500])
    x, z, g = map(pl.col, "xzg")
    if noise == "exact":
        data = data.with_columns(x=(8 * x).round(), z=(8 * z).round()).with_columns(u=g * x - z / 4)
    else:
        data = data.with_columns(u=x * (g + 0.3) - z / 3 + noise * pl.col("y"))
    data = data.with_columns(y=pl.col("u") + g + (pl.col("kind") == "b"))
    small_batches(2_000)
    got = sw.fit_by(formula, data, "g", weights="w")
    assert not alone
    for (group,), rows in data.group_by("g"):
        want, own = sw.fit(formula, rows, weights="w"), got.filter(g=group)
        coef, se = (np.array([each[term] for term in own["term"]]) for each in (want.coef, want.se))
        coef = coef.round(20) if noise == "exact" else coef  # they are whole quarters
        assert (np.abs(own["coef"].to_numpy() - coef) <= 1e-10 * np.maximum(np.abs(coef), se)).all()
        np.testing.assert_allclose(own["se"], se, rtol=1e-10)
        assert own["status"].eq("ok").all() and np.abs(own["r2"].to_numpy() - want.r2).max() < 1e-13
