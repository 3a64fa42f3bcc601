"""The decision rule, on scores that can be checked by hand."""

import numpy as np

from sklearn_pbsom.encoders import Calibration
from sklearn_pbsom.speaker._rule import DecisionRule

STRANGERS = Calibration(1.0, np.array([0.001, 0.05, 0.5]), np.array([3.0, 1.6, 0.0]))


def test_windows_that_another_speaker_wins_are_not_the_claimed_ones():
    rule = DecisionRule(STRANGERS, "none")
    own, also_high_for_another = [6.0, 0.0], [4.0, 8.0]
    assert rule.is_mostly(np.array([own, own, also_high_for_another]), 0)
    assert not rule.is_mostly(np.array([own, also_high_for_another] * 2), 0)


def test_a_second_name_of_the_same_voice_is_no_stranger():
    alike = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1]], bool)
    scores, own = np.array([[9.0, 8.0, 0.5]]), np.array([[True, False, False]])
    rule = DecisionRule(STRANGERS, "none", alike)
    assert rule.stranger_scores(scores, own).tolist() == [0.5]
