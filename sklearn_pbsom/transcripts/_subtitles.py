"""SubRip and WebVTT.

Speakers are written into the file's own text, because subtitle libraries write a
file anew and lose its settings, comments and styles. pysubs2 reads and writes times.
"""

import html
import re
from collections.abc import Iterable
from typing import NamedTuple

from pysubs2.formats.subrip import SubripFormat
from pysubs2.formats.webvtt import WebVTTFormat

from .._text import escaped
from .._typing import Array
from ._cues import Cue, Timed, Word, divide

_FORMATS: dict[str, type[SubripFormat]] = {"srt": SubripFormat, "vtt": WebVTTFormat}
_TIMING = re.compile(r"\s*(\S+?)\s*-->\s*(\S+)(.*)")
# A line that is meant to give times, if perhaps with a slip, and not to be spoken.
_LOOKS_TIMED = re.compile(r"\s*-?\d+:[\d:., ]{1,20}-->|\s*\d+:[\d:]+[.,]\d+\W{1,6}\d+:")
_SRT_MARKUP = re.compile(r"</?(?:[biu]|font)(?: [^<>]*)?>|\{\\[^{}]*\}", re.I)
_VTT_MARKUP = re.compile(r"<[^<>]*>")
_VTT_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?[ \t]+([^<>]*)>|</v>")
_VTT_WORD_TIME = re.compile(r"[ \t]*<(\d[\d:.]*)>")
# SubRip has no escapes, so a name gets look-alikes of what players take for markup.
_SRT_HARMLESS = str.maketrans("<>{}", "\u2039\u203a()")


class _Block(NamedTuple):
    """A cue, and the lines that lead up to it."""

    before: list[str]
    timing: str
    settings: str
    cue: Timed


def _seconds(stamp: str, format: str) -> float | None:
    if found := _FORMATS[format].TIMESTAMP.fullmatch(stamp):
        return _FORMATS[format].timestamp_to_ms(found.groups()) / 1000
    return None


def _timing(start: float, end: float, format: str) -> str:
    stamps = (_FORMATS[format].ms_to_timestamp(round(1000 * t)) for t in (start, end))
    return " --> ".join(stamps)


def _inline_words(text: str, start: float, end: float) -> list[Word]:
    """Return the stretches between the times that stand inside a WebVTT cue."""
    marks = [(start, 0)]
    for found in _VTT_WORD_TIME.finditer(text):
        time = _seconds(found[1], "vtt")
        has_words = _VTT_MARKUP.sub("", text[marks[-1][1] : found.start()]).strip()
        if time is not None and marks[-1][0] <= time < end and has_words:
            marks.append((time, found.start()))
    ends = [time for time, _ in marks[1:]] + [end]
    return [Word(t, stop, at) for (t, at), stop in zip(marks, ends, strict=True)]


def _with_speaker(text: str, speaker: str | None, format: str) -> str:
    if speaker is None or not text.strip():
        return text
    if format == "vtt":
        name = html.escape(escaped(speaker), quote=False)
        return f"<v {name}>{_VTT_VOICE.sub('', text)}"
    prefix = escaped(speaker).translate(_SRT_HARMLESS) + ": "
    return prefix + text.removeprefix(prefix)


class Subtitles:
    """The text of a SubRip or WebVTT file, with the places of its cues."""

    def __init__(self, text: str, format: str, name: str) -> None:
        self.format = format
        self._blocks: list[_Block] = []
        lines = text.split("\n")
        timed = [i for i, line in enumerate(lines) if _LOOKS_TIMED.match(line)]
        if not timed and format == "srt" and text.strip():
            raise ValueError(
                f"There are no times in {name}. Give a transcript as SRT, WebVTT or "
                "Whisper's JSON; plain text does not say when something was said."
            )
        done = 0
        for first, following in zip(timed, [*timed[1:], len(lines)], strict=False):
            found = _TIMING.fullmatch(lines[first])
            start, end = (found and _seconds(found[i], format) for i in (1, 2))
            if found is None or start is None or end is None or end < start:
                raise ValueError(
                    f"Line {first + 1} of {name} is not a start and a later end. "
                    f"Write them as in {_timing(61, 62.5, format)!r}."
                )
            body = lines[first + 1 : following]
            if format == "vtt":
                body = body[: [*body, ""].index("")]
            else:
                body = self._without_next_number(body, following < len(lines))
            words = "\n".join(body)
            inline = _inline_words(words, start, end) if format == "vtt" else []
            cue = Timed(start, end, words, inline)
            self._blocks.append(_Block(lines[done:first], lines[first], found[3], cue))
            done = first + 1 + len(body)
        self._after = lines[done:]

    @staticmethod
    def _without_next_number(body: list[str], has_next: bool) -> list[str]:
        body = "\n".join(body).rstrip().split("\n") if "".join(body).strip() else []
        if has_next and len(body) > 1 and body[-1].strip().isdigit():
            return Subtitles._without_next_number(body[:-1], False)
        return body

    def _cue(self, start: float, end: float, speaker: str | None, text: str) -> Cue:
        if self.format == "srt":
            text = _SRT_MARKUP.sub("", text)
            return Cue(start, end, speaker, text.removeprefix(f"{speaker}: ").strip())
        if speaker is None and (voice := _VTT_VOICE.search(text)) and voice[1]:
            speaker = html.unescape(voice[1]).strip()
        return Cue(
            start, end, speaker, html.unescape(_VTT_MARKUP.sub("", text)).strip()
        )

    def label(self, voices: dict[str, Array]) -> tuple[str, list[Cue]]:
        """Return the file's text with speakers in it, and its cues."""
        lines, cues = [], []
        divided = divide([block.cue for block in self._blocks], voices)
        for block, pieces in zip(self._blocks, divided, strict=True):
            lines += block.before
            for index, (start, end, speaker, text, _) in enumerate(pieces):
                timing = block.timing
                if len(pieces) > 1:
                    timing = _timing(start, end, self.format) + block.settings
                if index:  # The time that stood before these words now starts the cue.
                    lines.append("")
                    text = _VTT_WORD_TIME.sub("", text, count=1)
                if len(pieces) > 1:
                    text = text.strip()
                named = _with_speaker(text, speaker, self.format)
                lines += [timing, named] if text else [timing]
                cues.append(self._cue(start, end, speaker, text))
        return "\n".join(lines + self._after), cues


def as_subtitles(cues: Iterable[Cue], format: str) -> str:
    """Write cues that came from another format."""
    blocks = ["WEBVTT\n\n"] if format == "vtt" else []
    for number, cue in enumerate((cue for cue in cues if cue.text), 1):
        text = "\n".join(filter(str.strip, cue.text.splitlines()))
        if format == "vtt":
            head, text = "", html.escape(text, quote=False)
        else:
            head, text = f"{number}\n", text.replace("-->", "\u2192")
        named = _with_speaker(text, cue.speaker, format)
        blocks.append(f"{head}{_timing(cue.start, cue.end, format)}\n{named}\n\n")
    return "".join(blocks)
