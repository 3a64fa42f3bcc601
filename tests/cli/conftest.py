import json
import shutil
import wave
from typing import NamedTuple

import numpy as np
import pytest

from sklearn_pbsom.cli import main
from sklearn_pbsom.datasets import make_speakers


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


def write_wav(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((samples * (2**15 - 1)).astype("i2").tobytes())


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    """voices/ and tests/ of ada, bob and cyd, odd files, and two enrolled models."""
    root = tmp_path_factory.mktemp("cli")
    voices = make_speakers(4, n_recordings=2, n_clips=3, duration=2.0, random_state=0)
    clips = np.reshape([samples for samples, _ in voices.data], (4, 2, 3, -1))
    # Accuracy is tested elsewhere: here a test clip is an enrolled one, made quieter.
    clips[:3, :, 2] = clips[:3, :, 0] / 2
    for (speaker, day, number), _ in np.ndenumerate(clips[..., 0]):
        name = ("ada", "bob", "cyd", "dev")[speaker]
        folder = "others" if name == "dev" else "tests" if number == 2 else "voices"
        path = root / folder / name / f"day{day}" / f"{number}.wav"
        write_wav(path, clips[speaker, day, number])
    for name, own in zip(("ada", "bob", "cyd", "dev"), clips, strict=True):
        write_wav(root / f"{name}.wav", own[0, 2])
    write_wav(root / "talk.wav", clips[:2, 0, :2].ravel())  # Ada, then Bob: 4 s each.
    write_wav(root / "silence.wav", np.zeros(16000))
    (root / "broken.wav").write_text("no audio")
    for model, options in (("m", []), ("em", ["--system", "em", "--components", "4"])):
        with pytest.raises(SystemExit, match="0"):
            main(["enroll", f"{root}/{model}.pbsom", f"{root}/voices", *options])
    return root


@pytest.fixture
def pbsom(template, tmp_path, monkeypatch, capsys):
    """Run the command in a copy of `template`: pbsom("info m.pbsom", more words)."""
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "work"))
    monkeypatch.delenv("PBSOM_TRACEBACK", raising=False)

    def run(line, *words):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *words])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
