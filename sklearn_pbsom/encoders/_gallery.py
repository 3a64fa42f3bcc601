"""Enrolled voices, and the scores of speech against all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._runtime import kernel
from .._typing import Array
from ._background import SENTENCE_FRAMES, Background, Speech
from ._space import to_integers

_LEVELS = 127  # Enrolled supervectors are rounded to int8.
# Frames that the background is worth in the Gaussian of a speaker's raw spectra.
_RAW_RELEVANCE = 50
# Added to its variances, because narrow filters share bins of the spectrum.
_RAW_RIDGE = 0.01
# Raw spectra make half of the score up to this many frames. Their share then falls
# with the square of the length, and is dropped at SENTENCE_FRAMES.
_WORD_FRAMES = 50
# Their log-likelihood ratio is held above this, and then put on the scale of scores.
_RAW_FLOOR, _RAW_OFFSET, _RAW_SCALE = -10.0, 1.0, 0.8


@kernel()
def _integer_dots(rows: Array, vector: Array, out: Array) -> None:
    """Set `out` to `rows @ vector`. Four rows at once keep the memory busy."""
    last, quarter = len(rows) - 1, (len(rows) + 3) // 4
    for a in range(quarter):
        b, c, d = (
            min(a + quarter, last),
            min(a + 2 * quarter, last),
            min(a + 3 * quarter, last),
        )
        sum_a = sum_b = sum_c = sum_d = np.int32(0)
        for i in range(len(vector)):
            value = np.int32(vector[i])
            sum_a = np.int32(sum_a + rows[a, i] * value)
            sum_b = np.int32(sum_b + rows[b, i] * value)
            sum_c = np.int32(sum_c + rows[c, i] * value)
            sum_d = np.int32(sum_d + rows[d, i] * value)
        out[a], out[b], out[c], out[d] = sum_a, sum_b, sum_c, sum_d


def raw_log_density(moments: Array) -> Array:
    """Return Q, such that x @ Q @ x is the log-density of x = [frame, 1].

    The density is the Gaussian with these `moments`, up to a shared constant.
    """
    moments = moments.astype(np.float64) / moments[-1, -1]
    moments[:-1, :-1] += _RAW_RIDGE * np.eye(len(moments) - 1)
    quadratic = np.linalg.inv(moments)
    quadratic[-1, -1] += np.linalg.slogdet(moments)[1]
    return -0.5 * quadratic


@dataclass(frozen=True, eq=False, repr=False)
class Voiceprint:
    """All that is kept of one speaker. Its size does not depend on their audio.

    Attributes
    ----------
    speech : Speech
        Their statistics, to which more speech can be added.
    vectors : tuple of ndarray of shape (n_dimensions,)
        Their standard supervector in each band, as int8.
    steps : tuple of float
        The size of one integer step in each.
    raw_ratio : ndarray of shape (n_raw + 1, n_raw + 1)
        `raw_log_density` of the speaker, less that of the background.
    """

    speech: Speech
    vectors: tuple[Array, ...]
    steps: tuple[float, ...]
    raw_ratio: Array

    @classmethod
    def of(cls, speech: Speech, background: Background) -> Self:
        """Prepare a speaker's statistics for scoring."""
        vectors, steps = zip(
            *(
                to_integers(space.standard_vector(sums), _LEVELS)
                for space, sums in zip(background.spaces, speech.sums, strict=True)
            ),
            strict=True,
        )
        prior = background.raw_moments
        ratio = raw_log_density(speech.moments + _RAW_RELEVANCE * prior)
        ratio -= raw_log_density(prior)
        return cls(speech, vectors, steps, ratio.astype(np.float32))

    @property
    def seconds(self) -> float:
        """How much speech was enrolled, pauses aside."""
        return self.speech.n_frames / 100

    def __repr__(self) -> str:
        band = "wide" if self.speech.band else "telephone"
        return f"<Voiceprint of {self.seconds:.1f} s in the {band} band>"


class Gallery:
    """Voiceprints packed, on first use, into a few matrices."""

    def __init__(
        self, voiceprints: Sequence[Voiceprint], background: Background
    ) -> None:
        self.voiceprints = voiceprints
        self.background = background
        self._bands = np.array([one.speech.band for one in voiceprints])
        self._n_frames = np.array([one.speech.n_frames for one in voiceprints])
        self._steps = np.array([one.steps for one in voiceprints]).T
        self._vectors: dict[int, Array] = {}

    @property
    def all_wide(self) -> bool:
        """Whether every speaker was enrolled in the wide band."""
        return bool(self._bands.all())

    @cached_property
    def raw_ratios(self) -> Array:
        """Each speaker's `raw_ratio`, as one row."""
        return np.array([one.raw_ratio.ravel() for one in self.voiceprints])

    def _band_scores(self, speech: Speech, band: int) -> Array:
        if band not in self._vectors:
            self._vectors[band] = np.array([v.vectors[band] for v in self.voiceprints])
        vector = self.background.spaces[band].standard_vector(speech.sums[band])
        # As many levels as cannot overflow the sums.
        integers, step = to_integers(
            vector, min(2**31 // (_LEVELS * len(vector)), 2**14)
        )
        dots = np.empty(len(self.voiceprints))
        _integer_dots(self._vectors[band], integers, dots)
        return np.asarray(dots * step * self._steps[band])

    def voice_scores(self, speech: Speech) -> Array:
        """Compare supervectors with each speaker's, on the widest band both have."""
        shared = np.minimum(self._bands, speech.band)
        scores = np.empty(len(shared))
        for band in range(shared.min(), shared.max() + 1):
            np.copyto(scores, self._band_scores(speech, band), where=shared == band)
        return scores / self.spread(speech)

    def spread(self, speech: Speech) -> Array:
        """Return the deviation by which the score with each speaker is divided."""
        return self.background.spread(self._n_frames, speech.n_frames)

    def raw_scores(self, speech: Speech) -> Array:
        """Return the mean log-likelihood ratio of the raw frames for each speaker."""
        moments = (speech.moments / speech.n_frames).astype(np.float32)
        return np.asarray(np.vecdot(self.raw_ratios, moments.ravel()))

    def scores(self, speech: Speech) -> Array:
        """Return the score of `speech` against each speaker, (n_speakers,).

        Removing the microphone from a word or two removes most of the voice, so
        there the raw spectra count as well. They count only so far against a
        speaker: a mismatch may be no more than another microphone.
        """
        scores = self.voice_scores(speech)
        if speech.n_frames >= SENTENCE_FRAMES:
            return scores
        share = 0.5 * min(1, _WORD_FRAMES / speech.n_frames) ** 2
        raw = np.maximum(self.raw_scores(speech), _RAW_FLOOR) - _RAW_OFFSET
        return (1 - share) * scores + share * _RAW_SCALE * raw
