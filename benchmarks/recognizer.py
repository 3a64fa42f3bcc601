"""Accuracy of SpeakerRecognizer on real speech, beside sherpa-onnx.

Usage: python -m benchmarks.recognizer [errors] [strangers] [review]

Targets: no more errors than sherpa-onnx on any set, and a quarter fewer in all; the
share of strangers named within a factor of 2 of the rate; under 3% of the true clips
of `books` turned away; under 1% of true clips taken for another voice.
"""

import sys
import warnings
from copy import copy
from functools import cache
from unittest.mock import patch

import numpy as np
from scipy.signal import butter, resample_poly, sosfilt

from sklearn_pbsom import SpeakerRecognizer, metrics, read_audio
from sklearn_pbsom.datasets import load_speakers
from sklearn_pbsom.encoders._network import Network
from sklearn_pbsom.features import ChannelSimulator
from sklearn_pbsom.speaker import EnrollmentWarning, OtherVoiceWarning

from ._common import CORPUS, NETWORK, print_table
from ._peers import SherpaOnnx

RATE = 16000
SYSTEMS = {
    "Classical": {},
    "Neural": {"encoder": NETWORK},
    "Neural, `fuse=False`": {"encoder": NETWORK, "fuse": False},
}


@cache
def split(name):
    """Return the paths and the speakers of a folder of the corpus."""
    found = load_speakers(CORPUS / name)
    return list(found.data), found.target


def on_the_phone(part, n_clips, seconds, seed):
    """Play some of `books` in random rooms, and through a telephone line."""
    paths, speakers = split(f"books/{part}")
    some = [
        i for s in np.unique(speakers) for i in np.flatnonzero(speakers == s)[:n_clips]
    ]
    clips = [(read_audio(paths[i]).samples[: seconds * RATE], RATE) for i in some]
    line = butter(6, (300, 3400), "band", fs=RATE // 2, output="sos")
    heard = ChannelSimulator(random_state=seed).transform(clips)
    calls = [sosfilt(line, resample_poly(samples, 1, 2)) for samples, _ in heard]
    return [(x / np.abs(x).max() / 2, RATE // 2) for x in calls], speakers[some]


@cache
def enroll_and_test(name):
    if name == "phone":
        return on_the_phone("enroll", 2, 8, 0), on_the_phone("test", 4, 5, 1)
    return split(f"{name}/enroll"), split(f"{name}/test")


@cache
def fitted(system, name):
    model = SpeakerRecognizer(unknown_label="unknown", **SYSTEMS[system])
    return model.fit(*enroll_and_test(name)[0])


def error_rows():
    for name in ("books", "crowd", "digits", "phone"):
        enrollment, (clips, truth) = enroll_and_test(name)
        models = [fitted(system, name) for system in SYSTEMS]
        models.append(SherpaOnnx(NETWORK).fit(*enrollment))
        second_half, cells = np.isin(truth, np.unique(truth)[1::2]), []
        for model in models:
            scores = model.score_speakers(clips)
            wrong = model.classes_[scores.argmax(axis=1)] != truth
            trials = metrics.verification_trials(truth, scores, model.classes_)
            halves = f"{wrong[~second_half].sum()} + {wrong[second_half].sum()}"
            eer = metrics.equal_error_rate(*trials)
            cells.append(f"{wrong.sum()} ({halves}), {eer:.1%}")
        yield f"`{name}`, of {len(truth)}", *cells


def galleries(model, size):
    """Deal the speakers into galleries of a size, and yield up to 20 of those."""
    speakers = np.random.default_rng(0).permutation(model.classes_)
    for kept in speakers[: len(speakers) // size * size].reshape(-1, size)[:20]:
        smaller = copy(model)
        for speaker in np.setdiff1d(speakers, kept):
            smaller.forget(speaker)
        yield smaller


def stranger_rows():
    for name in ("books", "crowd"):
        strangers = [read_audio(path) for path in split(f"{name}/impostor")[0]]
        paths, truth = map(np.array, split(f"{name}/test"))
        for size in (1, 10, len(np.unique(truth))):
            cells = []
            for system in ("Classical", "Neural"):
                named, turned_away = [], []
                for model in galleries(fitted(system, name), size):
                    named.extend(model.predict(strangers) != "unknown")
                    own = paths[np.isin(truth, model.classes_)]
                    turned_away.extend(model.predict(own) == "unknown")
                cells += [f"{np.mean(named):.1%}", f"{np.mean(turned_away):.1%}"]
            yield f"`{name}`", size, *cells


def is_refused(model, clip, speaker):
    with warnings.catch_warnings(action="error", category=OtherVoiceWarning):
        try:
            copy(model).enroll([clip], speaker)
        except OtherVoiceWarning:
            return True
    return False


def review_rows():
    for name in ("books", "crowd"):
        paths, truth = split(f"{name}/test")
        strangers = split(f"{name}/impostor")[0]
        for system in ("Classical", "Neural"):
            model = fitted(system, name)
            best = [answer.candidates[0] for answer in model.identify(paths)]
            wrong = np.array([one.speaker for one in best]) != truth
            order = np.argsort([-one.probability for one in best], kind="stable")
            true = zip(paths, truth, strict=True)
            false = zip(
                strangers, np.resize(model.classes_, len(strangers)), strict=True
            )
            refused = (
                np.mean([is_refused(model, *pair) for pair in pairs])
                for pairs in (true, false)
            )
            sure = f"{wrong[order[: len(order) // 2]].sum()} of {wrong.sum()}"
            yield f"`{name}`", system, sure, *(f"{share:.1%}" for share in refused)


TABLES = {
    "errors": (["Errors (by halves), EER", *SYSTEMS, "sherpa-onnx"], error_rows),
    "strangers": (
        [
            "",
            "Enrolled",
            "Classical: named",
            "turned away",
            "Neural: named",
            "turned away",
        ],
        stranger_rows,
    ),
    "review": (
        [
            "",
            "",
            "Errors in the surer half",
            "True clips refused",
            "Strangers' refused",
        ],
        review_rows,
    ),
}


def embedding_once():
    """Remember the embeddings, since galleries of every size hear the same clips."""
    embed, known = Network.embed, {}

    def remembered(network, passage, frames):
        key = hash((passage.samples.tobytes(), frames.tobytes()))
        if key not in known:
            known[key] = embed(network, passage, frames)
        return known[key]

    return patch.object(Network, "embed", remembered)


if __name__ == "__main__":
    warnings.simplefilter("ignore", EnrollmentWarning)
    with embedding_once():
        for header, rows in (TABLES[name] for name in sys.argv[1:] or TABLES):
            print_table(header, rows())
