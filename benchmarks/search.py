"""Evaluations that the frogs need to match their rivals, and the search's overhead."""

import argparse
import warnings
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import optuna
from scipy.stats import gmean, iqr
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.model_selection import RandomizedSearchCV

from sklearn_pbsom.search import Real, SFLASearchCV, Vector

from ._common import IMAGES, best_times, print_table
from .search_rivals import RIVALS, draw_band, run, sfla, tpe
from .search_tasks import Task, load_tasks

N_ITER = 100
SEEDS = range(20)
TARGETS = {"TPE": "50", "Random": "25"}
VARIANTS = {
    "Verlet, unscreened": partial(sfla, screening=False),
    "Classic, screened": partial(sfla, leap="classic"),
    "Classic, unscreened": partial(sfla, leap="classic", screening=False),
}


def best_so_far(optimizer, task, *key, n_iter=N_ITER):
    seeds = SEEDS[:10] if optimizer in VARIANTS.values() else SEEDS
    scores = [run(optimizer, task, n_iter, seed, *key)["scores"] for seed in seeds]
    return np.maximum.accumulate(scores, axis=1)


def evaluations_to_match(curves, rival):
    """Return the quartiles of the evaluations needed for the rival's median score.

    A run that never gets there counts as twice its length.
    """
    reached = curves >= np.median(rival[:, -1]) - 1e-12
    never = 2 * curves.shape[1]
    counts = np.where(reached.any(axis=1), reached.argmax(axis=1) + 1, never)
    return np.percentile(counts, [50, 25, 75])


def print_matches(curves, contender):
    counts = {
        task: [evaluations_to_match(own[contender], own[rival]) for rival in RIVALS]
        for task, own in curves.items()
    }

    def show(task, quartiles):
        length = curves[task][contender].shape[1]
        texts = [f"{q:.0f}" if q <= length else f">{length}" for q in quartiles]
        return "{} ({} to {})".format(*texts)

    rows = [(task, *(show(task, q) for q in row)) for task, row in counts.items()]
    means = gmean(np.array(list(counts.values()))[:, :, 0])
    rows.append(("Geometric mean", *(f"{mean:.0f}" for mean in means)))
    rows.append(("Target", *(TARGETS.get(rival, "") for rival in RIVALS)))
    print_table((f"{contender}: evaluations to match", *RIVALS), rows)


def print_scores(curves, names):
    def show(final):
        return f"{np.median(final):.4f} ({iqr(final):.4f})"

    print_table(
        (f"Median score (interquartile range) at {N_ITER}", *names),
        [
            (task, *(show(own[n][:, N_ITER - 1]) for n in names))
            for task, own in curves.items()
        ],
    )


def draw(curves):
    figure, axes = plt.subplots(2, 3, figsize=(11, 6.2), layout="constrained")
    for ax, (task, own) in zip(axes.flat, curves.items(), strict=False):
        for name in "SFLA", *RIVALS:
            draw_band(ax, own[name][:, :N_ITER], name)
        low = np.median(own["Random"][:, 11])
        high = max(np.percentile(runs[:, N_ITER - 1], 75) for runs in own.values())
        ax.set(title=task, xlabel="Evaluations", ylabel="Best score")
        ax.set_ylim(low, high + 0.05 * (high - low))
    axes.flat[-1].axis("off")
    axes.flat[-1].legend(*axes.flat[0].get_legend_handles_labels(), loc="center")
    figure.savefig(IMAGES / "search_tasks.png", dpi=100)


def measure(optimizers, task, *key):
    own = {
        name: best_so_far(optimizer, task, *key, name)
        for name, optimizer in {**optimizers, **RIVALS}.items()
    }
    # Run on where the headline figure would otherwise be only a bound.
    if "SFLA" in own and evaluations_to_match(own["SFLA"], own["TPE"])[0] > N_ITER:
        own["SFLA"] = best_so_far(sfla, task, *key, "SFLA, longer", n_iter=2 * N_ITER)
    return own


def compare(optimizers, cache, n_tasks=None):
    with (
        warnings.catch_warnings(action="ignore"),
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        tasks = list(load_tasks().items())[:n_tasks]
        curves = {name: measure(optimizers, task, cache, name) for name, task in tasks}
    for name in optimizers:
        print_matches(curves, name)
    print_scores(curves, [*optimizers, *RIVALS])
    return curves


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
            "tpe": lambda: tpe(task, n_iter, 0),
        }
        times = best_times(rivals, rounds=1).values()
        return width, *(f"{1e3 * seconds / n_iter:.1f}" for seconds in times)

    header = "SFLASearchCV (target 20)", "RandomizedSearchCV", "TPE, without the folds"
    print(
        f"\nMilliseconds a candidate; {n_iter} candidates, Optuna {optuna.__version__}"
    )
    print_table(("Dimensions", *header), map(row, (5, 20, 60)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "part", nargs="?", default="tasks", choices=["tasks", "variants", "overhead"]
    )
    parser.add_argument("--cache", help="folder that keeps finished runs")
    arguments = parser.parse_args()
    if arguments.part == "tasks":
        draw(compare({"SFLA": sfla}, arguments.cache))
    elif arguments.part == "variants":
        compare({"SFLA": sfla, **VARIANTS}, arguments.cache, n_tasks=2)
    else:
        overhead()


if __name__ == "__main__":
    main()
