"""The checks of a fit with many categories, and the cost of fitting its folds."""

import numpy as np

import slopewise as sw
from slopewise.checks.span import Dummies, Span
from slopewise.linalg import summary


def test_many_related_categories_are_taken_out_exactly():
    random = np.random.default_rng(0)
    shared, roots = random.integers(5, size=300), random.uniform(1, 2, 300)
    codes = [np.where(random.random(300) < 0.9, shared, random.integers(5, size=300)) for _ in range(6)]
    numbers, column = random.normal(size=(2, 300)), random.normal(size=300) + shared
    span = Span.of(numbers, [Dummies.of(each, roots) for each in codes])
    design = np.hstack([numbers.T, *[np.eye(5)[each] * roots[:, None] for each in codes]])
    expected = column - design @ np.linalg.lstsq(design, column)[0]
    np.testing.assert_allclose(span.beyond(column), expected, atol=1e-10)


def nearly_collinear():
    random = np.random.default_rng(0)
    x, other, noise = random.normal(size=(3, 6000))
    kind = random.choice(list("abc"), 6000)
    return {"x": x, "near": x + other / 1000, "kind": kind, "twin": kind, "y": x + noise}


def test_an_aliased_dummy_takes_one_precise_pass_and_folds_take_none(monkeypatch):
    asked, precisely = [], summary.summarise_precisely

    def counted(rows, precision, like):
        asked.append(precision)
        return precisely(rows, precision, like)

    monkeypatch.setattr(summary, "summarise_precisely", counted)
    data = nearly_collinear()
    filled = sw.cross_validate("y ~ .", data, missing="fill")
    assert not asked
    assert sw.fit("y ~ .", data).aliased == ["twin[b]", "twin[c]"]
    assert set(asked) == {summary.TRIPLE}
    apart = sw.cross_validate("y ~ x + I(near - x) + kind", data)
    np.testing.assert_allclose(filled.rmse, apart.rmse, rtol=1e-10)


def test_an_interaction_that_only_fits_one_wild_row_is_not_offered():
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, 400))
    rare = np.where(np.arange(400) < 2, "yes", "no")
    a[:2], b[:2] = (1.0, -1.0), 0.0
    y = 3 * a + 3 * b + 0.8 * a * b + noise + 10 * (rare == "yes") * (1 + 2 * a)
    message = sw.fit("y ~ a + b + rare", {"a": a, "b": b, "rare": rare, "y": y}).checks["curvature"].message
    assert "a:b" in message
    assert "rare" not in message
