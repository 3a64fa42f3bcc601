"""The migration from format 1, whose objects were of private classes."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._records import Record

# These became records. The others kept their names.
_RECORDS = {
    "Aligner",
    "BandViews",
    "Calibration",
    "SpeakerModel",
    "Speech",
    "StrangerSpread",
    "SupervectorSpace",
    "Voiceprint",
}
_VIEW_PATH = re.compile(r"background\.(raw_view|views\.\d+\.(aligning|describing))")


def _record(kind: str, fields: dict[str, Any]) -> Record:
    if kind == "SupervectorSpace":
        fields["voice_variances"] = fields.pop("crowding")
    return Record(fields)


def _clips(ledger: Mapping[Any, list[str]], speaker: Any) -> tuple[Any, ...]:
    """Return the record of a speaker's clips, which the command kept in the notes."""
    entries = (line.split() for line in ledger.get(speaker, ()))
    return tuple(("", d, float(a), float(b) or None, 0.0) for d, a, b in entries)


def _voiceprint(old: Record, clips: tuple[Any, ...]) -> Record:
    sums, moments = old["speech"]["sums"], old["speech"]["moments"]
    return Record(
        clips=clips,
        parts=(None,) * len(clips),
        pooled=np.concatenate([one.ravel() for one in (*sums, moments)]),
        seconds=round(float(moments[-1, -1]) / 100, 2),
    )


def _gallery(state: dict[str, Any], **rest: Any) -> None:
    labels, calibration = state.pop("classes_"), state.pop("calibration_")
    calibration = calibration if len(labels) else None
    state["gallery_"] = Record(
        labels=labels, calibration=calibration, report=None, **rest
    )


def _recognizer(state: dict[str, Any], ledger: Mapping[Any, list[str]]) -> None:
    background, old = state.pop("background_"), state.pop("voiceprints_")
    if np.array_equal(
        state["calibration_"]["thresholds"], background.calibration.thresholds
    ):
        state["calibration_"] = None
    speakers = zip(state["classes_"].tolist(), old, strict=True)
    models = tuple(_voiceprint(one, _clips(ledger, who)) for who, one in speakers)
    _gallery(
        state, models=models, encoder=Record(background=background), choice="classical"
    )


def _identifier(state: dict[str, Any], ledger: Mapping[Any, list[str]]) -> None:
    speakers = zip(state["classes_"].tolist(), state.pop("models_"), strict=True)
    lacking = dict.fromkeys(("statistics", "sounds", "prior"))
    _gallery(
        state,
        models=tuple(
            Record(one, clips=_clips(ledger, who), **lacking) for who, one in speakers
        ),
        feature_weights=state.pop("feature_weights_"),
        uses_cohort=state.pop("uses_cohort_"),
        background=None,
        learns_priors=False,
    )


def upgrade(
    ledger: Mapping[Any, list[str]],
    kind: str,
    params: dict[str, Any],
    state: dict[str, Any],
) -> Record | None:
    """Change one object's fields in place, or return the record that replaces it."""
    if kind in _RECORDS:
        return _record(kind, params)
    if kind in ("DAEMMixture", "SOEMMixture") and "means_" in state:
        params["refine"] = False  # As it was fitted.
    if kind == "SFLASearchCV" and "cv_results_" in state:
        state["_journal"] = ""  # A warm start has nothing to go on from.
    if kind == "SpeakerRecognizer" and "classes_" in state:
        _recognizer(state, ledger)
    if kind == "SpeakerIdentifier" and "classes_" in state:
        _identifier(state, ledger)
    return None


def background_fields(
    arrays: Mapping[str, Any], view: type, path: str = "background"
) -> Any:
    """Return the fields of a background from the .npz file that release 0.1.0 wrote.

    That file has an array for each leaf, named by its path.
    """
    if path in arrays:
        leaf = arrays[path]
        return leaf if leaf.ndim else leaf.item()
    below = (
        name.removeprefix(f"{path}.") for name in arrays if name.startswith(f"{path}.")
    )
    keys = dict.fromkeys(name.partition(".")[0] for name in below)
    found = {key: background_fields(arrays, view, f"{path}.{key}") for key in keys}
    if "length" in found:
        return tuple(found[str(i)] for i in range(found["length"]))
    if _VIEW_PATH.fullmatch(path):
        return view(**found)
    return _record("SupervectorSpace" if "crowding" in found else "", found)
