import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_pbsom import Clip, FrameWise
from sklearn_pbsom.features import check_utterances

CUBE = np.arange(24.0).reshape(2, 4, 3)


@pytest.fixture
def utterances():
    rng = np.random.default_rng(0)
    return [rng.normal(i % 3, size=(n, 4)) for i, n in enumerate([20, 1, 35, 9, 12])]


@pytest.mark.parametrize(
    "X",
    [
        CUBE,
        CUBE.astype(int),
        CUBE.tolist(),
        tuple(CUBE),
        pd.Series(list(CUBE), index=[5, 1]),
        [pd.DataFrame(frames) for frames in CUBE],
        [CUBE[0].astype(np.float32), CUBE[1]],
    ],
)
def test_forms_of_utterances(X):
    result = check_utterances(X)
    assert {frames.dtype for frames in result} == {np.dtype(np.float64)}
    assert_array_equal(result, CUBE)


@pytest.mark.parametrize("convert", [np.float32, pd.DataFrame, np.ndarray.tolist, list])
def test_a_table_has_one_frame_for_each_utterance(convert):
    assert_array_equal(check_utterances(convert(CUBE[0])), CUBE[0][:, None])


def test_float32_is_not_copied():
    frames = CUBE[0].astype(np.float32)
    assert check_utterances([frames])[0] is frames


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (np.array([[1, 2, 3], [1, np.nan, 3]]), "NaN.*frame 1"),
        (np.empty((0, 3)), "empty"),
        ([], "empty"),
        (np.ones((4, 2)), "2 features.*3 features"),
        (np.ones(3), r"shape \(3,\)"),
        (np.ones((2, 3), complex), "real numbers"),
        ([["a", "b", "c"]], "real numbers"),
    ],
)
def test_a_bad_utterance_is_named(second, message):
    with pytest.raises(ValueError, match=f"index 1.*{message}"):
        check_utterances([CUBE[0], second])


def test_a_bad_row_is_named():
    with pytest.raises(ValueError, match="index 1 contains NaN"):
        check_utterances([[0, 1], [np.inf, 1]])


@pytest.mark.parametrize(
    "X", ["a.wav", ["a.wav"], np.array(["a.wav"]), [Clip("a")], [(np.ones(9), 8000)]]
)
def test_audio_is_sent_to_mfcc(X):
    with pytest.raises(ValueError, match=r"MFCC\(\)"):
        check_utterances(X)


def test_width_and_names_are_remembered():
    estimator = BaseEstimator()
    named = [pd.DataFrame(frames, columns=list("abc")) for frames in CUBE]
    check_utterances(named, estimator=estimator)
    assert estimator.feature_names_in_.tolist() == ["a", "b", "c"]
    with pytest.raises(ValueError, match=r"index 0 has 2.*expecting 3"):
        check_utterances(CUBE[..., :2], estimator=estimator, reset=False)
    with pytest.raises(ValueError, match="same order"):
        check_utterances([named[0], named[1][list("cba")]], estimator=estimator)


@pytest.mark.parametrize("transformer", [PCA(2), LinearDiscriminantAnalysis()], ids=str)
def test_framewise_equals_the_transformer_on_stacked_frames(utterances, transformer):
    labels, lengths = list("abcab"), [len(frames) for frames in utterances]
    result = FrameWise(transformer).fit_transform(utterances, labels)
    assert not hasattr(transformer, "n_features_in_")
    expected = transformer.fit_transform(
        np.vstack(utterances), np.repeat(labels, lengths)
    )
    assert [len(frames) for frames in result] == lengths
    assert_allclose(np.vstack(result), expected, atol=1e-10)


def test_framewise_inverts(utterances):
    scaler = FrameWise(StandardScaler()).fit(utterances)
    (restored,) = scaler.inverse_transform(scaler.transform(utterances[:1]))
    assert_allclose(restored, utterances[0])


@parametrize_with_checks(
    [FrameWise(StandardScaler()), FrameWise(LinearDiscriminantAnalysis())]
)
def test_common_checks(estimator, check):
    check(estimator)
