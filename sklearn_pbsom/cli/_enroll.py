"""Add speech to a model: `enroll`."""

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._text import counted
from ._batch import Batch
from ._models import editing, new_models, system_of
from ._options import (
    AsCsv,
    AsJson,
    Components,
    Jobs,
    NewOrMovedEncoder,
    NoFuse,
    Seed,
    SkipBad,
    System,
    Track,
)
from ._output import Format, print_records, print_table, say, tell

if TYPE_CHECKING:
    from ..evaluation import Recordings
    from ..speaker import SpeakerSystem

_MORE_ACCURATE = (
    "Note: For far fewer errors on real recordings, install the extra 'neural' and "
    "enroll into a new file with --encoder campplus."
)


def _labelled(labels: str, recording: str, enrolled: list[Any]) -> "Recordings":
    """Read a label file, without the stretches that `segment` gave to strangers."""
    from ..datasets import load_audacity_labels
    from ..evaluation import Recordings

    marked = Recordings.read(load_audacity_labels(labels, recording))
    kept = marked.only(
        index
        for index, name in enumerate(marked.names)
        if name in enrolled or not re.fullmatch(r"unknown_*([ _]\d+_*)?", name)
    )
    if not kept.clips:
        raise ValueError("Every label is 'unknown'. Name the speakers in the labels.")
    if n_unknown := len(marked.clips) - len(kept.clips):
        tell(f"Warning: Left out {counted(n_unknown, 'label')} saying 'unknown'.")
    return kept


def _recordings(
    sources: list[str],
    name: str | None,
    labels: str | None,
    enrolled: list[Any],
    batch: Batch,
) -> "Recordings":
    from ..datasets import clean_name, find_audio
    from ..evaluation import Recordings

    if labels is not None:
        if name is not None or len(sources) != 1:
            raise ValueError(
                "--labels goes with the one recording that was labelled, and no --name."
            )
        return _labelled(labels, sources[0], enrolled)
    if name is not None:
        if not clean_name(name):
            raise ValueError("The name is empty. Give --name the speaker's name.")
        files = batch.files(sources)
        return Recordings(files, [clean_name(name)] * len(files), files)
    try:
        return Recordings.read(*sources)
    except ValueError:
        for source in sources:
            if Path(source).is_file() and find_audio(source):
                raise ValueError(
                    f"Who speaks in {source!r}? Give --name NAME, or --labels with a "
                    "label file from Audacity."
                ) from None
        raise


def _check_unchanged(
    found: "SpeakerSystem", system: System | None, components: int | None, no_fuse: bool
) -> None:
    size = getattr(getattr(found.classifier, "mixture", None), "n_components", None)
    refuses = no_fuse and getattr(found.classifier, "fuse", True)
    if refuses or system not in (None, found.name) or components not in (None, size):
        kind = found.name + (f" with {size} components" if size else "")
        raise ValueError(
            f"The model exists, and its system is {kind}. Leave out --system, "
            "--components and --no-fuse to add to it, or give the name of a new file."
        )


def add_speech(
    system: "SpeakerSystem",
    clips: list[Any],
    names: list[Any],
    on_error: Any,
    force: bool = False,
) -> dict[Any, int]:
    """Enroll, but refuse another voice under a known name unless `force` is given."""
    from ..speaker import OtherVoiceWarning

    if not force:
        warnings.simplefilter("error", OtherVoiceWarning)
    try:
        return system.enroll(clips, names, on_error=on_error) if clips else {}
    except OtherVoiceWarning as refusal:
        raise ValueError(
            f"{refusal} Nothing was saved; 'pbsom enroll --force' overrules this."
        ) from None


def enroll(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="The model file to make or add to.")
    ],
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE",
            help="Folders with one folder for each speaker, or CSV manifests. With "
            "--name or --labels, recordings.",
        ),
    ],
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The speaker of all recordings."),
    ] = None,
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Audacity labels that name stretches of the recording."
        ),
    ] = None,
    encoder: NewOrMovedEncoder = None,
    no_fuse: NoFuse = False,
    system: Annotated[
        System | None, typer.Option(help="The system of a new model (recognizer).")
    ] = None,
    components: Components = None,
    seed: Seed = 0,
    track: Track = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Enroll a clip that sounds like another voice."),
    ] = False,
    skip_bad: SkipBad = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
) -> None:
    """Add speakers, or more of their speech, to a model.

    Recordings that are enrolled already are left out. If anything fails, the model
    stays as it was.
    """
    form, batch = Format.chosen(as_json, as_csv), Batch(jobs, track=track)
    with editing(model, create=True) as file:
        if is_new := file.model is None:
            kind = system or System.RECOGNIZER
            file.model = new_models([kind], components, seed, encoder, no_fuse)[kind]
        found = system_of(file.model, encoder, **batch.work)
        _check_unchanged(found, system, components, no_fuse)
        before = found.speakers
        clips, names, _ = _recordings(sources, name, labels, before, batch)
        n_failed = len(batch.failures)
        added = add_speech(found, [*map(batch.audio, clips)], names, batch.fail, force)
        batch.require_all(skip_bad)
        n_heard = len(clips) - (len(batch.failures) - n_failed) - sum(added.values())
        if not added and n_heard <= 0:
            raise ValueError("None of the recordings can be used.")

    if n_heard > 0:
        tell(f"Left out {counted(n_heard, 'clip')} enrolled already.")
    if is_new and getattr(found.classifier, "encoder", None) == "classical":
        tell(_MORE_ACCURATE)
    seconds, known = found.seconds(), set(before)
    records = [
        {"speaker": who, "new": who not in known, "clips": n, "seconds": seconds[who]}
        for who, n in added.items()
    ]
    if form is not Format.TABLE:
        print_records(form, ("speaker", "new", "clips", "seconds"), records)
        return
    if records:
        print_table(
            {"Speaker": "<", "Clips added": ">", "Speech in all": ">", "": "<"},
            (
                (r["speaker"], r["clips"], f"{r['seconds']:.1f} s", "new" * r["new"])
                for r in records
            ),
        )
    say(f"{model} holds {counted(len(seconds), 'speaker')}.")
