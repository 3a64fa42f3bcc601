import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile
from scipy.special import expit
from sklearn.pipeline import make_pipeline

from sklearn_pbsom import MFCC, EMMixture, SOEMMixture, SpeakerIdentifier, load, save
from sklearn_pbsom.datasets import load_speakers, make_speakers
from sklearn_pbsom.evaluation import _tuning, tune_identifier
from sklearn_pbsom.evaluation._candidates import Candidate, Family
from sklearn_pbsom.evaluation._validation import Validation
from sklearn_pbsom.features import ChannelSimulator
from sklearn_pbsom.search import SmoothAccuracy


@pytest.fixture(scope="module")
def voices():
    return make_speakers(4, n_recordings=3, n_clips=1, duration=2, random_state=0)


def system(mixture=None, **front):
    identifier = SpeakerIdentifier(mixture or EMMixture(4), random_state=0)
    return make_pipeline(MFCC(**front), identifier)


def validation(X, y, groups):
    return Validation.of(X, y, groups, MFCC(), 1.0, np.random.RandomState(0))


@pytest.mark.parametrize(
    "front", [{}, {"n_mfcc": 30}, {"include_c0": True, "deltas": 2}]
)
def test_a_candidate_scores_as_its_pipeline_does(voices, front):
    family = Family(system(**front))
    settings = family.usual() | {"n_mfcc": 13, "deltas": 1, "normalize": "mean"}
    frames = family.widest().transform(voices.data)
    candidate = Candidate(family, settings).fit(frames, voices.target)
    real = family.member(settings, {"all": 1000}).fit(voices.data, voices.target)
    expected = real.decision_function(voices.data)
    assert_allclose(candidate.score_speakers(frames), expected, atol=0.05)


@pytest.mark.parametrize("n_speakers", [2, 9])
def test_reserved_speech_is_apart_from_what_chooses(n_speakers):
    voices = make_speakers(n_speakers, n_recordings=1, n_clips=1, random_state=0)
    data = validation(voices.data, voices.target, voices.groups)
    _, choosing, reserved = map(np.concatenate, zip(*data.folds, strict=True))
    assert sorted([*choosing, *reserved]) == [*range(data.n_clips, len(data.units))]
    assert len(reserved) * 2 == len(choosing)
    assert set(data.units[choosing]).isdisjoint(data.units[reserved])
    if n_speakers == 9:
        assert set(data.speakers[choosing]).isdisjoint(data.speakers[reserved])


def test_channels_are_simulated_unless_sittings_are_known(voices, tmp_path):
    assert not validation(voices.data, voices.target, voices.groups).simulated.any()
    for index, (samples, rate) in enumerate(voices.data):
        (tmp_path / voices.target[index]).mkdir(exist_ok=True)
        wavfile.write(tmp_path / voices.target[index] / f"{index}.wav", rate, samples)
    files = load_speakers(tmp_path)
    data = validation(files.data, files.target, files.groups)
    assert len(data.unvaried) == 4
    assert data.simulated[data.n_clips :].mean() == 0.5


def test_the_reserve_has_no_say_and_threads_change_nothing(voices, monkeypatch):
    def tuned(n_jobs):
        options = {"n_candidates": 6, "n_jobs": n_jobs, "random_state": 0}
        return tune_identifier(system(), voices.data, voices.target, **options)

    def with_a_ruined_reserve(*arguments, of=Validation.of):
        data = of(*arguments)
        for fold in data.folds:
            for index in fold.reserved:
                data.utterances[index] = data.utterances[0]
        return data

    first = tuned(None)
    monkeypatch.setattr(_tuning.Validation, "of", with_a_ruined_reserve)
    second = tuned(2)
    assert first.tuned.settings == second.tuned.settings
    assert first.searches[0].best_score_ == second.searches[0].best_score_
    assert second.tuned.recorded_error_rate > first.tuned.recorded_error_rate


@pytest.mark.parametrize("mixture", [SOEMMixture(grid_shape=(2, 2)), EMMixture(5000)])
def test_the_result_takes_audio_and_can_be_saved(voices, mixture, tmp_path):
    model, data = system(mixture), (voices.data, voices.target, voices.groups)
    tuning = tune_identifier(model, *data, n_candidates=1, scoring="accuracy")
    assert not hasattr(model, "classes_")
    assert tuning.n_candidates == 1
    save(tuning.model, tmp_path / "m.pbsom")
    assert load(tmp_path / "m.pbsom").score(voices.data, voices.target) > 0.9


def test_bad_input_is_explained(voices):
    data = voices.data, voices.target
    with pytest.raises(TypeError, match="SFLASearchCV"):
        tune_identifier(system(EMMixture(2, covariance_type="full")), *data)
    with pytest.raises(ValueError, match="scoring must be"):
        tune_identifier(system(), *data, scoring="f1")
    with pytest.raises(ValueError, match="two or more speakers"):
        tune_identifier(system(), voices.data[:3], voices.target[:3])


def test_smooth_accuracy_follows_its_formula_at_any_scale():
    class Given:
        classes_ = np.array(["a", "b"])

        def score_speakers(self, X):
            return X

    scores, truth = np.array([[2.0, 0], [0, 4], [1, 0], [9, 0]]), [*"abb", "stranger"]
    expected = expit(np.array([2, 4, -1, -np.inf]) / (0.25 * 1.5)).mean()
    for scale in 1, 100:
        assert SmoothAccuracy()(Given(), scale * scores, truth) == pytest.approx(
            expected
        )


def test_simulated_channels_keep_length_peak_and_band(voices):
    samples = voices.data[0].samples
    X = [(samples, 16000), (samples, 16000), (samples, 8000), (samples, 32000)]
    heard = ChannelSimulator(random_state=0).fit_transform(X)
    size = len(samples)
    shapes = [(size, 16000), (size, 16000), (size, 8000), (size // 2, 16000)]
    assert [(len(x), rate) for x, rate in heard] == shapes
    assert np.abs(heard[0].samples).max() == pytest.approx(np.abs(samples).max())
    assert not np.allclose(heard[0].samples, heard[1].samples, atol=0.01)
    again = ChannelSimulator(random_state=0, n_jobs=2).transform(X)
    assert_array_equal(again[1].samples, heard[1].samples)


@pytest.mark.parametrize(
    ("recorded", "simulated", "taken"),
    [(0.001, 0.3, False), (0.1, -0.1, False), (0.1, 0.1, True)],
)
def test_a_winner_has_to_lead_on_the_clips_as_recorded_too(
    voices, monkeypatch, recorded, simulated, taken
):
    data = validation(voices.data, voices.target, None)
    judge = _tuning._Judge(Family(system()), data, None)
    choosing = np.concatenate([fold.choosing for fold in data.folds])
    noise = 0.01 * (np.arange(data.n_clips) % 3 - 0.5)[data.units[choosing]]
    gains = np.where(data.simulated[choosing], simulated, recorded) + noise
    holder = _tuning._Trial({}, np.zeros(len(gains)), None)
    challenger = _tuning._Trial({"deltas": 1}, gains, None)
    monkeypatch.setattr(judge, "trial", lambda settings: challenger)
    winner = judge.better(holder, challenger.settings, searched=True)
    assert (winner is challenger) == taken


def test_a_mixture_with_a_start_can_be_tuned(voices):
    model = system(EMMixture(2, means_init=np.eye(2, 19), weights_init=[0.5, 0.5]))
    data = voices.data, voices.target, voices.groups
    assert tune_identifier(model, *data, n_candidates=3).n_candidates == 3
