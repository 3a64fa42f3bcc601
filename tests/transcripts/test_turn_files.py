import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest

from sklearn_pbsom.datasets import load_audacity_labels
from sklearn_pbsom.transcripts import (
    TURN_FORMATS,
    check_output,
    format_turns,
    read_turns,
    write_turns,
)

NAMES = ["-x", "'-x", "=1+1", "a b", "a_b", "NA", "<NA>", '"q"', "a;b,c", "5%20", "声"]
TURNS = [(1.234 + i, 2.125 + i, name) for i, name in enumerate(NAMES)]


@pytest.mark.parametrize("suffix", TURN_FORMATS)
@pytest.mark.parametrize("turns", [TURNS, []])
def test_export_then_import_is_the_identity(tmp_path, suffix, turns):
    path = tmp_path / f"a{suffix}"
    for _ in range(2):
        write_turns(turns, path)
    read = read_turns(path)
    assert [turn.speaker for turn in read] == [turn[2] for turn in turns]
    assert np.allclose([turn[:2] for turn in read], [turn[:2] for turn in turns])


def test_each_format_escapes_for_its_own_reader(tmp_path):
    load_rttm = pytest.importorskip("pyannote.database.util").load_rttm
    for suffix in TURN_FORMATS:
        write_turns(TURNS, tmp_path / f"a{suffix}", recording="x/my call.m4a")
    assert list(load_audacity_labels(tmp_path / "a.txt", "a.wav").target) == NAMES
    assert format_turns(TURNS[:1], "audacity") == "1.234000\t2.125000\t-x\n"
    labels = load_rttm(tmp_path / "a.rttm")["my_call"].labels()
    assert len(labels) == len(NAMES)
    assert {"-x", "=1+1", "a_b"} <= set(labels)
    rows = csv.DictReader(format_turns(TURNS, "csv").splitlines())
    assert not any(row[c][0] in "-+=@" for row in rows for c in ("speaker", "voice"))
    for format in TURN_FORMATS.values():
        assert "\x1b" not in format_turns([(0, 1, "\x1b[2J\nx")], format)


def test_strangers_stay_strangers_and_apart(tmp_path):
    turns = [
        SimpleNamespace(start=i, end=i + 1, speaker=s, voice=v, score=np.float32(-1.5))
        for i, (s, v) in enumerate(
            [("ada", "ada"), ("?", "unknown 1"), ("?", "unknown 2")]
        )
    ]
    for suffix in (".csv", ".json", ".jsonl"):
        write_turns(turns, tmp_path / f"a{suffix}")
        assert read_turns(tmp_path / f"a{suffix}") == [
            (0, 1, "ada", -1.5, "ada"),
            (1, 2, None, -1.5, "unknown 1"),
            (2, 3, None, -1.5, "unknown 2"),
        ]
    unnamed = json.loads(format_turns([(0, 1, "unknown"), (1, 2, None)], "json"))
    assert [turn["voice"] for turn in unnamed] == ["unknown", "unknown_"]


def test_a_corrected_speaker_counts(tmp_path):
    for suffix, old, new in [(".rttm", "a_b", "bob"), (".csv", ",a b,,", ",bob,,")]:
        text = format_turns([(0, 1, "a b")], suffix[1:]).replace(old, new)
        (tmp_path / f"a{suffix}").write_text(text)
        assert read_turns(tmp_path / f"a{suffix}") == [(0, 1, "bob", None, "bob")]


@pytest.mark.parametrize("suffix", [".rttm", ".csv", ".json", ".jsonl"])
def test_several_recordings(tmp_path, suffix):
    path = tmp_path / f"all{suffix}"
    for _ in range(2):
        write_turns({f"x/{n}.wav": [(0, 1, n)] for n in ("a", "b")}, path)
    assert read_turns(path, recording="x/b.wav")[0].speaker == "b"
    with pytest.raises(ValueError, match="2 recordings"):
        read_turns(path)


@pytest.mark.parametrize("suffix", TURN_FORMATS)
@pytest.mark.parametrize(
    "old",
    [b"RIFF\xff\xfe", b"my notes\n", b'{"a": 1}', b"path,speaker,start,end\na,b,1,2"],
)
def test_no_other_file_is_replaced(tmp_path, suffix, old):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(old)
    with pytest.raises(FileExistsError):
        write_turns(TURNS, path)
    with pytest.raises(FileExistsError):
        check_output(path, "turns")
    assert path.read_bytes() == old


@pytest.mark.parametrize("turns", [[(2, 1, "a")], [(0, np.nan, "a")], "a.rttm", [3]])
def test_bad_turns(turns):
    with pytest.raises(ValueError, match="Turn 0"):
        format_turns(turns, "csv")


def test_a_recording_is_found_by_the_end_of_its_path(tmp_path):
    path, files = tmp_path / "all.csv", ["mon/a.wav", "tue/a.wav", "tue/b.wav"]
    write_turns({file: [(0, 1, file)] for file in files}, path)
    assert read_turns(path, recording="b.wav")[0].speaker == "tue/b.wav"
    assert read_turns(path, recording="/x/tue/a.wav")[0].speaker == "tue/a.wav"
    with pytest.raises(ValueError, match="2 recordings"):
        read_turns(path, recording="a.wav")
    with pytest.raises(ValueError, match="no turns of 'mon/b"):
        read_turns(path, recording="mon/b.wav")


@pytest.mark.parametrize("suffix", TURN_FORMATS)
def test_names_that_look_alike_are_refused(tmp_path, suffix):
    write_turns([(0, 1, "Ada"), (1, 2, "ada")], tmp_path / f"a{suffix}")
    with pytest.raises(ValueError, match="'ada' and 'Ada'"):
        read_turns(tmp_path / f"a{suffix}")


def test_an_empty_speaker_in_json_is_a_stranger(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"start": 0, "end": 1, "speaker": ""}')
    assert read_turns(tmp_path / "a.jsonl") == [(0, 1, None, None, "unknown")]
