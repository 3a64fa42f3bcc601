"""Data on which GaussianMixture's defaults fail."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from sklearn_pbsom import DAEMMixture, EMMixture, SOEMMixture

pytestmark = pytest.mark.filterwarnings("error")
with_learned_weights = pytest.mark.parametrize(
    "algorithm", [EMMixture, DAEMMixture, partial(SOEMMixture, learn_weights=True)]
)


def two_clusters(offset, scale, gap, dtype):
    """Clusters of deviation `scale`, `gap` deviations apart along each feature."""
    rng = np.random.default_rng(0)
    labels = np.arange(1000) % 2
    unit = rng.normal(size=(1000, 3)) + labels[:, None] * np.asarray(gap)
    return (offset + unit * scale).astype(dtype), labels


def assert_recovers(naive, mixture, X, labels):
    found = mixture.fit_predict(X)
    assert (
        len(set(zip(found, labels, strict=True))) == len(set(found)) == len(set(labels))
    )
    groups = [X[found == k].astype(float) for k in range(mixture.n_components)]
    variances = np.array([group.var(axis=0) for group in groups])
    if mixture.covariance_type in ("tied", "spherical"):
        axis = int(mixture.covariance_type == "spherical")
        variances[:] = variances.mean(axis=axis, keepdims=True)
    errors = mixture.means_ - [group.mean(axis=0) for group in groups]
    assert np.abs(errors / np.sqrt(variances)).max() < 0.06
    diagonals = naive.matrices(mixture).diagonal(axis1=1, axis2=2)
    assert_allclose(diagonals, variances, rtol=0.01)
    # A Gaussian's mean log-density on its own rows follows from its variances.
    expected = -0.5 * np.log(2 * np.pi * np.e * variances).sum(axis=1).mean()
    assert mixture.score(X) == pytest.approx(expected - np.log(len(groups)), abs=0.03)


@pytest.mark.parametrize(
    ("offset", "scale", "gap", "dtype"),
    [
        (1e4, 1, 10, np.float32),
        (1e9, 1, 10, np.float64),
        (0, 1e-5, 10, np.float32),
        (0, 1e-5, 10, np.float64),
        (0, 1e-25, 10, np.float32),
        (0, 1e25, 10, np.float32),
        (0, 0.01, 1e6, np.float32),
        (0, 0.01, 1e6, np.float64),
        (0, 0.01, [1e6, 0, 0], np.float32),
        (0, 1, 300, np.float32),
        (0, 1e-6, 1e10, np.float64),
    ],
)
def test_offsets_scales_and_gaps(naive, algorithm, form, offset, scale, gap, dtype):
    mixture = algorithm(2, covariance_type=form, random_state=0)
    assert_recovers(naive, mixture, *two_clusters(offset, scale, gap, dtype))


@pytest.mark.parametrize("form", ["diag", "full", "tied"])
@pytest.mark.parametrize("gap", [10, [12, 0, 0], [0, 12, 0]])
def test_features_in_unlike_units(naive, algorithm, form, dtype, gap):
    mixture = algorithm(2, covariance_type=form, random_state=0)
    assert_recovers(naive, mixture, *two_clusters(0, [1e-5, 1e3, 1], gap, dtype))


@pytest.mark.parametrize("n_clusters", [3, 4, 6])
def test_many_tight_clusters(naive, algorithm, form, dtype, n_clusters):
    rng = np.random.default_rng(n_clusters)
    labels = np.arange(1200) % n_clusters
    X = rng.uniform(0, 1e4, (n_clusters, 3))[labels] + rng.normal(0, 0.01, (1200, 3))
    mixture = algorithm(n_clusters, covariance_type=form, random_state=0)
    assert_recovers(naive, mixture, X.astype(dtype), labels)


@pytest.mark.parametrize("value", [0, 0.1, 1e9])
def test_a_constant_column_changes_nothing_else(algorithm, form, dtype, value):
    X, _ = two_clusters(0, 1, 10, dtype)
    wider = np.column_stack([X, np.full(len(X), value, dtype)])
    mixture = algorithm(2, covariance_type=form, random_state=0)
    expected = np.sort(mixture.fit(X).means_, axis=0)
    means = np.sort(mixture.fit(wider).means_, axis=0)
    assert_allclose(means[:, :3], expected, atol=1e-3)
    assert_allclose(means[:, 3], wider[0, 3], rtol=1e-14, atol=1e-30)
    assert np.isfinite(mixture.score_samples(wider)).all()


@pytest.mark.parametrize("n_distinct", [1, 3])
def test_more_components_than_distinct_rows(algorithm, form, dtype, n_distinct):
    distinct = np.array([[0.1, 5], [3, -2], [-4, 1]], dtype)[:n_distinct]
    X = np.repeat(distinct, 40, axis=0)
    mixture = algorithm(6, covariance_type=form, random_state=0).fit(X)
    assert_allclose(mixture.means_[mixture.predict(distinct)], distinct, atol=1e-4)
    assert mixture.weights_.sum() == pytest.approx(1)
    assert np.isfinite(mixture.score_samples(X + 1)).all()


def test_collinear_features(algorithm, dtype):
    X, labels = two_clusters(0, 1, 10, dtype)
    X = np.column_stack([X, X[:, 0] * 3 - X[:, 1], X[:, 2]])
    mixture = algorithm(2, covariance_type="full", random_state=0).fit(X)
    assert len(set(zip(mixture.predict(X), labels, strict=True))) == 2


def test_a_starved_component_is_frozen(naive, form, dtype):
    X, _ = two_clusters(0, 1, 10, dtype)
    params = naive.start(X, 3, form, reg_covar=None)
    params["means_init"][2] = 1e3
    mixture = EMMixture(**params).fit(X)
    assert_allclose(mixture.weights_, [0.5, 0.5, 0], atol=1e-6)
    assert_allclose(mixture.means_, [[0] * 3, [10] * 3, [1e3] * 3], atol=0.2)


def test_outliers_are_scored(naive, form, dtype):
    X, _ = two_clusters(0, 1, 10, dtype)
    mixture = EMMixture(2, covariance_type=form, random_state=0).fit(X)
    rows = np.array([[1e6, 0, 0], [0, 0, 0], [-1e6, 1e6, 1e6]], dtype)
    logs = naive.log_densities(rows, mixture.means_, naive.matrices(mixture))
    expected = logsumexp(logs, b=mixture.weights_, axis=1)
    assert_allclose(mixture.score_samples(rows), expected, rtol=1e-5)
    rows[0] = np.finfo(dtype).max / 8
    assert np.isfinite(mixture.score_samples(rows)).all()
    assert_allclose(mixture.predict_proba(rows).sum(axis=1), 1, rtol=1e-6)


def test_an_outlier_in_training_blurs_no_cluster(naive, form, dtype):
    X, _ = two_clusters(0, 1, 10, dtype)
    X[5] = 1e6
    mixture = EMMixture(3, covariance_type=form, random_state=0).fit(X)
    variances = naive.matrices(mixture)[mixture.predict(X[:2])].diagonal(0, 1, 2)
    assert_allclose(variances, 1, atol=0.2)


def test_variance_floor_holds_in_every_direction(naive, algorithm, form):
    X, _ = two_clusters(0, 1, [10, 0, 0], float)
    mixture = algorithm(2, covariance_type=form, variance_floor=0.2).fit(X)
    floor = 0.2 * (X.var(axis=0).mean() if form == "spherical" else X.var(axis=0))
    lowest = np.linalg.eigvalsh(
        naive.matrices(mixture) / np.sqrt(np.outer(floor, floor))
    )
    assert_allclose(lowest[:, 0], 1)
    assert mixture.n_floored_ == (1 if form == "tied" else 2)


def test_collapse_without_regularization_is_explained(form):
    with pytest.raises(ValueError, match="Leave reg_covar at its default"):
        EMMixture(covariance_type=form, reg_covar=0).fit(np.ones((9, 2)))


@with_learned_weights
@pytest.mark.parametrize("form", ["diag", "full"])
@pytest.mark.parametrize("n_tight", [20, 300])
def test_a_tight_cluster_beside_a_wide_one(naive, algorithm, form, n_tight):
    rng = np.random.default_rng(0)
    tight = rng.normal(0, 0.01, (n_tight, 2))
    X = np.vstack([tight, rng.normal(1e4, 1e3, (700, 2))])
    mixture = algorithm(2, covariance_type=form, random_state=0).fit(X)
    variances = naive.matrices(mixture)[mixture.predict(tight)[0]].diagonal()
    assert_allclose(variances, tight.var(axis=0), rtol=0.02)


def test_hundreds_of_tight_clusters():
    rng = np.random.default_rng(0)
    centers = rng.uniform(0, 1e4, (300, 2))
    X = centers.repeat(20, axis=0) + rng.normal(0, 0.01, (6000, 2))
    variances = EMMixture(300, random_state=0).fit(X).covariances_
    assert np.median(variances) == pytest.approx(1e-4, rel=0.15)


@pytest.mark.parametrize("width", [2, 12])
@pytest.mark.parametrize("size", [8, 16])
def test_a_map_with_a_wild_outlier(form, dtype, width, size):
    X = np.random.default_rng(0).normal(size=(300, width)).astype(dtype)
    X[0] = 1e6
    som = SOEMMixture(size, covariance_type=form, max_iter=500, random_state=0).fit(X)
    assert som.score(X[1:]) > -1.6 * width - 1  # A unit Gaussian gives -1.42 a feature.


@with_learned_weights
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("width", "n_first"), [(20, 500), (5, 100)])
def test_clusters_in_one_tiny_feature_among_large_ones(algorithm, seed, width, n_first):
    rng, first = np.random.default_rng(seed), np.arange(1000) < n_first
    X = rng.normal(0, 1e3, (1000, width))
    X[:, 0] = rng.normal(1e-4 * first, 1e-5)
    labels = algorithm(2, random_state=seed).fit_predict(X)
    assert len(set(zip(labels, first, strict=True))) == 2


def test_rare_pixels_are_not_taken_for_another_unit():
    X, digits = load_digits(return_X_y=True)
    fits = (EMMixture(10, random_state=seed).fit_predict(X) for seed in range(4))
    assert np.mean([adjusted_rand_score(digits, labels) for labels in fits]) > 0.45


@pytest.mark.parametrize("form", ["diag", "full"])
@pytest.mark.parametrize("size", [1, 10])
@pytest.mark.parametrize("unit", [1, 1 / 16])
def test_new_digits_score_at_least_as_under_scikit_learn(form, size, unit):
    X = load_digits().data * unit
    params = {"covariance_type": form, "random_state": 0}
    fits = (kind(size, **params).fit(X[:900]) for kind in (EMMixture, GaussianMixture))
    ours, theirs = (fit.score(X[900:]) for fit in fits)
    assert ours > theirs - 1e-3 * abs(theirs)


def test_a_row_that_matches_no_component_has_a_plausible_score():
    rng, labels = np.random.default_rng(0), np.arange(900) % 3
    X = np.column_stack([np.eye(3)[labels], rng.normal(size=900) + 9 * labels])
    mixture = EMMixture(3, random_state=0).fit(X)
    assert adjusted_rand_score(labels, mixture.predict(X)) == 1
    assert mixture.score([[1, 1, 1, 9]]) > -1000  # It is -1e6 with a ridge alone.
    assert mixture.score(X) > GaussianMixture(3, random_state=0).fit(X).score(X)


def test_refinement_takes_no_repeated_value_for_a_cluster():
    rng, labels = np.random.default_rng(0), np.arange(1000) % 2
    X = np.rint(rng.normal(0, 0.8, (1000, 3)) + 8 * labels[:, None])
    assert DAEMMixture("auto", random_state=0).fit(X).n_components_ == 2


def test_a_matrix_from_fewer_rows_than_features_still_scores_new_rows():
    X = np.random.default_rng(0).normal(size=(220, 30))
    assert EMMixture(covariance_type="full").fit(X[:20]).score(X[20:]) > -1.7 * 30
