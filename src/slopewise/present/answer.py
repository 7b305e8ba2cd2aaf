"""A question with its answer, to print or to plot."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import polars as pl

from slopewise.model.model import Model
from slopewise.options import Question
from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError
from slopewise.support.output import PathLike
from slopewise.support.phrases import did_you_mean, named, quoted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Answer:
    """What `Fit.ask` gives. It prints as a small table and a plain sentence."""

    _model: Model
    _question: str
    _asked: Mapping[str, Any]  # every argument, by name
    _table: pl.DataFrame
    _inputs: tuple[Path, ...]

    def table(self) -> pl.DataFrame:
        """The frame that the question's own method gives."""
        return self._table.clone()

    def to_text(self) -> str:
        """The table and its sentence, as `print` shows them."""
        from slopewise.present.text.answers import answer_text

        return answer_text(self._model, self._question, self._asked, self._table)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The estimates with their intervals, also saved if a .png, .svg or .pdf `path` is given."""
        from slopewise.present.plots import answers, canvas
        from slopewise.present.text.answers import solved_for

        unknown = solved_for(self._model, self._asked, self._table).name if self._question == "invert" else ""
        picture = answers.of_answer(self._model, self._question, self._table, unknown)
        if path is not None:
            canvas.save(picture, path, self._inputs)
        return picture

    __repr__ = to_text


def answer_to(
    fit: object,
    model: Model,
    inputs: tuple[Path, ...],
    question: str,
    arguments: tuple[Any, ...],
    options: Mapping[str, Any],
) -> Answer:
    known = get_args(Question)
    if question not in known:
        raise SlopewiseError(
            f"There is no question {quoted(question)}.{did_you_mean(str(question), known)} "
            f"The questions are {named(known)}."
        )
    method = getattr(fit, question)
    signature = inspect.signature(method)
    for name in sorted(options.keys() - signature.parameters.keys()):
        raise SlopewiseError(Advice(name), f" does not apply to {question}. Leave it out.")
    try:
        asked = signature.bind(*arguments, **options)
    except TypeError as error:
        raise SlopewiseError(f"Cannot ask for {question} that way: {error}.") from None
    asked.apply_defaults()
    own = {name: value for name, value in asked.arguments.items() if name != "data"}
    return Answer(model.without_training, question, own, method(*arguments, **options), inputs)
