"""Work through many recordings: `group` and `find`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from .._text import counted, listed
from ._batch import Batch
from ._models import open_model, recognizer_of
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
    Track,
)
from ._output import Format, clock, print_records, print_table, tell


def group(
    files: Files,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write the manifest there."
        ),
    ] = None,
    n_speakers: NumberOfSpeakers = None,
    encoder: NewEncoder = "classical",
    force: Force = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
) -> None:
    """Sort clips by voice, into a manifest that 'enroll' reads.

    Each clip has one voice. Without --output the manifest is printed.
    """
    from ..datasets import write_manifest
    from ..diarization import SpeakerGrouper

    form, batch = Format.chosen(as_json, as_csv), Batch(jobs)
    batch.check_output(output, force)
    if not (files := list(dict.fromkeys(batch.files(files)))):
        batch.finish()
    grouper = SpeakerGrouper(n_speakers, encoder=encoder, **batch.work)
    labels = grouper.fit(files, on_error=batch.fail).labels_.tolist()
    width = len(str(max(labels) + 1))  # So that the names sort as the numbers do.
    names = {
        files[i]: f"speaker {labels[i] + 1:0{width}}"
        for i in sorted(range(len(files)), key=labels.__getitem__)
        if labels[i] >= 0
    }
    if not names:
        raise ValueError("None of the recordings holds speech.")
    sizes = Counter(names.values())
    if output:
        write_manifest(output, names, names.values())
    if form is Format.JSON:
        records = ({"file": file, "speaker": names.get(file)} for file in files)
        print_records(form, ("file", "speaker"), records)
    elif output and form is Format.TABLE:
        print_table({"Speaker": "<", "Clips": ">"}, sizes.items())
    else:  # Whole paths hold wherever the manifest is saved.
        rows = (
            {"path": str(Path(f).absolute()), "speaker": n} for f, n in names.items()
        )
        print_records(Format.CSV, ("path", "speaker"), rows)
    written = f" Wrote {str(output)!r}." if output else ""
    found = f"{counted(len(sizes), 'voice')} in {counted(len(names), 'clip')}"
    tell(f"Found {found}.{written}")
    batch.finish(answered=True)


def find(
    model: Model,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The speaker to find.")],
    files: Files,
    false_accept_rate: FalseAcceptRate = None,
    encoder: MovedEncoder = None,
    track: Track = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
) -> None:
    """List the files and times in which somebody speaks."""
    form = Format.chosen(as_json, as_csv)
    system = open_model(model, encoder, false_accept_rate)
    recognizer, label = recognizer_of(system, "finds people"), system.label_for(name)
    batch = Batch(jobs, streaming=form is not Format.TABLE, track=track)
    with system.running():
        found = batch.map(lambda x: recognizer.find(label, [x]), batch.files(files))
        findings = ((file, one) for file, own in found for one in own)
        if form is not Format.TABLE:
            records = ({"file": file} | one._asdict() for file, one in findings)
            print_records(form, ("file", "start", "end", "score"), records)
        elif rows := [
            (f, clock(x.start), clock(x.end), f"{x.score:.2f}") for f, x in findings
        ]:
            print_table({"File": "<", "Start": ">", "End": ">", "Score": ">"}, rows)
        elif batch.any_answered:
            tell(f"{listed([label])} does not speak in these recordings.")
    batch.finish()
