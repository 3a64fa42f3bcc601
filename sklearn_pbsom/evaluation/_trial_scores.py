"""A trial list to cosines, and those to the figures that papers report."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._typing import Array
from ..metrics import equal_error_rate, min_detection_cost
from ._trial_lists import TrialList, load_trials
from ._vectors import embed_recordings

# Longer vectors wait in float16, which moves a cosine by about a millionth.
_MOST_IN_FLOAT32 = 4096


class TrialScores(NamedTuple):
    """The scores of a trial list.

    Attributes
    ----------
    trials : TrialList
    scores : ndarray of shape (n_trials,)
        Cosines. NaN where a recording was unusable.
    """

    trials: TrialList
    scores: Array

    def figures(self, p_target: float = 0.01) -> dict[str, Any]:
        """Return `trials`, `unscored`, `targets`, `eer`, `min_dcf` and `p_target`.

        The rates are of the scored trials, and None unless those are of both kinds.
        """
        scored = ~np.isnan(self.scores)
        n_targets = eer = cost = None
        if self.trials.targets is not None:
            truth, scores = np.array(self.trials.targets)[scored], self.scores[scored]
            if 0 < (n_targets := int(truth.sum())) < len(truth):
                eer = equal_error_rate(truth, scores)
                cost = min_detection_cost(truth, scores, p_target=p_target)
        return {
            "trials": int(scored.sum()),
            "unscored": int(np.sum(~scored)),
            "targets": n_targets,
            "eer": eer,
            "min_dcf": cost,
            "p_target": p_target,
        }


def score_trials(
    trials: TrialList | str | os.PathLike[str],
    *,
    encoder: Any = "classical",
    on_error: Callable[[Exception], object] | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> TrialScores:
    """Score each trial by the cosine of its two vectors. Each file is embedded once.

    An id with several recordings has their mean vector. No score depends on another
    trial.

    Parameters
    ----------
    trials : TrialList or path
        From `load_trials`, or a path for it.
    encoder : "classical", "campplus", path or fitted transformer, default="classical"
    on_error : callable, default=None
        Called with the error of each unusable recording, whose trials then score NaN.
        With None the first is raised.
    n_jobs : int, default=None
        Recordings to work on at once; -1 for one on each core.
    verbose : bool, default=False
        Whether to draw a progress bar.

    Returns
    -------
    TrialScores
    """
    trials = trials if isinstance(trials, TrialList) else load_trials(trials)
    files = list(dict.fromkeys(file for own in trials.audio.values() for file in own))
    embedded = embed_recordings(
        files,
        encoder=encoder,
        on_error=on_error and (lambda _, error: on_error(error)),
        n_jobs=n_jobs,
        verbose=verbose,
    )
    of_file = {
        files[i]: vector.astype(np.float16)
        if len(vector) > _MOST_IN_FLOAT32
        else vector
        for i, vector in embedded
    }
    vectors: dict[str, Any] = {}
    for key, own in trials.audio.items():
        if all(file in of_file for file in own):
            rows = [of_file[file] for file in own]
            total = np.sum(rows, axis=0, dtype=np.float32)
            vectors[key] = total / np.linalg.norm(total) if rows[1:] else rows[0]
    scores = np.full(len(trials.pairs), np.nan)
    for index, (first, second) in enumerate(trials.pairs):
        if first in vectors and second in vectors:
            scores[index] = vectors[first].astype(np.float32) @ vectors[second]
    return TrialScores(trials, scores)
