"""Threads, compiled kernels and progress bars, for every other package."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar, cast

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(*fastmath: str) -> Callable[[Function], Function]:
    """Compile a function with numba, free of the GIL, under these fast-math flags."""
    from numba import njit

    options: dict[str, Any] = {
        "nogil": True,
        "fastmath": set(fastmath),
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
    }

    def compile_lazily(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, **options)(function))
        except RuntimeError:  # Nowhere to keep a cache: install and home are read-only.
            return cast(Function, njit(**options)(function))

    return compile_lazily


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


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    n_jobs: int | None,
    progress: str | None = None,
) -> list[Result]:
    """Apply `function` to each item, in order, with BLAS at one thread.

    Work runs on threads unless `joblib.parallel_config` names another backend, so
    `function` has to be picklable. `progress` is the caption of a progress bar.
    """
    total = len(items) if isinstance(items, Sized) else None
    results = []
    with (
        single_threaded_blas,
        progress_bar(progress or "", total, visible=bool(progress)) as advance,
    ):
        outcomes: Iterable[Result] = map(function, items)
        if total != 1 and effective_n_jobs(n_jobs) > 1:
            run = Parallel(n_jobs, prefer="threads", return_as="generator")
            outcomes = run(delayed(function)(item) for item in items)
        for outcome in outcomes:
            results.append(outcome)
            advance(1)
    return results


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
