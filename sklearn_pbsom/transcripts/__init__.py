"""Turns and transcripts, in the formats that users bring and take."""

from ._cues import Cue
from ._outputs import check_output
from ._report import write_report
from ._spans import Span
from ._transcript import Transcript, label_transcript, read_transcript
from ._turn_files import TURN_FORMATS, format_turns, read_turns, write_turns

__all__ = [
    "TURN_FORMATS",
    "Cue",
    "Span",
    "Transcript",
    "check_output",
    "format_turns",
    "label_transcript",
    "read_transcript",
    "read_turns",
    "write_report",
    "write_turns",
]
