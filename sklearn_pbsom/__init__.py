"""Gaussian mixtures, hyperparameter search and speaker recognition for scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .diarization import SpeakerDiarizer, SpeakerGrouper
    from .encoders import VoiceEncoder
    from .features import MFCC, Clip, FrameWise, read_audio
    from .mixture import DAEMMixture, EMMixture, MAPMixture, SOEMMixture
    from .persistence import load, save
    from .search import SFLASearchCV
    from .speaker import SpeakerIdentifier, SpeakerRecognizer, Supervectors

__version__ = "0.1.0"

__all__ = [
    "MFCC",
    "Clip",
    "DAEMMixture",
    "EMMixture",
    "FrameWise",
    "MAPMixture",
    "SFLASearchCV",
    "SOEMMixture",
    "SpeakerDiarizer",
    "SpeakerGrouper",
    "SpeakerIdentifier",
    "SpeakerRecognizer",
    "Supervectors",
    "VoiceEncoder",
    "load",
    "read_audio",
    "save",
]

# Names load on first use, because importing scikit-learn takes about a second.
_NAMES_BY_PACKAGE = {
    "audio": (),
    "diarization": ("SpeakerDiarizer", "SpeakerGrouper"),
    "encoders": ("VoiceEncoder",),
    "features": ("MFCC", "Clip", "FrameWise", "read_audio"),
    "mixture": ("DAEMMixture", "EMMixture", "MAPMixture", "SOEMMixture"),
    "persistence": ("load", "save"),
    "search": ("SFLASearchCV",),
    "speaker": ("SpeakerIdentifier", "SpeakerRecognizer", "Supervectors"),
    "datasets": (),
    "evaluation": (),
    "metrics": (),
    "plot": (),
}


def __getattr__(name: str) -> Any:
    for package, names in _NAMES_BY_PACKAGE.items():
        if name == package or name in names:
            module = import_module(f".{package}", __name__)
            return module if name == package else getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_NAMES_BY_PACKAGE, "__version__"})
