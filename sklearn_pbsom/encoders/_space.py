"""The arithmetic of supervectors: frames to sums, and sums to vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .._runtime import kernel
from .._typing import Array
from ..mixture import Gaussians

# Frames whose posteriors are held at once.
_BLOCK_FRAMES = 1024
# Directions are kept as integers up to this size, which compress to about 5 bits.
_DIRECTION_LEVELS = 63
# Variance of a stranger's cosine outside the known directions, times the dimension.
_RESIDUAL_VARIANCE = 3.0
_HUGE_VARIANCE = 1e40


# "reassoc" lets the sums vectorize; every input is finite.
@kernel("reassoc", "contract")
def _shrink_along(rows: Array, shares: Array, vector: Array, left: Array) -> None:
    """Take a share of `vector` away along each row in turn, and note what is left."""
    for k in range(len(rows)):
        dot = squares = np.float32(0)
        for i in range(len(vector)):
            value = np.float32(rows[k, i])
            dot += value * vector[i]
            squares += value * value
        step = shares[k] * dot / squares
        for i in range(len(vector)):
            vector[i] -= step * np.float32(rows[k, i])
        left[k] = (1 - shares[k]) * dot / np.sqrt(squares)


def to_integers(vector: Array, levels: int) -> tuple[Array, float]:
    """Round a vector to integers up to `levels`, and return the size of one step."""
    step = float(np.abs(vector).max()) / levels or 1.0
    return np.rint(vector / step).astype(np.int8 if levels < 128 else np.int16), step


def unit(vector: Array) -> Array:
    """Return a vector at length 1, or zeros."""
    return np.asarray(vector / (np.linalg.norm(vector) or 1), np.float32)


def temper(mixture: Gaussians, beta: float) -> tuple[Array, Array]:
    """Return the weights and covariances whose posteriors are `mixture`'s at `beta`.

    A Gaussian raised to a power is a wider Gaussian times a constant.
    """
    log_peaks = mixture.logits(weighted=False).offsets
    log_weights = beta * mixture.log_weights + (beta - 1) * log_peaks
    weights = np.exp(log_weights - log_weights.max())
    shape = mixture.form.shape(*mixture.means.shape)
    return weights / weights.sum(), mixture.covariances.reshape(shape) / beta


@dataclass(frozen=True, eq=False, repr=False)
class Aligner:
    """A mixture that sorts frames into kinds of sound.

    It sees the first `n_aligning` features of a frame, and the others are summed.
    With `n_aligning=0` it sees all of them, and all are summed.
    """

    weights: Array
    means: Array
    covariances: Array
    covariance_type: str
    n_aligning: int

    def sums(self, frames: Array, summed: Array | None = None) -> Array:
        """Sum [features, 1], or [`summed`, 1], under each component's posterior."""
        mixture = Gaussians.from_arrays(
            self.weights, self.means, self.covariances, self.covariance_type
        )
        summed = frames[:, self.n_aligning :] if summed is None else summed
        total = np.zeros((len(self.weights), summed.shape[1] + 1))
        for start in range(0, len(frames), _BLOCK_FRAMES):
            rows = slice(start, start + _BLOCK_FRAMES)
            posteriors = mixture.posteriors(frames[rows, : self.n_aligning or None])
            total += posteriors.T @ np.hstack(
                (summed[rows], np.ones_like(summed[rows, :1]))
            )
        return total


@dataclass(frozen=True, eq=False, repr=False)
class SupervectorSpace:
    """What `Supervectors` learns, as plain arrays.

    Attributes
    ----------
    aligner : Aligner
        Turns frames into sums, which add up over any amount of speech.
    centers, scales : ndarray of shape (n_components, n_summed)
        Mean and deviation of the summed features in each component.
    relevance : float
        Frames that each center is worth.
    exponent : float
        The power to which the size of each shift is raised.
    origin : ndarray of shape (n_dimensions,)
        The mean supervector.
    directions : ndarray of shape (n_directions, n_dimensions)
        int8. Vectors are shrunk along each of them in turn.
    shares : ndarray of shape (n_directions,)
        How much is taken away along each.
    voice_variances : ndarray of shape (n_directions,)
        Variance of the training vectors that remains along each; 0 if unknown.
    """

    aligner: Aligner
    centers: Array
    scales: Array
    relevance: float
    exponent: float
    origin: Array
    directions: Array
    shares: Array
    voice_variances: Array

    def __post_init__(self) -> None:
        # The kernel checks no bounds, and these arrays may come from a file.
        if self.directions.shape != (len(self.shares), self.centers.size):
            raise ValueError("The directions do not fit the supervectors.")

    @classmethod
    def plain(
        cls, aligner: Aligner, frames: Array, relevance: float, exponent: float
    ) -> Self:
        """Measure each component on `frames`. Nothing is compensated yet."""
        mean = frames[:, aligner.n_aligning :].mean(axis=0, dtype=np.float64)
        terms = frames[:, aligner.n_aligning :] - mean
        constant = np.ptp(terms, axis=0) == 0
        terms = np.hstack((terms, terms**2))
        # One more frame of the overall spread keeps a starved component usable.
        sums = aligner.sums(frames, terms) + np.append(terms.mean(axis=0), 1)
        offsets, squares = np.hsplit(sums[:, :-1] / sums[:, -1:], 2)
        centers = mean + offsets
        # A constant feature says nothing, however it is rounded.
        scales = np.sqrt(np.where(constant, _HUGE_VARIANCE, squares - offsets**2))
        none = np.zeros(0, np.float32)
        return cls(
            aligner,
            centers.astype(frames.dtype),
            scales.astype(frames.dtype),
            float(relevance),
            float(exponent),
            np.zeros(centers.size, np.float32),
            np.zeros((0, centers.size), np.int8),
            none,
            none,
        )

    def shifts(self, sums: Array) -> Array:
        """Return how far MAP adaptation moves each center, in deviations."""
        counts = sums[:, -1:]
        shifts = sums[:, :-1] - counts * self.centers
        shifts /= (counts + self.relevance) * self.scales
        shifts = shifts.astype(np.float32, copy=False).ravel()
        return unit(np.copysign(np.abs(shifts) ** self.exponent, shifts))

    def _compensate(self, vector: Array) -> tuple[Array, float]:
        left = np.empty_like(self.shares)
        _shrink_along(self.directions, self.shares, vector, left)
        norm = float(np.linalg.norm(vector)) or 1.0
        residual = _RESIDUAL_VARIANCE / len(vector)
        variance = self.voice_variances @ (left / norm) ** 2 + residual
        return vector / norm, float(variance) ** 0.5

    def vector(self, sums: Array) -> tuple[Array, float]:
        """Return a unit supervector, and the deviation of its cosine to strangers."""
        return self._compensate(self.shifts(sums) - self.origin)

    def standard_vector(self, sums: Array) -> Array:
        """Scale a supervector so that the product of two strangers' has deviation 1."""
        vector, deviation = self.vector(sums)
        return vector / np.float32(deviation**0.5)

    def compensated(
        self,
        sums: Sequence[Array],
        speakers: Array,
        n_channel: int,
        n_voice: int,
        seed: int,
    ) -> Self:
        """Learn from labelled `sums` in which directions to shrink a plain space."""
        vectors = np.empty((len(sums), self.origin.size), np.float32)
        for vector, one in zip(vectors, sums, strict=True):
            vector[:] = self.shifts(one)
        origin = vectors.mean(axis=0)
        vectors -= origin

        within = vectors.copy()
        for speaker in np.unique(speakers):
            within[speakers == speaker] -= within[speakers == speaker].mean(axis=0)
        channel, kept, _ = _main_directions(within, n_channel, seed)
        del within
        # Beyond whitening, or two people in one room would score as one.
        space = replace(self, origin=origin)._shrunk(channel, kept**2, 0 * kept)

        for vector in vectors:
            vector[:] = space._compensate(vector)[0]
        voice, kept, variances = _main_directions(vectors, n_voice, seed)
        # Only part of the way: what many voices share still tells them apart.
        kept = np.cbrt(kept)
        return space._shrunk(voice, kept, variances * kept**2)

    def _shrunk(self, directions: Array, kept: Array, voice_variances: Array) -> Self:
        rows = [to_integers(row, _DIRECTION_LEVELS)[0] for row in directions]
        return replace(
            self,
            directions=np.vstack((self.directions, *rows)),
            shares=np.concatenate((self.shares, 1 - kept), dtype=np.float32),
            voice_variances=np.concatenate(
                (self.voice_variances, voice_variances), dtype=np.float32
            ),
        )


def _main_directions(rows: Array, count: int, seed: int) -> tuple[Array, Array, Array]:
    """Return up to `count` principal directions, their factors and their variances.

    A factor brings the spread along its direction down to that of the first
    direction that is left out.
    """
    if not count or not rows.any():
        return rows[:0], np.zeros(0), np.zeros(0)
    _, spreads, directions = randomized_svd(
        rows, count + 1, n_oversamples=20, n_iter=2, random_state=seed
    )
    floor = spreads[count] if len(spreads) > count else 0.0
    count = min(count, int(np.sum(spreads > 1e-4 * spreads[0])))
    spreads = spreads[:count]
    return directions[:count], floor / spreads, spreads**2 / len(rows)
