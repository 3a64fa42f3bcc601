import io
import struct
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import correlate

from sklearn_pbsom import Clip, read_audio
from sklearn_pbsom.audio import AudioError, AudioWarning

pytestmark = pytest.mark.filterwarnings("error")

# File name, codec, rate, and the least signal-to-noise ratio in dB.
FORMATS = [
    ("a.wav", "pcm_u8", 16000, 20),
    ("a.wav", "pcm_s16le", 16000, 70),
    ("a.wav", "pcm_s24le", 16000, 100),
    ("a.wav", "pcm_s32le", 16000, 100),
    ("a.wav", "pcm_f32le", 16000, 100),
    ("a.wav", "pcm_f64le", 16000, 100),
    ("a.wav", "pcm_mulaw", 16000, 30),
    ("a.wav", "pcm_alaw", 8000, 10),
    ("a.wav", "pcm_s16le", 11025, 12),
    ("a.wav", "pcm_s24le", 96000, 30),
    ("a.wav", "adpcm_ms", 16000, 15),
    ("a.aiff", "pcm_s16be", 22050, 30),
    ("a.flac", "flac", 16000, 70),
    ("a.flac", "flac", 44100, 30),
    ("a.mp3", "libmp3lame", 44100, 15),
    ("a.mp3", "libmp3lame", 16000, 15),
    ("a.ogg", "vorbis", 44100, 15),
    ("a.opus", "libopus", 48000, 15),
    ("a.webm", "libopus", 48000, 15),
    ("a.m4a", "aac", 44100, 15),
    ("a.m4a", "alac", 48000, 30),
]


def snr(decoded, original):
    length = min(len(decoded), len(original))
    error = np.sum((decoded[:length] - original[:length]) ** 2, dtype=float)
    return 10 * np.log10(np.sum(original[:length] ** 2) / (error + 1e-30))


class Pipe(io.BytesIO):
    def seekable(self):
        return False

    def seek(self, *args):
        raise io.UnsupportedOperation


@pytest.mark.parametrize(("name", "codec", "rate", "least"), FORMATS)
def test_every_format_gives_the_same_speech(speech, encode, name, codec, rate, least):
    path = encode([speech, speech], name, codec, rate)
    samples, output_rate = read_audio(path)
    assert (samples.dtype, output_rate) == (np.float32, 16000)
    assert len(samples) == pytest.approx(len(speech), abs=800)
    assert snr(samples, speech) > least

    whole, native_rate = read_audio(path, sample_rate=None)
    assert native_rate == rate
    for start, end in [(0, 0.3), (0.21, 1), (1.2345, 2.5), (2.6, 3.1), (3.3, None)]:
        part = read_audio(Clip(path, start, end), sample_rate=None).samples
        expected = whole[round(start * rate) : end and round(end * rate)]
        lag = correlate(part, expected).argmax() - len(expected) + 1
        if codec in ("aac", "libopus"):  # Their decoders add noise of their own.
            assert (lag, len(part)) == (0, len(expected))
            assert snr(part, expected) > 20
        else:
            assert_allclose(part, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "codec", "picture"),
    [("a.mp3", "libmp3lame", "mjpeg"), ("a.mp4", "aac", "mpeg4")],
)
def test_cover_art_and_video(speech, encode, name, codec, picture):
    path = encode(speech, name, codec, 44100, picture)
    assert snr(read_audio(path).samples, speech) > 15
    assert snr(read_audio(Clip(path, 2, 3)).samples, speech[32000:]) > 15


@pytest.mark.parametrize(
    ("gains", "codec"),
    [
        ([1, -1], "pcm_s16le"),
        ([1, 0], "pcm_s16le"),
        ([0, 1], "pcm_s16le_planar"),
        ([0, 0, 1, 0, 0, 0], "pcm_s16le"),
        ([0, 0, 0, 0, 0, 0, 0, 1], "pcm_s16le_planar"),
    ],
)
def test_dead_and_opposite_channels(speech, encode, gains, codec):
    path = encode(np.outer(gains, speech), "a.nut", codec)
    assert_allclose(read_audio(path).samples, speech, atol=1e-4)


@pytest.mark.parametrize("name", ["A.WAV", "a.mp3", "a.ul", "a", "é 声:1?.txt"])
def test_the_name_does_not_matter(speech, encode, name):
    path = encode(speech)
    assert snr(read_audio(str(path.rename(path.with_name(name)))).samples, speech) > 70


@pytest.mark.parametrize("size", [0, 0x7FFFFFFF, 0xFFFFFFFF])
@pytest.mark.parametrize("file", [io.BytesIO, Pipe])
def test_streamed_wav_without_a_length(speech, encode, size, file):
    path = encode(speech, codec="pcm_u8", rate=8000)
    data = bytearray(path.read_bytes())
    for place in (4, data.index(b"data") + 4):
        struct.pack_into("<I", data, place, size)
    for times in [(), (1.5, 2.5)]:
        streamed = read_audio(Clip(file(data), *times)).samples
        assert_array_equal(streamed, read_audio(Clip(path, *times)).samples)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s16le"),
        ("a.wav", "pcm_s24le"),
        ("a.aiff", "pcm_s16be"),
        ("a.flac", "flac"),
        ("a.mp3", "libmp3lame"),
        ("a.opus", "libopus"),
        ("a.webm", "libopus"),
    ],
)
def test_a_cut_off_file_is_read_as_far_as_it_decodes(speech, encode, name, codec):
    data = encode(speech, name, codec, 48000).read_bytes()
    file = io.BytesIO(data[: int(0.7 * len(data)) | 1])
    states_length = name != "a.opus"
    with (
        pytest.warns(AudioWarning, match="cut off") if states_length else nullcontext()
    ):
        samples = read_audio(file).samples
    read_audio(Clip(file, 0.5, 1.5))  # This part is whole, and gives no warning.
    assert 0.45 < len(samples) / len(speech) < 0.85
    assert snr(samples, speech) > 15


def test_an_m4a_from_a_pipe_names_the_cause(speech, encode):
    data = encode(np.tile(speech, 3), "a.m4a", "alac").read_bytes()
    with pytest.raises(AudioError, match="from a pipe has to be saved as a file"):
        read_audio(Pipe(data))


@pytest.mark.parametrize("times", [(), (0.12345, 1.5), (3, 99)])
@pytest.mark.parametrize(
    ("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac")]
)
def test_short_cuts_give_the_same_samples(
    speech, encode, monkeypatch, name, codec, times
):
    clip = Clip(encode([speech, speech[::-1]], name, codec, 22050), *times)
    quick = read_audio(clip).samples
    for function in ("plain_wav_blocks", "short_flac_blocks"):
        monkeypatch.setattr(f"sklearn_pbsom.audio._decode.{function}", lambda *_: None)
    assert_array_equal(read_audio(clip).samples, quick)


def test_a_file_of_several_blocks(speech, encode):
    samples = np.tile(speech, 10)
    path = encode([samples, samples], codec="pcm_f32le")
    assert_array_equal(read_audio(path).samples, samples)
    assert_array_equal(read_audio(Clip(path, 2, 39)).samples, samples[32000:-16000])


def test_damage_in_the_middle_does_not_shift_what_follows(speech, encode):
    data = bytearray(encode(speech, "a.flac", "flac").read_bytes())
    data[len(data) // 2 : len(data) // 2 + 3000] = bytes(3000)
    samples = read_audio(io.BytesIO(data)).samples
    assert len(samples) == len(speech)
    assert_allclose(samples[-16000:], speech[-16000:], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp3", "libmp3lame"), ("a.opus", "libopus")]
)
def test_joined_files_that_change_rate(speech, encode, name, codec):
    first = encode(speech, name, codec, 24000).read_bytes()
    second = encode([speech, speech], name, codec, 48000).read_bytes()
    samples = read_audio(io.BytesIO(first + second)).samples
    assert len(samples) / 16000 == pytest.approx(8, abs=0.25)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.wav", "pcm_s16le"), ("a.wav", "pcm_s24le"), ("a.flac", "flac")],
)
@pytest.mark.parametrize("rate", [8000, 16000])
def test_a_clip_does_not_read_the_whole_file(speech, encode, name, codec, rate):
    class Counted(io.BytesIO):
        n_read = 0

        def read(self, size):
            data = super().read(size)
            self.n_read += len(data)
            return data

    file = Counted(encode(np.tile(speech, 60), name, codec, rate).read_bytes())
    assert snr(read_audio(Clip(file, 201, 202)).samples, speech[16000:]) > 10
    assert file.n_read < len(file.getvalue()) / 5


def test_a_file_object_can_be_shared_and_is_left_as_it_was(speech, encode):
    with encode(speech).open("rb") as file, ThreadPoolExecutor(4) as pool:
        file.seek(100)
        for samples, _ in pool.map(read_audio, [file] * 8):
            assert snr(samples, speech) > 70
        assert file.tell() == 100


@pytest.mark.parametrize("name", ["list.wav", "list.m3u8", "list.ul"])
@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile a.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n",
        "what was said\n" * 500,
        "",
    ],
    ids=["concat", "hls", "text", "empty"],
)
def test_playlists_and_text_are_not_audio(speech, encode, monkeypatch, name, text):
    target = encode(speech)
    monkeypatch.chdir(target.parent)
    target.with_name(name).write_text(text.format(target))
    with pytest.raises(AudioError, match=name):
        read_audio(name)


def test_bad_files_are_named_with_the_cause(speech, encode, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.wav.*Check the path"):
        read_audio(tmp_path / "gone.wav")
    with pytest.raises(AudioError, match="Cannot open"):
        read_audio(tmp_path)
    with pytest.raises(AudioError, match=r"no sound track.*mute\.mp4"):
        read_audio(encode(None, "mute.mp4", picture="mpeg4"))
    with pytest.raises(AudioError, match=r"NaN.*nan\.wav"):
        read_audio(encode(speech * np.nan, "nan.wav", "pcm_f32le"))
    path = encode(speech)
    for start in (4, 9, 1e30):
        with pytest.raises(AudioError, match=r"a\.wav.*ends at 4\.00 s"):
            read_audio(Clip(path, start))
    with path.open() as file, pytest.raises(AudioError, match="'rb'"):
        read_audio(file)
    data = path.read_bytes()
    path.write_bytes(data[: data.index(b"data") + 8])
    with pytest.raises(AudioError, match=r"a\.wav.*empty"):
        read_audio(path)


def wav_header(n_channels, rate, n_bytes):
    layout = struct.pack(
        "<HHIIHH", 1, n_channels, rate, rate * n_channels, n_channels, 8
    )
    start = b"RIFF" + struct.pack("<I", n_bytes + 36) + b"WAVEfmt \x10\0\0\0"
    return start + layout + b"data" + struct.pack("<I", n_bytes)


@pytest.mark.parametrize(
    ("n_channels", "rate", "n_bytes", "message"),
    [
        (1, 1, 1000, "sample rate"),
        (1, 10_000_000, 1000, "sample rate"),
        (100, 8000, 1000, "100 channels"),
        (1, 4000, 4000 * 3600 * 25, "24 hours"),
    ],
)
def test_limits(tmp_path, n_channels, rate, n_bytes, message):
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(wav_header(n_channels, rate, n_bytes))
        file.truncate(44 + n_bytes)  # sparse
    with pytest.raises(AudioError, match=message):
        read_audio(tmp_path / "a.wav")
    if message == "24 hours":
        assert len(read_audio(Clip(tmp_path / "a.wav", 89000, 89001)).samples) == 16000


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s16le"),
        ("a.m4a", "aac"),
        ("a.flac", "flac"),
        ("a.mka", "flac"),
        ("a.ts", "mp2"),
        ("a.aiff", "pcm_s16be"),
    ],
)
def test_random_damage_gives_samples_or_our_error(speech, encode, name, codec):
    data = np.frombuffer(encode(speech[:8000], name, codec).read_bytes(), np.uint8)
    warnings.simplefilter("ignore", AudioWarning)
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(30):
        damaged = data.copy()
        damaged[rng.integers(-600, 80, size=12)] = rng.integers(256, size=12)
        try:
            outcomes.add(np.isfinite(read_audio(io.BytesIO(damaged)).samples).all())
            read_audio(Clip(io.BytesIO(damaged), 0.3, 9))
        except AudioError:
            outcomes.add("refused")
    assert outcomes - {"refused"} == {True}
