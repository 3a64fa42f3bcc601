from pathlib import Path

import pandas as pd
import pytest

from sklearn_pbsom import Clip
from sklearn_pbsom.datasets import load_audacity_labels, load_speakers, write_manifest


def load(tmp_path, rows):
    (tmp_path / "m.csv").write_text(f"path,speaker,start,end\n{rows}", "utf-8")
    return load_speakers(tmp_path / "m.csv")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.wav,ada,0,10\na.wav,bob,,20", "Line 3 .* no start, .* 'ada'"),
        ("a.wav,bob,,20\n./a.wav,ada,5,10", "Line 2 .* no start, .* 'ada'"),
        ("a.wav,ada,0,\na.wav,bob,10,20", "Line 2 .* no end, .* 'bob'"),
        ("a.wav,ada,,\na.wav,bob,10,20", "Line 2 .* no start and end"),
    ],
)
def test_an_empty_time_may_not_take_in_another_speaker(tmp_path, rows, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, rows)


def test_empty_times_that_take_in_nobody_else(tmp_path):
    rows = (
        "a.wav,ada,,10\na.wav,bob,10,16\na.wav,ada,15,18\na.wav,ada,17,\nb.wav,bob,,5"
    )
    assert [clip.start for clip in load(tmp_path, rows).data] == [0, 10, 15, 17, 0]


@pytest.mark.parametrize("other", ["Ada", "a\u200bda", "\uff41da"])
def test_names_that_look_alike_are_refused(tmp_path, other):
    (tmp_path / "labels.txt").write_text(f"0\t1\tada\n1\t2\t{other}", "utf-8")
    with pytest.raises(ValueError, match="'ada' differ only"):
        load_audacity_labels(tmp_path / "labels.txt", "a.wav")
    with pytest.raises(ValueError, match="'ada' differ only"):
        load(tmp_path, f"a.wav,ada\nb.wav,{other}")


@pytest.mark.parametrize("names", [("ada", "Ada"), ("zo\xe9", "zoe\u0301")])
def test_folders_that_look_alike_are_refused(tmp_path, names):
    for name in names:
        if (tmp_path / name).exists():
            pytest.skip("this file system takes the names for one")
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.wav").touch()
    with pytest.raises(ValueError, match="differ only"):
        load_speakers(tmp_path)


def test_a_dataframe_is_a_manifest():
    frame = pd.DataFrame(
        {
            "File": [Path("a.wav"), "b, c.wav"],
            "Speaker": ["007", "NA"],
            "start": [1.125, None],
            "end": pd.to_timedelta([70, None], unit="s"),
        }
    )
    for table in (frame, frame.set_index("File"), frame.set_axis([7, 3])):
        data = load_speakers(table)
        assert data.data == [Clip("a.wav", 1.125, 70), "b, c.wav"]
        assert data.target.tolist() == ["007", "NA"]
    assert frame["end"].dtype.kind == "m"
    with pytest.raises(ValueError, match="'path' and 'speaker'"):
        load_speakers(frame[["File"]])
    with pytest.raises(TypeError, match="DataFrame, got list"):
        load_speakers(["a.wav"])


def test_a_written_manifest_is_read_back_exactly(tmp_path):
    names = ["-x", "'-x", "=1+1", 'Lee, "Al"; jr', "007", "声", "'q"]
    files = ["-a.wav", "~b.wav", " c,d.wav", "e/f.wav", "../g.wav", "zoe\u0301.wav"]
    data = [str(tmp_path / file) for file in files] + [str(tmp_path.parent / "h.wav")]
    data[:3] = (
        Clip(data[0], 1.234, 1234.5),
        Clip(data[1], 1e-5),
        Clip(data[2], 0, 1 / 3),
    )
    write_manifest(tmp_path / "m.csv", data, names, names[::-1])
    read = load_speakers(tmp_path / "m.csv")
    assert (read.data, list(read.target), list(read.groups)) == (
        data,
        names,
        names[::-1],
    )
    cells = pd.read_csv(tmp_path / "m.csv", dtype=str)[["path", "speaker", "group"]]
    assert not any(cell[0] in "-+=@" for cell in cells.to_numpy().ravel())
    assert cells["path"][3] == "e/f.wav"


def test_a_manifest_replaces_only_a_manifest_and_only_when_it_is_right(tmp_path):
    path = tmp_path / "m.csv"
    path.write_text("year,sales\n2020,3\n")
    with pytest.raises(FileExistsError, match="not a manifest"):
        write_manifest(path, ["a.wav"], ["ada"])
    path.unlink()
    for name in ("ada", "bob"):
        write_manifest(path, ["a.wav"], [name])
    for data, names, message in [
        (["a.wav"], ["two\nlines"], "would be read"),
        (["a.wav"], ["a", "b"], "lengths"),
        ([([0.0], 16000)], ["a"], "not a path"),
        ([Clip("a.wav", track=1)], ["a"], "track 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            write_manifest(path, data, names)
    assert list(load_speakers(path).target) == ["bob"]


def test_one_file_is_one_recording_however_its_path_is_spelled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = f"a.wav,ada,0,5\n{tmp_path / 'a.wav'},ada,5,9\nb/../a.wav,ada,9,12"
    assert list(load(Path(), rows).groups) == ["a.wav"] * 3
    with pytest.raises(ValueError, match="no start"):
        load(Path(), f"a.wav,bob,,20\n{tmp_path / 'a.wav'},ada,5,10")


def test_labels_in_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "labels.txt").write_text("1\t2\tada\n")
    (clip,) = load_audacity_labels("~/labels.txt", "~/a.wav").data
    assert Path(clip.path) == tmp_path / "a.wav"
