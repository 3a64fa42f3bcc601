"""The two speaker classifiers. Each holds a gallery and a decision rule."""

from ..diarization import Turn
from ..encoders import Background, Supervectors, train_background
from ._base import Answer, Candidate, Verdict
from ._catalog import make_system, model_steps
from ._gallery import CalibrationReport
from ._identifier import SpeakerIdentifier
from ._keeper import EnrollmentWarning, OtherVoiceWarning
from ._naming import Finding
from ._recognizer import SpeakerRecognizer
from ._record import EnrolledClip
from ._rule import NO_SPEECH
from ._stream import Change, Stream
from ._system import SpeakerSystem
from ._voice_gallery import ClipInfo
from ._voiceprint import Voiceprint
from ._voices_in import several_voices

__all__ = [
    "NO_SPEECH",
    "Answer",
    "Background",
    "CalibrationReport",
    "Candidate",
    "Change",
    "ClipInfo",
    "EnrolledClip",
    "EnrollmentWarning",
    "Finding",
    "OtherVoiceWarning",
    "SpeakerIdentifier",
    "SpeakerRecognizer",
    "SpeakerSystem",
    "Stream",
    "Supervectors",
    "Turn",
    "Verdict",
    "Voiceprint",
    "make_system",
    "model_steps",
    "several_voices",
    "train_background",
]
