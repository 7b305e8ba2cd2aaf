"""Stream rows with their predictions to a file, and say what became of them."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from slopewise.model.augmentation import augment
from slopewise.model.matching import roles_to_predict
from slopewise.model.model import Model
from slopewise.model.prediction import Status, predict, unpredicted
from slopewise.present.export.tables import Target, is_parquet, write_table
from slopewise.support import threads
from slopewise.support.notes import Note
from slopewise.table.base import Table


def write_predictions(model: Model, table: Table, target: Target, inputs: Iterable[Path]) -> list[Note]:
    counts = [0] * len(Status)

    def counting(frame: pl.DataFrame) -> pl.DataFrame:
        for status, count in frame["status"].value_counts().iter_rows():
            counts[Status[status]] += count
        return frame

    with threads.borrowed():
        write_table(map(counting, augment(model, table, verbatim=not is_parquet(target))), target, inputs)
    # Another pass names the unseen level and the nearest known one, where that costs no reading.
    failed = (
        predict(model, table)[1] if counts[Status.unseen_level] and table.in_memory else unpredicted(counts)
    )
    return [*table.notes([table.resolve(name) for name in roles_to_predict(model)]), *failed]
