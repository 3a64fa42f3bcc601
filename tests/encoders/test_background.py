import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import resample_poly
from sklearn.base import clone

from sklearn_pbsom import EMMixture, SpeakerRecognizer
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.encoders._background import SHIPPED
from sklearn_pbsom.encoders._takes import RAW_VIEW, VIEWS
from sklearn_pbsom.speaker import Background, train_background


def train(n_speakers, change=lambda clip: clip, **settings):
    voices = make_speakers(
        n_speakers, n_recordings=1, n_clips=1, duration=2, random_state=1
    )
    clips = [change(clip) for clip in voices.data]
    return train_background(
        clips, voices.target, mixture=EMMixture(16), random_state=0, **settings
    )


@pytest.fixture(scope="module")
def voices():
    return make_speakers(8, random_state=0)


def test_the_shipped_file_is_small_and_matches_the_training_code():
    assert SHIPPED.stat().st_size < 5e6
    assert Background.shipped().views == VIEWS
    assert Background.shipped().raw_view == RAW_VIEW


def test_an_own_background_fits_its_own_kind_of_voice(voices, tmp_path):
    background = train(18)
    enroll = [i for i in range(24) if i % 6 < 4]
    X, y = [voices.data[i] for i in enroll], voices.target[enroll]
    model = clone(SpeakerRecognizer(background=background)).fit(X, y)
    own = [i for i in range(24) if i % 6 >= 4]
    assert model.score([voices.data[i] for i in own], voices.target[own]) >= 0.75
    # The shipped background knows only people, and finds all synthetic voices alike.
    strangers = voices.data[24:]
    shipped = SpeakerRecognizer().fit(X, y).score_speakers(strangers)
    assert abs(model.score_speakers(strangers).mean()) < 1.5 < shipped.mean()

    background.write(tmp_path / "own")
    again = SpeakerRecognizer(background=Background.read(tmp_path / "own")).fit(X, y)
    assert_array_equal(again.score_speakers(X), model.score_speakers(X))
    assert again.threshold_ == model.threshold_


def test_telephone_speech_trains_one_band_the_same_for_every_n_jobs(voices):
    scores = []
    for n_jobs in (1, 2):
        background = train(
            6, lambda clip: (resample_poly(clip[0], 1, 2), 8000), n_jobs=n_jobs
        )
        assert len(background.spaces) == 1
        model = SpeakerRecognizer(background=background).fit(
            voices.data[::6], voices.target[::6]
        )
        scores.append(model.score_speakers(voices.data[:2]))
    assert_array_equal(*scores)
    assert scores[0].argmax(axis=1).tolist() == [0, 0]


def test_bad_input_is_explained(voices, tmp_path):
    with pytest.raises(ValueError, match="at least 6 speakers, got 5"):
        train(5)
    with pytest.raises(ValueError, match="no speech in the audio at index 0"):
        train(6, lambda clip: (0 * clip[0], clip[1]))
    with pytest.raises(TypeError, match="train_background"):
        SpeakerRecognizer(background="own.npz").fit(voices.data[:1], ["ada"])
    np.savez(tmp_path / "other.npz", x=1)
    np.save(tmp_path / "array.npy", 1)
    (tmp_path / "cut").write_bytes(SHIPPED.read_bytes()[:1000])
    (tmp_path / "text").write_text("hello")
    (tmp_path / "empty").touch()
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=r"is not a|cut short"):
            Background.read(path)
