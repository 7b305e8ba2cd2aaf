"""A real cluster of separate processes, on loopback."""

import os
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster
from oracles import close, refuses, same_fit

import slopewise as sw


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
        ) as cluster,
        Client(cluster),
    ):
        yield


def partitioned(frame):
    """Some partitions are empty, and the others see different levels."""
    parts = [frame[a:b] for a, b in [(0, 0), (0, 3), (3, 90), (90, 90), (90, 200), (200, 240)]]
    return dd.from_map(lambda at: parts[at], range(6), meta=frame[:0])


@pytest.mark.parametrize(
    "formula, options",
    [
        ("price ~ town * scale(area)", {"weights": "w", "exclude": [100]}),
        ("price ~ poly(year, 4) + town", {"cov": "hc3"}),
        ("price ~ area", {"cov": "hac", "lags": 5}),
        ("price ~ area", {"absorb": ["town", "year"], "cluster": "street"}),
        ("sold ~ area + town", {"family": "logistic"}),
        ("price ~ area + town", {"penalty": "lasso"}),
    ],
)
def test_a_frame_gives_the_single_machine_answer(houses, formula, options):
    frame = houses.sort("town", descending=True).to_pandas()
    fit, want = sw.fit(formula, partitioned(frame), **options), sw.fit(formula, frame, **options)
    same_fit(fit, want, 10)
    close(fit.predict(partitioned(frame)), want.predict(frame))
    assert [check.ok for check in fit.checks.values()] == [check.ok for check in want.checks.values()]


def test_an_array_gives_the_single_machine_answer():
    random = np.random.default_rng(0)
    X, y, w = random.normal(size=(50_000, 3)), random.normal(size=50_000), random.uniform(size=50_000)
    fit = sw.fit_xy(da.from_array(X, chunks=(4_000, 2)), da.from_array(y, chunks=7_000), weights=w)
    same_fit(fit, sw.fit_xy(X, y, weights=w), 10)
    X[31_234, 1] = np.inf
    with refuses("'x2' is inf", "row 31234"):
        sw.fit_xy(da.from_array(X, chunks=4_000), y)


def test_a_shuffle_is_kept_on_the_cluster(houses):
    frame = houses.with_row_index("id").to_pandas()
    merged = partitioned(frame.drop(columns="price")).merge(
        partitioned(frame[["id", "price"]]), on="id", broadcast=False
    )
    want = sw.fit("price ~ area + town", frame, loss="quantile")
    close(sw.fit("price ~ area + town", merged, loss="quantile").coef, want.coef, 8)
    close(sw.fit_xy(merged[["area", "town"]], merged.price, loss="quantile").coef, want.coef, 8)
    with refuses("shuffle", ".persist()"):
        sw.fit_xy(merged[["area"]], frame.price)
    kept = merged.persist()
    same_fit(sw.fit_xy(kept[["area"]], kept.price.compute()), sw.fit("price ~ area", frame), 10)


def test_a_late_spelling_reaches_every_worker(houses):
    frame = houses.to_pandas()
    spelled = [str(age) if at < 220 else f"{age},0" for at, age in enumerate(frame.age)]
    same_fit(sw.fit("price ~ age", partitioned(frame.assign(age=spelled))), sw.fit("price ~ age", frame), 10)


def end_the_worker_once(marker, block, block_id=None):
    if block_id == (5, 0) and not marker.exists():
        marker.touch()
        os._exit(1)
    return block


def test_a_worker_ended_mid_fit_changes_nothing(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(8_000, 2)), np.random.default_rng(1).normal(size=8_000)
    fragile = da.from_array(X, chunks=(1_000, 2)).map_blocks(
        partial(end_the_worker_once, tmp_path / "ended"), meta=X[:0]
    )
    same_fit(sw.fit_xy(fragile, y), sw.fit_xy(X, y), 10)
    assert (tmp_path / "ended").exists()
