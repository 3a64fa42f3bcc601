import io
import pickle
import tracemalloc
import wave
from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy.signal import resample_poly
from sklearn.exceptions import NotFittedError

from sklearn_pbsom import Clip, SpeakerRecognizer, read_audio
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.diarization import _segment

RATE = 16000
TALK = ("ada", 5), ("bob", 3), (None, 2), ("cyd", 6), ("ada", 2), ("bob", 6), ("cyd", 4)


@pytest.fixture(scope="module")
def speech():
    """Four voices, each in one session."""
    voices = make_speakers(4, n_recordings=1, n_clips=8, duration=5, random_state=0)
    joined = np.reshape([samples for samples, _ in voices.data], (4, -1))
    # Synthetic voices are far more alike than people, so the stranger's is played fast.
    stranger = resample_poly(joined[3], 5, 8)
    return dict(zip(("ada", "bob", "cyd", "dev"), [*joined[:3], stranger], strict=True))


def enrolled(speech, names):
    clips = [(speech[name][-15 * RATE :], RATE) for name in names]
    return SpeakerRecognizer(unknown_label="unknown").fit(clips, names)


@pytest.fixture(scope="module")
def model(speech):
    return enrolled(speech, ["ada", "bob", "cyd"])


def splice(speech, plan):
    """Join (name, seconds) turns, where None is a pause, and say who has each 10 ms."""
    left, parts = dict(speech), []
    for name, seconds in plan:
        part, left[name] = np.split(left.get(name, np.zeros(0)), [int(seconds * RATE)])
        parts.append(part if name else np.zeros(int(seconds * RATE)))
    names, lengths = zip(*plan, strict=True)
    return (np.concatenate(parts), RATE), np.repeat(names, np.multiply(lengths, 100))


def agreement(turns, truth):
    """Return the share of the spoken time that has the right speaker."""
    found = np.full(len(truth), None)
    for start, end, speaker, _ in turns:
        found[round(100 * start) : round(100 * end)] = speaker
    return np.mean((found == truth)[np.not_equal(truth, None)])


def as_wav(audio):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        writer.writeframes((audio[0] * 32767).astype("i2").tobytes())
    file.seek(0)
    return file


def test_turns_follow_the_speakers_and_leave_pauses_out(model, speech):
    audio, truth = splice(speech, TALK)
    turns = model.segment(audio)
    assert agreement(turns, truth) > 0.93
    table = pd.DataFrame(turns)
    assert list(table) == ["start", "end", "speaker", "score"]
    assert list(table.speaker) == [name for name, _ in TALK if name]
    assert np.all(np.diff(table[["start", "end"]].to_numpy().ravel()) >= 0)
    assert 0 <= turns[0].start < turns[-1].end <= 28
    assert turns[1].end < 8.05
    assert turns[2].start > 9.95
    assert table.score.min() > model.threshold_
    assert list(map(type, turns[0])) == [float, float, str, float]


def test_stretches_marked_in_the_recording_itself_name_the_rest(speech):
    audio, truth = splice(speech, [("ada", 6), ("bob", 6)] * 2)
    file = as_wav(audio)
    model = SpeakerRecognizer(unknown_label="unknown")
    model.fit([Clip(file, 0, 6), Clip(file, 6, 12)], ["ada", "bob"])
    assert agreement(model.segment(file), truth) > 0.93


def test_a_stranger_is_unknown_unless_the_model_has_no_such_label(model, speech):
    audio, truth = splice(speech, [*TALK[:4], ("dev", 7), *TALK[4:]])
    expected = np.where(truth == "dev", "unknown", truth)
    assert agreement(model.segment(audio), expected) > 0.93
    closed = copy(model).set_params(unknown_label=None).segment(audio)
    assert {turn.speaker for turn in closed} == {"ada", "bob", "cyd"}


def test_speakers_limits_the_model_as_if_the_others_were_not_enrolled(speech):
    model = enrolled(speech, ["ada", "bob", "dev"])
    audio, truth = splice(speech, [("ada", 5), ("dev", 6), ("bob", 5)])
    assert agreement(model.segment(audio), truth) > 0.93
    turns = model.segment(audio, speakers={"bob", "ada"})
    assert turns == enrolled(speech, ["ada", "bob"]).segment(audio)
    assert agreement(turns, np.where(truth == "dev", "unknown", truth)) > 0.93
    assert model.segment(audio, speakers="ada") == model.segment(
        audio, speakers=np.array(["ada", "ada"])
    )


def test_integer_labels_stay_integers(speech):
    clips = [(speech[name][-15 * RATE :], RATE) for name in ("ada", "bob")]
    model = SpeakerRecognizer(unknown_label=-1).fit(clips, [7, 0])
    turns = model.segment(splice(speech, [("ada", 5), ("dev", 6), ("bob", 5)])[0])
    assert [turn.speaker for turn in turns] == [7, -1, 0]
    assert {type(turn.speaker) for turn in turns} == {int}


def test_a_clip_keeps_the_times_of_its_recording(model, speech):
    audio, _ = splice(speech, TALK)
    turns = model.segment(Clip(as_wav(audio), 9, 24))
    assert [turn.speaker for turn in turns] == ["cyd", "ada", "bob"]
    spans = [turn[:2] for turn in turns]
    np.testing.assert_allclose(spans, [(10, 16), (16, 18), (18, 24)], atol=0.35)


@pytest.mark.parametrize(
    "change",
    [
        lambda samples, _: (samples * 1e-4, RATE),
        lambda samples, _: (resample_poly(samples, 3, 1), 3 * RATE),
        lambda samples, who: (np.where(who == "bob", samples / 20, samples), RATE),
    ],
    ids=["quiet", "48 kHz", "one speaker 26 dB down"],
)
def test_levels_and_rates_do_not_matter(model, speech, change):
    (samples, _), truth = splice(speech, TALK)
    assert agreement(model.segment(change(samples, truth.repeat(160))), truth) > 0.9


NOT_SPEECH = {
    "silence": np.zeros(5 * RATE),
    "tone": 0.1 * np.sin(np.arange(5 * RATE) / 5),
    "noise": np.random.default_rng(0).normal(0, 0.05, 5 * RATE),
}


@pytest.mark.parametrize("kind", NOT_SPEECH)
def test_sound_that_is_not_speech_is_a_gap(model, speech, kind):
    sound = NOT_SPEECH[kind]
    assert model.segment((sound, RATE)) == []
    samples = np.r_[speech["ada"][: 6 * RATE], sound, speech["bob"][: 6 * RATE]]
    turns = model.segment((samples, RATE))
    assert [turn.speaker for turn in turns] == ["ada", "bob"]
    assert turns[1].start - turns[0].end > 4.7


@pytest.mark.parametrize("n_samples", [1, 200, 1700, 8000, 24000])
def test_the_shortest_recordings_get_one_turn_at_most(model, speech, n_samples):
    turns = model.segment((speech["bob"][RATE:][:n_samples], RATE))
    assert [turn.speaker for turn in turns] == ["bob"] * (n_samples >= 8000)


def test_a_long_recording_goes_through_in_parts(model, speech, monkeypatch):
    monkeypatch.setattr(_segment, "_PART_FRAMES", 3000)
    (samples, _), truth = splice(speech, [*TALK, (None, 17)])
    peaks = []
    for repeats in (4, 10):
        audio = np.tile(samples.astype(np.float32), repeats), RATE
        tracemalloc.start()
        turns = model.segment(audio)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert agreement(turns, np.tile(truth, repeats)) > 0.93
    assert peaks[1] < 1.5 * peaks[0]


def test_segmenting_changes_nothing_in_the_model(model, speech):
    audio, before = splice(speech, TALK)[0], pickle.dumps(model)
    turns = model.segment(audio)
    assert pickle.dumps(model) == before
    assert pickle.loads(before).segment(audio) == turns


def test_mistakes_are_named(model, speech):
    audio = speech["ada"][:RATE], RATE
    with pytest.raises(NotFittedError):
        SpeakerRecognizer().segment(audio)
    with pytest.raises(ValueError, match="'eve' is not enrolled"):
        model.segment(audio, speakers=["ada", "eve"])
    with pytest.raises(ValueError, match="speakers is empty"):
        model.segment(audio, speakers=[])
    with pytest.raises(ValueError, match="also the name of a speaker"):
        copy(model).set_params(unknown_label="ada").segment(audio)
    with pytest.raises(ValueError, match="Nobody is enrolled"):
        enrolled(speech, ["ada"]).forget("ada").segment(audio)
    with pytest.raises(ValueError, match="input_rate"):
        model.segment(audio[0])
    assert copy(model).set_params(input_rate=RATE).segment(audio[0])


def test_marked_stretches_are_enrolled_without_decoding_the_rest(speech):
    class Counting(io.BytesIO):
        n_read = 0

        def read(self, size=-1):
            data = super().read(size)
            self.n_read += len(data)
            return data

    content = as_wav((np.tile(speech["ada"], 15), RATE)).read()
    file = Counting(content)
    clips = [Clip(file, start, start + 3) for start in range(90, 600, 100)]
    assert SpeakerRecognizer().fit(clips, ["ada"] * 6).voiceprints_[0].seconds > 10
    assert len(content) < file.n_read < 4 / 3 * len(content)  # Once for its digest.


@pytest.mark.parametrize(("split", "least"), [("enroll", 0.85), ("test", 0.8)])
def test_real_voices_with_a_stranger(corpus, split, least):
    def joined(folder):
        return np.concatenate([read_audio(p).samples for p in sorted(folder.iterdir())])

    books = corpus / "books"
    names = sorted(folder.name for folder in (books / "enroll").iterdir())[:6:2]
    model = enrolled({name: joined(books / "enroll" / name) for name in names}, names)
    spoken = {name: joined(books / split / name) for name in names}
    spoken["unknown"] = joined(min((books / "impostor").iterdir()))
    lengths = np.random.default_rng(0).integers(2, 10, 12)
    audio, truth = splice(spoken, list(zip([*spoken] * 3, lengths, strict=True)))
    assert agreement(model.segment(audio), truth) > least
