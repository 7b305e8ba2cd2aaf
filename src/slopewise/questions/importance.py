"""Shapley's split of R²: what each variable adds, averaged over the orders in which they could enter."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from slopewise.formula.tree import Column, columns_in
from slopewise.linalg.sweep import sweep
from slopewise.model.model import Model
from slopewise.model.predictor import times_exactly
from slopewise.model.quality import total_squares
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError

MOST_EXACT, CELLS_AT_ONCE = 15, 2**20
FEWEST_ORDERS, MOST_ORDERS, WORK_ON_ORDERS = 10, 1_000, 1e10


def importance(model: Model) -> pl.DataFrame:
    design = model.design
    if not model.is_least_squares:
        raise SlopewiseError(
            "importance divides up the R² of a least-squares fit, and this fit is not one. Compare the "
            "variables with effects."
        )
    if not design.blocks or model.statistics.get("r2") is None:
        raise SlopewiseError("importance needs a predictor, and a response that varies.")
    columns: dict[frozenset[Column], list[int]] = {}
    variables = {each.name: each for each in design.variables}
    variables |= {flag: variables[name] for flag, name in design.filling.flags.items()}
    for term, own in design.term_columns.items():
        columns.setdefault(frozenset(variables[each.name] for each in columns_in(*term)), []).extend(own)
    used = frozenset().union(*columns)
    # The widest go first, while there are still few subsets to carry their columns through.
    players = sorted(
        filter(used.__contains__, design.variables), key=lambda each: -len(columns.get(frozenset([each]), ()))
    )
    place = {each: at for at, each in enumerate(players)}
    needs = sorted([sorted(map(place.__getitem__, each)) for each in columns], key=max)
    gram, widths = _gram(model, [columns[frozenset(players[at] for at in each)] for each in needs])
    floor = 1e-9 if _may_repeat(model) else 1e-14
    is_exact = len(players) <= MOST_EXACT
    if is_exact:
        shares = _over_all_subsets(gram, needs, widths, len(players), floor)
    else:
        shares = _over_some_orders(gram, needs, widths, len(players), floor, model.options.seed)
    table = {"variable": [each.typed for each in players], "share": np.maximum(shares, 0.0)}
    status = pl.lit("ok" if is_exact else "sampled")
    return pl.DataFrame(table).with_columns(status=status).sort("share", descending=True, maintain_order=True)


def _may_repeat(model: Model) -> bool:
    """Whether some columns may explain another wholly, once they are centred."""
    return bool(model.aliased) or not model.design.formula.intercept


def _gram(model: Model, groups: Sequence[list[int]]) -> tuple[Array, list[int]]:
    """Of an orthonormal basis for each group of columns, and of the response, scaled by its whole length."""
    moments, whitener = model.solved_moments, model.predictor.whitener
    assert whitener is not None
    places = times_exactly(moments.raw().gram[:, :-1], whitener).high.T  # of each column, when whitened
    is_centred = (
        model.design.formula.intercept or float(places[:, 0] @ places[:, 0]) > (1 - 1e-12) * moments.weight
    )
    if model.has_intercept:
        places = places[1:]
    elif is_centred and not model.effects:
        places = places - np.outer(places[:, 0], places[:, 0] @ places) / (places[:, 0] @ places[:, 0])
    lengths = np.linalg.norm(places, axis=0)
    spreads = np.sqrt(np.abs(model.moments.variation()))
    is_real = (lengths > 1e-7 * spreads) & ((spreads > 0) | (not is_centred)) & (lengths > 0)
    bases = []
    for group in groups:
        real = [each for each in group if is_real[each]]
        basis, sizes, _ = np.linalg.svd(places[:, real] / lengths[real], full_matrices=False)
        bases.append(basis[:, sizes > 1e-9 * _may_repeat(model)])
    total = total_squares(moments, is_centred)
    together = np.column_stack([*bases, places[:, -1] / math.sqrt(total or 1.0)])
    return together.T @ together, [each.shape[1] for each in bases]


def _over_all_subsets(
    gram: Array, needs: list[list[int]], widths: list[int], count: int, floor: float
) -> Array:
    explained = np.zeros(2**count)
    masks = [sum(1 << at for at in each) for each in needs]

    def branch(grams: Array, subsets: Array, player: int) -> None:
        """`grams` is what each subset of the earlier players leaves of the columns still to come."""
        if player == count:
            explained[subsets] = gram[-1, -1] - grams[:, -1, -1]
        elif grams.size > CELLS_AT_ONCE and len(grams) > 1:
            for half in (slice(len(grams) // 2), slice(len(grams) // 2, None)):
                branch(grams[half], subsets[half], player)
        else:
            joined, left = subsets | 1 << player, grams
            for mask, width in zip(masks, widths, strict=True):
                if mask >> player == 1 and width:
                    left = _swept(left, width, joined & mask == mask, floor)
            size = left.shape[1]
            branch(np.concatenate([grams[:, -size:, -size:], left]), np.append(subsets, joined), player + 1)

    branch(gram[None], np.zeros(1, int), 0)
    subsets = np.arange(2**count)
    weights = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    lacking = [subsets[subsets >> player & 1 == 0] for player in range(count)]
    return np.array(
        [
            weights[np.bitwise_count(each)] @ (explained[each | 1 << player] - explained[each])
            for player, each in enumerate(lacking)
        ]
    )


def _swept(grams: Array, width: int, enters: Array, floor: float) -> Array:
    """Without the first `width` columns, and without what they explain wherever they enter."""
    sizes, axes = np.linalg.eigh(grams[:, :width, :width])
    scales = np.where((sizes > floor) & enters[:, None], sizes, np.inf) ** -0.5
    along = grams[:, width:, :width] @ (axes * scales[:, None])
    left: Array = grams[:, width:, width:] - along @ along.transpose(0, 2, 1)
    return left


def _over_some_orders(
    gram: Array, needs: list[list[int]], widths: list[int], count: int, floor: float, seed: int
) -> Array:
    """Each order is taken forwards and backwards, which cancels most of the noise."""
    random, shares = np.random.default_rng(seed), np.zeros(count)
    needed, starts = np.concatenate(needs), np.cumsum([0, *map(len, needs[:-1])])
    pairs = int(np.clip(WORK_ON_ORDERS / len(gram) ** 3, FEWEST_ORDERS, MOST_ORDERS))
    for forwards in (random.permutation(count) for _ in range(pairs)):
        for order in (forwards, forwards[::-1]):
            entry = np.repeat(np.maximum.reduceat(np.argsort(order)[needed], starts), widths)
            columns = np.argsort(entry, kind="stable")
            residuals, squares, is_new = sweep(gram[np.ix_(columns, columns)], np.full(len(columns), floor))
            gains = np.square(gram[-1, columns] @ residuals) / np.where(is_new, squares, np.inf)
            shares += np.bincount(order[entry[columns]], gains, count)
    return shares / (2 * pairs)
