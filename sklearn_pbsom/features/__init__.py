"""Audio to frames: decoding, spectra, cepstra and activity detection."""

from ..audio import (
    Audio,
    AudioError,
    Clip,
    SilentAudioError,
    Waveform,
    check_audio_list,
    describe_audio,
    read_audio,
    stream_audio,
    useful_jobs,
)
from ._activity import detect_activity
from ._cepstra import Analysis, CepstralView, analyze, select_frames
from ._channels import ChannelSimulator
from ._filter_bank import log_mel_energies
from ._framewise import FrameWise
from ._mfcc import MFCC
from ._passages import Passage, passages
from ._spectra import Framing, Spectra, power_spectra
from ._utterances import check_utterances, is_frame_table

__all__ = [
    "MFCC",
    "Analysis",
    "Audio",
    "AudioError",
    "CepstralView",
    "ChannelSimulator",
    "Clip",
    "FrameWise",
    "Framing",
    "Passage",
    "SilentAudioError",
    "Spectra",
    "Waveform",
    "analyze",
    "check_audio_list",
    "check_utterances",
    "describe_audio",
    "detect_activity",
    "is_frame_table",
    "log_mel_energies",
    "passages",
    "power_spectra",
    "read_audio",
    "select_frames",
    "stream_audio",
    "useful_jobs",
]
