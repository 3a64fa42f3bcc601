"""Labelled recordings from folders, manifests and label files, and synthetic voices."""

from ._audacity import load_audacity_labels
from ._common import clean_name
from ._folders import find_audio
from ._folds import speaker_folds
from ._load import load_speakers
from ._manifest import write_manifest
from ._synthetic import make_speakers

__all__ = [
    "clean_name",
    "find_audio",
    "load_audacity_labels",
    "load_speakers",
    "make_speakers",
    "speaker_folds",
    "write_manifest",
]
