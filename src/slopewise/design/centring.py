"""Form powers and products about a centre, where the lower terms are in the model.

Over a minute of epoch milliseconds, x³ differs from a quadratic only in its 24th digit, and (x − c)³ in
its first. The two span the same fits, so the second is what is summed, and coefficients convert back.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import TypeAlias

import numpy as np

from slopewise.design.design import Block, Centring, Design
from slopewise.design.span import Span
from slopewise.formula.transforms.power import whole_exponent
from slopewise.formula.tree import Call, Expression, Number, raised
from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.moments import Moments
from slopewise.support.arrays import Array

Monomial: TypeAlias = frozenset[tuple[Expression, int]]  # each variable with its power
Centres: TypeAlias = Mapping[Expression, tuple[float, float]]
FAR = 3.0  # spreads from zero
CANCELLATION_THAT_MATTERS = 1e3


def centres_for(design: Design, moments: Moments) -> Centres:
    """The variables whose products cancel, each with its centre and spread, from a summary without any."""
    if design.bare_columns is not None:
        return {}
    products = [powers for block in design.blocks if (powers := powers_in(block.numbers)).total() > 1]
    if not products:
        return {}
    span, means, scatter = Span(design), moments.means().high, moments.scatter()
    far = {}
    for variable in {each for powers in products for each in powers}:
        if (column := span.of_product((variable,), {})) is not None:
            mean = float(column @ means)
            spread = math.sqrt(max(column @ scatter @ column, 0) / moments.weight)
            if abs(mean) > FAR * spread:
                far[variable] = _round_figure(mean, spread), spread

    def cancels(powers: Counter[Expression]) -> bool:
        digits = [power * _log_ratio(*far[each]) for each, power in powers.items() if each in far]
        return sum(digits) > math.log(CANCELLATION_THAT_MATTERS)

    return {each: far[each] for powers in products if cancels(powers) for each in powers if each in far}


def _log_ratio(centre: float, spread: float) -> float:
    return math.log(abs(centre) / spread) if spread else math.inf


def _round_figure(mean: float, spread: float) -> float:
    return round(mean, -math.floor(math.log10(spread))) if spread else mean


def with_centres(design: Design, centres: Centres) -> Design:
    """The design, with each product formed about as many of `centres` as its lower terms allow."""
    span = Span(design)
    spelled = {frozenset(powers_in(block.numbers).items()): block.numbers for block in design.blocks}
    spelled[frozenset()] = ()
    formed, magnified = {}, np.zeros(design.width)
    words = np.zeros((3, design.width - 1, design.width - 1))
    np.fill_diagonal(words[0], 1.0)
    for at, block in enumerate(design.blocks):
        powers, chosen = powers_in(block.numbers), dict[Expression, float]()
        # A term and its margin must be formed alike.
        alike = (
            [each for each in design.blocks if each.numbers == block.numbers] if powers.total() > 1 else []
        )
        for variable in powers if alike else ():
            if variable in centres:
                more = chosen | {variable: centres[variable][0]}
                if all(
                    _is_spanned(design, each, spelled.get(lower))
                    for lower, _ in _lower_terms(powers, more)
                    for each in alike
                ):
                    chosen = more
        if not chosen:
            continue
        formed[at] = tuple(
            raised(Call("-", (each, Number(chosen[each]))) if each in chosen else each, Number(float(power)))
            for each, power in powers.items()
        )
        magnified[block.columns] = sum(
            powers[each] * abs(chosen[each]) / (centres[each][1] or math.inf) for each in chosen
        )
        for column, cell in zip(block.columns, block.cells(), strict=True):
            fixed = dict(zip(block.categories, cell, strict=True))
            for lower, multiple in _lower_terms(powers, chosen):
                combination = span.of_product(spelled[lower], fixed)
                assert combination is not None
                words[:, :, column] += np.outer(_words(multiple), combination[:-1])
    centring = Centring(formed, ExtendedArray(tuple(words)), magnified, centres) if formed else None
    return replace(design, centring=centring)


def _is_spanned(design: Design, block: Block, numbers: tuple[Expression, ...] | None) -> bool:
    """Whether these other numbers are in the model for every combination of the block's levels."""
    if numbers == () and not block.categories and design.formula.intercept:
        return True
    return any(
        each.numbers == numbers and set(block.categories) <= set(each.categories) for each in design.blocks
    )


def powers_in(numbers: tuple[Expression, ...]) -> Counter[Expression]:
    powers = Counter[Expression]()
    for number in numbers:
        match number:
            case Call("*", factors):
                powers += powers_in(factors)
            case Call("^", (base, exponent)) if (power := whole_exponent(exponent) or 0) > 0:
                powers.update({each: times * power for each, times in powers_in((base,)).items()})
            case _:
                powers[number] += 1
    return powers


def _lower_terms(
    powers: Counter[Expression], centres: Mapping[Expression, float]
) -> Iterator[tuple[Monomial, Fraction]]:
    """What the binomial theorem adds to a product when some of its variables are taken about centres."""
    choices = [range(power + 1) if each in centres else [power] for each, power in powers.items()]
    for left in list(product(*choices))[:-1]:
        multiple = Fraction(1)
        for (each, power), kept in zip(powers.items(), left, strict=True):
            multiple *= math.comb(power, kept) * Fraction(-centres.get(each, 0)) ** (power - kept)
        yield frozenset(pair for pair in zip(powers, left, strict=True) if pair[1]), multiple


def _words(exact: Fraction) -> Array:
    words = np.zeros(3)
    for at in range(3):
        words[at] = float(exact)
        exact -= Fraction(words[at])
    return words
