"""Several files as one table. Columns are matched by name, whatever their order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl
import polars.selectors as cs

from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, quoted
from slopewise.table.base import Table
from slopewise.table.batch import Batch, ColumnType, Wanted
from slopewise.table.naming import Naming, raw
from slopewise.table.sources.typed import TypedTable
from slopewise.table.values.far import FAR_VALUE, Extremes, notes_on_far_values
from slopewise.table.values.labels import merged_order


class SeveralTables(Table):
    def __init__(self, tables: Sequence[TypedTable]) -> None:
        self._tables, self._sizes = tables, dict[int, int]()
        self.title = f"the {counted(len(tables), 'file')}"
        self.paths = tuple(path for table in tables for path in table.paths)
        self.names = list(tables[0].names)
        self.conventions = tables[0].conventions
        self._naming = Naming(self.conventions.merges_words)
        for at, table in enumerate(tables[1:], 1):
            self.names += [name for name in table.names if not any(each.find(name) for each in tables[:at])]

    def kind(self, name: str) -> ColumnType:
        own = [(table, table.resolve(name)) for table in self._tables]
        if any(table.is_categorical(each) for table, each in own):
            return "text"
        texts_of = [(table, each) for table, each in own if table.dtype(each) == pl.String]
        if len({table.spelling(each) for table, each in texts_of}) > 1:
            texts_of[0][0].agree_with(texts_of)
        kinds = {table.kind(each): table for table, each in own}
        kinds.pop("blank", None)
        if len(kinds) <= 1:
            return next(iter(kinds), "blank")
        if "date" in kinds and kinds.keys() & {"number", "flag"}:
            raise SlopewiseError(
                f"Column {quoted(name)} holds dates in {kinds['date'].title} and numbers elsewhere. "
                "Make them alike."
            )
        texts = sum(table.kind(each) == "text" for table, each in own)
        if 2 * texts > len(self._tables):
            return "text"
        return "mixed" if kinds.keys() & {"text", "mixed"} else "number"

    def level_order(self, name: str) -> Sequence[str]:
        orders = [order for table in self._tables if (order := table.level_order(table.resolve(name)))]
        return self._naming.order(name, merged_order(orders))

    def level_for(self, name: str, label: str) -> str:
        return self._naming.level_for(name, label)

    def settle(self, names: Sequence[str]) -> None:
        for table in self._tables:
            table.settle([found for name in names if (found := table.find(name))])

    def _renumbered(self, at: int, batch: Batch, names: dict[str, str]) -> Batch:
        start = sum(self._sizes[earlier] for earlier in range(at))
        assert isinstance(batch.places, range)
        self._sizes[at] = max(self._sizes.get(at, 0), batch.places.stop)
        places = range(start + batch.places.start, start + batch.places.stop)
        return replace(batch.renamed(names), places=places, locate=self.locate)

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        roles, with_levels = raw(wanted), self._naming.for_pass(self, wanted)
        for at, table in enumerate(self._tables):
            names = {name: table.resolve(name) for name in wanted}
            for batch in table.batches({own: roles[name] for name, own in names.items()}):
                yield with_levels(self._renumbered(at, batch, names))

    def with_rows(self, wanted: Wanted, verbatim: bool) -> Iterator[tuple[pl.DataFrame, Batch]]:
        heads = [next(table.with_rows({}, verbatim))[0].clear() for table in self._tables]
        pairs = list(zip(self._tables, heads, strict=True))
        unlisted = [name for table, head in pairs for name in head.columns if not table.find(name)]
        columns = list(dict.fromkeys([*self.names, *unlisted]))

        def aligned(table: Table, frame: pl.DataFrame) -> pl.DataFrame:
            own = {name: name if name in frame else table.find(name) for name in columns}
            blank = pl.repeat(None, len(frame), eager=True)
            return pl.DataFrame({name: frame[each] if each else blank for name, each in own.items()})

        heads = [aligned(*pair) for pair in pairs]
        # Each file may have categories of its own, which only text can hold together.
        unlike = [name for name in columns if len({head.schema[name] for head in heads} - {pl.Null()}) > 1]
        as_text = (cs.by_name(unlike) & (cs.enum() | cs.categorical())).cast(pl.String)
        schema = pl.concat([head.with_columns(as_text) for head in heads], how="vertical_relaxed").schema
        roles, with_levels = raw(wanted), self._naming.for_pass(self, wanted)
        for at, table in enumerate(self._tables):
            names = {name: table.resolve(name) for name in wanted}
            for frame, batch in table.with_rows({own: roles[name] for name, own in names.items()}, verbatim):
                yield aligned(table, frame).cast(schema), with_levels(self._renumbered(at, batch, names))

    def locate(self, place: int) -> str:
        for at, table in enumerate(self._tables):
            if place < self._sizes.get(at, place + 1):
                where = table.locate(place)
                return where if table.title in where else f"{where} of {table.title}"
            place -= self._sizes[at]
        return super().locate(place)

    def notes(self, names: Sequence[str]) -> list[Note]:
        notes, extremes = list[Note](), dict.fromkeys(names, Extremes())
        for table in self._tables:
            notes += table.notes([table.resolve(name) for name in names])
            for name in names:
                if seen := table.extremes(table.resolve(name)):
                    extremes[name] += seen
        return [
            *dict.fromkeys(note for note in notes if note.code != FAR_VALUE),
            *self._naming.notes(names),
            *notes_on_far_values(extremes),
        ]

    @property
    def variables(self) -> Sequence[str]:
        return self._tables[0].variables
