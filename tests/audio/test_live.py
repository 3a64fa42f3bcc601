import io

import av
import numpy as np
import pytest

from sklearn_pbsom.audio import AudioError, read_audio, read_live

SOUND = np.sin(np.arange(4001) / 7).astype(np.float32) / 2


class Trickle(io.BytesIO):
    def read1(self, size):
        return self.read(101)  # It ends within a sample.


def encoded(codec, container="wav"):
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, 8000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.array([SOUND, SOUND]), "fltp", "stereo")
        frame.sample_rate = 8000
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


@pytest.mark.parametrize("kind", ["u8", "s16le", "s24le", "s32le", "f32le"])
def test_wav_of_every_sample_type(kind):
    chunks, rate = read_live(Trickle(encoded(f"pcm_{kind}")), rate=44100)
    samples = np.concatenate(list(chunks))
    assert (rate, samples.shape) == (8000, (4001, 2))
    heard = read_audio((samples, rate), sample_rate=None).samples
    assert heard == pytest.approx(SOUND, abs=0.01)


def test_raw_samples():
    samples = (SOUND * 2**15).astype("<i2")
    chunks, rate = read_live(Trickle(samples.tobytes()), rate=8000)
    assert (np.concatenate(list(chunks)).ravel().tolist(), rate) == (
        samples.tolist(),
        8000,
    )


@pytest.mark.parametrize(
    ("codec", "container"), [("flac", "flac"), ("pcm_alaw", "wav")]
)
def test_compressed_sound_is_not_taken_for_samples(codec, container):
    with pytest.raises(AudioError, match="not hold plain samples"):
        read_live(io.BytesIO(encoded(codec, container)))
