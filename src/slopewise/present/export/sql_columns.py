"""A table's columns in SQL, read as `predict` reads them: as numbers, as times and as levels."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from slopewise.design.design import Design
from slopewise.design.filling import BLANK_LEVEL
from slopewise.formula.transforms import calendar
from slopewise.formula.transforms.protocol import literal
from slopewise.formula.tree import Expression, calls_in, columns_in, matched_level
from slopewise.model.model import Zones
from slopewise.present.export.code import Language, written
from slopewise.present.export.dialects import Dialect
from slopewise.support.arrays import EXACT_IN_FLOAT
from slopewise.support.level import Level, level_label
from slopewise.table.batch import Wanted
from slopewise.table.values.labels import number_of, quantity_of, word_of
from slopewise.table.values.numbers import BLANK_WORDS, ERROR_CELLS, FLAGS
from slopewise.table.values.series import date_level

_FLAG = (
    "CASE LOWER({0}) WHEN 'true' THEN 1e0 WHEN '1' THEN 1e0 WHEN '1.0' THEN 1e0 "
    "WHEN 'false' THEN 0e0 WHEN '0' THEN 0e0 WHEN '0.0' THEN 0e0 END"
)
_IGNORES_CASE = "SUBSTR({0}, 1, 0) || 'a' = 'A'"  # the common SQL cannot name a collation
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Columns:
    design: Design
    dialect: Dialect

    def written(self, expression: Expression) -> str:
        """It can be trusted only on rows that have none of the `faults`."""
        language = Language(
            "sql", self._number, self._level, self._clock, self.dialect.string, self.dialect.common
        )
        return written(expression, self.design, language)

    def faults(self, roles: Wanted) -> list[str]:
        """Conditions under which the columns cannot be read. Most blanks need none, since NULL spreads."""
        design, column = self.design, self.dialect.column
        calls = calls_in(*design.formula.factors)
        logical = columns_in(*[each for each in calls if each.function in ("&", "|")])
        faults = [self._is_unreadable(name) for name, role in roles.items() if role == "number"]
        faults += [
            self._is_blank(each.name)
            for each in logical
            if each.name in roles and not design.filling.covers(each.name)
        ]
        if self.dialect.name is None:
            faults += [
                _stop_if(
                    _IGNORES_CASE.format(self._label(name)), "A collation ignores case: export with a dialect"
                )
                for name, role in roles.items()
                if role == "text"
            ]
            # Where a column is absent, SQLite reads its name as text, and a comparison would be false.
            compared = {(match[0].name, match[1]) for each in calls if (match := matched_level(each))}
            names = sorted({name for name, _ in compared if (name, name) not in compared})
            faults += [f"CAST({column(name)} AS TEXT) = {self.dialect.string(name)}" for name in names]
        return faults

    def zone_faults(self, zones: Zones) -> list[str]:
        """A TIMESTAMPTZ keeps no zone, so the session must print some times as the fit's own clock did."""
        faults = []
        for name, times in zones.items() if self.dialect.in_session_zone else ():
            is_zoned = self.dialect.in_session_zone.format(self.dialect.column(name), self._zone(name))
            differs = " OR ".join(self._is_printed_otherwise(*each) for each in times)
            offsets = dict.fromkeys(timezone(timedelta(minutes=round(ahead * 1440))) for _, ahead in times)
            advice = f"SET TimeZone to the zone of the fit, which is {' and '.join(map(str, offsets))}"
            faults.append(_stop_if(f"{is_zoned} AND ({differs})", advice))
        return faults

    def _is_printed_otherwise(self, time: float, ahead: float) -> str:
        """SQLite has no such type, and prints only the year."""
        utc = (_EPOCH + timedelta(time)).replace(second=0, microsecond=0)
        printed = (self.dialect.iso or "CAST({0} AS TEXT)").format(f"CAST('{utc}+00' AS TIMESTAMPTZ)")
        own = utc + timedelta(seconds=round(ahead * 86_400))
        return f"SUBSTR(REPLACE({printed}, 'T', ' '), 6, 11) NOT IN ('{own:%m-%d %H:%M}', '')"

    def _is_unreadable(self, name: str) -> str:
        is_fine = self._is_readable(name)
        if self.design.kinds[name] == "number":
            is_fine = " AND ".join(filter(None, [is_fine, f"ABS({self._given(name)}) < 1e308"]))
        if name in self.design.filling.means:
            return f"NOT ({self._is_blank(name)} OR {is_fine})"
        return f"NOT ({is_fine})"

    def by_level(self, name: str, results: Mapping[Level, str]) -> str:
        """The result for the level that the column holds, and NULL for any other."""
        arms, kind = dict(results), self.design.kinds[name]
        blank = arms.pop(BLANK_LEVEL, None) if name in self.design.filling.categories else None
        values = {} if kind == "text" else {_value_of(level, kind): each for level, each in arms.items()}
        if not arms:
            found = "NULL"
        elif kind == "text" or None in values or len(values) < len(arms):
            found = self._by_label(name, {level_label(level): each for level, each in arms.items()})
        elif kind == "number" and any(isinstance(each, str) and quantity_of(each) is None for each in arms):
            # The database reads a code such as '007' by the column's type: it is the number 7, but not '7'.
            codes = {self.dialect.string(level_label(level)): each for level, each in arms.items()}
            found = _case(self.dialect.column(name), codes)
        else:
            key = self._number(name) if name in self.design.filling.means else self._given(name)
            if kind == "date":  # levels are named to the millisecond
                key = f"FLOOR({key} * 864e5 + 5e-1)"
            found = self.by_value(key, {value: each for value, each in values.items() if value is not None})
            if self.design.predictor_roles.get(name) != "number" and (is_fine := self._is_readable(name)):
                found = f"CASE WHEN {is_fine} THEN {found} END"
        return found if blank is None else f"CASE WHEN {self._is_blank(name)} THEN {blank} ELSE {found} END"

    def by_value(self, key: str, results: Mapping[float, str]) -> str:
        infinity = self.dialect.infinity
        return _case(
            key,
            {
                "-" * (value < 0) + infinity if math.isinf(value) else literal(value): each
                for value, each in results.items()
                if infinity or not math.isinf(value)
            },
        )

    def _by_label(self, name: str, results: Mapping[str, str]) -> str:
        """A word is known in any case, as by `predict`. Databases agree only on the cases of ASCII."""
        exact, string, key = self.dialect.exact.format, self.dialect.string, self._label(name)
        twins = Counter(map(str.lower, results))
        words = {
            each: each.lower()
            for each in results
            if each.isascii() and twins[each.lower()] == 1 and word_of(each)
        }
        lowered, key = exact(f"LOWER({key})"), exact(key)
        if len(words) == len(results):
            key = lowered
        elif words:
            listed = ", ".join(map(string, words.values()))
            key = f"CASE WHEN {lowered} IN ({listed}) THEN {lowered} ELSE {key} END"
        return _case(key, {string(words.get(level, level)): each for level, each in results.items()})

    def _read(self, name: str, own: str, common: str) -> str:
        return (own or self.dialect.common(common)).format(self.dialect.column(name))

    def _label(self, name: str) -> str:
        return self._read(name, self.dialect.label, "TRIM(CAST({0} AS TEXT))")

    def _iso(self, name: str) -> str:
        return self._read(name, self.dialect.iso, "CAST({0} AS TEXT)")

    def _zone(self, name: str) -> str:
        return (self.dialect.zone or self.dialect.common(calendar.ZONE_IN_SQL)).format(self._iso(name))

    def _of_time(self, name: str, pattern: str) -> str:
        return self.dialect.common(pattern).format(self._iso(name), self._zone(name))

    def _given(self, name: str) -> str:
        if (kind := self.design.kinds[name]) == "date":
            return self._of_time(name, calendar.DAYS_IN_SQL)
        if kind == "flag":  # a boolean, a number or a word, and not every database casts each to a number
            return _FLAG.format(self._label(name))
        return self._read(name, self.dialect.number, "CAST({0} AS DOUBLE PRECISION)")

    def _is_readable(self, name: str) -> str:
        if (kind := self.design.kinds[name]) == "date":
            return self._of_time(name, calendar.IS_ISO_IN_SQL)
        if kind == "flag":
            return f"({self.dialect.column(name)} IS NULL OR {self._given(name)} IS NOT NULL)"
        return self.dialect.is_number.format(self.dialect.column(name))

    def _is_blank(self, name: str) -> str:
        key, words = self._label(name), ["", *ERROR_CELLS]
        if self.design.kinds[name] != "text":
            key, words = f"LOWER({key})", [*map(str.lower, words), *BLANK_WORDS]
        listed = ", ".join(self.dialect.string(word) for word in words if word.isascii())
        return f"COALESCE({self.dialect.exact.format(key)}, '') IN ({listed})"

    def _filled(self, name: str, blank: str, given: str) -> str:
        return f"CASE WHEN {self._is_blank(name)} THEN {blank} ELSE {given} END"

    def _number(self, name: str) -> str:
        if name in (filling := self.design.filling).flags:
            return self._filled(filling.flags[name], "1e0", "0e0")
        mean = filling.means.get(name)
        return self._given(name) if mean is None else self._filled(name, literal(mean), self._given(name))

    def _clock(self, name: str) -> str:
        mean = self.design.filling.means.get(name)
        return (
            self._iso(name) if mean is None else self._filled(name, f"'{date_level(mean)}'", self._iso(name))
        )

    def _level(self, name: str) -> str:
        blank = f"'{BLANK_LEVEL}'" if self.design.filling.covers(name) else "NULL"
        return self.dialect.exact.format(self._filled(name, blank, self._label(name)))


def _value_of(level: Level, kind: str) -> float | None:
    """The double that stands for a level, unless it has too many digits for one."""
    if isinstance(level, str) and kind == "date":
        return (datetime.fromisoformat(level) - _EPOCH) / timedelta(milliseconds=1)
    value = FLAGS.get(level.lower(), number_of(level)) if isinstance(level, str) else level
    return (
        None if value is None or (isinstance(value, int) and abs(value) >= EXACT_IN_FLOAT) else float(value)
    )


def _stop_if(condition: str, why: str) -> str:
    """The words are no number, so the database stops the query and quotes them."""
    return f"CAST(CASE WHEN {condition} THEN '{why}' END AS DOUBLE PRECISION) = 0"


def _case(key: str, results: Mapping[str, str]) -> str:
    return f"CASE {key} {' '.join(f'WHEN {level} THEN {each}' for level, each in results.items())} END"
