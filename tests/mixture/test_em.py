"""EMMixture against scikit-learn's GaussianMixture."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from sklearn_pbsom import EMMixture

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ATTRIBUTES = "weights_ means_ covariances_ precisions_ precisions_cholesky_".split()  # noqa: SIM905


@pytest.mark.parametrize("shape", [(700, 3, 4), (333, 1, 2), (1301, 9, 7), (90, 2, 1)])
def test_equals_scikit_learn_from_the_same_start(naive, form, dtype, shape):
    X = naive.clusters(*shape).astype(dtype)
    params = {**naive.start(X, shape[2], form, 1e-3), "max_iter": 6, "tol": 0}
    ours = EMMixture(**params).fit(X)
    wide = X.astype(float)
    theirs = GaussianMixture(**params).fit(wide)
    tolerance = {"rtol": 1e-8, "atol": 1e-9}
    if dtype == np.float32:
        tolerance = {"rtol": 1e-3, "atol": 1e-3}
    for name in ATTRIBUTES:
        assert getattr(ours, name).dtype == dtype
        assert getattr(ours, name).shape == getattr(theirs, name).shape
        assert_allclose(getattr(ours, name), getattr(theirs, name), **tolerance)
    assert_allclose(ours.lower_bound_, theirs.lower_bound_, **tolerance)
    for method in "score_samples", "predict_proba", "score", "bic", "aic":
        assert_allclose(
            getattr(ours, method)(X), getattr(theirs, method)(wide), **tolerance
        )
    assert np.mean(ours.predict(X) == theirs.predict(wide)) > 0.998


def test_stops_when_scikit_learn_does(naive, form):
    X = naive.clusters()
    params = naive.start(X, 4, form)
    ours, theirs = EMMixture(**params).fit(X), GaussianMixture(**params).fit(X)
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, True)


def test_has_every_parameter_and_attribute_of_gaussian_mixture(algorithm, naive):
    X = naive.clusters()
    theirs, ours = GaussianMixture(2).fit(X), algorithm(2).fit(X)
    assert set(vars(theirs)) <= set(vars(ours))


@pytest.mark.parametrize("init", ["kmeans", "k-means++", "random_from_data", "random"])
def test_every_start_finds_clear_clusters(init):
    X, truth = make_blobs(400, centers=[[0, 0], [9, 9], [-9, 18]], random_state=0)
    mixture = EMMixture(3, init_params=init, n_init=8, tol=1e-7, random_state=0)
    assert adjusted_rand_score(truth, mixture.fit_predict(X)) == 1


def test_default_start_reaches_scikit_learns_optimum_on_iris(form):
    X = load_iris().data
    theirs = GaussianMixture(3, covariance_type=form, random_state=0).fit(X)
    ours = EMMixture(3, covariance_type=form, random_state=0).fit(X)
    assert ours.score(X) > theirs.score(X) - 0.01


def test_n_init_keeps_the_best_start(naive):
    X = naive.clusters(n_clusters=9)
    rng = np.random.RandomState(0)
    params = {"n_components": 6, "init_params": "random_from_data"}
    singles = [EMMixture(**params, random_state=rng).fit(X) for _ in range(5)]
    bounds = [single.lower_bound_ for single in singles]
    assert len(set(bounds)) > 1
    best = EMMixture(**params, n_init=5, random_state=0).fit(X)
    assert best.lower_bound_ == max(bounds)


def test_warm_start_goes_on_where_it_stopped(naive, form):
    X = naive.clusters()
    params = {**naive.start(X, 4, form), "tol": 0}
    stepped = EMMixture(**params, max_iter=2, warm_start=True).fit(X).fit(X).fit(X)
    assert_allclose(stepped.means_, EMMixture(**params, max_iter=6).fit(X).means_)
    with pytest.raises(ValueError, match="Cannot go on from 4 fitted components"):
        stepped.set_params(n_components=5).fit(X)


def test_running_out_of_iterations_is_reported(algorithm, naive):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        mixture = algorithm(4, max_iter=2, tol=0).fit(naive.clusters())
    assert not mixture.converged_
    assert (
        mixture.n_iter_ == len(mixture.lower_bounds_) == 2 * len(mixture.stage_values_)
    )


def test_no_iterations_return_the_start(naive, form):
    X = naive.clusters()
    params = naive.start(X, 4, form)
    mixture = EMMixture(**params, max_iter=0).fit(X)
    assert_allclose(mixture.means_, params["means_init"])
    assert_allclose(mixture.precisions_, params["precisions_init"])


def test_samples_follow_the_mixture(naive, form):
    mixture = EMMixture(3, covariance_type=form, random_state=0).fit(naive.clusters())
    X, labels = mixture.sample(60_000)
    assert_allclose(np.bincount(labels) / len(X), mixture.weights_, atol=0.01)
    for k, covariance in enumerate(naive.matrices(mixture)):
        assert_allclose(X[labels == k].mean(axis=0), mixture.means_[k], atol=0.06)
        assert_allclose(np.cov(X[labels == k].T), covariance, atol=0.12, rtol=0.05)


def test_tables_layouts_and_integers_give_one_result(naive):
    X = (naive.clusters() * 10).astype(int)
    expected = EMMixture(4, random_state=0).fit(X.astype(float)).means_
    table = pd.DataFrame(X, columns=list("abc"))
    for same in X, X.tolist(), np.asfortranarray(X), table:
        mixture = EMMixture(4, random_state=0).fit(same)
        assert_array_equal(mixture.means_, expected)
    assert mixture.feature_names_in_.tolist() == list("abc")
    with pytest.raises(ValueError, match="feature names should match"):
        mixture.score(table[list("cba")])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_components": 701}, "n_samples = 700 for 701 components. Give more rows"),
        ({"n_components": 0}, "n_components == 0"),
        ({"covariance_type": "diagonal"}, "covariance_type must be one of"),
        ({"init_params": "pca"}, "init_params must be one of"),
        ({"tol": np.nan}, "tol must be a number >= 0"),
        ({"reg_covar": -1}, "reg_covar must be a number >= 0"),
        ({"weights_init": [0.5]}, "sum to 1"),
        ({"means_init": [[0, 0]]}, r"means_init should have the shape \(1, 3\)"),
        ({"precisions_init": [[1, 1, -1]]}, "positive definite"),
        ({"covariance_type": "tied", "precisions_init": np.tri(3)}, "symmetric"),
    ],
)
def test_bad_parameters_are_named(naive, params, message):
    with pytest.raises(ValueError, match=message):
        EMMixture(**params).fit(naive.clusters())


def test_verbose_prints_the_objective(naive, capsys):
    mixture = EMMixture(2, verbose=1, verbose_interval=1).fit(naive.clusters())
    assert f"iteration 1: {mixture.lower_bounds_[0]:.5f}" in capsys.readouterr().out


def test_a_failed_fit_leaves_the_earlier_one_whole(naive):
    X = naive.clusters()
    mixture = EMMixture(4).fit(X)
    expected = mixture.score(X)
    with pytest.raises(ValueError, match="n_samples = 2"):
        mixture.fit(X[:2, :2])
    assert mixture.score(X) == expected


def test_a_warm_start_knows_that_it_has_converged(algorithm, naive):
    X = naive.clusters()
    mixture = algorithm(4, warm_start=True, refine=False, random_state=0).fit(X)
    mixture.set_params(max_iter=1).fit(X)
    assert (mixture.converged_, mixture.n_iter_) == (True, 1)
