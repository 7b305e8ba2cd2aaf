"""The commands, as one program."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Literal

from cyclopts import App, CycloptsError, Parameter

import slopewise
from slopewise.cli import ask, commands, fit, forecast
from slopewise.cli.results import print_notes
from slopewise.cli.words import UnknownFlag
from slopewise.options import FIT_OPTIONS, READ_OPTIONS
from slopewise.support.advice import Advice, worded_as
from slopewise.support.errors import FontWarning, SlopewiseError, SlopewiseWarning
from slopewise.support.phrases import did_you_mean, flag, printable, quoted

_OWN_OPTIONS = [field.name for each in (fit.Wishes, fit.Splitting, ask.Asking) for field in fields(each)]
FLAGS = [flag(name) for name in (*FIT_OPTIONS, *READ_OPTIONS, *_OWN_OPTIONS, "to", "total")]

app = App(
    name="slopewise",
    version=slopewise.__version__,
    help="Linear regression, from the file as it was saved.\n\n"
    'Example: slopewise fit houses.csv "price ~ area" --plot fit.png',
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
COMMANDS: list[Callable[..., None]] = [
    fit.fit,
    commands.predict,
    forecast.forecast,
    commands.explain,
    ask.ask,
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


def dispatch(arguments: Sequence[str]) -> str:
    """Run a command, with all advice worded as flags. Gives the reason if it is refused."""
    with worded_as(Advice.as_flag), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", SlopewiseWarning)  # they are printed as notes
        warnings.simplefilter("always", FontWarning)
        try:
            app(arguments, exit_on_error=False, print_error=False)
        except SlopewiseError as error:
            reason = str(error)
        except UnknownFlag as error:
            nearest = did_you_mean(str(error), [each for each in FLAGS if each != str(error)])
            reason = f"This command has no option {quoted(error)}.{nearest} See --help."
        except CycloptsError as error:
            reason = f"{error} See --help."
        else:
            reason = ""
    print_notes({each.category: str(each.message) for each in caught}.values())
    return "\n".join(map(printable, reason.split("\n")))
