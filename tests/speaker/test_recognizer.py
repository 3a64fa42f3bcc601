import pickle
import tracemalloc
from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, cross_val_score

from sklearn_pbsom import SpeakerRecognizer, metrics, read_audio
from sklearn_pbsom.datasets import load_speakers, make_speakers
from sklearn_pbsom.encoders._classical import _integer_dots, raw_log_density
from sklearn_pbsom.features import AudioError, _passages

RATE = 16000
TIME = np.arange(2 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(size=len(TIME))
NOT_SPEECH = {
    "silence": 0 * TIME,
    "offset": 0 * TIME + 0.3,
    "click": np.eye(1, RATE, 5000)[0],
    "one frame": NOISE[:100],
    "tone": np.sin(2 * np.pi * 440 * TIME),
    "high tone": np.sin(2 * np.pi * 6000 * TIME),
    "tone in hiss": np.sin(2 * np.pi * 200 * TIME) + 0.05 * NOISE,
    "beeps": np.sin(2 * np.pi * 425 * TIME) * (TIME % 0.5 < 0.25) + 0.002 * NOISE,
    "sweep": signal.chirp(TIME, 100, 2, 3000),
    "hum": signal.sawtooth(2 * np.pi * 60 * TIME),
    "white noise": NOISE,
    "brown noise": np.cumsum(NOISE),
    "bursts": NOISE * np.sin(8 * TIME) ** 2,
    "noise in silence": np.pad(NOISE, RATE),
}


@pytest.fixture(scope="module")
def voices():
    """Four speakers: four clips of each to enroll, and two from another day."""
    made = make_speakers(4, duration=4, random_state=0)
    test = np.char.endswith(made.groups, "3")
    made.enroll, made.test = (
        ([made.data[i] for i in np.flatnonzero(rows)], made.target[rows])
        for rows in (~test, test)
    )
    return made


@pytest.fixture(scope="module")
def fitted(voices):
    return SpeakerRecognizer().fit(*voices.enroll)


@pytest.fixture
def model(fitted):
    return copy(fitted)


def bands(model):
    return [one.statistics(model.encoder_).band for one in model.voiceprints_]


def narrowed(clip):
    return signal.resample_poly(clip[0], 1, 2), 8000


def test_names_voices_from_another_day(model, voices):
    X, y = voices.test
    assert_array_equal(model.predict(X), y)
    proba = model.predict_proba(X)
    assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(model.classes_[proba.argmax(axis=1)], y)
    assert_array_equal(model.decision_function(X), model.score_speakers(X))
    assert model.verify(X, y).all()


def test_works_in_cross_validation(voices):
    scores = cross_val_score(
        SpeakerRecognizer(),
        voices.data,
        voices.target,
        groups=[group[-1] for group in voices.groups],
        cv=GroupKFold(3),
    )
    assert scores.mean() > 0.85


def test_one_and_two_speakers(model, voices):
    X = voices.test[0][:4]
    scores = model.score_speakers(X)
    model.forget("voice04").forget("voice03")
    assert_array_equal(model.decision_function(X), scores[:, 1] - scores[:, 0])
    model.forget("voice02")
    assert_array_equal(model.score_speakers(X), scores[:, :1])
    assert_array_equal(model.predict_proba(X), np.ones((4, 1)))
    with pytest.raises(ValueError, match="Nobody is enrolled"):
        model.forget("voice01").predict(X)
    assert model.enroll(X[:1], "ada").predict(X[:1]).tolist() == ["ada"]


def test_enrolling_piece_by_piece_equals_fit(model, voices):
    stepwise = SpeakerRecognizer()
    for clip, name in reversed(list(zip(*voices.enroll, strict=True))):
        stepwise.enroll([clip], name)
    assert_array_equal(stepwise.classes_, model.classes_)
    X = [*voices.test[0], (voices.test[0][0][0][:8000], RATE)]
    assert_allclose(stepwise.score_speakers(X), model.score_speakers(X), atol=2e-3)


def test_forget_leaves_no_trace(model, voices):
    X, _ = voices.enroll
    model.predict(X[:1])
    before = pickle.dumps(model)
    model.enroll(voices.test[0][:1], "a secret name").predict(X[:1])
    assert pickle.dumps(model.forget("a secret name")) == before


@pytest.mark.parametrize("bad", ["missing.wav", (NOISE, RATE)])
def test_a_failed_enroll_or_fit_changes_nothing(model, voices, bad):
    before = pickle.dumps(model)
    for call in (model.enroll, model.fit):
        with pytest.raises((FileNotFoundError, AudioError), match=r"missing|index 1"):
            call([voices.data[0], bad], ["voice01", "zoe"])
    assert pickle.dumps(model) == before


def test_scores_depend_on_nothing_but_the_clip_and_the_speaker(model, voices):
    X = voices.test[0]
    scores = model.score_speakers(X)
    assert_array_equal(model.score_speakers(X[3]), scores[3:4])
    assert_array_equal(pickle.loads(pickle.dumps(model)).score_speakers(X), scores)
    threaded = clone(model).set_params(n_jobs=2).fit(*voices.enroll)
    assert_array_equal(threaded.score_speakers(5 * X), np.tile(scores, (5, 1)))
    model.enroll([narrowed(X[0])], "zoe")
    assert_array_equal(model.score_speakers(X)[:, :4], scores)


def test_gain_silence_and_form_do_not_matter(model, voices):
    samples, _ = clip = voices.test[0][0]
    (expected,) = model.score_speakers([clip])
    same = [(1e-4 * samples, RATE), (RATE, 3e4 * samples), samples]
    for scores in model.set_params(input_rate=RATE).score_speakers(same):
        assert_allclose(scores, expected, atol=0.01)
    hiss = 1e-4 * np.random.default_rng(0).normal(size=100 * RATE)
    padded = [np.pad(samples, 70 * RATE), np.r_[hiss[: 58 * RATE], samples, hiss]]
    for scores in model.score_speakers(padded):
        assert_allclose(scores, expected, rtol=0.1)


@pytest.mark.parametrize("kind", NOT_SPEECH)
def test_never_names_what_is_not_speech(model, voices, kind):
    X = [voices.test[0][0], (NOT_SPEECH[kind], RATE)]
    with pytest.raises(AudioError, match="no speech in the audio at index 1"):
        model.predict(X)
    assert model.verify(X, "voice01").tolist() == [True, False]
    model.set_params(unknown_label="unknown", false_accept_rate=0.99)
    assert model.predict(X).tolist() == ["voice01", "unknown"]
    assert_allclose(model.predict_proba(X)[1], 0.25)


UPSAMPLERS = {
    "left at 8 kHz": lambda x: (x, 8000),
    "polyphase": lambda x: (signal.resample_poly(x, 6, 1), 48000),
    "repeated samples": lambda x: (np.repeat(x, 2), RATE),
    "linear": lambda x: (
        np.interp(np.arange(2 * len(x)) / 2, np.arange(len(x)), x),
        RATE,
    ),
    "hiss on top": lambda x: (
        signal.resample_poly(x, 2, 1) + 0.02 * x.std() * np.resize(NOISE, 2 * len(x)),
        RATE,
    ),
}


@pytest.mark.parametrize("how", UPSAMPLERS)
def test_telephone_speech_is_compared_on_its_own_band(model, voices, how):
    X, y = voices.test
    calls = [UPSAMPLERS[how](narrowed(clip)[0]) for clip in X]
    assert model.score(calls, y) >= 7 / 8
    assert bands(model) == [1] * 4
    model.fit(calls, y)
    assert bands(model) == [0] * 4
    assert model.score(*voices.enroll) >= 13 / 16


def test_the_threshold_follows_the_rate_and_the_number_enrolled(model):
    with pytest.raises(NotFittedError):
        clone(model).predict(["any.wav"])
    usual = model.threshold_
    assert copy(model).set_params(false_accept_rate=0.001).threshold_ > usual + 1
    assert model.forget("voice01").threshold_ < usual


def test_what_lifts_every_score_names_nobody(model):
    model.set_params(unknown_label="?")
    scores = [[6, 0, 0, 0], [6, 5, 5, 5], [11, 5, 5, 5], [9, 8, 0, 0]]
    assert model.decide(scores).tolist() == ["voice01", "?", "voice01", "voice01"]


def test_memory_does_not_grow_with_the_recording(model, voices, monkeypatch):
    monkeypatch.setattr(_passages, "_MAX_FRAMES", 600)
    model.predict(voices.test[0][:1])
    peaks = []
    for repeats in (20, 60):
        clip = np.tile(voices.test[0][0][0], repeats), RATE
        tracemalloc.start()
        assert model.predict([clip]).tolist() == ["voice01"]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize("n_rows", [1, 2, 5, 8, 11])
def test_integer_products_equal_numpy(n_rows):
    rng = np.random.default_rng(n_rows)
    rows = rng.integers(-127, 128, (n_rows, 1001), np.int8)
    vector, out = rng.integers(-900, 900, 1001, np.int16), np.empty(n_rows)
    _integer_dots(rows, vector, out)
    assert_array_equal(out, rows.astype(int) @ vector)


def test_raw_density_equals_scipy():
    rng = np.random.default_rng(0)
    frames = rng.normal(3, size=(50, 4)) @ rng.normal(size=(4, 4))
    rows = np.c_[frames, np.ones(50)]
    ours = np.sum(rows @ raw_log_density(rows.T @ rows) * rows, axis=1)
    covariance = np.cov(frames.T, bias=True) + 0.01 * np.eye(4)
    expected = multivariate_normal(frames.mean(axis=0), covariance).logpdf(frames)
    assert_allclose(ours - expected, 2 * np.log(2 * np.pi) - 0.5)


def test_books(corpus):
    enroll, test, impostor = (
        load_speakers(corpus / "books" / name)
        for name in ("enroll", "test", "impostor")
    )
    model = SpeakerRecognizer(unknown_label="unknown").fit(enroll.data, enroll.target)
    X, y = test.data[::5], test.target[::5]
    scores = model.score_speakers(X)
    assert np.mean(model.classes_[scores.argmax(axis=1)] != y) <= 0.055
    trials = metrics.verification_trials(y, scores, model.classes_)
    assert metrics.equal_error_rate(*trials) <= 0.03
    assert np.mean(model.decide(scores) == y) >= 0.75
    assert np.mean(model.predict(impostor.data[::2]) != "unknown") <= 0.1
    calls = [narrowed(read_audio(path)) for path in X]
    assert model.set_params(unknown_label=None).score(calls, y) >= 0.85


def test_digits(corpus):
    enroll, test = (load_speakers(corpus / "digits" / n) for n in ("enroll", "test"))
    model = SpeakerRecognizer().fit(enroll.data, enroll.target)
    assert np.sum(model.predict(test.data) != test.target) <= 20


def test_a_network_names_and_rejects_real_voices_without_calibration(corpus, campplus):
    enroll, test, impostor = (
        load_speakers(corpus / "crowd" / name)
        for name in ("enroll", "test", "impostor")
    )
    model = SpeakerRecognizer(encoder=campplus, unknown_label="unknown")
    model.fit(enroll.data[:24], enroll.target[:24])
    assert np.mean(model.predict(test.data[:24]) == test.target[:24]) >= 0.8
    assert np.sum(model.predict(impostor.data[:30]) != "unknown") <= 4


def test_verify_refuses_a_conversation(corpus):
    enroll, test = (load_speakers(corpus / "books" / n) for n in ("enroll", "test"))
    model = SpeakerRecognizer().fit(enroll.data[:6], enroll.target[:6])
    own, more, other = (read_audio(test.data[i]).samples for i in (0, 1, 20))
    clips = [(np.r_[own, more], RATE), (np.r_[own, other], RATE)]
    assert model.decide(model.score_speakers(clips), enroll.target[0]).all()
    assert model.verify(clips, enroll.target[0]).tolist() == [True, False]
