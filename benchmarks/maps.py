"""The default map beside MiniSom, on standardized real tables.

MiniSom trains a 10 x 10 map from its PCA start for 10,000 steps, with a narrow and a
wide kernel, and measures all the maps. python -m benchmarks.maps
"""

import warnings
from functools import partial

import numpy as np
from minisom import MiniSom
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from sklearn_pbsom import SOEMMixture

from ._common import best_times, print_table
from ._tables import load_table, split

SIDE = 10
SIGMAS = 2, 3
# None of these took part in choosing the map's settings.
TABLES = (
    *("australian", "bands", "bupa", "heart", "ionosphere"),
    *("letter", "magic", "movement_libras", "satimage", "texture"),
)


def train_minisom(X, sigma):
    som = MiniSom(SIDE, SIDE, X.shape[1], sigma=sigma, random_seed=0)
    som.pca_weights_init(X)
    som.train(X, 10_000, random_order=True)
    return som.get_weights()


def train_ours(X):
    som = SOEMMixture(grid_shape=(SIDE, SIDE), random_state=0)
    return som.fit(X).means_.reshape(SIDE, SIDE, -1)


def errors(X, nodes):
    judge = MiniSom(SIDE, SIDE, X.shape[1])
    judge.get_weights()[:] = nodes
    return judge.quantization_error(X), judge.topographic_error(X)


def main():
    trainers = [train_ours, *(partial(train_minisom, sigma=s) for s in SIGMAS)]
    held_out = []

    def row(name):
        X = scale(load_table(name))
        cells = ["{:.2f} / {:.3f}".format(*errors(X, train(X))) for train in trainers]
        known, new = split(X)
        held_out.append([errors(new, train(known)) for train in trainers])
        calls = {"ours": partial(trainers[0], X), "theirs": partial(trainers[1], X)}
        times = best_times(calls, rounds=3)
        shape = "{:,} x {}".format(*X.shape)
        return f"{name}, {shape}", *cells, f"{times['theirs'] / times['ours']:.0f}"

    print("Quantization error / topographic error")
    names = ["Ours", *(f"MiniSom, sigma {sigma}" for sigma in SIGMAS)]
    print_table(["Table", *names, "Speed-up"], map(row, TABLES))
    found = np.array(held_out)
    found[:, :, 0] /= found[:, :1, 0].copy()
    print("\nOn a quarter held out: mean quantization error over ours / topographic")
    print_table(names, [["{:.2f} / {:.3f}".format(*two) for two in found.mean(axis=0)]])


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
