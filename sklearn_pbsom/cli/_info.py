"""Describe a model file: `info`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._text import counted
from ._models import recognizer_of
from ._options import AsCsv, AsJson, Model
from ._output import Format, cell, clock, print_records, print_table, say, show

if TYPE_CHECKING:
    from ..speaker import CalibrationReport, SpeakerSystem


def print_calibration(report: "CalibrationReport") -> None:
    """Print how the clips of a calibration fared before and after it."""
    rows = (
        ("Enrolled speakers turned away", report.turned_away, report.n_known),
        ("Strangers named", report.strangers_named, report.n_strangers),
    )
    show()
    print_table(
        {"Calibration clips": "<", "Before": ">", "After": ">"},
        (
            (what, *("" if n is None else f"{n} of {total}" for n in counts))
            for what, counts, total in rows
            if total
        ),
    )
    show()


def _print_clips(system: "SpeakerSystem", names: list[str], form: Format) -> None:
    from ..speaker import ClipInfo

    recognizer = recognizer_of(system, "lists clips")
    records = (
        {"speaker": label} | clip._asdict()
        for label in [*map(system.label_for, names)] or system.speakers
        for clip in recognizer.clips(label)
    )
    if form is not Format.TABLE:
        print_records(form, ("speaker", *ClipInfo._fields), records)
        return
    columns = {"Speaker": "<", "Clip": ">", "Speech": ">", "Score": ">", "File": "<"}
    print_table(columns | {"": "<"}, map(_clip_row, records))


def _clip_row(clip: dict[str, Any]) -> list[object]:
    where = clip["name"] or "(not recorded)"
    if clip["start"] or clip["end"]:
        end = clock(clip["end"]) if clip["end"] else "its end"
        where += f", {clock(clip['start'])} to {end}"
    remark = (
        "sounds like somebody else" * clip["odd"] if clip["removable"] else "pooled"
    )
    seconds = (
        f"{clip['seconds']:.1f} s" if clip["seconds"] else ""
    )  # Format 1 has none.
    facts = clip["number"], seconds, cell(clip["score"], ".2f")
    return [clip["speaker"], *facts, where, remark]


def info(
    model: Model,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME", help="List the clips of these speakers."),
    ] = None,
    clips: Annotated[
        bool, typer.Option("--clips", help="List the clips of all speakers.")
    ] = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Show a model's system and speakers, or a speaker's clips.

    A clip's score tells how well it matches the speaker's other clips.
    """
    from ..persistence import ModelFile
    from ..speaker import SpeakerSystem, model_steps

    form, file = Format.chosen(as_json, as_csv), ModelFile.read(model)
    if names or clips:
        _print_clips(SpeakerSystem(file.model), names or [], form)
        return
    steps, report = model_steps(file.model), None
    summary: dict[str, Any] = {
        "file": model,
        "bytes": Path(model).expanduser().stat().st_size,
        "format_version": file.format_version,
        "written_by": file.written_by,
        "steps": [" ".join(repr(step).split()) for step in steps],
        **dict.fromkeys(("system", "encoder", "false_accept_rate", "calibration")),
        "speakers": [],
    }
    if steps and hasattr(steps[-1], "score_speakers"):
        system, last = SpeakerSystem(file.model), steps[-1]
        summary["system"], record = system.name, system.enrolled_clips()
        summary["encoder"] = getattr(getattr(last, "encoder_", None), "name", None)
        if system.can_reject:
            summary["false_accept_rate"] = float(last.false_accept_rate)
        if report := getattr(last, "calibration_report_", None):
            summary["calibration"] = asdict(report)
            del summary["calibration"]["strangers"]  # A file does not keep them.
        summary["speakers"] = [
            {"speaker": label, "seconds": seconds, "clips": len(record[label])}
            for label, seconds in system.seconds().items()
        ]
    if form is Format.JSON:
        show(json.dumps(summary))
    elif form is Format.CSV:
        print_records(form, ("speaker", "seconds"), summary["speakers"])
    else:
        _describe(summary, report)


def _describe(summary: dict[str, Any], report: "CalibrationReport | None") -> None:
    say(
        f"{summary['file']}: {summary['bytes'] / 2**20:,.1f} MB, format "
        f"{summary['format_version']}, written by release {summary['written_by']}"
    )
    say(f"Model: {' > '.join(summary['steps'])}")
    if summary["system"] is None:
        return
    if summary["encoder"]:
        say(f"Encoder: {summary['encoder']}")
    rate, speakers = summary["false_accept_rate"], summary["speakers"]
    if rate is not None:
        say(f"Strangers: rejected, but for about {100 * rate:g}%")
    elif speakers:
        say("Strangers: always named, until 'pbsom calibrate' has run")
    if report:
        say(f"Calibrated: on {counted(report.n_known + report.n_strangers, 'clip')}")
        print_calibration(report)
    say(f"Enrolled: {counted(len(speakers), 'speaker')}")
    if speakers:
        show()
        print_table(
            {"Speaker": "<", "Speech": ">", "Clips": ">"},
            (
                (s["speaker"], f"{s['seconds']:.1f} s", s["clips"] or "")
                for s in speakers
            ),
        )
