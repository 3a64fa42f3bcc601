"""The other two kinds of `evaluate`: the papers' comparison, and who spoke when."""

from pathlib import Path
from typing import Any

from .._text import counted, listed
from ._batch import Batch
from ._models import open_model, recognizer_of, set_strangers
from ._output import Format, cell, print_records, print_table, show, tell


def has_references(source: str) -> bool:
    """Tell an RTTM file, or a folder of them, from speakers' folders."""
    path = Path(source)
    flat = path.is_dir() and not any(x.is_dir() for x in path.glob("[!.]*"))
    return path.suffix.lower() == ".rttm" or (flat and any(path.glob("*.rttm")))


def print_diarization_errors(
    model: str | None,
    sources: list[str],
    encoder: str | None,
    collar: float,
    form: Format,
    batch: Batch,
) -> None:
    """Measure `segment` with a model, or else `diarize`."""
    from ..diarization import SpeakerDiarizer
    from ..evaluation import evaluate_diarization

    finder = SpeakerDiarizer(encoder=encoder or "classical")
    if model:
        system = open_model(model, encoder)
        finder = recognizer_of(system, "segments").set_params(verbose=False)
        set_strangers(system, closed_set=False)
    found = evaluate_diarization(
        finder, *sources, collar=collar, on_error=batch.fail, **batch.work
    )
    records, kinds = found.records(), ("missed", "false_alarm", "confusion")
    if form is Format.TABLE:
        headings = "DER", "With overlap", "Missed", "False alarm", "Confused", "Voices"
        print_table(
            {"File": "<"} | dict.fromkeys(headings, ">"),
            (
                (
                    one["file"] or "All",
                    *(cell(one[rate], ".1%") for rate in ("der", "der_with_overlap")),
                    *(f"{one[kind]:.1f} s" for kind in kinds),
                    "{speakers_found} of {speakers}".format(**one) * bool(one["file"]),
                )
                for one in records
            ),
        )
        show()
    else:
        print_records(form, list(records[0]), records)
    form.note(
        "The diarization error rate (DER) leaves out overlapping speech, and "
        f"{collar:g} s on each side of a true start or end."
    )
    if found.unreferenced:
        tell(f"Warning: Left out, without a reference: {listed(found.unreferenced)}.")


def print_comparison(
    enroll: str,
    test: list[str],
    path: Path | None,
    form: Format,
    batch: Batch,
    **settings: Any,
) -> None:
    """Compare EM, DAEM and SOEM, and draw the result at `path`."""
    from ..evaluation import Recordings, compare_mixtures

    def usable(*sources: str) -> Any:
        given = Recordings.read(*sources)
        given = given if test else given.without_copies()
        clips, names, groups = given.usable(batch.fail, **batch.work)
        return {"data": clips, "target": names, "groups": groups}

    chosen = {
        name: value for name, value in settings.items() if value not in (None, [])
    }
    enrolled, tested = usable(enroll), usable(*test) if test else None
    found = compare_mixtures(enrolled, tested, **chosen, **batch.work)
    if form is Format.TABLE:
        show(str(found))
    else:
        shared = {"optimistic": bool(found.single_recording)}
        records = [one | shared for one in found.records()]
        print_records(form, list(records[0]), records)
    if batch.failures:
        form.note(f"Left out {counted(len(batch.failures), 'unusable recording')}.")
    if path:
        from matplotlib.figure import Figure

        from ..plot import ComparisonDisplay, save_figure

        n_panels = len(found.enroll_seconds)
        figure = Figure((1 + 4.5 * n_panels, 4), layout="constrained")
        axes = figure.subplots(1, n_panels, sharey=True, squeeze=False)[0]
        ComparisonDisplay.from_comparison(found, ax=list(axes))
        save_figure(figure, path)
        form.note(f"Wrote {path}.")
