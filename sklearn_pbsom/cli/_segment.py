"""Ask who speaks when: `segment` with a model, and `diarize` without."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._text import listed
from ._batch import Batch
from ._enroll import add_speech
from ._models import (
    editing,
    new_models,
    open_model,
    recognizer_of,
    set_strangers,
    system_of,
)
from ._options import (
    AsCsv,
    AsJson,
    FalseAcceptRate,
    Files,
    Force,
    Jobs,
    Model,
    MovedEncoder,
    NewEncoder,
    NumberOfSpeakers,
    System,
    Track,
)
from ._output import tell
from ._timeline import Timelines

if TYPE_CHECKING:
    from ..diarization import Turn

AsRttm = Annotated[bool, typer.Option("--rttm", help="Print RTTM.")]
AsLabels = Annotated[bool, typer.Option("--audacity", help="Print Audacity labels.")]
AsText = Annotated[
    bool, typer.Option("--text", help="Print the transcript in paragraphs.")
]
OnlyTimes = Annotated[
    bool,
    typer.Option("--talking-times", help="Print those alone: a table, JSON or CSV."),
]
Outputs = Annotated[
    list[str] | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Also write .html, .csv, .json, .rttm, .txt (Audacity labels), .png, .pdf "
        "or .svg. With --transcript, .srt, .vtt, .json and .txt get the text. {name} "
        "stands for each recording; repeatable.",
    ),
]
Transcript = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="SRT, WebVTT or Whisper's JSON, to print with the speakers.",
    ),
]
Voices = Annotated[
    Path | None,
    typer.Option(
        "--write-voices", metavar="FOLDER", help="Write each person's speech as WAV."
    ),
]
Namings = Annotated[
    list[str] | None,
    typer.Option(
        "--enroll",
        metavar="VOICE=NAME",
        help="Enroll a voice that this command finds, such as 'unknown 1=Ada' or "
        "'speaker 2=Bob'; repeatable.",
    ),
]


def _enroll_voices(
    namings: list[str],
    find_turns: Callable[[Any], list["Turn"]],
    files: list[str],
    batch: Batch,
    model: str,
    encoder: str | None,
) -> None:
    """Add the speech of voices that are found to a model file, which may be new."""
    from ..datasets import clean_name
    from ..diarization import voice_clips

    pairs = [[clean_name(part) for part in one.split("=", 1)] for one in namings]
    if len(files) != 1 or not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise ValueError("--enroll takes VOICE=NAME, and goes with one recording.")
    with editing(model, create=True) as file:
        if file.model is None:
            file.model = new_models([System.RECOGNIZER], None, 0, encoder)["recognizer"]
        system, audio = (
            system_of(file.model, encoder, **batch.work),
            batch.audio(files[0]),
        )
        turns = find_turns(audio)
        own = [(voice_clips(audio, turns, voice), name) for voice, name in pairs]
        clips = [clip for some, _ in own for clip in some]
        names = [name for some, name in own for _ in some]
        # A short turn may hold too little speech, which is no fault of the user's.
        added = add_speech(system, clips, names, on_error=lambda *_: None)
        if missing := {*system.labels_for(names)} - {*system.speakers}:
            raise ValueError(f"There is too little speech to enroll {listed(missing)}.")
    tell(f"Enrolled {listed(added) or 'nothing new'} in {model}.")


def _batch_for(
    paths: list[str],
    timelines: Timelines,
    jobs: int | None,
    track: int | None,
    *inputs: str,
) -> tuple[Batch, list[Any]]:
    """List the recordings, and refuse bad outputs before the long work."""
    several = len(paths) > 1 or Path(paths[0]).is_dir()
    batch = Batch(jobs, streaming=several, track=track)
    files = batch.files(paths)
    timelines.check(files, several, *inputs)
    return batch, files


def segment(
    model: Model,
    files: Files,
    present: Annotated[
        list[str] | None,
        typer.Option(
            "--speaker",
            "-s",
            metavar="NAME",
            help="Name only them; the others come out as unknown. Repeatable.",
        ),
    ] = None,
    closed_set: Annotated[
        bool, typer.Option("--closed-set", help="Give every voice a name.")
    ] = False,
    false_accept_rate: FalseAcceptRate = None,
    namings: Namings = None,
    transcript: Transcript = None,
    encoder: MovedEncoder = None,
    track: Track = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    as_rttm: AsRttm = False,
    as_labels: AsLabels = False,
    as_text: AsText = False,
    only_times: OnlyTimes = False,
    outputs: Outputs = None,
    voices: Voices = None,
    force: Force = False,
    jobs: Jobs = None,
) -> None:
    """Tell which enrolled speaker talks when, and for how long.

    To start, label about 15 s of each voice in Audacity, export the labels, and run
    'pbsom enroll MODEL FILE --labels LABELS'. Or run 'pbsom diarize FILE'.
    """
    formats = {"jsonl": as_json, "csv": as_csv, "rttm": as_rttm, "audacity": as_labels}
    timelines = Timelines(
        formats | {"txt": as_text}, only_times, outputs or [], transcript, voices, force
    )
    batch, files = _batch_for(files, timelines, jobs, track, model)

    def segmenter() -> Callable[[Any], list["Turn"]]:
        system = open_model(model, encoder, false_accept_rate)
        recognizer = recognizer_of(system, "segments")
        set_strangers(system, closed_set)
        recognizer.set_params(verbose=batch.shows_progress and len(files) == 1)
        wanted = [system.label_for(name) for name in present] if present else None
        return partial(recognizer.segment, speakers=wanted)

    if namings:
        _enroll_voices(namings, segmenter(), files, batch, model, encoder)
    timelines.deliver(batch.map(segmenter(), files), batch)
    batch.finish()


def diarize(
    files: Files,
    n_speakers: NumberOfSpeakers = None,
    min_speakers: Annotated[
        int, typer.Option(min=1, metavar="N", help="The fewest who speak.")
    ] = 1,
    max_speakers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most who speak.")
    ] = None,
    namings: Namings = None,
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="The model file for --enroll."),
    ] = None,
    transcript: Transcript = None,
    encoder: NewEncoder = "classical",
    track: Track = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    as_rttm: AsRttm = False,
    as_labels: AsLabels = False,
    as_text: AsText = False,
    only_times: OnlyTimes = False,
    outputs: Outputs = None,
    voices: Voices = None,
    force: Force = False,
    jobs: Jobs = None,
) -> None:
    """Tell who speaks when, with nobody enrolled.

    The voices of each recording are 'speaker 1', 'speaker 2' and so on.
    """
    from ..diarization import SpeakerDiarizer

    if bool(namings) != bool(model):
        raise ValueError("--enroll and --model go together. For names, run 'segment'.")
    formats = {"jsonl": as_json, "csv": as_csv, "rttm": as_rttm, "audacity": as_labels}
    timelines = Timelines(
        formats | {"txt": as_text}, only_times, outputs or [], transcript, voices, force
    )
    batch, files = _batch_for(files, timelines, jobs, track)
    find_turns: Callable[[Any], list[Turn]] = SpeakerDiarizer(
        n_speakers,
        min_speakers=min_speakers,
        max_speakers=max_speakers,
        encoder=encoder,
        verbose=batch.shows_progress and len(files) == 1,
    ).diarize
    if namings and model:
        find_turns = cache(find_turns)
        for_model = None if Path(model).exists() else encoder
        _enroll_voices(namings, find_turns, files, batch, model, for_model)
    timelines.deliver(batch.map(find_turns, files), batch)
    batch.finish()
