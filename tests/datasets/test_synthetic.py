import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from sklearn_pbsom import MFCC
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.features import analyze


@pytest.mark.parametrize("duration", [0.1, 0.777])
def test_layout(duration):
    voices = make_speakers(
        3, n_recordings=2, n_clips=4, duration=duration, random_state=0
    )
    assert "synthetic" in voices.DESCR
    assert np.unique(voices.target, return_counts=True)[1].tolist() == [8] * 3
    assert np.unique(voices.groups, return_counts=True)[1].tolist() == [4] * 6
    assert len(voices.data) == 24
    for samples, rate in voices.data:
        assert (samples.dtype, len(samples)) == (np.float32, round(duration * rate))
        assert 0.1 < np.abs(samples).max() < 1


def test_a_seed_fixes_the_voices_however_many_are_asked_for():
    few = make_speakers(2, n_recordings=1, n_clips=1, duration=0.5, random_state=1)
    more = make_speakers(3, n_recordings=2, n_clips=2, duration=0.5, random_state=1)
    other = make_speakers(2, n_recordings=1, n_clips=1, duration=0.5, random_state=2)
    assert_array_equal(few.data[1].samples, more.data[4].samples)
    assert not np.allclose(few.data[1].samples, other.data[1].samples)


def test_clips_have_pauses_syllables_and_a_moving_spectrum():
    for clip in make_speakers(
        n_recordings=1, n_clips=1, duration=5, random_state=0
    ).data:
        analysis = analyze(clip)
        assert 0.6 < analysis.active.mean() < 0.95
        envelope = np.sqrt(analysis.energy)
        rhythm = np.abs(np.fft.rfft(envelope - envelope.mean()))
        assert np.sum(rhythm[10:40] ** 2) > 0.3 * np.sum(rhythm**2)  # 2 to 8 Hz
        assert analysis.cepstra[0][analysis.active, :4].std(axis=0).min() > 8


def test_speakers_can_be_told_apart_but_not_always():
    voices = make_speakers(12, random_state=0)
    frames = MFCC().transform(voices.data)
    held_out = np.char.endswith(voices.groups, "take03")
    lengths = [len(each) for each in frames]
    train = np.repeat(~held_out, lengths)
    model = QuadraticDiscriminantAnalysis().fit(
        np.vstack(frames)[train], np.repeat(voices.target, lengths)[train]
    )
    scores = [model.decision_function(each).sum(axis=0) for each in frames]
    wrong = model.classes_[np.argmax(scores, axis=1)] != voices.target
    assert not wrong[~held_out].any()
    assert 0 < wrong[held_out].mean() < 0.4


@pytest.mark.parametrize(
    "option", [{"n_speakers": 0}, {"n_clips": 0}, {"n_recordings": 0}, {"duration": 0}]
)
def test_bad_parameters(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        make_speakers(**option)
