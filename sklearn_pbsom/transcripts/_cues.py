"""Pieces of text with their times, and their division among speakers."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from .._typing import Array
from ._spans import speakers_at

# A pause of this many seconds starts a paragraph, even if the speaker is the same.
_PARAGRAPH_PAUSE = 3.0
# So does the end of a sentence, once a paragraph has this many characters.
_PARAGRAPH_LENGTH = 600
# Single words are joined into subtitles of two lines, up to a pause of a second.
_SUBTITLE_LENGTH, _SUBTITLE_PAUSE = 84, 1.0
_SENTENCE_ENDS = tuple(".?!\u3002")
# Chinese and Japanese put no space between words.
_UNSPACED = re.compile("[\u3001-\u30ff\u3400-\u9fff\uff01-\uff65]{2}")


class Cue(NamedTuple):
    """A piece of a transcript.

    Attributes
    ----------
    start, end : float
        Seconds from the beginning of the recording.
    speaker : str or None
        Who says it; None if nobody speaks within a second of it.
    text : str
        What is said, without markup.
    """

    start: float
    end: float
    speaker: str | None
    text: str


class Word(NamedTuple):
    """A word's times, and the place in its cue's text at which it begins."""

    start: float
    end: float
    offset: int
    number: int = 0


class Piece(NamedTuple):
    """The part of a cue that one speaker says, from its word `number` on."""

    start: float
    end: float
    speaker: str | None
    text: str
    number: int


class Timed(NamedTuple):
    """A cue as its file has it, with those of its words that have times."""

    start: float
    end: float
    text: str
    words: Sequence[Word] = ()


def divide(cues: Sequence[Timed], voices: dict[str, Array]) -> list[list[Piece]]:
    """Give each cue to a speaker, and cut it where its words change speaker."""
    whole = speakers_at(voices, [cue[:2] for cue in cues])
    each = iter(speakers_at(voices, [word[:2] for cue in cues for word in cue.words]))
    divided = []
    for cue, speaker in zip(cues, whole, strict=True):
        names = list(islice(each, len(cue.words)))
        # A word that is nobody's stays with the one before it.
        heads = [
            (name, next(run)[0])
            for name, run in groupby(
                ((i, name) for i, name in enumerate(names) if name is not None),
                key=lambda pair: pair[1],
            )
        ]
        pieces, start, offset, number = [], cue.start, 0, 0
        speaker = heads[0][0] if heads else speaker
        for name, index in heads[1:]:
            word, before = cue.words[index], cue.words[index - 1]
            cut = min(max(word.start, start), cue.end)
            end = min(max(before.end, start), cut)
            text = cue.text[offset : word.offset]
            pieces.append(Piece(start, end, speaker, text, number))
            start, offset, number, speaker = cut, word.offset, word.number, name
        pieces.append(Piece(start, cue.end, speaker, cue.text[offset:], number))
        divided.append(pieces)
    return divided


def paragraphs(cues: Iterable[Cue]) -> list[list[Cue]]:
    """Group the consecutive cues of one speaker, for reading."""
    groups: list[list[Cue]] = []
    length = 0
    for cue in cues:
        if not cue.text:
            continue
        last = groups[-1][-1] if groups else None
        if (
            last is None
            or cue.speaker != last.speaker
            or cue.start - last.end >= _PARAGRAPH_PAUSE
            or (length > _PARAGRAPH_LENGTH and last.text.endswith(_SENTENCE_ENDS))
        ):
            groups.append([])
            length = 0
        groups[-1].append(cue)
        length += len(cue.text)
    return groups


def join_words(cues: Sequence[Cue]) -> Sequence[Cue]:
    """Make subtitles of a transcript that has a cue for each word; keep any other."""
    if any(len(cue.text.split()) > 1 for cue in cues):
        return cues
    joined = list(cues[:1])
    for cue in cues[1:]:
        last = joined[-1]
        space = "" if _UNSPACED.match(last.text[-1:] + cue.text[:1]) else " "
        text = last.text + space + cue.text
        if (
            cue.speaker == last.speaker
            and cue.start - last.end < _SUBTITLE_PAUSE
            and len(text) <= _SUBTITLE_LENGTH
            and not last.text.endswith(_SENTENCE_ENDS)
        ):
            joined[-1] = last._replace(end=cue.end, text=text)
        else:
            joined.append(cue)
    return joined


def clock(seconds: float) -> str:
    """Return such as 1:02:03."""
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
