"""The mixtures beside GaussianMixture, on one thread.

python -m benchmarks.mixtures [iteration] [fits] [speech] [scoring] [memory]
"""

import sys
import tracemalloc
import warnings
from functools import partial

import numpy as np
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from sklearn_pbsom import MFCC, DAEMMixture, EMMixture, SOEMMixture
from sklearn_pbsom.datasets import load_speakers

from ._common import CORPUS, best_times, print_table

DTYPES = np.float32, np.float64
FORMS = "diag", "spherical", "full", "tied"


def overlapping_clusters(n_rows, n_features, dtype=np.float32):
    """Rows whose posteriors spread over many components, as those of speech do."""
    rng = np.random.default_rng(0)
    centers = rng.normal(0, 3 / np.sqrt(n_features), (24, n_features)).astype(dtype)
    X = rng.standard_normal((n_rows, n_features), dtype)
    X += centers[rng.integers(24, size=n_rows)]
    return X


def same_start(X, size, form="diag", n_iter=10):
    width = X.shape[1]
    shape = {"diag": (size, width), "spherical": (size,), "full": (size, 1, 1)}
    precisions = np.ones(shape.get(form, ()), X.dtype)
    if form in ("full", "tied"):
        precisions = precisions * np.eye(width, dtype=X.dtype)
    return {
        "n_components": size,
        "covariance_type": form,
        "weights_init": np.full(size, 1 / size, X.dtype),
        "means_init": X[:: len(X) // size][:size] / 2 + X.mean(axis=0) / 2,
        "precisions_init": precisions,
        "reg_covar": 1e-3,
        "max_iter": n_iter,
        "tol": 0,
    }


def speed_up(ours, theirs, budget=0.3):
    times = best_times({"ours": ours, "theirs": theirs}, rounds=9, budget=budget)
    return times["theirs"] / times["ours"]


def fit_speed_up(X, size, form, n_iter=10):
    params = same_start(X, size, form, n_iter)
    fits = (partial(kind(**params).fit, X) for kind in (EMMixture, GaussianMixture))
    return speed_up(*fits)


def iteration():
    """One iteration on 6,000 x 19 x 128, float32, as a fortieth of a fit."""
    X = overlapping_clusters(6000, 19)
    params = same_start(X, 128, n_iter=40)
    two_stages = {**params, "max_iter": 20}
    mixtures = {
        "GaussianMixture": GaussianMixture(**params),
        "EM": EMMixture(**params),
        "DAEM": DAEMMixture(**two_stages, beta_schedule=[0.9, 1]),
        "SOEM": SOEMMixture(**two_stages, sigma_schedule=[1, 0.5]),
    }
    fits = {name: partial(mixture.fit, X) for name, mixture in mixtures.items()}
    times = best_times(fits, rounds=12, budget=8)
    print_table(
        ["", "ms", "Speed-up", "Cost over EM"],
        (
            [
                name,
                f"{time * 25:.2f}",
                f"{times['GaussianMixture'] / time:.1f}",
                f"{time / times['EM']:.2f}",
            ]
            for name, time in times.items()
        ),
    )


def fits():
    """Speed-up of five iterations from the same start, float32 / float64."""
    shapes = [(500, 3, 2), (1000, 80, 16), (10_000, 2, 128), (10_000, 23, 16)]
    shapes += [(10_000, 39, 128), (200_000, 19, 64)]

    def cell(n_rows, n_features, size, form, dtype):
        # scikit-learn takes minutes for the largest matrix forms.
        if form in ("full", "tied") and n_rows * size * (n_features + 10) > 3e7:
            return "-"
        X = overlapping_clusters(n_rows, n_features, dtype)
        return f"{fit_speed_up(X, size, form, n_iter=5):.1f}"

    print_table(
        ["Rows x features x components", *FORMS],
        (
            [" x ".join(f"{n:,}" for n in shape)]
            + [" / ".join(cell(*shape, form, d) for d in DTYPES) for form in FORMS]
            for shape in shapes
        ),
    )


def speech():
    """Default start and stopping: on iris, and on speech."""
    enroll = load_speakers(CORPUS / "books" / "enroll")
    clips = MFCC().transform(enroll.data[:60])
    speakers = [np.vstack(clips[first : first + 6]) for first in range(0, 60, 6)]
    cases = [("iris", [load_iris().data], 3, form) for form in FORMS]
    cases += [("10 speakers, each alone", speakers, size, "diag") for size in (16, 128)]
    cases += [("10 speakers together", [np.vstack(speakers)], 256, "diag")]

    def row(name, sets, size, form):
        fitted = {}

        def fit(kind):
            params = {"covariance_type": form, "random_state": 0}
            fitted[kind] = [kind(size, **params).fit(X) for X in sets]

        ratio = speed_up(partial(fit, EMMixture), partial(fit, GaussianMixture), 1)
        ours, theirs = (
            np.mean([mixture.score(X) for mixture, X in zip(each, sets, strict=True)])
            for each in fitted.values()
        )
        return f"{name}, {size} {form}", f"{ratio:.1f}", f"{ours - theirs:+.4f}"

    header = ["Data", "Speed-up", "Our mean log-likelihood less theirs"]
    print_table(header, (row(*case) for case in cases))


def scoring():
    """`score_samples` at 128 diagonal components, float32 / float64."""

    def cell(n_rows, n_features, dtype):
        X = overlapping_clusters(n_rows, n_features, dtype)
        params = same_start(X, 128, n_iter=1)
        fitted = (kind(**params).fit(X[:1000]) for kind in (EMMixture, GaussianMixture))
        return f"{speed_up(*(partial(m.score_samples, X) for m in fitted)):.1f}"

    widths = 2, 19, 80
    print_table(
        ["Rows", *(f"{width} features" for width in widths)],
        (
            [f"{n:,}", *(" / ".join(cell(n, w, d) for d in DTYPES) for w in widths)]
            for n in (1000, 100_000)
        ),
    )


def memory():
    """Peak extra memory of a fit on 1,000,000 x 39 x 512, over the input's size."""
    X = overlapping_clusters(1_000_000, 39)
    tracemalloc.start()  # NumPy and numba both report their arrays to it.
    EMMixture(512, max_iter=2, random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{peak / 1e6:.0f} MB, {peak / X.nbytes:.2f} times the input")


def main(names):
    sections = {f.__name__: f for f in (iteration, fits, speech, scoring, memory)}
    warnings.simplefilter("ignore", ConvergenceWarning)
    for dtype in DTYPES:  # Compile.
        for form in FORMS:
            SOEMMixture(4, covariance_type=form).fit(overlapping_clusters(99, 2, dtype))
    with threadpool_limits(1):
        for name in names or sections:
            print(f"\n{sections[name].__doc__}")
            sections[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
