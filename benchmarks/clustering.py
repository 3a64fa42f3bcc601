"""What the mixtures find, beside scikit-learn, on one thread.

python -m benchmarks.clustering [found] [sizes] [discrete] [imputing]
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group
from sklearn.impute import KNNImputer
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from sklearn_pbsom import DAEMMixture, EMMixture, SOEMMixture

from ._common import best_times, print_table
from ._tables import load_table, split

N_DRAWS = 10
DISCRETE_TABLES = (
    *("digits", "breast", "bupa", "chess", "crx", "hayes-roth"),
    *("letter", "optdigits", "saheart", "tae", "tic-tac-toe", "vehicle"),
)
GAPPY_TABLES = (
    *("iris", "wine", "diabetes", "breast_cancer", "pima", "vehicle"),
    *("phoneme", "segment", "magic", "penbased", "satimage", "texture"),
)


def spaced(rng, count, width, gap):
    """Throw centers into a cube, keeping those at least `gap` from all the others."""
    side, centers = gap * (1.8 * count) ** (1 / width), np.empty((0, width))
    while len(centers) < count:
        dart = rng.uniform(0, side, (1, width))
        if cdist(dart, centers).min(initial=np.inf) >= gap:
            centers = np.vstack([centers, dart])
    return centers


def draw_sets(seed):
    """Return {name: (rows, centers)} for six kinds of clusters."""
    rng = np.random.default_rng(seed)

    def around(centers, sizes, noise=lambda shape: rng.normal(size=shape)):
        width = centers.shape[1]
        pairs = zip(centers, np.broadcast_to(sizes, len(centers)), strict=True)
        parts = [center + noise((size, width)) for center, size in pairs]
        return rng.permutation(np.vstack(parts)), centers

    def tilted(shape):
        stretched = rng.normal(size=shape) * rng.uniform(0.7, 1.3, shape[1])
        return stretched @ ortho_group.rvs(shape[1], random_state=rng)

    turns = np.sqrt(np.arange(4, 36)) * 3.4
    spiral = 3.2 * turns[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    skewed = np.geomspace(2000, 40, 20).astype(int)
    return {
        "crowded": around(spaced(rng, 60, 2, 4.5), 120),
        "spiral": around(spiral / 1.7, 150),
        "unequal": around(spaced(rng, 20, 3, 6), skewed),
        "tilted": around(spaced(rng, 25, 4, 5), 200, tilted),
        "heavy tails": around(spaced(rng, 20, 3, 7), 200, partial(rng.standard_t, 8)),
        "24 features": around(rng.normal(0, 1.6, (30, 24)), rng.integers(60, 300, 30)),
    }


def finds_all(means, centers):
    """Tell whether the means and the centers are nearest to each other in pairs."""
    distances = cdist(means, centers)
    counts = {len(set(distances.argmin(axis))) for axis in (0, 1)}
    return counts == {len(means)} == {len(centers)}


def tally(rivals, n_draws=N_DRAWS):
    """Print how often each `fit(X, size, seed)` finds every cluster, and its time."""
    draws = [draw_sets(seed) for seed in range(n_draws)]

    def row(name, fit):
        fit(draws[0]["unequal"][0], 2, 0)  # Compiles.
        start = time.process_time()
        counts = [
            sum(
                finds_all(fit(X, len(centers), seed).means_, centers)
                for seed, (X, centers) in enumerate(sets[kind] for sets in draws)
            )
            for kind in draws[0]
        ]
        each = (time.process_time() - start) / len(counts) / n_draws
        return name, *counts, sum(counts), f"{1000 * each:.0f}"

    header = ["", *draws[0], f"All, of {n_draws * len(draws[0])}", "ms a fit"]
    print_table(header, (row(*rival) for rival in rivals.items()))


def fitter(kind, form="diag", **params):
    def fit(X, size, seed):
        return kind(size, covariance_type=form, random_state=seed, **params).fit(X)

    return fit


def found():
    """Fits that find every cluster, given their number."""
    rivals = {
        "`GaussianMixture`": fitter(GaussianMixture),
        "`GaussianMixture(n_init=10)`": fitter(GaussianMixture, n_init=10),
        "`EMMixture`": fitter(EMMixture),
        "`EMMixture(refine=True)`": fitter(EMMixture, refine=True),
        "`DAEMMixture`": fitter(DAEMMixture),
        "`SOEMMixture(learn_weights=True)`": fitter(SOEMMixture, learn_weights=True),
    }
    for form in "full", "tied":
        for kind in GaussianMixture, DAEMMixture:
            rivals[f"`{kind.__name__}`, {form}"] = fitter(kind, form)
    tally(rivals)


def sizes():
    """Fits that find every cluster, and their number; the loop goes 5 past it."""

    def loop(X, size, seed):
        fits = (fitter(GaussianMixture)(X, k, seed) for k in range(1, size + 6))
        return min(fits, key=lambda fit: fit.bic(X))

    tally({'`DAEMMixture("auto")`': lambda X, _, s: fitter(DAEMMixture)(X, "auto", s)})
    tally({"A loop of `GaussianMixture`": loop}, n_draws=2)


def discrete():
    """Held-out log-likelihood, ours less scikit-learn's, over tables with repeats."""
    splits = [
        [split(load_table(name, 1500), seed) for seed in range(3)]
        for name in DISCRETE_TABLES
    ]

    def row(form, size):
        def score(kind, pairs):
            fit = fitter(kind, form)
            return np.mean(
                [fit(X, size, i).score(new) for i, (X, new) in enumerate(pairs)]
            )

        leads = np.array(
            [score(EMMixture, s) - score(GaussianMixture, s) for s in splits]
        )
        counts = (leads > 0.1).sum(), (abs(leads) <= 0.1).sum(), (leads < -0.1).sum()
        return (
            f"{size} {form}",
            *counts,
            f"{np.median(leads):+.1f}",
            f"{leads.min():+.1f}",
        )

    header = ["Components", "Higher", "Within 0.1", "Lower", "Median", "Worst"]
    print_table(header, (row(form, k) for form in ("diag", "full") for k in (1, 4, 10)))


def imputing():
    """RMS error and milliseconds, with a fifth of the standardized values missing."""

    def by_mixture(rows):
        size = max(1, min(8, len(rows) // (20 * rows.shape[1])))
        mixture = EMMixture(size, covariance_type="full", tol=0.03, random_state=0)
        return mixture.fit(rows).impute(rows)

    def row(name):
        X = scale(load_table(name, 5000))
        gaps = np.random.default_rng(1).random(X.shape) < 0.2
        rows = np.where(gaps, np.nan, X)
        calls = {
            "ours": partial(by_mixture, rows),
            "theirs": partial(KNNImputer().fit_transform, rows),
        }
        errors = [np.sqrt(np.mean((call() - X)[gaps] ** 2)) for call in calls.values()]
        times = best_times(calls, rounds=3, budget=0.5)
        shape = "{:,} x {}".format(*X.shape)
        ratio = times["theirs"] / times["ours"]
        return f"{name}, {shape}", *(f"{e:.3f}" for e in errors), f"{ratio:.1f}"

    print_table(["Table", "Ours", "`KNNImputer`", "Speed-up"], map(row, GAPPY_TABLES))


if __name__ == "__main__":
    sections = {f.__name__: f for f in (found, sizes, discrete, imputing)}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in sys.argv[1:] or sections:
            print(f"\n{sections[name].__doc__}")
            sections[name]()
