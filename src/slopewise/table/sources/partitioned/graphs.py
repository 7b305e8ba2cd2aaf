"""Dask collections as partitions whose rows keep their places, and whose inputs are rightly paired."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, combinations
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted
from slopewise.table.sources.alignment import index_of, misaligned
from slopewise.table.sources.columns import as_array, library_of
from slopewise.table.sources.lazy.spool import writing_temporary_rows
from slopewise.table.sources.memory import MemoryTable, check_lengths
from slopewise.table.sources.partitioned.partition import frame_of

# These tasks give their rows in the order in which they happened to arrive.
_SHUFFLE = re.compile(r"diskshuffle|p2pshuffle|hashjoinp2p")


@dataclass(frozen=True, eq=False)
class Partitions:
    """Delayed values, each of which `as_table` makes a table of."""

    parts: Sequence[Any]
    as_table: Callable[[Any], MemoryTable]
    sizes: Sequence[int] | None = None  # given where every part has the types of `example`
    example: Any = None


def delayed(function: Callable[..., Any]) -> Any:
    import dask

    return dask.delayed(function, pure=False, traverse=False)


def compute(*tasks: Any) -> tuple[Any, ...]:
    import dask

    return tuple(dask.compute(*tasks))


def of_frame(frame: Any, as_table: Callable[[Any], MemoryTable]) -> Partitions:
    parts = frame.to_delayed()
    return _held(parts, as_table) if _shuffles(parts) else Partitions(parts, as_table)


def of_inputs(inputs: Mapping[str, Any], as_table: Callable[[Any], MemoryTable]) -> Partitions:
    """X and what goes with it, cut at the same rows as X is. Each part has a piece of every input."""
    blocks = {name: _blocks(values) for name, values in inputs.items()}
    first, *others = inputs
    if any(shuffles := [_shuffles(each) for each in blocks.values()]):
        for name, own in zip(others, shuffles[1:], strict=True):
            if own != shuffles[0] or len(blocks[name]) != len(blocks[first]):
                raise _unpaired(first if shuffles[0] else name)
        return _held(_side_by_side(list(blocks.values())), as_table)
    sizes = _sizes(inputs, blocks)
    check_lengths({name: sum(each) for name, each in sizes.items()})
    parts = _side_by_side([_recut(blocks[name], sizes[name], sizes[first]) for name in inputs])
    if all(
        isinstance(getattr(each, "dtype", None), np.dtype) and each.dtype.kind in "fiub"
        for each in inputs.values()
    ):
        example = [np.zeros((0, *each.shape[1:]), each.dtype) for each in inputs.values()]
        return Partitions(parts, as_table, sizes[first], example)
    return Partitions(parts, as_table)


def brought_here(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Dask inputs that are to be paired with others in memory."""
    lazy = [name for name, values in inputs.items() if library_of(values) == "dask"]
    for name in lazy:
        if inputs[name].ndim and _shuffles(_blocks(inputs[name])):
            raise _unpaired(name)
    return dict(inputs) | dict(zip(lazy, compute(*[inputs[name] for name in lazy]), strict=True))


def _unpaired(name: str) -> SlopewiseError:
    return SlopewiseError(
        f"{quoted(name)} comes from a Dask shuffle, such as a merge or a sort, so its rows have no fixed "
        "order by which to pair them. Call .persist() on the frame, and take every input from the result."
    )


def _blocks(values: Any) -> list[Any]:
    """Not optimised, since that would give each input its own copy of the steps that they share."""
    if library_of(values) != "dask":
        return [values if hasattr(values, "shape") else as_array(values, "y")]
    if not _is_dask_array(values):
        return list(values.to_delayed(optimize_graph=False))
    whole_rows = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def _shuffles(parts: Sequence[Any]) -> set[str]:
    """Those yet to be run: one that is persisted keeps its name, but has no barrier left to wait at."""
    keys = parts[0].dask if library_of(parts[0]) == "dask" else ()  # the parts share one graph
    names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    return set(filter(_SHUFFLE.match, names)) if any("barrier" in name for name in names) else set()


def _side_by_side(blocks: Sequence[Sequence[Any]]) -> list[Any]:
    together = delayed(lambda *pieces: pieces)
    return [together(*pieces) for pieces in zip(*blocks, strict=True)]


def _sizes(inputs: Mapping[str, Any], blocks: Mapping[str, Sequence[Any]]) -> dict[str, list[int]]:
    """Each input's rows in each of its blocks. Counting them is also the time to compare their indexes."""
    sizes = {
        name: list(each.chunks[0])
        for name, each in inputs.items()
        if _is_dask_array(each) and not np.isnan(each.shape[0])
    }
    tasks = {
        name: [delayed(_tally)(block) if library_of(block) == "dask" else _tally(block) for block in each]
        for name, each in blocks.items()
        if name not in sizes
    }
    indexes = {}
    for name, tallies in compute(tasks)[0].items():
        sizes[name], sums, by_place = map(list, zip(*tallies, strict=True))
        in_order = sum(by_place) + sum(map(int.__mul__, accumulate([0, *sizes[name]]), sums))
        indexes[name] = ((sum(sizes[name]), sum(sums) % 2**64), in_order % 2**64)
    for (first, a), (second, b) in combinations(indexes.items(), 2):
        if a[0] == b[0] and a != b:
            raise misaligned(first, second, "join them in one frame, as in X.assign(y=y)", ".values")
    return {name: sizes[name] for name in inputs}


def _is_dask_array(values: Any) -> bool:
    return library_of(values) == "dask" and hasattr(type(values), "rechunk")


def _tally(block: Any) -> tuple[int, int, int]:
    """A block's rows, and its index labels' hashes summed: as they are, and weighted by position."""
    if (index := index_of(block)) is None:
        return len(block), 0, 0
    import pandas as pd

    hashes = pd.util.hash_pandas_object(index).to_numpy()
    return len(block), int(hashes.sum()), int(hashes @ np.arange(len(block), dtype=np.uint64))


def _recut(blocks: Sequence[Any], sizes: Sequence[int], wanted: Sequence[int]) -> list[Any]:
    if list(sizes) == list(wanted):
        return list(blocks)
    starts, pieces = np.cumsum([0, *sizes]), []
    for stop, size in zip(accumulate(wanted), wanted, strict=True):
        first = min(int(starts.searchsorted(stop - size, "right")), len(blocks)) - 1
        last = max(int(starts.searchsorted(stop)), first + 1)
        join = partial(
            _joined, [slice(max(stop - size - at, 0), stop - at) for at in starts[first:last].tolist()]
        )
        pieces.append((delayed(join) if library_of(blocks[0]) == "dask" else join)(*blocks[first:last]))
    return pieces


def _joined(rows: Sequence[slice], *blocks: Any) -> Any:
    pieces = [getattr(block, "iloc", block)[each] for block, each in zip(blocks, rows, strict=True)]
    if len(pieces) == 1:
        return pieces[0]
    if library_of(pieces[0]) != "pandas":
        return np.concatenate(pieces)
    from dask.dataframe.dispatch import concat  # unlike pandas', it keeps categories that differ

    return concat(pieces)


def _held(parts: Sequence[Any], as_table: Callable[[Any], MemoryTable]) -> Partitions:
    """Computed once. A cluster spills to disk by itself; without one, the parts go to temporary files."""
    import dask

    if hasattr(getattr(dask.base.get_scheduler(), "__self__", None), "scheduler_info"):
        return Partitions(dask.persist(*parts), as_table)
    with writing_temporary_rows():
        folder = tempfile.mkdtemp(prefix="slopewise-")
    paths = [Path(folder, f"{at}.arrow") for at in range(len(parts))]
    held = Partitions([delayed(_read)(path) for path in paths], MemoryTable)
    weakref.finalize(held, shutil.rmtree, folder, ignore_errors=True)
    compute(*map(delayed(partial(_write, as_table)), parts, paths))
    return held


def _write(as_table: Callable[[Any], MemoryTable], part: Any, path: Path) -> None:
    table = as_table(part)
    with writing_temporary_rows():
        frame_of(table, table.names).write_ipc(path)


def _read(path: Path) -> dict[str, pl.Series]:
    with path.open("rb") as file:
        return pl.read_ipc(file).to_dict()
