"""The compiled building blocks against NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from sklearn_pbsom.mixture import Gaussians, MixtureStack
from sklearn_pbsom.mixture._softmax import Outputs, softmax_block


def test_softmax_is_exact_to_rounding(dtype):
    logits = np.array([np.zeros(640), np.linspace(-39, 39, 640)], dtype)
    out = Outputs.allocate(logits.T, n_posteriors=2)
    softmax_block(logits.copy(), 0, 0, out, *np.empty((2, 640), dtype))
    rounding = 40 * np.finfo(dtype).eps
    assert_allclose(out.posteriors, softmax(logits.T.astype(float), 1), rtol=rounding)
    assert_allclose(out.log_totals[0], logsumexp(logits, axis=0), atol=rounding)


@pytest.mark.parametrize(("n_mixtures", "size"), [(1, 3), (70, 3), (3, 130)])
def test_a_stack_scores_each_mixture_with_weighted_features(dtype, n_mixtures, size):
    rng = np.random.default_rng(0)
    X, importance = rng.normal(size=(333, 4)).astype(dtype), rng.uniform(0.1, 2, 4)
    mixtures, expected = [], []
    for _ in range(n_mixtures):
        weights, means = rng.dirichlet(np.ones(size)), rng.normal(size=(size, 4))
        deviations = rng.uniform(0.3, 2, (size, 4))
        means[0], deviations[0] = X[0], 1e-4  # Too tight for the expanded square.
        mixtures.append(Gaussians.from_arrays(weights, means, deviations**2))
        terms = norm.logpdf(X[:, None], means, deviations)
        expected.append(logsumexp(terms @ importance, b=weights, axis=1))
    scores = MixtureStack(mixtures, importance).log_likelihoods(X)
    assert_allclose(scores, expected, atol=300 * np.finfo(dtype).eps, rtol=1e-6)


def test_rows_of_the_wrong_width_never_reach_a_kernel():
    mixture = Gaussians.from_arrays([1], [[0, 0]], [[1, 1]])
    for score in mixture.log_likelihood, MixtureStack([mixture]).log_likelihoods:
        with pytest.raises(ValueError, match="2 features"):
            score(np.zeros((4, 3)))


def test_arrays_that_do_not_fit_never_make_a_mixture():
    mixture = Gaussians.from_arrays([0.5, 0.5], np.eye(2), np.ones((2, 2)))
    with pytest.raises(ValueError, match="do not fit"):
        replace(mixture, factors=mixture.factors[:1])
