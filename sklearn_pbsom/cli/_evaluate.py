"""Measure systems on labelled recordings: `evaluate`."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from ._batch import Batch
from ._options import AsCsv, AsJson, Components, Jobs, Seed, System
from ._output import Format, counted, listed, print_records, say, tell
from ._sources import Ledger, Recordings, files_of, fingerprints
from ._speakers import Speakers, check_components, new_model
from ._trials import Split, Trials, print_figures, run_trials

FILES_AS_RECORDINGS = (
    "Each file counts as a recording. If a speaker's files come from one sitting, the "
    "figures are optimistic: put each sitting in a folder."
)


def folds_of(recordings: Recordings) -> tuple[Any, str | None]:
    """Return `speaker_folds`, and why their score is optimistic, if it is."""
    from ..datasets import speaker_folds

    folds = speaker_folds(*recordings)
    if not folds.single_recording:
        return folds, None
    return folds, (
        "The figures are optimistic: it is impossible to split by recording for "
        f"{listed(folds.single_recording, 3)}, with one recording each, so they are "
        "tested on other parts of it. Add recordings from another day."
    )


class _Plan(NamedTuple):
    """The splits, their description, and why they are optimistic, if they are."""

    splits: list[Split]
    description: str
    caveat: str | None = None


def _require_two(names: Iterable[str]) -> None:
    if len(set(names)) < 2:
        raise ValueError(
            "There is nobody to confuse with fewer than two speakers. Give recordings "
            "of two or more."
        )


def _cross_validation(recordings: Recordings, batch: Batch) -> _Plan:
    # Bad clips go before the deal, so that every fold trains on every speaker.
    check = Speakers(new_model(System.RECOGNIZER)).checked
    usable = [index for index, _ in batch.map(check, recordings.clips, "Reading")]
    recordings = recordings.only(usable)
    _require_two(recordings.names)
    folds, caveat = folds_of(recordings)
    parts = Recordings(folds.data, folds.target.tolist(), folds.target.tolist())
    description = (
        f"{counted(len(set(recordings.names)), 'speaker')}, in {len(folds.cv)} folds "
        f"that hold out {'parts of' if caveat else 'whole'} recordings."
    )
    if not caveat and recordings.files_are_groups():
        description += f" {FILES_AS_RECORDINGS}"
    splits: list[Split] = [
        (parts.only(fit), parts.only(test)) for fit, test in folds.cv
    ]
    return _Plan(splits, description, caveat)


def _check_names(enrolled: Sequence[str], tested: Sequence[str]) -> None:
    _require_two([*enrolled, *tested])
    if set(enrolled).isdisjoint(tested):
        raise ValueError(
            f"None of the test speakers ({listed(sorted(set(tested)), 3)}) is enrolled "
            f"({listed(sorted(set(enrolled)), 3)}). Give them the same names in both."
        )


def _overlap(heard: Iterable[str | None], tested: Recordings) -> str | None:
    files, tests = set(files_of(heard)), fingerprints(tested.clips)
    n_shared = sum(file in files for file in files_of(tests))
    caveat = (
        f"The figures are optimistic: {n_shared:,} of the {len(tests):,} test clips "
        "come from files that are enrolled. Test on other recordings."
    )
    return caveat if n_shared else None


def _held_out(enrolled: Recordings, tested: Recordings) -> _Plan:
    _check_names(enrolled.names, tested.names)
    heard = fingerprints(enrolled.clips)
    description = (
        f"{counted(len(set(enrolled.names)), 'speaker')} enrolled from "
        f"{counted(len(heard), 'clip')}, and {counted(len(tested.clips), 'test clip')}."
    )
    return _Plan([(enrolled, tested)], description, _overlap(heard, tested))


def _ready_made(speakers: Speakers, tested: Recordings) -> _Plan:
    _check_names([str(label) for label in speakers.labels], tested.names)
    description = (
        f"{counted(len(speakers.labels), 'speaker')} in {speakers.path}, and "
        f"{counted(len(tested.clips), 'test clip')}."
    )
    caveat = _overlap(Ledger(speakers.notes).heard(), tested)
    return _Plan([(None, tested)], description, caveat)


def _write_plots(results: Sequence[Trials], folder: Path) -> list[Path]:
    from matplotlib.figure import Figure

    from ..plot import DetDisplay, ScoreDisplay

    figures = {"det": Figure((5.5, 5.2), layout="constrained")}
    curves = figures["det"].add_subplot()
    for one in results:
        trials = {"labels": one.labels, "name": one.system}
        DetDisplay.from_predictions(one.truth, one.scores, ax=curves, **trials)
        figure = figures[f"scores-{one.system}"] = Figure(layout="constrained")
        ax = figure.add_subplot()
        ScoreDisplay.from_predictions(one.truth, one.scores, ax=ax, **trials)
    paths = [folder / f"{name}.png" for name in figures]
    for path, figure in zip(paths, figures.values(), strict=True):
        figure.savefig(path, dpi=150)
    return paths


def _print_open_set(figures: dict[str, Any]) -> None:
    system, n_strangers = figures["system"], figures["strangers"]
    if figures["rejected"] is not None:
        named = f", and names {figures['strangers_named']} of {n_strangers} strangers'"
        say(
            f"Free to say 'nobody', {system} rejects {figures['rejected']} of "
            f"{figures['tests']} clips of enrolled speakers{named * bool(n_strangers)}."
        )
    elif n_strangers:
        say(
            f"For {system}, which cannot reject without calibration, the "
            f"{counted(n_strangers, 'clip')} of strangers count only in the EER."
        )


def evaluate(
    enroll: Annotated[
        str,
        typer.Argument(
            metavar="ENROLL",
            help="A folder with one folder for each speaker, a manifest, or a model "
            "whose name ends in .pbsom.",
        ),
    ],
    test: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TEST",
            help="Folders or manifests. Speakers not in ENROLL are strangers.",
        ),
    ] = None,
    systems: Annotated[
        list[System] | None,
        typer.Option("--system", help="What to test (recognizer); may be repeated."),
    ] = None,
    components: Components = None,
    seed: Seed = 0,
    plots: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write DET curves and scores there."),
    ] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
) -> None:
    """Count a system's errors on labelled recordings.

    Without TEST, the recordings of ENROLL are held out in turn.
    """
    form, batch = Format.chosen(as_json, as_csv), Batch(jobs)
    if plots and not find_spec("matplotlib"):
        raise ImportError("--plots needs matplotlib: pip install 'sklearn_pbsom[plot]'")
    if enroll.lower().endswith(".pbsom"):
        if systems or components or not test:
            raise ValueError("A saved model needs TEST, and takes no --system.")
        models = [Speakers.open(enroll)]
        plan = _ready_made(models[0], Recordings.read(*test))
    else:
        systems = list(dict.fromkeys(systems or [System.RECOGNIZER]))
        check_components(systems, components)
        models = [Speakers(new_model(one, components, seed)) for one in systems]
        enrolled = Recordings.read(enroll)
        if test:
            plan = _held_out(enrolled, Recordings.read(*test))
        else:
            plan = _cross_validation(enrolled.without_copies(), batch)
    splits, description, caveat = plan
    if plots:
        plots.mkdir(parents=True, exist_ok=True)

    results = [run_trials(model, splits, batch) for model in models]
    figures = [
        one.figures() | {"optimistic": bool(caveat), "unusable": len(batch.failures)}
        for one in results
    ]
    note = say if form is Format.TABLE else tell
    note(description)
    if form is Format.TABLE:
        print()
        print_figures(figures)
        print()
        for one in figures:
            _print_open_set(one)
    else:
        print_records(form, list(figures[0]), figures)
    if batch.failures:
        note(f"Left out {counted(len(batch.failures), 'unusable recording')}.")
    if caveat:
        note(caveat)
    if plots:
        note(f"Wrote {', '.join(map(str, _write_plots(results, plots)))}.")
    batch.finish()
