"""Residuals that may still hold a pattern, and the test of whether some further columns would explain it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from slopewise.checks.residuals import FEWEST_DEGREES_OF_FREEDOM, Residuals
from slopewise.checks.span import Span
from slopewise.model.distributions import f_tail
from slopewise.support.arrays import Array

SHARE_THAT_MATTERS = 0.02  # of the residual variance
MOST_CORRELATION = 0.9  # beyond it, smooth residuals are a shape and not autocorrelation


@dataclass(frozen=True, slots=True, eq=False)
class Pattern:
    """What some terms would take out of the residuals."""

    words: str  # completes "The residuals …"
    terms: tuple[str, ...]  # as they are typed
    directions: Array  # orthonormal
    size: float  # its degrees of freedom
    f: float
    p: float  # as if nothing else had been tried
    gain: float  # the squared error that it removes
    tries: float = 1.0  # how many like it were searched, for Bonferroni's bound
    intricacy: float = 0.0  # as a number of further parameters, when choosing between fixes
    replaces: str = ""  # a term that it makes needless


@dataclass(frozen=True, eq=False)
class Leftover:
    residuals: Residuals
    span: Span
    errors: Array
    df: float

    @staticmethod
    def of(residuals: Residuals, errors: Array) -> "Leftover":
        return Leftover(residuals, residuals.span, residuals.span.beyond(errors), residuals.df)

    @cached_property
    def rss(self) -> float:
        return float(self.errors @ self.errors)

    def directions(self, columns: Array) -> Array:
        return self.span.new_directions(np.atleast_2d(columns * self.residuals.roots))

    def gain(self, directions: Array) -> float:
        return float(np.square(directions @ self.errors).sum())

    def rests_on_lone_rows(self, directions: Array) -> bool:
        """Whether most of the gain is from rows that would get a term to themselves, as a rare cell does."""
        free, taken = self.residuals.free, np.square(directions).sum(axis=0)
        alone = (taken > 0.9 * free) & (free > 1e-3)
        return bool((self.errors[alone] ** 2 / free[alone]).sum() > self.gain(directions) / 2)

    def could_matter(self, gain: float) -> bool:
        """Whether a rough figure is worth making exact."""
        return gain > SHARE_THAT_MATTERS / 4 * self.rss

    def matters(self, pattern: Pattern) -> bool:
        by_chance = (pattern.size - 1) * (self.rss - pattern.gain) / (self.df - pattern.size)
        return pattern.gain - by_chance >= SHARE_THAT_MATTERS * self.rss

    def cost(self, pattern: Pattern) -> float:
        """An information criterion, by which each parameter must both be clear and matter."""
        price = max(6 / self.df, SHARE_THAT_MATTERS / 2)
        left = max(1 - pattern.gain / self.rss, 1e-12)
        return math.log(left) + price * (pattern.size + pattern.intricacy)

    def without(self, pattern: Pattern) -> "Leftover":
        errors = self.errors - (pattern.directions @ self.errors) @ pattern.directions
        return replace(
            self, span=self.span.extended(pattern.directions), errors=errors, df=self.df - pattern.size
        )

    def tested(
        self,
        words: str,
        terms: tuple[str, ...],
        directions: Array,
        tries: float = 1.0,
        intricacy: float = 0.0,
    ) -> list[Pattern]:
        """The F test for adding the directions; nothing if there are none, or too few rows for them."""
        size, along = len(directions), directions @ self.errors
        if not size or self.df - size < FEWEST_DEGREES_OF_FREEDOM - 1:
            return []
        gain = float(along @ along)
        variances = max(self.rss - gain, 1e-30 * self.rss) / (self.df - size) * np.ones(size)
        if self.could_matter(gain):
            variances = self._cautious(directions, self.errors - along @ directions, variances)
        f = float(np.mean(along**2 / variances))
        return [
            Pattern(
                words, terms, directions, size, f, f_tail(f, size, self.df - size), gain, tries, intricacy
            )
        ]

    def _cautious(self, directions: Array, left: Array, plain: Array) -> Array:
        """The largest of several variances, lest a far row, a fan or shared errors pass for a bend."""
        free, squares = self.residuals.free, directions * directions
        robust = squares @ (free * np.square(left / np.maximum(free - squares.sum(axis=0), 1e-3)))
        # Smooth columns soak up a correlation of neighbours, so it is raised by as much as they may have.
        smoothness, correlation = _lagged(directions), float(_lagged(left) / (left @ left or 1.0))
        soaked = (smoothness.sum() + _lagged(self.span.basis).sum()) / self.df
        correlation += soaked * (1 + 4 * max(correlation, 0.0))
        lag_one = np.clip(correlation, 0.0, MOST_CORRELATION) * smoothness
        clustered = [
            [np.square(np.bincount(codes, each * left)).sum() for each in directions]
            for codes in self.residuals.clusters
        ]
        return np.asarray(np.max([plain, robust, plain * (1 + lag_one) / (1 - lag_one), *clustered], axis=0))


def _lagged(columns: Array) -> Array:
    """The sum of each column's products with itself one row later."""
    return np.asarray(np.vecdot(columns[..., 1:], columns[..., :-1]))
