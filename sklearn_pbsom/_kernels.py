"""How numba compiles and caches our kernels."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_COMPILED_CODE = re.compile(rb"^@kernel|^\s*(from|import) (numba|llvmlite)", re.M)
_NOTICE = "Compiling for this machine. That takes a few seconds, the first time only."

_digests: dict[str, str] = {}


@cache
def _source(module: str) -> bytes:
    with suppress(OSError, KeyError, AttributeError):  # A frozen program has none.
        return Path(sys.modules[module].__file__ or "").read_bytes()
    return b""


def _digest(module: str) -> str:
    """Hash what goes into a module's kernels: its source, callees and constants."""
    if module not in _digests:
        _digests[module] = ""  # Ends a cycle of imports.
        state = hashlib.sha256(_source(module))
        package = module.partition(".")[0] + "."
        for value in list(vars(sys.modules[module]).values()):
            link = "__name__" if isinstance(value, ModuleType) else "__module__"
            home = str(getattr(value, link, ""))
            parts = value if isinstance(value, tuple) else (value,)
            if all(isinstance(part, Number) for part in parts):
                state.update(repr(value).encode())
            elif isinstance(value, np.ndarray) and value.dtype != object:
                state.update(value.tobytes())
            elif home.startswith(package) and _COMPILED_CODE.search(_source(home)):
                state.update(_digest(home).encode())
        _digests[module] = state.hexdigest()[:12]
    return _digests[module]


@cache
def _announce_compilation() -> None:
    """Have the first of our kernels that misses the cache say so on a terminal."""
    from numba.core import event

    class Announcer(event.Listener):
        spoken = False

        def on_start(self, started: Any) -> None:
            if not self.spoken and started.data["dispatcher"].__module__ in _digests:
                self.spoken = True
                with suppress(AttributeError, OSError, ValueError):  # stderr is gone.
                    if sys.stderr.isatty():
                        print(_NOTICE, file=sys.stderr, flush=True)

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Announcer())


def _survive_failed_saves(dispatcher: Any) -> None:
    """Let a kernel run although its cache cannot be written, as on a full disk."""
    compile_and_save = dispatcher.compile

    def compile_anyway(signature: Any) -> Any:
        try:
            return compile_and_save(signature)
        except OSError:  # The code is in memory by now, and a second call finds it.
            return compile_and_save(signature)

    dispatcher.compile = compile_anyway


def kernel(*fastmath: str) -> Callable[[Function], Function]:
    """Compile a function with numba, free of the GIL, under these fast-math flags."""
    from numba import njit

    _announce_compilation()
    options: dict[str, Any] = {
        "nogil": True,
        "fastmath": set(fastmath),
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
    }

    def compile_lazily(function: Function) -> Function:
        # numba checks only the kernel's own file for changes, but names the cached
        # code after the function. The digest covers what comes from other files.
        function.__qualname__ += "_" + _digest(function.__module__)
        try:
            dispatcher = njit(cache=True, **options)(function)
        except RuntimeError:  # Nowhere to keep a cache: install and home are read-only.
            return cast(Function, njit(**options)(function))
        if dispatcher is not function:  # It is, under NUMBA_DISABLE_JIT.
            _survive_failed_saves(dispatcher)
        return cast(Function, dispatcher)

    return compile_lazily
