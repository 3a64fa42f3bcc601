"""The list of commands, and what happens round each of them."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Annotated, Any

import typer

from .. import __version__
from ._demo import demo
from ._enroll import calibrate, enroll, forget
from ._evaluate import evaluate
from ._identify import identify, verify
from ._info import info
from ._output import ExitCode, report_error, tell
from ._segment import segment
from ._tune import tune

COMMANDS: tuple[Callable[..., None], ...] = (
    demo,
    enroll,
    identify,
    verify,
    segment,
    forget,
    info,
    calibrate,
    evaluate,
    tune,
)


def _show_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
    from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

    # No option acts on these, and a search provokes them on purpose.
    if not isinstance(message, ConvergenceWarning | FitFailedWarning):
        tell(f"Warning: {message}")


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Turn warnings and a user's mistakes into lines on stderr."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                try:
                    command(**arguments)
                finally:
                    sys.stdout.flush()
        except BrokenPipeError:
            # The reader has seen enough. Python flushes once more when it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(ExitCode.BROKEN_PIPE) from None
        except (ValueError, OSError, ImportError, MemoryError) as error:
            if os.environ.get("PBSOM_TRACEBACK"):
                raise
            report_error(error)
            raise typer.Exit(ExitCode.ERROR) from None

    return run


def _print_version(asked: bool) -> None:
    if asked:
        print(f"pbsom {__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """Tell who is speaking in recordings.

    Start with 'pbsom demo'. Then put each person's recordings in a folder with their
    name, inside a folder such as voices, and run 'pbsom enroll voices.pbsom voices'
    and 'pbsom identify voices.pbsom call.m4a'.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command with `arguments`, or with those of the process, and exit."""
    if arguments is None:
        # Searching the libraries' many objects for garbage took a third of a short run.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app = typer.Typer(
        callback=_overview,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Boxed help takes longer to import than all the rest.
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog="Exit codes: 0 done, 1 'verify' said no, 2 error, 3 some files failed.",
    )
    for command in COMMANDS:
        app.command()(_guarded(command))
    app(arguments, prog_name="pbsom")
