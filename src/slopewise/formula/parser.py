"""Parse R's notation into a response and a list of terms. Nothing is ever evaluated as code."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

from slopewise.formula import arithmetic
from slopewise.formula.tokens import Tokens
from slopewise.formula.transforms.registry import named_levels
from slopewise.formula.tree import (
    NEGATION_BINDING,
    Call,
    Category,
    Column,
    Expression,
    Factor,
    Formula,
    Number,
    Term,
    columns_in,
    label,
    raised,
)
from slopewise.support import limits
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level
from slopewise.support.phrases import quoted

Terms = dict[frozenset[Factor], None]  # an ordered set


def parse(text: str, resolve: arithmetic.Resolve, others: Sequence[str] = ()) -> Formula:
    """`resolve` finds the column for a name, and `others` are the columns that `.` may stand for."""
    if not isinstance(text, str):
        raise SlopewiseError(
            f"The formula must be text such as 'y ~ x', not {type(text).__name__}. It comes first."
        )
    tokens = Tokens(text)
    if not any(token.kind == "~" for token in tokens.tokens):
        raise tokens.refusal("it needs a ~ between the response and the predictors, as in y ~ x")
    try:
        return _Parser(tokens, resolve, others).formula()
    except SlopewiseError as error:
        refusal = error
    # A slip in the form is said first, so that a name with spaces gets the advice that it needs.
    tokens.at = 0
    _Parser(tokens, str, ()).formula()
    raise refusal


@dataclass
class _Parser:
    tokens: Tokens
    resolve: arithmetic.Resolve
    others: Sequence[str]
    intercept: bool = True
    is_removing: bool = False  # within a bracket that follows a minus sign
    places: dict[Factor, int] = field(default_factory=dict)  # the order in which factors were typed
    offsets: list[Expression] = field(default_factory=list)

    def formula(self) -> Formula:
        response = arithmetic.expression(self.tokens, self.resolve, 0)
        if not columns_in(response):
            raise self.tokens.refusal("the response must name a column", 0)
        self.tokens.expect("~", "~")
        used = {column.name for column in columns_in(response)}
        self.others = [name for name in self.others if name not in used]
        terms = self.sum(0)
        absorbed: Terms = {}
        instrumented: Terms = {}
        instruments: Terms = {}
        if self.tokens.take("|"):
            self.others, intercept, offsets = (), self.intercept, len(self.offsets)
            absorbed = self.sum(0)
            if self.tokens.take("|"):
                instrumented = self.sum(0)
            elif self.tokens.next.kind == "~":
                absorbed, instrumented = instrumented, absorbed
            if instrumented:
                self.tokens.expect("~", "~ and the instruments")
                instruments = self.sum(0)
            if self.intercept != intercept or len(self.offsets) > offsets:
                raise self.tokens.refusal("an offset, - 1 or + 0 belongs before the first bar")
        self.tokens.expect("end", "+ or the end")
        if frozenset([response]) in terms:
            raise SlopewiseError(
                f"{quoted(label(response))} is on both sides of ~. Remove it from the right."
            )
        if not all(isinstance(factor, Column) for term in absorbed for factor in term):
            raise self.tokens.refusal(
                "only columns, or pairs such as region:year, can be absorbed after a bar"
            )
        return Formula(
            response,
            self.ordered(instrumented | terms),
            self.intercept,
            reduce(lambda a, b: Call("+", (a, b)), self.offsets) if self.offsets else None,
            tuple(tuple(column.name for column in columns_in(*term)) for term in self.ordered(absorbed)),
            self.ordered(instrumented),
            self.ordered(instruments),
        )

    def ordered(self, terms: Terms) -> tuple[Term, ...]:
        return tuple(tuple(sorted(term, key=self.places.__getitem__)) for term in sorted(terms, key=len))

    def sum(self, depth: int) -> Terms:
        arithmetic.check_depth(self.tokens, depth)
        terms: Terms = {}
        sign = self.tokens.take("+", "-")
        while True:
            adding = sign is None or sign.kind == "+"
            if number := self.tokens.take("number"):
                if number.text not in ("0", "1") or self.tokens.next.kind not in ("+", "-", ")", "|", "end"):
                    hint = (
                        "Write arithmetic inside I(), and put `backticks` around a name that starts with a "
                        "digit"
                    )
                    raise self.tokens.refusal(f"a number is not a term. {hint}", number.place)
                self.intercept = (adding != self.is_removing) == (number.text == "1")
            elif adding and not depth and self.tokens.calls() and self.tokens.next.text == "offset":
                self.tokens.take("name")
                self.tokens.take("(")
                self.offsets.append(arithmetic.expression(self.tokens, self.resolve, 1))
                self.tokens.expect(")", "a closing bracket")
            elif adding:
                terms.update(self.product(depth))
                self.check_count(len(terms) - len(self.others))
            else:
                self.is_removing ^= True
                for term in self.product(depth):
                    terms.pop(term, None)
                self.is_removing ^= True
            if (sign := self.tokens.take("+", "-")) is None:
                return terms

    def product(self, depth: int) -> Terms:
        if name := self.tokens.take_lone_name():  # as most terms of a long formula are
            return self.single(Column(self.resolve(name), name))
        terms = self.interaction(depth)
        while self.tokens.take("*"):
            right = self.interaction(depth)
            terms = terms | right | self.crossed(terms, right)
        if self.tokens.next.kind == "/":
            raise self.tokens.refusal("to divide, write I(a / b); to nest b in a, write a + a:b")
        return terms

    def interaction(self, depth: int) -> Terms:
        terms = self.power(depth)
        while self.tokens.take(":"):
            terms = self.crossed(terms, self.power(depth))
        return terms

    def power(self, depth: int) -> Terms:
        is_group = self.tokens.next.kind == "."
        terms = self.atom(depth)
        if (caret := self.tokens.take("^")) is None:
            return terms
        exponent = arithmetic.expression(self.tokens, self.resolve, depth + 1, NEGATION_BINDING)
        if len(terms) == 1 and not is_group:
            factor, *more = next(iter(terms))
            if more or isinstance(factor, Category):
                raise self.tokens.refusal("only a number can be raised to a power", caret.place)
            return self.single(raised(factor, exponent))
        crossed = terms
        for _ in range(self.degree(exponent, caret.place) - 1):
            if len(wider := crossed | self.crossed(terms, crossed)) == len(crossed):
                break
            crossed = wider
        return crossed

    def atom(self, depth: int) -> Terms:
        tokens = self.tokens
        if tokens.take("("):
            terms = self.sum(depth + 1)
            tokens.expect(")", "a closing bracket")
            return terms
        if tokens.take("."):
            return {term: None for name in self.others for term in self.single(Column(name, name))}
        if tokens.calls() and tokens.next.text in ("C", "poly"):
            name = tokens.expect("name", "a function").text
            tokens.take("(")
            values = arithmetic.expression(tokens, self.resolve, depth + 1, 0)
            terms = self.category(values) if name == "C" else self.polynomial(values)
            tokens.expect(")", "a closing bracket")
            return terms
        if tokens.next.kind not in ("name", "backticked"):
            raise tokens.refusal("expected a column or a function here")
        is_number = tokens.calls() and tokens.next.text == "I"
        values = arithmetic.operand(tokens, self.resolve, depth)
        return self.single(
            Category(values, asked=False) if named_levels(values) and not is_number else values
        )

    def category(self, values: Expression) -> Terms:
        tokens = self.tokens
        base: Level | None = None
        if tokens.take(","):
            if tokens.next.text != "base":
                raise tokens.refusal('expected base= here, as in C(x, base="b")')
            tokens.take("name")
            tokens.expect("=", "=")
            sign = -1 if tokens.take("-") else 1
            number = tokens.take("number")
            base = sign * float(number.text) if number else tokens.expect("text", "a level in quotes").text
        return self.single(Category(values, base))

    def polynomial(self, values: Expression) -> Terms:
        self.tokens.expect(",", "a comma and the degree, as in poly(x, 3),")
        number = self.tokens.expect("number", "the degree")
        degree = self.degree(Number(float(number.text)), number.place)
        return {
            term: None for power in range(degree) for term in self.single(raised(values, Number(power + 1.0)))
        }

    def degree(self, exponent: Expression, place: int) -> int:
        if not (
            isinstance(exponent, Number)
            and exponent.value.is_integer()
            and 1 <= exponent.value <= limits.POWER
        ):
            raise self.tokens.refusal(f"the degree must be a whole number from 1 to {limits.POWER}", place)
        return int(exponent.value)

    def single(self, factor: Factor) -> Terms:
        if not (isinstance(factor, Column) or columns_in(factor)):
            raise self.tokens.refusal("the term before this names no column")
        self.places.setdefault(factor, len(self.places))
        return {frozenset([factor]): None}

    def crossed(self, left: Terms, right: Terms) -> Terms:
        terms: Terms = {}
        for a in left:
            terms.update({a | b: None for b in right})
            self.check_count(len(terms))
        return terms

    def check_count(self, terms: int) -> None:
        if terms > limits.DESIGN_COLUMNS:
            raise self.tokens.refusal(
                f"it expands to more than {limits.DESIGN_COLUMNS:,} terms. Cross fewer columns"
            )
