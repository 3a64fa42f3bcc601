"""The tree of tasks that scikit-learn's callbacks watch, from its version 1.9."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import sklearn
from sklearn.base import BaseEstimator

from .._pipelines import steps_of

Method = TypeVar("Method", bound=Callable[..., Any])


def with_callbacks(fit: Method) -> Method:
    """Tear the callbacks down after `fit`, where scikit-learn has them."""
    return sklearn.callback.with_callbacks(fit) if hasattr(sklearn, "callback") else fit


@dataclass(frozen=True)
class Task:
    """A task of a search. Where no callback watches, it is empty and does nothing."""

    search: BaseEstimator | None = None
    context: Any = None

    @classmethod
    def root(cls, search: Any, n_subtasks: int) -> "Task":
        """Set the callbacks up, and return the task of the whole `fit`."""
        steps = [step for _, step in steps_of(search.estimator)]
        if not any(
            getattr(watched, "_skl_callbacks", None)
            for watched in (search, search.estimator, *steps)
        ):
            return cls()
        return cls(search, search._init_callback_context(max_subtasks=n_subtasks))

    def child(self, name: str, n_subtasks: int | None = 0) -> "Task":
        """Add a subtask, which has so many of its own; None for an unknown number."""
        if self.context is None:
            return self
        context = self.context.subcontext(task_name=name, max_subtasks=n_subtasks)
        return Task(self.search, context)

    @contextmanager
    def running(
        self, X: Any = None, y: Any = None, params: Mapping[str, Any] | None = None
    ) -> Iterator[None]:
        """Tell the callbacks when the block begins and ends."""
        if self.context is None:
            yield
            return
        weights = (params or {}).get("sample_weight")
        metadata = None if weights is None else {"sample_weight": weights}
        arguments = {"estimator": self.search, "X": X, "y": y, "metadata": metadata}
        self.context.call_on_fit_task_begin(**arguments)
        try:
            yield
        finally:
            self.context.call_on_fit_task_end(**arguments)

    @contextmanager
    def fitting(
        self, model: Any, X: Any, y: Any, params: Mapping[str, Any]
    ) -> Iterator[None]:
        """Run a block that fits `model`, and pass the callbacks on to that."""
        if self.context is None:
            yield
            return
        with self.context.propagate_callback_context(model), self.running(X, y, params):
            yield
