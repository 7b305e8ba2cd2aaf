"""Estimators for scikit-learn's pipelines and searches. They need the `sklearn` extra."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "slopewise.sklearn needs scikit-learn. Run `pip install scikit-learn`, "
        'or install slopewise with its extra: `pip install ".[sklearn]"`.',
        name="sklearn",
    )

from slopewise.sklearn.classifier import BinaryClassifier
from slopewise.sklearn.regressor import LinearRegression

__all__ = ["BinaryClassifier", "LinearRegression"]
