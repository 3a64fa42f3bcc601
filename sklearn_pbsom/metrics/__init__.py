"""Scores to error rates, and intervals for them."""

from ._diarization import DiarizationErrors, diarization_error_rate, diarization_errors
from ._identification import (
    expected_calibration_error,
    open_set_identification_rate,
    verification_trials,
)
from ._intervals import Interval, error_rate_interval, speaker_bootstrap_interval
from ._verification import cllr, det_points, equal_error_rate, min_detection_cost

__all__ = [
    "DiarizationErrors",
    "Interval",
    "cllr",
    "det_points",
    "diarization_error_rate",
    "diarization_errors",
    "equal_error_rate",
    "error_rate_interval",
    "expected_calibration_error",
    "min_detection_cost",
    "open_set_identification_rate",
    "speaker_bootstrap_interval",
    "verification_trials",
]
