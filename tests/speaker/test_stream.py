import pickle

import numpy as np
import pytest
from scipy.signal import resample_poly

from sklearn_pbsom import SpeakerRecognizer
from sklearn_pbsom.datasets import make_speakers

RATE = 16000


@pytest.fixture(scope="module")
def scene():
    """Enroll five voices; play 5 s each of two of them, silence and the first."""
    voices = make_speakers(5, n_recordings=1, n_clips=4, duration=5, random_state=3)
    known = [i for i in range(20) if i % 4 < 2]
    model = SpeakerRecognizer(unknown_label="?")
    model.fit([voices.data[i] for i in known], voices.target[known])
    first, second, last = (voices.data[i].samples for i in (2, 6, 3))
    return model, np.concatenate((first, second, 0 * first, last))


@pytest.mark.parametrize("form", ["floats", "stereo integers at 44.1 kHz"])
def test_a_change_shows_within_two_seconds(scene, form):
    model, sound = scene
    rate = RATE
    if form != "floats":
        rate, mono = 44100, (resample_poly(sound, 441, 160) * 2**14).astype(np.int16)
        sound = np.c_[mono, mono]
    stream = model.stream(rate)
    answers = [stream.feed(second) for second in np.split(sound, 20)]
    for turn, speaker in enumerate(["voice01", "voice02", "?", "voice01"]):
        assert answers[5 * turn + 1 : 5 * turn + 5] == [speaker] * 4


def test_chunks_do_not_matter_and_nothing_piles_up(scene):
    model, sound = scene
    expected = model.stream(RATE).changes(sound)
    cuts = np.sort(np.random.default_rng(0).integers(len(sound), size=400))
    stream, chunks = model.stream(RATE), np.split(sound, np.repeat(cuts, 2))
    assert [c for chunk in chunks for c in stream.changes(chunk)] == expected
    size = len(pickle.dumps(stream))
    stream.feed(sound)
    assert len(pickle.dumps(stream)) < 1.1 * size


def test_bad_chunks_are_refused_and_lose_nothing(scene):
    model, sound = scene
    stream = model.stream(RATE)
    stream.feed(sound[:RATE])
    for bad in (b"\0\0", [np.nan], np.zeros(9, np.int16), np.zeros((9, 2))):
        with pytest.raises(ValueError, match=r"chunk|array of samples"):
            stream.feed(bad)
    assert stream.feed(sound[RATE : 3 * RATE]) == "voice01"


def test_channels_on_the_first_axis_are_refused(scene):
    model, sound = scene
    with pytest.raises(ValueError, match="Transpose"):
        model.stream(RATE).feed(sound[None, :1600])
