from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

from sklearn_pbsom import VoiceEncoder
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.evaluation import _vectors, load_trials, score_trials

FILES = ["ada/talk/1.wav", "ada/talk/2.wav", "bob/talk/1.wav"]


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    voices = make_speakers(2, n_recordings=1, n_clips=2, duration=1.0, random_state=0)
    for file, (samples, rate) in zip(FILES, voices.data, strict=False):
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        wavfile.write(file, rate, samples)


def read(text, audio=None, encoding="utf-8"):
    Path("trials").write_bytes(text.encode(encoding))
    return load_trials("trials", audio)


@pytest.mark.parametrize(
    "text",
    [
        "1 {0} {1}\n0 {0} {2}\n",
        "\ufeff# My list\r\n\r\n1\t{0}\t{1}\t\r\n 0  {0}  {2}",
        "{0} {1} target\n{0} {2} NonTarget",
        "{0},{1},1\n,,\n{0},{2},0",
        '"1";"{0}";"{1}"\n"0";"{0}";"{2}"',
        "1 ada/talk/1 2\n0 ada-talk-1 bob\\talk\\1.wav",
    ],
)
def test_every_spelling_gives_the_same_trials(text):
    trials = read(text.format(*FILES))
    files = [[Path(*trials.audio[key]) for key in pair] for pair in trials.pairs]
    assert files == [[Path(FILES[0]), Path(other)] for other in FILES[1:]]
    assert trials.targets == [True, False]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no trials"),
        ("1 2 bob\n1 a b c", "Line 2 of 'trials' is not a trial"),
        ("#N/A 2 bob", "is not a trial"),
        ("1 2 0", "is not a trial"),
        ("2 bob target\n2 bob", "Line 2 of 'trials' does not say"),
        ("1 bob target", "'1' fits several files"),
        ("bob eve target", "no recording for 'eve'"),
    ],
)
def test_doubtful_lists_are_refused(text, words):
    with pytest.raises(ValueError, match=words):
        read(text)


def test_wav_scp_and_its_commands():
    Path("data").mkdir()
    table = f"a {FILES[0]}\nb ../{FILES[2]}\nc touch ran |\n"
    Path("data/wav.scp").write_text(table)
    for audio in ("data", "data/wav.scp"):
        found = read("a b nontarget", audio).audio
        assert Path(*found["a"]).samefile(FILES[0])
        assert Path(*found["b"]).samefile(FILES[2])
    with pytest.raises(ValueError, match="commands are never run"):
        read("a c target", "data")
    assert not Path("ran").exists()


def test_a_speaker_has_the_mean_vector_and_each_file_is_heard_once(monkeypatch):
    first, second, other = VoiceEncoder().transform(FILES)
    heard, passages = [], _vectors.passages

    def noting(audio, **options):
        heard.append(audio)
        return passages(audio, **options)

    monkeypatch.setattr(_vectors, "passages", noting)
    Path("wav.scp").write_text("a1 {}\na2 {}\nb1 {}".format(*FILES))
    Path("spk2utt").write_text("a a1 a2")
    result = score_trials(read("a b1\na1 b1\nb1 a1"))
    mean = (first + second) / np.linalg.norm(first + second)
    expected = [mean @ other, first @ other, first @ other]
    assert result.scores == pytest.approx(expected, abs=1e-4)
    assert sorted(heard) == [str(Path(file)) for file in FILES]
    assert result.figures()["eer"] is None
