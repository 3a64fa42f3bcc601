"""Missing values, against each row's own marginal Gaussians."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris
from sklearn.impute import KNNImputer
from sklearn.linear_model import LinearRegression

from sklearn_pbsom import DAEMMixture, EMMixture, MAPMixture, SOEMMixture

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def with_gaps(X, share=0.25, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def conditionals(X, weights, means, covariances):
    """Log-joints (n, k), filled rows (n, k, d) and their covariances (n, k, d, d)."""
    (n, d), size = X.shape, len(means)
    logs, filled = np.tile(np.log(weights), (n, 1)), np.repeat(X[:, None], size, 1)
    spreads = np.zeros((n, size, d, d))
    for i, k in np.ndindex(n, size):
        gap, S = np.isnan(X[i]), covariances[k]
        seen, cross = S[~gap][:, ~gap], S[gap][:, ~gap]
        if not gap.all():
            logs[i, k] += multivariate_normal(means[k, ~gap], seen).logpdf(X[i, ~gap])
        slope = cross @ np.linalg.inv(seen)
        filled[i, k, gap] = means[k, gap] + slope @ (X[i, ~gap] - means[k, ~gap])
        spreads[i, k][np.ix_(gap, gap)] = S[gap][:, gap] - slope @ cross.T
    return logs, filled, spreads


def test_scores_and_fillings_are_those_of_the_marginals(naive, form, dtype):
    X = naive.clusters(n_features=5).astype(dtype)
    mixture = EMMixture(3, covariance_type=form, random_state=0).fit(X)
    rows = with_gaps(X[:40], 0.35)
    rows[0], rows[1], rows[2:5] = np.nan, X[1], X[2:5] * [1, np.nan, 1, np.nan, 1]
    state = mixture.weights_, mixture.means_, naive.matrices(mixture)
    logs, filled, _ = conditionals(rows.astype(float), *state)
    tolerance = {"atol": 1e-4 if dtype == np.float32 else 1e-9}
    assert_allclose(mixture.score_samples(rows), logsumexp(logs, 1), **tolerance)
    assert_allclose(mixture.predict_proba(rows), softmax(logs, 1), **tolerance)
    assert_array_equal(mixture.predict(rows), logs.argmax(axis=1))
    imputed, seen = mixture.impute(rows), ~np.isnan(rows)
    expected = np.einsum("ik,ikd->id", softmax(logs, 1), filled)
    assert_allclose(imputed, expected, **tolerance)
    assert_array_equal(imputed[seen], rows[seen])
    assert imputed.dtype == dtype
    assert not seen.all()


@pytest.mark.parametrize("beta", [1, 0.5])
def test_an_iteration_is_exact_em(naive, form, beta):
    X = naive.clusters(60, n_features=4)
    params, rows = naive.start(X, 3, form, reg_covar=0), with_gaps(X)
    first = EMMixture(**params, max_iter=2).fit(X)
    params.update(means_init=first.means_, precisions_init=first.precisions_)
    weights = np.arange(60) % 3 + 1.0
    mixture = SOEMMixture(
        **params, sigma_start=0, beta=beta, learn_weights=True, max_iter=1
    ).fit(rows, sample_weight=weights)

    state = params["weights_init"], first.means_, naive.matrices(first)
    logs, filled, spreads = conditionals(rows, *state)
    shares = softmax(beta * logs, 1) * weights[:, None]
    counts = shares.sum(axis=0)
    means = np.einsum("ik,ikd->kd", shares / counts, filled)
    spreads += np.einsum("ikd,ike->ikde", filled - means, filled - means)
    full, eye = np.einsum("ik,ikde->kde", shares / counts, spreads), np.eye(4)
    expected = {
        "full": full,
        "diag": full * eye,
        "spherical": np.trace(full, axis1=1, axis2=2)[:, None, None] / 4 * eye,
        "tied": np.average(full, axis=0, weights=counts) * np.ones_like(full),
    }[form]
    objective = np.average(logsumexp(beta * logs, 1), weights=weights) / beta
    assert mixture.lower_bound_ == pytest.approx(objective)
    assert_allclose(mixture.means_, means)
    assert_allclose(naive.matrices(mixture), expected, atol=1e-9)


@pytest.mark.parametrize("share", [0.1, 0.4])
def test_every_class_learns_from_rows_with_gaps(algorithm, form, dtype, share):
    rng, centers = np.random.default_rng(0), 9 * np.eye(4) + 9 * np.eye(4)[[1, 2, 3, 0]]
    X = (centers[np.arange(2000) % 4] + rng.normal(1e4, 1, (2000, 4))).astype(dtype)
    mixture = algorithm(4, covariance_type=form, refine=True, random_state=0)
    mixture.fit(with_gaps(X, share))
    assert_allclose(mixture.means_[mixture.predict(X[:4])] - 1e4, centers, atol=0.25)
    assert mixture.score(X) > mixture.fit(X).score(X) - 0.03


def test_auto_takes_no_pile_of_gaps_for_a_cluster(form):
    rng = np.random.default_rng(0)
    X = 8 * np.eye(3)[np.arange(900) % 3] + rng.normal(size=(900, 3))
    mixture = DAEMMixture("auto", covariance_type=form, random_state=0)
    assert mixture.fit(with_gaps(X, 0.3)).n_components_ == 3


def test_one_gaussian_imputes_by_least_squares(naive):
    X = naive.clusters(n_features=4)
    mixture = EMMixture(covariance_type="full", reg_covar=0).fit(X)
    expected = LinearRegression().fit(X[:, :3], X[:, 3]).predict(X[:, :3])
    assert_allclose(mixture.impute(X * [1, 1, 1, np.nan])[:, 3], expected)


def test_iris_is_filled_better_than_by_neighbors():
    X = load_iris().data
    rows = with_gaps(X, 0.2)
    ours = DAEMMixture(3, covariance_type="tied", random_state=0).fit(rows).impute(rows)
    assert np.std(ours - X) < np.std(KNNImputer().fit_transform(rows) - X)


def test_streams_adaptation_maps_and_threads_take_gaps(naive):
    X = naive.clusters(30_000, n_features=12)
    rows, whole = with_gaps(X, 0.05), EMMixture(40, max_iter=2, random_state=0).fit(X)
    assert_array_equal(whole.impute(rows), whole.set_params(n_jobs=2).impute(rows))
    assert_allclose(MAPMixture(whole).fit(rows).score(X), whole.score(X), atol=0.05)
    assert_allclose(whole.score(X), whole.partial_fit(rows).score(X), atol=0.05)
    som = SOEMMixture(grid_shape=(3, 3), random_state=0).fit(rows[:500])
    errors = [som.quantization_error(each[:500]) for each in (X, rows)]
    assert errors[1] == pytest.approx(errors[0], rel=0.03)


@pytest.mark.parametrize("reg_covar", [None, 1e-6])
def test_empty_columns_and_infinity_are_refused(naive, reg_covar):
    X, mixture = naive.clusters(), EMMixture(2, reg_covar=reg_covar)
    with pytest.raises(ValueError, match=r"columns \[1\] of X hold nothing but NaN"):
        mixture.fit(X * [1, np.nan, 1])
    with pytest.raises(ValueError, match="infinity"):
        mixture.fit(X).score([[np.nan, np.inf, 0]])


def test_a_column_with_few_values_is_enough(naive):
    X = naive.clusters(5000)
    X[4:, 1] = X[0, 1] = np.nan
    assert EMMixture().fit(X).means_[0, 1] == pytest.approx(X[1:4, 1].mean(), abs=0.01)
