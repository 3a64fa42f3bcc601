"""Reaching a time in a track without decoding what comes before."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ._clock import Clock, format_name

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream, Packet
    from av.container import InputContainer

Frames: TypeAlias = Iterator["AudioFrame"]

# Lossy codecs need some earlier packets before their output is right.
PREROLL_SECONDS = 0.5
# Timestamps in these are inexact, or start again, so their packets are counted.
COUNTED_FORMATS = {"ogg", "mpegts", "mpeg"}


class CannotSeek(Exception):
    """The container has no usable index or timestamps."""


class Landmark(NamedTuple):
    """A packet that can be found again, with the state of the clock before it."""

    position: float
    offset: float
    byte: int
    size: int


def decode_packets(packets: Iterable["Packet[AudioStream]"]) -> Frames:
    """Decode what can be decoded, and skip damaged packets."""
    from av import FFmpegError

    for packet in packets:
        try:
            yield from packet.decode()
        except FFmpegError:
            continue


def seek_by_time(
    container: "InputContainer",
    stream: "AudioStream",
    first: "AudioFrame",
    clock: Clock,
    time: float,
) -> Frames:
    """Return the frames from a little before `time`, and set the clock to them."""
    # In compressed WAV, FFmpeg only estimates where a seek has landed.
    codec = stream.codec_context.name
    inexact = format_name(container) == "wav" and not codec.startswith("pcm")
    if inexact or first.time is None or not stream.time_base:
        raise CannotSeek
    rate, tick = first.sample_rate, float(stream.time_base)
    target = clock.offset + time - PREROLL_SECONDS - first.samples / rate
    # If the target is in a gap, or just after one, the frames that are needed for
    # a run-up lie before the gap.
    for retreat in (1, 10, 100, 0):
        container.seek(int(target / tick), stream=stream)
        frames = decode_packets(container.demux(stream))
        # A decoder that starts afresh may trim or mistime its first frame.
        skipped, frame = next(frames, None), next(frames, None)
        if skipped is None or skipped.time is None:
            raise CannotSeek
        if frame and frame.time is not None and frame.time - clock.offset <= time:
            break
        target = min(target, skipped.time) - retreat
    else:
        raise CannotSeek
    clock.position = frame.time - clock.offset
    # WebM rounds times to milliseconds, but frames of one size lie on an exact grid.
    since_first = frame.time - first.time - first.samples / rate
    off_grid = math.remainder(since_first, frame.samples / rate)
    if abs(off_grid) <= 2 * tick and tick * rate > 1:
        clock.position -= off_grid
    return chain([frame], frames)


def find_landmarks(
    container: "InputContainer", stream: "AudioStream", first: float, clock: Clock
) -> list[Landmark]:
    """Run a copy of a fresh clock over all packets, without decoding them."""
    landmarks: list[Landmark] = []
    clock, tick = replace(clock), float(stream.time_base)
    byte, due = -1, None
    for packet in container.demux(stream):
        if not packet.size:
            continue
        if not packet.duration:
            break
        stamp = None if packet.pts is None else packet.pts * tick
        if due is None:  # The first packets may hold a run-up that is not played.
            due, clock.position = 0.0, (stamp or 0.0) - first
        if packet.pos is not None and packet.pos > byte:
            byte = packet.pos
            if clock.position >= due:
                due = clock.position + PREROLL_SECONDS
                landmarks += [Landmark(clock.position, clock.offset, byte, packet.size)]
        clock.place(stamp, packet.duration * tick)
    return landmarks


def seek_by_landmark(
    container: "InputContainer",
    stream: "AudioStream",
    landmarks: list[Landmark],
    clock: Clock,
    time: float,
) -> Frames:
    """Return the frames from the last landmark before `time`, and set the clock."""
    index = bisect_right(landmarks, time, key=lambda mark: mark.position) - 1
    # Timestamps are right only from the second page or so after a seek.
    if index < 3:
        raise CannotSeek
    goal = landmarks[index]
    container.seek(landmarks[index - 3].byte, unsupported_byte_offset=True)
    packets = container.demux(stream)
    for packet in packets:
        if packet.pos is not None and packet.pos >= goal.byte:
            if (packet.pos, packet.size) != (goal.byte, goal.size):
                break
            clock.position, clock.offset = goal.position, goal.offset
            return decode_packets(chain([packet], packets))
        list(decode_packets([packet]))
    raise CannotSeek
