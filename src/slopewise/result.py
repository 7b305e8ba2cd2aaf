"""The public face of a result. Each method is one call into the packages below."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from slopewise.checks.verdicts import run_checks
from slopewise.fitting import revisiting
from slopewise.model import augmentation, files, prediction, scoring
from slopewise.model.estimates import Estimates, covariance_matrix, estimates
from slopewise.model.model import Check, Model, TrainingData
from slopewise.model.new_data import table_for
from slopewise.model.scoring import Score
from slopewise.present.export import results, sql
from slopewise.present.text import screens
from slopewise.present.text.account import account_of
from slopewise.present.text.equation import equation
from slopewise.questions import anova, explanation, inflation, influence
from slopewise.questions.explanation import Explanation
from slopewise.questions.overview import Overview
from slopewise.support.arrays import Array
from slopewise.support.notes import Note, warn_of
from slopewise.support.output import PathLike, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ByTerm = Mapping[str, float | None]


class _Column:
    """A read-only mapping from term to one of the estimates."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, fit: "Fit", owner: type) -> ByTerm:
        if fit is None:  # looked up on the class
            return self
        mapping = fit.__dict__[self.name] = ReadOnly(
            results.by_term(fit._model, getattr(fit._estimates, self.name))
        )
        return mapping


class _Number:
    """One of the model's statistics, or None where it is undefined."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, fit: "Fit", owner: type) -> float | None:
        return self if fit is None else fit._model.statistics.get(self.name)


class ReadOnly(dict[str, Any]):
    """A dict that cannot be changed, and so still prints, compares and dumps as one."""

    def _refuse(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError("A fit's results cannot be changed. Make a copy with dict().")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return ReadOnly, (dict(self),)


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A fitted model. Print it, or see docs/reference.md for every attribute."""

    _model: Model
    _inputs: tuple[Path, ...] = ()  # never to be written over
    _arguments: tuple[str, ...] = ()  # what the command line would need besides the formula and options
    _scores: Mapping[str, Score] = field(default_factory=dict)

    coef = _Column()
    se = _Column()
    t = _Column()
    p = _Column()
    lower = _Column()
    upper = _Column()
    df_resid = _Number()
    r2 = _Number()
    adj_r2 = _Number()
    within_r2 = _Number()
    pseudo_r2 = _Number()
    mse, rmse, sigma, f, f_p = _Number(), _Number(), _Number(), _Number(), _Number()
    loglik, aic, bic, alpha = _Number(), _Number(), _Number(), _Number()

    @cached_property
    def _estimates(self) -> Estimates:
        return estimates(self._model)

    @property
    def n(self) -> int:
        return self._model.moments.count

    @property
    def formula(self) -> str:
        return self._model.formula

    @property
    def equation(self) -> str:
        return equation(self._model)

    @property
    def covariance(self) -> Array | None:
        return covariance_matrix(self._model)

    @property
    def aliased(self) -> list[str]:
        return list(self._model.aliased)

    @property
    def notes(self) -> list[Note]:
        return list(self._model.notes)

    @property
    def converged(self) -> bool:
        return self._model.converged

    @property
    def history(self) -> pl.DataFrame | None:
        return results.history_table(self._model)

    @cached_property
    def vif(self) -> ByTerm:
        return ReadOnly(inflation.vif(self._model))

    @cached_property
    def checks(self) -> Mapping[str, Check]:
        return ReadOnly(run_checks(self._model))

    def table(self) -> pl.DataFrame:
        """One row for each term."""
        return results.term_table(self._model, self._estimates)

    def anova(self, type: int = 2) -> pl.DataFrame:
        """Sums of squares by term: in order (type 1), or each after the others (type 2)."""
        return anova.anova(self._model, type)

    def predict(self, data: Any) -> Array:
        """One value for each row; NaN, with a warning, where a row cannot be predicted."""
        values, notes = prediction.predict(self._model, table_for(self._model, data))
        warn_of(notes)
        return values

    def residuals(self, data: Any, y: Any = None) -> Array:
        """The response less the prediction, for each row."""
        values, notes = prediction.predict(self._model, table_for(self._model, data, y), as_residuals=True)
        warn_of(notes)
        return values

    def augment(self, data: Any) -> pl.DataFrame:
        """The input rows, with `prediction`, its intervals and a `status`."""
        return augmentation.augment_whole(self._model, table_for(self._model, data))

    def influence(self, data: Any = None, y: Any = None, weights: Any = None) -> pl.DataFrame:
        """Each fitted row's residual, leverage, Cook's distance and studentized residual."""
        return influence.influence(self._model, self._training(data, y, weights))

    def score(self, data: Any, y: Any = None) -> Score:
        """How well the fit predicts these rows."""
        return scoring.score(self._model, table_for(self._model, data, y))

    def explain(self, row: Any) -> Explanation:
        """Why this row's prediction is above or below the average."""
        return explanation.explain(self._model, table_for(self._model, row))

    def update(self, data: Any, y: Any = None, weights: Any = None) -> "Fit":
        """A new fit that has also seen these rows."""
        model = self._model if weights is None else revisiting.with_weights(self._model)
        table = table_for(model, data, y, weights)
        model = revisiting.update(model, table)
        warn_of(model.notes)
        return Fit(model, self._inputs + table.paths)

    def plot(self, kind: str = "fit", data: Any = None, path: PathLike | None = None) -> "Figure":
        """A Matplotlib figure, also saved if a .png, .svg or .pdf `path` is given."""
        from slopewise.present.plots import canvas, gallery

        training = self._training(data)
        picture = gallery.plot(canvas.Subject(self._model, training), kind)
        if path is not None:
            canvas.save(picture, path, self._protected(training))
        return picture

    def animate(self, path: PathLike, data: Any = None) -> None:
        """Save a GIF of the line being learned."""
        from slopewise.present.plots import canvas, gallery, learning

        subject = canvas.Subject(self._model, self._training(data))
        gallery.require(subject, "An animation", gallery.HISTORY, gallery.ROWS)
        learning.animate(subject, path, self._protected(subject.training))

    def report(self, path: PathLike, data: Any = None) -> None:
        """Save one offline HTML file with the answer, the plots, the checks and a what-if form."""
        from slopewise.present.report.page import report_html

        training = self._training(data)
        with replacing(path, self._protected(training)) as draft:
            draft.write_text(
                report_html(
                    self._model, training, self._estimates, self.checks, self._scores, self._arguments
                ),
                "utf-8",
            )

    def save(self, path: PathLike) -> None:
        """Save the model as JSON, for `load`. It holds no rows."""
        files.save(self._without_rows(), path, self._inputs)

    def to_dict(self) -> dict[str, Any]:
        """The results as plain data."""
        scores = {name: score.to_dict() for name, score in self._scores.items()}
        return results.plain_results(self._model, self._estimates, self.checks) | scores

    def to_sql(self) -> str:
        """A SQL expression that computes the prediction."""
        return sql.to_sql(self._model)

    def __repr__(self) -> str:
        return self._text()

    def _text(self, picture: str = "") -> str:
        return screens.fit_text(
            account_of(self._model, self._estimates, self.checks, self._scores, screens.MOST_TERMS), picture
        )

    def _repr_html_(self) -> str:
        from slopewise.present.report.page import notebook_html

        return notebook_html(self._model, self._estimates, self.checks, self._scores)

    def __reduce__(self) -> tuple[type, tuple[Model]]:
        """A copy for another process carries the model, never the rows."""
        return Fit, (self._without_rows(),)

    def _without_rows(self) -> Model:
        return replace(self._model, checks=dict(self.checks), training=None)

    def _training(self, data: Any, y: Any = None, weights: Any = None) -> TrainingData | None:
        return (
            self._model.training
            if data is None
            else revisiting.training_in(self._model, table_for(self._model, data, y, weights))
        )

    def _protected(self, training: TrainingData | None) -> tuple[Path, ...]:
        return self._inputs + (training.observations.table.paths if training else ())


@dataclass(frozen=True, repr=False, eq=False)
class Description:
    """What a table holds. Print it, or read its frames."""

    _overview: Overview
    _inputs: tuple[Path, ...]

    @property
    def n(self) -> int:
        return self._overview.rows

    @property
    def columns(self) -> pl.DataFrame:
        """One row for each column: its type, blanks, range, mean, spread and number of levels."""
        return self._overview.columns.clone()

    @property
    def correlation(self) -> pl.DataFrame:
        """Pearson's correlation of each pair of number columns, over the rows that have both."""
        return self._overview.correlation.clone()

    @property
    def notes(self) -> list[Note]:
        return list(self._overview.notes)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """A scatter matrix, also saved if a `path` is given."""
        from slopewise.present.plots import canvas, scatter_matrix

        picture = scatter_matrix.scatter_matrix(self._overview)
        if path is not None:
            canvas.save(picture, path, self._inputs)
        return picture

    def __repr__(self) -> str:
        return screens.overview_text(self._overview)
