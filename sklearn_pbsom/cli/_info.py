"""Describe a model file: `info`."""

import json
from pathlib import Path
from typing import Any

from ._options import AsCsv, AsJson, Model, System
from ._output import Format, counted, print_records, print_table, say
from ._speakers import Speakers, steps_of


def seconds_of_speech(speakers: Speakers) -> dict[Any, float]:
    """Return how much speech each speaker has enrolled, pauses aside."""
    classifier = speakers.classifier
    if not speakers.labels:
        return {}
    if speakers.system == System.RECOGNIZER:
        seconds = [voiceprint.seconds for voiceprint in classifier.voiceprints_]
    else:
        step = getattr(next(iter(speakers.front), None), "frame_step", 0.01)
        seconds = [model.n_frames * step for model in classifier.gallery_.models]
    return {
        label: round(float(own), 2)
        for label, own in zip(speakers.labels, seconds, strict=True)
    }


def info(model: Model, as_json: AsJson = False, as_csv: AsCsv = False) -> None:
    """Show a model's system and speakers."""
    from ..persistence import ModelFile

    form, file = Format.chosen(as_json, as_csv), ModelFile.read(model)
    steps = steps_of(file.model)
    summary: dict[str, Any] = {
        "file": model,
        "bytes": Path(model).expanduser().stat().st_size,
        "format_version": file.format_version,
        "written_by": file.written_by,
        "steps": [" ".join(repr(step).split()) for step in steps],
        "system": None,
        "false_accept_rate": None,
        "speakers": [],
    }
    if steps and hasattr(steps[-1], "score_speakers"):
        speakers = Speakers(file.model, model)
        summary["system"] = speakers.system
        if speakers.can_reject:
            summary["false_accept_rate"] = float(speakers.classifier.false_accept_rate)
        summary["speakers"] = [
            {"speaker": label, "seconds": seconds}
            for label, seconds in seconds_of_speech(speakers).items()
        ]
    if form is Format.JSON:
        print(json.dumps(summary))
    elif form is Format.CSV:
        print_records(form, ("speaker", "seconds"), summary["speakers"])
    else:
        _describe(summary)


def _describe(summary: dict[str, Any]) -> None:
    say(
        f"{summary['file']}: {summary['bytes'] / 2**20:,.1f} MB, format "
        f"{summary['format_version']}, written by release {summary['written_by']}"
    )
    say(f"Model: {' > '.join(summary['steps'])}")
    if summary["system"] is None:
        return
    rate, speakers = summary["false_accept_rate"], summary["speakers"]
    if rate is not None:
        say(f"Strangers: rejected, but for about {100 * rate:g}%")
    elif speakers:
        say("Strangers: always named, until 'pbsom calibrate' has run")
    say(f"Enrolled: {counted(len(speakers), 'speaker')}")
    if speakers:
        print()
        rows = ((one["speaker"], f"{one['seconds']:.1f} s") for one in speakers)
        print_table({"Speaker": "<", "Speech": ">"}, rows)
