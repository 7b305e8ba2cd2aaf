"""What a picture is of: a model, and the few rows that are drawn."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from operator import add

import numpy as np

from slopewise.model.model import Model, TrainingData
from slopewise.model.verdict import Check
from slopewise.present.plot_data import kept_rows
from slopewise.support.errors import SlopewiseError
from slopewise.table.batch import Batch, concatenate

MOST_POINTS = 5_000


@dataclass(frozen=True, eq=False)
class Subject:
    model: Model
    training: TrainingData | None
    checks: Callable[[], Mapping[str, Check]] = dict  # run only for a picture that marks what they found

    @property
    def rows(self) -> TrainingData:
        assert self.training is not None
        return self.training

    @cached_property
    def sample(self) -> Batch:
        return self.rows.sample.batch()

    @cached_property
    def outliers(self) -> list[int]:
        """The rows that the check names, the worst first. Among other rows, they would mean nothing."""
        check, excluded = self.checks().get("outliers"), self.model.options.exclude
        if check is None or self.rows.observations.count != self.model.moments.count:
            return []
        named = [each.value for each in check.advice if each.option == "exclude"]
        return [int(row) for rows in named if isinstance(rows, tuple) for row in rows if row not in excluded]

    @cached_property
    def shown(self) -> Batch:
        """Some of the sample, and the outliers. The data are read again only for one outside the sample."""
        batch = kept_rows(self.rows, MOST_POINTS)
        if not len(lacking := np.setdiff1d(self.outliers, batch.numbering)):
            return batch
        reader, table = self.rows.observations.reader, self.rows.observations.table

        def picked(some: Batch) -> list[Batch]:
            places = np.flatnonzero(np.isin(some.numbering, lacking))
            return [reader.usable(some.take(places))] if len(places) else []

        more = picked(self.sample)
        if sum(each.count for each in more) < len(lacking):
            with suppress(SlopewiseError):  # the file has changed since the fit
                more = table.fold(reader.roles, picked, add)
        return concatenate([batch, *more])
