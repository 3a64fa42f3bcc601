import json
from html.parser import HTMLParser
from itertools import pairwise

import numpy as np
import pysubs2
import pytest

from sklearn_pbsom.transcripts import label_transcript, read_transcript, write_report

TURNS = [(0, 2, "Ada"), (2.2, 6, "Bob")]
SRT = """7
00:00:00,100 --> 00:00:02,500 X1:5
<i>Look in</i> C:\\New
1984

8
00:00:03,000 --> 00:00:04,000
42

9
00:00:04,000 --> 00:00:04,500

10
00:01:00,000 --> 00:01:01,000
10:30 to 11:00
"""
VTT = """WEBVTT - a call

NOTE made by a tool

first
00:00.100 --> 00:01.900 align:start
<v Room 1>Salt &amp; pepper</v>

00:01.000 --> 00:04.000 line:0
Yes. <00:02.300>No, <00:03.000>never.
"""
WORDS = [("Well", 0.2, 1), ("yes", 1, 1.9), ("No", 2.3, 3), ("yes", 3, 4)]
TEXT = ' Well, yes. "No yes."'


def label(tmp_path, text, turns=TURNS, encoding="utf-8"):
    (tmp_path / "in").write_bytes(text.encode(encoding))
    return label_transcript(tmp_path / "in", turns)


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")],
)
def test_srt_gains_names_and_nothing_else(tmp_path, encoding, newline):
    named = label(tmp_path, SRT.replace("\n", newline), encoding=encoding)
    assert str(named) == SRT.replace("<i>", "Ada: <i>").replace("42", "Bob: 42")
    assert str(label_transcript(named, TURNS)) == str(named)
    assert named.to_string("txt") == (
        "[0:00:00] Ada: Look in C:\\New 1984\n\n"
        "[0:00:03] Bob: 42\n\n[0:01:00] 10:30 to 11:00\n"
    )


def test_vtt_keeps_its_settings_and_splits_at_word_times(tmp_path):
    named = label(tmp_path, VTT)
    assert str(named) == VTT[: VTT.index("<v")] + (
        "<v Ada>Salt &amp; pepper\n\n"
        "00:00:01.000 --> 00:00:02.300 line:0\n<v Ada>Yes.\n\n"
        "00:00:02.300 --> 00:00:04.000 line:0\n<v Bob>No, <00:03.000>never.\n"
    )
    assert read_transcript(tmp_path / "in")[0] == (0.1, 1.9, "Room 1", "Salt & pepper")


@pytest.mark.parametrize("apart", [False, True])
def test_whisper_segments_split_at_words(apart):
    words = [{"word": f" {w}", "start": s, "end": e} for w, s, e in WORDS]
    segment = {"id": 0, "start": 0.0, "end": 4.5, "text": TEXT, "seek": 0}
    result = {"language": "en", "segments": [segment]}
    (result if apart else segment)["words"] = words
    before = json.dumps(result)
    named = label_transcript(result, TURNS)
    assert list(named) == [
        (0, 1.9, "Ada", "Well, yes."),
        (2.3, 4.5, "Bob", '"No yes."'),
    ]
    written = json.loads(str(named))
    one, two = written["segments"]
    assert (one["text"] + two["text"], two["id"], two["speaker"]) == (TEXT, 1, "Bob")
    assert (written["words"] if apart else one["words"] + two["words"]) == words
    assert json.dumps(result) == before


@pytest.mark.parametrize(
    "result",
    [
        {
            "chunks": [
                {"timestamp": (0, 2), "text": "a"},
                {"timestamp": (2, None), "text": "b"},
            ]
        },
        {
            "transcription": [
                {"offsets": {"from": t, "to": t + 2000}, "text": "a"} for t in (0, 2000)
            ]
        },
        [
            {"start": t, "end": t, "text": "a", "words": [{"word": "a"}]}
            for t in (1, 6.5)
        ],
    ],
)
def test_other_shapes_of_json(result):
    assert [cue.speaker for cue in label_transcript(result, TURNS)] == ["Ada", "Bob"]


def test_single_words_are_joined_into_subtitles():
    chunks = [{"text": f" {w}", "timestamp": [s, e]} for w, s, e in WORDS]
    text = label_transcript({"chunks": chunks}, TURNS).to_string("srt")
    cues = [(e.start, e.end, e.text) for e in pysubs2.SSAFile.from_string(text)]
    assert cues == [(200, 1900, "Ada: Well yes"), (2300, 4000, "Bob: No yes")]


def test_each_cue_goes_to_whoever_talks_most():
    rng = np.random.default_rng(0)
    edges = np.sort(rng.uniform(0, 100, 80))
    turns = [(a, b, f"s{rng.integers(4)}") for a, b in pairwise(edges)]
    cues = [{"start": t, "end": t + 4, "text": "a"} for t in rng.uniform(5, 90, 50)]
    for start, end, speaker, _ in label_transcript(cues, turns):
        heard = dict.fromkeys((turn[2] for turn in turns), 0)
        for a, b, name in turns:
            heard[name] += max(min(b, end) - max(a, start), 0)
        assert speaker == max(heard, key=heard.get)


@pytest.mark.parametrize("suffix", ["srt", "vtt", "json", "txt"])
def test_saving(tmp_path, suffix):
    name, path = "<b>&\n\nA --> B", tmp_path / f"out.{suffix}"
    named = label(tmp_path, SRT, [(0, 99, name)])
    for _ in range(2):
        named.save(path)
    if suffix != "txt":
        assert read_transcript(path)[0][:2] == (0.1, 2.5)
    if suffix in ("srt", "vtt"):
        assert "<b>" not in path.read_text("utf-8")
        assert pysubs2.load(str(path))[1].start == 3000
    path.write_text("my notes")
    with pytest.raises(FileExistsError):
        named.save(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Just words.", "no times"),
        (SRT.replace("03,000 -->", "03,000 ->"), "Line 7"),
        (SRT.replace("00:00:03,000", "00:00:09,000"), "Line 7"),
        ('{"text": "a"}', "'segments' is missing"),
        ('{"segments": [', "Whisper's JSON"),
    ],
)
def test_bad_transcripts(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        label(tmp_path, text)


def test_a_report_keeps_text_as_text_and_loads_only_the_recording(tmp_path):
    evil = '"><script>alert(1)</script><img src=x> $title'
    page, said = tmp_path / "r.html", [{"start": 3, "end": 4, "text": evil}]
    for _ in range(2):
        turns = [(0, 2, "Ada"), (2, 8, evil)]
        write_report(turns, page, recording=tmp_path / "a:b #1.wav", transcript=said)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(
        (tag, dict(attributes))
    )
    parser.handle_data = texts.append
    parser.feed(page.read_text("utf-8"))
    assert texts.count(evil) == 3
    assert {"0:00:06", "75%"} <= set(texts)
    assert [tag for tag, _ in tags].count("script") == 1
    assert [a["src"] for _, a in tags if "src" in a] == ["./a%3Ab%20%231.wav"]
    page.write_text("<!DOCTYPE html><p>My home page")
    with pytest.raises(FileExistsError):
        write_report([], page)


def test_words_that_named_a_speaker_name_the_new_one():
    word = {"word": "Hi", "start": 0, "end": 1, "speaker": "SPEAKER_00"}
    heard = [{"start": 0, "end": 1, "text": "Hi", "words": [word]}]
    (segment,) = json.loads(str(label_transcript(heard, TURNS)))
    assert segment["words"] == [word | {"speaker": "Ada"}]


def test_chinese_words_are_joined_without_spaces():
    words = ["你", "好", "Ada", "hello"]
    chunks = [{"text": w, "timestamp": (i, i + 1)} for i, w in enumerate(words)]
    assert "\n你好 Ada hello\n" in read_transcript(chunks).to_string("srt")
