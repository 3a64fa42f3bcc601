import io
import pickle
import warnings
import wave
from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy.signal import fftconvolve, lfilter, resample_poly
from sklearn.exceptions import NotFittedError

from sklearn_pbsom import Clip, SpeakerDiarizer, SpeakerRecognizer, read_audio
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.diarization import talking_times, voice_clips
from sklearn_pbsom.speaker._naming import _lowest_claim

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
    assert turns[1].end < 8.25
    assert turns[2].start > 9.75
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


@pytest.mark.parametrize("unknown", ["unknown", None])
def test_people_who_are_not_listed_still_compete(model, speech, unknown):
    model = copy(model).set_params(unknown_label=unknown)
    audio, _ = splice(speech, TALK)
    everybody = talking_times(model.segment(audio))
    turns = model.segment(audio, speakers="ada")
    assert {turn.speaker for turn in turns} == {"ada", unknown}
    assert talking_times(turns) == {
        "ada": everybody["ada"],
        "unknown 1": everybody["bob"],
        "unknown 2": everybody["cyd"],
    }
    assert turns == model.segment(audio, speakers=np.array(["ada", "ada"]))


def test_strangers_are_told_apart_and_take_no_enrolled_name(speech):
    model = enrolled({"Unknown 1": speech["ada"]}, ["Unknown 1"])
    model.enroll((speech["cyd"][-15 * RATE :], RATE), "cyd")
    audio, _ = splice(speech, [("dev", 7), ("ada", 6), ("bob", 8), ("dev", 6)])
    turns = model.segment(audio, speakers="Unknown 1")
    voices = ["unknown 2", "Unknown 1", "unknown 3", "unknown 2"]
    assert [turn.voice for turn in turns] == voices
    assert [turn.speaker == "unknown" for turn in turns] == [True, False, True, True]


def test_a_corrected_label_is_final_and_teaches_the_rest(model, speech):
    audio, truth = splice(speech, [("dev", 6), ("ada", 8), ("dev", 6), ("ada", 8)])
    file = as_wav(audio)
    taught = copy(model).enroll(Clip(file, 0, 4), "dev")
    assert agreement(taught.segment(file), truth) > 0.93
    with warnings.catch_warnings(action="ignore"):  # It is clearly another voice.
        taught.enroll(Clip(file, 9, 11), "bob")
    (turn,) = (turn for turn in taught.segment(file) if turn.speaker == "bob")
    np.testing.assert_allclose(turn[:2], (9, 11), atol=0.3)
    (turn,) = (t for t in taught.segment(Clip(file, 7, 14)) if t.speaker == "bob")
    np.testing.assert_allclose(turn[:2], (9, 11), atol=0.3)


def test_a_mark_on_the_mix_names_the_channel_that_is_heard(speech, encode):
    left, _ = splice(speech, [("ada", 5), (None, 5), ("ada", 5)])[0]
    right, _ = splice(speech, [(None, 5), ("bob", 5), (None, 5)])[0]
    path = encode(np.array([left, right]))
    marks = [Clip(path, 0, 5), Clip(path, 5, 10)]
    turns = SpeakerRecognizer().fit(marks, ["ada", "bob"]).segment(path)
    assert [(t.speaker, t.channel) for t in turns] == [
        ("ada", 0),
        ("bob", 1),
        ("ada", 0),
    ]


@pytest.mark.parametrize("form", [as_wav, tuple])
def test_a_found_voice_is_enrolled_in_one_call(model, speech, form):
    audio = form(splice(speech, [("ada", 7), ("dev", 9)])[0])
    turns = SpeakerDiarizer().diarize(audio)
    taught = copy(model).enroll(voice_clips(audio, turns, "speaker 2"), "dev")
    assert taught.predict([(speech["dev"][-5 * RATE :], RATE)]) == ["dev"]
    with pytest.raises(ValueError, match="voices are: 'speaker 2', 'speaker 1'"):
        voice_clips(audio, turns, "speaker 3")


def test_find_lists_files_and_times(model, speech, encode, tmp_path):
    talk = encode(splice(speech, TALK)[0][0], "talk.wav")
    others = encode(splice(speech, [("dev", 6), ("bob", 5)])[0][0], "others.wav")
    paths, errors = [others, tmp_path / "gone.wav", talk], []
    closed = copy(model).set_params(unknown_label=None)
    found = closed.find("ada", paths, on_error=lambda i, error: errors.append(i))
    assert errors == [1]
    assert [one.audio for one in found] == [talk, talk]
    np.testing.assert_allclose(
        [one[1:3] for one in found], [(0, 5), (16, 18)], atol=0.35
    )
    with pytest.raises(FileNotFoundError):
        model.find("ada", paths)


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


def joined(folder):
    return np.concatenate([read_audio(p).samples for p in sorted(folder.iterdir())])


@pytest.mark.parametrize(("split", "least"), [("enroll", 0.85), ("test", 0.8)])
def test_real_voices_with_a_stranger(corpus, split, least):
    books = corpus / "books"
    names = sorted(folder.name for folder in (books / "enroll").iterdir())[:6:2]
    model = enrolled({name: joined(books / "enroll" / name) for name in names}, names)
    spoken = {name: joined(books / split / name) for name in names}
    spoken["unknown"] = joined(min((books / "impostor").iterdir()))
    lengths = np.random.default_rng(0).integers(2, 10, 12)
    audio, truth = splice(spoken, list(zip([*spoken] * 3, lengths, strict=True)))
    assert agreement(model.segment(audio), truth) > least


def test_real_voices_from_another_session_in_a_shared_room(corpus):
    books, rng, shares = corpus / "books", np.random.default_rng(0), []
    everybody = sorted(folder.name for folder in (books / "enroll").iterdir())[::2]
    strangers = sorted((books / "impostor").iterdir())[::2]
    echo = rng.normal(0, 0.033, RATE // 2) * np.exp(-np.arange(RATE // 2) / 925)
    echo[0] = 1
    groups = np.reshape(everybody, (5, 4)).tolist()
    for names, stranger in zip(groups, strangers, strict=False):
        known = [(joined(books / "enroll" / name), RATE) for name in names]
        model = SpeakerRecognizer(unknown_label="unknown").fit(known, names)
        spoken = {name: joined(books / "test" / name) for name in names}
        spoken["unknown"] = joined(stranger)
        (dry, _), truth = splice(spoken, [(name, 10) for name in [*spoken] * 3])
        wet = fftconvolve(dry, echo)[: len(dry)]
        noise = lfilter([1], [1, -0.9], rng.normal(size=len(wet)))
        turns = model.segment((wet + noise * wet.std() / noise.std() / 6, RATE))
        shares.append(agreement(turns, truth))
    assert np.mean(shares) > 0.62


@pytest.mark.parametrize(
    ("columns", "standing", "taken", "lowest"),
    [
        ([0, 1, 2], [2.4, 2.3, 2.1], [], 2.1),  # The last needs 2, and bears out all.
        ([0, 1, 2], [4.1, 2.3, 1.9], [], 4.1),
        ([0, 0, 0], [3.9, 3.8, 3.7], [], np.inf),  # One name leaves as many others.
        ([2], [2.1], [0, 1], 2.1),
    ],
)
def test_each_speaker_who_is_found_lowers_the_threshold(
    columns, standing, taken, lowest
):
    claims = np.array(columns), np.array(standing)
    assert _lowest_claim(*claims, taken, lambda found: 4 - len(found)) == lowest
