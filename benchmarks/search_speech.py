"""The search of Peng and Huang on real speech, beside its rivals.

Settings are tuned on the development half of the `books` speakers. Errors are then
counted on the other half, which the search never sees.
"""

import argparse
import warnings
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import PredefinedSplit, cross_val_score

from sklearn_pbsom import MFCC, EMMixture, SpeakerIdentifier
from sklearn_pbsom.datasets import load_speakers, speaker_folds
from sklearn_pbsom.metrics import (
    equal_error_rate,
    speaker_bootstrap_interval,
    verification_trials,
)
from sklearn_pbsom.plot import DetDisplay
from sklearn_pbsom.search import (
    Categorical,
    Real,
    SegmentAccuracy,
    speaker_search_space,
)

from ._common import CORPUS, IMAGES, print_table
from .search_rivals import RIVALS, draw_band, run, sfla
from .search_tasks import Task

N_MFCC = 13
N_ITER = 60
SEEDS = range(3)
NORMALIZATIONS = None, "mean"
# The paper does not state its untuned size. On the development half, 8 to 128
# components make nearly the same number of errors.
UNTUNED = SpeakerIdentifier(EMMixture(32), random_state=0)
FROG = speaker_search_space(UNTUNED, N_MFCC)
WIDER = FROG | {
    "normalize": Categorical(NORMALIZATIONS),
    "mixture__variance_floor": Real(0, 0.5),
}


class Half(NamedTuple):
    """Half of the speakers: their enrollment clips, then their tests."""

    paths: list
    frames: dict  # By normalization.
    speakers: np.ndarray
    is_test: np.ndarray

    def prepare(self, params):
        """Return a candidate's identifier and frames."""
        params = dict(params)
        frames = self.frames[params.pop("normalize", None)]
        return clone(UNTUNED).set_params(**params), frames

    def task(self, space, cv, scoring):
        def score(params):
            model, frames = self.prepare(params)
            scores = cross_val_score(
                model, frames, self.speakers, cv=cv, scoring=scoring
            )
            return float(scores.mean())

        return Task(space, score)

    def try_out(self, params):
        """Return which tests are misnamed, and the verification trials."""
        model, frames = self.prepare(params)
        first = self.is_test.argmax()
        model.fit(frames[:first], self.speakers[:first])
        scores, truth = model.score_speakers(frames[first:]), self.speakers[first:]
        wrong = model.classes_[scores.argmax(axis=1)] != truth
        return wrong, verification_trials(truth, scores, model.classes_)


def load_halves():
    enroll, test = (load_speakers(CORPUS / "books" / f) for f in ("enroll", "test"))
    everything, speakers = enroll.data + test.data, np.r_[enroll.target, test.target]
    development = np.isin(speakers, np.unique(speakers)[::2])
    for half in np.flatnonzero(development), np.flatnonzero(~development):
        paths = [everything[i] for i in half]
        frames = {
            kind: MFCC(N_MFCC, include_c0=True, normalize=kind).transform(paths)
            for kind in NORMALIZATIONS
        }
        yield Half(paths, frames, speakers[half], half >= len(enroll.data))


def describe(name, scores, candidates, other):
    tried = [other.try_out(candidate) for candidate in candidates]
    wrong = np.array([errors for errors, _ in tried])
    saved = speaker_bootstrap_interval(
        lambda after, before: 1 - after.sum() / before.sum(),
        wrong.mean(axis=0),
        other.try_out({})[0],
        speakers=other.speakers[other.is_test],
    )
    return (
        name,
        ", ".join(f"{1 - score:.1%}" for score in scores),
        ", ".join(map(str, wrong.sum(axis=1))),
        f"{saved.estimate:.0%} ({saved.low:.0%} to {saved.high:.0%})",
        f"{np.median([equal_error_rate(*trials) for _, trials in tried]):.1%}",
    )


def draw(runs, untuned_score, other):
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.6), layout="constrained")
    for name in "SFLA", *RIVALS, "SFLA, wider space":
        best = np.maximum.accumulate([one["scores"] for one in runs[name]], axis=1)
        draw_band(left, -np.log(1 - best), name)
    left.axhline(-np.log(1 - untuned_score), color="black", ls=":", label="Untuned")
    left.set(xlabel="Candidates", ylabel="Fitness, -ln(validation error)")
    left.set_ylim(bottom=0.9)
    left.set_title("Convergence on the development speakers")
    left.legend(loc="lower right", ncols=2)
    for name, color in (
        ("Untuned", "black"),
        ("SFLA", "C0"),
        ("SFLA, wider space", "C5"),
    ):
        own = runs.get(name, [{"scores": [0], "best": {}}])
        trials = other.try_out(max(own, key=lambda one: max(one["scores"]))["best"])[1]
        DetDisplay.from_predictions(*trials, name=name, ax=right, color=color)
    right.set_title("Verification of the other speakers")
    figure.savefig(IMAGES / "search_speech.png", dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", help="folder that keeps finished runs")
    cache = parser.parse_args().cache
    warnings.simplefilter("ignore", ConvergenceWarning)

    development, other = load_halves()
    across = PredefinedSplit(np.where(development.is_test, 0, -1)), SegmentAccuracy(200)
    frog = development.task(FROG, *across)
    # Each speaker's enrollment clips come first, and are one recording.
    n = development.is_test.argmax()
    folds = speaker_folds(development.paths[:n], development.speakers[:n], n_splits=2)
    segments = development.task(FROG, folds.cv, SegmentAccuracy())
    whole = development.task(FROG, folds.cv, "accuracy")
    print(
        f"Untuned validation error within one recording: {1 - whole.score({}):.1%} on "
        f"whole clips, {1 - segments.score({}):.1%} on segments."
    )

    searches = {name: (one, frog) for name, one in {"SFLA": sfla, **RIVALS}.items()}
    searches["SFLA, one recording"] = sfla, segments
    searches["SFLA, wider space"] = sfla, development.task(WIDER, *across)
    runs = {
        name: [run(*search, N_ITER, seed, cache, "speech", name) for seed in SEEDS]
        for name, search in searches.items()
    }
    fixed = {"Untuned": {}, "Untuned, clip mean removed": {"normalize": "mean"}}
    rows = [describe(name, [frog.score(c)], [c], other) for name, c in fixed.items()]
    for name, own in runs.items():
        scores, best = zip(*((max(o["scores"]), o["best"]) for o in own), strict=True)
        rows.append(describe(name, scores, best, other))
    header = "Validation error", "Errors of 200", "Fewer (target 25%)", "Median EER"
    print_table(("Search", *header), rows)
    draw(runs, frog.score({}), other)


if __name__ == "__main__":
    main()
