"""The list of commands, and what happens round each of them."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer

from .. import __version__
from ._archive import find, group
from ._demo import demo
from ._edit import calibrate, forget, merge, rename
from ._enroll import enroll
from ._evaluate import evaluate
from ._identify import identify, listen, verify
from ._info import info
from ._output import ExitCode, StdoutError, report_error, tell
from ._research import compare, embed, score
from ._segment import diarize, segment
from ._tune import tune

COMMANDS: tuple[Callable[..., None], ...] = (
    *(demo, enroll, identify, verify, listen),
    *(segment, diarize, find, group),
    *(info, forget, rename, merge, calibrate),
    *(evaluate, tune, compare, embed, score),
)
# These print only after they have saved, and an error code would deny that they did.
_SAVING = (enroll, forget, rename, merge, calibrate, tune)


def _show_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
    from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

    # No option acts on these, and a search provokes them on purpose.
    if not isinstance(message, ConvergenceWarning | FitFailedWarning):
        tell(f"Warning: {message}")


def _without_stdout(cause: Any, saved: bool = False) -> int:
    """Say that stdout is closed or full, and return the exit code."""
    with suppress(OSError):  # Python flushes once more when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if isinstance(cause, BrokenPipeError):  # The reader has seen enough.
        return ExitCode.BROKEN_PIPE
    lead = "Warning: The model is saved, but the" if saved else "Error: The"
    tell(f"{lead} result cannot be printed to stdout: {cause.strerror}.")
    return 0 if saved else ExitCode.ERROR


def _import_sklearn_without_pandas() -> None:
    """Save a tenth of a short run: scikit-learn loads pandas if it can, for nothing."""
    if "pandas" not in sys.modules:
        sys.modules["pandas"] = None  # type: ignore[assignment]
        try:
            import_module("sklearn")
        finally:
            del sys.modules["pandas"]


def _guarded(command: Callable[..., None], own_process: bool) -> Callable[..., None]:
    """Turn warnings and a user's mistakes into lines on stderr."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        if own_process:
            _import_sklearn_without_pandas()
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                command(**arguments)
        except StdoutError as error:
            saved = command in _SAVING or bool(arguments.get("namings"))
            code = _without_stdout(error.__cause__, saved)
            raise typer.Exit(code) from None
        except (ValueError, OSError, ImportError, MemoryError) as error:
            if os.environ.get("PBSOM_TRACEBACK"):
                raise
            report_error(error)
            raise typer.Exit(ExitCode.ERROR) from None

    return run


def _replace_closed_streams() -> None:
    """Make a closed stdin empty, a closed stdout fail, and a closed stderr silent."""
    for name, mode, flags in (
        ("stdin", "r", os.O_RDONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_WRONLY),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"pbsom {__version__}", flush=True)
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
    and 'pbsom identify voices.pbsom call.m4a'. With nobody enrolled, run 'pbsom diarize
    meeting.m4a'.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command with `arguments`, or with those of the process, and exit."""
    if arguments is None:
        # Searching the libraries' many objects for garbage took a third of a short run.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
    _replace_closed_streams()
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
    # Setting up all commands takes longer than answering for a clip.
    first = (sys.argv[1:] if arguments is None else list(arguments))[:1]
    for command in [one for one in COMMANDS if [one.__name__] == first] or COMMANDS:
        app.command()(_guarded(command, own_process=arguments is None))
    try:
        app(arguments, prog_name="pbsom")
    except OSError as error:
        if os.environ.get("PBSOM_TRACEBACK"):
            raise
        sys.exit(_without_stdout(error))  # Only the help and the version come here.
