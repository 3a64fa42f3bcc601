import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sklearn_pbsom import MFCC, EMMixture, SFLASearchCV, SOEMMixture, SpeakerIdentifier
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.search import Integer, Real, SegmentAccuracy, speaker_search_space


@pytest.fixture(scope="module")
def voices():
    return make_speakers(4, n_recordings=2, n_clips=1, duration=2.0, random_state=0)


@pytest.fixture
def transformed(monkeypatch):
    """Every clip that an MFCC was asked to transform."""
    clips, transform = [], MFCC.transform
    monkeypatch.setattr(
        MFCC, "transform", lambda self, X: clips.extend(X) or transform(self, X)
    )
    return clips


def papers_system():
    return make_pipeline(MFCC(6), SpeakerIdentifier(EMMixture(2), random_state=0))


@pytest.mark.parametrize("mixture", [None, EMMixture(), SOEMMixture()])
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_space_is_the_papers_frog(mixture, depth):
    model = SpeakerIdentifier(mixture)
    for _ in range(depth):
        model = make_pipeline("passthrough", model)
    space = speaker_search_space(model, 13)
    assert sum(dimension.width for dimension in space.values()) == 4 + 13
    assert {name.split("__")[-1] for name in space} == {
        "n_selected_features",
        "n_components",
        "tol",
        "max_iter",
        "feature_weights",
    }
    candidate = {name: values.rvs(random_state=0) for name, values in space.items()}
    settings = clone(model).set_params(**candidate).get_params()
    assert {name: settings[name] for name in candidate} == candidate


@pytest.mark.parametrize("weights", [None, [0.8, 0, 0.4, 0.2, 0.8, 0.6]])
def test_search_starts_from_the_untuned_system(voices, weights):
    model = papers_system().set_params(speakeridentifier__feature_weights=weights)
    options = {"cv": 2, "scoring": SegmentAccuracy(5)}
    search = SFLASearchCV(model, speaker_search_space(model, 6), n_iter=1, **options)
    untuned = cross_val_score(model, voices.data, voices.target, **options).mean()
    assert search.fit(voices.data, voices.target).best_score_ == pytest.approx(untuned)


@pytest.mark.parametrize("seed", range(4))
def test_added_parameters_start_at_their_present_values(voices, seed):
    model = make_pipeline(MFCC(6), SpeakerIdentifier())
    space = speaker_search_space(model, 6, max_components=2) | {
        "mfcc__normalize": [None, "mean"],
        "mfcc__lifter": [11, 22],
        "speakeridentifier__mixture__variance_floor": Real(0, 0.5),
    }
    search = SFLASearchCV(model, space, n_iter=1, cv=2, random_state=seed)
    first = search.fit(voices.data, voices.target).best_params_
    assert first["mfcc__normalize"] is None
    assert first["mfcc__lifter"] in (11, 22)  # The present 0 is out of range.
    assert first["speakeridentifier__mixture__variance_floor"] == 0.3


def test_start_is_moved_into_range():
    model = SpeakerIdentifier(EMMixture(512, tol=0), feature_weights=[1, 2, 4])
    space = speaker_search_space(model, 3, max_components=8)
    assert space["mixture__n_components"].start == 8
    assert space["feature_weights"].start == (0.25, 0.5, 1)
    assert space["mixture__tol"].start == space["mixture__tol"].low


def test_space_refuses_other_estimators():
    with pytest.raises(TypeError, match=r"needs a SpeakerIdentifier.*SVC"):
        speaker_search_space(make_pipeline(MFCC(), SVC()), 19)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_search_finds_the_features_that_tell_speakers_apart():
    rng = np.random.default_rng(0)
    speakers = np.tile(np.arange(6), 4)
    # Two features carry the speaker, and four carry the recording.
    centers = np.c_[rng.normal(0, 3, (6, 2))[speakers], rng.normal(0, 3, (24, 4))]
    clips = centers[:, None] + rng.normal(size=(24, 30, 6))
    model = SpeakerIdentifier(EMMixture(2), random_state=0)
    space = speaker_search_space(model, 6, max_components=4)
    search = SFLASearchCV(model, space, n_iter=40, cv=2, random_state=0)
    search.fit(clips, speakers)
    untuned = cross_val_score(model, clips, speakers, cv=2).mean()
    assert 1 - search.best_score_ < (1 - untuned) / 2
    assert np.argmax(search.best_params_["feature_weights"]) < 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("nested", "extra", "n_passes"),
    [
        (False, {}, 1),
        (True, {}, 1),
        (False, {"mfcc__normalize": ["mean"]}, 1),
        (False, {"mfcc__normalize": [None, "mean"], "mfcc__lifter": (0, 22)}, 4),
    ],
)
def test_audio_is_decoded_once_a_setting_and_scores_are_unchanged(
    voices, transformed, nested, extra, n_passes
):
    model = papers_system()
    if nested:
        model = make_pipeline(make_pipeline(model[0], "passthrough"), model[1])
    space = speaker_search_space(model, 6, max_components=4) | extra
    options = {"cv": 2, "scoring": SegmentAccuracy(10)}
    search = SFLASearchCV(model, space, n_iter=3, random_state=0, **options)
    search.fit(voices.data, voices.target)
    assert len(transformed) == n_passes * len(voices.data)
    assert search.estimator is model

    for index, candidate in enumerate(search.cv_results_["params"]):
        plain = clone(model).set_params(**candidate)
        scores = cross_val_score(plain, voices.data, voices.target, **options)
        assert search.cv_results_["mean_test_score"][index] == scores.mean()
    plain = clone(model).set_params(**search.best_params_)
    np.testing.assert_array_equal(
        search.decision_function(voices.data),
        plain.fit(voices.data, voices.target).decision_function(voices.data),
    )


@pytest.mark.parametrize(
    "space",
    [
        {"mfcc__n_mfcc": [2, 9]},
        {"mfcc": [MFCC(2), MFCC(9)]},
        [{"mfcc__n_mfcc": Integer(n, n)} for n in (2, 9)],
    ],
)
def test_searched_front_end_is_really_varied(voices, space):
    search = SFLASearchCV(
        papers_system(), space, cv=2, scoring=lambda e, X, y: e[-1].n_features_in_
    )
    scores = search.fit(voices.data, voices.target).cv_results_["mean_test_score"]
    assert sorted(scores) == [2, 9]


@pytest.mark.filterwarnings("ignore:One or more of the")
def test_bad_setting_fails_its_candidate_and_bad_audio_the_search(voices):
    search = SFLASearchCV(papers_system(), {"mfcc__n_mfcc": [-1, 5]}, cv=2)
    with pytest.warns(FitFailedWarning, match="n_mfcc"):
        search.fit(voices.data, voices.target)
    assert search.best_estimator_[0].n_mfcc == 5
    with pytest.raises(FileNotFoundError, match=r"missing\.wav"):
        search.fit(["missing.wav", *voices.data[1:]], voices.target)


def test_splitter_sees_the_audio(voices):
    seen = []

    class Spy(PredefinedSplit):
        def split(self, X, y=None, groups=None):
            seen.append(X)
            return super().split()

    space = {"speakeridentifier__mixture__n_components": [1, 2]}
    search = SFLASearchCV(papers_system(), space, cv=Spy([0, 1] * 4))
    search.fit(voices.data, voices.target)
    assert [X is voices.data for X in seen] == [True]


def test_segment_accuracy_by_hand():
    class BySign(BaseEstimator):
        def predict(self, X):
            return ["plus" if frames.mean() > 0 else "minus" for frames in X]

    # Three segments, of 3, 2 and 2 frames, and a clip that is too short to cut.
    clips = [np.array([[1, 1, 1, -1, -1, 1, 1]]).T, np.array([[-1]])]
    assert SegmentAccuracy(2)(BySign(), clips, ["plus", "minus"]) == 3 / 4
    with pytest.raises(TypeError, match="n_frames, n_features"):
        SegmentAccuracy()(BySign(), ["a.wav"], ["plus"])
