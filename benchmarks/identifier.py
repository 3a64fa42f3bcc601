"""The default identifier beside the usual recipe, and what tuning gains.

python -m benchmarks.identifier [errors] [speed] [tuning] [--seeds N]
"""

import argparse
import time

import numpy as np
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from sklearn_pbsom import MFCC, EMMixture, SpeakerIdentifier
from sklearn_pbsom.datasets import load_speakers
from sklearn_pbsom.evaluation import tune_identifier

from ._common import CORPUS, print_table

SETS = "books", "digits", "crowd"
STARTS = {"EMMixture(128)": EMMixture(128), "default": None}


def load(name):
    return [load_speakers(CORPUS / name / part) for part in ("enroll", "test")]


def errors(seeds):
    """Errors of the default, and without each of its two parts."""
    frames = {
        name: [(MFCC().transform(part.data), part.target) for part in load(name)]
        for name in SETS
    }

    def cell(name, settings):
        enrolled, (tests, truth) = frames[name]
        models = (SpeakerIdentifier(**settings, random_state=seed) for seed in seeds)
        wrong = np.array([m.fit(*enrolled).predict(tests) != truth for m in models])
        counts, other = wrong.sum(axis=1), np.isin(truth, np.unique(truth)[1::2])
        half = wrong[:, other].sum(axis=1).mean()
        return f"{counts.mean():.1f} ({counts.min()} to {counts.max()}); {half:.1f}"

    variants = {}, {"compensation": 0}, {"relevance": 0, "compensation": 0}
    print_table(
        ["Settings", *SETS], ([one, *(cell(n, one) for n in SETS)] for one in variants)
    )


def speed(seeds):
    """Seconds to decode, enroll and name the tests of `books`, on one thread."""
    from ._peers import UsualRecipe

    enroll, test = load("books")

    def run(model):
        start = time.perf_counter()
        names = model.fit(enroll.data, enroll.target).predict(test.data)
        return np.sum(names != test.target), time.perf_counter() - start

    ours = make_pipeline(MFCC(), SpeakerIdentifier(random_state=seeds[0]))
    with threadpool_limits(1):
        ours.fit(enroll.data[:12], enroll.target[:12]).predict(
            test.data[:1]
        )  # Compile.
        results = {"Ours": run(ours), "The usual recipe": run(UsualRecipe())}
    theirs = results["The usual recipe"][1]
    print_table(
        ["", "Errors", "Seconds", "Speed-up"],
        ((k, n, f"{s:.1f}", f"{theirs / s:.1f}") for k, (n, s) in results.items()),
    )


def tuned_row(start, name, seed):
    enroll, test = load(name)
    model = make_pipeline(MFCC(), SpeakerIdentifier(STARTS[start], random_state=seed))
    began = time.process_time()
    tuned = tune_identifier(
        model, enroll.data, enroll.target, enroll.groups, random_state=seed
    )
    seconds = time.process_time() - began
    model.fit(enroll.data, enroll.target)
    counts = [np.sum(m.predict(test.data) != test.target) for m in (model, tuned.model)]
    changes = {
        key: "tuned" if key == "feature_weights" else value
        for key, value in tuned.tuned.settings.items()
        if value != tuned.untuned.settings[key]
    }
    return start, name, seed, *counts, f"{seconds:.0f}", changes


def tuning(seeds):
    """Test errors before and after tuning on the enrollment."""
    print_table(
        ["Start", "Speech", "Seed", "Untuned", "Tuned", "CPU seconds", "Changes"],
        (tuned_row(one, name, s) for s in seeds for one in STARTS for name in SETS),
    )


if __name__ == "__main__":
    sections = {section.__name__: section for section in (errors, speed, tuning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    for name in arguments.sections:
        print(f"\n{sections[name].__doc__}")
        sections[name](range(arguments.seeds))
