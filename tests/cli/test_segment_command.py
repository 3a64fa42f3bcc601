import csv
import io
import json
from pathlib import Path

import pytest

from sklearn_pbsom import load
from sklearn_pbsom.cli._timeline import Timeline
from sklearn_pbsom.datasets import load_audacity_labels
from sklearn_pbsom.speaker import Turn

ODD_NAMES = ["a b", "a_b", "a\tb", "=1+1", '"q', "NA", "null", "unknown", "Zoë\n\x1b"]


@pytest.fixture
def odd():
    """Everybody speaks for 1.5 s, and then a stranger."""
    names = enumerate([*ODD_NAMES, "?"])
    turns = [Turn(2.0 * i, 2.0 * i + 1.5, name, 5.0) for i, name in names]
    return Timeline.of("my talk.wav", turns, ODD_NAMES)


def test_json_and_csv_hold_the_turns_of_the_model(pbsom):
    turns = load("m.pbsom").segment("talk.wav")
    assert [turn.speaker for turn in turns] == ["ada", "bob"]
    assert turns[1].start == pytest.approx(4, abs=0.3)
    records = pbsom("segment m.pbsom talk.wav --json -o talk.json").records
    assert records == [turn._asdict() for turn in turns]
    assert json.loads(Path("talk.json").read_text()) == records
    rows = csv.reader(io.StringIO(pbsom("segment m.pbsom talk.wav --csv").out))
    assert list(rows) == [list(Turn._fields), *(list(map(str, t)) for t in turns)]


def test_the_table_adds_up_the_talking_time(capsys):
    turns = [Turn(0, 59.999, 1, 5), Turn(60, 3660, 2, 6), Turn(3700, 4040, 1, 7)]
    timeline = Timeline.of("talk.wav", turns, [1])
    timeline.print_turns()
    timeline.print_talking_times()
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[1] == ["0:00:00.00", "0:01:00.00", "5.00", "1"]
    assert lines[-2:] == [
        ["1:00:00.00", "90%", "1", "unknown"],
        ["0:06:40.00", "10%", "2", "1"],
    ]


def test_speaker_and_closed_set(pbsom):
    def heard(options):
        outcome = pbsom(f"segment m.pbsom talk.wav --json {options}")
        return [record["speaker"] for record in outcome.records]

    strict = "-s ada --false-accept-rate 1e-6"
    assert heard(strict) == ["ada", None]
    assert set(heard(f"{strict} --closed-set")) <= {"ada", "cyd"}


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


def test_pyannote_reads_the_rttm_and_keeps_everybody_apart(odd, tmp_path):
    util = pytest.importorskip("pyannote.database.util")
    odd.write(tmp_path / "talk.rttm")
    tracks = list(util.load_rttm(tmp_path / "talk.rttm")["my_talk"].itertracks(True))
    assert [tuple(span) for span, _, _ in tracks] == [turn[:2] for turn in odd.turns]
    words = [word for _, _, word in tracks]
    assert all(isinstance(word, str) for word in words)
    assert len(set(words)) == len(words)
    assert (words[1], words[-3], words[-1]) == ("a_b", "unknown", "unknown_")


@pytest.mark.parametrize(
    ("name", "delimiter", "width"),
    [("t.csv", ",", 4), ("t.txt", "\t", 3), ("t.rttm", " ", 10)],
)
def test_names_stay_one_cell_of_text(odd, tmp_path, name, delimiter, width):
    odd.write(tmp_path / name)
    lines = (tmp_path / name).read_text(encoding="utf-8").splitlines()
    rows = [line.split(delimiter) for line in lines]
    assert [len(row) for row in rows] == [width] * (10 + (name == "t.csv"))
    cells = [cell.strip('"') for row in rows for cell in row]
    assert "'=1+1" in cells
    assert all(cell.isprintable() for cell in cells)


def test_silence_has_no_turns(pbsom):
    code, out, err = pbsom("segment m.pbsom silence.wav --csv")
    assert (code, out) == (0, "start,end,speaker,score\n")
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


def test_force_replaces_a_file(pbsom):
    Path("marks.txt").write_text("mine")
    printed = pbsom("segment m.pbsom talk.wav --audacity -o marks.txt --force").out
    assert Path("marks.txt").read_text() == printed != ""


def test_identify_points_to_segment_only_for_several_voices(pbsom):
    outcome = pbsom("identify m.pbsom talk.wav --json")
    assert "pbsom segment m.pbsom talk.wav" in outcome.err
    assert (outcome.code, len(outcome.records)) == (0, 1)
    assert pbsom("identify m.pbsom tests others silence.wav").err == ""
    assert "segment" not in pbsom("identify em.pbsom talk.wav").err
