"""Threads, compiled kernels and progress bars, for every other package."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from ._kernels import kernel as kernel

Item = TypeVar("Item")
Result = TypeVar("Result")

# Items that a stream gives each worker between two yields. Fewer leave workers idle.
_ITEMS_PER_WORKER = 64


@cache
def _blas_libraries() -> Any:
    """Find the BLAS of NumPy and of SciPy, which scikit-learn has loaded by now."""
    return ThreadpoolController().select(user_api="blas")


class _SingleThreadedBlas(threading.local):
    """Hold BLAS at one thread, and restore the caller's count afterwards.

    Threaded BLAS is slower on our small products, and far slower on a busy machine.
    The limit is process-wide and only the thread that set it can lift it, so the
    first to come owns it, and nested or concurrent holders do nothing.
    """

    _ownership = threading.Lock()

    def __init__(self) -> None:
        self._exits: list[ExitStack] = []

    def __enter__(self) -> None:
        with ExitStack() as undo:
            if self._ownership.acquire(blocking=False):
                undo.callback(self._ownership.release)
                undo.enter_context(_blas_libraries().limit(limits=1))
            self._exits.append(undo.pop_all())

    def __exit__(self, *exception: object) -> None:
        self._exits.pop().close()


single_threaded_blas = _SingleThreadedBlas()


@contextmanager
def progress_bar(
    description: str, total: int | None, *, visible: bool
) -> Iterator[Callable[[int], None]]:
    """Draw a bar on stderr, and yield the function that advances it by some steps."""
    if not visible:
        yield lambda steps: None
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps: bar.advance(task, steps)


def _as_at_home(
    function: Callable[[Item], Result], item: Item, home: tuple[int, str]
) -> Result:
    """Call `function` in a worker as the process and directory of `home` would."""
    pid, directory = home
    # A worker outlives a change of directory, after which relative paths would differ.
    if directory and getattr(multiprocessing.parent_process(), "pid", None) == pid:
        os.chdir(directory)
    with single_threaded_blas:
        return function(item)


def _map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    n_jobs: int | None,
    advance: Callable[[int], None],
) -> list[Result]:
    results = []
    with single_threaded_blas:
        outcomes: Iterable[Result] = map(function, items)
        if _length(items) != 1 and effective_n_jobs(n_jobs) > 1:
            run = Parallel(n_jobs, prefer="threads", return_as="generator")
            job, home = delayed(_as_at_home), (os.getpid(), "")
            with suppress(OSError):  # The working directory may have been deleted.
                home = os.getpid(), os.getcwd()  # noqa: PTH109
            outcomes = run(job(function, item, home) for item in items)
        for outcome in outcomes:
            results.append(outcome)
            advance(1)
    return results


def _length(items: Iterable[Any]) -> int | None:
    return len(items) if isinstance(items, Sized) else None


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    n_jobs: int | None,
    progress: str | None = None,
) -> list[Result]:
    """Apply `function` to each item, in order, with BLAS at one thread.

    Work runs on threads unless `joblib.parallel_config` names another backend, so
    `function` has to be picklable, and may not count on sharing memory. `progress`
    is the caption of a progress bar.
    """
    with progress_bar(progress or "", _length(items), visible=bool(progress)) as step:
        return _map(function, items, n_jobs, step)


def parallel_stream(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    n_jobs: int | None,
    progress: str | None = None,
) -> Iterator[Result]:
    """Yield what `parallel_map` returns, holding only a few items and results.

    With one worker that is one item, and with several it is 64 for each.
    """
    # joblib's own generator runs ahead of a slow consumer without any bound.
    n_workers = effective_n_jobs(n_jobs)
    size = 1 if n_workers == 1 else _ITEMS_PER_WORKER * n_workers
    remaining = iter(items)
    with progress_bar(progress or "", _length(items), visible=bool(progress)) as step:
        while batch := list(islice(remaining, size)):
            yield from _map(function, batch, n_jobs, step)


def thread_map(
    function: Callable[[Item], Result], items: Sequence[Item], *, n_jobs: int | None
) -> Iterator[Result]:
    """Yield `function` of each item, in order, from threads of this process.

    For work that shares memory and is too short for joblib's 10 ms polling.
    """
    n_threads = 1 if len(items) < 2 else min(len(items), effective_n_jobs(n_jobs))
    with single_threaded_blas:
        if n_threads == 1:
            yield from map(function, items)
        else:
            with ThreadPoolExecutor(n_threads) as pool:
                yield from pool.map(function, items)
