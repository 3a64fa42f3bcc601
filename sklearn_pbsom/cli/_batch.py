"""Work on many recordings, of which some may be unusable."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import typer

from ._output import ExitCode, counted, report_error

Result = TypeVar("Result")


class Batch:
    """Report each unusable recording once, and go on with the others.

    Parameters
    ----------
    jobs : int or None
        Threads; None is one for each core.
    streaming : bool
        Whether results are printed as they come. On a terminal they then stand in
        for the progress bar.
    """

    def __init__(self, jobs: int | None, *, streaming: bool = False) -> None:
        self.n_jobs = jobs or -1
        self.shows_progress = sys.stderr.isatty() and not (
            streaming and sys.stdout.isatty()
        )
        self.failures: set[str] = set()
        self._any_answered = False

    def fail(self, error: Exception) -> None:
        """Report a recording."""
        if str(error) not in self.failures:
            self.failures.add(str(error))
            report_error(error)

    def files(self, paths: Sequence[str]) -> list[str]:
        """Return the paths, with each folder replaced by the audio in and below it."""
        from ..datasets import find_audio

        files: list[str] = []
        for path in paths:
            try:
                found = find_audio(path) if path and Path(path).is_dir() else [path]
            except OSError as error:
                self.fail(error)
                continue
            if not found:
                self.fail(ValueError(f"There is no audio in the folder {path!r}."))
            files += found
        return files

    def map(
        self, function: Callable[[Any], Result], clips: Sequence[Any], caption: str
    ) -> Iterator[tuple[int, Result]]:
        """Yield the index and the result of each usable clip, in order."""
        from .._runtime import progress_bar, thread_map
        from ..features import AudioError, useful_jobs

        def attempt(clip: Any) -> Result | Exception:
            try:
                return function(clip)
            except (AudioError, OSError) as error:
                return error

        visible = self.shows_progress and len(clips) > 1
        outcomes = thread_map(attempt, clips, n_jobs=useful_jobs(clips, self.n_jobs))
        with progress_bar(caption, len(clips), visible=visible) as advance:
            for index, outcome in enumerate(outcomes):
                advance(1)
                if isinstance(outcome, Exception):
                    self.fail(outcome)
                else:
                    self._any_answered = True
                    yield index, outcome

    def require_all(self) -> None:
        """Stop before a model is changed, if any recording was unusable."""
        if self.failures:
            raise ValueError(
                f"Nothing was saved, after {counted(len(self.failures), 'error')}. "
                "Give --skip-bad to go on with the other recordings."
            )

    def finish(self) -> None:
        """Exit with an error code if any recording was unusable."""
        if self.failures:
            some = self._any_answered
            raise typer.Exit(ExitCode.SOME_FAILED if some else ExitCode.ERROR)
