"""Frames or audio to speaker scores, and scores to decisions."""

from ._background import Background
from ._decisions import NO_SPEECH
from ._identifier import SpeakerIdentifier
from ._recognizer import SpeakerRecognizer
from ._segment import Turn
from ._supervectors import Supervectors
from ._training import train_background

__all__ = [
    "NO_SPEECH",
    "Background",
    "SpeakerIdentifier",
    "SpeakerRecognizer",
    "Supervectors",
    "Turn",
    "train_background",
]
