"""What passes for speech: python -m benchmarks.speech_detection [SILERO_ONNX].

The argument is silero_vad_16k_sequence.onnx from the package silero-vad.
"""

import sys
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import binary_closing

from sklearn_pbsom.features._detector import detect_speech
from sklearn_pbsom.features._frames import runs
from sklearn_pbsom.features._passages import stretches
from sklearn_pbsom.transcripts import read_turns

from ._common import CORPUS, best_times, print_table

SETS = {
    "`books` lost": ["books/*/*/*.flac"],
    "`crowd` lost": ["crowd/*/*/*.mp3"],
    "`digits` lost": ["digits/*/*/*.wav"],
    "Unseen sounds passed": ["sounds/*/[45]-*", "sounds/music/[tv]*"],
    "Training sounds passed": ["sounds/*/[123]-*", "sounds/music/s*"],
}


def ours(samples, power, energy):
    found = detect_speech(power, energy)
    return found.speech if found else np.zeros(len(energy), bool)


def silero(path):
    """Return Silero VAD with its makers' thresholds, and no least length of speech."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, state = (
        onnxruntime.InferenceSession(path, options),
        np.zeros((1, 1, 128), "f"),
    )

    def detect(samples, power, energy):
        padded = np.pad(samples, (64, -len(samples) % 512))
        windows = sliding_window_view(padded, 576)[::512].copy()
        chances = session.run(None, {"input": windows, "h": state, "c": state})[0]
        speech = np.zeros(len(chances), bool)
        for start, stop in runs(chances >= 0.35):
            speech[start:stop] = np.maximum.accumulate(chances[start:stop] >= 0.5)
        return speech.take(np.arange(len(energy)) * 160 // 512, mode="clip")

    return detect


def meeting_errors(detect):
    """Return the missed and the false share, outside a collar of 0.25 s each side."""
    totals = np.zeros(3)
    for path in sorted(CORPUS.glob("meetings/*.flac")):
        found = np.concatenate([detect(*one) for one in stretches(path, None, "")])
        found = binary_closing(np.pad(found, 99), np.ones(75))[99:-99]
        times = np.arange(len(found))[:, None] / 100
        spans = np.array([turn[:2] for turn in read_turns(path.with_suffix(".rttm"))])
        truth = ((times >= spans[:, 0]) & (times < spans[:, 1])).any(axis=1)
        scored = (np.abs(times - spans.ravel()) > 0.25).all(axis=1)
        totals += np.sum([truth & ~found, found & ~truth, truth], axis=1, where=scored)
    return f"{totals[0] / totals[2]:.1%}, {totals[1] / totals[2]:.1%}"


def rows(detectors):
    for name, patterns in SETS.items():
        paths = [path for pattern in patterns for path in CORPUS.glob(pattern)]
        passed = np.zeros(len(detectors), int)
        for path in paths:
            parts = list(stretches(path, None, ""))
            passed += [any(detect(*one).any() for one in parts) for detect in detectors]
        counts = len(paths) - passed if "lost" in name else passed
        yield name, *(f"{count} of {len(paths)}" for count in counts)
    yield "`meetings`: missed, false", *map(meeting_errors, detectors)
    (part,) = stretches(CORPUS / "meetings/dev00.flac", None, "")
    times = best_times({i: partial(one, *part) for i, one in enumerate(detectors)}, 20)
    yield "Times real time", *(f"{30 / seconds:,.0f}" for seconds in times.values())


if __name__ == "__main__":
    rivals = {"Ours": ours}
    if sys.argv[1:]:
        rivals["Silero VAD"] = silero(sys.argv[1])
    print_table(("", *rivals), rows(list(rivals.values())))
