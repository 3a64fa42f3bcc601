import pickle

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_pbsom import (
    MFCC,
    DAEMMixture,
    EMMixture,
    MAPMixture,
    SOEMMixture,
    SpeakerIdentifier,
)
from sklearn_pbsom.datasets import load_speakers, make_speakers


def utterances(names="abcd", n_each=3, n_frames=120, seed=0):
    """Frames of 5 features round three points that belong to each name."""
    rng = np.random.default_rng(seed)
    X, y = [], np.repeat(list(names), n_each)
    for name in y:
        points = np.random.default_rng(ord(name)).normal(0, 1.5, (3, 5))
        length = n_frames + rng.integers(n_frames)
        X.append(points[rng.integers(3, size=length)] + rng.normal(size=(length, 5)))
    return X, y


@parametrize_with_checks(
    [SpeakerIdentifier(), SpeakerIdentifier(EMMixture(covariance_type="full"))]
)
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "mixture",
    [
        None,
        EMMixture(3),
        EMMixture(3, covariance_type="full"),
        DAEMMixture(3, covariance_type="spherical"),
        SOEMMixture(4),
        MAPMixture(EMMixture(8)),
        GaussianMixture(3),
        KernelDensity(),
    ],
)
def test_scores_are_mean_log_likelihoods(mixture):
    X, y = utterances(n_each=2, n_frames=60)
    model = SpeakerIdentifier(mixture, random_state=0).fit(X, y)
    tests, truth = utterances(n_each=1, n_frames=30, seed=1)
    by_frame = [
        np.column_stack([each.score_samples(frames) for each in model.estimators_])
        for frames in tests
    ]
    assert_allclose(np.vstack(model.score_frames(tests)), np.vstack(by_frame))
    assert_allclose(model.score_speakers(tests), [s.mean(axis=0) for s in by_frame])
    assert_array_equal(model.predict(tests), truth)


def test_utterances_that_span_batches_and_speakers_that_span_stacks():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 9, 2)), np.arange(300)
    model = SpeakerIdentifier(EMMixture()).fit(X, y)
    tests = [rng.normal(size=(n, 2)) for n in (5120, 1, 11_000, 3)]
    expected = [[each.score(x) for each in model.estimators_[::50]] for x in tests]
    assert_allclose(model.score_speakers(tests)[:, ::50], expected)


def test_one_gaussian_on_a_table_is_naive_bayes():
    X, y = load_iris(return_X_y=True)
    ours = SpeakerIdentifier(EMMixture(reg_covar=0)).fit(X, y)
    theirs = GaussianNB(var_smoothing=0).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-10)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_seed_gives_one_result_for_every_n_jobs(backend):
    X, y = utterances(n_frames=400)
    model = SpeakerIdentifier(EMMixture(8), random_state=0)
    alone = model.fit(X, y).score_speakers(X)
    with parallel_config(backend):
        assert_array_equal(
            model.set_params(n_jobs=2).fit(X, y).score_speakers(X), alone
        )
    model.set_params(random_state=1, n_jobs=None)
    assert (model.fit(X, y).score_speakers(X) != alone).any()


def test_the_seed_reaches_a_nested_mixture():
    X, y = utterances()
    mixture = make_pipeline(StandardScaler(), GaussianMixture(8))
    model = SpeakerIdentifier(mixture, random_state=0)
    assert_array_equal(*(model.fit(X, y).score_speakers(X) for _ in range(2)))


def test_weights_select_features_and_scale_their_terms():
    X, y = utterances()
    weights = np.array([0.2, 0.9, 0, 0.5, 0.1])
    model = SpeakerIdentifier(EMMixture(3), feature_weights=weights)
    assert model.fit(X, y).selected_features_.tolist() == [0, 1, 3, 4]
    kept = model.set_params(n_selected_features=3).fit(X, y).selected_features_
    assert kept.tolist() == [0, 1, 3]
    first = model.estimators_[0]
    terms = norm.logpdf(X[0][:, None, kept], first.means_, first.covariances_**0.5)
    expected = logsumexp(terms @ weights[kept], b=first.weights_, axis=1).mean()
    assert model.score_speakers(X)[0, 0] == pytest.approx(expected)


def test_other_densities_can_select_but_not_scale():
    X, y = utterances()
    model = SpeakerIdentifier(GaussianMixture(), feature_weights=[0.2, 0.9, 0, 0.5, 0])
    with pytest.raises(ValueError, match="set n_selected_features"):
        model.fit(X, y)
    model.set_params(n_selected_features=2).fit(X, y)
    narrow = [frames[:, [1, 3]] for frames in X]
    plain = SpeakerIdentifier(GaussianMixture()).fit(narrow, y)
    assert_allclose(model.score_speakers(X), plain.score_speakers(narrow))


def test_an_unfitted_background_is_trained_once_on_everybody():
    X, y = utterances()
    model = SpeakerIdentifier(MAPMixture(EMMixture(1))).fit(X, y)
    assert len({id(each.background_.means_) for each in model.estimators_}) == 1
    assert_allclose(model.estimators_[0].background_.means_[0], np.vstack(X).mean(0))


def test_enroll_and_forget_match_a_fresh_fit():
    X, y = utterances()
    model = SpeakerIdentifier(EMMixture(3), n_selected_features=4, random_state=0)
    expected = model.fit(X, y).score_speakers(X)
    assert_allclose(model.forget("b").score_speakers(X), expected[:, [0, 2, 3]])
    assert_allclose(model.enroll(X[3:6], "b").score_speakers(X), expected)
    assert_allclose(pickle.loads(pickle.dumps(model)).score_speakers(X), expected)


@pytest.mark.parametrize("mixture", [EMMixture(6), MAPMixture(EMMixture(16))])
def test_more_speech_adds_to_what_is_known(mixture):
    X, y = utterances("abc", n_frames=400)
    model = SpeakerIdentifier(mixture, random_state=0).fit(X[:6], y[:6])
    before = model.score_speakers([X[0], X[8]])[:, 0]
    after = model.enroll(X[6:], "a").score_speakers([X[0], X[8]])[:, 0]
    assert after[0] > before[0] - 1  # Half the weight costs ln 2.
    assert after[1] > before[1] + 1


@pytest.mark.parametrize("names", ["a", "ab", "abcdef"])
def test_strangers_are_rejected_after_calibration(names):
    model = SpeakerIdentifier(EMMixture(3), unknown_label="nobody", random_state=0)
    model.fit(*utterances(names))
    known, truth = utterances(names, seed=2)
    with pytest.raises(NotFittedError, match="calibrate"):
        model.predict(known)
    model.calibrate(*utterances(names + "ghijklmnopqrst", seed=1))
    assert np.mean(model.predict(known) == truth) > 0.8
    assert np.mean(model.predict(utterances("ABCDEFGHIJKL")[0]) == "nobody") > 0.8


def test_the_default_mixture_shrinks_and_can_be_tuned():
    X, y = utterances("ab", n_each=1, n_frames=1100)
    model = SpeakerIdentifier().fit([X[0], X[1][:40]], y)
    assert [len(each.weights_) for each in model.estimators_] == [128, 4]
    model.set_params(mixture__n_components=2).fit(X, y)
    assert [len(each.weights_) for each in model.estimators_] == [2, 2]


def test_model_selection_on_audio():
    voices = make_speakers(4, duration=1.5, random_state=0)
    model = make_pipeline(MFCC(), SpeakerIdentifier(EMMixture(), random_state=0))
    args, split = (voices.data, voices.target), {"groups": voices.groups}
    folds = GroupKFold(3)
    grid = {"speakeridentifier__mixture__n_components": [1, 4]}
    search = GridSearchCV(model, grid, cv=folds).fit(*args, **split)
    scores = cross_val_score(search.best_estimator_, *args, cv=folds, **split)
    assert scores.mean() == search.best_score_ > 0.5


def test_verbose_draws_a_bar_on_stderr(capsys):
    SpeakerIdentifier(EMMixture(), verbose=1).fit(*utterances())
    printed = capsys.readouterr()
    assert "4/4" in printed.err
    assert not printed.out


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"mixture": EMMixture(999)}, r"Speaker 'a' has \d+ frames for 999 components"),
        ({"mixture": EMMixture(tol=-1)}, "Cannot model speaker 'a': tol"),
        ({"mixture": SVC()}, "density with score_samples"),
        ({"feature_weights": [1, 1]}, "each of 5 features"),
        ({"feature_weights": [0] * 5}, "not all 0"),
        ({"n_selected_features": 6}, "n_selected_features == 6"),
    ],
)
def test_bad_settings_are_explained(params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        SpeakerIdentifier(**params).fit(*utterances())


def test_a_failed_fit_leaves_the_earlier_model_whole():
    X, y = utterances()
    model = SpeakerIdentifier(EMMixture(3)).fit(X, y)
    expected = model.score_speakers(X)
    with pytest.raises(ValueError, match="2 frames for 3 components"):
        model.fit([frames[:2, :4] for frames in X[:1]], y[:1])
    assert_array_equal(model.score_speakers(X), expected)


def test_real_speech(corpus):
    enroll, test = (load_speakers(corpus / "books" / p) for p in ("enroll", "test"))
    known, unknown = MFCC().transform(enroll.data), MFCC().transform(test.data)

    def errors(mixture):
        model = SpeakerIdentifier(mixture, random_state=0, n_jobs=-1)
        return np.sum(model.fit(known, enroll.target).predict(unknown) != test.target)

    usual_recipe = 123
    assert errors(None) < errors(EMMixture(128)) <= usual_recipe
    assert max(errors(DAEMMixture(128)), errors(SOEMMixture(128))) <= usual_recipe
