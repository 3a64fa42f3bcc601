"""Whether people have channels of their own, and when each channel is theirs."""

from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from .._typing import Array
from ..audio import Audio, list_channels, stream_audio
from ..features import passages
from ..features._frames import FRAMES_PER_SECOND
from ._settings import SETTINGS

_SMOOTHING_FRAMES = 30  # Longer than the delay and the echo between microphones.


class Source(NamedTuple):
    """A recording, or one channel of it.

    Attributes
    ----------
    own : ndarray of shape (n_frames,) or None
        The frames in which the channel holds more than an echo of another.
    lead : ndarray of shape (n_frames,) or None
        The channel that is loudest in each frame, or -1 where none stands out.
    """

    audio: Audio
    channel: int | None = None
    own: Array | None = None
    lead: Array | None = None

    def leads(self, start: float, end: float | None) -> bool:
        """Tell whether this channel leads most between two times in seconds."""
        first = max(round(start * FRAMES_PER_SECOND), 0)
        lead = np.asarray(self.lead)[first : end and round(end * FRAMES_PER_SECOND)]
        return bool(np.bincount(lead[lead >= 0], minlength=1).argmax() == self.channel)


def _energy(audio: Audio, input_rate: float | None, most: float) -> Array:
    """Return the energy of the first `most` frames or a few more, without spectra."""
    sums: list[Array] = []
    n_samples = n_frames = 0
    for samples, rate in stream_audio(audio, sample_rate=None, input_rate=input_rate):
        n_samples += len(samples)
        frames = np.arange(n_frames, -(-n_samples * FRAMES_PER_SECOND // rate))
        starts = frames * rate // FRAMES_PER_SECOND - (n_samples - len(samples))
        # A difference has no offset and little rumble.
        steps = np.diff(samples, prepend=samples[:1])
        sums.append(np.add.reduceat(steps * steps, starts.clip(0)))
        if (n_frames := n_frames + len(frames)) >= most:
            break
    return np.concatenate(sums)


def _energies(channels: list[Audio], input_rate: float | None, most: float) -> Array:
    rows = [_energy(channel, input_rate, most) for channel in channels]
    table = np.zeros((len(rows), max(map(len, rows))), np.float32)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = uniform_filter1d(row, _SMOOTHING_FRAMES)
    return table


def _hold_different_people(energies: Array, speech: Array) -> bool:
    energies = energies[:, speech]
    second, first = np.sort(energies, axis=0)[-2:]
    led = first > SETTINGS.lead_ratio * second
    leaders = np.bincount(energies.argmax(axis=0)[led]) >= SETTINGS.lead_frames
    return bool(leaders.sum() > 1 and led.mean() >= SETTINGS.led_share)


def sources(audio: Audio, input_rate: float | None, most: int | None) -> list[Source]:
    """Return the channels if at most `most` hold different people, or else the mix."""
    channels = list_channels(audio)
    if not 1 < len(channels) <= (most or len(channels)):
        return [Source(audio)]
    energies = _energies(channels, input_rate, SETTINGS.probe_frames)
    second, first = np.sort(energies, axis=0)[-2:]
    if np.sum(first > SETTINGS.lead_ratio * second) < 2 * SETTINGS.lead_frames:
        return [Source(audio)]
    speech = np.zeros(energies.shape[1], bool)
    heard = passages(audio, input_rate=input_rate)
    for passage in takewhile(lambda passage: passage.start < len(speech), heard):
        place = speech[passage.start :][: len(passage.speech)]
        place[:] = (passage.speech & passage.active)[: len(place)]
    if not _hold_different_people(energies, speech):
        return [Source(audio)]
    if len(speech) >= SETTINGS.probe_frames:
        energies = _energies(channels, input_rate, np.inf)
    own = SETTINGS.lead_ratio * energies > energies.max(axis=0)
    lead = np.where(own.sum(axis=0) == 1, own.argmax(axis=0), -1).astype(np.int8)
    return [Source(one, i, own[i], lead) for i, one in enumerate(channels)]
