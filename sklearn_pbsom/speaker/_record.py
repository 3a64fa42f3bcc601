"""The record of what was enrolled, by which no speech is enrolled twice."""

import hashlib
import math
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np

from ..audio import Audio, Clip
from ..audio._inputs import is_file, split_pair

# What is left of a clip beside enrolled stretches is a moved label, unless it lasts
# this many seconds. Stretches that share less than the second figure only touch.
_SHORTEST_REST, _TOUCHING = 1.0, 0.05
_DIGEST_CHARACTERS = 16


class EnrolledClip(NamedTuple):
    """One entry in the record of a speaker's speech.

    Attributes
    ----------
    name : str
        The file and its folder, or "" if it had none.
    digest : str
        The beginning of the SHA-256 of the file or the samples, then any chosen track
        and channel. It is "" for a pipe.
    start, end : float
        Seconds in that recording. The end is None for the end of the recording.
    seconds : float
        How much speech it held, pauses aside.
    """

    name: str
    digest: str
    start: float = 0.0
    end: float | None = None
    seconds: float = 0.0

    def overlaps(self, other: "EnrolledClip") -> bool:
        """Tell whether two clips share some of one recording."""
        end = min(self.end or math.inf, other.end or math.inf)
        same = bool(self.digest) and self.digest == other.digest
        return same and end - max(self.start, other.start) > _TOUCHING


def _digest_of_file(file: Any) -> str:
    digest = hashlib.sha256()
    while block := file.read(2**20):
        digest.update(block)
    return digest.hexdigest()[:_DIGEST_CHARACTERS]


@lru_cache(maxsize=256)
def _digest_of_path(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return _digest_of_file(file)


def digest_of_array(values: Any) -> str:
    """Return the digest of an array's numbers."""
    content = np.ascontiguousarray(values).tobytes()
    return hashlib.sha256(content).hexdigest()[:_DIGEST_CHARACTERS]


def _digest(source: Any) -> str:
    """Return the digest of a file or of samples, or "" where decoding will complain."""
    with suppress(OSError, ValueError, TypeError):
        if isinstance(source, str | os.PathLike):
            if (path := Path(source).absolute()).is_file():
                stat = path.stat()
                version = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
                return _digest_of_path(path, *version)
        elif not is_file(source):
            return digest_of_array((split_pair(source) or [source])[0])
        elif hasattr(source, "seekable") and source.seekable():
            position = source.tell()
            try:
                source.seek(0)
                return _digest_of_file(source)
            finally:
                source.seek(position)
    return ""


def entry_for(audio: Audio) -> EnrolledClip:
    """Return the entry that some audio gets in the record, whatever its path is."""
    return entries_for([audio])[0]


def entries_for(recordings: list[Audio]) -> list[EnrolledClip]:
    """Return the entry of each recording, reading a file that they share only once."""
    digests: dict[int, str] = {}
    return [_entry(audio, digests) for audio in recordings]


def _entry(audio: Audio, digests: dict[int, str]) -> EnrolledClip:
    source = audio.path if isinstance(audio, Clip) else audio
    path = getattr(source, "name", None) if hasattr(source, "read") else source
    parts = PurePath(path).parts[-2:] if isinstance(path, str | os.PathLike) else ()
    name = PurePath(*parts).as_posix() if parts else ""
    digest = digests[id(source)] = digests.get(id(source)) or _digest(source)
    if not isinstance(audio, Clip):
        return EnrolledClip(name, digest)
    for kind in ("track", "channel"):
        if digest and (number := getattr(audio, kind, None)) is not None:
            digest += f" {kind} {number}"
    return EnrolledClip(
        name, digest, float(audio.start), audio.end and float(audio.end)
    )


class NewSpeech(NamedTuple):
    """Audio that is not enrolled yet, and the place of its clip in what was given."""

    audio: Audio
    entry: EnrolledClip
    speaker: Any
    position: int
    is_rest: bool = False  # It is what an enrolled stretch leaves, and may be empty.


class Record:
    """Which stretches of which recordings belong to which speakers."""

    def __init__(self, entries: Iterable[tuple[Any, EnrolledClip]] = ()) -> None:
        self._by_digest: defaultdict[str, list[tuple[Any, EnrolledClip]]]
        self._by_digest = defaultdict(list)
        for speaker, entry in entries:
            self.add(speaker, entry)

    def add(self, speaker: Any, entry: EnrolledClip) -> None:
        """Note that a clip is a speaker's."""
        self._by_digest[entry.digest].append((speaker, entry))

    def overlapping(self, entry: EnrolledClip) -> list[tuple[Any, EnrolledClip]]:
        """Return the speakers and clips that share some of the recording of `entry`."""
        known = self._by_digest.get(entry.digest, ()) if entry.digest else ()
        return [(speaker, other) for speaker, other in known if entry.overlaps(other)]

    def covers(self, entry: EnrolledClip) -> bool:
        """Tell whether `entry` adds nothing to the clips that are noted."""
        taken = [other for _, other in self.overlapping(entry)]
        return bool(taken) and not _gaps(entry, taken)

    def admit_all(self, recordings: list[Audio], labels: list[Any]) -> list[NewSpeech]:
        """Return what the speakers do not have of these recordings, and note it."""
        given = enumerate(zip(recordings, entries_for(recordings), labels, strict=True))
        return [new for i, clip in given for new in self._admit(*clip, i)]

    def _admit(
        self, audio: Audio, entry: EnrolledClip, speaker: Any, position: int
    ) -> list[NewSpeech]:
        own = [other for who, other in self.overlapping(entry) if who == speaker]
        new = [NewSpeech(audio, entry, speaker, position)]
        if own:
            whole: Any = audio
            new = [
                NewSpeech(
                    replace(
                        whole if isinstance(whole, Clip) else Clip(whole),
                        start=start,
                        end=end,
                    ),
                    entry._replace(start=start, end=end),
                    speaker,
                    position,
                    is_rest=True,
                )
                for start, end in _gaps(entry, own)
            ]
        for one in new:
            self.add(speaker, one.entry)
        return new


def _gaps(
    entry: EnrolledClip, taken: list[EnrolledClip]
) -> list[tuple[float, float | None]]:
    """Return the stretches of `entry` that are not `taken`, and are long enough."""
    gaps: list[tuple[float, float | None]] = []
    start = entry.start
    for other in sorted(taken, key=lambda other: other.start):
        if other.start - start >= _SHORTEST_REST:
            gaps.append((start, other.start))
        start = max(start, other.end or math.inf)
    if start < math.inf and (entry.end or math.inf) - start >= _SHORTEST_REST:
        gaps.append((start, entry.end))
    return gaps
