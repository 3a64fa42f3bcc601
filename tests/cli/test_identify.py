import csv
import io
import shutil

import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from sklearn_pbsom import (
    MFCC,
    EMMixture,
    SFLASearchCV,
    SpeakerIdentifier,
    SpeakerRecognizer,
    load,
    save,
)
from sklearn_pbsom.datasets import load_speakers

FILES = ["ada.wav", "./bob.wav", "cyd.wav", "dev.wav"]


def speakers(outcome):
    return [record["speaker"] for record in outcome.records]


def test_json_gives_the_answers_of_the_estimator(pbsom):
    done = pbsom("identify m.pbsom --json", *FILES)
    model = load("m.pbsom").set_params(unknown_label="")
    scores, names = model.score_speakers(FILES), model.predict(FILES)
    assert (done.code, done.err) == (0, "")
    assert done.records == [
        {
            "file": file,
            "speaker": name or None,
            "score": pytest.approx(row.max()),
            "nearest": model.classes_[row.argmax()],
            "probability": pytest.approx(answer.candidates[0].probability),
        }
        for file, name, row, answer in zip(
            FILES, names.tolist(), scores, model.identify(FILES), strict=True
        )
    ]
    assert speakers(done)[:3] == ["ada", "bob", "cyd"]


def test_top_lists_the_runners_up_in_every_format(pbsom):
    model = load("m.pbsom")
    scores = model.score_speakers("bob.wav")[0]
    _, second, third = model.classes_[(-scores).argsort()].tolist()
    found, silent = pbsom("identify m.pbsom bob.wav silence.wav --top 9 --json").records
    assert [one["speaker"] for one in found["runners_up"]] == [second, third]
    assert (silent["runners_up"], silent["probability"]) == ([], 0)
    out = pbsom("identify m.pbsom bob.wav --top 2 --csv").out
    (row,) = csv.DictReader(io.StringIO(out))
    assert (row["nearest_2"], "nearest_3" in row) == (second, False)
    assert float(row["score_2"]) == pytest.approx(sorted(scores)[1])
    assert pbsom("identify m.pbsom bob.wav --top 2").out.endswith(f"or {second}\n")


def test_verify_rejects_a_conversation(pbsom):
    done = pbsom("verify m.pbsom ada talk.wav")
    assert done.code == 1
    assert "rejected: several voices" in done.out


def test_a_stranger_is_nobody_unless_the_set_is_closed(pbsom):
    assert pbsom("calibrate m.pbsom others").code == 0
    assert speakers(pbsom("identify m.pbsom dev.wav --json")) == [None]
    (nearest,) = load("m.pbsom").predict("dev.wav")
    table = pbsom("identify m.pbsom dev.wav").out
    assert f"(unknown voice) nearest: {nearest}" in table
    for option in ("--closed-set", "--false-accept-rate 0.9999999"):
        assert speakers(pbsom(f"identify m.pbsom dev.wav --json {option}")) != [None]


@pytest.mark.parametrize("model", ["m.pbsom", "em.pbsom"])
def test_silence_is_never_named(pbsom, model):
    done = pbsom(f"identify {model} silence.wav --json")
    assert (done.code, speakers(done)) == (0, [None])
    assert "no speech" in pbsom(f"identify {model} silence.wav").out
    closed = pbsom(f"identify {model} silence.wav --closed-set")
    assert (closed.code, closed.out) == (2, "")
    assert "silence.wav" in closed.err


def test_bad_files_are_reported_and_the_rest_answered(pbsom, tmp_path):
    (tmp_path / "empty").mkdir()
    done = pbsom("identify m.pbsom --json broken.wav ada.wav gone.wav ../empty bob.wav")
    assert (done.code, speakers(done)) == (3, ["ada", "bob"])
    assert len(done.err.splitlines()) == 3
    assert all(name in done.err for name in ("broken.wav", "gone.wav", "empty"))


def test_a_folder_stands_for_its_audio(pbsom):
    shutil.copy("broken.wav", "tests/notes.txt")
    done = pbsom("identify m.pbsom tests --json --closed-set")
    assert (done.code, speakers(done)) == (0, sorted(["ada", "bob", "cyd"] * 2))


def test_verify_agrees_with_the_estimator_and_exits_by_its_verdict(pbsom):
    pbsom("calibrate m.pbsom others")
    files = [*FILES, "silence.wav"]
    done = pbsom("verify m.pbsom ada --json", *files)
    verdicts = [record["accepted"] for record in done.records]
    assert verdicts == load("m.pbsom").verify(files, "ada").tolist()
    assert done.code == 1
    assert pbsom("verify m.pbsom ada ada.wav").code == 0
    assert pbsom("verify m.pbsom ada ada.wav gone.wav").code == 3
    assert "rejected" in pbsom("verify m.pbsom ada dev.wav").out
    assert "Did you mean 'ada'?" in pbsom("verify m.pbsom Ada ada.wav").err


def test_the_papers_system_says_that_it_needs_calibrating(pbsom):
    done = pbsom("identify em.pbsom ada.wav --json")
    assert speakers(done) == ["ada"]
    assert "pbsom calibrate em.pbsom" in done.err
    assert pbsom("identify em.pbsom ada.wav --closed-set").err == ""
    assert pbsom("verify em.pbsom ada ada.wav").code == 2
    assert "is enrolled" in pbsom("calibrate em.pbsom voices").err
    assert pbsom("calibrate em.pbsom tests").code == 0
    assert pbsom("identify em.pbsom ada.wav").err == ""
    done = pbsom("verify em.pbsom ada ada.wav bob.wav --json --false-accept-rate 0.2")
    assert [record["accepted"] for record in done.records] == [True, False]


def test_integer_labels_stay_integers(pbsom):
    save(SpeakerRecognizer(unknown_label=-1).fit(FILES[:2], [0, 10]), "n.pbsom")
    assert pbsom("enroll n.pbsom --name 7 cyd.wav").code == 0
    assert "are numbers" in pbsom("enroll n.pbsom --name dev dev.wav").err
    assert speakers(pbsom("identify n.pbsom --json", *FILES[:3])) == [0, 10, 7]
    assert pbsom("verify n.pbsom 0 ada.wav").code == 0
    assert "Counted as strangers: 'dev'." in pbsom("calibrate n.pbsom others").out
    assert pbsom("rename n.pbsom 10 11").code == 0
    assert pbsom("forget n.pbsom 0").code == 0
    model = load("n.pbsom")
    assert (model.classes_.tolist(), model.unknown_label) == ([7, 11], -1)


def test_wrapped_models_from_python(pbsom):
    voices = load_speakers("voices")
    identifier = SpeakerIdentifier(EMMixture(4), random_state=0, verbose=1)
    model = make_pipeline(make_pipeline(MFCC(verbose=True)), "passthrough", identifier)
    search = SFLASearchCV(model, {"speakeridentifier__mixture__tol": [0.01]}, cv=2)
    for wrapped in (search, model):
        save(FrozenEstimator(wrapped.fit(voices.data, voices.target)), "w.pbsom")
        done = pbsom("identify w.pbsom bob.wav --json --closed-set")
        assert (speakers(done), done.err) == (["bob"], "")


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (EMMixture(), "knows no speakers"),
        (SpeakerIdentifier(), "takes frames"),
        (SpeakerRecognizer(), "Nobody is enrolled"),
    ],
)
def test_models_that_cannot_listen(pbsom, model, words):
    save(model, "w.pbsom")
    done = pbsom("identify w.pbsom ada.wav")
    assert done.code == 2
    assert words in done.err
    assert type(model).__name__ in pbsom("info w.pbsom").out


@pytest.mark.parametrize(
    ("name", "in_table", "in_csv"),
    [
        ("unknown", "unknown", "unknown"),
        ("[red]:smile:[/]", "[red]:smile:[/]", "[red]:smile:[/]"),
        ("\x1b[2J\x9b\u202e", r"\x1b[2J\x9b\u202e", r"\x1b[2J\x9b\u202e"),
        ('=1+1;"=2"', '=1+1;"=2"', '\'=1+1;"=2"'),
        ("李 Zoë", "李 Zoë", "李 Zoë"),
    ],
)
def test_names_stay_text(pbsom, name, in_table, in_csv):
    assert in_table in pbsom("enroll x.pbsom ada.wav --name", name).out
    assert in_table in pbsom("info x.pbsom").out
    assert pbsom("identify x.pbsom ada.wav").out.endswith(f"  {in_table}\n")
    assert speakers(pbsom("identify x.pbsom ada.wav --json")) == [name]
    out = pbsom("identify x.pbsom ada.wav silence.wav --csv").out
    assert [row["speaker"] for row in csv.DictReader(io.StringIO(out))] == [in_csv, ""]


def test_columns_align_under_wide_characters(pbsom):
    shutil.copy("ada.wav", "李白.wav")
    shutil.copy("ada.wav", "poet.wav")
    _, wide, narrow = pbsom("identify m.pbsom 李白.wav poet.wav").out.splitlines()
    assert wide.replace("李白", "poet") == narrow
