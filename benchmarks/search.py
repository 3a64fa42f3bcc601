"""The search's time to TPE's score, beside its peers, and its overhead."""

import argparse
import json
import warnings
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import optuna
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import RandomizedSearchCV

from sklearn_pbsom.search import Real, SFLASearchCV, Vector

from . import search_rivals
from ._common import IMAGES, best_times, print_table
from .search_peers import frogs, gp, halving, pruned_tpe, tpe
from .search_tasks import PROBLEMS, Task

TPE, PRUNED, GP = "TPE, 100 trials", "TPE with pruning, 100 trials", "GP, 50 trials"
LONG = "SFLA, half of TPE's time"
PEERS = {
    TPE: (tpe, 7),
    PRUNED: (pruned_tpe, 7),
    GP: (gp, 3),
    "Halving, 100 candidates": (halving, 3),
}


def runs_of(search, n_seeds, problem, folder, name):
    """Run a search with each seed, or read the outcome from `folder`."""
    runs = []
    for seed in range(n_seeds):
        cache = folder and folder / f"{name}-{seed}.json"
        if cache and cache.exists():
            runs.append(json.loads(cache.read_text()))
            continue
        times, scores, best = search(problem, seed)
        model = clone(problem.estimator).set_params(**best).fit(problem.X, problem.y)
        scorer = get_scorer(problem.scoring)
        held_out = scorer(model, problem.X_held_out, problem.y_held_out)
        runs.append({"times": times, "scores": scores, "held_out": held_out})
        if cache:
            folder.mkdir(parents=True, exist_ok=True)
            cache.write_text(json.dumps(runs[-1]))
    return runs


def seconds_of(runs):
    return np.median([run["times"][-1] for run in runs])


def score_of(runs):
    return np.median([np.nanmax(run["scores"]) for run in runs])


def measure(problem, folder):
    runs = {
        title: runs_of(search, n_seeds, problem, folder, search.__name__)
        for title, (search, n_seeds) in PEERS.items()
    }
    seconds = seconds_of(runs[TPE])
    ours = {
        "SFLA, defaults": ({}, 7),
        "SFLA, racing=False": ({"racing": False}, 5),
        "SFLA, a tenth of TPE's time": ({"n_iter": 999, "max_time": seconds / 10}, 7),
        LONG: ({"n_iter": 999, "max_time": seconds / 2}, 11),
    }
    for title, (options, n_seeds) in ours.items():
        runs[title] = runs_of(
            partial(frogs, **options), n_seeds, problem, folder, title
        )
    return runs


def share_of_time(runs, rival):
    """Describe the time until a rival's median score, as a share of the rival's."""
    shares = []
    for run in runs:
        reached = np.array(run["scores"]) >= score_of(rival) - 1e-12
        seconds = run["times"][reached.argmax()] if reached.any() else np.inf
        shares.append(seconds / seconds_of(rival))
    limit = seconds_of(runs) / seconds_of(rival)
    quartiles = np.percentile(shares, [50, 25, 75], method="nearest")
    texts = [f"{q:.2f}" if np.isfinite(q) else f">{limit:.2f}" for q in quartiles]
    return "{} ({} to {})".format(*texts)


def print_tables(results):
    pairs = {
        "SFLA to TPE's score": (LONG, TPE),
        "SFLA to that of TPE with pruning": (LONG, PRUNED),
        "SFLA to the GP sampler's": (LONG, GP),
        "The GP sampler to TPE's": (GP, TPE),
        "TPE to its own": (TPE, TPE),
    }
    print_table(
        ("Share of the rival's time", *results),
        [
            (title, *(share_of_time(runs[one], runs[to]) for runs in results.values()))
            for title, (one, to) in pairs.items()
        ],
    )

    def summary(runs):
        held_out = np.mean([run["held_out"] for run in runs])
        return f"{seconds_of(runs):.1f} s, {score_of(runs):.4f}, {held_out:.3f}"

    print_table(
        ("Time, validation score, held-out score", *results),
        [
            (title, *(summary(runs[title]) for runs in results.values()))
            for title in next(iter(results.values()))
        ],
    )


def draw(results):
    figure, axes = plt.subplots(
        1, len(results), figsize=(11, 3.8), layout="constrained"
    )
    labels = {LONG: "SFLA", TPE: "TPE", PRUNED: "TPE with pruning", GP: "GP sampler"}
    for ax, (task, runs) in zip(axes, results.items(), strict=True):
        for title, label in labels.items():
            grid = np.geomspace(
                seconds_of(runs[TPE]) / 40, seconds_of(runs[title]), 200
            )
            curves = [
                np.fmax.accumulate(np.r_[-np.inf, run["scores"]])[
                    np.searchsorted(run["times"], grid, side="right")
                ]
                for run in runs[title]
            ]
            width = 2.5 if title == LONG else 1.2
            ax.plot(grid, np.median(curves, axis=0), label=label, lw=width)
        top = score_of(runs[TPE])
        early = np.median([np.nanmax(run["scores"][:5]) for run in runs[TPE]])
        ax.axhline(top, color="0.6", lw=0.8, ls=":")
        ax.set(title=task, xlabel="CPU seconds", xscale="log")
        ax.set_ylim(early, top + 0.35 * (top - early))
    axes[0].set_ylabel("Best validation score")
    handles = axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=len(labels))
    figure.savefig(IMAGES / "search_tasks.png", dpi=100)


class Bowl(BaseEstimator):
    """Costs nothing to fit, so that all the time is the search's."""

    def __init__(self, x=(0.0,), y=0.0):
        self.x = x
        self.y = y

    def fit(self, X, y=None):
        return self

    def score(self, X=None, y=None):
        return -np.square(np.r_[self.x, self.y] - 0.3).sum()


def overhead(n_iter=500):
    def row(width):
        space = {"x": Vector(0, 1, width - 1), "y": Real(0, 1)}
        options, X = {"n_iter": n_iter, "random_state": 0}, np.zeros((100, 1))
        flat = {f"x{i}": Real(0, 1) for i in range(width)}
        task = Task(flat, lambda params: Bowl(list(params.values())).score())
        rivals = {
            "ours": lambda: SFLASearchCV(Bowl(), space, **options).fit(X),
            "random": lambda: RandomizedSearchCV(Bowl(), space, **options).fit(X),
            "tpe": lambda: search_rivals.tpe(task, n_iter, 0),
        }
        times = best_times(rivals, rounds=1).values()
        return width, *(f"{1e3 * seconds / n_iter:.1f}" for seconds in times)

    header = "SFLASearchCV", "RandomizedSearchCV", "TPE, without the folds"
    print(
        f"\nMilliseconds a candidate; {n_iter} candidates, Optuna {optuna.__version__}"
    )
    print_table(("Dimensions", *header), map(row, (5, 20, 60)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "part", nargs="?", default="tasks", choices=["tasks", "overhead"]
    )
    parser.add_argument("--cache", type=Path, help="folder that keeps finished runs")
    arguments = parser.parse_args()
    if arguments.part == "overhead":
        overhead()
        return
    with warnings.catch_warnings(action="ignore"):
        results = {
            name: measure(load(), arguments.cache and arguments.cache / name)
            for name, load in PROBLEMS.items()
        }
    print_tables(results)
    draw(results)


if __name__ == "__main__":
    main()
