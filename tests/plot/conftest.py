import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.pipeline import make_pipeline

from sklearn_pbsom import MFCC, SOEMMixture, SpeakerIdentifier
from sklearn_pbsom.datasets import make_speakers


@pytest.fixture(autouse=True)
def _headless():
    pyplot.switch_backend("agg")
    pyplot.close("all")  # Doctests leave theirs open.
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def voices():
    return make_speakers(3, n_recordings=2, n_clips=2, duration=1.5, random_state=0)


@pytest.fixture(scope="session")
def pipeline(voices):
    """Fit maps of c2, c4 and c5 on every other clip."""
    weights = np.zeros(5)
    weights[[0, 1, 3, 4]] = 0.1, 1.0, 0.5, 0.8
    identifier = SpeakerIdentifier(
        SOEMMixture(grid_shape=(2, 3), n_stages=3),
        feature_weights=weights,
        n_selected_features=3,
        random_state=0,
    )
    return make_pipeline(MFCC(5), identifier).fit(voices.data[::2], voices.target[::2])
