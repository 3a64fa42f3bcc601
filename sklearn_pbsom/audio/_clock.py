"""Timestamps to the times that a player shows."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from av import AudioStream
    from av.container import InputContainer

# A timestamp this many seconds ahead of the samples marks packets that are missing.
_MIN_GAP = 0.015
# Vorbis packets vary in length, and their timestamps are off by up to a packet.
_MIN_VORBIS_GAP = 0.1
# Broadcast streams are joined at will, so there a longer jump starts another clock.
_MAX_BROADCAST_GAP = 600.0
_BROADCAST_FORMATS = {"mpegts", "mpeg"}
# Where timestamps come from the recorder's clock, a sound card that runs fast gets
# ahead of them. Beyond this many seconds a packet is dropped, as a player does.
_MAX_DRIFT = 0.25
_RECORDED_FORMATS = {"matroska", "mov", "flv", "mpegts"}
# Timestamps that fall this many seconds behind have started again.
_RESTART = 1.0


def format_name(container: "InputContainer") -> str:
    """Return the first of FFmpeg's names for the format."""
    return container.format.name.partition(",")[0]


def stated_seconds(container: "InputContainer") -> float | None:
    """Return the length that a header states, and None for one that FFmpeg guessed."""
    stated = container.duration_estimation_method == "stream"
    if stated and container.duration and format_name(container) not in ("ogg", "wav"):
        return container.duration / 1e6
    return None


def _origin(
    container: "InputContainer", stream: "AudioStream", first: float, min_gap: float
) -> float:
    """Return the timestamp at which the recording begins, with picture or sound."""
    earliest = min(
        (
            float(other.start_time * other.time_base)
            for other in container.streams
            if other.index != stream.index
            and other.type in ("audio", "video")
            and other.start_time is not None
            and other.time_base
            and not other.disposition & other.disposition.attached_pic
        ),
        default=first,
    )
    # Slightly negative times are an encoder's run-up, which is not played.
    earliest = 0.0 if -_RESTART < earliest < 0 else earliest
    return earliest if first - earliest > min_gap else first


@dataclass(slots=True)
class Clock:
    """Places the consecutive packets of one track. All times are in seconds.

    Samples are counted, which is exact, and timestamps speak only where they differ
    clearly from the count.
    """

    offset: float  # The timestamp of position 0.
    min_gap: float
    max_gap: float
    max_drift: float
    stated_end: float
    position: float = 0.0  # Where the next packet goes, if it follows on.
    expected: float = math.nan  # The timestamp that it then has.

    @classmethod
    def of(
        cls, container: "InputContainer", stream: "AudioStream", first: float
    ) -> "Clock":
        """Set a clock for a track whose first samples have the timestamp `first`."""
        name = format_name(container)
        vorbis = "vorbis" in stream.codec_context.name
        min_gap = _MIN_VORBIS_GAP if vorbis else _MIN_GAP
        return cls(
            offset=_origin(container, stream, first, min_gap),
            min_gap=min_gap,
            max_gap=_MAX_BROADCAST_GAP if name in _BROADCAST_FORMATS else math.inf,
            max_drift=_MAX_DRIFT if name in _RECORDED_FORMATS else _RESTART,
            stated_end=(stated_seconds(container) or math.inf) + _RESTART,
        )

    def place(self, stamp: float | None, seconds: float) -> float | None:
        """Return where a packet of this length starts, or None to drop it."""
        start = self.position
        if stamp is not None:
            ahead = stamp - self.offset - start
            step, self.expected = stamp - self.expected, stamp + seconds
            if not -self.max_drift < ahead <= self.min_gap:
                if ahead > self.max_gap or ahead <= -_RESTART or step < -_MAX_DRIFT:
                    self.offset += ahead
                elif ahead < 0:
                    if abs(step) < 0.1 * seconds:  # Not in a burst of late packets.
                        return None
                elif not start < self.stated_end < start + ahead:  # Else it is damaged.
                    start += ahead
        self.position = start + seconds
        return start
