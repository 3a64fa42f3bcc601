"""Whisper's JSON, from OpenAI's package and API, Transformers or whisper.cpp."""

import json
import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from typing import Any

from .._typing import Array
from ._cues import Cue, Piece, Timed, Word, divide

_LISTS = ("segments", "chunks", "transcription", "words")
# Whisper hears 30 s at a time, and gives no end to what that window cuts off.
_WINDOW_SECONDS = 30.0


def _times(item: Mapping[str, Any], following: float = math.inf) -> tuple[float, float]:
    if "timestamp" in item:
        start, end = item["timestamp"]
    elif "offsets" in item:
        start, end = (item["offsets"][key] / 1000 for key in ("from", "to"))
    else:
        start, end = item["start"], item["end"]
    start = float(start)
    end = min(following, start + _WINDOW_SECONDS) if end is None else float(end)
    if not math.isfinite(start + end):
        raise ValueError("a time is not finite")
    return start, max(start, end)


def _text(item: Mapping[str, Any]) -> str:
    if not isinstance(text := item["text" if "text" in item else "word"], str):
        raise TypeError("the text is not a string")
    return text


def _find_words(text: str, words: Iterable[Mapping[str, Any]]) -> list[Word]:
    """Locate the words that have times. They may lack the text's punctuation."""
    found, done = [], 0
    for number, word in enumerate(words):
        spelling = _text(word).strip()
        if not spelling or (at := text.find(spelling, done)) < 0:
            continue
        space = text.rfind(" ", done, at)
        if word.get("start") is not None and word.get("end") is not None:
            found.append(Word(*_times(word), at if space < 0 else space, number))
        done = at + len(spelling)
    return found


def _part(item: Mapping[str, Any], piece: Piece, stop: int | None) -> dict[str, Any]:
    """Return a segment cut down to a piece. Its tokens cannot be divided."""
    part = {key: value for key, value in item.items() if key != "tokens"}
    if "timestamp" in item:
        part["timestamp"] = [piece.start, piece.end]
    else:
        part.update(start=piece.start, end=piece.end)
    if "words" in item:
        part["words"] = item["words"][piece.number : stop]
    return part | {"text": piece.text}


def _with_speaker(
    item: Mapping[str, Any], speaker: Any, is_new: bool
) -> dict[str, Any]:
    """Name a segment's speaker, also in words that named one, as WhisperX's do."""
    named = {**item, "speaker": speaker}
    if is_new and item.get("words"):
        named["words"] = [
            {**word, "speaker": speaker} if "speaker" in word else word
            for word in item["words"]
        ]
    return named


def _dumps(result: Any) -> str:
    # NumPy's numbers come from faster-whisper. Broken Unicode stays escaped.
    text = json.dumps(result, ensure_ascii=False, indent=2, default=float)
    return text.encode(errors="backslashreplace").decode() + "\n"


class WhisperResult:
    """A result of Whisper, with the times of its segments and words."""

    format = "json"

    def __init__(self, result: Any, name: str) -> None:
        try:
            self._result = json.loads(result) if isinstance(result, str) else result
            self._key = None
            if isinstance(self._result, Mapping):
                self._key = next((k for k in _LISTS if k in self._result), _LISTS[0])
            self._items = list(self._result[self._key] if self._key else self._result)
            self._cues = self._read()
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
        ) as e:
            reason = f"{e} is missing" if isinstance(e, KeyError) else str(e)
            raise ValueError(
                f"Cannot read {name} as Whisper's JSON: {reason}. It needs 'segments' "
                "or 'chunks', each with its text and times. Ask Whisper for timestamps."
            ) from None

    def _read(self) -> list[Timed]:
        starts = [_times(item)[0] for item in self._items]
        words = [list(item.get("words") or ()) for item in self._items]
        if self._key == "segments" and self._items and not any(words):
            for word in self._result.get("words") or ():  # The API lists them apart.
                index = bisect_right(starts, sum(_times(word)) / 2) - 1
                words[max(index, 0)].append(word)
        return [
            Timed(*_times(item, following), _text(item), _find_words(_text(item), own))
            for item, following, own in zip(
                self._items, [*starts[1:], math.inf], words, strict=False
            )
        ]

    def label(self, voices: dict[str, Array]) -> tuple[str, list[Cue]]:
        """Return the JSON with a speaker in each segment, and its cues."""
        items, cues = [], []
        for item, pieces in zip(self._items, divide(self._cues, voices), strict=True):
            stops = [piece.number for piece in pieces[1:]]
            for piece, stop in zip(pieces, [*stops, None], strict=True):
                speaker = piece.speaker or item.get("speaker")
                part = _part(item, piece, stop) if stops else item
                items.append(_with_speaker(part, speaker, piece.speaker is not None))
                name = None if speaker is None else str(speaker)
                cues.append(Cue(piece.start, piece.end, name, piece.text.strip()))
        if len(items) > len(self._items) and isinstance(
            first := items[0].get("id"), int
        ):
            items = [item | {"id": first + i} for i, item in enumerate(items)]
        return _dumps({**self._result, self._key: items} if self._key else items), cues


def as_json(cues: Iterable[Cue]) -> str:
    """Write cues that came from another format, as OpenAI's package would."""
    segments = [{"id": i, **cue._asdict()} for i, cue in enumerate(cues)]
    text = " ".join(str(segment["text"]) for segment in segments)
    return _dumps({"text": text, "segments": segments})
