"""Write the small file that every later release has to open and score alike.

Run `python tests/persistence/make_fixture.py` once for each new format version. Never
rewrite the file of a released format: add a migration instead.
"""

import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline

from sklearn_pbsom import (
    MFCC,
    DAEMMixture,
    EMMixture,
    FrameWise,
    MAPMixture,
    SFLASearchCV,
    SOEMMixture,
    SpeakerIdentifier,
    SpeakerRecognizer,
    Supervectors,
    VoiceEncoder,
)
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.persistence import FORMAT_VERSION, ModelFile
from sklearn_pbsom.search import (
    Categorical,
    Integer,
    Real,
    SegmentAccuracy,
    SmoothAccuracy,
    Vector,
)
from sklearn_pbsom.speaker import train_background


def make_examples():
    """Return {name: (fitted estimator, input)}, which between them use every class."""
    voices = make_speakers(8, n_recordings=2, n_clips=1, duration=2.0, random_state=0)
    audio, names = voices.data[:4], voices.target[:4]
    samples, rate = audio[0]
    clip = [((samples[:rate] * 2**15).astype(np.int16), rate)]
    rng = np.random.default_rng(0)
    labels = np.repeat([3, 5, 8], 4)
    utterances = rng.normal(labels[:, None, None] / 4, size=(12, 30, 2))
    rows, some = utterances.reshape(-1, 2), utterances[::4, :5]

    background = train_background(
        voices.data[4:],
        voices.target[4:],
        mixture=EMMixture(2),
        n_channel_directions=2,
        n_voice_directions=1,
        max_pieces=12,
        random_state=0,
    )
    frozen = FrozenEstimator(EMMixture(2, random_state=0).fit(rows))
    identifier = SpeakerIdentifier(
        MAPMixture(frozen), feature_weights=(1.0, 0.5), unknown_label=-1, random_state=0
    )
    search = SFLASearchCV(
        SpeakerIdentifier(EMMixture(), random_state=0),
        {
            "mixture__n_components": Integer(1, 2),
            "mixture__tol": Real(0.01, 0.1, log=True),
            "mixture__covariance_type": Categorical(["diag", "spherical"]),
            "feature_weights": Vector(0.1, 1, 2),
        },
        n_iter=2,
        scoring={"hard": SegmentAccuracy(10), "smooth": SmoothAccuracy()},
        refit="hard",
        cv=StratifiedKFold(2),
        random_state=0,
    )
    papers = make_pipeline(MFCC(4), SpeakerIdentifier(EMMixture(2), random_state=0))
    full = EMMixture(2, covariance_type="full", random_state=np.random.RandomState(0))
    supervectors = Supervectors(EMMixture(2), n_channel_directions=1, random_state=0)
    placed = FrameWise(SOEMMixture(4, n_stages=2, random_state=0))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return {
            "recognizer": (
                SpeakerRecognizer(background=background).fit(audio, names),
                clip,
            ),
            "vectors": (VoiceEncoder(background=background), clip),
            "papers": (papers.fit(audio, names), clip),
            "adapted": (
                identifier.fit(utterances, labels).calibrate(utterances, labels),
                some,
            ),
            "search": (search.fit(utterances, labels), some),
            "full": (full.fit(rows), rows[:5]),
            "annealed": (DAEMMixture(2, random_state=0).fit(rows), rows[:5]),
            "supervectors": (supervectors.fit(utterances, labels), some),
            "map": (placed.fit(utterances), some),
        }


def answer(model, X):
    """Return the finest output that the model has."""
    methods = "score_speakers", "decision_function", "score_samples", "transform"
    method = next(name for name in methods if hasattr(model, name))
    return np.asarray(getattr(model, method)(X))


if __name__ == "__main__":
    examples = make_examples()
    path = Path(__file__).with_name(f"format-{FORMAT_VERSION}.pbsom")
    path.unlink(missing_ok=True)
    with ModelFile.edit(path, create=True) as file:
        file.model = examples["recognizer"][0]
        file.notes["examples"] = {
            name: (model, X, answer(model, X)) for name, (model, X) in examples.items()
        }
    print(f"Wrote {path}: {path.stat().st_size:,} bytes")
