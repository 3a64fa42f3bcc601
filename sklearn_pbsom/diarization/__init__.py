"""Recordings to turns, and clips to groups."""

from ._diarizer import SpeakerDiarizer
from ._excerpts import voice_clips, write_voices
from ._grouper import SpeakerGrouper
from ._turns import Turn, talking_times

__all__ = [
    "SpeakerDiarizer",
    "SpeakerGrouper",
    "Turn",
    "talking_times",
    "voice_clips",
    "write_voices",
]
