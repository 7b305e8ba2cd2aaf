"""A code for blanks among a file's numbers is named, and ordinary numbers raise no alarm."""

import numpy as np
import polars as pl
import pytest
from oracles import codes, same_fit

import slopewise as sw
from slopewise.table.values.far import Watch

ORDINARY = {
    "normal": lambda random, n: random.normal(0, 40, n).round(),
    "zero-inflated": lambda random, n: random.normal(5000, 100, n).round() * (random.random(n) < 0.5),
    "capped": lambda random, n: np.minimum(random.lognormal(5.5, 1, n).round(), 999),
    "censored": lambda random, n: np.minimum(
        random.exponential(20, n).round() + 400 * (random.random(n) < 0.5), 365
    ),
    "clipped": lambda random, n: np.clip(random.standard_t(2, n) * 20, -100, 100).round(1),
    "heavy-tailed": lambda random, n: random.pareto(1, n).round(),
    "two heavy tails": lambda random, n: random.standard_cauchy(n).round(1),
    "resampled": lambda random, n: random.choice(random.lognormal(3, 1.5, n).round(), n),
    "rare flag": lambda random, n: 1.0 * (random.random(n) < 0.05),
    "doses": lambda random, n: random.choice([0, 0.1, 1, 10, 100, 1000], n),
    "prices": lambda random, n: random.choice([0.99, 4.99, 9.99, 99.99], n),
    "steps": lambda random, n: random.choice(np.arange(-100.0, 2000, 100), n),
    "years": lambda random, n: random.integers(1990, 2000, n) * 1.0,
    "ages": lambda random, n: np.minimum(random.normal(45, 18, n).round().clip(0), 99),
}


def found_in(values, rows):
    watch = Watch()
    for start in [*range(0, len(values), rows)] * 2:  # a second pass must add nothing
        watch.see(values[start : start + rows], range(start, min(start + rows, len(values))))
    return watch.extremes.codes()


@pytest.mark.parametrize("name", ORDINARY)
def test_no_alarm_on_ordinary_numbers(name):
    random = np.random.default_rng(0)
    sizes = [15, 40, 300] * 30 + [20_000] * 3
    assert sum(bool(found_in(ORDINARY[name](random, n), n // 3)) for n in sizes) <= 1


@pytest.mark.parametrize("n, rows", [(40, 40), (400, 7), (60_000, 9_000)])
@pytest.mark.parametrize(
    "rest, marks",
    [
        (lambda random, n: random.normal(10, 5, n).round(1), [-99.99]),
        (lambda random, n: random.uniform(650, 2000, n).round(), [-200]),
        (lambda random, n: random.normal(0, 1, n), [-200]),
        (lambda random, n: random.normal(0, 1, n).astype(np.float32), [-99.99]),
        (lambda random, n: random.lognormal(10, 1, n).round(), [-9999]),
        (lambda random, n: random.integers(1, 6, n) * 1.0, [-9]),
        (lambda random, n: random.integers(1, 6, n) * 1.0, [98, 99]),
        (lambda random, n: random.integers(18, 90, n) * 1.0, [999]),
        (lambda random, n: random.normal(15, 8, n), [-999, 9999]),
        (lambda random, n: random.normal(15, 8, n), [1e20]),
    ],
)
def test_a_repeated_far_value_is_found_wherever_it_lies(rest, marks, n, rows):
    values = rest(np.random.default_rng(0), n)
    for at, mark in enumerate(marks):
        values[at + 1] = mark
    assert found_in(values, rows) == []
    for at, mark in enumerate(marks):
        values[-at - 2] = mark
    for order in (values, np.sort(values), np.sort(values)[::-1]):
        assert found_in(order, rows) == marks


@pytest.mark.parametrize("kind", ["csv", "decimal commas", "parquet", "float32", "xlsx", "two files"])
def test_the_warning_gives_advice_that_works(tmp_path, kind):
    x = np.random.default_rng(0).normal(10, 3, 60).round(1)
    frame = pl.DataFrame({"x": [-99.99, *x, -99.99], "y": [0.0, *(2 * x + np.resize([1, -1], 60)), -200.0]})
    frame = frame.with_columns(pl.col("y").replace(0, -200))
    write = {
        "csv": frame.write_csv,
        "decimal commas": lambda path: frame.write_csv(path, separator=";", decimal_comma=True),
        "parquet": frame.write_parquet,
        "float32": frame.cast(pl.Float32).write_parquet,
        "xlsx": frame.write_excel,
        "two files": lambda path: (frame[:30].write_csv(path), frame[30:].write_parquet(f"{path}2")),
    }
    write[kind](tmp_path / "a.data")
    with pytest.warns(sw.SlopewiseWarning) as caught:
        sw.fit("y ~ x", tmp_path / "a*")
    words = " ".join(str(each.message) for each in caught)
    assert "'y', -200 " in words and "blanks=['-99.99']" in words
    fit = sw.fit("y ~ x", sw.read(tmp_path / "a*", blanks=["-99.99", "-200"]))
    same_fit(fit, sw.fit("y ~ x", frame[1:-1]), 5)
    assert "far_value" not in codes(fit) + codes(sw.fit("y ~ x", frame))
