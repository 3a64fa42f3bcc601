"""Work on many recordings, of which some may be unusable."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeAlias, TypeVar

from .._runtime import progress_bar, thread_map
from ._inputs import Audio, AudioError, describe_audio
from ._jobs import useful_jobs

Result = TypeVar("Result")
ErrorHandler: TypeAlias = Callable[[int, Exception], object]

_WAITING = 256  # Most recordings whose results wait for the caller.


def is_fault_of(audio: Audio, error: Exception) -> bool:
    """Tell a recording's error from one that all would get, as for a lost encoder."""
    named = isinstance(error, OSError) and describe_audio(audio) in str(error)
    return named or isinstance(error, AudioError)


def map_recordings(
    function: Callable[[Any], Result],
    recordings: Sequence[Audio],
    *,
    on_error: ErrorHandler | None = None,
    n_jobs: int | None = None,
    progress: str | None = None,
) -> Iterator[tuple[int, Result]]:
    """Call a function with each recording, and yield the results as they come.

    Parameters
    ----------
    function : callable
        Takes one recording.
    recordings : sequence of audio
        In any form that `function` takes.
    on_error : callable, default=None
        Called with the index and the error of each unusable recording, which is then
        left out. With None the first is raised.
    n_jobs : int, default=None
        Threads; -1 for one on each core.
    progress : str, default=None
        The caption of a progress bar.

    Yields
    ------
    index : int
        The place of a recording, in rising order.
    result : object
        What `function` returned for it.
    """

    def attempt(audio: Audio) -> Result | Exception:
        try:
            return function(audio)
        except (AudioError, OSError) as error:
            if on_error is None or not is_fault_of(audio, error):
                raise
            return error

    n_jobs, total = useful_jobs(recordings, n_jobs), len(recordings)
    outcomes = chain.from_iterable(
        thread_map(attempt, recordings[start : start + _WAITING], n_jobs=n_jobs)
        for start in range(0, total, _WAITING)
    )
    with progress_bar(progress or "", total, visible=bool(progress)) as advance:
        for index, outcome in enumerate(outcomes):
            advance(1)
            if not isinstance(outcome, Exception):
                yield index, outcome
            elif on_error:
                on_error(index, outcome)
