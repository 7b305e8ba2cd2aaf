"""Crossed effects, against one column that joins their levels."""

import sqlite3

import numpy as np
import polars as pl
import pytest
from oracles import values

import slopewise as sw


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_they_are_one_joined_column(family, small_batches, tmp_path):
    random = np.random.default_rng(0)
    x, year = random.normal(size=600), random.integers(2020, 2023, 600)
    region, sector = random.choice(["a", "a:b"], 600), random.choice(["c", "b:c"], 600)
    rows = pl.DataFrame(
        {"y": random.poisson(np.exp(x / 2 + 1)), "x": x, "region": region, "sector": sector, "year": year}
    )
    rows = rows.with_columns(pl.when(pl.col("x") < 2).then("region"))
    joined = rows.with_columns(cell=pl.concat_str("region", "sector", "year", separator="/"))
    small_batches(64)
    with pytest.warns(sw.SlopewiseWarning, match="only 12 clusters"):
        fit = sw.fit("y ~ . | region:sector:year", rows, family=family, cluster="region:sector:year")
        want = sw.fit("y ~ x | cell", joined, family=family, cluster="cell")
    np.testing.assert_allclose(
        [fit.n, *values(fit.coef), *values(fit.se)], [want.n, *values(want.coef), *values(want.se)], 1e-10
    )
    fit.save(tmp_path / "model.json")
    rows.write_csv(tmp_path / "rows.csv")
    expected = want.augment(joined)["prediction"].to_numpy()
    np.testing.assert_allclose(
        sw.load(tmp_path / "model.json").augment(tmp_path / "rows.csv")["prediction"], expected, 1e-10
    )
    database = sqlite3.connect(":memory:")
    rows.to_pandas().to_sql("t", database)
    np.testing.assert_allclose(
        np.array(database.execute(f"SELECT {fit.to_sql()} FROM t").fetchall(), float)[:, 0], expected, 1e-10
    )
    database.close()


def test_new_rows_may_respell_a_crossed_level(houses):
    fit = sw.fit("price ~ area | heat:year", houses)
    clean, typed = (fit.predict({"area": 90, "heat": heat, "year": 2012}) for heat in ("gas", " GAS "))
    assert np.isfinite(clean).all() and clean == typed
