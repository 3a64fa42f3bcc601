import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_pbsom import MFCC, EMMixture, SOEMMixture, Supervectors
from sklearn_pbsom.datasets import make_speakers


@parametrize_with_checks(
    [Supervectors(), Supervectors(n_channel_directions=1, n_voice_directions=1)]
)
def test_common_checks(estimator, check):
    check(estimator)


def naive_posteriors(mixture, frames, beta):
    covariances = mixture.covariances_
    if mixture.covariance_type == "tied":
        covariances = [covariances] * mixture.n_components
    logs = [
        np.log(weight) + multivariate_normal(mean, covariance).logpdf(frames)
        for weight, mean, covariance in zip(
            mixture.weights_, mixture.means_, covariances, strict=True
        )
    ]
    return softmax(beta * np.transpose(logs), axis=1)


@pytest.mark.parametrize("n_aligning", [0, 2])
@pytest.mark.parametrize("covariance_type", ["diag", "full", "spherical", "tied"])
def test_equals_the_naive_formulas(covariance_type, n_aligning):
    rng = np.random.default_rng(0)
    utterances = [rng.normal(rng.normal(size=5), size=(n, 5)) for n in (3, 80, 1500)]
    frames = np.vstack(utterances)
    seen, summed = slice(n_aligning or None), slice(n_aligning, None)
    mixture = GaussianMixture(3, covariance_type=covariance_type, random_state=0)
    mixture.fit(frames[:, seen])
    model = Supervectors(
        FrozenEstimator(mixture),
        relevance=4,
        beta=0.6,
        exponent=0.8,
        n_aligning=n_aligning,
    )
    vectors = model.fit_transform(utterances)

    # The whole set counts as one more frame in every component.
    weights = naive_posteriors(mixture, frames[:, seen], 0.6) + 1 / len(frames)
    weights /= weights.sum(axis=0)
    centers = weights.T @ frames[:, summed]
    scales = np.sqrt(weights.T @ frames[:, summed] ** 2 - centers**2)
    for vector, one in zip(vectors, utterances, strict=True):
        posteriors = naive_posteriors(mixture, one[:, seen], 0.6)
        adapted = (posteriors.T @ one[:, summed] + 4 * centers) / (
            posteriors.sum(axis=0)[:, None] + 4
        )
        shifts = ((adapted - centers) / scales).ravel()
        shifts = np.sign(shifts) * np.abs(shifts) ** 0.8
        assert_allclose(vector, shifts / np.linalg.norm(shifts), atol=1e-5)


def test_channel_directions_carry_over_to_new_speakers():
    rng = np.random.default_rng(0)
    channel = rng.normal(size=12)

    def record(n_speakers):
        voices = np.repeat(0.3 * rng.normal(size=(n_speakers, 1, 12)), 4, axis=0)
        channels = rng.normal(size=(len(voices), 1, 1)) * channel
        noise = rng.normal(size=(len(voices), 200, 12))
        return voices + channels + noise, np.repeat(range(n_speakers), 4)

    def accuracy(model):
        vectors = model.fit(*training).transform(X)
        nearest = KNeighborsClassifier(1).fit(vectors[::4], y[::4])
        return nearest.score(vectors[1::4], y[1::4])

    training, (X, y) = record(30), record(20)
    model = Supervectors(EMMixture(1), exponent=1, random_state=0)
    assert accuracy(model) < 0.7
    assert accuracy(model.set_params(n_channel_directions=1)) > 0.9


def test_feeds_an_ordinary_classifier():
    voices = make_speakers(4, random_state=0)
    test = np.char.endswith(voices.groups, "3")
    data = np.array([*voices.data, None], dtype=object)[:-1]
    model = make_pipeline(
        MFCC(normalize="mean"),
        Supervectors(SOEMMixture(16), random_state=0),
        KNeighborsClassifier(1),
    )
    model.fit(data[~test], voices.target[~test])
    assert model.score(data[test], voices.target[test]) >= 0.75


def test_is_the_same_for_every_n_jobs_and_unit():
    X = np.random.default_rng(0).normal(size=(8, 100, 3))
    X[..., 2] = 5  # A constant column.
    y = np.arange(8) % 2
    model = Supervectors(EMMixture(2), n_channel_directions=2, random_state=0)
    vectors = model.fit_transform(X, y)
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    assert_array_equal(model.set_params(n_jobs=2).fit_transform(X, y), vectors)
    model.set_params(n_channel_directions=0)
    assert_allclose(
        model.fit_transform(1e-3 * X + 1e5), model.fit_transform(X), atol=1e-3
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"beta": 0}, "beta"),
        ({"relevance": np.nan}, "relevance"),
        ({"n_aligning": 3}, "n_aligning"),
        ({"n_channel_directions": 2}, "Name each utterance's speaker"),
        ({"background": KNeighborsClassifier()}, "has to be a mixture"),
        ({"background": FrozenEstimator(EMMixture().fit(np.eye(2)))}, "2 features"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Supervectors(**settings).fit(np.random.default_rng(0).normal(size=(2, 50, 3)))
