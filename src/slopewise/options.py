"""The options of a fit, checked once at the entrance."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import did_you_mean, named, quoted


@dataclass(frozen=True)
class Options:
    """Every option of `fit`. `given` holds those that differ from their defaults."""

    weights: str | None = None
    method: str = "exact"
    learning_rate: float | None = None
    epochs: int | None = None
    batch_size: int | None = None
    seed: int = 0
    start: str | Mapping[str, float] = "zeros"
    cov: str = "classical"
    lags: int | None = None
    cluster: tuple[str, ...] = ()
    absorb: tuple[str, ...] = ()
    penalty: str | None = None
    alpha: float | None = None
    l1_ratio: float | None = None
    loss: str = "squared"
    quantile: float | None = None
    family: str = "gaussian"
    positive: bool = False
    level: float = 0.95
    exclude: tuple[int, ...] = ()
    given: Mapping[str, Any] = field(default_factory=dict)

    @property
    def level_in_percent(self) -> str:
        return f"{100 * self.level:g}%"


def read_options(typed: Mapping[str, Any]) -> Options:
    given = {}
    for name, value in typed.items():
        if name not in _READERS:
            raise SlopewiseError(f"There is no option {quoted(name)}.{did_you_mean(name, _READERS)}")
        if value is not None and (value := _READERS[name](name, value)) != getattr(Options, name):
            given[name] = value
    options = Options(**given, given=given)
    if options.lags is not None and options.cov != "hac":
        raise SlopewiseError("lags applies only with cov='hac'. Add that, or leave lags out.")
    if options.cluster and options.cov != "classical":
        raise SlopewiseError(
            f"cluster and cov={options.cov!r} are two kinds of standard error. Choose one: "
            "clustered errors are already robust to unequal spread."
        )
    return options


Reader = Callable[[str, Any], Any]


def _refusal(name: str, value: Any, wanted: str) -> SlopewiseError:
    return SlopewiseError(f"{name} must be {wanted}, not {quoted(value)}.")


def _one_of(*choices: str) -> Reader:
    def read(name: str, value: Any) -> str:
        spelled = str(value).strip().lower().replace("-", "_")
        if spelled not in choices:
            raise _refusal(name, value, named(choices, last="or"))
        return spelled

    return read


def _number(wanted: str, allowed: Callable[[float], bool]) -> Reader:
    def read(name: str, value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, Real) or not allowed(float(value)):
            raise _refusal(name, value, wanted)
        return float(value)

    return read


def whole_number(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) < 2**63:
        raise _refusal(name, value, f"a whole number, {least} or more")
    return int(value)


def _column(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise SlopewiseError(
            f"{name} must be the name of a column. Put the values in the data and name them."
        )
    return value


def _several(read: Reader) -> Reader:
    def read_all(name: str, value: Any) -> tuple[Any, ...]:
        values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        return tuple(dict.fromkeys(read(name, each) for each in values))

    return read_all


def _start(name: str, value: Any) -> str | dict[str, float]:
    if isinstance(value, Mapping):
        return {str(term): _FINITE(f"start[{quoted(term)}]", each) for term, each in value.items()}
    if not isinstance(value, str) or value not in ("zeros", "random"):
        raise _refusal(name, value, "'zeros', 'random' or a mapping from term to value")
    return value


def _switch(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise _refusal(name, value, "True or False")
    return bool(value)


column_names = _several(_column)
share = _number("a number between 0 and 1", lambda value: 0 < value < 1)
_FINITE = _number("a finite number", math.isfinite)
_POSITIVE = _number("a number above zero", lambda value: 0 < value < math.inf)
_READERS: dict[str, Reader] = {
    "weights": _column,
    "method": _one_of("exact", "gd", "sgd", "step"),
    "learning_rate": _POSITIVE,
    "epochs": whole_number,
    "batch_size": lambda name, value: whole_number(name, value, 1),
    "seed": whole_number,
    "start": _start,
    "cov": _one_of("classical", "hc0", "hc1", "hc2", "hc3", "hac"),
    "lags": whole_number,
    "cluster": column_names,
    "absorb": column_names,
    "penalty": _one_of("ridge", "lasso", "elastic_net"),
    "alpha": _POSITIVE,
    "l1_ratio": _number("a number from 0 to 1", lambda value: 0 <= value <= 1),
    "loss": _one_of("squared", "huber", "quantile"),
    "quantile": share,
    "family": _one_of("gaussian", "logistic"),
    "positive": _switch,
    "level": share,
    "exclude": _several(whole_number),
}
