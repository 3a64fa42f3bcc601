"""Change a model: `forget`, `rename`, `merge` and `calibrate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from .._text import counted, listed
from ._batch import Batch
from ._info import print_calibration
from ._models import editing, recognizer_of, require_somebody, system_of
from ._options import Jobs, Model, MovedEncoder, SkipBad
from ._output import say

if TYPE_CHECKING:
    from ..speaker import SpeakerSystem


def _holds(model: str, system: "SpeakerSystem") -> str:
    return f"{model} holds {counted(len(system.speakers), 'speaker')}."


def forget(
    model: Model,
    names: Annotated[
        list[str], typer.Argument(metavar="NAME", help="The speakers to remove.")
    ],
    clips: Annotated[
        list[str] | None,
        typer.Option(
            "--clip",
            metavar="CLIP",
            help="Remove only this clip of NAME: its number or its file in 'pbsom info "
            "MODEL NAME'; repeatable.",
        ),
    ] = None,
) -> None:
    """Remove a speaker and all their data, or one of their clips."""
    from ..speaker import SpeakerSystem

    # Another program's notes may tell of the speaker.
    with editing(model, keep_notes=bool(clips)) as file:
        system = SpeakerSystem(file.model)
        labels = list(dict.fromkeys(map(system.label_for, names)))
        if not clips:
            for label in labels:
                system.classifier.forget(label)
        elif len(labels) > 1:
            raise ValueError("--clip goes with one NAME.")
        else:
            # The last goes first, so that the other numbers stay as they were shown.
            numbers = sorted({int(c) for c in clips if c.isdecimal()}, reverse=True)
            for clip in (*numbers, *(c for c in clips if not c.isdecimal())):
                recognizer_of(system, "removes clips").remove_clip(labels[0], clip)
    what = f"{counted(len(set(clips)), 'clip')} of " if clips else ""
    say(f"Forgot {what}{listed(labels)}. {_holds(model, system)}")


def rename(
    model: Model,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The speaker.")],
    new_name: Annotated[
        str, typer.Argument(metavar="NEW_NAME", help="Their new name.")
    ],
) -> None:
    """Give a speaker another name."""
    from ..datasets import clean_name
    from ..speaker import SpeakerSystem

    with editing(model) as file:
        system = SpeakerSystem(file.model)
        old, new = system.label_for(name), clean_name(new_name)
        label = new if isinstance(old, str) else system.labels_for([new])[0]
        system.classifier.rename(old, label)
    say(f"Renamed {listed([old])} to {listed([new])}.")


def merge(
    model: Model,
    what: Annotated[
        str,
        typer.Argument(
            metavar="NAME_OR_MODEL",
            help="The speaker whose name goes or, without INTO, another model file.",
        ),
    ],
    into: Annotated[
        str | None,
        typer.Argument(metavar="INTO", help="The speaker who gets the speech of both."),
    ] = None,
) -> None:
    """Join two speakers, or take in those of another model.

    The other model stays as it is, and equal names are taken for one person.
    """
    from ..persistence import load

    with editing(model) as file:
        system = system_of(file.model)
        require_somebody(system, model)
        recognizer = recognizer_of(system, "merges")
        if into is not None:
            recognizer.merge(system.label_for(what), system.label_for(into))
        elif what in map(str, system.speakers):
            raise ValueError(f"Merge {what!r} into whom? Give the name that stays too.")
        else:
            other = system_of(load(what))
            require_somebody(other, what)
            recognizer.merge_model(recognizer_of(other, "merges"))
    say(f"Merged {what!r} into {into or model!r}. {_holds(model, system)}")


def calibrate(
    model: Model,
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="FOLDER_OR_CSV",
            help="A folder with one folder for each speaker, or a manifest.",
        ),
    ] = None,
    undo: Annotated[
        bool, typer.Option("--undo", "--reset", help="Remove the model's calibration.")
    ] = False,
    encoder: MovedEncoder = None,
    skip_bad: SkipBad = False,
    jobs: Jobs = None,
) -> None:
    """Set a model's thresholds from recordings like those to come.

    Give recordings that are not enrolled, if possible from other days. Speakers whom
    the model does not know count as strangers. The recognizer works without this; em,
    daem and soem need it to reject or verify anybody.
    """
    from ..evaluation import Recordings

    if undo == (source is not None):
        raise ValueError("Give either recordings to calibrate with, or --undo.")
    batch = Batch(jobs)
    with editing(model) as file:
        system = system_of(file.model, encoder, **batch.work)
        require_somebody(system, model)
        if undo:
            system.classifier.reset_calibration()
        else:
            clips, names, _ = Recordings.read(source)
            report = system.calibrate(clips, names, on_error=batch.fail)
            batch.require_all(skip_bad)
    if undo:
        say(f"{model} is no longer calibrated.")
        return
    n_used = report.n_known + report.n_strangers
    say(
        f"Calibrated {model} on {counted(n_used, 'clip')}, {report.n_strangers:,} of "
        "them of strangers."
    )
    if (n_heard := len(clips) - n_used - len(batch.failures)) > 0:
        say(f"Left out {counted(n_heard, 'clip')}, enrolled already or without speech.")
    if report.strangers:
        say(f"Counted as strangers: {listed(report.strangers, 200)}.")
    print_calibration(report)
    say("To go back, run 'pbsom calibrate MODEL --undo'.")
