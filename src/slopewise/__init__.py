"""Linear regression that is right, fast, and does the whole job.

>>> import slopewise as sw
>>> fit = sw.fit("y ~ x", {"x": [1, 2, 3], "y": [3, 5, 7]})
>>> fit.predict({"x": [10]})
array([21.])
"""

import os as _os
import sys as _sys

__version__ = "0.1.0"

_IS_THE_COMMAND = _os.path.basename("".join(getattr(_sys, "argv", [])[:1])) in (
    "slopewise",
    "slopewise.exe",
    "-m",
)

TYPE_CHECKING = False  # type checkers know this name, and importing typing for it is slow
if TYPE_CHECKING or not _IS_THE_COMMAND:
    from slopewise.linalg.kernels.choice import prepare as _prepare
    from slopewise.public import *  # noqa: F403
    from slopewise.public import __all__ as __all__

    _prepare()
else:
    # The command line loads NumPy and Polars itself, once it can answer Ctrl-C, and not at all for --help.

    def _loaded():
        import slopewise.public as public

        globals().update({name: getattr(public, name) for name in ("__all__", *public.__all__)})
        return globals()

    def __getattr__(name):
        if (name == "__all__" or not name.startswith("_")) and name in _loaded():
            return globals()[name]
        raise AttributeError(f"module 'slopewise' has no attribute {name!r}")

    def __dir__():
        return list(_loaded())
