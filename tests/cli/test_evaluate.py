import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import lfilter
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

from sklearn_pbsom import MFCC, EMMixture, SpeakerDiarizer, SpeakerIdentifier, load
from sklearn_pbsom.datasets import load_speakers, make_speakers, speaker_folds
from sklearn_pbsom.evaluation import compare_mixtures
from sklearn_pbsom.metrics import (
    diarization_error_rate,
    equal_error_rate,
    error_rate_interval,
)
from sklearn_pbsom.transcripts import write_turns


def test_errors_and_their_interval(pbsom):
    shutil.copy("bob.wav", "tests/ada/mislabelled.wav")
    tests = load_speakers("tests")
    rate, low, high = error_rate_interval(
        tests.target, load("m.pbsom").predict(tests.data)
    )
    done = pbsom("evaluate voices tests others --json")
    (found,) = done.records
    assert (found["errors"], found["tests"], found["strangers"]) == (1, 7, 6)
    assert [found[f"error_rate{end}"] for end in ("", "_low", "_high")] == [
        rate,
        low,
        high,
    ]
    assert (done.code, found["optimistic"]) == (0, False)
    model = load("m.pbsom").set_params(unknown_label="")
    names, others = model.predict(tests.data), load_speakers("others")
    assert found["misnamed"] == np.sum((names != "") & (names != tests.target)) == 1
    assert found["rejected"] == np.sum(names == "")
    assert found["strangers_named"] == np.sum(model.predict(others.data) != "")
    truth = np.append(tests.target, others.target)[:, None] == model.classes_
    trials = truth.ravel(), model.score_speakers(tests.data + others.data).ravel()
    assert found["eer"] == pytest.approx(equal_error_rate(*trials))
    assert found["eer"] > 0
    table = pbsom("evaluate voices tests").out
    assert "1 of 7" in table
    assert "gives 1 another's name" in table
    assert f"{low:.1%} to {high:.1%}" in table
    (saved,) = pbsom("evaluate m.pbsom tests others --json").records
    assert saved | {"seconds": 0} == found | {"seconds": 0}


def test_without_tests_whole_recordings_are_held_out(pbsom):
    shutil.copy("bob.wav", "voices/ada/day1/mislabelled.wav")
    voices = load_speakers("voices")
    folds = speaker_folds(voices.data, voices.target, voices.groups)
    model = make_pipeline(MFCC(), SpeakerIdentifier(EMMixture(2), random_state=0))
    answers = cross_val_predict(model, folds.data, folds.target, cv=folds.cv)
    done = pbsom("evaluate voices --system em --components 2 --json")
    assert done.records[0]["errors"] == np.sum(answers != folds.target) > 0
    assert (done.records[0]["tests"], done.records[0]["optimistic"]) == (13, False)
    assert "2 folds that hold out whole recordings" in done.err


def test_optimistic_figures_say_so(pbsom):
    for line in ("voices voices", "m.pbsom voices"):
        assert "optimistic: 12 of the 12" in pbsom(f"evaluate {line}").out
    Path("flat.csv").write_text(
        "path,speaker\n"
        + "".join(f"{p},{p.parts[1]}\n" for p in Path("voices").rglob("*.wav"))
    )
    assert "one sitting, the figures are optimistic" in pbsom("evaluate flat.csv").out
    shutil.rmtree("voices/bob/day1")
    assert "impossible to split by recording for 'bob'" in pbsom("evaluate voices").out
    Path("one.csv").write_text("path,speaker\nada.wav,ada\nbob.wav,bob\n")
    assert pbsom("evaluate one.csv --json").records[0]["optimistic"]


def test_other_parts_of_an_enrolled_file_are_optimistic_too(pbsom):
    rows = "path,speaker,start,end\ntalk.wav,ada,{},{}\ntalk.wav,bob,{},{}\n"
    Path("first.csv").write_text(rows.format(0, 2, 4, 6))
    Path("second.csv").write_text(rows.format(2, 4, 6, 8))
    pbsom("enroll talk.pbsom first.csv")
    for enrolled in ("first.csv", "talk.pbsom"):
        assert "optimistic: 2 of the 2" in pbsom(f"evaluate {enrolled} second.csv").out


def test_a_copy_of_a_recording_is_not_tested_against_it(pbsom):
    (before,) = pbsom("evaluate voices --json").records
    shutil.copytree("voices/ada/day0", "voices/ada/day0 (copy)")
    done = pbsom("evaluate voices --json")
    assert done.records[0] | {"seconds": 0} == before | {"seconds": 0}
    assert "2 duplicate clips" in done.err


@pytest.mark.parametrize(("line", "n_tests"), [("voices", 12), ("voices tests", 6)])
def test_bad_files_are_reported_once_and_left_out(pbsom, line, n_tests):
    shutil.copy("broken.wav", "voices/ada")
    done = pbsom(
        f"evaluate {line} --system recognizer --system soem --components 4 --json"
    )
    assert done.code == 3
    assert done.err.count("broken.wav") == 1
    assert [(r["system"], r["tests"]) for r in done.records] == [
        ("recognizer", n_tests),
        ("soem", n_tests),
    ]


def test_plots(pbsom):
    pytest.importorskip("matplotlib")
    assert pbsom("evaluate voices tests --plots out/put").code == 0
    for name in ("det", "scores-recognizer"):
        assert Path(f"out/put/{name}.png").read_bytes().startswith(b"\x89PNG")
    assert pbsom("evaluate m.pbsom tests --plots out/put").code == 0
    photograph = b"\x89PNG of my own"
    Path("out/put/det.png").write_bytes(photograph)
    done = pbsom("evaluate voices tests --plots out/put")
    assert (done.code, done.out) == (2, "")
    assert Path("out/put/det.png").read_bytes() == photograph


def test_the_papers_comparison_is_that_of_python(pbsom):
    shutil.copy("bob.wav", "tests/ada/mislabelled.wav")
    sizes = "--components 2 --components 4 --enroll-seconds 1 --seeds 1"
    done = pbsom(f"evaluate voices tests --papers {sizes} --json --plots out")
    expected = compare_mixtures(
        "voices", "tests", n_components=[2, 4], enroll_seconds=1, n_seeds=1
    ).records()
    same = {"seconds": 0, "optimistic": False}
    assert [one | same for one in done.records] == [one | same for one in expected]
    assert min(one["errors"] for one in done.records) >= 1
    assert Path("out/comparison.png").read_bytes().startswith(b"\x89PNG")


def test_rttm_references_give_the_diarization_error_rate(pbsom):
    truth = [(0, 3, "x"), (3, 8, "y")]  # A second is Ada's in fact.
    write_turns(truth, "talk.rttm")
    turns = load("m.pbsom").segment("talk.wav")
    own, pooled = pbsom("evaluate m.pbsom talk.rttm --json").records
    expected = diarization_error_rate(truth, turns, collar=0.25)
    assert own["der"] == pooled["der"] == pytest.approx(expected)
    assert own["confusion"] == pytest.approx(0.75, abs=0.3)
    assert (own["file"], pooled["file"], own["speakers_found"]) == ("talk.wav", None, 2)
    done = pbsom("evaluate talk.wav ada.wav --rttm talk.rttm --collar 0")
    rate = diarization_error_rate(truth, SpeakerDiarizer().diarize("talk.wav"))
    assert done.out.splitlines()[1].split()[:2] == ["talk.wav", f"{rate:.1%}"]
    assert "without a reference: 'ada.wav'" in done.err
    assert "No recording has a reference" in pbsom("evaluate ada.wav talk.rttm").err


def test_tune_saves_a_model_that_the_other_commands_take(pbsom):
    done = pbsom("tune em.pbsom voices --candidates 4 --components 4 --force --json")
    untuned, best = done.records
    assert (untuned["n_components"], untuned["n_selected_features"]) == (4, 19)
    assert untuned["normalize"] is None
    assert load("em.pbsom")[0].normalize == best["normalize"]
    assert best["accuracy_high"] >= best["accuracy"] >= best["accuracy_low"] > 0
    assert (untuned["relevance"], untuned["compensation"]) == (0, 0)
    identifier = load("em.pbsom")[-1]
    assert len(identifier.selected_features_) == best["n_selected_features"]
    assert identifier.mixture.max_iter == best["max_iter"]
    assert "12 clips enrolled already" in pbsom("enroll em.pbsom voices others").err
    assert pbsom("evaluate em.pbsom voices --json").records[0]["optimistic"]
    assert pbsom("identify em.pbsom dev.wav --json").records[0]["speaker"] == "dev"
    assert "untuned" in pbsom("tune new.pbsom voices --candidates 1").out


def test_tune_compensates_where_microphones_differ(pbsom):
    voices = make_speakers(3, n_recordings=2, n_clips=1, random_state=0)
    # Each speaker's second recording is made with the next speaker's microphone.
    echoes = np.eye(12)[0] + 0.95 * np.eye(12)[[5, 8, 8, 11, 11, 5]]
    for index, (samples, rate) in enumerate(voices.data):
        heard = lfilter([1], echoes[index], samples)
        path = Path("microphones", voices.target[index], f"{index}.wav")
        path.parent.mkdir(parents=True, exist_ok=True)
        wavfile.write(path, rate, heard / np.abs(heard).max())
    done = pbsom("tune new.pbsom microphones --candidates 8 --components 4 --json")
    untuned, best = done.records
    assert best["compensation"] > 0 or best["normalize"] == "mean"
    assert best["recorded_accuracy"] >= untuned["recorded_accuracy"]


def test_the_demo_and_what_it_suggests(pbsom):
    done = pbsom("demo --write demo")
    assert done.code == 0
    assert "synthetic" in done.out
    rows = [line.split() for line in done.out.splitlines() if " of 36 " in line]
    assert [row[0] for row in rows] == ["recognizer", "em", "daem", "soem"]
    assert int(rows[0][1]) <= 4
    assert all(int(row[1]) <= 14 for row in rows)  # Chance makes 33 errors.
    for line in done.out.splitlines()[-2:]:
        assert pbsom(line.replace("pbsom ", "", 1)).code == 0
