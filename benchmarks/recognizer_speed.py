"""Time and memory of SpeakerRecognizer, beside sherpa-onnx.

Usage: python -m benchmarks.recognizer_speed [books] [crowd] [sizes]

Targets: twice sherpa-onnx's speed; 2,000 speakers in under 200 MB; three hours of audio
in under 1,000 MB.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

from sklearn_pbsom import SpeakerRecognizer, load, save
from sklearn_pbsom.speaker import EnrollmentWarning

from ._common import NETWORK, best_times, print_table
from ._peers import SherpaOnnx
from .recognizer import SYSTEMS, split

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


def peer_rows(name):
    def whole_job(model):
        model.fit(*split(f"{name}/enroll")).predict(split(f"{name}/test")[0])

    models = {
        "sherpa-onnx": SherpaOnnx(NETWORK),
        "Neural": SpeakerRecognizer(encoder=NETWORK),
        "Classical": SpeakerRecognizer(),
    }
    clip = split(f"{name}/enroll")[0][:1]
    for model in models.values():
        model.fit(clip, ["warm"]).predict(clip)
    times = best_times({key: partial(whole_job, m) for key, m in models.items()})
    for key, seconds in times.items():
        yield key, f"{seconds:.1f} s", f"{times['sherpa-onnx'] / seconds:.2f}x"


def crowded(model, n_speakers):
    """Fill the gallery with copies of its voiceprints, which cost as much as any."""
    crowd, labels = copy(model), np.array([f"{i:04}" for i in range(n_speakers)])
    copies = (deepcopy(one) for one in islice(cycle(model.voiceprints_), n_speakers))
    crowd.gallery_ = replace(model.gallery_, labels=labels, models=tuple(copies))
    return crowd


def gallery_rows(path):
    clip, (paths, speakers) = split("books/test")[0][:1], split("books/enroll")
    for name, settings in SYSTEMS.items():
        model = SpeakerRecognizer(n_jobs=-1, **settings).fit(paths[:60], speakers[:60])
        save(crowded(model, 2000), path)
        start = time.perf_counter()
        (crowd := load(path)).predict(clip)
        first = time.perf_counter() - start
        (later,) = best_times({name: partial(crowd.predict, clip)}).values()
        size = f"{path.stat().st_size / 1e6:.0f} MB"
        yield name, size, f"{first:.1f} s", f"{later * 1e3:.0f} ms"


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
    return "3 hours of FLAC", f"{seconds:.1f} s", f"{megabytes:.0f} MB"


def main():
    warnings.simplefilter("ignore", EnrollmentWarning)
    for name in sys.argv[1:] or ("books", "crowd", "sizes"):
        if name != "sizes":
            with threadpool_limits(1):
                print_table([f"`{name}`", "Time", "Speed"], peer_rows(name))
            continue
        with tempfile.TemporaryDirectory() as folder:
            header = ["2,000 speakers", "File", "Load and answer", "Next answer"]
            print_table(header, gallery_rows(Path(folder, "crowd.pbsom")))
        print_table(["", "Time", "Peak memory of the process"], [long_clip_row()])


if __name__ == "__main__":
    main()
