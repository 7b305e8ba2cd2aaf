"""Absorbed effects on panels of every shape, against a dummy for every level."""

import subprocess
import sys

import numpy as np
import pytest
from oracles import close

import slopewise as sw
from slopewise.linalg import effects, laplacian, links

SPELL = 5  # rows for each worker


def firms_of(shape, worker, random):
    """Each worker has a home firm, and some spend their last two rows at another."""
    workers = worker[-1] + 1
    size = workers // 4
    home = np.arange(workers) // 4
    near, far = (
        np.clip(home + random.integers(-3, 4, workers), 0, size - 1),
        random.integers(0, size, workers),
    )
    following = np.where(np.arange(workers) % 4 == 0, np.minimum(home + 1, size - 1), home)
    side = int(size**0.5)
    other = {
        "chain": following,
        "band": near,
        "pieces": np.where(home % 50 == 49, home, following),
        "mixed": far,
        "stayers": home,
        "grid": np.clip(home + random.choice([-side, -1, 1, side], workers), 0, size - 1),
        "core and tail": np.where(home < size // 2, far // 2 + 1, following),
        "short cuts": np.where(random.random(workers) < 0.02, far, near),
    }[shape]
    return np.where(np.arange(len(worker)) % SPELL < 3, home[worker], other[worker])


def panel(shape, workers, seed=0):
    random, count = np.random.default_rng(seed), workers * SPELL
    worker = np.arange(count) // SPELL
    firm = firms_of(shape, worker, random)
    x = random.normal(size=count) + firm / 10
    return {
        "worker": worker,
        "firm": firm,
        "year": np.arange(count) % SPELL + worker % 3,
        "industry": firm // 7,
        "manager": (firm + random.integers(0, 2, count)) // 2,
        "x": x,
        "z": random.normal(size=count),
        "size": np.sqrt(firm) + np.cos(worker),  # the effects explain it
        "w": np.exp(random.normal(size=count)),
        "y": 2 * x + np.sin(firm) + worker / 30 + random.normal(size=count),
    }


def agrees_with_dummies(data, absorb, weights):
    roots = np.sqrt(data[weights] if weights else np.ones(len(data["y"])))[:, None]
    dummies = np.hstack([data[name][:, None] == np.unique(data[name]) for name in absorb]) * roots
    columns = np.column_stack([data["x"], data["z"], data["y"]]) * roots
    explained, _, rank, _ = np.linalg.lstsq(dummies, columns, rcond=1e-10)
    x, y = np.hsplit(columns - dummies @ explained, [2])
    slopes = np.linalg.lstsq(x, y)[0]
    e, df, bread = y - x @ slopes, len(y) - rank - 2, np.linalg.inv(x.T @ x)
    fit = sw.fit("y ~ x + z + size", data, absorb=absorb, weights=weights, cov="hc0")
    assert fit.df_resid == df and list(fit.aliased) == ["size"]
    close([fit.coef["x"], fit.coef["z"]], slopes[:, 0], 10)
    close([fit.se["x"], fit.se["z"]], np.sqrt(np.square((x * e) @ bread).sum(axis=0)), 10)
    assert np.abs(fit.predict(data) - (data["y"] - (e / roots)[:, 0])).max() < 1e-9


@pytest.fixture(params=["small tables dense", "small tables sparse"])
def tables(request, monkeypatch):
    if "sparse" in request.param:
        monkeypatch.setattr(links, "FEW_CELLS", 0)


@pytest.fixture
def steps(monkeypatch):
    taken, times = [], effects.NormalEquations.times
    monkeypatch.setattr(effects.NormalEquations, "times", lambda *given: taken.append(1) or times(*given))
    return taken


@pytest.fixture
def fill(monkeypatch):
    made, splu = [], laplacian.splu

    def counting(*given, **options):
        made.append((factors := splu(*given, **options)).nnz)
        return factors

    monkeypatch.setattr(laplacian, "splu", counting)
    return made


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("shape", ["chain", "band", "pieces", "mixed", "stayers"])
def test_two_factors(shape, weights, tables):
    agrees_with_dummies(panel(shape, 320), ["firm", "worker"], weights)


@pytest.mark.parametrize("more", [["year"], ["industry"], ["manager"], ["industry", "year", "manager"]])
@pytest.mark.parametrize("shape, weights", [("chain", None), ("pieces", "w")])
def test_more_factors(shape, weights, more, tables):
    agrees_with_dummies(panel(shape, 320), ["firm", "worker", *more], weights)


@pytest.mark.parametrize("shape", ["chain", "pieces", "core and tail"])
def test_levels_are_merged_where_a_factorisation_costs_too_much(shape, monkeypatch, tables):
    monkeypatch.setattr(effects, "MOST_PLAIN_STEPS", 2)
    monkeypatch.setattr(laplacian, "FREE_OPERATIONS", 10)
    monkeypatch.setattr(laplacian, "OPERATIONS_PER_LINK", 0)
    agrees_with_dummies(panel(shape, 320), ["worker", "firm"], "w")


@pytest.mark.parametrize(
    "shape, more, most",
    [
        ("chain", [], 50),
        ("band", [], 50),
        ("pieces", [], 50),
        ("chain", ["year", "industry"], 100),
        ("grid", [], 300),
        ("short cuts", [], 300),
        ("core and tail", [], 600),  # the diagonal alone needs a step for each of its 3,750 links
    ],
)
def test_thinly_linked_panels_take_few_steps_and_little_fill(shape, more, most, steps, fill):
    data = panel(shape, 30_000)
    fit = sw.fit("y ~ x + size", data, absorb=["worker", "firm", *more])
    assert len(steps) <= most and 0 < sum(fill) < 20 * len(data["y"])
    assert list(fit.aliased) == ["size"]
    errors = data["y"] - fit.predict(data)
    for name in ("worker", "firm", *more):
        assert np.abs(np.bincount(data[name], errors) / np.bincount(data[name]).clip(1)).max() < 1e-9


def test_a_long_chain_keeps_its_digits():
    """Where no links form a loop, the effects leave just what differs within a worker's spell at a firm."""
    data = panel("chain", 40_000)
    data["spell"] = 2 * data["worker"] + data["firm"] % 2
    fit, want = (sw.fit("y ~ x + z", data, absorb=each, cov="hc1") for each in (["worker", "firm"], "spell"))
    assert fit.df_resid == want.df_resid
    close(fit.coef, want.coef, 10)
    close(fit.se, want.se, 10)
    assert np.abs(fit.predict(data) - want.predict(data)).max() < 1e-9


def test_large_firms_that_one_worker_links_keep_their_digits():
    random, worker = np.random.default_rng(0), np.arange(100_000) // 5
    firm = np.append(1, worker[1:] % 2)
    data = {"worker": worker, "firm": firm, "spell": 2 * worker + firm, "x": random.normal(size=len(firm))}
    data["y"] = data["x"] + 1_000.1 * firm + random.normal(size=len(firm))
    fit, want = (sw.fit("y ~ x", data, absorb=each) for each in (["worker", "firm"], "spell"))
    assert np.abs(fit.predict(data) - want.predict(data)).max() < 1e-10


@pytest.mark.parametrize("firms", [20, 500])
def test_well_mixed_panels_need_no_factorisation(firms, steps, fill):
    random = np.random.default_rng(0)
    data = panel("mixed", 8_000)
    data["worker"], data["firm"] = (random.integers(0, size, 40_000) for size in (2_000, firms))
    assert sw.fit("y ~ x", data, absorb=["worker", "firm"]).df_resid == 40_000 - 2_000 - firms
    assert len(steps) <= 12 and not fill


def test_many_levels_are_counted_pair_by_pair(monkeypatch):
    data, absorb = panel("pieces", 800), ["worker", "firm", "year", "industry"]
    exact = sw.fit("y ~ x", data, absorb=absorb)
    monkeypatch.setattr(effects, "MOST_LEVELS_FOR_EXACT_RANK", 10)
    assert sw.fit("y ~ x", data, absorb=absorb).df_resid == exact.df_resid


def test_few_levels_that_mix_need_no_slow_imports():
    script = (
        "import sys, numpy as np, slopewise as sw; at = np.arange(900);"
        "rows = dict(x=np.sin(at), y=np.cos(at**2), a=at % 70, b=at % 11, c=at % 3);"
        "[sw.fit('y ~ x', rows, absorb=list('abc'[:count])).p for count in range(3)];"
        "loaded = 'numpy.ma' in sys.modules; sw.fit('y ~ x', rows, absorb=list('abc'));"
        "sys.exit(loaded or 'scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
