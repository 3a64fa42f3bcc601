import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_pbsom import MFCC, EMMixture, SpeakerIdentifier
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.evaluation import Comparison, compare_mixtures
from sklearn_pbsom.plot import ComparisonDisplay


@pytest.fixture(scope="module")
def voices():
    return make_speakers(5, n_recordings=2, n_clips=2, duration=1, random_state=0)


def part(voices, mask):
    data = [voices.data[i] for i in np.flatnonzero(mask)]
    return {"data": data, "target": voices.target[mask]}


def made_up():
    """Four speakers of two tests, on which B halves each speaker's errors of A."""
    wrong = np.array([[1, 1, 1, 1, 0, 0, 1, 1], [1, 0, 0, 1, 0, 0, 1, 0]], dtype=float)
    wrong, seconds = wrong.reshape(2, 1, 1, 1, 8), np.ones((2, 1, 1, 1))
    speakers = np.repeat(list("abcd"), 2)
    return Comparison(["A", "B|$"], [8], [None], wrong, seconds, speakers, [], 0)


def test_errors_are_those_of_an_identifier_on_the_first_frames(voices):
    first = np.arange(20) % 4 < 2
    enroll, test = (
        part(voices, first & (voices.target != "voice05")),
        part(voices, ~first),
    )
    found = compare_mixtures(
        enroll,
        test,
        mixtures={"EM": EMMixture()},
        n_components=[1, 64],
        enroll_seconds=[0.25, None],
        n_seeds=1,
    )
    frames, truth = MFCC().transform(enroll["data"]), test["target"][:8]
    model = SpeakerIdentifier(EMMixture(1))
    model.fit([each[:25] for each in frames[::2]], enroll["target"][::2])
    wrong = model.predict(MFCC().transform(test["data"][:8])) != truth
    assert wrong.any()
    assert_array_equal(found.wrong[0, 0, 0, 0], wrong)
    assert found.n_strangers == 2
    rows = json.loads(json.dumps(found.records(), allow_nan=False))
    assert [row["errors"] is None for row in rows] == [False, True, False, False]
    assert "too little speech" in str(found)


def test_one_recording_is_split_and_called_optimistic(voices):
    found = compare_mixtures(part(voices, np.arange(20) % 4 == 0), n_components=2)
    assert found.systems == ["EM", "DAEM", "SOEM"]
    assert found.wrong.shape == (3, 1, 1, 3, 15)
    assert "Optimistic: 5 speakers" in str(found)


def test_intervals_are_paired():
    baseline, other = made_up().records()
    assert baseline["reduction"] is None
    assert baseline["error_rate_low"] < other["error_rate_high"]
    assert [other[f"reduction{end}"] for end in ("", "_low", "_high")] == [0.5] * 3
    assert other["difference"] == -3 / 8
    assert made_up().records(baseline="B|$")[0]["reduction"] == -1
    assert r"B\|$" in str(made_up())


@pytest.mark.parametrize(
    ("y", "heights"), [("errors", [75, 37.5]), ("difference", [0, -37.5])]
)
def test_display(y, heights):
    ax = Figure().add_subplot()
    (lines,) = ComparisonDisplay.from_comparison(made_up(), ax=ax, y=y).lines_
    assert_allclose([line.get_ydata()[0] for line in lines], heights)
    assert [line.get_label() for line in lines] == ["A", r"B|\$"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mixtures": [EMMixture()]}, "has to be a dict"),
        ({"n_components": []}, "n_components is empty"),
        ({"n_components": [0]}, "n_components == 0"),
        ({"enroll_seconds": 0}, "enroll_seconds == 0"),
        ({"test": {"data": ["a.wav"], "target": ["x"]}}, "same names"),
    ],
)
def test_bad_settings_are_explained(voices, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare_mixtures(voices, **options)
