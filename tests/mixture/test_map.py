"""SOEMMixture as a self-organizing map."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.preprocessing import scale

from sklearn_pbsom import SOEMMixture

UNIFORM = np.random.default_rng(0).uniform(size=(4000, 2))


def touching(shape, cells, surface):
    """Pairs of neighboring nodes, by walking the grid."""
    n_rows, n_columns = shape
    pairs = set()
    for row, column in np.ndindex(shape):
        sideways = (-1, 0, 1) if cells == "rectangular" else (row % 2 - 1, row % 2)
        steps = [(0, -1), (0, 1)] + [(up, side) for up in (-1, 1) for side in sideways]
        for up, side in steps:
            r = (row + up) % n_rows if surface == "torus" else row + up
            c = column + side if surface == "sheet" else (column + side) % n_columns
            if 0 <= r < n_rows and 0 <= c < n_columns:
                pairs.add((row * n_columns + column, r * n_columns + c))
    return pairs


@pytest.mark.parametrize("cells", ["rectangular", "hexagonal"])
@pytest.mark.parametrize("surface", ["sheet", "cylinder", "torus"])
@pytest.mark.parametrize("shape", [(4, 7), (6, 3)])
def test_errors_and_u_matrix_match_a_walk_of_the_grid(naive, shape, cells, surface):
    X = naive.clusters(n_features=5, n_clusters=20)
    som = SOEMMixture(grid_shape=shape, cells=cells, surface=surface, n_stages=2).fit(X)
    pairs, distances = touching(shape, cells, surface), cdist(X, som.means_)
    apart = [tuple(two) not in pairs for two in distances.argsort(axis=1)[:, :2]]
    assert 0 < som.topographic_error(X) == np.mean(apart)
    assert som.quantization_error(X) == pytest.approx(distances.min(axis=1).mean())
    between = cdist(som.means_, som.means_)
    heights = [
        np.mean([between[pair] for pair in pairs if pair[0] == node])
        for node in range(len(between))
    ]
    assert_allclose(som.u_matrix(), np.reshape(heights, shape))


@pytest.mark.parametrize("cells", ["rectangular", "hexagonal"])
@pytest.mark.parametrize("shape", [(8, 16), (8, 8), (10, 10), (7, 4), (4, 4)])
def test_a_map_of_uniform_data_is_spread_out_in_order(shape, cells):
    som = SOEMMixture(grid_shape=shape, cells=cells, sigma_end=0.5)
    assert som.fit(UNIFORM).topographic_error(UNIFORM) < 0.02
    square_cells = 0.383 / np.sqrt(np.prod(shape))  # Mean distance to a cell's center.
    assert som.quantization_error(UNIFORM) < 1.3 * square_cells


def test_a_cylinder_closes_round_a_tube():
    angle, height = (UNIFORM * [2 * np.pi, 1.5]).T
    tube = np.column_stack([np.cos(angle), np.sin(angle), height])
    som = SOEMMixture(grid_shape=(3, 12), surface="cylinder", sigma_end=0.5).fit(tube)
    assert som.topographic_error(tube) < 0.01


@pytest.mark.parametrize(("size", "shape"), [(128, (8, 16)), (12, (3, 4)), (7, (1, 7))])
def test_the_default_grid_is_nearest_to_square(size, shape):
    assert SOEMMixture(size, max_iter=0).fit(UNIFORM).grid_shape_ == shape


def test_transform_gives_the_winners_position():
    som = SOEMMixture(6, cells="hexagonal").set_output(transform="pandas")
    table = som.fit_transform(UNIFORM)
    row, column = np.divmod(som.predict(UNIFORM), 3)
    assert table.columns.tolist() == ["soemmixture0", "soemmixture1"]
    assert_allclose(table, np.column_stack([column + row / 2, row * np.sqrt(0.75)]))


def test_weights_stay_equal_unless_learned():
    X = np.concatenate([UNIFORM[:900], UNIFORM[:100] + 9])
    equal, learned = (SOEMMixture(2, learn_weights=b).fit(X) for b in (False, True))
    assert_array_equal(equal.weights_, [0.5, 0.5])
    assert_allclose(np.sort(learned.weights_), [0.1, 0.9])
    assert equal.aic(X) + 2 * len(X) * equal.score(X) == pytest.approx(2 * 8)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_components": 5, "grid_shape": (2, 3)}, "has 6 nodes"),
        ({"grid_shape": 4}, "two positive integers"),
        ({"cells": "round"}, "cells must be one of"),
        ({"neighborhood": "bubble"}, "neighborhood must be"),
        ({"n_components": 9, "cells": "hexagonal", "surface": "torus"}, "even number"),
    ],
)
def test_bad_lattices_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        SOEMMixture(**params).fit(UNIFORM)


@pytest.mark.parametrize("cells", ["rectangular", "hexagonal"])
@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_the_default_map_is_closer_and_more_ordered_than_soem_alone(load, cells):
    X = scale(load().data)
    som = SOEMMixture(grid_shape=(10, 10), cells=cells).fit(X)
    plain = SOEMMixture(
        grid_shape=(10, 10), cells=cells, sigma_end=0.6, refine=False
    ).fit(X)
    assert som.topographic_error(X) <= min(plain.topographic_error(X), 0.04)
    assert som.quantization_error(X) < plain.quantization_error(X)
    assert_array_equal(som.predict(X), cdist(X, som.means_).argmin(axis=1))
    assert som.counts_.sum() == pytest.approx(len(X))


def test_what_is_given_is_not_derived():
    som = SOEMMixture(grid_shape=(4, 10)).fit(UNIFORM)
    assert som.covariance_type_ == "spherical"
    assert_allclose(som.stage_values_, np.geomspace(3, 0.5, 5))
    som.set_params(covariance_type="diag", sigma_start=2, sigma_end=0, n_stages=3)
    assert som.fit(UNIFORM).covariances_.shape == (40, 2)
    assert_allclose(som.stage_values_, [2, 1, 0])
    assert SOEMMixture(4).fit(UNIFORM).covariance_type_ == "diag"


@pytest.mark.parametrize("shape", [(12, 12), (1, 30), (2, 2)])
@pytest.mark.parametrize("n_rows", [1, 3, 20])
def test_a_map_may_have_more_nodes_than_rows(shape, n_rows):
    X = UNIFORM[:n_rows]
    som = SOEMMixture(grid_shape=shape, random_state=0).fit(X)
    assert np.isfinite(som.score_samples(UNIFORM)).all()
    assert som.quantization_error(X) < (0.25 if shape == (2, 2) else 0.07)


def test_a_map_follows_the_weights():
    weights = np.where(UNIFORM[:, 0] < 0.5, 1, 1e-9)
    som = SOEMMixture(grid_shape=(5, 5)).fit(UNIFORM, sample_weight=weights)
    assert som.means_[:, 0].max() < 0.5
