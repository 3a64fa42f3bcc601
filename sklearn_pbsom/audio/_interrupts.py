"""Ctrl-C, brought safely through FFmpeg.

Python handles a signal at the next line that it runs, which is often the start of a
`read` that FFmpeg has called. PyAV passes on an `Exception` from there, but prints and
drops a `KeyboardInterrupt` or a `SystemExit`, so these travel inside one.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any


class Carried(Exception):
    """Stands in for its cause, which is not an `Exception`."""


def _carry(handler: Callable[..., Any], *arguments: Any) -> None:
    try:
        handler(*arguments)
    except (KeyboardInterrupt, SystemExit) as stop:
        raise Carried from stop


@contextmanager
def interruptible() -> Iterator[None]:
    """Let interrupts out of the calls to PyAV in this block, which may not yield."""
    replaced = {}
    try:
        try:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    if callable(handler := signal.getsignal(number)):
                        replaced[number] = handler
                        signal.signal(number, partial(_carry, handler))
            yield
        finally:
            for number, handler in replaced.items():
                signal.signal(number, handler)
    except Carried as carried:
        raise carried.__cause__ or KeyboardInterrupt() from None
