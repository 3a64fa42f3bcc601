"""Ask a model about recordings: `identify` and `verify`."""

import shlex
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from ._batch import Batch
from ._options import AsCsv, AsJson, FalseAcceptRate, Files, Jobs, Model
from ._output import ExitCode, Format, print_records, print_table, tell
from ._segment import HINTED_FILES, hint_at_segment
from ._speakers import NO_SPEECH, Speakers

Record = dict[str, Any]


def _cannot_reject(model: str) -> str:
    return (
        "This model cannot tell strangers from its speakers until it is calibrated: "
        f"run 'pbsom calibrate {shlex.quote(model)} FOLDER' with recordings that are "
        "not enrolled."
    )


def _score_cell(record: Record) -> str:
    return "" if record["score"] == NO_SPEECH else f"{record['score']:.2f}"


def identify(
    model: Model,
    files: Files,
    closed_set: Annotated[
        bool, typer.Option("--closed-set", help="Always name somebody.")
    ] = False,
    false_accept_rate: FalseAcceptRate = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
) -> None:
    """Name the speaker of each recording, or nobody.

    The score is that of the nearest speaker. With the recognizer, strangers score
    about 0 against any one speaker, and the right voice 4 or more.
    """
    from ..features import SilentAudioError

    form = Format.chosen(as_json, as_csv)
    speakers = Speakers.open(model, false_accept_rate)
    labels, rejects = speakers.labels, speakers.can_reject and not closed_set
    if not (closed_set or rejects):
        tell(f"Warning: Naming somebody for every voice. {_cannot_reject(model)}")

    def answer(file: str) -> Record:
        try:
            scores = speakers.scores(file)
        except SilentAudioError:
            if closed_set:
                raise
            return {"file": file, "speaker": None, "score": NO_SPEECH, "nearest": None}
        if file in files[:HINTED_FILES]:
            hint_at_segment(speakers, file, scores)
        nearest = labels[scores.argmax()]
        named = not rejects or speakers.names_somebody([scores])[0]
        return {
            "file": file,
            "speaker": nearest if named else None,
            "score": float(scores.max()),
            "nearest": nearest,
        }

    batch = Batch(jobs, streaming=form is not Format.TABLE)
    files = batch.files(files)
    with speakers.running():
        records = (one for _, one in batch.map(answer, files, "Listening"))
        if form is not Format.TABLE:
            print_records(form, ("file", "speaker", "score"), records)
        elif rows := [(r["file"], _score_cell(r), _who(r)) for r in records]:
            print_table({"File": "<", "Score": ">", "Speaker": "<"}, rows)
    batch.finish()


def _who(record: Record) -> object:
    if record["speaker"] is not None:
        return record["speaker"]
    return "(unknown: no speech)" if record["nearest"] is None else "(unknown voice)"


def verify(
    model: Model,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The speaker who is claimed.")
    ],
    files: Files,
    false_accept_rate: FalseAcceptRate = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
) -> None:
    """Check that each recording is of one enrolled speaker.

    Exits with 0 only if all are. A replayed or cloned voice passes like the real one.
    """
    from ..features import SilentAudioError

    form = Format.chosen(as_json, as_csv)
    speakers = Speakers.open(model, false_accept_rate)
    label = speakers.label_for(name)
    column = speakers.labels.index(label)
    if not speakers.can_reject:
        raise ValueError(_cannot_reject(model))

    def answer(file: str) -> Record:
        record = {"file": file, "claim": label, "accepted": False, "score": NO_SPEECH}
        try:
            scores = speakers.scores(file)
        except SilentAudioError:
            return record
        accepted = speakers.classifier.decide([scores], label)[0]
        return record | {"accepted": bool(accepted), "score": float(scores[column])}

    batch, verdicts = Batch(jobs, streaming=form is not Format.TABLE), []

    def records() -> Iterator[Record]:
        for _, record in batch.map(answer, batch.files(files), "Listening"):
            verdicts.append(record["accepted"])
            yield record

    with speakers.running():
        if form is not Format.TABLE:
            print_records(form, ("file", "claim", "accepted", "score"), records())
        elif rows := [(r["file"], _score_cell(r), _verdict(r)) for r in records()]:
            print_table({"File": "<", "Score": ">", "Verdict": "<"}, rows)
    batch.finish()
    if not all(verdicts):
        raise typer.Exit(ExitCode.REJECTED)


def _verdict(record: Record) -> str:
    if record["accepted"]:
        return "accepted"
    return "rejected: no speech" if record["score"] == NO_SPEECH else "rejected"
