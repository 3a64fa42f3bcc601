"""A user's scikit-learn transformer as a source of embeddings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import hash as digest_of

from .._typing import Array
from ..audio import Waveform
from ..features import Passage
from ..features._frames import FRAMING
from ._stretches import samples_of


@dataclass(frozen=True, eq=False)
class Transformer:
    """A fitted transformer from a list of audio to one vector each."""

    estimator: Any

    @property
    def name(self) -> str:
        """The name of its class."""
        return type(self.estimator).__name__

    @property
    def identity(self) -> object:
        """A digest of its state."""
        return digest_of(self.estimator)

    def embed(self, passage: Passage, frames: Array) -> Array:
        """Return the vector of the sound from the first of these frames to the last."""
        samples = samples_of(passage, frames[0], frames[-1])
        sound = Waveform(samples, FRAMING.sample_rate)
        rows = np.asarray(self.estimator.transform([sound]))
        if rows.ndim != 2 or len(rows) != 1 or not np.isfinite(rows).all():
            raise ValueError(
                f"The encoder {self.name} has to return one row of finite numbers for "
                f"each recording, and gave shape {rows.shape} for one. To pool frames "
                "into a vector, end the pipeline with Supervectors."
            )
        return np.asarray(rows[0], np.float32)
