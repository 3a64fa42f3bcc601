import csv
import io
import json
from pathlib import Path

import pytest

from sklearn_pbsom import SpeakerDiarizer, load, read_audio
from sklearn_pbsom.datasets import load_audacity_labels, load_speakers

SRT = "1\n00:00:00,500 --> 00:00:03,000\nHi.\n\n2\n00:00:05,000 --> 00:00:07,000\nHo.\n"


def column(outcome, field):
    return [record[field] for record in outcome.records]


def test_json_and_csv_hold_the_turns_of_the_model(pbsom):
    turns = load("m.pbsom").segment("talk.wav")
    assert [turn.speaker for turn in turns] == ["ada", "bob"]
    assert turns[1].start == pytest.approx(4, abs=0.3)
    records = pbsom("segment m.pbsom talk.wav --json -o talk.json --jobs 2").records
    assert records == [turn._asdict() | {"voice": turn.voice} for turn in turns]
    assert json.loads(Path("talk.json").read_text()) == records
    rows = csv.DictReader(io.StringIO(pbsom("segment m.pbsom talk.wav --csv").out))
    assert list(rows) == [{k: str(v) for k, v in one.items()} for one in records]


def test_diarize_prints_the_same_fields(pbsom):
    turns = SpeakerDiarizer(2).diarize("talk.wav")
    done = pbsom("diarize talk.wav --speakers 2 --json")
    assert done.records == [turn._asdict() | {"voice": turn.voice} for turn in turns]
    assert column(done, "speaker") == ["speaker 1", "speaker 2"]


def test_talking_times(pbsom):
    seconds = {t.speaker: t.end - t.start for t in load("m.pbsom").segment("talk.wav")}
    records = pbsom("segment m.pbsom talk.wav --talking-times --json").records
    assert {one["voice"]: one["seconds"] for one in records} == pytest.approx(seconds)
    share = seconds["ada"] / sum(seconds.values())
    rows = [line.split() for line in pbsom("segment m.pbsom talk.wav").out.splitlines()]
    assert [f"0:00:{seconds['ada']:05.2f}", f"{share:.0%}", "1", "ada"] in rows


@pytest.mark.parametrize("option", ["", "--closed-set"])
def test_speaker_gives_nobody_the_speech_of_others(pbsom, option):
    done = pbsom(f"segment m.pbsom talk.wav --json -s ada {option}")
    assert column(done, "speaker") == ["ada", None]
    assert column(done, "voice") == ["ada", "unknown 1"]


def test_several_files(pbsom):
    line = "segment m.pbsom talk.wav broken.wav cyd.wav --csv -o all.csv -o {name}.txt"
    done = pbsom(line)
    rows = [(r["file"], r["speaker"]) for r in csv.DictReader(io.StringIO(done.out))]
    assert rows == [("talk.wav", "ada"), ("talk.wav", "bob"), ("cyd.wav", "cyd")]
    assert (done.code, Path("all.csv").read_text()) == (3, done.out)
    assert load_audacity_labels("cyd.txt", "cyd.wav").target.tolist() == ["cyd"]
    assert set(column(pbsom("diarize tests/ada/day0 --json"), "file")) == {
        str(Path("tests/ada/day0/2.wav"))
    }


def test_a_transcript_gets_names(pbsom):
    Path("talk.srt").write_text(SRT)
    line = "segment m.pbsom talk.wav --transcript talk.srt"
    done = pbsom(f"{line} -o named.srt -o named.txt -o report.html")
    assert done.out == Path("named.srt").read_text()
    assert "00:00:05,000 --> 00:00:07,000" in done.out
    assert done.out.index("ada") < done.out.index("Hi.") < done.out.index("bob")
    text = "[0:00:00] ada: Hi.\n\n[0:00:05] bob: Ho.\n"
    assert pbsom(f"{line} --text").out == Path("named.txt").read_text() == text
    assert column(pbsom(f"{line} --json"), "text") == ["Hi.", "Ho."]
    assert all(x in Path("report.html").read_text() for x in ("./talk.wav", "Ho."))
    assert pbsom(f"{line} -o talk.srt --force").code == 2
    assert Path("talk.srt").read_text() == SRT


def test_each_voice_as_a_file(pbsom):
    assert pbsom("segment m.pbsom talk.wav --write-voices people").code == 0
    files = ["people/ada.wav", "people/bob.wav"]
    assert load("m.pbsom").predict(files).tolist() == ["ada", "bob"]
    assert len(read_audio(files[0]).samples) == pytest.approx(4 * 16000, rel=0.15)
    assert pbsom("segment m.pbsom talk.wav --write-voices people").code == 2


def test_a_found_voice_is_enrolled(pbsom):
    pbsom("diarize talk.wav -n 2 --model new.pbsom --enroll", "speaker 2=Bob")
    assert load("new.pbsom").classes_.tolist() == ["Bob"]
    (clip,) = load("new.pbsom").clips("Bob")
    assert (clip.start, clip.end) == pytest.approx((4, 8), abs=0.4)

    settings = load("m.pbsom").get_params()
    done = pbsom("segment m.pbsom talk.wav -s ada --enroll", "unknown 1=eve")
    assert "Enrolled 'eve' in m.pbsom" in done.err
    (clip,) = load("m.pbsom").clips("eve")
    assert (clip.start, clip.end) == pytest.approx((4, 8), abs=0.4)
    assert load("m.pbsom").get_params() == settings


def test_group_makes_a_manifest_that_enroll_reads(pbsom):
    clips = "voices/ada/day0 voices/bob/day0 silence.wav"
    printed = pbsom(f"group {clips} -n 2")
    assert "no speech in 'silence.wav'" in printed.err
    Path("tests/printed.csv").write_text(printed.out)
    assert pbsom(f"group {clips} -n 2 -o tests/written.csv").code == 3
    for manifest in ("tests/printed.csv", "tests/written.csv"):
        found = load_speakers(manifest)
        owners = [Path(path).parts[-3] for path in found.data]
        pairs = set(zip(owners, found.target.tolist(), strict=True))
        assert (len(owners), len(pairs), len(set(found.target))) == (4, 2, 2)
    assert len(pbsom("enroll new.pbsom tests/printed.csv --json").records) == 2


def test_find(pbsom):
    done = pbsom("find m.pbsom bob ada.wav broken.wav talk.wav silence.wav --json")
    (found,) = done.records
    assert (done.code, found["file"]) == (3, "talk.wav")
    assert (found["start"], found["end"]) == pytest.approx((4, 8), abs=0.4)
    assert "does not speak" in pbsom("find m.pbsom cyd talk.wav").err


def test_from_marked_stretches_to_labels_and_back(pbsom):
    Path("marks.txt").write_text("0\t3\tAda L\n5\t8\tBob\n")
    assert pbsom("enroll new.pbsom talk.wav --labels marks.txt").code == 0
    outcome = pbsom("segment new.pbsom talk.wav -o all.txt -o all.RTTM -o all.png")
    assert "Talking time" in outcome.out
    labels = load_audacity_labels("all.txt", "talk.wav")
    assert labels.target.tolist() == ["Ada L", "Bob"]
    assert labels.data[1].start == pytest.approx(4, abs=0.3)
    assert (
        Path("all.RTTM").read_text() == pbsom("segment new.pbsom talk.wav --rttm").out
    )
    assert Path("all.png").read_bytes().startswith(b"\x89PNG")


def test_silence_has_no_turns(pbsom):
    code, out, err = pbsom("segment m.pbsom silence.wav --csv")
    assert (code, out) == (0, "start,end,speaker,score,voice\n")
    assert "no speech" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("em.pbsom talk.wav", "only the recognizer"),
        ("m.pbsom broken.wav -o new.csv", "broken.wav"),
        ("m.pbsom talk.wav -s adda", "Did you mean 'ada'"),
        ("m.pbsom talk.wav --csv --rttm", "only one of"),
        ("m.pbsom talk.wav -o new.xlsx", "names no format"),
        ("m.pbsom talk.wav -o nowhere/new.csv", "Cannot write"),
        ("m.pbsom talk.wav -o marks.txt", "--force"),
        ("m.pbsom talk.wav -o marks.txt --force", "is not a file of turns"),
        ("m.pbsom talk.wav -o new.srt", "Give --transcript"),
        ("m.pbsom talk.wav --transcript gone.srt -o new.csv", "gone.srt"),
        ("m.pbsom talk.wav ada.wav -o new.html", "Put {name} in the path"),
        ("m.pbsom talk.wav ada.wav --audacity", "one recording"),
        ("m.pbsom tests --rttm", "have the same"),
        ("m.pbsom talk.wav --enroll eve", "VOICE=NAME"),
        ("m.pbsom talk.wav --enroll ada=cyd", "another voice"),
        ("m.pbsom marks.txt -o marks.txt --force", "is the model or the recording"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(pbsom, line, message):
    Path("marks.txt").write_text("mine")
    code, out, err = pbsom(f"segment {line}")
    assert (code, out) == (2, "")
    assert message in err
    assert Path("marks.txt").read_text() == "mine"
    assert not list(Path().glob("new.*"))


def test_force_replaces_a_file_of_the_same_kind(pbsom):
    Path("marks.txt").write_text("0\t1\tearlier\n")
    printed = pbsom("segment m.pbsom talk.wav --audacity -o marks.txt --force").out
    assert Path("marks.txt").read_text() == printed != ""


def test_identify_points_to_segment_only_for_several_voices(pbsom):
    outcome = pbsom("identify m.pbsom talk.wav --json")
    assert "pbsom segment m.pbsom talk.wav" in outcome.err
    assert (outcome.code, len(outcome.records)) == (0, 1)
    assert pbsom("identify m.pbsom tests others silence.wav").err == ""
    assert "segment" not in pbsom("identify em.pbsom talk.wav").err
