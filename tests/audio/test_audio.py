import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_pbsom import Clip, read_audio
from sklearn_pbsom.features import (
    AudioError,
    check_audio_list,
    describe_audio,
    stream_audio,
)


def test_every_form_of_an_array_gives_the_same_samples(speech):
    for audio in [
        (speech, 16000),
        (16000, speech),
        [speech.tolist(), 16000.0],
        (speech.astype(">f8"), np.int32(16000)),
        (np.stack([speech, speech]), 16000),
        (np.stack([speech, -speech], axis=1), 16000),
        (np.stack([np.full_like(speech, 0.2), speech]), 16000),
        (speech[:, None], 16000),
        read_audio((speech, 16000)),
    ]:
        assert_allclose(read_audio(audio, input_rate=8000).samples, speech, atol=1e-7)
    assert_array_equal(read_audio(speech, input_rate=16000).samples, speech)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", ">i2", "u2", "i4", "i8"])
def test_integers_are_scaled_by_their_dtype(dtype):
    info = np.iinfo(dtype)
    values = np.array([info.min, (info.min + info.max + 1) // 2, info.max], dtype)
    assert_allclose(read_audio((values, 16000)).samples, [-1, 0, 1], atol=0.01)


def test_python_integers_are_16_bit_samples():
    assert read_audio(([-32768, 0, 16384], 16000)).samples.tolist() == [-1, 0, 0.5]


def test_a_speaker_on_each_channel_keeps_both(speech):
    pair = np.stack([speech, 0.2 * speech[::-1]])
    assert_allclose(read_audio((pair, 16000)).samples, pair.mean(axis=0), atol=1e-6)


def test_the_result_is_not_the_callers_array(speech):
    assert not np.shares_memory(read_audio((speech, 16000)).samples, speech)


@pytest.mark.parametrize("rate", [8000, 22050, 44101, 96000])
def test_resampling_is_seamless_across_blocks(rate):
    seconds = 2**19 // rate + 2
    tone = np.sin(2 * np.pi * 440 * np.arange(seconds * rate) / rate)
    blocks = [block.samples for block in stream_audio((tone, rate))]
    expected = np.sin(2 * np.pi * 440 * np.arange(seconds * 16000) / 16000)
    assert len(blocks) == 2
    assert_allclose(np.concatenate(blocks)[99:-99], expected[99:-99], atol=1e-3)


def test_resampling_does_not_alias():
    tone = np.sin(2 * np.pi * 12000 * np.arange(48000) / 48000)
    assert abs(read_audio((tone, 48000)).samples[99:-99]).max() < 1e-3


@pytest.mark.parametrize(
    ("audio", "message"),
    [
        (np.ones(100), "never guessed"),
        ((np.array([]), 16000), "empty"),
        ((np.array([0, np.nan]), 16000), "NaN"),
        ((np.array([0, -np.inf]), 16000), "infinite"),
        ((np.array([0, 1e300]), 16000), "huge"),
        ((np.ones(100), 16), "sample rate"),
        ((np.ones(100), np.nan), "sample rate"),
        ((np.ones((100, 100)), 16000), "100 channels"),
        ((np.ones((2, 2, 9)), 16000), r"shape \(2, 2, 9\)"),
        ((np.ones(9, complex), 16000), "complex"),
        ((np.broadcast_to(0.5, 8000 * 3600 * 25), 8000), "24 hours"),
        (("a.wav", 16000), "type str"),
        (["a.wav", "b.wav"], "type list"),
        (b"RIFF", "BytesIO"),
        (None, "NoneType"),
    ],
)
def test_bad_arrays(audio, message):
    with pytest.raises(AudioError, match=message):
        read_audio(audio)


@pytest.mark.parametrize("times", [(-1, 2), (2, 2), (3, 1), (np.nan, 1), ("0", "1")])
def test_bad_clip_times(times):
    with pytest.raises(AudioError, match=r"a\.wav.*start < end"):
        Clip("a.wav", *times)


def test_clips_are_values():
    clip = Clip("a.wav", 1, 2)
    assert {clip} == {pickle.loads(pickle.dumps(clip))}


def test_a_lone_recording_is_a_list_of_one(speech, tmp_path):
    for audio in [
        "a.wav",
        tmp_path,
        Clip("a.wav"),
        (speech, 16000),
        [16000, speech],
        speech,
        np.stack([speech, speech], axis=1),
    ]:
        (only,) = check_audio_list(audio)
        assert only is audio


def test_collections_of_recordings(speech):
    paths = ["a.wav", "b.wav"]
    for X in [
        tuple(paths),
        iter(paths),
        np.array(paths),
        pd.Series(paths, index=[7, 3]),
        pd.DataFrame({"path": paths}),
    ]:
        assert check_audio_list(X) == paths
    assert len(check_audio_list(np.stack([speech] * 3))) == 3
    boxed = np.array([(speech, 16000), (speech[:99], 16000)], dtype=object)
    assert [len(read_audio(x).samples) for x in check_audio_list(boxed)] == [64000, 99]
    with pytest.raises(ValueError, match="empty"):
        check_audio_list([])
    with pytest.raises(TypeError, match="`data`"):
        check_audio_list({"data": paths})


def test_names_cannot_drive_a_terminal():
    assert describe_audio("é\x1b[2J.wav") == r"'é\x1b[2J.wav'"
