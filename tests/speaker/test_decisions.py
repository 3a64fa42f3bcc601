"""The layer that both classifiers share, on scores whose laws are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from sklearn_pbsom import EMMixture, SpeakerIdentifier
from sklearn_pbsom.encoders._calibration import (
    Calibration,
    StrangerSpread,
    fit_sharpness,
)


def talk(voices, rng, n_clips=1):
    """Return clips of these voices, each from another day, and whose they are."""
    owners = np.repeat(np.arange(len(voices)), n_clips)
    days = voices[owners, None] + 0.4 * rng.normal(size=(len(owners), 1, 12))
    return days + rng.normal(size=(len(owners), 30, 12)), owners


def identifier(labels, **settings):
    rng = np.random.default_rng(0)
    voices = rng.normal(size=(len(labels), 12))
    X, owners = talk(voices, rng, 4)
    model = SpeakerIdentifier(EMMixture(1), **settings).fit(X, np.array(labels)[owners])
    return model, voices, rng


@pytest.mark.parametrize("n_speakers", [1, 5, 40])
def test_threshold_holds_the_rate_for_any_number_of_speakers(n_speakers):
    rng = np.random.default_rng(0)
    calibration = Calibration.measure(1.0, rng.gumbel(size=1_000_000))
    best = rng.gumbel(size=(100_000, n_speakers)).max(axis=1)
    for rate in (0.01, 0.05, 0.5):
        passed = np.mean(best > calibration.threshold(rate, n_speakers))
        assert passed == pytest.approx(rate, rel=0.15)


@pytest.mark.parametrize("n_scores", [4, 12, 100])
def test_few_scores_give_a_cautious_threshold(n_scores):
    samples = np.random.default_rng(0).exponential(size=(300, n_scores))
    thresholds = np.array([Calibration.measure(1, s).threshold(0.01) for s in samples])
    assert 0.003 < np.mean(np.exp(-thresholds)) < 0.017


def test_caution_spares_clips_that_stand_clear_of_the_strangers():
    strangers = np.array([-3.0, -2, -1, 0, 1, 2])
    cautious = Calibration.measure(1, strangers)
    assert cautious.threshold(0.05, 3) > 6
    clear = Calibration.measure(1, strangers, [6, 7])
    assert 2 < clear.threshold(0.05, 3) < 6 < clear.threshold(1e-4, 3)
    mixed = Calibration.measure(1, strangers, [1, 7])
    assert_array_equal(mixed.thresholds, cautious.thresholds)


def test_sharpness_is_recovered_and_stays_finite():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(4000, 5))
    truth = np.argmax(3 * logits + rng.gumbel(size=logits.shape), axis=1)
    assert fit_sharpness(logits, truth, expected=1) == pytest.approx(3, rel=0.1)
    assert 1 < fit_sharpness(np.eye(5), np.arange(5), expected=1) < 10


def test_spread_is_recovered():
    rng = np.random.default_rng(0)
    first, second = rng.uniform(50, 3000, size=(2, 50_000))
    variances = 1.5 + 20 * first / (first + 900) * second / (second + 900)
    spread = StrangerSpread.measure(900, first, second, rng.normal(0, variances**0.5))
    assert_allclose(spread(first, second) ** 2, variances, rtol=0.1)


def test_rejecting_needs_calibration_and_says_so():
    model, voices, rng = identifier(range(3), unknown_label=-1)
    X, _ = talk(voices, rng)
    for call in (model.predict, lambda X: model.verify(X, 0)):
        with pytest.raises(NotFittedError, match="Call calibrate"):
            call(X)


@pytest.mark.parametrize("n_speakers", [1, 2, 12])
def test_calibrated_rate_holds_for_new_strangers(n_speakers):
    model, voices, rng = identifier(range(n_speakers), unknown_label=-1)
    model.calibrate(*talk(np.vstack((voices, rng.normal(size=(300, 12)))), rng))
    strangers, _ = talk(rng.normal(size=(1000, 12)), rng)
    assert 0.02 < np.mean(model.predict(strangers) != -1) < 0.1
    assert 0.005 < np.mean([model.verify(strangers, c) for c in model.classes_]) < 0.1
    X, y = talk(voices, rng, 20)
    assert model.score(X, y) > 0.5
    assert model.verify(X, y).mean() > 0.9
    assert_array_equal(model.decide(model.score_speakers(X)), model.predict(X))


def test_calibrate_corrects_the_probabilities():
    model, voices, rng = identifier(range(10))
    X, y = talk(0.25 * voices, rng, 100)
    before = log_loss(y[1::2], model.predict_proba(X[1::2]))
    proba = model.calibrate(X[::2], y[::2]).predict_proba(X[1::2])
    loss = log_loss(y[1::2], proba)
    assert loss < 0.9 * before
    for factor in (0.7, 1.4):
        assert loss < log_loss(y[1::2], softmax(factor * np.log(proba), axis=1))


def test_calibrate_refuses_too_little_and_changes_nothing():
    model, voices, rng = identifier(["ada"])
    with pytest.raises(ValueError, match="Add clips of other speakers"):
        model.calibrate(talk(voices, rng, 9)[0], ["ada"] * 9)
    with pytest.raises(ValueError, match="Make it a string"):
        model.calibrate(*talk(voices, rng, 9))
    assert model.calibration_ is None


@pytest.mark.parametrize(
    ("labels", "unknown", "newcomer"),
    [
        (["a", "b"], "nobody whom I know", "a much longer name"),
        (np.array(["a", "b"], dtype=object), "?", "aa"),
        (np.array([1, 2], dtype=np.uint8), -1, 70_000),
        ([1.0, 3.0], -1, 2),
    ],
)
def test_labels_are_never_cut_short(labels, unknown, newcomer):
    model, voices, rng = identifier(labels, unknown_label=unknown)
    model.calibrate(talk(rng.normal(size=(50, 12)), rng)[0], [unknown] * 50)
    X, _ = talk(np.full((1, 12), 9.0), rng, 5)
    assert model.predict(X[:1]).tolist() == [unknown]
    assert model.enroll(X, newcomer).predict(X[:1]).tolist() == [newcomer]
    assert model.classes_.tolist() == sorted([*labels, newcomer])
    assert model.predict(talk(voices, rng)[0]).tolist() == list(labels)


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        ([1, 2], {"unknown_label": "unknown"}, "Make it an integer"),
        (["a", "b"], {"unknown_label": -1}, "Make it a string"),
        (["a", "b"], {"unknown_label": "a"}, "also the name of a speaker"),
        (np.array(["a", None]), {}, "missing values"),
        ([1, 2], {"false_accept_rate": 5}, "between 0 and 1"),
    ],
)
def test_bad_labels_and_rates_are_refused(labels, settings, message):
    with pytest.raises(ValueError, match=message):
        identifier(labels, **settings)


def test_bad_names_are_refused():
    model, voices, rng = identifier(["ada", "bob"], unknown_label="?")
    X, _ = talk(voices, rng)
    for call in (model.forget, lambda name: model.verify(X, name)):
        with pytest.raises(ValueError, match=r"'eve' is not enrolled. .*'ada'"):
            call("eve")
    for name, message in {
        "?": "unknown_label",
        3: "string",
        None: "None",
        " ": "blank",
    }.items():
        with pytest.raises(ValueError, match=message):
            model.enroll(X, name)
    assert model.classes_.tolist() == ["ada", "bob"]
