"""Linear regression that is right, fast, and does the whole job.

>>> import slopewise as sw
>>> fit = sw.fit("y ~ x", {"x": [1, 2, 3], "y": [3, 5, 7]})
>>> fit.predict({"x": [10]})
array([21.])
"""

from slopewise.api import compare, cross_validate, describe, fit, fit_by, fit_xy, load, read
from slopewise.model.model import Check
from slopewise.model.scoring import Score
from slopewise.present.text.comparison import Comparison
from slopewise.questions.explanation import Explanation
from slopewise.result import Description, Fit
from slopewise.support.errors import SlopewiseError, SlopewiseWarning
from slopewise.support.notes import Note

__version__ = "0.1.0"
__all__ = [
    "Check",
    "Comparison",
    "Description",
    "Explanation",
    "Fit",
    "Note",
    "Score",
    "SlopewiseError",
    "SlopewiseWarning",
    "compare",
    "cross_validate",
    "describe",
    "fit",
    "fit_by",
    "fit_xy",
    "load",
    "read",
]
