"""Every public name. The command line loads this only once it can answer Ctrl-C."""

from slopewise.api.fits import fit, fit_targets, fit_xy, load
from slopewise.api.several import compare, fit_by, fit_groups, fit_many, fit_rolling, fit_windows
from slopewise.api.tables import describe, quote_name, read, write
from slopewise.api.targets import Fits
from slopewise.api.validation import cross_validate, fit_and_score
from slopewise.model.scoring import Score
from slopewise.model.verdict import Check
from slopewise.options import FitOptions, ReadOptions
from slopewise.present.answer import Answer
from slopewise.present.description import Description
from slopewise.present.divergence import DivergenceError
from slopewise.present.group_fits import GroupFits
from slopewise.present.text.comparison import Comparison
from slopewise.present.text.screens import Explanation
from slopewise.result import Fit
from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError, SlopewiseWarning
from slopewise.support.notes import Note
from slopewise.table.source import Source

__all__ = [
    "Advice",
    "Answer",
    "Check",
    "Comparison",
    "Description",
    "DivergenceError",
    "Explanation",
    "Fit",
    "FitOptions",
    "Fits",
    "GroupFits",
    "Note",
    "ReadOptions",
    "Score",
    "SlopewiseError",
    "SlopewiseWarning",
    "Source",
    "compare",
    "cross_validate",
    "describe",
    "fit",
    "fit_and_score",
    "fit_by",
    "fit_groups",
    "fit_many",
    "fit_rolling",
    "fit_targets",
    "fit_windows",
    "fit_xy",
    "load",
    "quote_name",
    "read",
    "write",
]
