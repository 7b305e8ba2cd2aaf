"""Linear regression that is right, fast, and does the whole job.

>>> import slopewise as sw
>>> fit = sw.fit("y ~ x", {"x": [1, 2, 3], "y": [3, 5, 7]})
>>> fit.predict({"x": [10]})
array([21.])
"""

__version__ = "0.1.0"

TYPE_CHECKING = False  # type checkers know this name, and importing typing for it is slow
if TYPE_CHECKING:
    from slopewise.public import *  # noqa: F403
else:
    # NumPy and Polars load on first use, so the command line can answer Ctrl-C and --help before then.
    del TYPE_CHECKING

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
