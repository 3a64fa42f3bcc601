import numpy as np
import pytest
from scipy.signal import resample_poly

from sklearn_pbsom.datasets import make_speakers


@pytest.fixture(scope="session")
def talk():
    """Join (voice, seconds) turns of three voices, where None is a pause."""
    made = make_speakers(3, n_recordings=1, n_clips=8, duration=5, random_state=0)
    joined = np.reshape([samples for samples, _ in made.data], (3, -1))
    # Synthetic voices are far more alike than people, so they are played at 3 speeds.
    voices = [resample_poly(x, n, 10) for x, n in zip(joined, (10, 6, 14), strict=True)]

    def join(*plan):
        parts, turns, used, now = [], [], [0, 0, 0], 0
        for voice, seconds in plan:
            size = int(seconds * 16000)
            if voice is None:
                parts.append(np.zeros(size, np.float32))
            else:
                parts.append(voices[voice][used[voice] :][:size])
                used[voice] += size
                turns.append((now, now + seconds, voice))
            now += seconds
        return np.concatenate(parts), turns

    return join
