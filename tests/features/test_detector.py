import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from sklearn_pbsom import Clip, SpeakerRecognizer, read_audio
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.features import passages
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
    "chords": sum(
        np.sin(2 * np.pi * harmonic * note * np.where(TIME % 2 < 1, 1, 9 / 8) * TIME)
        * (2 * np.exp(-4 * (TIME % 0.5)) / harmonic)
        for note in (220, 277, 330)
        for harmonic in range(1, 6)
    ),
    "knocking": 30 * RUMBLE * np.exp(-40 * (TIME % 0.7)),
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


@pytest.mark.parametrize("gain", [5, 100])
def test_a_clap_inside_speech_leaves_its_scores(model, voices, gain):
    speech, _ = read_audio(voices.data[1])
    clapped = speech.copy()
    clapped[40_000:40_800] += gain * speech.std() * WHITE[:800]
    clean, mixed = model.score_speakers([(speech, RATE), (clapped, RATE)])
    assert_allclose(mixed, clean, atol=0.1 * clean.max())


@pytest.mark.parametrize("gain", [1e-5, 1e4])
def test_the_gain_does_not_matter(speech, gain):
    (usual,), (scaled,) = (passages((speech * g, RATE)) for g in (1, gain))
    assert np.mean(usual.active == scaled.active) > 0.99
    assert np.mean(usual.speech == scaled.speech) > 0.99


def test_speech_under_a_buzz_is_found(speech):
    buzz = np.arange(len(speech)) % 320 == 0
    (passage,) = passages((speech + buzz / buzz.std() * speech.std(), RATE))
    assert passage.speech.mean() > 0.5


@pytest.mark.parametrize("kind", ["books/test", "crowd/enroll", "digits/enroll"])
def test_real_speech_is_kept(corpus, kind):
    paths = sorted(corpus.glob(f"{kind}/*/*"))
    for path in paths[:: len(paths) // 40]:
        (found,), (sound,) = (passages(path, all_speech=a) for a in (False, True))
        loudness = sound.power.sum(axis=1)
        assert loudness[found.active].sum() > 0.7 * loudness.sum(), path


def test_real_sounds_that_it_was_not_trained_on_are_no_speech(corpus):
    sounds = corpus / "sounds"
    music = Clip(sounds / "music/vibe-ace.ogg", 0, 30), sounds / "music/trumpet.ogg"
    for clip in [*sounds.glob("*/[45]-*.ogg"), *music]:
        assert not list(passages(clip)), clip


def test_a_lone_word_amid_silence_is_speech_and_a_sneeze_is_not(corpus):
    paths = sorted(corpus.glob("digits/*/*/*"))[::3]
    words = [read_audio(path).samples for path in paths]
    lost = [not list(passages((np.pad(word, 12_000), RATE))) for word in words]
    assert np.mean(lost) < 0.025
    for path in corpus.glob("sounds/person-sneeze/*.ogg"):
        assert not list(passages(path)), path
