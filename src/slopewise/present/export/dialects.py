"""How each database spells SQL. sqlglot translates the common forms; what it cannot know is listed here."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from slopewise.options import SqlDialect
from slopewise.support.errors import SlopewiseError


@dataclass(frozen=True, slots=True)
class Dialect:
    """Each pattern is in the database's own words. Without one, the common form is translated."""

    name: SqlDialect | None = None
    number: str = ""  # a column as a double
    is_number: str = ""  # where casting a word to a number gives 0, and no error
    label: str = ""  # a column as text, without the space around it
    exact: str = "{0}"  # text, to be compared by its bytes and not by a collation
    iso: str = ""  # a date or a time as ISO text
    zone: str = ""  # what follows the seconds in that text
    in_session_zone: str = ""  # whether a column is printed in the session's zone; `{1}` is its `zone`
    infinity: str = "CAST('inf' AS DOUBLE)"  # where the database has one

    def common(self, pattern: str) -> str:
        """A pattern of the common SQL in this dialect. `{0}` and `{1}` stand for its arguments."""
        return pattern if self.name is None else _translated(pattern, self.name)

    def column(self, name: str) -> str:
        if self.name is None:
            return '"' + _spellable(name).replace('"', '""') + '"'
        from sqlglot import exp

        # SQLite takes a name in double quotes for a string if no column has it, but never one in backticks.
        return exp.to_identifier(_spellable(name), True).sql("mysql" if self.name == "sqlite" else self.name)

    def string(self, text: str) -> str:
        """A backslash is an escape or not by a setting of some servers, so no spelling depends on that."""
        plain = "'" + _spellable(text).replace("'", "''") + "'"
        if self.name is None or self.name == "postgres":
            doubled = plain.replace("\\", "\\\\")
            return plain if doubled == plain else rf"REPLACE({doubled}, '\\', SUBSTR('\\', 1, 1))"
        if self.name == "mysql":  # nor on the connection's character set
            return (
                plain
                if text.isascii() and text.isprintable() and "\\" not in text
                else f"X'{text.encode().hex()}'"
            )
        from sqlglot import exp

        return (exp.National(this=text) if self.name == "tsql" else exp.Literal.string(text)).sql(self.name)


@lru_cache(maxsize=1024)
def _translated(pattern: str, dialect: str) -> str:
    """Patterns are translated, and not the whole: that may be megabytes long, and holds users' text."""
    import sqlglot

    (written,) = sqlglot.transpile(
        pattern.format("argument0", "argument1"), write=dialect, unsupported_level=sqlglot.ErrorLevel.RAISE
    )
    return re.sub(r"argument(\d)", r"{\1}", written)


def _spellable(text: str) -> str:
    if "\0" in text:
        raise SlopewiseError(
            "A name or level holds a NUL character, which SQL cannot spell. Remove it from the data."
        )
    return text


_DOUBLE = "CAST({0} AS DOUBLE PRECISION)"
_NUMERAL = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?[[:space:]]*$"
_IS_TIMESTAMPTZ = "CAST(PG_TYPEOF({0}) AS TEXT) = 'timestamp with time zone'"
# Every column is cast to TEXT somewhere. The databases that read "x" as a string have no such cast.
COMMON = Dialect(
    # In SQLite, a double equals a numeral, but no word and no integer too long for it.
    is_number=f"({_DOUBLE} = {{0}} OR ABS({_DOUBLE}) > 9e15 AND "
    "LTRIM(CAST({0} AS TEXT), '-0123456789') = '')",
    in_session_zone="SUBSTR({1}, 1, 1) IN ('+', '-')",
    infinity="9e999",
)
DIALECTS = {
    each.name: each
    for each in (
        COMMON,
        Dialect(
            "postgres",
            label=r"""BTRIM(CAST({0} AS TEXT) COLLATE "C", E' \t\r\n')""",
            iso="""BTRIM(CAST(TO_JSON({0}) AS TEXT), '"')""",  # whatever the DateStyle
            in_session_zone=_IS_TIMESTAMPTZ,
            infinity="CAST('inf' AS DOUBLE PRECISION)",
        ),
        Dialect(
            "mysql",
            number="CAST(CAST({0} AS CHAR) AS DOUBLE)",  # or an ENUM would give its index
            is_number=f"CAST({{0}} AS CHAR) REGEXP '{_NUMERAL}'",
            label="REGEXP_REPLACE(CONVERT({0} USING utf8mb4), '^[[:space:]]+|[[:space:]]+$', '')",
            exact="CAST({0} AS BINARY)",
            zone="COALESCE(REGEXP_SUBSTR(SUBSTRING({0}, 17), '[^:.0-9 ].*'), '')",
            infinity="",
        ),
        replace(
            COMMON,
            name="sqlite",
            is_number="{0} <= CAST(9e999 AS REAL)",  # a numeral is compared as a number, and words come last
            label="TRIM({0}, CHAR(32, 9, 10, 13))",
            in_session_zone="",
        ),
        Dialect(
            "duckdb",
            label="""TRIM(CAST({0} AS TEXT) COLLATE "C", E' \\t\\r\\n')""",
            in_session_zone=_IS_TIMESTAMPTZ,
        ),
        Dialect(
            "bigquery", label="TRIM(COLLATE(CAST({0} AS STRING), ''))", infinity="CAST('inf' AS FLOAT64)"
        ),
        Dialect("snowflake", label=r"TRIM(COLLATE(CAST({0} AS VARCHAR), ''), ' \t\r\n')"),
        Dialect(
            "tsql",
            label="TRIM(CAST({0} AS NVARCHAR(MAX)))",
            exact="{0} COLLATE Latin1_General_100_BIN2",
            iso="CONVERT(VARCHAR(40), {0}, 121)",
            zone="SUBSTRING({0}, 16 + PATINDEX('%[^:.0-9 ]%', SUBSTRING({0}, 17, 40) + 'Z'), 40)",
            infinity="",
        ),
        Dialect("spark"),
    )
}
