"""Adaptation, compensation, priors, and enrollment that adds up statistics."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline

from sklearn_pbsom import (
    MFCC,
    DAEMMixture,
    EMMixture,
    SOEMMixture,
    SpeakerIdentifier,
    load,
    save,
)
from sklearn_pbsom.datasets import load_speakers

WIDTH = 6


def speech(names="abcdefgh", n_each=2, n_frames=400, seed=0, channels=0.0):
    """Draw runs of frames from eight sounds, which each name moves in its own way."""
    rng = np.random.default_rng(seed)
    sounds = np.random.default_rng(0).normal(0, 4, (8, WIDTH))
    X, y = [], np.repeat(list(names), n_each)
    for name in y:
        own = sounds + np.random.default_rng(ord(name)).normal(0, 0.6, sounds.shape)
        frames = own[rng.integers(8, size=n_frames // 5).repeat(5)]
        frames = frames + lfilter([0.8], [1, -0.6], rng.normal(size=frames.shape), 0)
        X.append(frames + channels * rng.normal(size=WIDTH))
    return X, y


def adapted(mixture=None, **settings):
    settings = {"relevance": "auto", "compensation": "auto"} | settings
    return SpeakerIdentifier(mixture or EMMixture(8), random_state=0, **settings)


@pytest.mark.parametrize("kind", [EMMixture, DAEMMixture, SOEMMixture, GaussianMixture])
def test_compensation_hears_through_an_offset(kind):
    mixture, tests = kind(8, covariance_type="diag"), speech(seed=1, channels=3)
    assert SpeakerIdentifier(mixture, random_state=0).fit(*speech()).score(*tests) < 0.7
    assert adapted(mixture).fit(*speech()).score(*tests) > 0.9


def test_the_default_adapts_to_sequences_and_to_nothing_else():
    X, y = speech()
    shuffled = [np.random.default_rng(0).permutation(frames) for frames in X]
    table = np.concatenate(X)[::8], y.repeat(50)
    cases = {(4, 1): [(X, y)], (0, 0): [(shuffled, y), table, (X[:2], y[:2])]}
    for expected, inputs in cases.items():
        for data in inputs:
            model = SpeakerIdentifier(random_state=0).fit(*data)
            assert (model.relevance_, model.compensation_) == expected
    assert SpeakerIdentifier(EMMixture(8)).fit(X, y).compensation_ == 0
    resized = SpeakerIdentifier().set_params(mixture__n_components=4)
    assert clone(resized).fit(X, y).compensation_ == 1


def test_one_adapted_gaussian_follows_the_formula():
    X, y = speech("ab")
    model = adapted(EMMixture(1), relevance=50.0).fit(X, y)
    shared, frames = model.gallery_.background, np.concatenate(X[:2])
    prior = shared.variances[0, 0, :WIDTH] * shared.scale**2
    expected = (len(frames) * frames.var(axis=0) + 50 * prior) / (len(frames) + 50)
    assert_allclose(model.estimators_[0].means_[0], frames.mean(axis=0), atol=1e-9)
    assert_allclose(model.estimators_[0].covariances_[0], expected)


def test_a_score_is_the_likelihood_and_the_weighted_cosines():
    X, y = speech(n_each=1)
    scores = {c: adapted(compensation=c).fit(X, y) for c in (0, 1, 2)}
    scores = {c: model.score_speakers(X) for c, model in scores.items()}
    likelihoods = [each.mean(axis=0) for each in adapted().fit(X, y).score_frames(X)]
    assert_allclose(scores[0], likelihoods)
    anybody = adapted().fit(X, y).gallery_.background.anybody()
    ratios = scores[0] - [[anybody.score(frames)] for frames in X]
    for c in 1, 2:  # An enrolled utterance has both cosines at 1 with its speaker.
        weight = c * 300 * 400 / (400 + 600)
        expected = (np.diag(ratios) + 1.15 * weight) / (1 + weight / 50)
        assert_allclose(np.diag(scores[c]), expected, rtol=1e-5)


def test_units_and_useless_features_change_no_answer():
    (X, y), (tests, _) = speech(), speech(seed=1, channels=3)
    names = adapted().fit(X, y).predict(tests)
    units = 10.0 ** np.arange(-9, 21, 5)
    for change in (
        lambda frames: frames * units,
        lambda frames: np.column_stack((frames, np.full(len(frames), 7.0))),
    ):
        model = adapted().fit([*map(change, X)], y)
        assert_array_equal(model.predict([*map(change, tests)]), names)
    odd = [tests[0][:1], np.zeros((30, WIDTH)), tests[0] * 1e12]
    assert np.isfinite(adapted().fit(X, y).score_speakers(odd)).all()


def test_enroll_and_forget_leave_the_other_speakers_alone(tmp_path):
    (X, y), (tests, truth) = speech(), speech("abcdefghi", seed=1, channels=3)
    model = adapted().fit(X, y)
    before = model.score_speakers(tests)
    save(model, tmp_path / "m.pbsom")
    model = load(tmp_path / "m.pbsom")
    assert_array_equal(model.score_speakers(tests), before)
    assert model.enroll(*speech("i")).score(tests, truth) > 0.9
    assert_allclose(
        model.forget("a").score_speakers(tests)[:, :-1], before[:, 1:], atol=1e-3
    )


@pytest.mark.parametrize(
    "model",
    [
        adapted(),
        SpeakerIdentifier(EMMixture(8, variance_floor=0.3), random_state=0),
        SpeakerIdentifier(SOEMMixture(9, sigma_end=0.5, n_stages=3), random_state=0),
        SpeakerIdentifier(relevance=0, compensation=0, random_state=0),
    ],
)
def test_enrolling_clip_by_clip_inflates_no_variance(model):
    def spread(mixture):
        centered = mixture.means_ - mixture.weights_ @ mixture.means_
        return np.sum(mixture.weights_ @ (mixture.covariances_ + centered**2))

    X, y = speech("ab", n_each=8)
    whole, stepwise = clone(model).fit(X, y), clone(model).fit(X[::8], y[::8])
    for index in np.flatnonzero(np.arange(16) % 8):
        stepwise.enroll([X[index]], y[index])
    for ours, theirs in zip(stepwise.estimators_, whole.estimators_, strict=True):
        assert ours.means_.shape == theirs.means_.shape
        assert 0.9 < spread(ours) / spread(theirs) < 1.03


def test_more_speech_gives_one_gaussian_the_moments_of_all():
    X, y = speech("a", n_each=3, channels=1)
    model = SpeakerIdentifier(EMMixture(1, reg_covar=0)).fit(X[:1], y[:1])
    (mixture,) = model.enroll(X[1:2], "a").enroll(X[2:], "a").estimators_
    assert_allclose(mixture.means_[0], np.concatenate(X).mean(axis=0))
    assert_allclose(mixture.covariances_[0], np.concatenate(X).var(axis=0))


@pytest.mark.parametrize("priors", [None, [0.3, 0.7], "uniform"])
def test_priors_are_those_of_naive_bayes(priors):
    rng = np.random.default_rng(0)
    y = (np.arange(400) < 20).astype(int)
    X = rng.normal(size=(400, 3)) + y[:, None]
    peer = GaussianNB(priors=[0.5, 0.5] if priors == "uniform" else priors).fit(X, y)
    model = SpeakerIdentifier(EMMixture(1, reg_covar=0), priors=priors).fit(X, y)
    assert_allclose(model.priors_, peer.class_prior_)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-6)
    assert_array_equal(model.predict(X), peer.predict(X))


def test_priors_follow_enroll_and_forget():
    X, y = speech("abc", n_each=1, n_frames=50)
    model = SpeakerIdentifier(EMMixture(1))
    assert_allclose(model.fit([*X, X[0] + 1], [*y, "a"]).priors_, 1 / 3)
    model.fit(X[0][:40], ["a"] * 30 + ["b"] * 10).enroll(X[1][:40], "b")
    assert_allclose(model.priors_, [30 / 80, 50 / 80])
    model.set_params(priors=[0.8, 0.2]).fit(X[:2], y[:2]).enroll(X[2:], "c")
    assert_allclose(model.priors_, np.array([0.8, 0.2, 0.5]) / 1.5)
    assert_allclose(model.forget("c").priors_, [0.8, 0.2])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"relevance": -1}, "relevance must be"),
        ({"compensation": "yes"}, "compensation must be"),
        ({"mixture": KernelDensity(), "relevance": 4}, "diagonal or spherical"),
        ({"mixture": EMMixture(9999), "compensation": 1}, "whole enrollment has"),
        ({"priors": [0.5, 0.6]}, "sum to 1"),
        ({"priors": [1.0]}, "2 positive numbers"),
        ({"priors": "equal"}, "'uniform'"),
    ],
)
def test_bad_settings_are_explained(params, message):
    with pytest.raises(ValueError, match=message):
        SpeakerIdentifier(**params).fit(*speech("ab"))


def test_other_recordings_of_real_speakers(corpus):
    enroll, test = (load_speakers(corpus / "books" / p) for p in ("enroll", "test"))
    model = make_pipeline(MFCC(), SpeakerIdentifier(random_state=0))
    model.fit(enroll.data[::2], enroll.target[::2])
    assert model.score(test.data[::5], test.target[::5]) > 0.85


def test_labelled_priors_in_another_order_are_refused():
    X, y = np.arange(10.0)[:, None], pd.Series([*"aaabbbbbbb"])
    shares = y.value_counts(normalize=True)
    with pytest.raises(ValueError, match="sort_index"):
        SpeakerIdentifier(EMMixture(1), priors=shares).fit(X, y)
    model = SpeakerIdentifier(EMMixture(1), priors=shares.sort_index()).fit(X, y)
    assert_allclose(model.priors_, [0.3, 0.7])


@pytest.mark.parametrize(("side", "relevance"), [(3, 4), (11, 0)])
def test_auto_counts_the_nodes_of_a_grid(side, relevance):
    model = SpeakerIdentifier(SOEMMixture(grid_shape=(side, side)), relevance="auto")
    assert model.fit(*speech("ab", n_each=1)).relevance_ == relevance


def test_a_background_refuses_a_start_in_the_units_of_the_frames():
    model = SpeakerIdentifier(EMMixture(2, means_init=np.eye(2, WIDTH)), relevance=4)
    with pytest.raises(ValueError, match="means_init cannot start a background"):
        model.fit(*speech("ab"))
