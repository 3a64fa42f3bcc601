"""Ask who speaks when: `segment`, and the hint at it that `identify` gives."""

import io
import os
import shlex
import sys
from collections import defaultdict
from copy import copy
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from ._options import AsCsv, AsJson, FalseAcceptRate, Model, System
from ._output import listed, tell
from ._speakers import Speakers
from ._timeline import PICTURES, PRINTERS, Timeline

# `identify` looks for several voices in its first few files, in this much of each,
# unless the second speaker scores under this share of the first one's score.
HINTED_FILES, _LOOK_SECONDS, _SUSPICIOUS_SHARE = 20, 300, 0.15
# A speaker is clearly there after this long with this score.
_CLEAR_SECONDS, _CLEAR_SCORE = 3.0, 3.0


def hint_at_segment(speakers: Speakers, file: str, scores: Any) -> None:
    """Say so if a file, with these scores, clearly holds several enrolled voices."""
    from ..features import Clip

    if speakers.system != System.RECOGNIZER or len(scores) < 2:
        return
    *_, second, first = sorted(scores)
    alone = first >= _CLEAR_SCORE and second < _SUSPICIOUS_SHARE * first
    if alone or not Path(file).is_file():  # A pipe can be read only once.
        return
    model = copy(speakers.classifier).set_params(unknown_label=speakers.stranger_label)
    turns = model.segment(Clip(file, 0, _LOOK_SECONDS))
    seconds: defaultdict[Any, float] = defaultdict(float)
    for start, end, speaker, score in turns:
        if score >= _CLEAR_SCORE and speaker != model.unknown_label:
            seconds[speaker] += end - start
    heard = [speaker for speaker, total in seconds.items() if total >= _CLEAR_SECONDS]
    if len(heard) > 1:
        command = shlex.join(["pbsom", "segment", speakers.path, file])
        tell(
            f"Note: {file!r} holds several enrolled voices: {listed(heard)}. To see "
            f"who speaks when, run: {command}"
        )


def _check_output(path: Path, force: bool, inputs: tuple[str, ...]) -> None:
    """Refuse, before the long work, a file that cannot or should not be written."""
    name, extension = repr(str(path)), path.suffix.lower()
    if extension not in (*PRINTERS, *PICTURES):
        raise ValueError(
            f"The extension of {name} names no format. Use one of "
            f"{', '.join((*PRINTERS, *PICTURES))}; .txt is for Audacity labels."
        )
    if extension in PICTURES and not find_spec("matplotlib"):
        raise ImportError(f"{name} needs matplotlib: pip install 'sklearn_pbsom[plot]'")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)) or path.is_dir():
        raise ValueError(f"Cannot write {name}. Name a file in a writable folder.")
    if path.exists() and any(Path(x).exists() and path.samefile(x) for x in inputs):
        raise ValueError(f"{name} is the model or the recording. Give another name.")
    if path.exists() and not force:
        raise ValueError(f"{name} exists. Give another name, or --force to replace it.")


def segment(
    model: Model,
    file: Annotated[str, typer.Argument(metavar="FILE", help="The recording.")],
    present: Annotated[
        list[str] | None,
        typer.Option(
            "--speaker", "-s", metavar="NAME", help="Look only for them; repeatable."
        ),
    ] = None,
    closed_set: Annotated[
        bool, typer.Option("--closed-set", help="Give every voice a name.")
    ] = False,
    false_accept_rate: FalseAcceptRate = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    as_rttm: Annotated[bool, typer.Option("--rttm", help="Print RTTM.")] = False,
    as_labels: Annotated[
        bool, typer.Option("--audacity", help="Print Audacity labels.")
    ] = False,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Also write .csv, .json, .rttm, .txt (Audacity labels), or a picture "
            "as .png, .pdf or .svg; repeatable.",
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace output files that exist.")
    ] = False,
) -> None:
    """Tell who speaks when in a recording, and for how long.

    To start, label about 15 s of each voice in Audacity, export the labels, and run
    'pbsom enroll MODEL FILE --labels LABELS'.
    """
    from .._runtime import progress_bar

    flags = {".jsonl": as_json, ".csv": as_csv, ".rttm": as_rttm, ".txt": as_labels}
    printers = [PRINTERS[extension] for extension, asked in flags.items() if asked]
    if len(printers) > 1:
        raise ValueError(
            "Give only one of --json, --csv, --rttm and --audacity. For several "
            "formats, repeat --output."
        )
    for path in outputs or ():
        _check_output(path, force, (model, file))
    speakers = Speakers.open(model, false_accept_rate)
    if speakers.system != System.RECOGNIZER:
        raise ValueError(
            f"The system of {model!r} is {speakers.system}, and only the recognizer "
            "segments. Enroll into a new model file, without --system."
        )
    wanted = [speakers.label_for(name) for name in present] if present else None
    speakers.classifier.unknown_label = None if closed_set else speakers.stranger_label
    with progress_bar("Listening", None, visible=sys.stderr.isatty()):
        turns = speakers.classifier.segment(file, speakers=wanted)

    timeline = Timeline.of(file, turns, speakers.labels)
    for path in outputs or ():
        timeline.write(path)
    if not turns:
        tell(f"There is no speech in {file!r}.")
    if printers:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        printers[0](timeline)
    elif turns:
        timeline.print_turns()
        print()
        timeline.print_talking_times()
    if outputs:
        tell(f"Wrote {listed(outputs, len(outputs))}.")
