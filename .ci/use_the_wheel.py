"""Enroll and identify compressed files through the installed command."""

import json
import subprocess
from pathlib import Path

import av

from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.transcripts import write_report

CODECS = {"flac": "flac", "mp3": "libmp3lame", "m4a": "aac"}


def _write(path, samples, rate):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(CODECS[path.suffix[1:]], rate=rate, layout="mono")
        stream.codec_context.bit_rate = 64000
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = rate
        container.mux(stream.encode(frame) + stream.encode(None))


def _pbsom(*arguments):
    return subprocess.check_output(["pbsom", *arguments], text=True)


voices = make_speakers(2, n_recordings=1, n_clips=6, duration=6, random_state=0)
expected = {}
for index, (audio, speaker) in enumerate(zip(voices.data, voices.target, strict=True)):
    folder = "enroll" if index % 6 < 3 else "test"
    path = Path(folder, str(speaker), f"{index}.{list(CODECS)[index % 3]}")
    _write(path, *audio)
    if folder == "test":
        expected[str(path)] = str(speaker)

print(_pbsom("demo"), _pbsom("enroll", "model.pbsom", "enroll"))
lines = _pbsom("identify", "model.pbsom", *expected, "--json").splitlines()
found = [json.loads(line)["speaker"] for line in lines]
assert found == list(expected.values()), (found, expected)
print(f"Named all {len(found)} files.")
write_report([(0, 1, "ada")], "report.html")  # Its template is package data.
