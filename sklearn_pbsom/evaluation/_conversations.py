"""Recordings with RTTM references to diarization error rates."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .._text import listed
from ..audio import map_recordings
from ..datasets import find_audio
from ..metrics import DiarizationErrors, diarization_errors
from ..transcripts import Span
from ..transcripts._turn_files import _read, _rttm_word


class _Row(NamedTuple):
    """The errors in one recording, without and with overlapping speech."""

    file: str | None
    errors: DiarizationErrors
    with_overlap: DiarizationErrors
    speakers: int | None = None
    speakers_found: int | None = None


@dataclass(frozen=True, eq=False)
class DiarizationEvaluation:
    """What `evaluate_diarization` measured.

    Attributes
    ----------
    rows : list of named tuples
        For each recording its `file`, its `DiarizationErrors` as `errors` and
        `with_overlap`, and its numbers of `speakers` and `speakers_found`.
    unreferenced : list of str
        Recordings that were left out for want of a reference.
    """

    rows: list[Any]
    unreferenced: list[str]

    def records(self) -> list[dict[str, Any]]:
        """Return a row for each recording, and last the pooled one with `file` None.

        `der` and the seconds `missed`, `false_alarm`, `confusion` and `speech` leave
        out overlapping speech, and `der_with_overlap` scores it.
        """
        apart = sum((row.errors for row in self.rows), DiarizationErrors())
        whole = sum((row.with_overlap for row in self.rows), DiarizationErrors())
        return [
            {"file": row.file, "der": row.errors.rate}
            | {"der_with_overlap": row.with_overlap.rate}
            | {kind: round(seconds, 3) for kind, seconds in asdict(row.errors).items()}
            | {"speakers": row.speakers, "speakers_found": row.speakers_found}
            for row in (*self.rows, _Row(None, apart, whole))
        ]


def _references(files: Iterable[Path]) -> dict[str, list[Span]]:
    """Return the true turns by the name of their recording."""
    found: dict[str, list[Span]] = {}
    by_file_name = {}
    for file in files:
        recordings = _read(file, "rttm")
        if len(recordings) < 2:
            by_file_name[_rttm_word(file.stem)] = next(iter(recordings.values()), [])
        for name, turns in recordings.items():
            if found.setdefault(name, turns) != turns:
                raise ValueError(
                    f"{str(file)!r} and another RTTM file both have turns of {name!r}. "
                    "Give only the references."
                )
    return by_file_name | found


def evaluate_diarization(
    system: Any,
    *sources: str | os.PathLike[str],
    collar: float = 0.25,
    on_error: Callable[[Exception], object] | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> DiarizationEvaluation:
    """Measure who-spoke-when against RTTM references.

    Parameters
    ----------
    system : SpeakerDiarizer or fitted SpeakerRecognizer
        Its `diarize` or `segment` is called. Names need not agree with the references.
    *sources : path
        Recordings, RTTM files, and folders of either. A recording goes with the turns
        that have its file name without the extension. If only RTTM files are given,
        the recordings are sought beside them.
    collar : float, default=0.25
        Seconds that are not scored on each side of every true start and end.
    on_error : callable, default=None
        Called with the error of each unusable recording, which is then left out.
        With None the first is raised.
    n_jobs : int, default=None
        Recordings to work on at once; -1 for one on each core.
    verbose : bool, default=False
        Whether to draw a progress bar.

    Returns
    -------
    DiarizationEvaluation
    """
    paths = [Path(source).expanduser() for source in sources]
    rttms = [path for path in paths if path.suffix.lower() == ".rttm"]
    places = [path for path in paths if path not in rttms]
    truth = _references(
        [
            *rttms,
            *(file for place in places for file in sorted(place.glob("[!.]*.rttm"))),
        ]
    )
    sought = places or dict.fromkeys(rttm.parent for rttm in rttms)
    names = {f: _rttm_word(Path(f).stem) for place in sought for f in find_audio(place)}
    files = [file for file, name in names.items() if name in truth]
    if not files:
        raise ValueError(
            "No recording has a reference. Give audio files with the names in the "
            f"RTTM: {listed(truth, 3) or 'it has none'}."
        )
    if twins := [n for n, k in Counter(map(names.get, files)).items() if k > 1]:
        raise ValueError(
            f"Several recordings are named {listed(twins)}. Give one each."
        )
    answers = map_recordings(
        system.diarize if hasattr(system, "diarize") else system.segment,
        files,
        on_error=on_error and (lambda _, error: on_error(error)),
        n_jobs=n_jobs,
        progress="Listening" if verbose else None,
    )
    rows = []
    for index, turns in answers:
        reference = truth[names[files[index]]]
        apart, whole = (
            diarization_errors(reference, turns, collar=collar, skip_overlap=skip)
            for skip in (True, False)
        )
        counts = (len({turn.voice for turn in one}) for one in (reference, turns))
        rows.append(_Row(files[index], apart, whole, *counts))
    if not rows:
        raise ValueError("None of the recordings can be used.")
    unreferenced = [file for file in names if places and names[file] not in truth]
    return DiarizationEvaluation(rows, unreferenced)
