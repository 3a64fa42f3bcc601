"""What the loaders share: their result, and names and times as people write them."""

import json
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.utils import Bunch

from .._names import check_distinct
from ..audio import Audio

MAX_TEXT_BYTES = 2**28

_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")
# A thousand and more, or one and a fraction, depending on the writer's language.
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,\s'\u2019])\d{3}(?:(?!\1)[.,]\d+)?")
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?")


class Sample(NamedTuple):
    """One labelled piece of audio."""

    audio: Audio
    speaker: str
    group: str


def as_bunch(samples: Iterable[Sample], description: str) -> Bunch:
    """Arrange samples as scikit-learn's loaders do."""
    data, speakers, groups = zip(*samples, strict=True)
    check_distinct(speakers)
    return Bunch(
        data=list(data),
        target=np.array(speakers),
        groups=np.array(groups),
        DESCR=description,
    )


def clean_name(text: str) -> str:
    """Make names that look alike equal, as typed and as macOS stores them."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def read_text(path: Path) -> str:
    """Read a Unicode text file, with every kind of line end as a newline."""
    with path.open("rb") as file:
        data = file.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise ValueError(
            f"{str(path)!r} is over the limit of {MAX_TEXT_BYTES >> 20} MB for a text "
            "file. Check that it is the right file, or split it."
        )
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"Line {line} of {str(path)!r} is not UTF-8 text. Check that it is the "
            "right file, and save it as UTF-8 ('CSV UTF-8' in a spreadsheet)."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decimal_mark(times: Iterable[str]) -> str | None:
    """Return the mark before the fraction, if the times that leave no doubt agree."""
    marks = {
        found[1]
        for text in times
        if not _AMBIGUOUS.fullmatch(text) and (found := re.search(r"([.,])\d+$", text))
    }
    return marks.pop() if len(marks) == 1 else None


def parse_seconds(text: str, mark: str | None, where: str) -> float:
    """Read seconds, m:ss or h:mm:ss. `mark` is the file's decimal mark, if known."""
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = clock.groups("0")
        return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
    number = text
    if _AMBIGUOUS.fullmatch(text):
        if mark != text[-4] and (mark, text[-4]) != (None, "."):
            raise ValueError(
                f"{where}: the time {text!r} may be a fraction or thousands of seconds."
                " Write all times with one decimal mark and no thousands separator."
            )
    elif grouped := _GROUPED.fullmatch(text):
        number = text.replace(grouped[1], "")
    if not _NUMBER.fullmatch(number):
        raise ValueError(
            f"{where}: {text!r} is not a time. Write seconds from the start of the "
            "recording, such as 75.5, or h:mm:ss, such as 0:01:15.5."
        )
    return float(number.replace(",", "."))


def check_order(start: float, end: float | None, where: str) -> None:
    """Name the line that has its times out of order."""
    if end is not None and end <= start:
        raise ValueError(
            f"{where}: the end, {end:g} s, is not after the start, {start:g} s. Give "
            "both as times from the start of the recording."
        )
