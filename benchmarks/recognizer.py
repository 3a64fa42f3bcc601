"""Accuracy of SpeakerRecognizer on real speech: python -m benchmarks.recognizer.

Add --peers to measure the usual recipe and Resemblyzer too, which takes minutes.
"""

import sys
from copy import copy
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.signal import butter, fftconvolve, resample_poly, sosfilt

from sklearn_pbsom import SpeakerRecognizer, metrics, read_audio
from sklearn_pbsom.datasets import load_speakers

from ._common import CORPUS, print_table

RATE = 16000


@cache
def split(name):
    """Return the paths and the speakers of a folder of the corpus."""
    found = load_speakers(CORPUS / name)
    return list(found.data), found.target


def development(speakers):
    """Mark the clips of the half of the speakers on which settings were chosen."""
    return np.isin(speakers, np.unique(speakers)[::2])


def two_seconds(path):
    return read_audio(path).samples[3 * RATE : 5 * RATE], RATE


def at_8_khz(path):
    return resample_poly(read_audio(path).samples, 1, 2), RATE // 2


def telephone(path):
    """Keep 300 to 3400 Hz, round to 8-bit mu-law, and go back up to 16 kHz."""
    samples, rate = at_8_khz(path)
    samples = sosfilt(butter(6, (300, 3400), "band", fs=rate, output="sos"), samples)
    steps = np.rint(127 * np.log1p(255 * np.abs(samples)) / np.log(256))
    samples = np.sign(samples) * (256 ** (steps / 127) - 1) / 255
    return resample_poly(samples, 2, 1), RATE


def clipped(path):
    samples = read_audio(path).samples
    return np.clip(4 * samples / np.abs(samples).max(), -1, 1), RATE


def in_noise(path):
    """Add white noise, 10 dB under the speech."""
    samples = read_audio(path).samples
    noise = np.random.default_rng(0).normal(0, 10**-0.5, len(samples))
    return samples + samples.std() * noise, RATE


def in_one_room(path):
    """Add one echo of 0.6 s, as loud as the direct sound, the same for everybody."""
    echo = np.random.default_rng(0).normal(size=9600) * np.geomspace(1, 1e-3, 9600)
    response = np.r_[1, echo / np.linalg.norm(echo)]
    return fftconvolve(read_audio(path).samples, response), RATE


@dataclass
class Trials:
    """Scores of the clips of `speakers` against the enrolled `classes`."""

    scores: np.ndarray
    speakers: np.ndarray
    classes: np.ndarray

    @classmethod
    def run(cls, model, name, change=lambda path: path):
        paths, speakers = split(name)
        scores = model.score_speakers([change(path) for path in paths])
        return cls(scores, speakers, model.classes_)

    def halves(self):
        """Yield all the clips, then those of the development and the other half."""
        chosen = development(self.speakers)
        for rows in (slice(None), chosen, ~chosen):
            yield Trials(self.scores[rows], self.speakers[rows], self.classes)

    @property
    def answers(self):
        return self.classes[self.scores.argmax(axis=1)]

    @property
    def errors(self):
        return int(np.sum(self.answers != self.speakers))

    @property
    def eer(self):
        trials = metrics.verification_trials(self.speakers, self.scores, self.classes)
        return metrics.equal_error_rate(*trials)

    def open_set_eer(self, impostors):
        best = np.vstack((self.scores, impostors.scores)).max(axis=1)
        return metrics.equal_error_rate(np.arange(len(best)) < len(self.scores), best)


def measure(model):
    """Return each figure of the main table, for all speakers and for each half."""
    model.fit(*split("books/enroll"))
    tests, impostors = (Trials.run(model, f"books/{n}") for n in ("test", "impostor"))
    short = Trials.run(model, "books/test", two_seconds)
    # The peers are built for one rate, so they get the narrow band at 16 kHz.
    narrow = Trials.run(
        model, "books/test", lambda path: tuple(read_audio(at_8_khz(path)))
    )
    line = Trials.run(model, "books/test", telephone)
    digits = Trials.run(model.fit(*split("digits/enroll")), "digits/test")
    pairs = zip(tests.halves(), impostors.halves(), strict=True)
    return [
        [half.errors for half in tests.halves()],
        [half.errors for half in short.halves()],
        [f"{half.eer:.1%}" for half in tests.halves()],
        [f"{half.open_set_eer(others):.1%}" for half, others in pairs],
        [half.errors for half in digits.halves()],
        [half.errors for half in narrow.halves()],
        [half.errors for half in line.halves()],
    ]


FIGURES = {
    "`books` errors of 400": "22",
    "the same at 2 s": "70",
    "verification EER": "3%",
    "open-set EER": "12%",
    "`digits` errors of 300": "20",
    "`books` errors, tests at 8 kHz": "60",
    "`books` errors, tests through a telephone line": "",
}


def accuracy_rows(peers):
    ours = measure(SpeakerRecognizer())
    theirs = [measure(peer) for peer in peers]
    for i, (figure, target) in enumerate(FIGURES.items()):
        yield figure, target, *ours[i], *(column[i][0] for column in theirs)


def subset(model, keep):
    """Return a recognizer that knows only the speakers `keep`."""
    smaller = copy(model)
    for speaker in np.setdiff1d(model.classes_, keep):
        smaller.forget(speaker)
    return smaller


def rejection_rows(model, change):
    """Deal the speakers into galleries of each size, and pool the decisions."""
    tests, impostors = (
        Trials.run(model, f"books/{n}", change) for n in ("test", "impostor")
    )
    for size in (1, 5, 40):
        accepted, rejected = [], []
        for columns in np.arange(40).reshape(size, -1).T:
            small = subset(model, model.classes_[columns])
            own = np.isin(tests.speakers, small.classes_)
            accepted.append(small.decide(impostors.scores[:, columns]) != "unknown")
            rejected.append(small.decide(tests.scores[own][:, columns]) == "unknown")
        worst = np.mean(accepted, axis=1).max()
        yield (
            size,
            f"{np.mean(accepted):.1%}",
            f"{worst:.1%}",
            f"{np.mean(rejected):.1%}",
        )


def hard_rows(model):
    for name, change in {"clipped": clipped, "in noise": in_noise}.items():
        yield f"Tests {name}", Trials.run(model, "books/test", change).errors, "", ""
    paths, speakers = split("books/enroll")
    model = copy(model).fit([in_one_room(path) for path in paths], speakers)
    one, _, forty = (row[1] for row in rejection_rows(model, in_one_room))
    yield (
        "Everybody in one room",
        Trials.run(model, "books/test", in_one_room).errors,
        one,
        forty,
    )


def calibrated_rows(model):
    """Calibrate on the development half, and decide on the other, with 40 enrolled."""
    sets = [split(f"books/{name}") for name in ("test", "impostor")]
    paths, speakers = (np.concatenate(column) for column in zip(*sets, strict=True))
    chosen = np.concatenate([development(names) for _, names in sets])
    scores = model.score_speakers(paths[~chosen])
    own = np.isin(speakers[~chosen], model.classes_)
    calibrated = copy(model).calibrate(paths[chosen], speakers[chosen])
    for name, one in {"as shipped": model, "after `calibrate`": calibrated}.items():
        named = one.decide(scores) != "unknown"
        yield name, f"{named[~own].mean():.1%}", f"{1 - named[own].mean():.1%}"


def calibration_rows(model):
    paths, speakers = split("books/test")
    for name, clips in (
        ("8 s", paths),
        ("2 s", map(two_seconds, paths)),
        ("8 kHz", map(at_8_khz, paths)),
    ):
        proba = model.predict_proba(list(clips))
        answers = model.classes_[proba.argmax(axis=1)]
        error = metrics.expected_calibration_error(
            speakers, proba, labels=model.classes_
        )
        rate = metrics.error_rate_interval(speakers, answers)
        interval = f"{rate.estimate:.1%} ({rate.low:.1%} to {rate.high:.1%})"
        yield name, f"{error:.3f}", f"{1 - proba.max(axis=1).mean():.1%}", interval


def main():
    peers = {}
    if "--peers" in sys.argv:
        from ._peers import Resemblyzer, UsualRecipe

        peers = {"Usual recipe": UsualRecipe(), "Resemblyzer": Resemblyzer()}
    print_table(
        ["", "Target", "Ours", "Development half", "Other half", *peers],
        accuracy_rows(peers.values()),
    )
    model = SpeakerRecognizer(unknown_label="unknown").fit(*split("books/enroll"))
    changes = {"8 s": str, "2 s": two_seconds, "8 kHz": at_8_khz}
    print_table(
        [
            "Tests",
            "Enrolled",
            "Impostors named (target 10%)",
            "Worst gallery",
            "True speakers rejected",
        ],
        (
            (name, *row)
            for name, change in changes.items()
            for row in rejection_rows(model, change)
        ),
    )
    print_table(
        ["Other half, 40 enrolled", "Impostors named", "True speakers rejected"],
        calibrated_rows(model),
    )
    print_table(
        ["Tests", "Calibration error (target 0.05)", "Errors foreseen", "Errors made"],
        calibration_rows(model),
    )
    print_table(
        ["", "Errors of 400", "Impostors named, 1 enrolled", "40 enrolled"],
        hard_rows(model),
    )


if __name__ == "__main__":
    main()
