"""Stream rows with their predictions to a file, and say what became of them."""

import os
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from slopewise.model.augmentation import augment
from slopewise.model.matching import roles_to_predict
from slopewise.model.model import Model
from slopewise.model.prediction import Status, predict, unpredicted
from slopewise.present.export.dated import with_dates
from slopewise.present.export.tables import Target, keeps_types, suffix_of, write_table
from slopewise.support import threads
from slopewise.support.notes import Note
from slopewise.table.base import Table, rereading


@rereading
def write_predictions(model: Model, table: Table, target: Target, inputs: Iterable[Path]) -> list[Note]:
    counts = [0] * len(Status)

    def counting(frame: pl.DataFrame) -> pl.DataFrame:
        for status, count in frame["status"].value_counts().iter_rows():
            counts[Status[status]] += count
        return frame

    # A file's draft can be begun again, but what a stream has been given cannot be taken back.
    is_stream = not isinstance(target, str | os.PathLike)
    with threads.borrowed():
        frames = augment(model, table, verbatim=not keeps_types(target), settled=is_stream)
        frames = with_dates(frames, table) if suffix_of(target) == ".xlsx" else frames
        write_table(map(counting, frames), target, inputs, lambda name: name in table.numerals)
    # Another pass names the unseen level and the nearest known one, where that costs no reading.
    failed = (
        predict(model, table)[1] if counts[Status.unseen_level] and table.in_memory else unpredicted(counts)
    )
    return [*table.notes([table.resolve(name) for name in roles_to_predict(model)]), *failed]
