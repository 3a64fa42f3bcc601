import copy
import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_pbsom import Clip, SpeakerDiarizer, read_audio
from sklearn_pbsom.diarization import Turn, _conversation, talking_times, write_voices
from sklearn_pbsom.metrics import diarization_error_rate, diarization_errors
from sklearn_pbsom.transcripts import read_turns

RATE = 16000
PLAN = (0, 8), (1, 6), (None, 2), (2, 9), (0, 4), (1, 7), (2, 5)


def diarize(samples, *args, **settings):
    return SpeakerDiarizer(*args, **settings).diarize((samples, RATE))


def error(truth, turns):
    return diarization_error_rate(truth, turns, collar=0.25)


def test_voices_are_found_and_numbered_as_they_appear(talk):
    samples, truth = talk(*PLAN)
    turns = diarize(samples)
    assert [turn.speaker for turn in turns] == [f"speaker {n}" for n in (1, 2, 3) * 2]
    assert error(truth, turns) < 0.02
    assert all(turn.voice == turn.speaker and 0 < turn.score <= 1 for turn in turns)
    assert np.all(np.diff(np.ravel([turn[:2] for turn in turns])) >= 0)


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({"n_speakers": 1}, 1),
        ({"n_speakers": 4}, 4),
        ({"max_speakers": 2}, 2),
        ({"min_speakers": 5}, 5),
        ({"min_speakers": 2, "max_speakers": 9}, 3),
    ],
)
def test_limits_on_the_number_hold(talk, settings, count):
    assert len(talking_times(diarize(talk(*PLAN)[0], **settings))) == count


@pytest.mark.parametrize(
    "settings",
    [{"n_speakers": 0}, {"n_speakers": 2.5}, {"min_speakers": 3, "max_speakers": 2}],
)
def test_bad_limits_are_refused_before_reading(settings):
    with pytest.raises((ValueError, TypeError), match="_speakers"):
        SpeakerDiarizer(**settings).diarize("missing.wav")


def test_one_voice_stays_one_when_noise_starts(talk):
    samples, _ = talk((0, 40))
    hiss = np.random.default_rng(0).normal(0, samples.std() / 6, 20 * RATE)
    assert len(talking_times(diarize(samples + np.r_[0 * hiss, hiss]))) == 1


@pytest.mark.parametrize("n_samples", [1, 200, 1700, 8000])
def test_next_to_no_speech_is_no_error(talk, n_samples):
    assert len(diarize(talk((0, 2))[0][RATE:][:n_samples], 3)) == (n_samples >= 8000)
    assert diarize(np.zeros(n_samples)) == []


def test_an_mp3_gives_the_same_turns(talk, encode):
    samples, _ = talk(*PLAN)
    turns = SpeakerDiarizer().diarize(encode(samples, "a.mp3", "libmp3lame"))
    assert error(diarize(samples), turns) < 0.01


def test_memory_does_not_grow_with_the_recording(talk, monkeypatch):
    few = replace(_conversation.SETTINGS, max_voices=10)
    monkeypatch.setattr(_conversation, "SETTINGS", few)
    samples, truth = talk(*PLAN, (None, 4))
    peaks = []
    for repeats in (4, 10):
        audio = np.tile(samples, repeats)
        tracemalloc.start()
        turns = diarize(audio)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    truth = [(a + 45 * i, b + 45 * i, who) for i in range(10) for a, b, who in truth]
    assert error(truth, turns) < 0.03


@pytest.mark.parametrize("bleed", [0, 0.1])
def test_channels_tell_even_one_voice_apart_and_keep_overlap(talk, encode, bleed):
    first, _ = talk((0, 6), (None, 5), (0, 5))
    second = np.roll(talk((0, 18), (None, 9))[0][11 * RATE :], 5 * RATE)
    path = encode(np.array([first + bleed * second, second + bleed * first]))
    turns = SpeakerDiarizer().diarize(path)
    assert [turn.channel for turn in turns] == [0, 1, 0]
    assert [turn.speaker for turn in turns] == ["speaker 1", "speaker 2", "speaker 1"]
    assert_allclose([turn[:2] for turn in turns], [(0, 6), (5, 12), (11, 16)], atol=0.4)
    assert len(talking_times(SpeakerDiarizer(1).diarize(path))) == 1


@pytest.mark.parametrize("gain", [0.8, 0])
def test_plain_stereo_and_a_dead_channel_are_mixed(talk, gain):
    samples, truth = talk(*PLAN)
    turns = diarize(np.array([samples, gain * samples]))
    assert {turn.channel for turn in turns} == {None}
    assert error(truth, turns) < 0.02


def test_a_turn_is_a_tuple_of_four_that_keeps_its_voice():
    turn = Turn(0.0, 1.0, "?", 2.0, voice="unknown 2", channel=1)
    assert turn == (0.0, 1.0, "?", 2.0)
    assert list(pd.DataFrame([turn])) == ["start", "end", "speaker", "score"]
    for same in pickle.loads(pickle.dumps(turn)), copy.copy(turn), turn._replace(end=3):
        assert (same.voice, same.channel) == ("unknown 2", 1)
    assert turn._replace(speaker="ada").voice == "ada"
    assert Turn._make(turn).voice == "?"


def test_each_voice_is_written_to_a_file_of_its_own(talk, encode, tmp_path):
    path = encode(talk((0, 30))[0], rate=22050)
    samples, rate = read_audio(path, sample_rate=None)
    names = "../x", "Ada", "ada", "../x"
    turns = [Turn(2.0 + 7 * i, 8.0 + 7 * i, name, 0) for i, name in enumerate(names)]
    paths = write_voices(Clip(path, 1), turns, tmp_path / "out")
    assert [p.name for p in paths.values()] == ["_._x.wav", "Ada.wav", "ada_.wav"]
    assert set((tmp_path / "out").iterdir()) == set(paths.values())
    written = read_audio(paths["../x"], sample_rate=None)
    expected = np.r_[samples[2 * rate : 8 * rate], samples[23 * rate : 29 * rate]]
    assert written[1] == rate
    assert np.mean(written.samples == expected) > 0.998  # All but the fades.


def test_writing_voices_loses_no_file(talk, encode, tmp_path):
    path = encode(talk((0, 4))[0], "ada.wav")
    ada, bob = [Turn(0, 2, "ada", 0)], [Turn(0, 2, "bob", 0)]
    with pytest.raises(FileExistsError, match="the recording itself"):
        write_voices(path, ada, tmp_path, overwrite=True)
    written = write_voices(path, bob, tmp_path)["bob"]
    with pytest.raises(FileExistsError, match="exists"):
        write_voices(path, bob, tmp_path)
    assert write_voices(path, bob, tmp_path, overwrite=True)["bob"] == written
    written.write_text("notes")
    with pytest.raises(FileExistsError, match="not a WAV"):
        write_voices(path, bob, tmp_path, overwrite=True)


@pytest.mark.parametrize(("neural", "most"), [(False, 0.35), (True, 0.2)])
def test_real_meetings(corpus, request, neural, most):
    encoder = request.getfixturevalue("campplus") if neural else "classical"
    first, *others = (
        diarization_errors(
            read_turns(path.with_suffix(".rttm")),
            SpeakerDiarizer(encoder=encoder).diarize(path),
            collar=0.25,
            skip_overlap=True,
        )
        for path in sorted(corpus.glob("meetings/*.flac"))
    )
    assert sum(others, first).rate < most


def test_the_progress_bar_knows_the_length(talk, encode, capsys):
    SpeakerDiarizer(verbose=True).diarize(Clip(encode(talk((0, 9))[0]), 2))
    assert "7/7" in capsys.readouterr().err


@pytest.mark.parametrize(("pause", "n_turns"), [(0.85, 1), (1.2, 2)])
def test_a_pause_between_sentences_ends_no_turn(talk, pause, n_turns):
    assert len(diarize(talk((0, 3), (None, pause), (0, 3))[0])) == n_turns
