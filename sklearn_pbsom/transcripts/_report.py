"""One web page with the timeline, the talking times and the transcript."""

import base64
import hashlib
import html
import os
from collections.abc import Callable, Iterable
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

from .._files import replacing, starts_with
from .._text import escaped
from .._typing import Array
from ._cues import Cue, clock, paragraphs
from ._spans import as_spans, by_voice
from ._transcript import Transcript, label_transcript

_SIGNATURE = '<!DOCTYPE html>\n<html lang="en" data-generator="sklearn_pbsom">\n'
# Okabe and Ito's palette, which people with a color deficiency can tell apart.
_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c7a00")
_TICK_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600)
_MAX_TICKS = 7


def _text(text: object) -> str:
    return html.escape(escaped(text))


def _lane(voice: str, own: Array, color: str, share: float, length: float) -> str:
    bars = "".join(
        f'<button data-start="{start:.3f}" title="{clock(start)} to {clock(end)}" '
        f'style="left:{start / length:.4%};width:{(end - start) / length:.4%}">'
        "</button>"
        for start, end in own
    )
    return (
        f'<tr style="--voice:{color}"><th scope="row"><bdi>{_text(voice)}</bdi></th>'
        f"<td>{clock(round(_seconds(own)))}</td><td>{share:.0%}</td>"
        f'<td class="lane"><div>{bars}</div></td></tr>\n'
    )


def _seconds(own: Array) -> float:
    return float((own[:, 1] - own[:, 0]).sum())


def _ticks(length: float) -> str:
    fitting = (step for step in _TICK_SECONDS if length / step <= _MAX_TICKS)
    step = next(fitting, int(length / _MAX_TICKS))
    return "".join(
        f'<span style="left:{time / length:.4%}">{clock(time)}</span>'
        for time in range(0, int(0.93 * length) + 1, step)
    )


def _paragraph(cues: list[Cue], colors: dict[str, str]) -> str:
    start, _, speaker, _ = cues[0]
    said = " ".join(
        f'<span data-start="{cue.start:.3f}" data-end="{cue.end:.3f}">'
        f"{_text(' '.join(cue.text.split()))}</span>"
        for cue in cues
    )
    return (
        f'<article style="--voice:{colors.get(speaker or "", "gray")}"><h3>'
        f'<button data-start="{start:.3f}">{clock(start)}</button> '
        f'<bdi>{_text(speaker or "")}</bdi></h3><p dir="auto">{said}</p></article>\n'
    )


def _address(recording: Path, page: Path) -> str:
    """Return the address of the recording, relative to the page where it can be."""
    try:
        relative = os.path.relpath(recording, page.parent)
    except ValueError:  # They are on different drives.
        return recording.absolute().as_uri()
    return "./" + quote(os.fsencode(Path(relative).as_posix()))


def report_kind() -> tuple[str, Callable[[Path], bool]]:
    """Return the name and the test of the files that a report may replace."""
    return "a report", starts_with(_SIGNATURE.encode())


def write_report(
    turns: Iterable[Any],
    path: str | os.PathLike[str],
    *,
    recording: str | os.PathLike[str] | None = None,
    transcript: Any = None,
) -> None:
    """Write a web page on which a click plays that place in the recording.

    The page has the timeline, the talking times and the transcript. It loads nothing
    but the recording. The write is atomic, and replaces only another such page.

    Parameters
    ----------
    turns : iterable of turns
        As for :func:`label_transcript`.
    path : str or path-like
        The HTML file.
    recording : str or path-like, default=None
        The audio or video file. The page links to it by a relative path and holds
        no copy, so move the two together. Without one, the page asks for the file.
    transcript : str, path-like, dict or Transcript, default=None
        What was said. A :class:`Transcript` that has speakers is shown as it is,
        and anything else goes through :func:`label_transcript`.
    """
    spans, page = as_spans(turns), Path(path).expanduser()
    cues = [] if transcript is None else transcript
    if transcript is not None and not (
        isinstance(transcript, Transcript) and any(cue.speaker for cue in transcript)
    ):
        cues = label_transcript(transcript, spans)
    voices = dict(sorted(by_voice(spans).items(), key=lambda v: -_seconds(v[1])))
    colors = {voice: _COLORS[i % len(_COLORS)] for i, voice in enumerate(voices)}
    length = max([1.0, *(span.end for span in spans), *(cue.end for cue in cues)])
    total = sum(map(_seconds, voices.values())) or 1.0
    lanes = "".join(
        _lane(voice, own, colors[voice], _seconds(own) / total, length)
        for voice, own in voices.items()
    )
    said = "".join(_paragraph(group, colors) for group in paragraphs(cues))
    audio = None if recording is None else Path(recording).expanduser()

    script = files(__package__).joinpath("report.js").read_text("utf-8")
    template = Template(files(__package__).joinpath("report.html").read_text("utf-8"))
    text = _SIGNATURE + template.substitute(
        title=_text(audio.name if audio else page.stem),
        source=f' src="{_address(audio, page)}"' if audio else "",
        length=f"{length:.3f}",
        ticks=_ticks(length),
        lanes=lanes or '<tr><td colspan="4">Nobody speaks.</td></tr>',
        transcript=said and f"<h2>Transcript</h2>\n{said}",
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with replacing(page, *report_kind()) as file:
        file.write(text.encode())
