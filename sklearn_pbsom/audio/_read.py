"""Any form of audio to one channel of float32 at a chosen rate."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .._typing import Float32Array
from ._decode import decode, explain_no_samples, open_source
from ._files import Pipe, open_binary
from ._inputs import (
    BLOCK_SAMPLES,
    Audio,
    AudioError,
    Block,
    Clip,
    File,
    Waveform,
    check_channels,
    check_duration,
    check_rate,
    describe_audio,
    is_file,
    split_pair,
)

# Beyond this, power spectra overflow float32.
_MAX_AMPLITUDE = 1e12
# A channel with less than this share of the loudest one's power (-40 dB) is dead.
_DEAD_CHANNEL_POWER = 1e-4
# A channel whose correlation with the first is below this is wired backwards.
_OPPOSITE_PHASE_CORRELATION = -0.5
# Fed whole blocks, the resampler is up to 20 times slower.
_RESAMPLER_SAMPLES = 2**14


def _check_samples(samples: Any, name: str) -> NDArray[Any]:
    """Return an array of real numbers with one or two axes."""
    try:
        array = np.asarray(samples)
    except ValueError:  # ragged
        array = np.asarray(None)
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
        kind = type(samples).__name__
        if array.ndim:
            kind += f" of {array.dtype} with shape {array.shape}"
        raise AudioError(
            f"Cannot read {name}, of type {kind}. Pass a path, a binary file such as "
            "io.BytesIO, a Clip, or (samples, rate) with a 1-D or 2-D real array."
        )
    if array.dtype.kind == "i" and array.itemsize == 8 and array.size:
        # No recorder writes 64 bits: these are Python integers of a narrower format.
        peak = max(int(array.max()), -int(array.min()) - 1)
        if peak < 2**31:
            return array.astype(np.int16 if peak < 2**15 else np.int32)
    return array


def _channel_rows(samples: Any, name: str) -> NDArray[Any]:
    """Return an array as (n_channels, n_samples)."""
    rows = np.atleast_2d(_check_samples(samples, name))
    if rows.shape[0] > rows.shape[1]:
        rows = rows.T
    check_channels(len(rows), name)
    return rows


def _array_blocks(audio: Any, input_rate: float | None, name: str) -> Iterator[Block]:
    samples, rate = split_pair(audio) or (audio, input_rate)
    samples = _channel_rows(samples, name)
    if rate is None:
        raise AudioError(
            f"The sample rate of {name} is not known, and is never guessed. "
            "Pass (samples, rate), or set input_rate."
        )
    rate = check_rate(rate, name)
    if not samples.size:
        return
    check_duration(samples.shape[1] / rate, name)
    for start in range(0, samples.shape[1], BLOCK_SAMPLES):
        yield Block(samples[:, start : start + BLOCK_SAMPLES], rate)


def _to_float(samples: NDArray[Any], name: str) -> Float32Array:
    """Scale integers by their dtype, and check that floats are finite."""
    if samples.dtype.kind == "f":
        low, high = float(samples.min()), float(samples.max())
        if not -_MAX_AMPLITUDE < low <= high < _MAX_AMPLITUDE:
            raise AudioError(
                f"There are NaN, infinite or huge (over {_MAX_AMPLITUDE:g}) samples in "
                f"{name}. Repair or remove them; full scale is 1."
            )
        return np.ascontiguousarray(samples, dtype=np.float32)
    scaled = samples.astype(np.float32, order="C")
    scaled *= 2.0 ** (1 - 8 * samples.itemsize)
    if samples.dtype.kind == "u":
        scaled -= 1
    return scaled


def _downmix(channels: Float32Array) -> Float32Array:
    """Average the live channels, turning over those that would cancel the first."""
    if len(channels) == 1:
        return channels.ravel()
    centered = channels - channels.mean(axis=1, keepdims=True)
    power = np.einsum("cn,cn->c", centered, centered).astype(np.float64)
    live = np.flatnonzero(power >= _DEAD_CHANNEL_POWER * power.max())
    first = live[0]
    opposite = np.einsum("cn,n->c", centered, centered[first]) < (
        _OPPOSITE_PHASE_CORRELATION * np.sqrt(power * power[first])
    )
    weights = np.zeros(len(channels), dtype=np.float32)
    weights[live] = np.where(opposite[live], -1, 1) / len(live)
    return cast(Float32Array, np.einsum("c,cn->n", weights, channels))


def _resample(blocks: Iterable[Waveform], rate: int) -> Iterator[Waveform]:
    """Resample consecutive blocks of one rate as a single signal."""
    from av import AudioFrame, AudioResampler

    resampler = AudioResampler("fltp", "mono", rate, threads=1)
    outputs: list[Any] = []

    def drain() -> Waveform:
        parts = [np.frombuffer(f.planes[0], np.float32, f.samples) for f in outputs]
        outputs.clear()
        return Waveform(np.concatenate(parts), rate)

    for samples, input_rate in blocks:
        # One block is held back, so that the final flush goes out as part of it.
        if outputs:
            yield drain()
        for start in range(0, len(samples), _RESAMPLER_SAMPLES):
            part = samples[start : start + _RESAMPLER_SAMPLES]
            frame = AudioFrame("fltp", "mono", len(part), align=1)
            frame.planes[0].update(part)  # type: ignore[arg-type]
            frame.sample_rate = input_rate
            outputs += resampler.resample(frame)
    outputs += resampler.resample(None)
    if outputs:
        yield drain()


def _mono(
    blocks: Iterable[Block], channel: int | None, name: str
) -> Iterator[Waveform]:
    for samples, rate in blocks:
        if channel is not None:  # A stretch in mono is on every channel.
            samples = samples[min(channel, len(samples) - 1), None]
        yield Waveform(_downmix(_to_float(samples, name)), rate)


def _at_rate(blocks: Iterable[Waveform], rate: int | None) -> Iterator[Waveform]:
    """Bring blocks to one rate, which is by default that of the first."""
    # A stream may change its rate, and each rate needs a resampler of its own.
    for own_rate, run in groupby(blocks, lambda block: block.rate):
        rate = rate or own_rate
        yield from run if own_rate == rate else _resample(run, rate)  # noqa: B031


def _mix(tracks: Sequence[Iterable[Waveform]], rate: int | None) -> Iterator[Waveform]:
    """Average tracks that start together, and may end at different times."""
    if len(tracks) == 1:
        yield from _at_rate(tracks[0], rate)
        return
    pending: dict[Iterator[Waveform], Float32Array] = {}
    for track in tracks:
        blocks = _at_rate(track, rate)
        if first := next(blocks, None):
            pending[blocks], rate = first
    while pending and rate:
        length = min(map(len, pending.values()))
        total = np.zeros(length, np.float32)
        for blocks, samples in list(pending.items()):
            total += samples[:length]
            if len(samples) > length:
                pending[blocks] = samples[length:]
            elif following := next(blocks, None):
                pending[blocks] = following.samples
            else:
                del pending[blocks]
        total /= len(tracks)
        yield Waveform(total, rate)


def stream_audio(
    audio: Audio,
    *,
    sample_rate: int | None = 16000,
    input_rate: float | None = None,
    name: str | None = None,
) -> Iterator[Waveform]:
    """Decode audio in consecutive blocks, in memory that does not grow with it.

    Parameters
    ----------
    audio, sample_rate, input_rate
        As for :func:`read_audio`.
    name : str, default=None
        What errors call the audio; by default ``describe_audio(audio)``.

    Yields
    ------
    Waveform
        The next block. It may share memory with an array in `audio`.
    """
    name = name or describe_audio(audio)
    if sample_rate is not None:
        sample_rate = check_rate(sample_rate, "the output (sample_rate)")
    if is_file(audio):
        audio = Clip(cast(File, audio))
    empty = True
    with ExitStack() as exits:
        if isinstance(audio, Clip):
            tracks, channel = decode(audio, name, exits), audio.channel
        else:
            tracks, channel = [_array_blocks(audio, input_rate, name)], None
        for block in _mix([_mono(t, channel, name) for t in tracks], sample_rate):
            empty = False
            yield block
    if empty and isinstance(audio, Clip):
        explain_no_samples(tracks, audio, name)
    if empty:
        raise AudioError(
            f"There are no samples in {name}: it is empty or far too short. "
            "Pass audio that holds speech."
        )


def read_audio(
    audio: Audio, *, sample_rate: int | None = 16000, input_rate: float | None = None
) -> Waveform:
    """Decode audio to one channel of float32 samples.

    The format of a file is recognized by its content, and its samples lie at the
    times that a player shows. Channels are averaged, without dead ones, and after
    turning over those in opposite phase. So are sound tracks, unless they are
    marked as alternatives.

    Parameters
    ----------
    audio : path, binary file, Clip, (samples, rate), (rate, samples) or array
        Samples have shape (n_samples,), or two axes of which the shorter is the
        channels. Integers are scaled by their dtype. A file object is read from
        its beginning, and is left open where it was.
    sample_rate : int or None, default=16000
        Rate of the result in Hz. None keeps the rate of the audio.
    input_rate : float, default=None
        Rate in Hz of a bare array. Other forms of audio carry their own.

    Returns
    -------
    samples : ndarray of shape (n_samples,)
        float32, with full scale at 1.
    rate : int
        Their rate in Hz. The pair is a :class:`Waveform`, and is valid audio.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    AudioError
        If the audio is empty, undecodable, not finite, or past a limit: 24 hours,
        64 channels, and rates from 4 to 768 kHz.

    Warns
    -----
    AudioWarning
        If the file is cut off. It is read as far as it decodes.

    Examples
    --------
    >>> stereo = np.full((8000, 2), 16384, dtype=np.int16)
    >>> samples, rate = read_audio((stereo, 8000))
    >>> samples.shape, rate, round(float(samples.mean()), 3)
    ((16000,), 16000, 0.5)
    """
    blocks = list(stream_audio(audio, sample_rate=sample_rate, input_rate=input_rate))
    if len(blocks) == 1 and _is_stored(audio):  # Else it may be the caller's array.
        return blocks[0]
    return Waveform(np.concatenate([block.samples for block in blocks]), blocks[0].rate)


def _is_stored(audio: Audio) -> bool:
    return isinstance(audio, Clip) or is_file(audio)


def list_channels(audio: Audio) -> list[Audio]:
    """List the channels of every track that is heard, each as audio of its own.

    Parameters
    ----------
    audio : audio
        Any form that :func:`read_audio` takes. Only the header of a file is read.

    Returns
    -------
    list of audio
        For a file, a :class:`Clip` with `track` and `channel` set for each. All
        are on the clock of the recording, but tracks may end at different times.
        Audio with one channel, and a pipe, give ``[audio]``.

    Examples
    --------
    >>> stereo = np.zeros((8000, 2))
    >>> [samples.shape for samples, rate in list_channels((stereo, 8000))]
    [(8000,), (8000,)]
    """
    name = describe_audio(audio)
    if not _is_stored(audio):
        samples, rate = split_pair(audio) or (audio, None)
        rows = _channel_rows(samples, name)
        each = [row if rate is None else (row, rate) for row in rows]
        return each if len(each) > 1 else [audio]
    clip = audio if isinstance(audio, Clip) else Clip(cast(File, audio))
    if isinstance(clip.path, (str, os.PathLike)) and Path(clip.path).is_fifo():
        return [audio]  # Closing it again would end its writer.
    with ExitStack() as exits:
        file = open_binary(clip.path, name, exits)
        if isinstance(file, Pipe):
            return [audio]
        counts = open_source(file, clip, name, exits).n_channels
    clips: list[Audio] = [
        replace(clip, track=track, channel=channel)
        for track, count in counts.items()
        for channel in range(count)
        if clip.channel in (None, channel)
    ]
    return clips if len(clips) > 1 else [audio]
