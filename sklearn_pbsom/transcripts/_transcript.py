"""A transcript with speakers, and the functions that make one."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, overload

from .._files import replacing
from .._text import escaped
from ..datasets._common import read_text
from ._cues import Cue, clock, join_words, paragraphs
from ._spans import as_spans, by_voice
from ._subtitles import Subtitles, as_subtitles
from ._whisper import WhisperResult, as_json

_FORMATS = ("srt", "vtt", "json", "txt")
_JSON_START = re.compile(r"\s*[{\[]")
_PARAGRAPH_START = re.compile(r"\[\d+:\d\d:\d\d\] ")


def _parse(text: str, name: str) -> Subtitles | WhisperResult:
    if _JSON_START.match(text):
        return WhisperResult(text, name)
    return Subtitles(text, "vtt" if text.lstrip().startswith("WEBVTT") else "srt", name)


def _readable(cues: Iterable[Cue]) -> str:
    texts = []
    for group in paragraphs(cues):
        start, _, speaker, _ = group[0]
        words = " ".join(word for cue in group for word in cue.text.split())
        said = words if speaker is None else f"{speaker}: {words}"
        texts.append(f"[{clock(start)}] {escaped(said)}\n")
    return "\n".join(texts)


def _checked_format(format: str | None, path: Path = Path()) -> str:
    chosen = format or path.suffix.lower().removeprefix(".")
    if chosen not in _FORMATS:
        raise ValueError(
            f"{format or path.name!r} is no format of a transcript. "
            f"Use one of {', '.join(_FORMATS)}."
        )
    return chosen


def transcript_kind(
    path: Path, format: str | None
) -> tuple[str, Callable[[Path], bool]]:
    """Return the name and the test of the files that a transcript may replace."""
    format = _checked_format(format, path)

    def is_transcript(old: Path) -> bool:
        with suppress(ValueError):
            if format == "txt":
                return bool(_PARAGRAPH_START.match(read_text(old)))
            return _parse(read_text(old), "").format == format
        return False

    return f"a transcript as {format}", is_transcript


class Transcript(Sequence[Cue]):
    """A sequence of :class:`Cue`, whose ``str`` is the file with speakers in it.

    :func:`label_transcript` and :func:`read_transcript` make it.

    Attributes
    ----------
    format : {"srt", "vtt", "json"}
        The format that it was read from.
    """

    def __init__(self, format: str, text: str, cues: Iterable[Cue]) -> None:
        self.format, self._text, self._cues = format, text, list(cues)

    @overload
    def __getitem__(self, index: int) -> Cue: ...
    @overload
    def __getitem__(self, index: slice) -> list[Cue]: ...
    def __getitem__(self, index: int | slice) -> Cue | list[Cue]:
        return self._cues[index]

    def __iter__(self) -> Iterator[Cue]:
        return iter(self._cues)

    def __len__(self) -> int:
        return len(self._cues)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<Transcript of {len(self)} cues, from {self.format}>"

    def to_string(self, format: str | None = None) -> str:
        """Return the text of a file.

        Parameters
        ----------
        format : {"srt", "vtt", "json", "txt"}, default=None
            By default the one that was read, which keeps all else that the file
            had. "txt" is paragraphs for reading.

        Returns
        -------
        str
        """
        if format is None or format == self.format:
            return self._text
        if _checked_format(format) == "txt":
            return _readable(self)
        if format == "json":
            return as_json(self)
        return as_subtitles(join_words(self) if self.format == "json" else self, format)

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write a file, atomically. Only a transcript of that format is replaced.

        Parameters
        ----------
        path : str or path-like
            The file.
        format : {"srt", "vtt", "json", "txt"}, default=None
            By default the extension of `path`.
        """
        format = _checked_format(format, Path(path))
        with replacing(path, *transcript_kind(Path(path), format)) as file:
            file.write(self.to_string(format).encode(errors="backslashreplace"))


def label_transcript(transcript: Any, turns: Iterable[Any]) -> Transcript:
    """Say who speaks each cue of a transcript.

    A cue goes to whoever talks most during it. Where its words have times, it is
    split at each change of speaker. Text and times otherwise stay as they are.

    Parameters
    ----------
    transcript : str, path-like, dict, list or Transcript
        A file of SRT, WebVTT or Whisper's JSON, which is recognized by its content,
        or the result of Whisper itself.
    turns : iterable of turns
        From `diarize`, `segment` or :func:`read_turns`: objects with `start`, `end`
        and `speaker`, or such triples. Strangers are named by their `voice`.

    Returns
    -------
    Transcript
        Print it, save it, or go through its cues.

    Examples
    --------
    >>> heard = {"segments": [{"start": 0.0, "end": 2.0, "text": " Good morning."}]}
    >>> print(label_transcript(heard, [(0.1, 2.5, "Ada")]).to_string("txt"), end="")
    [0:00:00] Ada: Good morning.
    """
    source: Subtitles | WhisperResult
    if isinstance(transcript, Transcript):
        source = _parse(str(transcript), "the transcript")
    elif isinstance(transcript, (Mapping, list)):
        source = WhisperResult(transcript, "the transcript")
    elif isinstance(transcript, (str, os.PathLike)) and "\n" not in str(transcript):
        path = Path(transcript).expanduser()
        source = _parse(read_text(path), repr(str(path)))
    else:
        raise TypeError(
            "A transcript is the path of a file, or the dict that Whisper returns; got "
            f"{'text' if isinstance(transcript, str) else type(transcript).__name__}."
        )
    return Transcript(source.format, *source.label(by_voice(as_spans(turns))))


def read_transcript(transcript: Any) -> Transcript:
    """Read a transcript, with the speakers that WebVTT or JSON already has.

    Parameters
    ----------
    transcript : str, path-like, dict or list
        As for :func:`label_transcript`.

    Returns
    -------
    Transcript
    """
    return label_transcript(transcript, [])
