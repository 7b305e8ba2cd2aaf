"""Compile the loops now, if they are not compiled yet: `python -m slopewise.linalg.kernels.build`."""

import os
import sys
from contextlib import suppress

from slopewise.linalg.kernels import background, cache, library, target


def main() -> None:
    if cache.read() is None:
        cache.make_folder()
        # Numba reads its settings when imported, and those meant for other code must not reach ours.
        settings = {"NUMBA_CPU_NAME": target.current().cpu, "NUMBA_CPU_FEATURES": "", "NUMBA_OPT": "0"}
        settings["SLOPEWISE_CACHE_DIR"] = str(cache.path().parent)
        for name in [name for name in os.environ if name.startswith("NUMBA_")]:
            del os.environ[name]
        os.environ.update(settings)
        from slopewise.linalg.kernels import compiler

        compiled = compiler.compile_loops()
        library.link(compiled)  # code that cannot be linked ends this process, and never a fit's
        cache.write(compiled)
        if cache.read() is None:
            raise OSError(f"{cache.path().parent} cannot keep a file private to its owner")
    with suppress(OSError):  # there may be none, and Windows keeps a file that is open
        background.log_path().unlink()
    print(cache.path())


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"Cannot build the compiled loops: {error}. SLOPEWISE_CACHE_DIR names their folder.")
    except ImportError as error:
        sys.exit(f"Cannot build the compiled loops without a working Numba: {error}.")
