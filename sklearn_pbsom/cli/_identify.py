"""Ask a model about recordings: `identify`, `verify` and `listen`."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._text import listed
from ._batch import Batch
from ._models import open_model, recognizer_of, set_strangers
from ._options import (
    AsCsv,
    AsJson,
    FalseAcceptRate,
    Files,
    Jobs,
    Model,
    MovedEncoder,
    Track,
)
from ._output import ExitCode, Format, print_records, print_table, tell

if TYPE_CHECKING:
    from ..speaker import Answer

_HINTED_FILES = 20  # Looking for several voices costs more than the answer.


def _cannot_reject(model: str) -> str:
    return (
        "This model cannot tell strangers from its speakers until it is calibrated: "
        f"run 'pbsom calibrate {shlex.quote(model)} FOLDER' with recordings that are "
        "not enrolled."
    )


def _answer_record(file: str, answer: "Answer") -> dict[str, Any]:
    from ..speaker import NO_SPEECH

    nearest, *others = answer.candidates or [(None, NO_SPEECH, 0.0)]
    record = {"file": file, "speaker": answer.speaker}
    for rank, candidate in enumerate([nearest, *others], 1):
        fields = (
            f"{f}_{rank}" if rank > 1 else f
            for f in ("nearest", "score", "probability")
        )
        record.update(zip(fields, candidate, strict=True))
    return record | {"runners_up": [other._asdict() for other in others]}  # type: ignore[union-attr]


def _answer_rows(file: str, answer: "Answer") -> Iterator[tuple[object, ...]]:
    if not answer.candidates:
        yield file, "", "", "(unknown: no speech)"
    for rank, (who, score, probability) in enumerate(answer.candidates):
        lead = (
            "  or " if rank else "(unknown voice) nearest: " * (answer.speaker is None)
        )
        yield file * (not rank), f"{score:.2f}", f"{probability:.3f}", f"{lead}{who}"


def identify(
    model: Model,
    files: Files,
    top: Annotated[
        int, typer.Option(min=1, metavar="N", help="List the N nearest speakers.")
    ] = 1,
    closed_set: Annotated[
        bool, typer.Option("--closed-set", help="Always name somebody.")
    ] = False,
    false_accept_rate: FalseAcceptRate = None,
    encoder: MovedEncoder = None,
    track: Track = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
) -> None:
    """Name the speaker of each recording, or nobody.

    The probability is that the nearest speaker is the one who speaks: sort by it to
    find the answers to review. Do not cut by the score. A telephone line or a room
    that all recordings share lifts the scores of wrong voices too, and the answer
    allows for that.
    """
    from ..speaker import several_voices

    form = Format.chosen(as_json, as_csv)
    system = open_model(model, encoder, false_accept_rate)
    if not (closed_set or system.can_reject):
        tell(f"Warning: Naming somebody for every voice. {_cannot_reject(model)}")
    batch = Batch(jobs, streaming=form is not Format.TABLE, track=track)
    files, top = batch.files(files), min(top, len(system.speakers))

    def answer(audio: Any) -> "Answer":
        found = system.identify(audio, top=max(top, 2), closed_set=closed_set)
        hinted = audio in files[:_HINTED_FILES]
        if hinted and (heard := several_voices(system.classifier, audio, found)):
            command = shlex.join(["pbsom", "segment", model, audio])
            tell(
                f"Note: {audio!r} holds several enrolled voices: {listed(heard)}. To "
                f"see who speaks when, run: {command}"
            )
        return found._replace(candidates=found.candidates[:top])

    fields = ["file", "speaker", "score", "nearest", "probability"]
    if form is Format.CSV:
        ranks = range(2, top + 1)
        fields += [
            f"{f}_{r}" for r in ranks for f in ("nearest", "score", "probability")
        ]
    elif top > 1:
        fields.append("runners_up")
    with system.running():
        answers = batch.map(answer, files)
        if form is not Format.TABLE:
            print_records(form, fields, (_answer_record(*one) for one in answers))
        elif rows := [row for one in answers for row in _answer_rows(*one)]:
            columns = {"File": "<", "Score": ">", "Probability": ">", "Speaker": "<"}
            print_table(columns, rows)
    batch.finish()


def _verdict_row(record: dict[str, Any]) -> tuple[str, str, str]:
    from ..speaker import NO_SPEECH

    if record["score"] == NO_SPEECH:
        return record["file"], "", "rejected: no speech"
    reason = ": several voices" * record["several_voices"]
    verdict = "accepted" if record["accepted"] else f"rejected{reason}"
    return record["file"], f"{record['score']:.2f}", verdict


def verify(
    model: Model,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The speaker who is claimed.")
    ],
    files: Files,
    false_accept_rate: FalseAcceptRate = None,
    encoder: MovedEncoder = None,
    track: Track = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
) -> None:
    """Check that each recording is of one enrolled speaker.

    Most of its speech has to be theirs. Exits with 0 only if all pass. A replayed or
    cloned voice passes like the real one.
    """
    form = Format.chosen(as_json, as_csv)
    system = open_model(model, encoder, false_accept_rate)
    label = system.label_for(name)
    if not system.can_reject:
        raise ValueError(_cannot_reject(model))
    batch, passed = Batch(jobs, streaming=form is not Format.TABLE, track=track), []

    def records() -> Iterator[dict[str, Any]]:
        for file, one in batch.map(
            lambda x: system.verify(x, label), batch.files(files)
        ):
            passed.append(one.accepted)
            yield {"file": file, "claim": label} | one._asdict()

    with system.running():
        if form is not Format.TABLE:
            fields = "file", "claim", "accepted", "score", "several_voices"
            print_records(form, fields, records())
        elif rows := [*map(_verdict_row, records())]:
            print_table({"File": "<", "Score": ">", "Verdict": "<"}, rows)
    batch.finish()
    if not all(passed):
        raise typer.Exit(ExitCode.REJECTED)


def listen(
    model: Model,
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="- for stdin, or a named pipe: WAV or raw samples."
        ),
    ],
    rate: Annotated[
        int, typer.Option(metavar="HZ", help="Rate of raw samples (signed 16-bit).")
    ] = 16000,
    channels: Annotated[
        int, typer.Option(min=1, metavar="N", help="Channels of raw samples.")
    ] = 1,
    closed_set: Annotated[
        bool, typer.Option("--closed-set", help="Give every voice a name.")
    ] = False,
    false_accept_rate: FalseAcceptRate = None,
    encoder: MovedEncoder = None,
) -> None:
    """Print a JSON line for each change of speaker in live audio.

    For example: arecord -f S16_LE -r 16000 | pbsom listen voices.pbsom -
    """
    from ..audio import read_live
    from ..speaker import NO_SPEECH

    if source == "-" and sys.stdin.isatty():
        raise ValueError(
            "Pipe audio in, as from 'ffmpeg -i SOURCE -f wav -' or arecord."
        )
    system = open_model(model, encoder, false_accept_rate)
    recognizer, nobody = (
        recognizer_of(system, "listens"),
        set_strangers(system, closed_set),
    )
    with (
        nullcontext(sys.stdin.buffer)
        if source == "-"
        else Path(source).open("rb") as pipe
    ):
        chunks, rate = read_live(pipe, rate=rate, n_channels=channels)
        stream = recognizer.stream(rate)
        records = (
            change._asdict()
            | {"speech": change.score != NO_SPEECH}
            | ({"speaker": None} if change.speaker == nobody else {})
            for chunk in chunks
            for change in stream.changes(chunk)
        )
        print_records(Format.JSON, ("time", "speaker", "score", "speech"), records)
