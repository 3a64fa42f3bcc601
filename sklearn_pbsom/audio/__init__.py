"""Files and arrays to samples, on the recording's own clock."""

from ._each import map_recordings
from ._inputs import (
    Audio,
    AudioError,
    AudioWarning,
    Clip,
    SilentAudioError,
    Waveform,
    check_audio_list,
    describe_audio,
)
from ._jobs import useful_jobs
from ._live import read_live
from ._read import list_channels, read_audio, stream_audio

__all__ = [
    "Audio",
    "AudioError",
    "AudioWarning",
    "Clip",
    "SilentAudioError",
    "Waveform",
    "check_audio_list",
    "describe_audio",
    "list_channels",
    "map_recordings",
    "read_audio",
    "read_live",
    "stream_audio",
    "useful_jobs",
]
