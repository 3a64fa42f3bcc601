"""Naming enrolled people in spliced talk: python -m benchmarks.segmentation.

Add --peers to measure Resemblyzer too, which takes minutes the first time; its scores
are kept in the folder `build`.
"""

import sys
from itertools import product

import numpy as np
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.identification import IdentificationErrorRate
from scipy.ndimage import uniform_filter1d
from sklearn.preprocessing import normalize

from sklearn_pbsom import SpeakerRecognizer

from ._common import ROOT, print_table
from ._conversations import HALVES, RATE, STRANGER, conversation

N_CONVERSATIONS = 12  # In each half: three each of 2, 3, 4 and 5 enrolled speakers.
CONDITIONS = {
    "Same session": {"same_session": True},
    "Other session, a stranger": {"same_session": False},
    "Same session, shared room": {"same_session": True, "room": True},
    "Other session, a stranger, shared room": {"same_session": False, "room": True},
    "Marks in the recording": {"same_session": True, "with_marks": True},
}
# Resemblyzer gets the smoothing, in windows, and the threshold that suit it best.
PEER_SETTINGS = list(product((1, 3, 5, 7), (0, *np.arange(0.54, 0.8, 0.02))))
CACHE = ROOT / "build" / "segmentation"


def enrolled(talk):
    clips = [(samples, RATE) for samples in talk.enrollment.values()]
    return SpeakerRecognizer(unknown_label=STRANGER).fit(clips, list(talk.enrollment))


def annotation(turns):
    timeline = Annotation()
    for start, end, speaker, *_ in turns:
        timeline[Segment(start, end)] = speaker
    return timeline


def seconds(talk, turns):
    """Return the seconds with a wrong speaker, with any speaker, and in all."""
    whole = Timeline([Segment(0, len(talk.samples) / RATE)])
    parts = IdentificationErrorRate(collar=0.25).compute_components(
        annotation(talk.turns), annotation(turns), uem=whole
    )
    return parts["confusion"], parts["confusion"] + parts["correct"], parts["total"]


class SlidingWindows:
    """Resemblyzer's windows of 1.6 s, two a second, against each enrolled embedding."""

    def __init__(self):
        from ._peers import Resemblyzer

        self.peer, self.embeddings = Resemblyzer(), {}

    def embed(self, samples):
        key = hash(samples.tobytes())
        if key not in self.embeddings:
            self.embeddings[key] = self.peer.features((samples, RATE))
        return self.embeddings[key]

    def slide(self, samples):
        from resemblyzer import normalize_volume

        louder = normalize_volume(samples, -30, increase_only=True).astype(np.float32)
        _, windows, places = self.peer.encoder.embed_utterance(
            louder, return_partials=True, rate=2
        )
        return np.array([(at.start + at.stop) / 2 / RATE for at in places]), windows

    def scores(self, talk, key):
        """Return the windows' times and their cosines, (n_windows, n_speakers)."""
        path = CACHE / f"{key}-{len(talk.samples)}.npy"
        if not path.exists():
            times, windows = self.slide(talk.samples)
            known = normalize([self.embed(own) for own in talk.enrollment.values()])
            CACHE.mkdir(parents=True, exist_ok=True)
            np.save(path, np.column_stack((times, windows @ known.T)))
        table = np.load(path)
        return table[:, 0], table[:, 1:]


def peer_labels(talk, windows, setting, times):
    """Return whom the windows name at each of the `times`."""
    (centers, cosines), (smoothing, threshold) = windows, setting
    smooth = uniform_filter1d(cosines, smoothing, axis=0, mode="nearest")
    scores = np.array([np.interp(times, centers, column) for column in smooth.T])
    names = np.array([*talk.enrollment, STRANGER])
    return names[np.where(scores.max(axis=0) >= threshold, scores.argmax(axis=0), -1)]


def peer_turns(talk, windows, setting, speech):
    """Label the turns in `speech`, so that both systems answer for the same seconds."""
    for start, end, *_ in speech:
        edges = np.linspace(start, end, round(100 * (end - start)) + 2)
        labels = peer_labels(talk, windows, setting, edges[:-1])
        firsts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
        ends = [*edges[firsts[1:]], end]
        yield from zip(edges[firsts], ends, labels[firsts], strict=True)


def best_setting(cases):
    """Return the peer's setting that mislabels the fewest moments of these cases."""
    errors = np.zeros(len(PEER_SETTINGS))
    for talk, speech, windows in cases:
        times = np.concatenate([np.arange(*turn[:2], 0.05) for turn in speech])
        starts, _, names = map(np.array, zip(*talk.turns, strict=True))
        truth = names[np.searchsorted(starts, times, "right") - 1]
        errors += [
            np.sum(peer_labels(talk, windows, setting, times) != truth)
            for setting in PEER_SETTINGS
        ]
    return PEER_SETTINGS[errors.argmin()]


def cell(measured):
    """Pool the seconds of all conversations, and of each half."""
    halves = np.reshape(measured, (len(HALVES), -1, 3)).sum(axis=1)
    shares = [wrong / named for wrong, named, _ in (halves.sum(axis=0), *halves)]
    return "{:.1%} ({:.1%}, {:.1%})".format(*shares)


def accuracy_rows(peer):
    for index, (name, options) in enumerate(CONDITIONS.items()):
        cases = []
        for half, number in product(HALVES, range(N_CONVERSATIONS)):
            talk = conversation(half, number, **options)
            turns = enrolled(talk).segment((talk.samples, RATE))
            last = talk.turns[-1][1]
            turns = [t._replace(end=min(t.end, last)) for t in turns if t.start < last]
            windows = peer and peer.scores(talk, f"{index}-{half}-{number}")
            cases.append((talk, turns, windows))
        ours = np.array([seconds(talk, turns) for talk, turns, _ in cases])
        theirs = ""
        if peer:
            setting = best_setting(cases[:N_CONVERSATIONS])
            theirs = cell(
                [
                    seconds(talk, peer_turns(talk, windows, setting, turns))
                    for talk, turns, windows in cases
                ]
            )
        _, named, total = ours.sum(axis=0)
        worst = f"{np.max(ours[:, 0] / ours[:, 1]):.1%}"
        gaps = f"{1 - named / total:.0%}"
        yield name, f"{total / 60:.0f}", cell(ours), worst, theirs, gaps


def main():
    peer = SlidingWindows() if "--peers" in sys.argv else None
    print("Speech given to the wrong speaker: all (development half, other half).")
    header = "Enrolled from", "Minutes", "Ours", "Worst", "Resemblyzer", "Gaps"
    print_table(header, accuracy_rows(peer))


if __name__ == "__main__":
    main()
