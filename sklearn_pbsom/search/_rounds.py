"""The optimizer's rounds, one after another, until a rule ends them."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._runtime import single_threaded_blas
from ._dimensions import Floats, identity_of
from ._evaluation import Evaluator
from ._optimizer import FrogOptimizer
from ._space import Candidate

_ERROR_FLOOR = 1e-6  # Keeps the fitness of a faultless candidate finite, at 13.8.


def fitness(scores: Floats, scoring: Any, metric: str) -> Floats:
    """Apply equation 10 of Peng and Huang to mean scores."""
    scorer = scoring.get(metric) if isinstance(scoring, dict) else scoring
    name = scorer if isinstance(scorer, str) else metric
    # A scorer object shows its sign in public nowhere but in its repr.
    is_loss = name.startswith("neg_") or "greater_is_better=False" in repr(scorer)
    errors = -scores if is_loss else 1 - scores
    if np.any(errors < -_ERROR_FLOOR):
        return np.full_like(scores, np.nan)
    values: Floats = -np.log(np.maximum(errors, _ERROR_FLOOR))
    return values


@dataclass(frozen=True)
class StopRules:
    """The parameters of `SFLASearchCV` that end it."""

    n_iter: int
    max_time: float | None
    patience: int | None
    fitness_threshold: float | None
    scoring: Any

    def is_fit_enough(self, best_score: float, metric: str) -> bool:
        """Tell whether a score reaches the threshold of fitness."""
        if self.fitness_threshold is None:
            return False
        reached = fitness(np.array([best_score]), self.scoring, metric)[0]
        if np.isnan(reached):
            raise ValueError(
                f"fitness_threshold needs scores of at most 1, such as accuracy, but a "
                f"candidate scored {best_score:.4g}. Stop on patience instead."
            )
        return bool(reached >= self.fitness_threshold)


def run_rounds(
    optimizer: FrogOptimizer,
    evaluator: Evaluator,
    rules: StopRules,
    earlier: list[Candidate],
    tick: Callable[[int], None],
) -> str:
    """Evaluate rounds of candidates, and return the reason for stopping.

    The `earlier` candidates come again, from the journal. With the same seed the
    optimizer asks for just those, and then goes on as if it had never paused.
    """
    seconds = np.inf if rules.max_time is None else rules.max_time
    deadline, rows = time.perf_counter() + seconds, evaluator.rows
    n_iter = max(rules.n_iter, len(earlier))
    best, n_stale = -np.inf, 0
    for round_index in range(n_iter):
        with single_threaded_blas:
            candidates = optimizer.ask()
        if not _repeats(candidates, due := earlier[len(rows) :]):
            optimizer._admit(due)
            candidates = optimizer.ask()
        if not candidates:
            return "exhausted"
        candidates = candidates[: n_iter - len(rows)]
        scores, starts = [], list(map(optimizer._is_start, candidates))
        for row in evaluator.run(candidates, round_index, starts):
            tick(1)
            scores.append(row.score)
            if len(earlier) <= len(rows) < n_iter and time.perf_counter() > deadline:
                return "max_time"

        for score in scores:
            counts = round_index > 0 and best > -np.inf
            best, n_stale = (score, 0) if score > best else (best, n_stale + counts)
        is_new = len(rows) >= len(earlier)
        if is_new and rules.is_fit_enough(best, evaluator.metric):
            return "fitness_threshold"
        if len(rows) == n_iter:
            break
        if is_new and rules.patience is not None and n_stale >= rules.patience:
            return "patience"
        optimizer.tell([-score for score in scores])
    return "n_iter"


def _repeats(candidates: list[Candidate], due: list[Candidate]) -> bool:
    """Tell whether a round holds the candidates that are due, as far as both go."""
    pairs = zip(candidates, due, strict=False)
    alike = all(identity_of(one) == identity_of(other) for one, other in pairs)
    return alike and (bool(candidates) or not due)
