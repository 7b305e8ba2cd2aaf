"""How many clusters inform each term. Where few do, its clustered error is too small, however many there are.

A cluster's partial leverage is its share of the term's variance, were the errors independent. The effective
number of clusters is one over the sum of their squares (Carter, Schnepel and Steigerwald, 2017).
"""

from collections.abc import Callable, Iterator

import numpy as np

from slopewise.linalg.extended import as_extended
from slopewise.linalg.rows import Rows
from slopewise.linalg.totals import Totals, appended, together
from slopewise.model.estimates import standard_errors
from slopewise.model.model import Model
from slopewise.solvers.protocol import Inference, Problem
from slopewise.support.arrays import Array
from slopewise.support.notes import Note
from slopewise.support.phrases import named, quoted

# An evenly spread number has about a third of the clusters, so the bar is lower where they are few.
FEW_INFORMING, SMALL_SHARE = 7, 0.2
MOST_JUDGED, MOST_CONFIRMED = 100, 16
LEEWAY = 1.5  # for what a sample shows


def notes_on_informing(model: Model, problem: Problem, inference: Inference) -> Iterator[Note]:
    """The sample settles it if it has every row. Otherwise only a term that it puts in doubt costs a pass."""
    training, formed, reported = model.training, model.predictor.whitener, model.reported.whitener
    if not (training and formed and reported and problem.sample and len(terms := _judged(model))):
        return
    lines = reported.high[terms].T
    bent = lines if inference.bread is None else inference.bread @ lines
    directions, variances = formed.high @ bent, np.vecdot(lines.T, bent.T)
    vocabularies = training.observations.reader.vocabularies
    sizes = [len(vocabularies[name]) for name in model.options.cluster]
    bars = np.minimum(FEW_INFORMING, SMALL_SHARE * np.array(sizes))[:, None]
    deferred = training.projection.deferred

    def leverages(chosen: Array | slice) -> Callable[[Rows], list[list[Totals]]]:
        along = directions[:, chosen] / np.sqrt(variances[chosen])
        effects = np.split(deferred.tables @ along, np.cumsum(deferred.sizes)[:-1]) if deferred else []

        def of(given: Rows) -> list[list[Totals]]:
            rows = inference.scores(given)
            pulls = rows.times(as_extended(along)).high
            pulls = pulls - sum(each[codes] for each, codes in zip(effects, rows.groups, strict=False))
            shares, ways = np.square(pulls.T) * rows.w, zip(rows.groups[-len(sizes) :], sizes, strict=True)
            return [[Totals.of_lines(shares, *way)] for way in ways]

        return of

    sample = problem.sample()
    if not sample.count:
        return
    counts, seen = _effective(leverages(slice(None))(sample), sizes)
    if sample.count < model.moments.count:
        is_missed = LEEWAY * seen * model.moments.count < sample.count
        doubtful = np.flatnonzero(is_missed | (counts < LEEWAY * bars).any(axis=0))[:MOST_CONFIRMED]
        if not len(doubtful):
            return
        found = problem.source.fold(leverages(doubtful), lambda a, b: list(map(appended, a, b, sizes)), True)
        terms, counts = terms[doubtful], _effective(found, sizes)[0]
    for name, size, own, few in zip(model.options.cluster, sizes, counts, counts < bars, strict=True):
        if few.any():
            yield _note([model.design.names[at] for at in terms[few]], own[few], name, size)


def _judged(model: Model) -> Array:
    """The slopes that have a standard error. A wide category is mostly a control, so it comes last."""
    blocks = sorted(model.design.blocks, key=lambda block: block.width)
    columns = np.array([at for block in blocks for at in block.columns], np.intp)
    return columns[standard_errors(model)[columns] > 0][:MOST_JUDGED]


def _effective(ways: list[list[Totals]], sizes: list[int]) -> tuple[Array, Array]:
    """The number of clusters for each way and term, and each term's share that lies in these rows."""
    leverages = [each.dense for each in map(together, ways, sizes)]
    seen = leverages[0].sum(axis=1)
    return np.array([seen**2 / np.maximum(np.vecdot(each, each), 1e-300) for each in leverages]), seen


def _note(terms: list[str], counts: Array, name: str, size: int) -> Note:
    fewest, most = round(counts.min()), round(counts.max())
    informing = f"only {most}" if fewest == most else f"only {fewest} to {most}"
    one = len(terms) == 1
    message = (
        f"In effect, {informing} of the {size:,} clusters of {quoted(name)} inform{'s' * (most == 1)} "
        f"{named(terms, 3)}, as when few units are treated. So {'its' if one else 'their'} clustered "
        f"{'error' if one else 'errors'} may be far too small: do not rely on "
        f"{'its p-value or interval' if one else 'their p-values or intervals'}."
    )
    return Note("few_informing_clusters", message, True)
