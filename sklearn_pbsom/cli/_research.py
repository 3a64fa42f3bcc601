"""Work without a model: `compare`, `embed` and `score`."""

from math import isnan
from pathlib import Path
from typing import Annotated, Any

import typer

from .._text import counted, escaped
from ._batch import Batch
from ._options import (
    AsCsv,
    AsJson,
    FalseAcceptRate,
    Files,
    Force,
    Jobs,
    NewEncoder,
    NoFuse,
    Track,
    check_rate,
)
from ._output import Format, print_records, say, show_data, tell


def compare(
    first: Annotated[
        str, typer.Argument(metavar="A", help="A recording of one voice.")
    ],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    encoder: NewEncoder = "classical",
    no_fuse: NoFuse = False,
    false_accept_rate: FalseAcceptRate = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Tell whether two recordings are of one person."""
    from ..evaluation import compare_recordings

    form, rate = Format.chosen(as_json, as_csv), false_accept_rate or 0.05
    match = compare_recordings(
        first, second, encoder=encoder, fuse=not no_fuse, false_accept_rate=rate
    )
    if form is Format.TABLE:
        say(
            f"{'The same person' if match.same else 'Different people'}: the score is "
            f"{match.score:.2f}, and about {100 * rate:g}% of strangers reach "
            f"{match.threshold:.2f}."
        )
    else:
        record = {"first": first, "second": second} | match._asdict()
        print_records(form, list(record), [record])


def embed(
    files: Files,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write .npz, or Kaldi text as .txt or .ark, in place of printing.",
        ),
    ] = None,
    encoder: NewEncoder = "classical",
    track: Track = None,
    force: Force = False,
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """Print or write the voice vector of each recording.

    Vectors have unit length, and their cosines compare voices. They are printed as
    Kaldi text.
    """
    from ..evaluation import embed_recordings, kaldi_lines, write_vectors

    batch = Batch(jobs, streaming=not output, track=track)
    batch.check_output(output, force)
    if output and as_json:
        raise ValueError("Give only one of --output and --json.")
    files = list(dict.fromkeys(batch.files(files)))
    audio = [batch.audio(file) for file in files]
    found = embed_recordings(audio, encoder=encoder, on_error=batch.fail, **batch.work)
    vectors = batch.answered(files, found)
    if output:
        n_written = write_vectors(vectors, output)
        tell(f"Wrote {counted(n_written, 'vector')} to {str(output)!r}.")
    elif as_json:
        records = ({"file": file, "vector": row.tolist()} for file, row in vectors)
        print_records(Format.JSON, ("file", "vector"), records)
    else:
        for line in kaldi_lines(vectors):
            show_data(line)
    batch.finish()


def score(
    trials: Annotated[
        str, typer.Argument(metavar="TRIALS", help="A VoxCeleb or Kaldi trial list.")
    ],
    audio: Annotated[
        str | None,
        typer.Option(
            "--audio",
            "--root",
            "--wav-scp",
            metavar="PATH",
            help="The recordings' folder, or a wav.scp; by default beside TRIALS.",
        ),
    ] = None,
    encoder: NewEncoder = "classical",
    p_target: Annotated[
        float,
        typer.Option(metavar="SHARE", callback=check_rate, help="The prior of minDCF."),
    ] = 0.01,
    summary: Annotated[
        bool, typer.Option("--summary", help="Print only the EER and the minDCF.")
    ] = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
) -> None:
    """Score a trial list by cosines, with the EER and the minDCF.

    It prints 'ENROLL TEST SCORE' lines, as Kaldi does, and then the figures.
    """
    from ..evaluation import load_trials, score_trials

    form, batch = Format.chosen(as_json, as_csv), Batch(jobs)
    listing = load_trials(trials, audio)
    result = score_trials(listing, encoder=encoder, on_error=batch.fail, **batch.work)
    targets: list[Any] = listing.targets or [None] * len(listing.pairs)
    rows = zip(listing.pairs, result.scores.tolist(), targets, strict=True)
    scored = (
        (*pair, value, target) for pair, value, target in rows if not isnan(value)
    )
    figures, fields = result.figures(p_target), ("enroll", "test", "score", "target")
    if form is not Format.TABLE and summary:
        print_records(form, list(figures), [figures])
    elif form is not Format.TABLE:
        print_records(
            form, fields, (dict(zip(fields, row, strict=True)) for row in scored)
        )
    elif not summary:
        show_data("".join(escaped(f"{a} {b} {x:.6f}") + "\n" for a, b, x, _ in scored))
    line = f"# {counted(figures['trials'], 'trial')}"
    if figures["unscored"]:
        line += f", without {figures['unscored']:,} of unusable recordings"
    if figures["eer"] is not None:
        line += f": EER {figures['eer']:.2%}, minDCF {figures['min_dcf']:.4f}"
        line += f" at a target prior of {p_target:g}"
    form.note(line)
    batch.finish(answered=bool(figures["trials"]))
