"""Time and memory of SpeakerRecognizer: python -m benchmarks.recognizer_speed.

Add --peers to time the usual recipe and Resemblyzer too, which takes minutes.
"""

import subprocess
import sys
import tempfile
from copy import copy, deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

from sklearn_pbsom import SpeakerRecognizer

from ._common import best_times, print_table
from .recognizer import split

# Run in a process of its own, whose peak memory is then that of this job.
LONG_CLIP = """
import re, sys, time
from sklearn_pbsom import SpeakerRecognizer
model = SpeakerRecognizer().fit(sys.argv[1:2], ["ada"])
start = time.perf_counter()
model.predict(sys.argv[2:])
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - start, int(peak) / 1024)
"""


def whole_job(model):
    model.fit(*split("books/enroll")).predict(split("books/test")[0])


def peer_rows(peers):
    models = {"SpeakerRecognizer": SpeakerRecognizer(), **peers}
    times = best_times({name: partial(whole_job, m) for name, m in models.items()})
    for name, seconds in times.items():
        target = "8x" if name == "Usual recipe" else ""
        ratio = seconds / times["SpeakerRecognizer"]
        yield name, f"{seconds:.1f} s", f"{ratio:.1f}x", target


def crowded(model, n_speakers):
    """Fill the gallery with copies of its voiceprints, which cost as much as any."""
    crowd = copy(model)
    crowd.classes_ = np.array([f"{i:04}" for i in range(n_speakers)])
    crowd.voiceprints_ = [
        deepcopy(model.voiceprints_[i % len(model.classes_)]) for i in range(n_speakers)
    ]
    return crowd


def gallery_rows(model):
    clip, speech = split("books/test")[0][:1], split("books/enroll")[0][:6]
    models = {size: crowded(model, size) for size in (40, 5000)}
    jobs = {
        "Answer one 8 s clip": (lambda m: m.predict(clip), "40 ms, then 2x"),
        "Enroll one more, from 60 s": (lambda m: copy(m).enroll(speech, "new"), "1x"),
    }
    for name, (job, target) in jobs.items():
        calls = {size: partial(job, model) for size, model in models.items()}
        few, many = best_times(calls, rounds=30, budget=1.5).values()
        yield (
            name,
            f"{few * 1e3:.1f} ms",
            f"{many * 1e3:.1f} ms",
            f"{many / few:.2f}x",
            target,
        )


def long_clip_row():
    paths = split("books/enroll")[0][:6]
    minute = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in paths])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.flac")
        with soundfile.SoundFile(path, "w", 16000, 1) as file:
            for _ in range(180):
                file.write(minute)
        command = [sys.executable, "-c", LONG_CLIP, paths[0], path]
        seconds, megabytes = map(float, subprocess.check_output(command).split())
    return "3 hours of FLAC", f"{seconds:.1f} s", f"{megabytes:.0f} MB", "1,000 MB"


def main():
    model = SpeakerRecognizer().fit(*split("books/enroll"))
    model.predict(split("books/test")[0][:1])
    peers = {}
    if "--peers" in sys.argv:
        from ._peers import Resemblyzer, UsualRecipe

        peers = {"Usual recipe": UsualRecipe(), "Resemblyzer": Resemblyzer()}
        peers["Resemblyzer"].features(split("books/test")[0][0])
    with threadpool_limits(1):
        print_table(
            ["Enroll and identify `books`", "Time", "Over ours", "Target"],
            peer_rows(peers),
        )
    print_table(
        ["", "40 enrolled", "5,000 enrolled", "Ratio", "Target"], gallery_rows(model)
    )
    print_table(["", "Time", "Peak memory of the process", "Target"], [long_clip_row()])


if __name__ == "__main__":
    main()
