import numpy as np
from numpy.testing import assert_array_equal

from sklearn_pbsom import read_audio
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.features import passages


def test_passages_carry_their_own_samples():
    voice = make_speakers(1, n_recordings=1, n_clips=1, duration=5, random_state=0)
    samples = np.tile(read_audio(voice.data[0])[0], 30)
    found = list(passages(samples, input_rate=16000))
    assert len(found) > 2
    end = 0
    for passage in found:
        assert passage.start == end
        end += len(passage.active)
        own = samples[160 * passage.start : 160 * end + 240]
        assert_array_equal(passage.samples, own)
