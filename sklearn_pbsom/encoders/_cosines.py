"""Cosines with the enrolled voices, without what those voices have in common."""

from dataclasses import dataclass

import numpy as np

from .._typing import Array


@dataclass(frozen=True)
class CosineSettings:
    """The tuned constants of centering and whitening."""

    # Enrolled voices that the expected likeness of strangers is worth in the center.
    expected_voices: float = 4.0
    # The people of one gallery share a language and equipment, which takes their cosine
    # this much of the way from that with synthetic voices to 1.
    kinship: float = 0.08
    # The variance that each enrolled voice adds along itself, over that of any other
    # direction. All voices together add no more than the second figure.
    voice_variance: float = 0.4
    total_variance: float = 20.0
    # Most voices that whiten. More add time and no accuracy.
    basis_voices: int = 128


SETTINGS = CosineSettings()
_MAX_COSINE = 0.999  # Keeps the score of the very clip that was enrolled finite.
_TINY = 1e-12


class GalleryCosines:
    """Fisher's transform of centered and whitened cosines with some unit vectors.

    The cosine of t - c and e - c needs only t.c, e.c and c.c. Each of those is a mean
    cosine with the other voices, drawn toward what is expected of strangers while they
    are few. Whitening then shrinks the directions that many voices share, such as a
    telephone line or a language. By Woodbury's identity it too needs only cosines.

    Parameters
    ----------
    vectors : ndarray of shape (n_voices, n_dimensions)
        The enrolled voices.
    outside : ndarray of shape (n_dimensions,)
        The mean vector of unrelated voices.
    """

    def __init__(self, vectors: Array, outside: Array) -> None:
        self._vectors, total = vectors, vectors.sum(axis=0)
        likeness = float(total @ outside) / len(vectors)
        self._expected = likeness + SETTINGS.kinship * (1 - likeness)
        self._with_center = self._mean_of_others(vectors @ total - 1)
        self._center_square = float(self._with_center.mean())

        self._basis = np.arange(
            0, len(vectors), -(-len(vectors) // SETTINGS.basis_voices)
        )
        size = len(self._basis)
        variance = min(SETTINGS.voice_variance, SETTINGS.total_variance / size)
        self._gram = self._centered(
            vectors[self._basis] @ vectors.T, self._with_center[self._basis, None]
        )
        square = self._gram[:, self._basis] + np.eye(size) / variance
        self._inverse = np.linalg.inv(square)
        self._squares = 1 - np.sum(self._gram * (self._inverse @ self._gram), axis=0)
        # A voice of the basis has shrunk itself, which a newcomer cannot have done.
        self._kept = np.ones(len(vectors))
        self._kept[self._basis] -= variance * self._squares[self._basis]

    def _mean_of_others(self, sums: Array) -> Array:
        weight = SETTINGS.expected_voices
        return (sums + weight * self._expected) / (len(self._vectors) - 1 + weight)

    def _centered(self, cosines: Array, with_center: Array) -> Array:
        own, square = self._with_center, self._center_square
        lengths = (1 - 2 * with_center + square) * (1 - 2 * own + square)
        about = (cosines - with_center - own + square) / np.sqrt(lengths.clip(_TINY**2))
        return np.asarray(about.clip(-1, 1))

    def _whitened(self, centered: Array, kept: float = 1.0) -> Array:
        along = centered[self._basis] @ self._inverse
        square = max(1 - along @ centered[self._basis], _TINY)
        lengths = np.sqrt((square * self._squares).clip(_TINY))
        cosines = (centered - along @ self._gram) / lengths
        fisher = np.arctanh(cosines.clip(-_MAX_COSINE, _MAX_COSINE))
        return np.asarray(fisher / np.sqrt((kept * self._kept).clip(_TINY)))

    def of(self, vector: Array) -> Array:
        """Return those of a new unit vector with each voice, (n_voices,)."""
        cosines = self._vectors @ vector
        with_center = self._mean_of_others(cosines.sum() - cosines)
        return self._whitened(self._centered(cosines, with_center))

    def of_voice(self, voice: int) -> Array:
        """Return those of one of the voices, as if it were new, (n_voices,)."""
        cosines = self._vectors @ self._vectors[voice]
        centered = self._centered(cosines, self._with_center[voice])
        return self._whitened(centered, self._kept[voice])
