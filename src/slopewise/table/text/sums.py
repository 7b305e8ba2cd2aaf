"""Rows with no label to go by, whose values are the sums of other rows."""

from collections.abc import Sequence

import numpy as np

from slopewise.support.arrays import Array

FEWEST_ROWS, MOST_COLUMNS, BY_CHANCE = 3, 8, 2e-4


def is_half(last: float | None, total: float) -> bool:
    """Whether a column's last value is the sum of the others, as a spreadsheet might round it."""
    if not (last and np.isfinite(total)):
        return False
    return abs(total - 2 * last) <= max(1e-5 * abs(last), 0.005 * (abs(last) > 50))


@np.errstate(all="ignore")
def sum_of(values: Array) -> float:
    """Without the blanks."""
    total = float(values.sum(dtype=np.float64))
    return total if total == total else float(np.nansum(values))


def sum_among(columns: Sequence[Array], places: range) -> int | None:
    """The place of a row that adds up those next to it. Where there are any, a column's largest is one."""
    columns = columns[:MOST_COLUMNS]
    allowed = BY_CHANCE / (1 + places.start / 100)  # a long file has more tries at a match by luck
    for column in columns:
        if np.isnan(column[at := int(column.argmax())]):
            at = int((column == np.fmax.reduce(column)).argmax())
        for step in (-1, 1):
            if _odds(column[at::step], [each[at::step] for each in columns]) < allowed:
                return places[at]
    return None


@np.errstate(all="ignore")
def _odds(lead: Array, columns: Sequence[Array]) -> float:
    """That by chance these columns begin with the sum of the rows that follow, as many as `lead` shows."""
    size = 64
    while size < len(lead) and 0 < np.nansum(lead[1:size]) < 2 * lead[0]:
        size *= 8
    running = np.nancumsum(lead[1:size])
    for times in (1, 2):  # beside subtotals, a grand total meets each row twice
        for count in np.flatnonzero(abs(running - times * lead[0]) < 1e-12 * lead[0])[:1] + 1:
            rows = [np.nan_to_num(each[: count + 1]) for each in columns]
            agreeing = [
                each[1:]
                for each in rows
                if abs(each[1:].sum() - times * each[0]) < 1e-12 * abs(each[0])
                and np.count_nonzero(each[1:]) >= FEWEST_ROWS * times
            ]
            if 2 * len(agreeing) >= len(rows):
                first, *others = agreeing
                # A column that is nearly a multiple of the first would agree whenever that does.
                spreads = [np.linalg.norm(each - first * each.sum() / first.sum()) for each in others]
                chances = [
                    min(1, _last_digit(each) / spread) for each, spread in zip(others, spreads, strict=True)
                ]
                return float(_last_digit(first) / abs(first).mean() * (np.prod(chances) if others else 100))
    return 1.0


def _last_digit(values: Array) -> float:
    """The step in which the values go, such as 0.01 for money or 50 for round prices."""
    unit = 10 ** (np.ceil(np.log10(abs(values).max())) - 12)
    return float(unit * np.gcd.reduce(np.rint(values / unit).astype(np.int64)))
