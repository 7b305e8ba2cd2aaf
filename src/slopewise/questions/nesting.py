"""Whether two models can be compared, and the test where one lies within the other."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from slopewise.design.encoding import encode
from slopewise.families.protocol import Likelihood
from slopewise.formula.tree import Category, Column, Factor
from slopewise.linalg.rows import Rows
from slopewise.model.distributions import f_tail
from slopewise.model.model import Model
from slopewise.model.quality import total_squares
from slopewise.questions.combinations import Restriction, dropping, wald
from slopewise.questions.likelihood import has_likelihood_ratios
from slopewise.questions.variables import Variables
from slopewise.support.arrays import Array
from slopewise.table.batch import Batch, Labels

OUTSIDE_THE_SPAN = 1e-11  # the share of a column's squared length that rounding may leave there


@dataclass(frozen=True, slots=True)
class NestedTest:
    df: int | None = None
    f: float | None = None
    chi2: float | None = None  # for a family
    p: float | None = None
    no_test: str | None = None  # why there is none


def same_response(a: Model, b: Model) -> bool:
    return a.design.formula.response == b.design.formula.response and a.family.name == b.family.name


def same_rows(a: Model, b: Model) -> bool:
    """Judged by the count, the weights, and the mean and spread of the response where it is shared."""

    def fingerprint(model: Model) -> list[float]:
        moments = model.moments
        spread = total_squares(moments, True)
        return (
            [moments.weight, spread, spread**0.5 + abs(float(moments.means().high[-1]))]
            if same_response(a, b)
            else [moments.weight]
        )

    return a.moments.count == b.moments.count and bool(
        np.allclose(fingerprint(a), fingerprint(b), rtol=1e-10, atol=0)
    )


def nested_test(a: Model, b: Model) -> NestedTest:
    """By the larger model's covariance or, for a family, by likelihood ratio."""
    if why := _obstacle(a, b):
        return NestedTest(no_test=why)
    large, small = sorted((a, b), key=lambda model: model.statistics["df_resid"] or 0)
    if large.covariance is None or not large.covariance.scale:
        return NestedTest(no_test="the larger one has no standard errors, or fits exactly")
    df = int((small.statistics["df_resid"] or 0) - (large.statistics["df_resid"] or 0))
    by_name = _terms(small) <= _terms(large)
    beyond = None if by_name else _beyond(large, small)
    if not by_name and beyond is None:
        unseen = not (large.training and small.training) or large.options.absorb != small.options.absorb
        return NestedTest(no_test=f"neither {'can be shown to lie' if unseen else 'lies'} within the other")
    if not df:
        return NestedTest(no_test="they are the same model, written in two ways")
    if has_likelihood_ratios(large):
        chi2 = max(0.0, 2 * ((large.statistics["loglik"] or 0.0) - (small.statistics["loglik"] or 0.0)))
        return NestedTest(df, None, chi2, f_tail(chi2 / df, df, None))
    if large.covariance.middle is None and large.is_least_squares:
        gained = ((small.statistics["mse"] or 0.0) - (large.statistics["mse"] or 0.0)) * large.moments.count
        test = wald(np.sqrt([max(gained, 0.0)]), None, large.covariance, df)
    elif beyond := beyond or _by_dropping(large, small, df) or _beyond(large, small):
        test = beyond.test(large)
    else:
        return NestedTest(no_test="robust errors cannot test absorbed effects")
    if test.f is None:
        return NestedTest(no_test="the robust covariance cannot test so many terms at once")
    if isinstance(large.family, Likelihood):
        return NestedTest(df, None, test.f * df, test.p)
    return NestedTest(df, test.f, None, test.p)


def _obstacle(a: Model, b: Model) -> str:
    if not same_response(a, b):
        return "their responses or families differ"
    if a.design.formula.offset != b.design.formula.offset:
        return "their offsets differ"
    stages = [
        (set(each.design.formula.instrumented), set(each.design.formula.instruments)) for each in (a, b)
    ]
    if stages[0] != stages[1]:
        return "their instruments differ"
    if not same_rows(a, b):
        return "their rows or weights differ"
    if a.options.penalty or b.options.penalty or a.options.positive or b.options.positive:
        return "a penalty or a constraint leaves a fit without one"
    if (a.options.loss, a.options.quantile or 0.5) != (b.options.loss, b.options.quantile or 0.5):
        return "they minimise different losses"
    if not all(each.is_least_squares or each.covariance for each in (a, b)):
        return "one of them has no standard errors"
    return ""


def _terms(model: Model) -> set[frozenset[Factor]]:
    """With the constant as a term of no factors, and each absorbed column as its category."""
    absorbed = [(Category(Column(name, name)),) for name in model.options.absorb]
    constant = [()] if model.design.formula.intercept or model.design.columns.has_full_category else []
    return {frozenset(term) for term in (*model.design.formula.terms, *absorbed, *constant)}


def _by_dropping(large: Model, small: Model, df: int) -> Restriction | None:
    if small.options.absorb != large.options.absorb or not small.terms.keys() <= large.terms.keys():
        return None
    found = dropping(large, [[at for name, at in large.terms.items() if name not in small.terms]])[0]
    return found if len(found.effects) == df else None


def _beyond(large: Model, small: Model) -> Restriction | None:
    """What the larger model has beyond the smaller, if its columns span the smaller one's."""
    wide, narrow = large.whitening, small.whitening
    if wide is None or narrow is None or set(large.options.absorb) != set(small.options.absorb):
        return None
    rank, gram = wide.rank, np.zeros((wide.rank + narrow.rank + 1,) * 2)
    for own, other in _paired_rows(large, small):
        if own.response is not None and not np.allclose(own.y, other.y, 1e-9, 1e-9 * np.abs(own.y).max()):
            return None  # the same rows, but in another order
        gain = own.times(large.predictor.coefficients, wide.precision) - other.times(
            small.predictor.coefficients, narrow.precision
        )
        both = np.column_stack([wide.rows(own), narrow.rows(other), gain.high])
        gram += (both.T * own.w) @ both
    if not gram.any() or not np.isfinite(gram).all():
        return None
    places = np.linalg.lstsq(gram[:rank, :rank], gram[:rank, rank:])[0]
    inside = np.einsum("ij,ij->j", places, gram[:rank, rank:])[:-1]
    if (inside < (1 - OUTSIDE_THE_SPAN) * gram.diagonal()[rank:-1]).any():
        return None
    directions = np.linalg.qr(places[:, :-1], "complete")[0][:, narrow.rank :]
    return Restriction(directions, places[:, -1] @ directions)


def _paired_rows(large: Model, small: Model) -> Iterable[tuple[Rows, Rows]]:
    if large.training and small.training:
        return _in_step(large.training.projected.stream(), small.training.projected.stream())
    batch = _made_up_rows(large, small)
    if batch is None:
        return []
    own, other = (
        encode(each.design, batch, True, with_response=False, with_weights=False) for each in (large, small)
    )
    return _in_step(iter([own]), iter([other]))


def _in_step(first: Iterator[Rows], second: Iterator[Rows]) -> Iterator[tuple[Rows, Rows]]:
    """Two readings of the same rows, however each was cut into batches."""
    other = next(second)
    for own in (chunk for rows in first for chunk in rows.chunks()):
        while own.count:
            other = other if other.count else next(second)
            count = min(own.count, other.count)
            yield own.take(slice(count)), other.take(slice(count))
            own, other = own.take(slice(count, None)), other.take(slice(count, None))


def _made_up_rows(large: Model, small: Model) -> Batch | None:
    """A loaded model has no rows, but a relation that holds by algebra holds on any."""
    if large.effects or large.design.filling.flags or small.design.filling.flags:
        return None
    if not set(small.design.variables) <= set(large.design.variables):
        return None
    random, count = np.random.default_rng(0), 2_000 + 20 * large.design.width
    variables, others = Variables(large), Variables(small)
    columns: dict[str, Array | Labels] = {}
    for own, column in zip(variables.all, large.design.variables, strict=False):
        other = others.find(own.name) or own
        if levels := own.levels or other.levels:
            codes = random.permutation(count) % len(levels)
            is_text = any(isinstance(each, str) for each in levels)
            if is_text and (own.column or other.column):
                return None
            columns[column.name] = Labels(codes, levels) if is_text else np.array(levels)[codes]
        elif not own.is_number:
            return None
        else:
            ends = variables.range_of(own.column) or others.range_of(other.column) or (1.0, 2.0)
            columns[column.name] = random.uniform(*ends, count)
    return Batch(range(count), columns)
