import unicodedata
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

from sklearn_pbsom import Clip
from sklearn_pbsom.datasets import load_audacity_labels, load_speakers


def make_tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        wavfile.write(root / name, 8000, np.arange(900, dtype=np.int16))


@pytest.fixture
def text_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, encoding="utf-8"):
        Path("list.txt").write_bytes(text.encode(encoding))
        return "list.txt"

    return write


@pytest.mark.filterwarnings("error")
def test_folders_as_people_have_them(tmp_path):
    decomposed = unicodedata.normalize("NFD", "José")
    clips = [
        "007/day1/a.wav",
        "007/day1/more/b.WAV",
        "007/memo",
        f"{decomposed}/day1/声.mp3",
    ]
    make_tree(tmp_path, *clips, "007/._a.wav", "__MACOSX/007/a.wav", ".old/a.wav")
    for name in [".DS_Store", "README", "007/day1/a.txt", "007/notes.rtf", "007/a.m3u"]:
        (tmp_path / name).write_text("day1/a.wav\n" * 300)
    data = load_speakers(tmp_path)
    assert data.data == [str(tmp_path / clip) for clip in clips]
    assert data.target.tolist() == ["007", "007", "007", "José"]
    assert data.groups.tolist() == ["007/day1", "007/day1", "007/memo", "José/day1"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    make_tree(tmp_path, "elsewhere/a.wav")
    (tmp_path / "voices").mkdir()
    (tmp_path / "voices/ada").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/again").symlink_to(tmp_path / "elsewhere")
    assert load_speakers(tmp_path / "voices").groups.tolist() == ["ada/a.wav"]


def test_what_is_left_out_is_reported(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        load_speakers(tmp_path / "nowhere")
    make_tree(tmp_path, "loose.wav")
    with pytest.raises(ValueError, match=r"no speakers.*loose\.wav"):
        load_speakers(tmp_path)
    with pytest.raises(ValueError, match=r"loose\.wav.*right file"):
        load_speakers(tmp_path / "loose.wav")
    (tmp_path / "ada").mkdir()
    (tmp_path / "bob").mkdir()
    (tmp_path / "bob/damaged.wav").touch()
    with pytest.warns(UserWarning, match=r"'ada'.*'loose\.wav'"):
        assert load_speakers(tmp_path).target.tolist() == ["bob"]


CLEAN = (
    "path,speaker,start,end\nin/a.wav,007,1.5,75\nin/a.wav,NA,3675.25,\nb.wav,Zoë,,\n"
)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace(".25", ",25"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",,\n", ""),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("path,speaker,start,end", "File Name,SPEAKER,Start (s),end_time"),
        CLEAN.replace("start,end", "Begin Time (s),End Time (s)"),
        CLEAN.replace("start,end", "Start (m:ss),End (hh:mm:ss.sss)"),
        CLEAN.replace("1.5,75", "0:00:01.5,1:15").replace("3675.25", "1:01:15.250"),
        CLEAN.replace("3675.25", '"3,675.25"').replace("007", '"007"'),
        '"Our study; speakers and paths\n\n' + CLEAN,
        "sep=,\n" + CLEAN,
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_manifests_as_spreadsheets_save_them(text_file, text, encoding):
    data = load_speakers(text_file(text, encoding))
    a = str(Path("in/a.wav"))
    assert data.data == [Clip(a, 1.5, 75), Clip(a, 3675.25), "b.wav"]
    assert data.target.tolist() == ["007", "NA", "Zoë"]
    assert data.groups.tolist() == ["in/a.wav", "in/a.wav", "b.wav"]


def test_paths_start_at_the_manifest_and_groups_are_kept(tmp_path):
    manifest, absolute = tmp_path / "list.csv", tmp_path.parent / "b.wav"
    manifest.write_text(
        f'note,Group,speaker,path\n"two\nlines",01,"Lee, A",a.wav\n,,Bo,{absolute}'
    )
    data = load_speakers(manifest)
    assert data.data == [str(tmp_path / "a.wav"), str(absolute)]
    assert data.target.tolist() == ["Lee, A", "Bo"]
    assert data.groups.tolist() == ["01", absolute.as_posix()]


@pytest.mark.parametrize(
    ("row", "times"),
    [
        ("1,250;3,5", (1.25, 3.5)),
        ("1.250;3.500", (1.25, 3.5)),
        ("1.250,5;1 300", (1250.5, 1300)),
        (";90:00", (0, 5400)),
    ],
)
def test_times(text_file, row, times):
    data = load_speakers(text_file(f"path;speaker;start;end\na.wav;ada;{row}"))
    assert data.data == [Clip("a.wav", *times)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("a.wav,ada", "no header"),
        ("path,speaker\n\n", "no rows"),
        ("path,speaker,Speaker\na.wav,x,y", "2 columns for 'speaker'"),
        ("Title\npath,speaker\n\na.wav,", "Line 4.*no speaker"),
        ("path,speaker\n,ada", "Line 2.*no path"),
        ("path,speaker\na.wav,Lee, A", "Line 2.*3 cells"),
        ('path,speaker\na.wav,"ada\nb.wav,bob', "Line 2.*quotation"),
        ("path,speaker,start,end\na.wav,ada,5,2", "Line 2.*not after"),
        ("path,speaker,start\na.wav,ada,-1", "Line 2.*'-1' is not a time"),
        ("path,speaker,start\na.wav,ada,nan", "not a time"),
        ("path,speaker,start\na.wav,ada,1:75", "not a time"),
        ('path,speaker,start\na.wav,ada,"1,250"', "fraction or thousands"),
        ("path;speaker;start;end\na.wav;ada;0,5;1.250", "fraction or thousands"),
        ("path,speaker,start_ms,end_ms\na.wav,ada,1,2", "start_ms"),
        ("path,speaker,start,duration\na.wav,ada,1,2", "duration"),
        ("path,speaker,from,to\na.wav,ada,0:01,0:05", "times in the column 'from'"),
        ("path,speaker,offset,duration\na.wav,ada,1,2", "'offset'"),
        ("path,speaker,segment_start,segment_end\na.wav,ada,1,2", "'segment_start'"),
        ("path,speaker,start,turnEnd\na.wav,ada,1,2", "'turnEnd'"),
        ("path,speaker,start,finish\na.wav,ada,1,2", "'finish'"),
        ("path;speaker;Anfang;Ende\na.wav;ada;1;2\na.wav;bob;2;3", "'Anfang'"),
    ],
)
def test_bad_manifests_name_the_cause(text_file, text, message):
    with pytest.raises(ValueError, match=message):
        load_speakers(text_file(text))


def test_columns_that_hold_no_times_are_passed_over(text_file):
    text = (
        "path,speaker,age,gender,duration,start date,from,to\n"
        "a.wav,ada,31,1,12.5,2024-03-01,02079460000,Leeds"
    )
    assert load_speakers(text_file(text)).data == ["a.wav"]


def test_a_legacy_encoding_is_not_guessed(text_file):
    with pytest.raises(ValueError, match=r"Line 4.*UTF-8"):
        load_speakers(text_file(CLEAN, "cp1252"))


def test_the_corpus_manifest_lists_the_corpus(corpus):
    listed, found = (
        load_speakers(corpus / "books" / p) for p in ("manifest.csv", "test")
    )
    speakers = dict(zip(listed.data, listed.target, strict=True))
    assert [speakers[path] for path in found.data] == found.target.tolist()
    assert len(set(found.target)) < len(set(listed.groups)) < len(listed.data)


LABELS = "1.500000\t4.250000\tAda Lee\n5.000000\t9.000000\t007\n"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        LABELS,
        LABELS.replace(".", ","),
        LABELS.replace("\n", "\n\\\t100.000000\t-1.000000\n"),
        "\ufeff" + LABELS.replace("\n", "\r\n\r\n"),
        '"1.5"\t"4.25"\t"Ada Lee"\n"5"\t"9"\t"007"',
        "1.5 4.25 Ada Lee\n0:05  0:09  007",
    ],
)
def test_audacity_labels(text_file, text):
    data = load_audacity_labels(text_file(text), Path("talk.m4a"))
    assert data.data == [Clip("talk.m4a", 1.5, 4.25), Clip("talk.m4a", 5, 9)]
    assert data.target.tolist() == ["Ada Lee", "007"]
    assert data.groups.tolist() == ["talk.m4a"] * 2


def test_audacity_points_and_unnamed_labels(text_file):
    unusable = "3.0\t3.0\tcough\n10\t12\t\n"
    with pytest.warns(UserWarning, match=r"2 label.*line 3"):
        assert len(load_audacity_labels(text_file(LABELS + unusable), "a").data) == 2
    for text, message in [
        (unusable, "No label"),
        (LABELS + "7\t6\tada", "Line 3.*not after"),
        (LABELS + "ada", "Line 3.*not a label"),
    ]:
        with pytest.raises(ValueError, match=message):
            load_audacity_labels(text_file(text), "a")
