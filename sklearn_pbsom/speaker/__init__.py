"""Frames or audio to speaker scores, and scores to decisions."""

from ..diarization import Turn
from ..encoders import Background, Supervectors, train_background
from ._decisions import NO_SPEECH
from ._identifier import SpeakerIdentifier
from ._recognizer import SpeakerRecognizer

__all__ = [
    "NO_SPEECH",
    "Background",
    "SpeakerIdentifier",
    "SpeakerRecognizer",
    "Supervectors",
    "Turn",
    "train_background",
]
