"""SOEMMixture beside MiniSom: time to a map that is as good on both errors.

MiniSom trains a 10 x 10 map from its PCA start, with a narrow and a wide kernel.
For each, we look for the `sigma_end` that equals its quantization error. Errors of
both maps are MiniSom's own measures. python -m benchmarks.maps
"""

from functools import partial

import numpy as np
from minisom import MiniSom
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

from sklearn_pbsom import MFCC, SOEMMixture
from sklearn_pbsom.datasets import load_speakers

from ._common import CORPUS, best_times, print_table

SIDE = 10


def train_minisom(X, sigma):
    som = MiniSom(SIDE, SIDE, X.shape[1], sigma=sigma, random_seed=0)
    som.pca_weights_init(X)
    som.train(X, 20_000, random_order=True)
    return som.get_weights()


def train_ours(X, sigma_end):
    settings = {"covariance_type": "spherical", "tol": 0.01, "n_stages": 5}
    som = SOEMMixture(SIDE**2, sigma_start=2, sigma_end=sigma_end, **settings)
    return som.set_params(random_state=0).fit(X).means_.reshape(SIDE, SIDE, -1)


def errors(X, nodes):
    judge = MiniSom(SIDE, SIDE, X.shape[1])
    judge.get_weights()[:] = nodes
    return judge.quantization_error(X), judge.topographic_error(X)


def compare(name, X, sigma):
    theirs = errors(X, train_minisom(X, sigma))
    for sigma_end in np.arange(1.2, 0.05, -0.025):
        ours = errors(X, train_ours(X, sigma_end))
        if ours[0] <= theirs[0]:
            break
    times = best_times(
        {
            "theirs": partial(train_minisom, X, sigma),
            "ours": partial(train_ours, X, sigma_end),
        },
        rounds=3,
    )
    return (
        name,
        sigma,
        f"{sigma_end:.3g}",
        f"{theirs[0]:.4g} / {ours[0]:.4g}",
        f"{theirs[1]:.3f} / {ours[1]:.3f}",
        f"{times['theirs'] / times['ours']:.1f}",
    )


def main():
    uniform = np.random.default_rng(0).uniform(size=(4000, 2))
    clips = load_speakers(CORPUS / "books" / "enroll").data[:6]
    sets = {
        "uniform, 4,000 x 2": uniform,
        "handwritten digits, 1,797 x 64": load_digits().data,
        "a minute of speech, 19 features": np.vstack(MFCC().transform(clips)),
    }
    header = ["Data", "MiniSom's sigma", "Our sigma_end"]
    header += ["Quantization error, theirs / ours", "Topographic error", "Speed-up"]
    print_table(
        header,
        (compare(name, X, sigma) for name, X in sets.items() for sigma in (1, 1.5, 3)),
    )

    def order(shape, cells, beta):
        som = SOEMMixture(grid_shape=shape, cells=cells, sigma_end=0.5, beta=beta)
        som.fit(uniform)
        both = som.topographic_error(uniform), som.quantization_error(uniform)
        return " / ".join(f"{error:.3f}" for error in both)

    print("\nUniform data at sigma_end=0.5: topographic (target 0.02) / quantization")
    print_table(
        ["Grid", "Default", "beta=1"],
        (
            [f"{shape} {cells}", *(order(shape, cells, beta) for beta in (None, 1))]
            for shape in ((8, 16), (4, 8))
            for cells in ("rectangular", "hexagonal")
        ),
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
