"""Optuna's TPE over one of our spaces."""

import numpy as np
import optuna

from sklearn_pbsom.search import Categorical, Integer, Vector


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
