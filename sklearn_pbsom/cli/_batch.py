"""What a command does about the unusable ones among many recordings."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import typer

from .._text import counted
from ._output import ExitCode, report_error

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
    track : int or None
        The sound track to hear in each file.
    """

    def __init__(
        self, jobs: int | None, *, streaming: bool = False, track: int | None = None
    ) -> None:
        self.n_jobs, self.track = jobs or -1, track
        self.shows_progress = sys.stderr.isatty() and not (
            streaming and sys.stdout.isatty()
        )
        self.failures: set[str] = set()
        self.any_answered = False

    @property
    def work(self) -> dict[str, Any]:
        """The arguments for threads and progress bars."""
        return {"n_jobs": self.n_jobs, "verbose": self.shows_progress}

    def fail(self, *which_and_error: Any) -> None:
        """Report a recording. This is the `on_error` of any function."""
        if str(error := which_and_error[-1]) not in self.failures:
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

    def audio(self, file: Any) -> Any:
        """Return the chosen track of a file or a `Clip`."""
        from dataclasses import replace

        from ..audio import Clip

        if self.track is None:
            return file
        return replace(file if isinstance(file, Clip) else Clip(file), track=self.track)

    def map(
        self, function: Callable[[Any], Result], files: Sequence[str]
    ) -> Iterator[tuple[str, Result]]:
        """Yield each usable file with its result, in order."""
        from ..audio import map_recordings

        found = map_recordings(
            function,
            [self.audio(file) for file in files],
            on_error=self.fail,
            n_jobs=self.n_jobs,
            progress="Listening" if self.shows_progress and files[1:] else None,
        )
        return self.answered(files, found)

    def answered(
        self, files: Sequence[str], results: Iterable[tuple[int, Result]]
    ) -> Iterator[tuple[str, Result]]:
        """Put each file in place of its index."""
        for index, result in results:
            self.any_answered = True
            yield files[index], result

    @staticmethod
    def check_output(path: Path | None, force: bool) -> None:
        """Refuse to replace a file unasked, or to write into no folder."""
        if path and not path.parent.is_dir():
            raise ValueError(f"Cannot write {str(path)!r}: its folder does not exist.")
        if path and path.exists() and not force:
            raise ValueError(
                f"{str(path)!r} exists. Give another name, or --force to replace it."
            )

    def require_all(self, skip_bad: bool) -> None:
        """Stop before a model is saved, if any recording was unusable."""
        if self.failures and not skip_bad:
            raise ValueError(
                f"Nothing was saved, after {counted(len(self.failures), 'error')}. "
                "Give --skip-bad to go on with the other recordings."
            )

    def finish(self, answered: bool = False) -> None:
        """Exit with an error code if any recording was unusable."""
        if self.failures:
            some = answered or self.any_answered
            raise typer.Exit(ExitCode.SOME_FAILED if some else ExitCode.ERROR)
