"""What every transform knows. The rest of the code asks nothing else of one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from slopewise.formula.tree import Call, Expression, label
from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.sources import RowSource
from slopewise.support.arrays import Array
from slopewise.support.level import Level

State: TypeAlias = tuple[float, ...]  # what was learned from the rows of the fit, as it is saved
Evaluate: TypeAlias = Callable[[Expression, bool], ExtendedArray]  # in two words, if asked


class Code(NamedTuple):
    """A transform in other languages. `{0}` and `{1}` stand for its arguments."""

    sql: str
    javascript: str


class Transform(ABC):
    """Where a transform gives several columns, `call.column` says which one is meant."""

    name: str
    settings: tuple[str, ...] = ()  # what may follow the first argument
    needs: str = ""  # of its argument, to give a finite result
    learns = False
    is_stepped = False  # it is level between jumps, so a slope says nothing of its effect
    reads_clock = False  # its argument is a date in its own time zone; in SQL, as ISO text
    levels: tuple[Level, ...] = ()  # of its whole results from `first_level` up, if it stands as a category
    first_level = 0
    is_arithmetic = False  # then it can be had in two words; any other result is rounded like an input
    # For a response: what undoes the transform, and whether adding to it multiplies the argument.
    inverse: Callable[[Array], Array] | None = None
    multiplies = False

    def problem_with(self, call: Call) -> str:
        """What is wrong with its settings, if anything."""
        return ""

    def learn(self, call: Call, values: RowSource) -> State:
        """`values` has the first argument as its response, and may be read as often as needed."""
        return ()

    def columns(self, call: Call, state: State) -> Sequence[str]:
        """Their names, if it gives several."""
        return ()

    @abstractmethod
    def compute(self, call: Call, state: State, of: Evaluate, extended: bool) -> ExtendedArray:
        """NaN or infinite where it cannot be computed."""

    def compute_together(self, call: Call, state: State, of: Evaluate) -> Mapping[str, Array]:
        """All of its columns by name, where that is quicker than one by one."""
        return {}

    @abstractmethod
    def derivatives(self, call: Call, state: State, arguments: Sequence[Array]) -> Sequence[Array | float]:
        """With respect to each argument."""

    @abstractmethod
    def code(self, call: Call, state: State) -> Code: ...

    def step(self, call: Call) -> tuple[str, float]:
        """A change that a reader can picture, and how much it adds to the result."""
        return f"One more unit of {label(call)}", 1.0


def literal(value: float) -> str:
    """A number in both languages. The exponent makes it a double in SQL, and not a decimal."""
    text = repr(float(value))
    text = text if "e" in text else f"{text}e0"
    return f"({text})" if text[0] == "-" else text
