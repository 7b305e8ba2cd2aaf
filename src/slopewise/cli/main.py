"""Dispatch a command, and turn every way of stopping into one message and an exit status."""

import gc
import io
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Literal

from cyclopts import App, CycloptsError, Parameter

import slopewise
from slopewise.cli import commands, fit
from slopewise.cli.arguments import Modelling, Reading
from slopewise.cli.words import UnknownFlag
from slopewise.support.errors import SlopewiseError, SlopewiseWarning
from slopewise.support.phrases import did_you_mean, printable, quoted

REFUSED, INTERRUPTED = 2, 130
OPTIONS = [field.name for group in (Modelling, Reading) for field in fields(group)]
FLAGS = [
    "--" + name.replace("_", "-") for name in (*OPTIONS, *[field.name for field in fields(fit.Wishes)], "to")
]

app = App(
    name="slopewise",
    version=slopewise.__version__,
    help="Linear regression, from the file as it was saved.\n\n"
    'Example: slopewise fit houses.csv "price ~ area" --plot fit.png',
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
)
COMMANDS: list[Callable[..., None]] = [
    fit.fit,
    commands.predict,
    commands.explain,
    commands.show,
    commands.describe,
    commands.compare,
    commands.export,
]
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)


@app.command(sort_key=99)
def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that completes commands and flags.

    Example: source <(slopewise completion bash)

    Parameters
    ----------
    shell
        The shell to write it for.
    """
    print(app.generate_completion(shell=shell))


def run(arguments: Sequence[str]) -> int:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SlopewiseWarning)  # they are printed as notes
            app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except SlopewiseError as error:
        return _refuse(str(error) + _as_flags(str(error)))
    except UnknownFlag as error:
        nearest = did_you_mean(str(error), [flag for flag in FLAGS if flag != str(error)])
        return _refuse(f"This command has no option {quoted(error)}.{nearest} See --help.")
    except CycloptsError as error:
        return _refuse(f"{error} See --help.")
    except MemoryError:
        return _refuse("There is not enough memory for this. Use fewer columns or levels.")
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has all that it wants. Python would complain as it closed standard output.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _refuse(f"Cannot go on: {error.strerror or error}.")
    return 0


def _refuse(message: str) -> int:
    print("slopewise: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    return REFUSED


def _as_flags(message: str) -> str:
    """Messages spell options as Python does. This adds the command line's spelling."""
    names = re.findall(
        r"\b(\w+)=|\b(\w+_\w+)\b|\bname it in (blanks)|\bgive (separator)|\bwith (absorb)", message
    )
    flags = dict.fromkeys(
        "--" + name.replace("_", "-") for found in names for name in found if name in OPTIONS
    )
    return f" (On the command line: {', '.join(flags)}.)" if flags and "\n" not in message else ""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared away
    gc.freeze()  # what was imported lives to the end, so the collector need never visit it
    sys.exit(run(sys.argv[1:]))
