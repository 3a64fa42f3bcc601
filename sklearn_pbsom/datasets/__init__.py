"""Labelled recordings from folders, manifests and label files, and synthetic voices."""

from ._audacity import load_audacity_labels
from ._folds import speaker_folds
from ._load import load_speakers
from ._synthetic import make_speakers

__all__ = ["load_audacity_labels", "load_speakers", "make_speakers", "speaker_folds"]
