"""Arguments and options that several commands share."""

from enum import StrEnum, auto
from typing import Annotated

import typer


class System(StrEnum):
    """Our recognizer, or one mixture a speaker, trained in one of the papers' ways."""

    RECOGNIZER = auto()
    EM = auto()
    DAEM = auto()
    SOEM = auto()


def check_rate(rate: float | None) -> float | None:
    """Refuse a share that is given in percent."""
    if rate is not None and not 0 < rate < 1:
        raise typer.BadParameter(f"{rate:g} is not between 0 and 1. For 5%, give 0.05.")
    return rate


DEFAULT_COMPONENTS = 128
_ENCODERS = "classical, campplus (more accurate; downloaded once) or an ONNX file"

# Paths stay strings, so that results name a file as it was typed.
Model = Annotated[str, typer.Argument(metavar="MODEL", help="The model file.")]
Files = Annotated[
    list[str],
    typer.Argument(metavar="FILE", help="Recordings, or folders of them."),
]
Source = Annotated[
    str,
    typer.Argument(
        metavar="FOLDER_OR_CSV",
        help="A folder with one folder for each speaker, or a manifest.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", min=1, metavar="N", help="Threads; by default one a core."
    ),
]
Components = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="Gaussians a speaker in em, daem and soem (128)."
    ),
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seed of the training.")
]
SkipBad = Annotated[
    bool, typer.Option("--skip-bad", help="Go on without recordings that are unusable.")
]
FalseAcceptRate = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE",
        callback=check_rate,
        help="The share of strangers to let through; by default the model's (0.05).",
    ),
]
NewEncoder = Annotated[
    str, typer.Option("--encoder", metavar="NAME", help=f"One of {_ENCODERS}.")
]
MovedEncoder = Annotated[
    str | None,
    typer.Option(
        "--encoder", metavar="PATH", help="Where the model's network is, if it moved."
    ),
]
NewOrMovedEncoder = Annotated[
    str | None,
    typer.Option(
        "--encoder",
        metavar="NAME",
        help=f"For a new recognizer, {_ENCODERS}. For a saved one, where its network "
        "is now.",
    ),
]
NoFuse = Annotated[
    bool,
    typer.Option("--no-fuse", help="Use a network without the classical encoder."),
]
Track = Annotated[
    int | None,
    typer.Option(
        min=0, metavar="N", help="Hear only this sound track; the first is 0."
    ),
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace output files that exist.")
]
NumberOfSpeakers = Annotated[
    int | None,
    typer.Option(
        "--speakers",
        "--n-speakers",
        "-n",
        min=1,
        metavar="N",
        help="How many people speak, if known.",
    ),
]
