"""The public face of a result. Each method is one call into the packages below.

What a plain fit has no use for is imported by the method that needs it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from slopewise.checks.ranking import with_ranking
from slopewise.checks.verdicts import run_checks
from slopewise.design.observations import Reader
from slopewise.fitting import revisiting
from slopewise.fitting.pipeline import omissions_for
from slopewise.linalg.slices import PLAIN
from slopewise.model import augmentation, files, prediction, scoring
from slopewise.model.estimates import Estimates, covariance_matrix, estimates
from slopewise.model.matching import roles_to_predict
from slopewise.model.model import Model, TrainingData
from slopewise.model.new_data import table_for
from slopewise.model.pruning import pruned
from slopewise.model.scoring import Score
from slopewise.model.verdict import Check
from slopewise.options import FIT_OPTIONS, Adjust, Over, PlotKind, Question, SqlDialect, whole_number
from slopewise.present.answer import Answer, answer_to
from slopewise.present.export import results
from slopewise.present.export.tables import Target
from slopewise.present.text import screens
from slopewise.present.text.account import account_of
from slopewise.present.text.equation import equation
from slopewise.present.text.naming import predicted_name
from slopewise.present.text.screens import Explanation
from slopewise.questions import explanation, inflation, influence
from slopewise.support.advice import Advice, worded_throughout
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note, warn_of
from slopewise.support.output import PathLike, check_report, replacing
from slopewise.table.sources.opening import as_table, has_named_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from slopewise.questions.averages import Population
    from slopewise.questions.forecast import Forecast

ByTerm = Mapping[str, float | None]
At = Mapping[str, Any] | None


class ReadOnly(dict[str, Any]):
    """A dict that cannot be changed, and so still prints, compares and dumps as one."""

    def _refuse(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError("A fit's results cannot be changed. Make a copy with dict().")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return ReadOnly, (dict(self),)


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A fitted model, which never changes. Print it for the whole account.

    A number that is undefined, or makes no sense for the model, is None.
    """

    _model: Model
    _inputs: tuple[Path, ...] = ()  # never to be written over
    _arguments: tuple[str, ...] = ()  # what the command line would need besides the formula and options
    _scores: Mapping[str, Score] = field(default_factory=dict)

    @cached_property
    def coef(self) -> ByTerm:
        """Each term's coefficient; None for an aliased term."""
        return self._by_term(self._estimates.coef)

    @cached_property
    def se(self) -> ByTerm:
        """Each coefficient's standard error, by the fit's kind of covariance."""
        return self._by_term(self._estimates.se)

    @cached_property
    def t(self) -> ByTerm:
        """Each coefficient over its standard error."""
        return self._by_term(self._estimates.t)

    @cached_property
    def p(self) -> ByTerm:
        """Each term's two-sided p-value, for the hypothesis that its coefficient is zero."""
        return self._by_term(self._estimates.p)

    @cached_property
    def lower(self) -> ByTerm:
        """The lower end of each coefficient's interval, at the fit's `level`."""
        return self._by_term(self._estimates.lower)

    @cached_property
    def upper(self) -> ByTerm:
        """The upper end of each coefficient's interval, at the fit's `level`."""
        return self._by_term(self._estimates.upper)

    @property
    def df_resid(self) -> float | None:
        """The residual degrees of freedom: the rows, less the parameters estimated."""
        return self._model.statistics.get("df_resid")

    @property
    def r2(self) -> float | None:
        """R², the share of the response's variation that the fit explains."""
        return self._model.statistics.get("r2")

    @property
    def adj_r2(self) -> float | None:
        """R², corrected for the number of terms."""
        return self._model.statistics.get("adj_r2")

    @property
    def within_r2(self) -> float | None:
        """With absorbed effects, R² of the variation that they leave."""
        return self._model.statistics.get("within_r2")

    @property
    def pseudo_r2(self) -> float | None:
        """For a yes/no response, McFadden's R²; for another family, the share of deviance explained."""
        return self._model.statistics.get("pseudo_r2")

    @property
    def deviance(self) -> float | None:
        """For a family: twice the log-likelihood that the fit lacks of a perfect one."""
        return self._model.statistics.get("deviance")

    @property
    def first_stage_f(self) -> ByTerm:
        """For each instrumented term, the F statistic of its instruments, by the fit's covariance."""
        return ReadOnly(self._model.first_stage_f)

    @property
    def mse(self) -> float | None:
        """The mean of the squared residuals."""
        return self._model.statistics.get("mse")

    @property
    def rmse(self) -> float | None:
        """The square root of `mse`, in the response's units."""
        return self._model.statistics.get("rmse")

    @property
    def sigma(self) -> float | None:
        """The estimated standard deviation of the errors, on `df_resid` degrees of freedom."""
        return self._model.statistics.get("sigma")

    @property
    def f(self) -> float | None:
        """The F statistic for the hypothesis that every slope is zero."""
        return self._model.statistics.get("f")

    @property
    def f_p(self) -> float | None:
        """The p-value of `f`."""
        return self._model.statistics.get("f_p")

    @property
    def loglik(self) -> float | None:
        """The log-likelihood at the estimates."""
        return self._model.statistics.get("loglik")

    @property
    def aic(self) -> float | None:
        """Akaike's information criterion: lower is better, on the same rows and response."""
        return self._model.statistics.get("aic")

    @property
    def bic(self) -> float | None:
        """The Bayesian information criterion, which charges more for each term than `aic`."""
        return self._model.statistics.get("bic")

    @property
    def alpha(self) -> float | None:
        """The penalty's strength, as given or as cross-validation chose it."""
        return self._model.statistics.get("alpha")

    @property
    def n(self) -> int:
        """The number of rows that the fit used."""
        return self._model.moments.count

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self._model.formula

    @property
    def response(self) -> str:
        """The name of what is predicted, such as "price" or "log(price)"."""
        return self._model.design.response_name

    @property
    def predicts(self) -> str:
        """What `predict` gives, in words: "price", "90th percentile of price" or the like."""
        return predicted_name(self._model)

    @property
    def predictors(self) -> list[str]:
        """The columns that new rows need for a prediction."""
        return list(roles_to_predict(pruned(self._model)))

    @property
    def columns(self) -> list[str]:
        """Every column that the model reads: the predictors, the response and any weights."""
        return list(roles_to_predict(self._model) | self._model.design.roles)

    @property
    def options(self) -> Mapping[str, Any]:
        """The value of every option of `fit`, given or by default."""
        return ReadOnly({name: getattr(self._model.options, name) for name in FIT_OPTIONS})

    @property
    def scores(self) -> Mapping[str, Score]:
        """After `fit_and_score`, the scores on unseen rows: "test", "cv" or both."""
        return ReadOnly(self._scores)

    @property
    def equation(self) -> str:
        """The fitted equation, as a line of text."""
        return equation(self._model)

    @property
    def covariance(self) -> Array | None:
        """Of the coefficients, in term order, with NaN for a term that has no standard error."""
        return covariance_matrix(self._model)

    @property
    def aliased(self) -> list[str]:
        """The terms that earlier ones explain, and that so have no coefficient."""
        return list(self._model.aliased)

    @property
    def ill_conditioned(self) -> bool:
        """Whether multiplying rows by `coef` in float64 would lose digits that `predict` keeps."""
        return self._model.predictor.precision > PLAIN or self._model.design.centring is not None

    @property
    def notes(self) -> list[Note]:
        """What was done to the data, and why anything is undefined."""
        return list(self._model.notes)

    @property
    def converged(self) -> bool:
        """Whether the solver reached its minimum. An exact fit always does."""
        return self._model.converged

    @property
    def history(self) -> pl.DataFrame | None:
        """For a line that was learned: the `epoch`, the `loss` and each coefficient along the way."""
        return results.history_table(self._model)

    @cached_property
    def vif(self) -> ByTerm:
        """Each term's variance inflation factor: how far the other terms raise its variance."""
        return ReadOnly(inflation.vif(self._model))

    @cached_property
    def checks(self) -> Mapping[str, Check]:
        """Verdicts on whether to trust the fit, by name, such as "curvature" and "outliers"."""
        return ReadOnly(run_checks(self._model))

    def table(self) -> pl.DataFrame:
        """One row for each term."""
        return results.term_table(self._model, self._estimates)

    def minimum_norm(self) -> Mapping[str, float]:
        """A coefficient for every term, aliased or not: of the equally good lines, the shortest slopes."""
        from slopewise.model.minimum_norm import minimum_norm

        return ReadOnly(minimum_norm(self._model))

    def anova(self, type: int = 2, data: Any = None) -> pl.DataFrame:
        """A test of each term: in order (type 1), after the others (2), or by sum-to-zero contrasts (3).

        A family's terms are tested by likelihood ratio, for which a loaded model needs `data`.
        """
        from slopewise.questions.anova import anova

        return anova(self._model, type, self._training(data))

    def estimate(self, *expressions: str) -> pl.DataFrame:
        """Any functions of the coefficients, such as "-x / (2 * x^2)", by the delta method."""
        from slopewise.questions.expressions import estimate

        return estimate(self._model, expressions)

    def test(self, *hypotheses: str) -> pl.DataFrame:
        """One joint Wald test of hypotheses such as "a = b". A bare variable means all its terms."""
        from slopewise.questions.hypotheses import test

        return test(self._model, hypotheses)

    def means(self, *variables: str, at: At = None, over: Over = "rows", data: Any = None) -> pl.DataFrame:
        """The mean prediction with the variables set to each level, or to each value in `at`.

        It is over the fitted rows or `data`; or "balanced", with levels alike and numbers at their means.
        """
        from slopewise.questions.means import means

        return means(self._model, variables, at, over, self._population(data))

    def contrasts(
        self,
        variable: str,
        by: str | None = None,
        against: Any = None,
        adjust: Adjust | None = None,
        at: At = None,
        over: Over = "rows",
        data: Any = None,
    ) -> pl.DataFrame:
        """Differences of `means`: every pair (by Tukey's method), or each level `against` one (by Holm's)."""
        from slopewise.questions.contrasts import contrasts

        return contrasts(self._model, variable, by, against, adjust, at, over, self._population(data))

    def effects(
        self, *variables: str, by: str | None = None, at: At = None, data: Any = None
    ) -> pl.DataFrame:
        """The average slope along each number, and the average step from the base to each other level."""
        from slopewise.questions.effects import effects

        return effects(self._model, variables, by, at, self._population(data))

    def importance(self) -> pl.DataFrame:
        """Shapley's split of R² among the variables, largest first."""
        from slopewise.questions.importance import importance

        return importance(self._model)

    def invert(self, data: Any, variable: str | None = None, replicates: int = 1) -> pl.DataFrame:
        """The predictor's value that gives each row's response, itself a mean of `replicates` readings."""
        from slopewise.questions.inversion import invert

        table = as_table(
            data if has_named_columns(data) else {next(iter(self._model.design.response_roles)): data}
        )
        return invert(self._model, table, variable, whole_number("replicates", replicates, 1))

    def forecast(self, periods: int, total: bool = False, data: Any = None) -> pl.DataFrame:
        """`augment` for the next periods at the data's own spacing, or one row for their `total`.

        `data` gives any other predictors: by date, as a row for each period, or as one row for all.
        """
        return self._forecast(periods, total, data).rows

    def ask(self, question: Question, *arguments: Any, **options: Any) -> Answer:
        """The answer of the method named `question`, to print with a plain sentence or to plot."""
        return answer_to(self, self._model, self._inputs, question, arguments, options)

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

    def write_predictions(self, data: Any, to: Target) -> list[Note]:
        """Stream `augment` to a .csv, .tsv, .parquet or .xlsx file, or as CSV to a binary stream.

        Gives the notes on reading and predicting the rows. A text file's cells stay as they were written.
        """
        from slopewise.present.export import predictions
        from slopewise.present.text.prediction import on_median_columns

        table = table_for(self._model, data)
        notes = predictions.write_predictions(self._model, table, to, self._inputs + table.paths)
        warn_of(notes)
        return [*notes, *on_median_columns(self._model)]

    def influence(self, data: Any = None, y: Any = None, weights: Any = None) -> pl.DataFrame:
        """Each fitted row's residual, leverage, Cook's distance and studentized residual."""
        return influence.influence(self._model, self._training(data, y, weights))

    def score(self, data: Any, y: Any = None) -> Score:
        """How well the fit predicts these rows."""
        return scoring.score(self._model, table_for(self._model, data, y))

    def explain(self, row: Any) -> Explanation:
        """Why this row's prediction is above or below the average."""
        return screens.with_screen(self._model, explanation.explain(self._model, table_for(self._model, row)))

    def in_words(self, row: Any) -> str:
        """One row's prediction as a sentence, in the original units. It names any value outside the data."""
        from slopewise.present.text.prediction import prediction_text

        return prediction_text(self._model, table_for(self._model, row))

    def update(self, data: Any, y: Any = None, weights: Any = None) -> "Fit":
        """A new fit that has also seen these rows."""
        model = self._model if weights is None else revisiting.with_weights(self._model)
        table = table_for(model, data, y, weights)
        model = revisiting.update(model, table)
        if self._has_dates:
            from slopewise.questions.timeline import continued

            model = continued(self._model, model, table)
        warn_of(model.notes)
        return Fit(model, self._inputs + table.paths)

    def plot(
        self,
        kind: PlotKind = "fit",
        data: Any = None,
        path: PathLike | None = None,
        periods: int | None = None,
    ) -> "Figure":
        """A Matplotlib figure, also saved if a .png, .svg or .pdf `path` is given.

        A "forecast" is of 12 `periods` unless told. If it needs other predictors, `data` gives those.
        """
        from slopewise.present.plots import canvas, forecast, gallery
        from slopewise.present.plots.subject import Subject
        from slopewise.questions.forecast import others_needed

        if periods is not None and kind != "forecast":
            raise SlopewiseError(Advice("periods"), " applies only to the forecast plot. Leave it out.")
        others, data = (data, None) if kind == "forecast" and others_needed(self._model) else (None, data)
        training = self._training(data)
        subject = Subject(self._model, training, (lambda: self.checks) if kind == "diagnostics" else dict)
        if kind == "forecast":
            picture = forecast.chart(
                subject, self._forecast(12 if periods is None else periods, False, others)
            )
        else:
            picture = gallery.plot(subject, kind)
        if path is not None:
            canvas.save(picture, path, self._protected(training))
        return picture

    def animate(self, path: PathLike, data: Any = None) -> None:
        """Save a GIF of the line being learned."""
        from slopewise.present.plots import gallery
        from slopewise.present.plots.subject import Subject

        training = self._training(data)
        gallery.animate(Subject(self._model, training), path, self._protected(training))

    def report(self, path: PathLike, data: Any = None) -> None:
        """Save one offline HTML file with the answer, the plots, the checks and a what-if form."""
        from slopewise.present.report.page import report_html

        training = self._training(data)
        check_report(path, self._protected(training))
        page = report_html(
            self._ranked, training, self._estimates, self.checks, self._scores, self._arguments
        )
        with replacing(path, self._protected(training)) as draft:
            draft.write_text(page, "utf-8", "backslashreplace")

    def save(self, path: PathLike) -> None:
        """Save the model as JSON, for `load`. It holds no rows."""
        files.save(self._without_rows(), path, self._inputs)

    def to_dict(self) -> dict[str, Any]:
        """The results as plain data."""
        scores = {name: score.to_dict() for name, score in self._scores.items()}
        plain = results.plain_results(self._ranked, self._estimates, self.checks)
        return dict(worded_throughout(plain | scores))

    def to_sql(self, dialect: SqlDialect | None = None) -> str:
        """A SQL expression that computes the prediction.

        Without a `dialect` it runs on PostgreSQL, DuckDB and SQLite, and MySQL refuses it.
        """
        from slopewise.present.export import sql

        return sql.to_sql(self._model, dialect)

    def to_text(self, plot: bool = False) -> str:
        """The account that `print` shows; with `plot`, around a scatter drawn to fit the terminal."""
        account = account_of(self._ranked, self._estimates, self.checks, self._scores, screens.MOST_TERMS)
        return screens.fit_screen(account, self._model) if plot else screens.fit_text(account)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from slopewise.present.report.page import notebook_html

        return notebook_html(self._ranked, self._estimates, self.checks, self._scores)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """A copy for another process carries the model, never the rows."""
        return Fit, (self._without_rows(), (), (), self._scores)

    @cached_property
    def _estimates(self) -> Estimates:
        return estimates(self._model)

    @cached_property
    def _ranked(self) -> Model:
        return with_ranking(self._model)

    def _by_term(self, values: Array) -> ByTerm:
        return ReadOnly(results.by_term(self._model, values))

    def _without_rows(self) -> Model:
        model = self._ranked
        if self._has_dates:
            from slopewise.questions.timeline import with_timeline

            model = with_timeline(model)
        return replace(model, checks=dict(self.checks), training=None)

    @property
    def _has_dates(self) -> bool:
        return "date" in self._model.design.kinds.values()

    def _forecast(self, periods: int, total: bool, data: Any) -> "Forecast":
        from slopewise.questions.forecast import forecast

        found = forecast(
            self._model, whole_number("periods", periods, 1), total, None if data is None else as_table(data)
        )
        warn_of(found.notes)
        return found

    def _training(self, data: Any, y: Any = None, weights: Any = None) -> TrainingData | None:
        return (
            self._model.training
            if data is None
            else revisiting.training_in(self._model, table_for(self._model, data, y, weights))
        )

    def _population(self, data: Any) -> "Population | None":
        from slopewise.questions.averages import Population

        model, options = self._model, self._model.options
        if data is None:
            return Population.of(model.training)
        reader = Reader(model.design, omissions_for(options), (*options.absorb, *options.cluster))
        return Population.given(model, table_for(model, data), reader)

    def _protected(self, training: TrainingData | None) -> tuple[Path, ...]:
        return self._inputs + (training.observations.table.paths if training else ())
