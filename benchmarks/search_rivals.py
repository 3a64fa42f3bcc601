"""The frog optimizer and its rivals behind one interface, and a cache of runs.

Each takes a task, a number of evaluations and a seed, and calls `task.score`.
"""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import optuna
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.problem import ElementwiseProblem
from pymoo.optimize import minimize
from sklearn.model_selection import ParameterSampler

from sklearn_pbsom.search import Categorical, FrogOptimizer, Integer, Vector

from .search_tasks import Task

# pymoo's 25 particles and 100 genomes would leave them no generations to evolve in.
POPULATION = 10


def sfla(task, n_iter, seed, **options):
    """Evaluate what `SFLASearchCV` would, until `run` ends it."""
    optimizer = FrogOptimizer(task.space, random_state=seed, **options)
    while candidates := optimizer.ask():
        optimizer.tell([-task.score(candidate) for candidate in candidates])


def random_search(task, n_iter, seed):
    for params in ParameterSampler(task.space, n_iter, random_state=seed):
        task.score(params)


def suggest(trial, space):
    """Draw a candidate, with an on/off switch and a weight for each feature."""
    params = {}
    counts = {getattr(dimension, "top", None) for dimension in space.values()}
    for name, dimension in space.items():
        if name in counts:
            continue
        if isinstance(dimension, Categorical):
            params[name] = trial.suggest_categorical(name, dimension.choices)
        elif isinstance(dimension, Vector):
            weights = [
                trial.suggest_float(f"{name}{i}", dimension.low, dimension.high)
                if trial.suggest_categorical(f"{name}{i}_on", [False, True])
                else 0.0
                for i in range(dimension.size)
            ]
            params[name] = tuple(weights)
            params[dimension.top] = max(1, int(np.count_nonzero(weights)))
        else:
            is_integer = isinstance(dimension, Integer)
            draw = trial.suggest_int if is_integer else trial.suggest_float
            params[name] = draw(name, dimension.low, dimension.high, log=dimension.log)
    return params


def tpe(task, n_iter, seed):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(lambda trial: task.score(suggest(trial, task.space)), n_iter)


class _UnitCube(ElementwiseProblem):
    def __init__(self, task):
        self.ends = np.cumsum([dimension.width for dimension in task.space.values()])
        self.task = task
        super().__init__(n_var=self.ends[-1], xl=0.0, xu=1.0)

    def _evaluate(self, x, out):
        parts = zip(self.task.space.items(), np.split(x, self.ends[:-1]), strict=True)
        params = {name: dimension.decode(part) for (name, dimension), part in parts}
        out["F"] = min(-self.task.score(params), 1e9)


def pso(task, n_iter, seed):
    minimize(_UnitCube(task), PSO(POPULATION), ("n_eval", 2 * n_iter), seed=seed)


def ga(task, n_iter, seed):
    minimize(_UnitCube(task), GA(POPULATION), ("n_eval", 2 * n_iter), seed=seed)


RIVALS = {"TPE": tpe, "Random": random_search, "PSO": pso, "GA": ga}


class _BudgetSpent(Exception):
    pass


def run(optimizer, task, n_iter, seed, folder=None, task_name="", name=""):
    """Return the first `n_iter` scores, and the best candidate among them.

    With a `folder`, the answer is kept there under the two names, and is reused.
    """
    cache = folder and Path(folder, task_name, f"{name}-{seed}.json")
    if cache and cache.exists():
        return json.loads(cache.read_text())
    scores, candidates = [], []

    def score(params):
        if len(scores) == n_iter:
            raise _BudgetSpent
        candidates.append(params)
        scores.append(task.score(params))
        return scores[-1]

    with suppress(_BudgetSpent):
        optimizer(Task(task.space, score), n_iter, seed)
    outcome = {"scores": scores, "best": candidates[np.argmax(scores)]}
    if cache:
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_text(json.dumps(outcome))
    return outcome


def draw_band(ax, curves, name):
    """Draw the median of (n_seeds, n_iter) curves, with their quartiles."""
    counts = np.arange(1, curves.shape[1] + 1)
    low, median, high = np.percentile(curves, [25, 50, 75], axis=0, method="nearest")
    (line,) = ax.plot(counts, median, label=name, lw=2.5 if name == "SFLA" else 1.2)
    ax.fill_between(counts, low, high, color=line.get_color(), alpha=0.12, lw=0)
