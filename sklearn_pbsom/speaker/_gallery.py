"""Who is enrolled: one immutable state, which a classifier swaps whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from .._names import check_distinct
from .._typing import Array
from ..encoders import Calibration
from ._labels import joined, plain
from ._record import Record


@dataclass(frozen=True)
class CalibrationReport:
    """What `calibrate` was given, and how those clips fared before and after.

    Attributes
    ----------
    n_known, n_strangers : int
        Clips of enrolled speakers, and of others.
    turned_away : tuple of (int or None, int)
        Clips of enrolled speakers that got no name, before and after. None if the
        classifier could not reject anybody before.
    strangers_named : tuple of (int or None, int)
        Clips of strangers that got a name, before and after.
    strangers : tuple of labels
        Who counted as a stranger. A model file does not keep their names.
    """

    n_known: int
    n_strangers: int
    turned_away: tuple[int | None, int]
    strangers_named: tuple[int | None, int]
    strangers: tuple[Any, ...] = field(default=(), metadata={"saved": False})


@dataclass(frozen=True, eq=False)
class Gallery:
    """The enrolled speakers. Every change makes a new gallery.

    Attributes
    ----------
    labels : ndarray of shape (n_speakers,)
        Sorted.
    models : tuple
        What is kept of each speaker, with the record of their speech as `clips`.
    calibration : Calibration or None
        What the user's `calibrate` found.
    report : CalibrationReport or None
        Its account.
    """

    labels: Array
    models: tuple[Any, ...]
    calibration: Calibration | None
    report: CalibrationReport | None

    def __getstate__(self) -> dict[str, Any]:
        # Without what subclasses have cached.
        return {one.name: getattr(self, one.name) for one in fields(self)}

    def find(self, speaker: Any) -> int | None:
        """Return a speaker's column, or None."""
        comparable = np.isscalar(speaker) and len(self.labels)
        found: Any = np.flatnonzero(self.labels == speaker) if comparable else []
        return int(found[0]) if len(found) else None

    def column(self, speaker: Any) -> int:
        """Return the column of a speaker who has to be enrolled."""
        if (column := self.find(speaker)) is None:
            check_distinct([speaker] * isinstance(speaker, str), self.labels.tolist())
            names = ", ".join(map(repr, self.labels[:8].tolist())) or "nobody"
            more = ", ..." if len(self.labels) > 8 else ""
            raise ValueError(
                f"The speaker {plain(speaker)!r} is not enrolled. "
                f"Enrolled: {names}{more}."
            )
        return column

    def by_speaker(self) -> dict[Any, Any]:
        """Return each speaker's model."""
        return dict(zip(self.labels.tolist(), self.models, strict=True))

    def record(self) -> Record:
        """Return the record of all enrolled clips."""
        models = self.by_speaker().items()
        return Record((speaker, clip) for speaker, m in models for clip in m.clips)

    def with_models(self, changed: Mapping[Any, Any]) -> Self:
        """Return the gallery with these speakers' models added or replaced."""
        known = self.by_speaker()
        new = [speaker for speaker in changed if speaker not in known]
        labels = np.sort(joined(self.labels, *new)) if new else self.labels
        known.update(changed)
        models = tuple(known[speaker] for speaker in labels.tolist())
        return replace(self, labels=labels, models=models)

    def without(self, column: int) -> Self:
        """Return the gallery without one speaker. A calibration goes with the last."""
        labels = np.delete(self.labels, column)
        if labels.dtype.kind == "U":  # Its width would tell the length of the name.
            labels = np.array(labels.tolist(), dtype=str)
        models = self.models[:column] + self.models[column + 1 :]
        if report := self.report:  # They may have been a stranger before they joined.
            others = (one for one in report.strangers if one != self.labels[column])
            report = replace(report, strangers=tuple(others))
        rest = replace(self, labels=labels, models=models, report=report)
        return rest if models else rest.uncalibrated()

    def renamed(self, column: int, label: Any) -> Self:
        """Return the gallery with one speaker under another label."""
        moved = self.without(column).with_models({label: self.models[column]})
        return replace(self, labels=moved.labels, models=moved.models)

    def uncalibrated(self) -> Self:
        """Return the gallery without the user's calibration."""
        return replace(self, calibration=None, report=None)

    def ready_for_calibration(self) -> Self:
        """Return the gallery under whose rule a new calibration is measured."""
        return self.uncalibrated()
