"""The search of Peng and Huang on real speech, beside its rivals.

Settings are tuned on the development half of the `books` speakers. Errors are then
counted on the other half, which the search never sees.
"""

import argparse
import warnings
from functools import partial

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
from sklearn_pbsom.search import SegmentAccuracy, speaker_search_space

from ._common import CORPUS, IMAGES, print_table
from .search_rivals import RIVALS, draw_band, run, sfla
from .search_tasks import Task

N_MFCC = 13
N_ITER = 60
SEEDS = range(3)
# The paper does not state its untuned size. This one did best on the development half.
UNTUNED = SpeakerIdentifier(EMMixture(32), random_state=0)
SPACE = speaker_search_space(UNTUNED, N_MFCC)


def load_halves(folder):
    """Return the (paths, frames, speakers) of the development half and of the other."""
    clips = load_speakers(CORPUS / "books" / folder)
    frames = MFCC(N_MFCC, include_c0=True).transform(clips.data)
    development = np.isin(clips.target, np.unique(clips.target)[::2])
    return [
        ([clips.data[i] for i in half], [frames[i] for i in half], clips.target[half])
        for half in (np.flatnonzero(development), np.flatnonzero(~development))
    ]


def tuning_task(frames, speakers, cv, scoring):
    def score(params):
        model = clone(UNTUNED).set_params(**params)
        scores = cross_val_score(model, frames, speakers, cv=cv, scoring=scoring)
        return float(scores.mean())

    return Task(SPACE, score)


def try_out(params, enroll, test):
    """Return which tests are misnamed, and the verification trials."""
    model = clone(UNTUNED).set_params(**params).fit(*enroll[1:])
    scores = model.score_speakers(test[1])
    wrong = model.classes_[scores.argmax(axis=1)] != test[2]
    return wrong, verification_trials(test[2], scores, model.classes_)


def describe(name, outcomes, tried, untuned, speakers):
    wrong = np.array([errors for errors, _ in tried])
    saved = speaker_bootstrap_interval(
        lambda after, before: 1 - after.sum() / before.sum(),
        wrong.mean(axis=0),
        untuned,
        speakers=speakers,
    )
    return (
        name,
        ", ".join(f"{1 - max(outcome['scores']):.1%}" for outcome in outcomes),
        ", ".join(map(str, wrong.sum(axis=1))),
        f"{saved.estimate:.0%} ({saved.low:.0%} to {saved.high:.0%})",
        f"{np.median([equal_error_rate(*trials) for _, trials in tried]):.1%}",
    )


def draw(curves, untuned_score, before, after):
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
    for name, scores in curves.items():
        draw_band(left, -np.log(1 - np.maximum.accumulate(scores, axis=1)), name)
    left.axhline(-np.log(1 - untuned_score), color="black", ls=":", label="Untuned")
    left.set(xlabel="Candidates", ylabel="Fitness, -ln(validation error)")
    left.set_title("Convergence on the development speakers")
    left.legend(loc="lower right")
    DetDisplay.from_predictions(*before, name="Untuned", ax=right, color="black")
    for seed, trials in enumerate(after):
        DetDisplay.from_predictions(*trials, name=f"SFLA, seed {seed}", ax=right)
    right.set_title("Verification of the other speakers")
    figure.savefig(IMAGES / "search_speech.png", dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", help="folder that keeps finished runs")
    cache = parser.parse_args().cache
    warnings.simplefilter("ignore", ConvergenceWarning)

    (enroll, other_enroll), (test, other_test) = map(load_halves, ("enroll", "test"))
    two_recordings = partial(
        tuning_task,
        enroll[1] + test[1],
        np.r_[enroll[2], test[2]],
        PredefinedSplit([-1] * len(enroll[2]) + [0] * len(test[2])),
    )
    across = two_recordings(SegmentAccuracy(200))
    # Each speaker's enrollment clips are one recording, and none needs cutting.
    folds = speaker_folds(enroll[0], enroll[2], n_splits=2).cv
    within = partial(tuning_task, *enroll[1:], folds)
    print(
        f"Untuned validation error: {1 - across.score({}):.1%} across recordings; "
        f"within one, {1 - within('accuracy').score({}):.1%} on whole clips and "
        f"{1 - within(SegmentAccuracy()).score({}):.1%} on segments."
    )

    searches = {
        name: (rival, across) for name, rival in {"SFLA": sfla, **RIVALS}.items()
    }
    searches["SFLA, 0.1 s segments"] = sfla, two_recordings(SegmentAccuracy())
    searches["SFLA, one recording"] = sfla, within(SegmentAccuracy())
    untuned, before = try_out({}, other_enroll, other_test)
    rows = [("Untuned", "", untuned.sum(), "", f"{equal_error_rate(*before):.1%}")]
    curves, after = {}, {}
    for name, (optimizer, task) in searches.items():
        outcomes = [
            run(optimizer, task, N_ITER, s, cache, "speech", name) for s in SEEDS
        ]
        tried = [try_out(o["best"], other_enroll, other_test) for o in outcomes]
        rows.append(describe(name, outcomes, tried, untuned, other_test[2]))
        after[name] = [trials for _, trials in tried]
        if task is across:
            curves[name] = [outcome["scores"] for outcome in outcomes]
    header = "Validation error", "Errors of 200", "Fewer (target 25%)", "Median EER"
    print_table(("Search", *header), rows)
    draw(curves, across.score({}), before, after["SFLA"])


if __name__ == "__main__":
    main()
