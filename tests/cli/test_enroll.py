import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from sklearn_pbsom import Clip, SpeakerRecognizer, load, save
from sklearn_pbsom.datasets import load_speakers
from sklearn_pbsom.encoders._network import _open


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
    Path("a.txt").write_text("0\t4\tada\n4\t6\tunknown\n6\t8\tunknown 2\n")
    assert "saying 'unknown'" in pbsom("enroll a.pbsom talk.wav --labels a.txt").err
    assert load("a.pbsom").classes_.tolist() == ["ada"]


def test_a_name_is_the_same_however_it_is_typed(pbsom):
    pbsom("enroll x.pbsom ada.wav --name", "Zoe\u0308  K ")
    pbsom("enroll x.pbsom voices/ada --name", "Zoë K")
    assert load("x.pbsom").classes_.tolist() == ["Zoë K"]
    assert pbsom("forget x.pbsom", "Zoe\u0308 K").code == 0


def test_the_same_audio_under_two_names_gets_warnings(pbsom):
    done = pbsom("enroll m.pbsom --name Robert voices/bob")
    assert done.code == 0
    assert "same audio is given for several speakers: 'Robert' and 'bob'" in done.err
    assert "Warning: These sound alike: 'Robert' and 'bob'" in done.err


def test_another_voice_is_enrolled_only_by_force(pbsom):
    before = Path("m.pbsom").read_bytes()
    refused = pbsom("enroll m.pbsom --name ada bob.wav")
    assert (refused.code, Path("m.pbsom").read_bytes()) == (2, before)
    assert "another voice: 'bob.wav' as 'ada'" in refused.err
    forced = pbsom("enroll m.pbsom --name ada bob.wav --force --json")
    assert (forced.code, forced.records[0]["clips"]) == (0, 1)
    assert forced.err.startswith("Warning: This is clearly another voice")


def test_a_network_and_its_new_place(pbsom, make_network):
    shutil.copy(make_network(), "net.onnx")
    done = pbsom("enroll x.pbsom voices --encoder net.onnx --no-fuse")
    assert (done.code, "campplus" in done.err, load("x.pbsom").fuse) == (
        0,
        False,
        False,
    )
    assert pbsom("info x.pbsom --json").records[0]["encoder"] == "net.onnx"
    answers = pbsom("identify x.pbsom ada.wav bob.wav --json").records
    Path("net.onnx").rename("moved.onnx")
    _open.cache_clear()
    lost = pbsom("identify x.pbsom ada.wav bob.wav")
    assert (lost.code, lost.err.count("--encoder PATH")) == (2, 1)
    line = "identify x.pbsom ada.wav bob.wav --json --encoder"
    assert pbsom(line, "moved.onnx").records == answers
    assert "is another" in pbsom(line, str(make_network(seed=1))).err
    assert pbsom("enroll x.pbsom voices --encoder moved.onnx").code == 0
    assert load("x.pbsom").encoder == "moved.onnx"


def test_only_a_new_classical_model_gets_the_hint(pbsom):
    assert pbsom("enroll x.pbsom voices").err.count("--encoder campplus") == 1
    assert pbsom("enroll x.pbsom others").err == ""
    assert pbsom("enroll y.pbsom others --system em --components 2").err == ""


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
    assert "Devendra Long-Name" in load(model).classes_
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
        ("enroll x.pbsom voices --encoder gone.onnx", "no encoder 'gone.onnx'"),
        ("enroll x.pbsom voices --system em --encoder a.onnx", "Only the recognizer"),
        ("enroll x.pbsom voices --no-fuse", "needs a network"),
        ("enroll m.pbsom others --no-fuse", "The model exists"),
        ("enroll m.pbsom --name Ada dev.wav", "'Ada' and 'ada' differ only by case"),
        ("enroll m.pbsom --name dev broken.wav --skip-bad", "None of the recordings"),
        ("identify m.pbsom ada.wav --encoder ada.wav", "'ada.wav' is another"),
        ("identify m.pbsom ada.wav --track 1", "track"),
        ("rename m.pbsom ada bob", "'bob' is enrolled already"),
        ("rename m.pbsom ada BOB", "'BOB' and 'bob' differ only by case"),
        ("merge m.pbsom ada", "into whom"),
        ("merge m.pbsom em.pbsom", "only the recognizer merges"),
        ("forget m.pbsom ada --clip 1 --clip 9", "no clip for number 9"),
        ("forget m.pbsom ada bob --clip 1", "one NAME"),
        ("calibrate m.pbsom", "either"),
        ("evaluate voices --seeds 2", "need --papers"),
        ("compare ada.wav silence.wav", "no speech in 'silence.wav'"),
        ("embed ada.wav -o bob.wav --force", "names no format"),
        ("group voices -o gone/a.csv", "folder does not exist"),
        ("listen em.pbsom ada.wav", "only the recognizer listens"),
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
