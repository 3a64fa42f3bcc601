"""Measure systems on labelled recordings: `evaluate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._text import counted
from ._batch import Batch
from ._experiments import has_references, print_comparison, print_diarization_errors
from ._models import new_models, open_model
from ._options import AsCsv, AsJson, Jobs, NewOrMovedEncoder, NoFuse, Seed, System
from ._output import Format, cell, print_records, print_table, say, show, tell

if TYPE_CHECKING:
    from ..evaluation import Evaluation


def print_figures(records: Sequence[dict[str, Any]]) -> None:
    """Print one row for each of `Evaluation.records`."""
    headings = "Errors", "Error rate", "95% interval", "Verification EER", "Time"
    show()
    print_table(
        {"System": "<"} | dict.fromkeys(headings, ">"),
        (
            (
                one["system"],
                f"{one['errors']} of {one['tests']}",
                f"{one['error_rate']:.1%}",
                f"{one['error_rate_low']:.1%} to {one['error_rate_high']:.1%}",
                cell(one["eer"], ".1%"),
                f"{one['seconds']:.1f} s",
            )
            for one in records
        ),
    )
    show()


def _print_open_set(figures: dict[str, Any]) -> None:
    system, n_strangers = figures["system"], figures["strangers"]
    if figures["rejected"] is not None:
        named = f" It names {figures['strangers_named']} of {n_strangers} strangers'."
        say(
            f"Free to say 'nobody', {system} rejects {figures['rejected']} of "
            f"{figures['tests']} clips of enrolled speakers, and gives "
            f"{figures['misnamed']} another's name.{named * bool(n_strangers)}"
        )
    elif n_strangers:
        say(
            f"For {system}, which cannot reject without calibration, the "
            f"{counted(n_strangers, 'clip')} of strangers count only in the EER."
        )


def _plot_paths(folder: Path | None, names: Sequence[str]) -> list[Path]:
    """Return the pictures to write, or refuse them before the long work."""
    if folder is None:
        return []
    from ..plot import check_figure_path

    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}.png" for name in names]
    for path in paths:
        check_figure_path(path)
    return paths


def _write_plots(evaluation: "Evaluation", paths: list[Path]) -> None:
    from matplotlib.figure import Figure

    from ..plot import DetDisplay, ScoreDisplay, save_figure

    det = Figure((5.5, 5.2), layout="constrained")
    curves = det.add_subplot()
    for one, path in zip(evaluation.results, paths[1:], strict=True):
        figure = Figure(layout="constrained")
        for display, ax in ((DetDisplay, curves), (ScoreDisplay, figure.add_subplot())):
            display.from_predictions(
                one.truth, one.scores, labels=one.labels, name=one.system, ax=ax
            )
        save_figure(figure, path)
    save_figure(det, paths[0])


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
    encoder: NewOrMovedEncoder = None,
    no_fuse: NoFuse = False,
    components: Annotated[
        list[int] | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Gaussians a speaker in em, daem and soem (128). With --papers, "
            "repeatable (8 to 128).",
        ),
    ] = None,
    seed: Seed = 0,
    plots: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write DET curves and scores there."),
    ] = None,
    papers: Annotated[
        bool,
        typer.Option("--papers", help="Compare EM, DAEM and SOEM over several sizes."),
    ] = False,
    enroll_seconds: Annotated[
        list[float] | None,
        typer.Option(
            metavar="SECONDS", help="With --papers, enroll only so much; repeatable."
        ),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="With --papers, runs (3).")
    ] = None,
    references: Annotated[
        list[str] | None,
        typer.Option(
            "--rttm", metavar="PATH", help="RTTM references, or their folder."
        ),
    ] = None,
    collar: Annotated[
        float,
        typer.Option(
            min=0, metavar="SECONDS", help="With RTTM, unscored each side of a change."
        ),
    ] = 0.25,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    jobs: Jobs = None,
) -> None:
    """Count a system's errors on labelled recordings.

    Without TEST, the recordings of ENROLL are held out in turn. Given recordings with
    RTTM references, it measures 'diarize', or 'segment' if ENROLL is a model.
    """
    form, batch = Format.chosen(as_json, as_csv), Batch(jobs)
    test, components = test or [], components or []
    saved = enroll if enroll.lower().endswith(".pbsom") else None
    if not papers and (enroll_seconds or seeds or components[1:]):
        raise ValueError("--enroll-seconds, --seeds and several sizes need --papers.")
    if saved and (
        systems or components or no_fuse or papers or not (test or references)
    ):
        raise ValueError("A saved model needs TEST, and takes no --system.")
    if references or any(map(has_references, [enroll, *test])):
        if systems or components or no_fuse or papers or plots:
            raise ValueError("With RTTM references, give only --encoder and --collar.")
        sources = [*([] if saved else [enroll]), *test, *(references or [])]
        print_diarization_errors(saved, sources, encoder, collar, form, batch)
    elif papers:
        if systems or encoder or no_fuse:
            raise ValueError("--papers has its own systems, and takes no --encoder.")
        path = next(iter(_plot_paths(plots, ["comparison"])), None)
        sizes = {"n_components": components, "enroll_seconds": enroll_seconds}
        runs = {"n_seeds": seeds, "random_state": seed}
        print_comparison(enroll, test, path, form, batch, **sizes, **runs)
    elif saved:
        system = open_model(saved, encoder)
        _print_errors({system.name: system.model}, None, test, plots, form, batch)
    else:
        kinds, size = systems or [System.RECOGNIZER], next(iter(components), None)
        models = new_models(kinds, size, seed, encoder, no_fuse)
        _print_errors(models, enroll, test, plots, form, batch)
    batch.finish(answered=True)


def _print_errors(
    models: dict[str, Any],
    enroll: str | None,
    test: list[str],
    plots: Path | None,
    form: Format,
    batch: Batch,
) -> None:
    from ..evaluation import Recordings, evaluate_systems

    enrolled = None if enroll is None else Recordings.read(enroll)
    tested = Recordings.read(*test) if test else None
    paths = _plot_paths(plots, ["det", *(f"scores-{name}" for name in models)])
    found = evaluate_systems(
        models, enrolled, tested, on_error=batch.fail, **batch.work
    )

    records = found.records()
    if found.n_copies:
        tell(f"Left out {counted(found.n_copies, 'duplicate clip')}.")
    form.note(found.description)
    if form is Format.TABLE:
        print_figures(records)
        for one in records:
            _print_open_set(one)
    else:
        print_records(form, list(records[0]), records)
    if found.n_unusable:
        form.note(f"Left out {counted(found.n_unusable, 'unusable recording')}.")
    if found.caveat:
        form.note(found.caveat)
    if paths:
        _write_plots(found, paths)
        form.note(f"Wrote {', '.join(map(str, paths))}.")
