"""The leading steps of a pipeline, fitted once a fold for each of their settings."""

import pickle
import time
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline

from .._pipelines import is_skipped
from ._dimensions import identity_of
from ._front_end import Precomputed
from ._space import Candidate, Space

_LEAST_GAIN = 3  # A stem is kept if it takes this many times as long to fit as to copy.


@dataclass
class Stems:
    """What one fit gets from the store, and what it brings back.

    A stem is the first steps' output, pickled: no later step can change it in place,
    its size is known, and it travels to any worker.
    """

    with_steps: bool  # Whether scoring needs the fitted steps, or only their output.
    n_known: int = 0  # Steps that `known` covers.
    known: bytes = b""
    new: dict[int, bytes] = field(default_factory=dict)

    def fit(
        self, model: Pipeline, X: Any, y: Any, X_test: Any, params: Mapping[str, Any]
    ) -> tuple[Pipeline, Any]:
        """Fit a pipeline, and return the part of it that scores, with its input."""
        # With the steps at hand, the scorer transforms the test samples itself.
        held_out = None if self.with_steps else X_test
        if self.n_known:
            steps, X, held_out = pickle.loads(self.known)
            model.steps = [*steps, *model.steps[len(steps) :]]
        scoring_from = 0 if self.with_steps else self.n_known
        start, is_keeping = time.perf_counter(), True
        for count in range(self.n_known + 1, len(model)):
            step = model.steps[count - 1][1]
            if is_skipped(step):
                continue
            has_both = hasattr(step, "fit_transform")
            X = step.fit_transform(X, y) if has_both else step.fit(X, y).transform(X)
            if isinstance(X, np.ndarray) and not X.flags.forc:
                X = X.copy("K")  # As a kept copy is laid out, for the same rounding.
            if is_keeping and not self.with_steps:
                try:
                    held_out, scoring_from = step.transform(held_out), count
                except Exception:  # It comes again, and is reported, in scoring.
                    is_keeping = False
            steps = model.steps[:count] if self.with_steps else []
            if is_keeping and self._keep(count, (steps, X, held_out), start):
                start = time.perf_counter()
        model[-1:].fit(X, y, **params)
        return (model, X_test) if self.with_steps else (model[scoring_from:], held_out)

    def _keep(self, count: int, stem: tuple[Any, Any, Any], start: float) -> bool:
        fitted = time.perf_counter()
        if getattr(stem[1], "nbytes", 0) > _room():
            return False
        try:
            packed = pickle.dumps(stem, protocol=5)
        except Exception:  # Such as a lambda: these steps are then fitted each time.
            return False
        if fitted - start >= _LEAST_GAIN * (time.perf_counter() - fitted):
            self.new[count] = packed
        return count in self.new


def _room() -> float:
    """Return the bytes that stems may take: scikit-learn's `working_memory`."""
    return float(get_config()["working_memory"]) * 2**20


def leading_parameters(estimator: Any, space: Space) -> set[str]:
    """Name the searched parameters that stems depend on, unless that is all of them."""
    if type(estimator) is not Pipeline:
        return set()
    *leading, (last, _) = estimator.steps
    costly = {name for name, step in leading if not isinstance(step, Precomputed)}
    owners = {name: name.split("__")[0] for name in space.names()}
    has_tail = last in owners.values()
    return {name for name, owner in owners.items() if has_tail and owner in costly}


class StemStore:
    """Holds the stems that were used last, by fold and by the settings in them."""

    def __init__(self, pipeline: Pipeline, *, with_steps: bool) -> None:
        self._names = [name for name, _ in pipeline.steps]
        self._with_steps = with_steps
        self._stems: OrderedDict[object, bytes] = OrderedDict()
        self._n_bytes = 0

    @staticmethod
    def suits(estimator: Any, fit_params: Mapping[str, Any]) -> bool:
        """Tell whether fitting step by step is all that the estimator would do."""
        return (
            type(estimator) is Pipeline
            and len(estimator) > 1
            and estimator.memory is None
            and not estimator.verbose
            and all(k.startswith(f"{estimator.steps[-1][0]}__") for k in fit_params)
        )

    def offer(self, candidate: Candidate, fold: int) -> Stems | None:
        """Return the longest stem of a fit; None if the pipeline itself is searched."""
        if any(name.split("__")[0] not in self._names for name in candidate):
            return None
        for count in range(len(self._names) - 1, 0, -1):
            if (key := self._key(candidate, fold, count)) in self._stems:
                self._stems.move_to_end(key)
                return Stems(self._with_steps, count, self._stems[key])
        return Stems(self._with_steps)

    def take(self, candidate: Candidate, fold: int, new: dict[int, bytes]) -> None:
        """Store the stems that a fit brought back."""
        for count, stem in new.items():
            if (key := self._key(candidate, fold, count)) not in self._stems:
                self._stems[key] = stem
                self._n_bytes += len(stem)
        while self._n_bytes > _room():
            self._n_bytes -= len(self._stems.popitem(last=False)[1])

    def _key(self, candidate: Candidate, fold: int, count: int) -> object:
        names = self._names[:count]
        settings = {k: v for k, v in candidate.items() if k.split("__")[0] in names}
        return fold, count, identity_of(settings)
