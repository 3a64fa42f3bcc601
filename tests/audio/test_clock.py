"""A time in a file is the time that a player shows, and nothing goes unheard."""

import io
import signal
import struct
import threading
from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import correlate

from sklearn_pbsom import Clip, read_audio
from sklearn_pbsom.audio import AudioError, _files, list_channels, stream_audio

pytestmark = pytest.mark.filterwarnings("error")
RATE = 16000


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.fixture(scope="module")
def ada(speech):
    return speech[:61440]  # A whole number of packets in most codecs.


@pytest.fixture(scope="module")
def bob(ada):
    return ada[::-1].copy()


def record(container, codec, *tracks, picture=0, marks=(), stretch=1, options=None):
    """Return a file in which each track is a list of (start in seconds, samples)."""
    file = io.BytesIO()
    with av.open(file, "w", container, container_options=options) as output:
        streams = [output.add_stream(codec, rate=RATE, layout="mono") for _ in tracks]
        for stream, mark in zip(streams, marks, strict=False):
            if isinstance(mark, str):
                stream.metadata["language"] = mark
            else:
                stream.disposition = mark
        packets = []
        if picture:
            video = output.add_stream("mpeg4", rate=5, width=32, height=32)
            for index in range(5 * picture):
                image = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                image.pts = index
                packets += video.encode(image)
            packets += video.encode(None)
        for stream, pieces in zip(streams, tracks, strict=True):
            joined = np.concatenate([samples for _, samples in pieces])
            frame = av.AudioFrame.from_ndarray(joined[None], "flt", "mono")
            frame.sample_rate, frame.pts, frame.time_base = RATE, 0, Fraction(1, RATE)
            ends = np.cumsum([len(samples) for _, samples in pieces])
            for packet in stream.encode(frame) + stream.encode(None):
                if packet.pts is not None and packet.size:
                    at = float(packet.pts * packet.time_base) * RATE
                    k = min(np.searchsorted(ends, at, "right"), len(pieces) - 1)
                    start, samples = pieces[k]
                    time = start + stretch * (at - ends[k] + len(samples)) / RATE
                    packet.pts = packet.dts = round(time / packet.time_base)
                    packets.append(packet)
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return file.getvalue()


def heard_at(voice, audio):
    """Return the time at which a voice starts, or None if it is not there."""
    samples = read_audio(io.BytesIO(audio) if isinstance(audio, bytes) else audio)[0]
    piece = voice[RATE : 2 * RATE]
    match = correlate(samples, piece, "valid") / (piece @ piece)
    return match.argmax() / RATE - 1 if match.max() > 0.4 else None


def assert_clips_are_slices(file, tolerance=0.0):
    whole, rate = read_audio(file, sample_rate=None)
    for start in np.random.default_rng(0).uniform(0, len(whole) / rate - 1, 12):
        part = read_audio(Clip(file, start, start + 1), sample_rate=None).samples
        expected = whole[round(start * rate) :][:rate]
        assert len(part) == rate
        assert np.std(part - expected) <= tolerance * whole.std() + 1e-7


@pytest.mark.parametrize(
    ("container", "codec"),
    [("matroska", "flac"), ("mp4", "aac"), ("mpegts", "mp2"), ("flv", "aac")],
)
@pytest.mark.parametrize("resume", [4.5, 75])
def test_a_muted_stretch_keeps_later_times(ada, bob, container, codec, resume):
    data = record(container, codec, [(0, ada), (resume, bob)])
    assert heard_at(bob, data) == pytest.approx(resume, abs=0.1)
    clip = Clip(io.BytesIO(data), resume - 0.3, resume + 3)
    assert heard_at(bob, clip) == pytest.approx(0.3, abs=0.1)
    if resume > 40:
        assert not read_audio(Clip(io.BytesIO(data), 30, 40)).samples.any()


def test_a_gap_of_more_than_a_day_is_refused_before_it_is_filled(ada, bob):
    data = record("matroska", "flac", [(0, ada), (100_000, bob)])
    with pytest.raises(AudioError, match="24 hours"):
        next(stream_audio(io.BytesIO(data)))
    with pytest.raises(AudioError, match="24 hours"):
        read_audio(Pipe(data))
    assert heard_at(bob, Clip(io.BytesIO(data), 99_999)) == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize("container", ["matroska", "mp4", "mpegts"])
def test_sound_that_starts_after_the_picture(ada, container):
    data = record(container, "aac", [(5, ada)], picture=9)
    assert heard_at(ada, data) == pytest.approx(5, abs=0.002)
    assert heard_at(ada, Clip(io.BytesIO(data), 5.5)) == pytest.approx(-0.5, abs=0.002)


@pytest.mark.parametrize("stretch", [0.97, 1.03])
def test_a_sound_card_that_runs_fast_or_slow(ada, bob, stretch):
    samples = np.concatenate([bob] * 10 + [ada])
    data = record("matroska", "aac", [(0, samples)], stretch=stretch)
    whole = read_audio(io.BytesIO(data)).samples
    assert len(whole) / RATE == pytest.approx(stretch * len(samples) / RATE, abs=0.35)


@pytest.mark.parametrize(
    ("container", "codecs", "starts"),
    [
        ("ogg", ("flac", "flac"), (0, 0)),
        ("ogg", ("libopus", "flac"), (0, 0)),
        ("mpegts", ("mp2", "mp2"), (2, 2)),
        ("mpegts", ("mp2", "mp2"), (5000, 2)),
        ("mpegts", ("mp2", "mp2"), (2, 5000)),
        ("wav", ("pcm_s16le", "pcm_s16le"), (0, 0)),
        ("wav", ("pcm_s16le", "pcm_s24le"), (0, 0)),
        ("aiff", ("pcm_s24be", "pcm_s16be"), (0, 0)),
        ("flac", ("flac", "flac"), (0, 0)),
    ],
)
def test_files_joined_with_cat(ada, bob, container, codecs, starts):
    data = b"".join(
        record(container, codec, [(start, voice)])
        for codec, start, voice in zip(codecs, starts, (ada, bob), strict=True)
    )
    for file in (io.BytesIO, Pipe):
        assert heard_at(bob, file(data)) == pytest.approx(3.84, abs=0.15)
        assert heard_at(bob, Clip(file(data), 4.5)) == pytest.approx(-0.66, abs=0.15)
    assert heard_at(ada, Clip(io.BytesIO(data), 0.9, 3)) == pytest.approx(-0.9, abs=0.1)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.flac", "flac"), ("a.wav", "pcm_s16le")]
)
def test_joined_files_are_the_sum_of_their_parts(ada, bob, encode, name, codec):
    parts = [
        encode(voice, name, codec, rate).read_bytes()
        for voice, rate in [(ada, RATE), (bob, RATE), ([ada, ada], 44100)]
    ]
    each = [read_audio(io.BytesIO(part)).samples for part in parts]
    for file in (io.BytesIO, Pipe):
        assert_array_equal(read_audio(file(b"".join(parts)))[0], np.concatenate(each))
    assert_clips_are_slices(io.BytesIO(parts[0] + parts[1]))


@pytest.mark.parametrize("lengths", [(1, 30), (30, 1), (8, 8), (3,) * 17, (9, 2, 9)])
def test_clips_of_joined_flac_come_from_the_right_part(lengths):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (len(lengths), 30 * RATE))
    data = b"".join(
        record("flac", "flac", [(0, np.float32(samples[: seconds * RATE]))])
        for samples, seconds in zip(noise, lengths, strict=True)
    )
    assert_clips_are_slices(io.BytesIO(data))


def test_a_vorbis_clip_of_a_video_is_on_the_clock_of_the_whole(speech):
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as output:
        video = output.add_stream("mpeg4", rate=5, width=32, height=32)
        sound = output.add_stream("vorbis", rate=48000, layout="stereo")
        sound.codec_context.options = {"strict": "experimental"}
        image = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
        samples = np.tile(speech, (2, 3))
        frame = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
        frame.sample_rate, frame.pts = 48000, 2400  # 50 ms after the picture.
        output.mux(video.encode(image) + video.encode(None))
        output.mux(sound.encode(frame) + sound.encode(None))
    whole, clip = read_audio(file).samples, read_audio(Clip(file, 2, 2.5)).samples
    start = correlate(whole[RATE * 7 // 4 : RATE * 11 // 4], clip, "valid").argmax()
    assert start / RATE == pytest.approx(0.25, abs=0.003)


@pytest.mark.parametrize(("codec", "tolerance"), [("flac", 0), ("libopus", 0.1)])
def test_ogg_clips_are_exact_although_timestamps_are_not(ada, bob, codec, tolerance):
    pieces = [(3.84 * i + 0.004 * (i % 3), (ada, bob)[i % 2]) for i in range(6)]
    assert_clips_are_slices(io.BytesIO(record("ogg", codec, pieces)), tolerance)


def test_vorbis_clips_are_exact(speech, encode):
    samples = np.tile(speech, 4)
    assert_clips_are_slices(encode([samples, samples], "a.ogg", "vorbis", 44100))


def test_a_long_ogg_is_surveyed_once_and_again_when_it_changes(
    ada, bob, tmp_path, monkeypatch
):
    path, n_read, peek = tmp_path / "a.ogg", [], _files.Cursor.peek
    for voice in (ada, bob[:-9999]):
        path.write_bytes(record("ogg", "flac", [(0, np.tile(voice, 40))]))
        clip = Clip(path, 30 * len(voice) / RATE, 31 * len(voice) / RATE)
        assert_allclose(read_audio(clip).samples, voice, atol=1e-4)

    def counted(self, offset, size):
        n_read.append(len(data := peek(self, offset, size)))
        return data

    monkeypatch.setattr(_files.Cursor, "peek", counted)
    read_audio(Clip(path, 100, 101))
    assert sum(n_read) < path.stat().st_size / 3


@pytest.mark.parametrize(
    ("container", "codec", "file"),
    [
        ("matroska", "flac", io.BytesIO),
        ("matroska", "flac", Pipe),
        ("mp4", "aac", io.BytesIO),
    ],
)
def test_a_track_for_each_person(ada, bob, container, codec, file):
    data = record(container, codec, [(0, ada)], [(6, bob)])
    assert heard_at(ada, file(data)) == pytest.approx(0, abs=0.002)
    assert heard_at(bob, file(data)) == pytest.approx(6, abs=0.002)
    assert heard_at(bob, Clip(file(data), 5)) == pytest.approx(1, abs=0.002)
    assert heard_at(bob, Clip(file(data), track=1)) == pytest.approx(6, abs=0.002)
    assert heard_at(ada, Clip(file(data), track=1)) is None
    assert heard_at(bob, Clip(file(data), track=0)) is None


@pytest.mark.parametrize(
    ("marks", "heard"),
    [
        (("eng", "deu"), [True, False]),
        (("eng", "eng"), [True, True]),
        (("eng", "und"), [True, True]),
        ((Disposition.default, Disposition.comment), [True, False]),
        ((Disposition.visual_impaired, Disposition.default), [False, True]),
    ],
)
def test_alternative_tracks_are_not_mixed(ada, bob, marks, heard):
    data = record("matroska", "flac", [(0, ada)], [(0, bob)], marks=marks)
    assert [heard_at(voice, data) is not None for voice in (ada, bob)] == heard
    assert heard_at(bob, Clip(io.BytesIO(data), track=1)) == 0


def test_each_channel_and_track_on_its_own(ada, bob, encode):
    tracks = io.BytesIO(record("matroska", "flac", [(0, ada)], [(0, bob)]))
    stereo = [encode([ada, bob]), encode([ada, bob], "a.flac", "flac")]
    for audio in (tracks, *stereo, (np.stack([ada, bob], axis=1), RATE)):
        each = [read_audio(channel).samples for channel in list_channels(audio)]
        assert_allclose(each, [ada, bob], atol=1e-4)
    assert list_channels(Clip(stereo[0], 1, 2))[1] == Clip(
        stereo[0], 1, 2, track=0, channel=1
    )
    for audio in (
        encode(ada, "mono.wav"),
        Pipe(tracks.getvalue()),
        Clip(tracks, track=1),
    ):
        assert list_channels(audio) == [audio]
    for audio in (tracks, *stereo):
        for choice in ({"track": 2}, {"channel": 2}):
            with pytest.raises(AudioError, match=r"only \d\. The first .* is number 0"):
                read_audio(Clip(audio, **choice))
    with pytest.raises(AudioError, match="whole number"):
        Clip(tracks, track=-1)


@pytest.mark.parametrize("file", [io.BytesIO, Pipe])
@pytest.mark.parametrize("stated", [0, 2, 32008])
@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [
        ("wav", "pcm_s16le", None),
        ("wav", "pcm_f32le", None),
        ("wav", "pcm_s16le", {"rf64": "always"}),
        ("aiff", "pcm_s16be", None),
    ],
)
def test_a_recorder_that_crashed(ada, container, codec, options, stated, file):
    samples = np.concatenate([ada, np.zeros(RATE, np.float32), ada])
    data = bytearray(record(container, codec, [(0, samples)], options=options))
    if options:
        struct.pack_into("<Q", data, 28, stated)
    elif container == "wav":
        struct.pack_into("<I", data, data.index(b"data") + 4, stated)
    else:
        struct.pack_into(">I", data, data.index(b"SSND") + 4, stated + 8)
    assert_allclose(read_audio(file(data)).samples, samples, atol=1e-4)
    assert_allclose(read_audio(Clip(file(data), 4.84)).samples, ada, atol=1e-4)


@pytest.mark.parametrize("codec", ["pcm_s16le", "pcm_u8"])
@pytest.mark.parametrize(
    "tail",
    [b"LIST\x08\0\0\0INFOabcd", b"id3 \xa0\x0f\0\0" + b"x" * 4000, b"TAG" + b" " * 125],
)
def test_tags_after_the_samples_are_not_sound(ada, codec, tail):
    data = record("wav", codec, [(0, ada[:-1])])
    for file in (io.BytesIO, Pipe):
        assert len(read_audio(file(data + tail)).samples) == len(ada) - 1


@pytest.mark.parametrize("file", [io.BytesIO, Pipe])
@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp3", "libmp3lame"), ("a.flac", "flac")]
)
def test_a_large_tag(speech, encode, name, codec, file):
    path, size = encode(speech, name, codec), 2**21
    picture = np.random.default_rng(0).bytes(size - 10)
    frame = b"PRIV" + struct.pack(">IH", len(picture), 0) + picture
    data = b"ID3\3\0\0\1\0\0\0" + frame + path.read_bytes()
    assert_array_equal(read_audio(file(data))[0][:64000], read_audio(path).samples)


def test_a_tag_that_is_not_utf_8(speech, encode):
    data = encode(speech, "a.mka", "flac").read_bytes().replace(b"Lavf", b"Caf\xe9")
    assert_allclose(read_audio(io.BytesIO(data)).samples, speech, atol=1e-4)


def test_only_decoded_samples_count_against_the_limit(ada, encode, monkeypatch):
    # FFmpeg takes the length of raw AAC from its first packets, which are tiny here.
    samples = np.concatenate([np.zeros(5 * RATE, np.float32), ada, ada])
    data = encode(samples, "a.aac", "aac").read_bytes()
    assert av.open(io.BytesIO(data), "r").duration > 30e6
    for module in ("_inputs", "_decode"):
        monkeypatch.setattr(f"sklearn_pbsom.audio.{module}.MAX_HOURS", 20 / 3600)
    assert len(read_audio(io.BytesIO(data)).samples) / RATE == pytest.approx(
        12.7, abs=0.2
    )
    for file in (io.BytesIO, Pipe):
        with pytest.raises(AudioError, match="past the limit"):
            read_audio(file(data * 2))


@pytest.mark.parametrize("file", [io.BytesIO, Pipe])
@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit])
@pytest.mark.parametrize("after", [0, 200_000])
def test_an_interrupt_in_a_read_comes_through(ada, file, stop, after):
    class Interrupted(file):
        def read(self, size):
            if size > 1000 and self.tell() >= after:
                raise stop
            return super().read(size)

    with pytest.raises(stop):
        read_audio(Interrupted(record("matroska", "flac", [(0, np.tile(ada, 5))])))


@pytest.mark.skipif(
    threading.current_thread() is not threading.main_thread(), reason="needs signals"
)
def test_ctrl_c_at_the_start_of_a_callback_comes_through(ada, monkeypatch):
    data = record("matroska", "flac", [(0, np.tile(ada, 5))])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for method in ("read", "seek"):
            with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
                patch.setattr(
                    _files.Cursor, method, lambda *_: signal.raise_signal(signal.SIGINT)
                )
                read_audio(Clip(io.BytesIO(data), 10))
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
