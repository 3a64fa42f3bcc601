"""Shared inputs, and the papers' equations written with no thought for speed."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from sklearn_pbsom import DAEMMixture, EMMixture, SOEMMixture


@pytest.fixture(params=["diag", "spherical", "full", "tied"])
def form(request):
    return request.param


@pytest.fixture(params=[EMMixture, DAEMMixture, SOEMMixture])
def algorithm(request):
    return request.param


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


def clusters(n_rows=700, n_features=3, n_clusters=4, seed=0):
    """Overlapping, correlated clusters."""
    rng = np.random.default_rng(seed)
    centers = rng.normal(0, 3, (n_clusters, n_features))
    mixing = np.eye(n_features) + rng.normal(0, 0.5 / n_features, (n_features,) * 2)
    noise = rng.normal(size=(n_rows, n_features)) @ mixing
    return centers[rng.integers(n_clusters, size=n_rows)] + noise


def start(X, size, form, reg_covar=1e-6):
    """Parameters that give any mixture, ours or scikit-learn's, the same start."""
    width = X.shape[1]
    precisions = {
        "diag": np.ones((size, width)),
        "spherical": np.ones(size),
        "full": np.tile(np.eye(width), (size, 1, 1)),
        "tied": np.eye(width),
    }
    return {
        "n_components": size,
        "covariance_type": form,
        "reg_covar": reg_covar,
        "weights_init": np.full(size, 1 / size),
        "means_init": np.array(X[:size], dtype=float),
        "precisions_init": precisions[form] / 4,
    }


def matrices(mixture):
    """One covariance matrix a component, whatever the covariance type."""
    size, width = mixture.means_.shape
    covariances = np.asarray(mixture.covariances_, dtype=float)
    if mixture.covariance_type in (None, "diag", "spherical"):
        return covariances.reshape(size, 1, -1) * np.eye(width)
    return np.broadcast_to(covariances, (size, width, width))


def log_densities(X, means, covariances):
    pairs = zip(means, covariances, strict=True)
    return np.column_stack([multivariate_normal(m, c).logpdf(X) for m, c in pairs])


def step(X, state, form, beta=1.0, H=None, learn_weights=True):
    """One iteration of Bouziane et al.; returns the new state and the objective."""
    weights, means, covariances = state
    H = np.eye(len(means)) if H is None else H
    logits = beta * (log_densities(X, means, covariances) @ H.T + np.log(weights))
    totals = logsumexp(logits, axis=1, keepdims=True)
    posteriors = np.exp(logits - totals)
    shares = posteriors @ H
    counts = shares.sum(axis=0)
    means = shares.T @ X / counts[:, None]
    full = np.array([np.cov(X.T, aweights=share, bias=True) for share in shares.T])
    eye = np.eye(X.shape[1])
    covariances = {
        "full": full,
        "diag": full * eye,
        "spherical": np.trace(full, axis1=1, axis2=2)[:, None, None] / len(eye) * eye,
        "tied": np.average(full, axis=0, weights=counts) * np.ones_like(full),
    }[form]
    weights = posteriors.mean(axis=0) if learn_weights else weights
    return (weights, means, covariances + 1e-6 * eye), totals.mean() / beta


@pytest.fixture
def naive():
    return SimpleNamespace(
        clusters=clusters,
        start=start,
        matrices=matrices,
        log_densities=log_densities,
        step=step,
    )
