"""Judge a formula on rows that its fit has not seen."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate, islice
from operator import add

import numpy as np

from slopewise.design.design import Design
from slopewise.design.first_pass import FirstPass
from slopewise.design.observations import Reader
from slopewise.design.screening import Omission
from slopewise.fitting.assembly import model_from
from slopewise.fitting.pipeline import fit_model, read_through, reader_for, solved, start_of, with_spread
from slopewise.fitting.request import Request
from slopewise.fitting.splitting import Keys, Scheme, respecting, summary_of
from slopewise.linalg.moments import merge
from slopewise.linalg.splits import PATTERN_ROWS, Folds, Holdout, SomeFolds
from slopewise.linalg.summary import Summary
from slopewise.model.model import Model
from slopewise.model.scoring import Score, Tallied, score_of, scored, tally_usable
from slopewise.options import whole_number
from slopewise.solvers import least_squares
from slopewise.solvers.protocol import Problem
from slopewise.support import limits
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import quoted
from slopewise.table.base import Table, rereading
from slopewise.table.batch import Batch
from slopewise.table.sources.kept import Kept, KeptTable, is_worth_keeping

ONLY_FOR_INFERENCE = ("cov", "lags", "cluster", "level")
MOST_SUMMARY_CELLS = 2**22  # of the folds that one pass summarises


@rereading
def fit_respecting(request: Request, table: Table, scheme: Scheme) -> Model:
    """A fit to all the rows, in which any choice of alpha follows the scheme."""
    if not (scheme.columns and request.solver.folds(request.options)):
        return fit_model(request, table)
    keys = Keys.of(scheme, reader_for(request, table), table)
    return fit_model(respecting(keys, request), table, keys.omissions)


@rereading
def fit_and_test(
    request: Request, table: Table, share: float, last: bool, scheme: Scheme
) -> tuple[Model, Score]:
    """Fit on most of the rows, and score on a share of them, which is kept from the fit's own reading."""
    held: Callable[[Array], Array]
    unseen: Callable[[Array], Array]
    if last or scheme.columns:
        keys = Keys.of(scheme, reader_for(request, table), table)
        scored_rows, kept_out = keys.holdout(share, last)
        held, unseen, others = scored_rows.take, kept_out.take, keys.omissions
        request = respecting(keys.without(kept_out), request)
    else:
        held = unseen = Holdout(share, _count_if_few(table), scheme.seed).of
        others = ()
    omission = Omission("held_out", "for the test", unseen)

    def positions(batch: Batch) -> list[Array]:
        return [np.flatnonzero(held(batch.numbering))]

    def keep(batch: Batch, *_: object) -> Kept:
        return Kept.of(batch.take(*positions(batch)))

    reader = reader_for(request, table, (*others, omission))
    found = read_through(request, reader, table, beside=(keep, add) if is_worth_keeping(table) else None)
    model = with_spread(solved(request, found))
    omissions = tuple([each for each in reader.omissions if each is not omission])
    scorer = replace(reader, design=model.design, omissions=omissions, groups=request.options.absorb)
    (tallied,) = _held_out([model], scorer, KeptTable.or_else(found.beside, table), positions)
    score = scored(tallied, table)
    if scheme.order is None and (date := _date_in(model.design)) is not None:
        if not last:
            model = replace(model, notes=(*model.notes, _looks_ahead(date, "a random test share lets")))
        elif not _rises(found.sample.batch(), date):
            model = replace(model, notes=(*model.notes, _looks_ahead(date, "rows that are out of order let")))
    return model, score


def _count_if_few(table: Table) -> int:
    """The number of rows, or one past `PATTERN_ROWS` if there are more."""
    if table.size is not None:
        return table.size
    table.check_readable()
    for total in accumulate(batch.count for batch in table.batches({})):
        if total > PATTERN_ROWS:
            break
    return total


def _date_in(design: Design) -> str | None:
    return next((name for name in design.predictor_roles if design.kinds[name] == "date"), None)


def _rises(batch: Batch, date: str) -> bool:
    labels = batch.labels(date)
    ranks = np.unique(np.array(labels.listed), return_inverse=True)[1]
    return bool((np.diff(ranks[labels.codes]) >= 0).all())


def _looks_ahead(date: str, what: str) -> Note:
    message = Message(
        f"The date {quoted(date)} is a predictor, and {what} the fit learn from later rows than it is scored "
        "on, which flatters a forecast. To predict only later rows, use ",
        Advice("order", date),
        ".",
    )
    return Note("looks_ahead", message, serious=True)


@rereading
def cross_validate(request: Request, table: Table, count: int, scheme: Scheme) -> Score:
    if (count := whole_number("folds", count, 2)) > limits.FOLDS:
        raise SlopewiseError(
            Advice("folds"), f" must be at most {limits.FOLDS:,}, which is the limit, not {count:,}."
        )
    if unused := [name for name in ONLY_FOR_INFERENCE if name in request.options.given]:
        raise SlopewiseError(
            Advice(unused[0]),
            " changes standard errors, not predictions, so it does not apply to cross-validation. "
            "Leave it out.",
        )
    request = replace(request, options=replace(request.options, seed=scheme.seed))
    reader = reader_for(request, table)
    keys = Keys.of(scheme, reader, table) if scheme.columns else None
    folds = keys.folds(count) if keys else Folds(count, scheme.seed)
    reader = replace(reader, omissions=reader.omissions + (keys.omissions if keys else ()))
    from_summaries = _summaries_suffice(request, reader) and not (scheme.groups and scheme.order)
    # Levels may make the summaries far wider than the formula, which matters only for many folds.
    is_few = count <= 10 or (
        count * len(reader.roles) ** 2 <= MOST_SUMMARY_CELLS and reader.design.bare_columns
    )
    dealt = SomeFolds(count + 2, 0, folds, 0) if from_summaries and is_few else Folds(1, 0)
    found = read_through(request, reader, table, dealt)
    if found.observations.count < count:
        raise SlopewiseError(
            f"{found.observations.count:,} rows cannot fill {count:,} folds. Ask for fewer folds."
        )
    step = count if is_few else max(10, MOST_SUMMARY_CELLS // found.design.width**2)
    tallies: list[Tallied] = []
    for first in range(0, count, step):
        run = range(first, min(first + step, count))
        some = SomeFolds(len(run) + 2, 0, folds, first)
        if from_summaries:
            parts = found if is_few else read_through(request, reader, table, some)
            models = _from_summaries(request, parts, some, scheme.order is not None)
        else:
            models = (_from_rows(request, table, keys, folds, fold) for fold in run)
        with found.observations.between_passes():
            tallies += _held_out(models, found.observations.reader, table, partial(_inner_positions, some))
    whole, date = scored(reduce(add, tallies), table), _date_in(found.design)
    ahead = [_looks_ahead(date, "random folds let")] if date is not None and scheme.order is None else []
    return replace(whole, folds=tuple(map(score_of, tallies)), notes=(*found.notes, *whole.notes, *ahead))


def _summaries_suffice(request: Request, reader: Reader) -> bool:
    """Whatever is learned from the rows, even which levels there are, is learned within each fold."""
    options, solver = request.options, request.solver
    return not (
        reader.design.learned
        or options.missing == "fill"
        or (reader.design.categories and not solver.is_invariant)
        or reader.is_wide
        or solver.needs_rows
        or solver.folds(options)
        or options.absorb
        or request.formula.instruments
    )


def _from_summaries(request: Request, found: FirstPass, some: SomeFolds, forward: bool) -> Iterator[Model]:
    whole = Summary.of(found.moments, found.design.columns, found.observations)
    rests: Iterable[Summary] = (
        (
            summary_of(whole, earlier, some.whole, fold, True)
            for fold, earlier in enumerate(accumulate(found.folds[:-2], merge), some.first)
        )
        if forward
        else (rest for _, rest in islice(whole.folds(found.folds, some), 1, some.count - 1))
    )
    start = start_of(request.options, found.design)
    for rest in rests:
        if not rest.moments.count:
            raise SlopewiseError("There are too few usable rows to cross-validate.")
        yield model_from(request, found.design, Problem(rest, request.options, start=start))


def _from_rows(request: Request, table: Table, keys: Keys | None, folds: Folds, fold: int) -> Model:
    request = replace(request, scores_only=request.solver is least_squares.SOLVER)
    held = Omission("held_out", "for a fold", lambda places: ~folds.trains(fold, places))
    omissions: tuple[Omission, ...] = (held,)
    if keys is not None:
        training = keys.without(~folds.trains(fold, range(len(keys.usable))))
        request, omissions = respecting(training, request), keys.omissions + omissions
    try:
        return fit_model(request, table, omissions)
    except SlopewiseError as error:
        if type(error) is not SlopewiseError:  # a special kind has its own handler
            raise
        where = f" This arose in cross-validation, in the fit that leaves out fold {fold + 1}."
        raise SlopewiseError(error.message, where) from None


def _inner_positions(some: SomeFolds, batch: Batch) -> list[Array]:
    return some.positions(batch.places)[1:-1]


def _held_out(
    models: Iterable[Model], reader: Reader, table: Table, positions: Callable[[Batch], Sequence[Array]]
) -> list[Tallied]:
    """One pass scores each model on its own share of the rows that a fit could have used."""
    portable = [model.without_training for model in models]

    def work(batch: Batch) -> list[Tallied]:
        usable = reader.design.filling.emptied(reader.usable(batch))
        return [
            tally_usable(model, usable.take(held))
            for model, held in zip(portable, positions(usable), strict=True)
        ]

    return table.fold(reader.roles, work, lambda a, b: list(map(add, a, b)))
