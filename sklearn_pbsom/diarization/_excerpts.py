"""The speech of one voice, as clips to enroll or as a file to hear."""

import os
import re
import wave
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._files import check_replaceable, replacing, starts_with
from .._typing import Array
from ..audio import Audio, Clip, list_channels, read_audio, stream_audio
from ..audio._inputs import is_file
from ._turns import Turn, talking_times

# A shorter turn is more often wrong, and may not pass for speech on its own.
_ENROLLED_SECONDS = 1.5
_FADE_SECONDS = 0.005  # Keeps the joins between turns from clicking.
_NAME_BYTES = 200
_WAV_SAMPLES = 2**31 - 2**10  # A WAV header counts to 4 GB.


def _source(audio: Audio, channel: int | None) -> Audio:
    return audio if channel is None else list_channels(audio)[channel]


def _cut(audio: Any, turns: list[Turn], input_rate: float | None) -> list[Audio]:
    if isinstance(audio, Clip) or is_file(audio):
        whole = audio if isinstance(audio, Clip) else Clip(audio)
        return [replace(whole, start=turn.start, end=turn.end) for turn in turns]
    samples, rate = read_audio(audio, sample_rate=None, input_rate=input_rate)
    return [(samples[round(t.start * rate) : round(t.end * rate)], rate) for t in turns]


def _by_channel(turns: Iterable[Turn]) -> dict[int | None, list[Turn]]:
    found: dict[int | None, list[Turn]] = {}
    for turn in sorted(turns, key=lambda turn: turn.start):
        found.setdefault(turn.channel, []).append(turn)
    return found


def voice_clips(
    audio: Audio, turns: Iterable[Turn], voice: Any, *, input_rate: float | None = None
) -> list[Audio]:
    """Return the speech of a voice that was found, ready for `enroll`.

    Parameters
    ----------
    audio : audio
        The recording.
    turns : iterable of Turn
        Its turns, from `diarize` or `segment`.
    voice : label
        A `Turn.voice`, such as "speaker 2" or "unknown 1".
    input_rate : float, default=None
        Rate in Hz of a bare array.

    Returns
    -------
    list of audio
        The voice's turns of 1.5 s or more, or else its longest. They are `Clip`
        objects if the recording is a file.
    """
    turns = list(turns)
    if not (own := [turn for turn in turns if turn.voice == voice]):
        found = ", ".join(map(repr, talking_times(turns))) or "none"
        raise ValueError(f"No turn has the voice {voice!r}. The voices are: {found}.")
    least = min(max(turn.end - turn.start for turn in own), _ENROLLED_SECONDS)
    chosen = _by_channel(turn for turn in own if turn.end - turn.start >= least)
    return [
        clip
        for channel, some in chosen.items()
        for clip in _cut(_source(audio, channel), some, input_rate)
    ]


def _file_names(voices: Iterable[Any], prefix: str) -> dict[Any, str]:
    """Name a file for each voice, distinct and valid on every common file system."""
    names: dict[Any, str] = {}
    for voice in voices:
        stem = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]|^[.\- ]', "_", f"{prefix}{voice}")
        stem = stem.encode(errors="replace")[:_NAME_BYTES].decode(errors="ignore")
        stem = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d|)$", r"\1_", stem)
        while f"{stem}.wav".casefold() in map(str.casefold, names.values()):
            stem += "_"
        names[voice] = f"{stem}.wav"
    return names


def _pieces(
    audio: Audio, turns: list[Turn], input_rate: float | None
) -> Iterator[tuple[Any, Array, int]]:
    """Yield the voice, the samples and the rate of the turns, in one pass."""
    origin = float(audio.start) if isinstance(audio, Clip) else 0.0
    times = np.array([turn[:2] for turn in turns]) - origin
    done = 0
    for samples, rate in stream_audio(audio, sample_rate=None, input_rate=input_rate):
        spans = np.rint(times * rate).astype(np.int64) - done
        for i in np.flatnonzero((spans[:, 0] < len(samples)) & (spans[:, 1] > 0)):
            start, stop = spans[i]
            at = np.arange(max(start, 0), min(stop, len(samples)))
            fade = np.minimum(at - start, stop - at) / (_FADE_SECONDS * rate)
            yield turns[i].voice, samples[at] * np.minimum(fade, 1), rate
        done += len(samples)


def write_voices(
    audio: Audio,
    turns: Iterable[Turn],
    folder: str | os.PathLike[str],
    *,
    prefix: str = "",
    overwrite: bool = False,
    input_rate: float | None = None,
) -> dict[Any, Path]:
    """Write the turns of each voice, one after another, to a WAV file.

    The files are mono, of 16 bits, at the rate of the recording. Each appears whole or
    not at all.

    Parameters
    ----------
    audio : audio
        The recording.
    turns : iterable of Turn
        Its turns, from `diarize` or `segment`.
    folder : str or path-like
        Where to write. It is made if need be.
    prefix : str, default=""
        What comes before the voice in each file's name.
    overwrite : bool, default=False
        Whether WAV files of the same names may be replaced. The recording never is.
    input_rate : float, default=None
        Rate in Hz of a bare array.

    Returns
    -------
    dict
        The path for each `Turn.voice`. Characters that a file name cannot hold are "_".
    """
    turns, folder = list(turns), Path(folder).expanduser()
    seconds = talking_times(turns)
    paths = {v: folder / name for v, name in _file_names(seconds, prefix).items()}
    folder.mkdir(parents=True, exist_ok=True)
    source = audio.path if isinstance(audio, Clip) else audio
    kind = "a WAV file", starts_with(b"RIFF")
    for path in filter(Path.exists, paths.values()):
        own = isinstance(source, str | os.PathLike) and path.samefile(source)
        if own or not overwrite:
            cause = "is the recording itself" if own else "exists"
            raise FileExistsError(f"{str(path)!r} {cause}. Give another folder.")
        check_replaceable(path, *kind)

    with ExitStack() as exits:
        writers: dict[Any, wave.Wave_write] = {}
        for channel, some in _by_channel(turns).items():
            for voice, samples, rate in _pieces(
                _source(audio, channel), some, input_rate
            ):
                if voice not in writers:
                    if seconds[voice] * rate > _WAV_SAMPLES:
                        raise ValueError(
                            f"The speech of {voice!r} is too long for one WAV file. "
                            "Write some of its turns at a time."
                        )
                    file = exits.enter_context(replacing(paths[voice], *kind))
                    writers[voice] = exits.enter_context(wave.open(file, "wb"))
                    writers[voice].setparams((1, 2, rate, 0, "NONE", ""))
                levels = np.rint(samples * 2**15).clip(-(2**15), 2**15 - 1)
                writers[voice].writeframesraw(levels.astype(np.int16).tobytes())
    return {voice: path for voice, path in paths.items() if voice in writers}
