"""The search of Peng and Huang on a folder: `tune`."""

import math
from collections import Counter
from enum import StrEnum, auto
from typing import Annotated, Any

import typer

from ._batch import Batch
from ._evaluate import FILES_AS_RECORDINGS, folds_of
from ._options import AsCsv, AsJson, Jobs, Seed, SkipBad, Source, System
from ._output import Format, counted, print_records, print_table, say, tell
from ._sources import Ledger, Recordings, editing, fingerprints
from ._speakers import DEFAULT_COMPONENTS, Speakers, new_model

# Of a speaker's frames, a fold may train on few. Larger mixtures would fail to fit.
_FRAMES_PER_COMPONENT = 16
_HEADINGS = {
    "accuracy": "Accuracy",
    "n_selected_features": "Features",
    "n_components": "Components",
    "tol": "Tolerance",
    "max_iter": "Iteration cap",
    "normalize": "Clip mean",
}


class Tunable(StrEnum):
    """The systems that have the paper's settings."""

    EM = auto()
    DAEM = auto()
    SOEM = auto()


def _search(system: System, components: int, seed: int, **settings: Any) -> Any:
    """Return a search whose first candidate is the untuned system."""
    from ..search import SegmentAccuracy, SFLASearchCV, speaker_search_space

    model = new_model(system, components, seed)
    frog = speaker_search_space(model, model[0].n_mfcc, max_components=components)
    return SFLASearchCV(
        model,
        # A microphone adds a constant to the cepstra, which no feature weight undoes.
        {**frog, "mfcc__normalize": [None, "mean"]},
        scoring=SegmentAccuracy(),
        random_state=seed,
        **settings,
    )


def _record(search: Any, settings: str, index: int) -> dict[str, Any]:
    results = search.cv_results_
    accuracy = float(results["mean_test_score"][index])
    found = {k.rpartition("__")[2]: v for k, v in results["params"][index].items()}
    found["accuracy"] = None if math.isnan(accuracy) else accuracy
    return {"settings": settings} | {key: found[key] for key in _HEADINGS}


def _cells(record: dict[str, Any]) -> list[str]:
    accuracy = "failed" if record["accuracy"] is None else f"{record['accuracy']:.1%}"
    numbers = (f"{record[key]:.3g}" for key in list(_HEADINGS)[1:-1])
    mean = "removed" if record["normalize"] else "kept"
    return [record["settings"], accuracy, *numbers, mean]


def tune(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="The model file to write.")
    ],
    source: Source,
    system: Annotated[Tunable, typer.Option(help="What to tune.")] = Tunable.EM,
    components: Annotated[
        int, typer.Option(min=1, metavar="N", help="Most Gaussians a speaker.")
    ] = DEFAULT_COMPONENTS,
    candidates: Annotated[
        int, typer.Option(min=1, metavar="N", help="Settings to try.")
    ] = 50,
    max_time: Annotated[
        float | None,
        typer.Option(min=0, metavar="SECONDS", help="Stop searching after this long."),
    ] = None,
    seed: Seed = 0,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an existing model.")
    ] = False,
    skip_bad: SkipBad = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
) -> None:
    """Search for a mixture system's best settings, and save it.

    Shuffled frog leaping chooses the features, their weights, the number of Gaussians,
    the tolerance, the iteration cap, and whether to remove each clip's mean. Ctrl-C
    saves the best so far.
    """
    from joblib import parallel_config

    form, batch = Format.chosen(as_json, as_csv), Batch(jobs)
    with editing(model, create=True) as file:
        if file.model is not None and not force:
            raise ValueError(
                f"{model!r} exists. Give the name of a new file, or --force to replace "
                "it and all its speakers."
            )
        recordings = Recordings.read(source).without_copies()
        front = Speakers(new_model(System(system)))
        lengths = dict(
            batch.map(
                lambda clip: len(front.features(clip)), recordings.clips, "Reading"
            )
        )
        if not skip_bad:
            batch.require_all()
        n_frames: Counter[str] = Counter()
        for index, length in lengths.items():
            n_frames[recordings.names[index]] += length
        if len(n_frames) < 2:
            raise ValueError("Tuning needs recordings of two or more speakers.")
        recordings = recordings.only(list(lengths))
        folds, caveat = folds_of(recordings)
        affordable = max(min(n_frames.values()) // _FRAMES_PER_COMPONENT, 1)
        search = _search(
            System(system),
            min(components, affordable),
            seed,
            n_iter=candidates,
            max_time=max_time,
            cv=folds.cv,
            n_jobs=batch.n_jobs,
            verbose=int(batch.shows_progress),
        )
        with parallel_config(backend="threading"):
            search.fit(folds.data, folds.target)
        file.model, file.notes = search.best_estimator_, {}
        Ledger(file.notes).add(fingerprints(recordings.clips), recordings.names)

    records = [
        _record(search, "untuned", 0),
        _record(search, "best", search.best_index_),
    ]
    note = say if form is Format.TABLE else tell
    if form is Format.TABLE:
        columns = {"Settings": "<"} | dict.fromkeys(_HEADINGS.values(), ">")
        print_table(columns, map(_cells, records))
        print()
    else:
        print_records(form, ("settings", *_HEADINGS), records)
    note(
        f"Saved the best of {counted(search.n_iter_, 'candidate')} to {model}, with "
        f"{counted(len(n_frames), 'speaker')}. Accuracy is on held-out 0.1 s "
        "segments; they chose the winner, so they flatter it. 'pbsom evaluate MODEL "
        "TEST' tries it on other recordings."
    )
    if caveat or recordings.files_are_groups():
        note(caveat or FILES_AS_RECORDINGS)
