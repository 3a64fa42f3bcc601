"""Statistics add up: over weights, batches and threads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_pbsom import DAEMMixture, EMMixture, MAPMixture, SOEMMixture

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@parametrize_with_checks(
    [
        EMMixture(),
        EMMixture(covariance_type="full"),
        DAEMMixture(n_stages=2),
        SOEMMixture(n_stages=2),
        MAPMixture(),
    ]
)
def test_common_checks(estimator, check):
    check(estimator)


def test_integer_weights_equal_repeated_rows(naive, algorithm, form):
    X = naive.clusters()
    repeats = np.random.default_rng(0).integers(4, size=len(X))
    params = {
        **naive.start(X, 4, form, None),
        "variance_floor": 0.02,
        "random_state": 0,
    }
    weighted = algorithm(**params).fit(X, sample_weight=repeats)
    repeated = algorithm(**params).fit(X.repeat(repeats, axis=0))
    for name in "weights_", "means_", "covariances_", "counts_", "lower_bounds_":
        assert_allclose(getattr(weighted, name), getattr(repeated, name), rtol=1e-6)


def test_the_start_heeds_the_weights():
    X = np.repeat([[0.0], [10], [1000]], 50, axis=0) + np.linspace(0, 1, 150)[:, None]
    weights = np.repeat([1, 1, 1e-12], 50)
    mixture = EMMixture(2, random_state=0).fit(X, sample_weight=weights)
    assert_allclose(np.sort(mixture.means_.ravel()), [0.16, 10.5], atol=0.01)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_bad_weights_are_refused(weight):
    with pytest.raises(ValueError, match="sample_weight must be finite"):
        EMMixture().fit(np.eye(2), sample_weight=[1, weight])


@pytest.mark.parametrize("batch_size", [7, 500])
def test_a_stream_comes_near_the_batch_fit(naive, algorithm, form, batch_size):
    X = naive.clusters(n_rows=100 + 100 * batch_size, n_clusters=2, seed=3)
    params = {"n_components": 2, "covariance_type": form, "random_state": 0}
    streamed = algorithm(**params).partial_fit(X[:100])
    first = streamed.score(X)
    for batch in np.split(X[100:], 100):
        streamed.partial_fit(batch)
    whole = algorithm(**params).fit(X).score(X)
    assert whole - streamed.score(X) < (whole - first) / 2
    assert streamed.counts_.sum() == pytest.approx(len(X))


def test_a_stream_does_not_pile_up_regularization():
    X = np.tile([[-1.0], [1.0]], (10, 1))
    mixture = EMMixture(reg_covar=0.5)
    for _ in range(20):
        mixture.partial_fit(X)
    assert_allclose(mixture.covariances_, [[1.5]])


def test_chunks_and_threads_change_nothing(naive, form):
    X = naive.clusters(n_rows=40_000, n_features=12, n_clusters=3)
    params = {**naive.start(X, 112, form), "max_iter": 1}
    alone = EMMixture(**params).fit(X)
    shared = EMMixture(**params, n_jobs=2).fit(X)
    assert_array_equal(alone.covariances_, shared.covariances_)
    assert_array_equal(alone.score_samples(X), shared.score_samples(X))

    posteriors = EMMixture(**{**params, "max_iter": 0}).fit(X).predict_proba(X)
    assert_allclose(alone.means_, posteriors.T @ X / posteriors.sum(axis=0)[:, None])
    assert_allclose(alone.score_samples(X)[-9:], alone.score_samples(X[-9:]))
    assert_array_equal(alone.predict(X), alone.predict_proba(X).argmax(axis=1))
