"""Whole searches on a `Problem`, each timed in CPU seconds of the process.

Each returns the time at which every candidate was done, its mean score on all folds
(NaN if it was stopped), and the best parameters.
"""

import time
from unittest.mock import patch

import numpy as np
import optuna
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.metrics import get_scorer
from sklearn.model_selection import HalvingRandomSearchCV, cross_val_score

from sklearn_pbsom.search import SFLASearchCV

from .search_rivals import suggest
from .search_tasks import FOLDS

N_TRIALS = 100


def frogs(problem, seed, **options):
    search = SFLASearchCV(
        problem.estimator,
        problem.space,
        scoring=problem.scoring,
        cv=FOLDS,
        refit=False,
        random_state=seed,
        **options,
    )
    start = time.process_time()
    with patch("time.perf_counter", time.process_time):
        search.fit(problem.X, problem.y)
    # What precedes the first fit and follows the last is charged to every candidate.
    times = search.history_["time"]
    times = times + time.process_time() - start - times[-1]
    scores = np.where(search.cv_results_["stopped"], np.nan, search.history_["score"])
    return times.tolist(), scores.tolist(), search.best_params_


def study(problem, sampler, *, prunes=False, n_trials=N_TRIALS):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    X, y, scorer = problem.X, problem.y, get_scorer(problem.scoring)
    folds, times, candidates = list(FOLDS.split(X, y)), [], []

    def objective(trial):
        candidates.append(suggest(trial, problem.space))
        scores = []
        for step, (train, test) in enumerate(folds):
            model = clone(problem.estimator).set_params(**candidates[-1])
            scores.append(scorer(model.fit(X[train], y[train]), X[test], y[test]))
            if prunes and len(scores) < len(folds):
                trial.report(np.mean(scores), step)
                if trial.should_prune():
                    raise optuna.TrialPruned
        return np.mean(scores)

    start = time.process_time()
    trials = optuna.create_study(direction="maximize", sampler=sampler)
    trials.optimize(
        objective,
        n_trials,
        callbacks=[lambda *_: times.append(time.process_time() - start)],
    )
    complete = optuna.trial.TrialState.COMPLETE
    scores = [t.value if t.state == complete else np.nan for t in trials.trials]
    return times, scores, candidates[np.nanargmax(scores)]


def tpe(problem, seed):
    return study(problem, optuna.samplers.TPESampler(seed=seed))


def pruned_tpe(problem, seed):
    return study(problem, optuna.samplers.TPESampler(seed=seed), prunes=True)


def gp(problem, seed):
    import torch  # noqa: F401  # Its import is not counted.

    return study(problem, optuna.samplers.GPSampler(seed=seed), n_trials=N_TRIALS // 2)


def halving(problem, seed):
    search = HalvingRandomSearchCV(
        problem.estimator,
        problem.space,
        n_candidates=N_TRIALS,
        min_resources="exhaust",
        scoring=problem.scoring,
        cv=FOLDS,
        refit=False,
        random_state=seed,
    )
    start = time.process_time()
    best = search.fit(problem.X, problem.y).best_params_
    seconds = time.process_time() - start
    # Its last round may use fewer than all samples, so the winner is scored again.
    model = clone(problem.estimator).set_params(**best)
    options = {"cv": FOLDS, "scoring": problem.scoring}
    return (
        [seconds],
        [cross_val_score(model, problem.X, problem.y, **options).mean()],
        best,
    )
