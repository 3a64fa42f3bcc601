"""Change a model: `enroll`, `forget` and `calibrate`."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from ._batch import Batch
from ._info import seconds_of_speech
from ._options import (
    AsCsv,
    AsJson,
    Components,
    Jobs,
    Model,
    Seed,
    SkipBad,
    Source,
    System,
)
from ._output import Format, counted, listed, print_records, print_table, say, tell
from ._sources import Ledger, Recordings, editing, fingerprints
from ._speakers import Speakers, check_components, new_model


def _without_strangers(marked: Any, speakers: Speakers) -> Recordings:
    """Leave out the stretches that `pbsom segment` labelled as nobody's."""
    names, enrolled = marked.target.tolist(), set(speakers.labels)
    nobody = [bool(re.fullmatch("unknown_*", n)) and n not in enrolled for n in names]
    if all(nobody):
        raise ValueError("Every label is 'unknown'. Name the speakers in the labels.")
    if any(nobody):
        tell(f"Warning: Left out {counted(sum(nobody), 'label')} saying 'unknown'.")
    kept = [index for index, stranger in enumerate(nobody) if not stranger]
    return Recordings(*([each[i] for i in kept] for each in Recordings.of(marked)))


def _recordings(
    sources: list[str],
    name: str | None,
    labels: str | None,
    speakers: Speakers,
    batch: Batch,
) -> Recordings:
    from ..datasets import clean_name, find_audio, load_audacity_labels

    if labels is not None:
        if name is not None or len(sources) != 1:
            raise ValueError(
                "--labels goes with the one recording that was labelled, and no --name."
            )
        return _without_strangers(load_audacity_labels(labels, sources[0]), speakers)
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


def _labels(speakers: Speakers, names: list[str]) -> list[Any]:
    """Return the label to enroll each name under, of the type that the model has."""
    example = next(iter(speakers.labels), speakers.classifier.unknown_label)
    numbered = example is not None and not isinstance(example, str)
    labels = speakers.labels_for(names)
    for index, name in enumerate(names):
        if labels[index] is None:
            if numbered and not re.fullmatch(r"-?[0-9]{1,18}", name):
                raise ValueError(
                    f"The speakers in {speakers.path!r} are numbers, such as "
                    f"{example!r}, so {name!r} cannot join them. Give a number."
                )
            labels[index] = int(name) if numbered else name
    known = {str(label).casefold(): label for label in speakers.labels}
    for label in dict.fromkeys(labels):
        other = known.setdefault(str(label).casefold(), label)
        if other != label and label not in speakers.labels:
            tell(f"Warning: {label!r} and {other!r} count as two speakers.")
    return labels


def _check_system(
    speakers: Speakers, system: System | None, components: int | None
) -> None:
    mixture = getattr(speakers.classifier, "mixture", None)
    size = getattr(mixture, "n_components", None)
    if system not in (None, speakers.system) or components not in (None, size):
        found = speakers.system + (f" with {size} components" if size else "")
        raise ValueError(
            f"{speakers.path!r} exists, and its system is {found}. Leave out --system "
            "and --components to add to it, or give the name of a new file."
        )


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
    system: Annotated[
        System | None, typer.Option(help="The system of a new model (recognizer).")
    ] = None,
    components: Components = None,
    seed: Seed = 0,
    skip_bad: SkipBad = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
) -> None:
    """Add speakers, or more of their speech, to a model.

    Recordings that are enrolled already are left out. If anything fails, the model
    stays as it was.
    """
    form, batch = Format.chosen(as_json, as_csv), Batch(jobs)
    with editing(model, create=True) as file:
        if file.model is None:
            check_components([system or System.RECOGNIZER], components)
            file.model = new_model(system or System.RECOGNIZER, components, seed)
        speakers, ledger = Speakers(file.model, model), Ledger(file.notes)
        speakers.require_audio()
        _check_system(speakers, system, components)
        clips, names, _ = _recordings(sources, name, labels, speakers, batch)
        owners, before = _labels(speakers, names), set(speakers.labels)
        prints = fingerprints(clips)
        new = ledger.unheard(prints, owners)
        if new or batch.failures:
            chosen = [clips[i] for i in new], [owners[i] for i in new]
            new = [new[i] for i in speakers.learn("enroll", *chosen, batch, skip_bad)]
            ledger.add([prints[i] for i in new], [owners[i] for i in new])

    seconds, n_clips = seconds_of_speech(speakers), Counter(owners[i] for i in new)
    records = [
        {"speaker": who, "new": who not in before, "clips": n, "seconds": seconds[who]}
        for who, n in sorted(n_clips.items())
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


def forget(
    model: Model,
    names: Annotated[
        list[str], typer.Argument(metavar="NAME", help="The speakers to remove.")
    ],
) -> None:
    """Remove a speaker and all their data from a model."""
    with editing(model) as file:
        speakers = Speakers(file.model, model)
        labels = list(dict.fromkeys(map(speakers.label_for, names)))
        for label in labels:
            speakers.classifier.forget(label)
            Ledger(file.notes).forget(label)
    left = counted(len(speakers.labels), "speaker")
    say(f"Forgot {listed(labels)}. {model} holds {left}.")


def calibrate(
    model: Model, source: Source, skip_bad: SkipBad = False, jobs: Jobs = None
) -> None:
    """Set a model's thresholds from recordings like those to come.

    Give recordings that are not enrolled, if possible from other days. Speakers whom
    the model does not know count as strangers. The recognizer works without this; em,
    daem and soem need it to reject or verify anybody.
    """
    with editing(model) as file:
        speakers = Speakers(file.model, model)
        speakers.require_audio()
        speakers.require_somebody()
        clips, names, _ = Recordings.read(source)
        stranger = speakers.stranger_label
        owners = [stranger if x is None else x for x in speakers.labels_for(names)]
        new = Ledger(file.notes).unheard(fingerprints(clips), owners)
        if not new:
            raise ValueError(
                f"All of {source!r} is enrolled. Calibrate with other recordings."
            )
        chosen = [clips[i] for i in new], [owners[i] for i in new]
        used = speakers.learn("calibrate", *chosen, Batch(jobs), skip_bad)
    n_strangers = sum(chosen[1][i] == stranger for i in used)
    say(
        f"Calibrated {model} on {counted(len(used), 'clip')}, {n_strangers:,} of them "
        "of strangers."
    )
