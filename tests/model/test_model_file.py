import json
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from oracles import close, refuses

import slopewise as sw
from slopewise.model.files import checksum

KINDS = {
    "least_squares": ("log(price) ~ town * scale(area) + poly(year, 3) + I(2 * year)", {"weights": "w"}),
    "clustered": ("price ~ area + C(year)", {"cluster": ["street"]}),
    "absorbed": ("price ~ area + street", {"absorb": ["street", "town"]}),
    "descent": ("price ~ area", {"method": "gd", "epochs": 3, "start": {"area": 1}}),
    "lasso": ("price ~ area + age", {"penalty": "lasso"}),
    "logistic": ("sold ~ area + heat", {"family": "logistic"}),
    "huber": ("price ~ area", {"loss": "huber"}),
    "quantile": ("price ~ area", {"loss": "quantile", "quantile": 0.8}),
}
RELEASED = Path(__file__).parents[1] / "saved_models"


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_is_the_same_bit_for_bit(houses, tmp_path, kind):
    fit = sw.fit(KINDS[kind][0], houses, **KINDS[kind][1])
    fit.save(tmp_path / "a.json")
    loaded = sw.load(tmp_path / "a.json")
    assert loaded.augment(houses).equals(fit.augment(houses))
    assert (loaded.to_dict(), str(loaded), loaded.to_sql()) == (fit.to_dict(), str(fit), fit.to_sql())
    loaded.save(tmp_path / "b.json")
    assert (tmp_path / "a.json").read_text() == (tmp_path / "b.json").read_text()


@pytest.mark.parametrize("kind", KINDS)
def test_released_files_keep_opening(kind):
    """These files are never regenerated: a new format version adds a folder."""
    for version in RELEASED.iterdir():
        rows = pl.read_csv(version / "rows.csv")
        fit = sw.load(version / f"{kind}.json")
        close(fit.predict(rows), rows[f"{kind} prediction"], 12)
        close(fit.augment(rows)["mean_upper"], rows[f"{kind} mean_upper"].cast(float), 12)


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 50_000))
    sw.fit_xy(x, y).save(tmp_path / "a.json")
    assert (tmp_path / "a.json").stat().st_size < 4_000


def test_damaged_foreign_and_newer_files_are_refused(houses, houses_csv, tmp_path):
    path = tmp_path / "a.json"
    sw.fit("price ~ area", houses).save(path)
    text = path.read_text()
    path.write_text(json.dumps(json.loads(text), indent=4).replace("\n", "\r\n"))
    assert sw.load(path).n == 240
    for content, words in [
        (text[:500], "damaged"),
        (text.replace('"count": 240', '"count": 241'), "damaged"),
        (text.replace('"version": 2', '"version": 3'), "newer"),
        ("{}", "not a slopewise model"),
        ('{"a":' * 100_000, "not a slopewise model"),
        (houses_csv.read_text(), "not a slopewise model"),
    ]:
        path.write_text(content)
        with refuses(words):
            sw.load(path)


def test_any_file_gives_a_model_or_a_refusal(houses, tmp_path):
    chance, path, loaded = random.Random(0), tmp_path / "a.json", 0
    for formula, options in KINDS.values():
        sw.fit(formula, houses, **options).save(path)
        text = path.read_text()
        for _ in range(80):
            content = node = json.loads(text)
            while (
                isinstance(
                    inner := node[
                        key := chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
                    ],
                    list | dict,
                )
                and inner
                and chance.random() < 0.75
            ):
                node = inner
            node[key] = chance.choice([None, [], {}, "x", -1, 0, 2.5, 10**400, [[]], True])
            path.write_text(json.dumps(content | {"checksum": checksum(content)}))
            try:
                with np.errstate(all="ignore"):
                    loaded += sw.load(path).augment(houses[:3]).height == 3
            except sw.SlopewiseError:
                pass
    assert 0 < loaded < 320


def test_saving_never_overwrites_the_input(houses_csv, tmp_path):
    before, fit = houses_csv.read_bytes(), sw.fit("price ~ area", houses_csv)
    (tmp_path / "link.json").symlink_to(houses_csv)
    for write in (fit.save, fit.report):
        with refuses("input"):
            write(tmp_path / "link.json")
    assert houses_csv.read_bytes() == before
