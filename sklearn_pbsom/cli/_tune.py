"""The search of Peng and Huang on a folder: `tune`."""

from enum import StrEnum, auto
from typing import Annotated, Any

import typer

from .._text import counted, listed
from ._batch import Batch
from ._models import editing
from ._options import DEFAULT_COMPONENTS, AsCsv, AsJson, Jobs, Seed, SkipBad, Source
from ._output import Format, print_records, print_table, show, tell

_ROWS = {
    "accuracy": "Accuracy",
    "accuracy_low": "  95% interval, from",
    "accuracy_high": "  95% interval, to",
    "recorded_accuracy": "  as recorded only",
    "n_selected_features": "Features",
    "n_components": "Components",
    "tol": "Tolerance",
    "max_iter": "Iteration cap",
    "normalize": "Normalization",
    "n_mfcc": "Cepstra",
    "deltas": "Deltas",
    "relevance": "Relevance",
    "compensation": "Compensation",
    "variance_floor": "Variance floor",
    "weighted": "Feature weights",
}


class Tunable(StrEnum):
    """The systems that have the paper's settings."""

    EM = auto()
    DAEM = auto()
    SOEM = auto()


def _record(name: str, outcome: Any) -> dict[str, Any]:
    errors = outcome.error_rate
    found = outcome.settings | {
        "accuracy": 1 - errors.estimate,
        "accuracy_low": 1 - errors.high,
        "accuracy_high": 1 - errors.low,
        "recorded_accuracy": 1 - outcome.recorded_error_rate.estimate,
        "weighted": outcome.settings["feature_weights"] is not None,
    }
    return {"settings": name} | {key: found[key] for key in _ROWS}


def _cell(key: str, value: Any) -> str:
    if key == "weighted":
        return "tuned" if value else "equal"
    if key == "normalize":
        return str(value or "none")
    return f"{value:.1%}" if "accuracy" in key else f"{value:.4g}"


def _notes(tuning: Any, model: str, n_speakers: int) -> list[str]:
    tried = counted(tuning.n_candidates, "candidate")
    notes = [
        (
            f"Saved the best of {tried}"
            if tuning.changed
            else f"None of {tried} was clearly better, so the untuned system is saved"
        )
        + f" to {model}, with {counted(n_speakers, 'speaker')}. Accuracy is on "
        f"{counted(tuning.n_reserved, 'held-out segment')} that had no say in the "
        "choice."
    ]
    if tuning.simulated_speakers:
        notes.append(
            f"No second sitting is known for {listed(tuning.simulated_speakers, 3)}, "
            "so half of their segments went through simulated rooms and microphones. "
            "Those are harder than most real ones, and the segments as recorded are "
            "easier. To test on real ones, put each sitting in a folder."
        )
    return notes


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
    clip_seconds: Annotated[
        float,
        typer.Option(min=0.1, metavar="SECONDS", help="Length of the clips to come."),
    ] = 8.0,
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

    Shuffled frog leaping chooses the cepstra and their weights, the number of
    Gaussians, how they are trained or adapted, and how much to allow for other
    microphones. Ctrl-C saves the best so far.
    """
    from ..evaluation import Recordings, tune_identifier
    from ..speaker import make_system

    form, batch = Format.chosen(as_json, as_csv), Batch(jobs)
    with editing(model, create=True) as file:
        if file.model is not None and not force:
            raise ValueError(
                f"{model!r} exists. Give the name of a new file, or --force to replace "
                "it and all its speakers."
            )
        given = Recordings.read(source)
        distinct = given.without_copies()
        if n_copies := len(given.clips) - len(distinct.clips):
            tell(f"Left out {counted(n_copies, 'duplicate clip')}.")
        recordings = distinct.usable(batch.fail, **batch.work)
        batch.require_all(skip_bad)
        tuning = tune_identifier(
            make_system(system.value, n_components=components, random_state=seed),
            *recordings,
            clip_seconds=clip_seconds,
            n_candidates=candidates,
            max_time=max_time,
            n_jobs=batch.n_jobs,
            random_state=seed,
            verbose=batch.shows_progress,
        )
        file.model, file.notes = tuning.model, {}

    records = [_record("untuned", tuning.untuned), _record("best", tuning.tuned)]
    if form is Format.TABLE:
        rows = ([_ROWS[k], *(_cell(k, one[k]) for one in records)] for k in _ROWS)
        print_table({"Settings": "<", "untuned": ">", "best": ">"}, rows)
        show()
    else:
        print_records(form, ("settings", *_ROWS), records)
    for note in _notes(tuning, model, len(set(recordings.names))):
        form.note(note)
