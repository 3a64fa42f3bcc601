"""What the identifier knows of one speaker, and how more speech adds to it."""

from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from inspect import signature
from numbers import Integral
from operator import add
from typing import Any

import numpy as np
from sklearn.base import clone

from .._typing import Array
from ..mixture import MAPMixture, SOEMMixture
from ._background import SharedBackground, Sounds, Statistics
from ._record import EnrolledClip

FRAMES_PER_COMPONENT = 8  # With less speech, the default mixture shrinks to fit.


class TooFewFramesError(ValueError):
    """A mixture has more components than there are frames to train it."""


def default_mixture() -> SOEMMixture:
    """Return the best mixture for a speaker's own frames, on development speakers."""
    return SOEMMixture(128, sigma_end=0.5, n_stages=3, variance_floor=0.3)


def size_of(mixture: Any) -> int:
    """Return the number of components that a density is set to have, or else 0."""
    if getattr(mixture, "grid_shape", None) is not None:
        return int(np.prod(mixture.grid_shape))
    size = getattr(mixture, "n_components", None)
    return int(size) if isinstance(size, Integral) else 0


def require_frames(mixture: Any, n_frames: int, owner: str) -> None:
    """Refuse to train more components than there are frames."""
    size = getattr(mixture, "n_components", None)
    if isinstance(size, Integral) and n_frames < int(size):
        raise TooFewFramesError(
            f"{owner} has {n_frames} frames for {size} components. Enroll more speech "
            "or lower n_components."
        )


@dataclass(frozen=True)
class SpeakerModel:
    """A speaker's fitted density, and what is kept of the frames behind it."""

    mixture: Any
    n_frames: int
    clips: tuple[EnrolledClip, ...] = ()
    # Under each component of an adapted mixture, or else of all frames as one.
    statistics: Statistics | None = None
    sounds: Sounds | None = None  # Under the background, for the pattern.
    prior: float | None = None  # As the user gave it.


@dataclass(frozen=True)
class Trainer:
    """How an identifier models its speakers."""

    template: Any
    shrinks: bool
    background: SharedBackground | None

    def learn(
        self, speaker: Any, utterances: list[Array], earlier: SpeakerModel | None = None
    ) -> SpeakerModel:
        """Return a speaker's new model, leaving the `earlier` one as it is."""
        frames, background = np.concatenate(utterances), self.background
        known = earlier or SpeakerModel(None, 0)
        statistics: Statistics | None
        if background is not None and background.relevance:
            mixture, statistics = background.adapt(frames, known.statistics)
        else:
            mixture = self._own_mixture(speaker, frames, known)
            statistics = _overall(frames) if earlier is None else known.statistics
            if earlier is not None and statistics is not None:
                statistics += _overall(frames)
        sounds = None
        if background is not None and background.compensation:
            before = [] if known.sounds is None else [known.sounds]
            sounds = reduce(add, before + background.sounds(utterances))
        return replace(
            known,
            mixture=mixture,
            n_frames=known.n_frames + len(frames),
            statistics=statistics,
            sounds=sounds,
        )

    def _own_mixture(self, speaker: Any, frames: Array, known: SpeakerModel) -> Any:
        mixture, n_frames = clone(self.template), known.n_frames + len(frames)
        if self.shrinks:
            affordable = max(n_frames // FRAMES_PER_COMPONENT, 1)
            size = min(mixture.n_components, 2 ** int(np.log2(affordable)))
            mixture.set_params(n_components=size)
        if isinstance(known.mixture, MAPMixture):
            return copy(known.mixture).partial_fit(frames)
        if known.mixture is not None:
            grows = self.shrinks and mixture.n_components > known.mixture.n_components
            if hasattr(known.mixture, "absorb") and not grows:
                return copy(known.mixture).absorb(frames)
            stand_ins = _stand_ins(speaker, known).astype(frames.dtype)
            frames = np.concatenate((stand_ins, frames))
        require_frames(mixture, n_frames, f"Speaker {speaker!r}")
        try:
            return mixture.fit(frames)
        except ValueError as error:
            raise ValueError(f"Cannot model speaker {speaker!r}: {error}") from error


def _overall(frames: Array) -> Statistics:
    mean = frames.mean(axis=0, dtype=np.float64, keepdims=True)
    variance = frames.var(axis=0, dtype=np.float64, keepdims=True)
    return Statistics(np.array([float(len(frames))]), mean, variance)


def _stand_ins(speaker: Any, known: SpeakerModel) -> Array:
    """Draw rows in place of a speaker's frames, for a fit that takes no statistics.

    A density is wider than its frames, so the draws get their mean and variance.
    """
    if not hasattr(known.mixture, "sample"):
        raise ValueError(
            f"Cannot add speech to {speaker!r}: {known.mixture!r} has no sample "
            "method. Forget the speaker and enroll all their speech."
        )
    sample = known.mixture.sample
    seed = {"random_state": 0} if "random_state" in signature(sample).parameters else {}
    drawn = sample(known.n_frames, **seed)
    drawn = np.asarray(drawn[0] if isinstance(drawn, tuple) else drawn)
    if known.statistics is None:
        return drawn
    real, spread = known.statistics, drawn.std(axis=0)
    gain = np.sqrt(real.variances) / np.where(spread > 0, spread, 1)
    return np.asarray((drawn - drawn.mean(axis=0)) * gain + real.means)
