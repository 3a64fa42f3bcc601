"""MAPMixture against the formulas of Reynolds, Quatieri and Dunn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import GaussianMixture

from sklearn_pbsom import EMMixture, MAPMixture

EVERYTHING = ("means", "weights", "covariances")


@pytest.mark.parametrize("kind", [EMMixture, GaussianMixture])
def test_follows_the_formulas(naive, kind):
    prior = kind(4, covariance_type="diag", random_state=0).fit(naive.clusters())
    X = naive.clusters()[:60] * 1.2 + 0.5
    posteriors = prior.predict_proba(X)
    counts = posteriors.sum(axis=0)[:, None]
    pull = counts / (counts + 10)
    means = pull * (posteriors.T @ X) / counts + (1 - pull) * prior.means_
    squares = pull * (posteriors.T @ X**2) / counts
    squares += (1 - pull) * (prior.covariances_ + prior.means_**2)
    weights = (pull * counts / len(X)).ravel() + (1 - pull.ravel()) * prior.weights_

    adapted = MAPMixture(prior, relevance=10, adapt=EVERYTHING).fit(X)
    assert_allclose(adapted.means_, means)
    assert_allclose(adapted.covariances_, squares - means**2)
    assert_allclose(adapted.weights_, weights / weights.sum())

    adapted = MAPMixture(prior, relevance=10).fit(X)
    assert_allclose(adapted.means_, means)
    assert_array_equal(adapted.covariances_, prior.covariances_)
    assert_array_equal(adapted.weights_, prior.weights_)


def test_batches_and_weights_equal_one_fit(naive, form):
    prior = EMMixture(4, covariance_type=form, random_state=0).fit(naive.clusters())
    X = naive.clusters()[:60] + 0.5
    model = MAPMixture(prior, adapt=EVERYTHING)
    whole = clone(model).fit(np.concatenate([X, X[:9], X[:9]]))
    model.partial_fit(X[9:]).partial_fit(X[:9], sample_weight=np.full(9, 3))
    assert_allclose(model.score_samples(X), whole.score_samples(X))


@pytest.mark.parametrize("wrap", [FrozenEstimator, lambda mixture: mixture])
def test_cloning_keeps_a_fitted_background(naive, wrap):
    prior = EMMixture(4, random_state=0).fit(naive.clusters())
    adapted = clone(MAPMixture(wrap(prior), relevance=1e12)).fit(np.zeros((1, 3)))
    assert_allclose(adapted.means_, prior.means_)


@pytest.mark.parametrize(
    ("params", "width", "message"),
    [
        ({}, 2, "2 features, but the background has 3"),
        ({"adapt": ["mean"]}, 3, "adapt must be some of"),
        ({"relevance": 0}, 3, "relevance"),
        ({"relevance": np.nan}, 3, "relevance"),
    ],
)
def test_bad_input_is_explained(naive, params, width, message):
    prior = EMMixture().fit(naive.clusters())
    with pytest.raises(ValueError, match=message):
        MAPMixture(prior, **params).fit(np.zeros((5, width)))


def test_columns_have_to_match_the_backgrounds(naive):
    table = pd.DataFrame(naive.clusters(), columns=list("abc"))
    with pytest.raises(ValueError, match="same columns in the same order"):
        MAPMixture(EMMixture().fit(table)).fit(table[list("cba")])


def test_refitting_the_users_background_changes_nothing(naive):
    X = naive.clusters()
    prior = EMMixture().fit(X)
    adapted = MAPMixture(prior).fit(X)
    prior.fit(X + 100)
    assert_allclose(adapted.partial_fit(X).means_[0], X.mean(axis=0))
