"""Speech to vectors: the classical encoder and its training, and neural ones."""

from ._background import Background
from ._calibration import Calibration
from ._choice import as_encoder
from ._protocol import Encoder, Heard, Scorer, Statistics
from ._supervectors import Supervectors
from ._training import train_background
from ._voice_encoder import VoiceEncoder

__all__ = [
    "Background",
    "Calibration",
    "Encoder",
    "Heard",
    "Scorer",
    "Statistics",
    "Supervectors",
    "VoiceEncoder",
    "as_encoder",
    "train_background",
]
