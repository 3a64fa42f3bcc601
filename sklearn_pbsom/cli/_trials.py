"""Enroll, test and count the errors of one system."""

import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ._batch import Batch
from ._output import print_table
from ._sources import Recordings
from ._speakers import Speakers

# What to enroll, unless the model is ready, and what to test.
Split = tuple[Recordings | None, Recordings]


class Trials(NamedTuple):
    """How a system scored the test clips, as arrays.

    Attributes
    ----------
    truth : ndarray of shape (n_clips,)
        Who speaks, enrolled or not.
    scores : ndarray of shape (n_clips, n_speakers)
    labels : ndarray of shape (n_speakers,)
    named : ndarray of shape (n_clips,) or None
        Whether open-set identification names anybody, if the system can reject.
    seconds : float
        For decoding, enrolling and scoring.
    """

    system: str
    truth: Any
    scores: Any
    labels: Any
    named: Any
    seconds: float

    def figures(self) -> dict[str, Any]:
        """Return the counts and rates; None where the trials cannot give one."""
        import numpy as np

        from ..metrics import equal_error_rate, error_rate_interval, verification_trials

        known = np.isin(self.truth, self.labels)
        truth, answers = self.truth[known], self.labels[self.scores[known].argmax(1)]
        rate, low, high = error_rate_interval(truth, answers)
        is_target, scores = verification_trials(self.truth, self.scores, self.labels)
        rejects = self.named is not None
        return {
            "system": self.system,
            "speakers": len(self.labels),
            "tests": len(truth),
            "errors": int((truth != answers).sum()),
            "error_rate": rate,
            "error_rate_low": low,
            "error_rate_high": high,
            "eer": None if is_target.all() else equal_error_rate(is_target, scores),
            "rejected": int((~self.named[known]).sum()) if rejects else None,
            "strangers": int((~known).sum()),
            "strangers_named": int(self.named[~known].sum()) if rejects else None,
            "seconds": round(self.seconds, 3),
        }


def run_trials(speakers: Speakers, splits: Iterable[Split], batch: Batch) -> Trials:
    """Enroll the first part of each split and score the second; pool the results."""
    import numpy as np

    started = time.perf_counter()
    truth, named = [], []
    scores: list[Any] = []
    for enrolled, tested in splits:
        if enrolled:
            speakers.learn("fit", enrolled.clips, enrolled.names, batch, skip_bad=True)
        with speakers.running():
            rows = dict(batch.map(speakers.scores, tested.clips, "Testing"))
        truth += [tested.names[index] for index in rows]
        scores += rows.values()
        if rows and speakers.can_reject:
            named += speakers.names_somebody(list(rows.values())).tolist()
    names = [str(label) for label in speakers.labels]
    if set(truth).isdisjoint(names):
        raise ValueError("No test recording of an enrolled speaker can be used.")
    return Trials(
        speakers.system,
        np.array(truth),
        np.array(scores),
        np.array(names),
        np.array(named) if named else None,
        time.perf_counter() - started,
    )


def print_figures(results: Sequence[dict[str, Any]]) -> None:
    """Print one row for each system's `Trials.figures`."""
    headings = "Errors", "Error rate", "95% interval", "Verification EER", "Time"
    print_table(
        {"System": "<"} | dict.fromkeys(headings, ">"),
        (
            (
                one["system"],
                f"{one['errors']} of {one['tests']}",
                f"{one['error_rate']:.1%}",
                f"{one['error_rate_low']:.1%} to {one['error_rate_high']:.1%}",
                "" if one["eer"] is None else f"{one['eer']:.1%}",
                f"{one['seconds']:.1f} s",
            )
            for one in results
        ),
    )
