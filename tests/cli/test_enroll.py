import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from sklearn_pbsom import Clip, SpeakerRecognizer, load, save
from sklearn_pbsom.datasets import load_speakers


def assert_scores_as(path, clips, names):
    expected = SpeakerRecognizer().fit(clips, names)
    assert load(path).classes_.tolist() == expected.classes_.tolist()
    assert_allclose(
        load(path).score_speakers("cyd.wav"),
        expected.score_speakers("cyd.wav"),
        0,
        0.05,
    )


def test_a_folder_and_then_more_of_it(pbsom):
    before = Path("m.pbsom").read_bytes()
    again = pbsom("enroll m.pbsom voices")
    assert again.code == 0
    assert "12 clips enrolled already" in again.err
    assert Path("m.pbsom").read_bytes() == before

    shutil.copy("ada.wav", "voices/ada")
    shutil.copytree("others/dev", "voices/dev")
    added = pbsom("enroll m.pbsom --json", str(Path("voices").rename("moved"))).records
    assert [(r["speaker"], r["new"], r["clips"]) for r in added] == [
        ("ada", False, 1),
        ("dev", True, 6),
    ]
    voices = load_speakers("moved")
    assert_scores_as("m.pbsom", voices.data, voices.target)


def test_a_manifest_with_times_and_audacity_labels(pbsom):
    Path("a.csv").write_text(
        "Path;Speaker;Start;End\ntalk.wav;007;0;4\ntalk.wav;NA;0:04;8"
    )
    Path("a.txt").write_text("0.000000\t4.000000\t007\n4.0\t8.0\tNA\n9\t9\tmark\n")
    assert pbsom("enroll a.pbsom a.csv").code == 0
    labelled = pbsom("enroll b.pbsom talk.wav --labels a.txt")
    assert labelled.err.startswith("Warning: Left out 1 label")
    clips = [Clip("talk.wav", 0, 4), Clip("talk.wav", 4, 8)]
    for path in ("a.pbsom", "b.pbsom"):
        assert_scores_as(path, clips, ["007", "NA"])


def test_strangers_in_labels_from_segment_are_not_enrolled(pbsom):
    Path("a.txt").write_text("0\t4\tada\n4\t8\tunknown\n")
    assert "saying 'unknown'" in pbsom("enroll a.pbsom talk.wav --labels a.txt").err
    assert load("a.pbsom").classes_.tolist() == ["ada"]


def test_a_name_is_the_same_however_it_is_typed(pbsom):
    pbsom("enroll x.pbsom ada.wav --name", "Zoe\u0308  K ")
    pbsom("enroll x.pbsom voices/ada --name", "Zoë K")
    assert load("x.pbsom").classes_.tolist() == ["Zoë K"]
    assert pbsom("forget x.pbsom", "Zoe\u0308 K").code == 0


def test_likely_slips_get_a_warning(pbsom):
    done = pbsom("enroll m.pbsom --name Ada voices/bob")
    assert "'Ada' and 'ada' count as two" in done.err
    assert "same audio is given for several speakers: 'Ada', 'bob'" in done.err


@pytest.mark.parametrize("model", ["m.pbsom", "em.pbsom"])
def test_a_failure_names_every_bad_file_and_changes_nothing(pbsom, model):
    before = {path: path.read_bytes() for path in Path().glob("*.pbsom*")}
    files = "--name dev dev.wav broken.wav silence.wav gone.wav"
    for target in (model, "new.pbsom"):
        done = pbsom(f"enroll {target} {files}")
        assert (done.code, done.out) == (2, "")
        assert all(f"{name}.wav" in done.err for name in ("broken", "silence", "gone"))
    assert {path: path.read_bytes() for path in Path().glob("*.pbsom*")} == before
    done = pbsom(f"enroll {model} {files} --skip-bad --json")
    assert (done.code, done.records[0]["clips"]) == (0, 1)


@pytest.mark.parametrize("model", ["m.pbsom", "em.pbsom"])
def test_forget_leaves_no_trace(pbsom, model):
    before = Path(model).read_bytes()
    pbsom(f"enroll {model} others/dev --name", "Devendra Long-Name")
    assert b"Devendra" in Path(model).read_bytes()
    assert pbsom(f"forget {model}", "Devendra Long-Name").code == 0
    assert Path(model).read_bytes() == before
    assert pbsom(f"forget {model} ada nobody").code == 2
    assert Path(model).read_bytes() == before


def test_everybody_can_go_and_come_back(pbsom):
    assert "0 speakers" in pbsom("forget m.pbsom ada bob cyd").out
    assert "Nobody is enrolled" in pbsom("identify m.pbsom ada.wav").err
    assert len(pbsom("enroll m.pbsom voices --json").records) == 3


def test_the_model_keeps_its_own_settings(pbsom):
    model = SpeakerRecognizer(unknown_label="?", false_accept_rate=0.01, verbose=True)
    save(model, "x.pbsom")
    assert pbsom("enroll x.pbsom voices --jobs 2").err == ""
    assert load("x.pbsom").get_params() == model.get_params()


def test_info(pbsom):
    (summary,) = pbsom("info m.pbsom --json").records
    assert (summary["system"], summary["false_accept_rate"]) == ("recognizer", 0.05)
    assert [one["speaker"] for one in summary["speakers"]] == ["ada", "bob", "cyd"]
    (papers,) = pbsom("info em.pbsom --json").records
    assert (papers["system"], papers["false_accept_rate"]) == ("em", None)
    assert all(
        3 < one["seconds"] < 8 for one in summary["speakers"] + papers["speakers"]
    )
    assert pbsom("info em.pbsom --csv").out.startswith('speaker,seconds\n"ada",')


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("enroll ada.wav voices", "'ada.wav' is not a sklearn_pbsom model"),
        ("enroll voices m.pbsom", "it is a folder"),
        ("enroll gone/m.pbsom voices", "there is no folder"),
        ("enroll m.pbsom gone", "no folder or manifest 'gone'"),
        ("enroll m.pbsom dev.wav", "Who speaks in 'dev.wav'? Give --name"),
        ("enroll m.pbsom voices/ada/day0", "There are no speakers"),
        ("enroll m.pbsom --name= dev.wav", "name is empty"),
        ("enroll m.pbsom talk.wav --labels gone.txt", "gone.txt"),
        ("enroll m.pbsom talk.wav --labels a.txt --name x", "no --name"),
        ("enroll m.pbsom others --system em", "its system is recognizer"),
        ("enroll em.pbsom others --components 8", "em with 4 components"),
        ("enroll x.pbsom voices --components 8", "Add --system"),
        ("enroll x.pbsom voices --system em --components 5000", "frames for 5000"),
        ("identify gone.pbsom ada.wav", "no model file 'gone.pbsom'"),
        ("identify ada.wav m.pbsom", "not a sklearn_pbsom model"),
        ("identify m.pbsom ada.wav --json --csv", "only one"),
        ("identify m.pbsom ada.wav --false-accept-rate 5", "give 0.05"),
        ("forget gone.pbsom ada", "no model file"),
        ("forget m.pbsom zzz", "Enrolled: 'ada', 'bob', 'cyd'"),
        ("evaluate voices others", "None of the test speakers ('dev')"),
        ("evaluate others", "fewer than two"),
        ("evaluate m.pbsom", "needs TEST"),
        ("tune m.pbsom voices", "--force"),
        ("tune ada.wav voices --force", "not a sklearn_pbsom model"),
        ("tune x.pbsom others", "two or more"),
        ("demo --write voices", "not empty"),
    ],
)
def test_mistakes_are_explained_and_touch_no_file(pbsom, line, words):
    def files():
        return {p: p.stat().st_mtime_ns for p in Path().rglob("*") if p.is_file()}

    before, done = files(), pbsom(line)
    assert (done.code, done.out) == (2, "")
    assert words in done.err
    assert files() == before
