"""Label tracks as Audacity exports them."""

import os
import re
import warnings
from pathlib import Path

from sklearn.utils import Bunch

from ..audio import Clip
from ._common import (
    Sample,
    as_bunch,
    check_order,
    clean_name,
    decimal_mark,
    parse_seconds,
    read_text,
)

_REMEDY = "Select a stretch of speech before adding a label, and type the speaker."


def _cells(line: str) -> list[str]:
    """Split at tabs or, as typed, at spaces; drop a spreadsheet's quotation marks."""
    cells = line.strip().split("\t" if "\t" in line.strip() else None, 2)
    return [re.sub(r'^"(.*)"$', r"\1", cell.strip()) for cell in cells]


def parse_labels(text: str, name: str) -> list[tuple[float, float, str]]:
    """Return the start, the end and the speaker of each label that has all three."""
    rows = {
        number: _cells(line)
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and not line.lstrip(' "').startswith("\\")
    }
    mark = decimal_mark(time for row in rows.values() for time in row[:2])

    labels, unused = [], []
    for number, row in rows.items():
        where = f"Line {number} of {name}"
        if len(row) < 2:
            raise ValueError(
                f"{where} is not a label. Write the start, the end and the speaker, "
                "separated by tabs, as Audacity's 'Export Labels' does."
            )
        # A label may be dragged to before the first sample.
        start, end = (
            0.0 if re.fullmatch(r"-[\d.,]+", time) else parse_seconds(time, mark, where)
            for time in row[:2]
        )
        if start == end or not "".join(row[2:]).strip():
            unused.append(number)
        else:
            check_order(start, end, where)
            labels.append((start, end, clean_name(row[2])))

    if unused and not labels:
        raise ValueError(f"No label in {name} has both a length and a name. {_REMEDY}")
    if unused:
        warnings.warn(
            f"Left out {len(unused)} label(s) of {name} without a length or a name, "
            f"the first on line {unused[0]}. {_REMEDY}",
            stacklevel=3,
        )
    return labels


def load_audacity_labels(
    labels: str | os.PathLike[str], recording: str | os.PathLike[str]
) -> Bunch:
    r"""List the stretches of a recording that an Audacity label file names.

    Each line holds a start, an end and the speaker. Lines that give the frequencies
    of a spectral selection are passed over. So are point labels and labels without
    text, with a warning.

    Parameters
    ----------
    labels : str or path-like
        The text file from Audacity's "Export Labels".
    recording : str or path-like
        The audio that was labelled.

    Returns
    -------
    Bunch
        As from :func:`load_speakers`, with a :class:`~sklearn_pbsom.Clip` for each
        label. All are in one group.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     labels = Path(folder, "labels.txt")
    ...     _ = labels.write_text("2.5\t17.0\tAda\n20,5\t35,0\tBob\n")
    ...     load_audacity_labels(labels, "interview.m4a").data[1]
    Clip(path='interview.m4a', start=20.5, end=35.0)
    """
    name, text = repr(os.fspath(labels)), read_text(Path(labels).expanduser())
    audio = os.path.expanduser(recording)  # noqa: PTH111 (keeps the spelling)
    samples = [
        Sample(Clip(audio, start, end), speaker, audio)
        for start, end, speaker in parse_labels(text, name)
    ]
    if not samples:
        raise ValueError(f"No label in {name} has both a length and a name. {_REMEDY}")
    return as_bunch(samples, f"Stretches of {audio}, labelled in {os.fspath(labels)}.")
