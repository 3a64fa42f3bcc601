from itertools import product

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from sklearn_pbsom.diarization import _blocks
from sklearn_pbsom.diarization._blocks import best_path, held_out_scores, join_pieces
from sklearn_pbsom.diarization._settings import SETTINGS


def moments_of(frames):
    extended = np.concatenate((frames, np.ones_like(frames[..., :1])), axis=-1)
    return extended.swapaxes(-1, -2) @ extended


@pytest.mark.parametrize("seed", range(10))
def test_best_path_is_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    scores, costs = rng.normal(size=(6, 3)), rng.uniform(0, 2, 6)

    def total(path):
        return scores[range(6), path].sum() - costs[1:] @ (np.diff(path) != 0)

    best = max(product(range(3), repeat=6), key=total)
    assert tuple(best_path(scores, costs)) == best


def test_pieces_that_differ_only_in_correlation_are_told_apart():
    rng = np.random.default_rng(0)
    truth = rng.permutation(np.arange(18) % 3)
    frames = [
        rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 400)
        for r in np.array([-0.8, 0, 0.8])[truth]
    ]
    labels = join_pieces(moments_of(np.array(frames)), 3)
    np.testing.assert_array_equal(labels == labels[:, None], truth == truth[:, None])


def test_blocks_are_scored_by_gaussians_that_have_not_seen_their_fold():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 90)
    blocks = rng.normal(labels[:, None, None], 1, (90, 10, 3))
    scores = held_out_scores(moments_of(blocks), 1.0 * (labels == np.c_[:2]))

    folds = np.arange(90) // SETTINGS.fold_blocks % _blocks._N_FOLDS
    prior, expected = SETTINGS.cluster_relevance, np.empty((90, 2))
    for block, cluster in np.ndindex(expected.shape):
        seen = blocks[(labels == cluster) & (folds != folds[block])].reshape(-1, 3)
        mean = seen.sum(axis=0) / (len(seen) + prior)
        squares = (seen.T @ seen + prior * np.eye(3)) / (len(seen) + prior)
        gaussian = multivariate_normal(mean, squares - np.outer(mean, mean))
        expected[block, cluster] = gaussian.logpdf(blocks[block]).sum()
    assert np.ptp(scores - expected) < 1e-3  # They differ by one constant.
