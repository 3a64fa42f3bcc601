import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_pbsom import load
from sklearn_pbsom.datasets import load_speakers
from sklearn_pbsom.persistence import ModelFile


def scores(path):
    return load(path).score_speakers(["ada.wav", "dev.wav"])


def test_calibrate_reports_what_changed_and_is_undone(pbsom):
    shutil.copytree("others/dev", "tests/dev")
    clips, original = load_speakers("tests"), Path("m.pbsom").read_bytes()

    def mistakes():
        named = load("m.pbsom").set_params(unknown_label="").predict(clips.data) != ""
        stranger = clips.target == "dev"
        return int(np.sum(~named & ~stranger)), int(np.sum(named & stranger))

    before, out, after = mistakes(), pbsom("calibrate m.pbsom tests").out, mistakes()
    assert "Counted as strangers: 'dev'." in out
    for text in (out, pbsom("info m.pbsom").out):
        words = " ".join(text.split())
        assert f"turned away {before[0]} of 6 {after[0]} of 6" in words
        assert f"named {before[1]} of 6 {after[1]} of 6" in words
    report = pbsom("info m.pbsom --json").records[0]["calibration"]
    assert report["strangers_named"] == [before[1], after[1]]
    assert Path("m.pbsom").read_bytes() != original
    assert pbsom("calibrate m.pbsom --undo").code == 0
    assert Path("m.pbsom").read_bytes() == original


@pytest.mark.parametrize(
    "line",
    ["calibrate m.pbsom tests", "evaluate voices tests", "evaluate m.pbsom tests"],
)
def test_a_look_alike_is_not_taken_for_a_stranger(pbsom, line):
    Path("tests/ada").rename("tests/Ada")
    done = pbsom(line)
    assert (done.code, done.out) == (2, "")
    assert all(words in done.err for words in ("'Ada'", "'ada'", "differ only"))


@pytest.mark.parametrize("model", ["m.pbsom", "em.pbsom"])
def test_calibrate_names_every_bad_file(pbsom, model):
    for bad in ("broken.wav", "silence.wav"):
        shutil.copy(bad, "tests/ada")
    done = pbsom(f"calibrate {model} tests")
    assert (done.code, done.err.count(".wav'")) == (2, 2)
    assert "on 6 clips" in pbsom(f"calibrate {model} tests --skip-bad").out


def test_forget_drops_notes_that_may_name_the_speaker(pbsom):
    with ModelFile.edit("m.pbsom") as file:
        file.notes = {"owner": "cyd"}
    pbsom("enroll m.pbsom others")
    assert ModelFile.read("m.pbsom").notes == {"owner": "cyd"}
    pbsom("forget m.pbsom cyd")
    content = Path("m.pbsom").read_bytes()
    assert b"bob/" in content or b"day0/" in content
    assert b'"cyd' not in content
    assert "cyd".encode("utf-32-le") not in content


def test_rename_keeps_the_voice(pbsom):
    before = scores("m.pbsom")
    assert pbsom("rename m.pbsom ada Ada").code == 0
    assert load("m.pbsom").classes_.tolist() == ["Ada", "bob", "cyd"]
    assert_allclose(scores("m.pbsom"), before)


def test_merged_models_and_speakers_equal_one_enrollment(pbsom):
    pbsom("enroll a.pbsom voices/ada/day0 --name ada")
    pbsom("enroll b.pbsom voices/ada/day1 --name lovelace")
    pbsom("enroll whole.pbsom voices/ada --name ada")
    other = Path("b.pbsom").read_bytes()
    assert "holds 2 speakers" in pbsom("merge a.pbsom b.pbsom").out
    assert "holds 1 speaker" in pbsom("merge a.pbsom lovelace ada").out
    assert Path("b.pbsom").read_bytes() == other
    assert load("a.pbsom").classes_.tolist() == ["ada"]
    assert_allclose(scores("a.pbsom"), scores("whole.pbsom"), atol=0.05)


@pytest.mark.parametrize("clip", ["5", "bob.wav"])
def test_a_wrong_clip_is_marked_and_removed(pbsom, clip):
    before = scores("m.pbsom")
    pbsom("enroll m.pbsom --name ada bob.wav --force")
    clips = pbsom("info m.pbsom ada --json").records
    assert [(one["number"], one["name"]) for one in clips if one["odd"]] == [
        (5, "bob.wav")
    ]
    assert "bob.wav     sounds like somebody else" in pbsom("info m.pbsom --clips").out
    assert pbsom(f"forget m.pbsom ada --clip {clip}").code == 0
    assert_allclose(scores("m.pbsom"), before)


def test_numbers_of_clips_are_those_that_info_showed(pbsom):
    def names():
        return [one["name"] for one in pbsom("info m.pbsom ada --json").records]

    before = names()
    pbsom("forget m.pbsom ada --clip 1 --clip 3")
    assert names() == before[1::2]
