import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from sklearn_pbsom import SpeakerRecognizer, read_audio
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.features._passages import passages
from sklearn_pbsom.speaker import NO_SPEECH

RATE = 16000
TIME = np.arange(10 * RATE) / RATE
WHITE = np.random.default_rng(0).normal(size=len(TIME))
RUMBLE = signal.lfilter([0.3], [1, -0.95], WHITE)


def tones(*frequencies):
    return sum(np.sin(2 * np.pi * frequency * TIME) for frequency in frequencies)


# In units of the deviation of the speech.
SOUNDS = {
    "voicemail beep": 30 * tones(1000)[:RATE],
    "ringing": 5 * tones(425) * (TIME % 3 < 1),
    "ringing that beats": 5 * tones(400, 450) * (TIME % 0.6 < 0.4),
    "dialling": 5 * tones(697, 1209) * (TIME % 0.3 < 0.12),
    "tone in hiss": 5 * tones(425) + 0.3 * WHITE,
    "hiss": WHITE,
    "rumble": 0.6 * RUMBLE,
    "tone, then hiss": np.where(TIME < 5, tones(500), WHITE),
    "hiss, then rumble": np.where(TIME < 5, WHITE, RUMBLE),
}


@pytest.fixture(scope="module")
def voices():
    return make_speakers(3, n_recordings=2, n_clips=1, duration=6, random_state=0)


@pytest.fixture(scope="module")
def model(voices):
    return SpeakerRecognizer(unknown_label="?").fit(
        voices.data[::2], voices.target[::2]
    )


@pytest.mark.parametrize("sound", SOUNDS)
def test_a_sound_beside_speech_leaves_its_scores(model, voices, sound):
    speech, _ = read_audio(voices.data[1])
    other = SOUNDS[sound] * speech.std()
    clips = speech, np.r_[other, speech], np.r_[other, speech, other]
    clean, *mixed = model.score_speakers([(clip, RATE) for clip in clips])
    assert_allclose(mixed, [clean, clean], atol=0.1 * clean.max())


@pytest.mark.parametrize("sound", SOUNDS)
def test_a_sound_alone_is_no_speech(model, sound):
    assert np.all(model.score_speakers([(0.01 * SOUNDS[sound], RATE)]) == NO_SPEECH)


def test_no_real_speech_is_sifted_out(corpus):
    for path in sorted(corpus.glob("background/*/*.flac"))[::4]:
        (sifted,), (whole,) = (passages(path, all_speech=a) for a in (False, True))
        assert np.array_equal(sifted.active, whole.active)
