"""Every option, declared once.

Checks, defaults, editors' completion, `help`, the command line's flags and the scikit-learn classes all
follow from these declarations, so a new option is one more key here.
"""

from collections.abc import Iterable, Mapping
from dataclasses import field, make_dataclass
from typing import Annotated, Any, Literal, TypeAlias, TypedDict

from slopewise.support.advice import OPTIONS_OF_READ, Advice, Message
from slopewise.support.declarations import (
    ABOVE_ZERO,
    COLUMN,
    LEVEL,
    NUMBER_BY_TERM,
    SHARE,
    SWITCH,
    TEXT,
    Option,
    Values,
    is_single,
    numbers,
    options_in,
    whole_numbers,
)
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import did_you_mean, quoted

Columns: TypeAlias = str | Iterable[Any]  # by name or, in `fit_xy`, as an array
SqlDialect: TypeAlias = Literal[
    "postgres", "mysql", "sqlite", "duckdb", "bigquery", "snowflake", "tsql", "spark"
]
PlotKind: TypeAlias = Literal[
    "fit",
    "distances",
    "diagnostics",
    "coefficients",
    "periods",
    "loss",
    "path",
    "penalty",
    "roc",
    "calibration",
    "effects",
    "importance",
    "means",
    "forecast",
]
Question: TypeAlias = Literal[
    "estimate", "test", "means", "contrasts", "effects", "importance", "invert", "anova"
]
Over: TypeAlias = Literal["rows", "balanced"]
Adjust: TypeAlias = Literal["tukey", "holm", "none"]


class DataOptions(TypedDict, total=False):
    """What the rows and columns are. The scikit-learn classes learn that from their arrays instead."""

    weights: Annotated[
        Columns | None, Option("Inverse-variance weights: a column, or arithmetic such as 1 / x^2.", COLUMN)
    ]
    where: Annotated[
        str | None, Option('A condition that rows must meet, such as age > 17 & sex == "f".', TEXT)
    ]
    missing: Annotated[
        Literal["drop", "fill"] | None,
        Option(
            "For a blank predictor: drop the row, or fill in a mean or a level and flag it.", default="drop"
        ),
    ]
    exclude: Annotated[
        int | Iterable[int] | None,
        Option("Rows to leave out, counted from 0.", whole_numbers(metavar="ROW"), (), several=True),
    ]
    family: Annotated[
        Literal["gaussian", "logistic", "poisson", "gamma"] | None,
        Option(
            "The kind of response: a measurement, yes and no, a count, or a positive amount.",
            default="gaussian",
        ),
    ]
    trials: Annotated[
        Columns | None,
        Option(
            "For a yes/no family: the trials, of which the response counts events. A column, or yes + no.",
            COLUMN,
        ),
    ]
    event: Annotated[str | int | bool | None, Option("For a yes/no family: the outcome to model.", LEVEL)]
    absorb: Annotated[
        Columns | None, Option("Columns of fixed effects to sweep out.", COLUMN, (), several=True)
    ]
    cluster: Annotated[
        Columns | None,
        Option("One or two columns to cluster the standard errors by.", COLUMN, (), several=True),
    ]


class InferenceOptions(TypedDict, total=False):
    cov: Annotated[
        Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac"] | None,
        Option(
            "The standard errors: hc allows for unequal spread, and hac for autocorrelation too.",
            default="classical",
        ),
    ]
    lags: Annotated[
        int | None,
        Option(
            Message("How many lags ", Advice("cov", "hac"), " allows for: chosen unless given."),
            whole_numbers(),
        ),
    ]
    level: Annotated[float | None, Option("The coverage of the intervals.", SHARE, 0.95)]


class PenaltyOptions(TypedDict, total=False):
    penalty: Annotated[
        Literal["ridge", "lasso", "elastic_net"] | None,
        Option("Shrink the slopes of standardised predictors."),
    ]
    alpha: Annotated[
        float | Literal["1se"] | None,
        Option(
            "The penalty's strength: cross-validated unless given. With 1se, the largest that is within "
            "one standard error of the best.",
            ABOVE_ZERO,
        ),
    ]
    l1_ratio: Annotated[
        float | None,
        Option(
            "The lasso's share of an elastic net: 0.5 unless given.",
            numbers("a number from 0 to 1", lambda value: 0 <= value <= 1),
        ),
    ]


class SolverOptions(TypedDict, total=False):
    """What is minimised for a measured response, and how."""

    loss: Annotated[
        Literal["squared", "huber", "quantile"] | None,
        Option("What is minimised: huber resists outliers.", default="squared"),
    ]
    quantile: Annotated[
        float | None,
        Option(
            Message(
                "The share of rows below the line, for ", Advice("loss", "quantile"), ": 0.5 unless given."
            ),
            SHARE,
        ),
    ]
    positive: Annotated[bool | None, Option("Allow no slope below zero.", SWITCH, False)]
    method: Annotated[
        Literal["exact", "gd", "sgd", "step"] | None,
        Option("Solve for the line, or learn it by gradient descent or a step search.", default="exact"),
    ]
    learning_rate: Annotated[float | None, Option("The size of a step: chosen unless given.", ABOVE_ZERO)]
    epochs: Annotated[
        int | None, Option("How many passes to learn for: until it settles, unless given.", whole_numbers())
    ]
    batch_size: Annotated[
        int | None,
        Option(
            Message("The rows in each step of ", Advice("method", "sgd"), ": chosen unless given."),
            whole_numbers(1),
        ),
    ]
    start: Annotated[
        Literal["zeros", "random"] | Mapping[str, float] | None,
        Option("The coefficients that learning starts from, by term.", NUMBER_BY_TERM, "zeros"),
    ]


class SeedOption(TypedDict, total=False):
    seed: Annotated[int | None, Option("Fixes whatever is random.", whole_numbers(), 0)]


class ModelOptions(DataOptions, InferenceOptions, PenaltyOptions, SolverOptions):
    """The options of a fit, for functions that have a `seed` of their own."""


class FitOptions(ModelOptions, SeedOption):
    """The options of `fit`, as a type for a dict of them. `help(fit)` explains each."""


def _any_single_value(metavar: Literal["TEXT", "VALUE"]) -> Values[Any]:
    return Values("text or a number", metavar, is_single, lambda value: value)


class ReadOptions(TypedDict, total=False):
    """The options of `read`, as a type for a dict of them. `help(read)` explains each."""

    separator: Annotated[
        Literal["tab", "space"] | str | None, Option("The one character between cells.", TEXT)
    ]
    decimal: Annotated[Literal[".", ","] | None, Option("The decimal mark.")]
    thousands: Annotated[str | None, Option("The mark between thousands.", TEXT)]
    encoding: Annotated[str | None, Option("How the text is stored, such as utf-8 or cp1252.", TEXT)]
    header_row: Annotated[
        int | None, Option("The header's line, from 1; or 0 if there is none.", whole_numbers())
    ]
    skip_footer: Annotated[
        int | None, Option("How many last rows to leave out; 0 keeps them all.", whole_numbers())
    ]
    sheet: Annotated[
        str | int | None,
        Option("A workbook's sheet, by name or by number from 1.", _any_single_value("TEXT")),
    ]
    date_format: Annotated[str | None, Option("How dates are written, such as %d/%m/%Y.", TEXT)]
    blanks: Annotated[
        str | float | Iterable[object] | None,
        Option("Values that mean a blank, such as -999.", _any_single_value("VALUE"), several=True),
    ]
    exact_levels: Annotated[
        bool | None,
        Option(
            "Keep apart words in a file that differ only in case, width, spacing or a final stop.",
            SWITCH,
            False,
        ),
    ]


FIT_OPTIONS, READ_OPTIONS = options_in(FitOptions), options_in(ReadOptions)
OPTIONS_OF_READ.update(READ_OPTIONS)

_Attributes: Any = make_dataclass(
    "Options",
    [
        *[(name, Any, field(default=option.default)) for name, option in FIT_OPTIONS.items()],
        ("given", Any, field(default_factory=dict)),
    ],
    frozen=True,
)


class Options(_Attributes):  # type: ignore[misc]
    """A frozen dataclass of every option of `fit`. `given` holds those that differ from their defaults."""

    given: Mapping[str, Any]

    @property
    def level_in_percent(self) -> str:
        return f"{100 * self.level:g}%"


def checked(typed: Mapping[str, Any], declared: Mapping[str, Option]) -> dict[str, Any]:
    """The options that differ from their defaults, each in its one form."""
    given = {}
    for name, value in typed.items():
        if name not in declared:
            if name in READ_OPTIONS:
                raise SlopewiseError("This call does not take ", Advice(name), ", which is about the file.")
            raise SlopewiseError(f"There is no option {quoted(name)}.{did_you_mean(name, declared)}")
        if value is not None and (value := declared[name].read(name, value)) != declared[name].default:
            given[name] = value
    return given


def read_options(typed: Mapping[str, Any]) -> Options:
    given = checked(typed, FIT_OPTIONS)
    options = Options(**given, given=given)
    if options.lags is not None and options.cov != "hac":
        raise SlopewiseError(
            Advice("lags"), " applies only with ", Advice("cov", "hac"), ". Add that, or leave it out."
        )
    if options.cluster and options.cov != "classical":
        raise SlopewiseError(
            Message(
                Advice("cluster"), " and ", Advice("cov", options.cov), " are two kinds of standard error. "
            ),
            "Choose one: clustered errors are already robust to unequal spread.",
        )
    return options


def whole_number(name: str, value: Any, least: int = 0) -> int:
    return whole_numbers(least)(name, value)


share, column_names = SHARE, COLUMN.each
