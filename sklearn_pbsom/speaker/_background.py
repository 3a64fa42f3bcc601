"""One mixture of everybody's frames, and what it tells about each speaker.

A recording's channel is taken to add an offset to each feature and to scale it. The
background divides frames into sounds. How each sound lies relative to the others, once
that offset and scale are taken out, is a voice's *pattern*. docs/methods/identifier.md
has the formulas.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._typing import Array
from ..features import select_frames
from ..mixture import EMMixture, Gaussians, Moments
from ..mixture._gaussians import FORMS


@dataclass(frozen=True)
class Settings:
    """The constants of adaptation and compensation, chosen on development speakers."""

    # Frames that a background component is worth. From 4 to 16, errors hardly change.
    relevance: float = 4.0
    compensation: float = 1.0  # What "auto" is: the unit, in which `cosine_nats` holds.
    # The relevance in a pattern, where noise from thinly seen sounds costs more.
    pattern_relevance: float = 8.0
    # Fits of the background from other starts. Each divides the sounds in its own
    # chance way, and a pattern over several averages that out.
    n_views: int = 3
    # Neighboring frames say much the same, so the views take turns at the frames of an
    # utterance, as far as each still gets this many.
    view_frames: int = 200
    # Passes over a speaker's frames. After one, a background of other people still
    # decides which frames belong together.
    n_passes: int = 3
    # Frames at which half of an utterance's mean counts as its channel, for sorting
    # frames into sounds. Only utterances of a few frames keep theirs.
    centering_frames: float = 10.0
    # Nats a frame that a unit of cosine is worth in an endless utterance, and the
    # frames at which it is worth half. More suits other microphones, less the same one.
    cosine_nats: float = 300.0
    cosine_frames: float = 600.0
    # The weight of the cosines at which they have doubled the spread of the scores.
    doubling_nats: float = 50.0
    # Patterns differ most along a few directions, such as sex and bandwidth, which
    # drown the rest. This many are damped, and at most one for so many speakers.
    n_common_directions: int = 12
    speakers_a_direction: int = 4
    # Weight of the cosine between covariances, beside that between sounds. It needs no
    # sounds in common, but noise alters it more.
    covariance_weight: float = 0.15
    covariance_relevance: float = 50.0  # Frames that everybody's covariance is worth.
    # Frames that train each fit. More lower no errors, and cost time.
    training_frames: int = 30_000
    # Frames follow each other if neighbors correlate more than this. Speech has 0.8.
    sequence_correlation: float = 0.3


SETTINGS = Settings()
_FARTHEST = 1e4  # Deviations; keeps the squares of outliers within float32.
_TINY = 1e-30
_RIDGE = 1e-4  # For features that are constant, or copies of others.
_MOST_SPEAKERS = 500  # To find common directions from; the cost is their square.


def default_background() -> EMMixture:
    """Return the background that made the fewest errors on development speakers."""
    return EMMixture(128, tol=0.01)


@dataclass(frozen=True, eq=False)
class Statistics:
    """Frames' counts (n_components,), and means and variances under each component."""

    counts: Array
    means: Array
    variances: Array

    @classmethod
    def of(cls, moments: Moments) -> Self:
        """Keep the arrays of diagonal moments."""
        return cls(moments.counts, moments.means, moments.covariances)

    def __add__(self, other: "Statistics") -> "Statistics":
        ours, theirs = (
            Moments(FORMS["diag"], one.counts, one.means, one.variances)
            for one in (self, other)
        )
        return self.of(ours + theirs)

    def gaussians(self) -> Gaussians:
        """Return the mixture that these statistics estimate."""
        weights = self.counts / self.counts.sum()
        return Gaussians.from_arrays(weights, self.means, self.variances)


@dataclass(frozen=True, eq=False)
class Sounds:
    """What a pattern is made from; it adds up over utterances.

    Attributes
    ----------
    counts, means : ndarray
        Of the frames under each component of each view of a background.
    scatter : ndarray of shape (n_features, n_features)
        Sum of the whitened frames' outer products, about their utterance's mean.
    """

    counts: Array
    means: Array
    scatter: Array

    def __add__(self, other: "Sounds") -> "Sounds":
        counts = self.counts + other.counts
        share = (other.counts / (counts + _TINY))[:, None]
        means = self.means + share * (other.means - self.means)
        return Sounds(counts, means, self.scatter + other.scatter)


def are_sequences(utterances: list[Array]) -> bool:
    """Tell whether frames resemble their neighbors, as independent draws do not."""
    squares = steps = np.zeros(utterances[0].shape[1])
    for frames in utterances[:: max(len(utterances) // 100, 1)]:
        squares = squares + len(frames) * frames.var(axis=0, dtype=np.float64)
        steps = steps + np.square(np.diff(frames, axis=0), dtype=np.float64).sum(axis=0)
    varies = squares > 0
    correlations = 1 - steps[varies] / (2 * squares[varies])
    # Short runs of independent draws fall below 0, as their own mean is taken out.
    return bool(varies.any() and correlations.mean() > SETTINGS.sequence_correlation)


def _centered(frames: Array, center: Array, scale: Array) -> tuple[Array, Array]:
    """Return standardized frames with deltas, less their offset, and that offset."""
    standard = frames - center
    standard *= 1 / scale
    np.clip(standard, -_FARTHEST, _FARTHEST, out=standard)
    offset = np.ones(len(frames)) @ standard / (len(frames) + SETTINGS.centering_frames)
    standard -= offset
    return select_frames(standard, deltas=1), offset


@dataclass(frozen=True, eq=False)
class SharedBackground:
    """Fits of a diagonal mixture to standardized, centered frames and their deltas.

    Attributes
    ----------
    center, scale : ndarray of shape (n_features,)
        Mean of the training frames, and their deviation within an utterance.
    weights : ndarray of shape (n_views, n_components)
    means, variances : ndarray of shape (n_views, n_components, 2 * n_features)
    whitener : ndarray of shape (n_features, n_features)
        Takes standardized frames to unit covariance within an utterance.
    relevance, compensation : float
        As in `SpeakerIdentifier`.
    common : ndarray of shape (n_directions, means.size)
        Directions to damp in patterns; the square of a length is the share to remove.
    """

    center: Array
    scale: Array
    weights: Array
    means: Array
    variances: Array
    whitener: Array
    relevance: float
    compensation: float
    common: Array

    @classmethod
    def train(
        cls,
        mixture: Any,
        utterances: list[Array],
        relevance: float,
        compensation: float,
    ) -> Self:
        """Fit clones of a diagonal or spherical mixture to everybody's frames."""
        lengths = [len(frames) for frames in utterances]
        means = [frames.mean(axis=0, dtype=np.float64) for frames in utterances]
        spreads = [frames.var(axis=0, dtype=np.float64) for frames in utterances]
        center = np.average(means, axis=0, weights=lengths)
        scale = np.sqrt(np.average(spreads, axis=0, weights=lengths))
        scale[scale == 0] = 1
        rows = np.concatenate([_centered(x, center, scale)[0] for x in utterances])
        size = getattr(mixture, "n_components", 1)
        enough = max(SETTINGS.training_frames, 16 * size if size != "auto" else 0)
        step, views = -(-len(rows) // enough), []
        rng = check_random_state(clone(mixture).random_state)
        for number in range(SETTINGS.n_views if compensation else 1):
            view = clone(mixture).set_params(random_state=rng.randint(2**31 - 1))
            views.append(Gaussians.of(view.fit(rows[number % step :: step])))
            if views[-1].means.shape != views[0].means.shape:  # It chose another size.
                views.pop()
        statics = rows[::step, : len(center)].astype(np.float64)
        covariance = statics.T @ statics / len(statics) + _RIDGE * np.eye(len(center))
        return cls(
            center,
            scale,
            np.array([view.weights for view in views]),
            np.array([view.means for view in views]),
            np.array([view.covariances * np.ones_like(view.means) for view in views]),
            np.linalg.inv(np.linalg.cholesky(covariance)).T.copy(),
            relevance,
            compensation,
            np.zeros((0, len(views) * views[0].means.size), dtype=np.float32),
        )

    def among(self, speakers: list[Sounds], feature_weights: Array | None) -> Self:
        """Return the background that knows along what these speakers differ most."""
        count = len(speakers) // SETTINGS.speakers_a_direction
        count = min(count, SETTINGS.n_common_directions)
        if not count:
            return self
        some = speakers[:: -(-len(speakers) // _MOST_SPEAKERS)]
        vectors = self._shifts(some, feature_weights)
        energies, mixes = np.linalg.eigh((vectors @ vectors.T).astype(np.float64))
        energies = np.maximum(energies, _RIDGE)
        # Each is brought down to the first direction that is left alone.
        top, level = energies[-count:], energies[-count - 1]
        lengths = np.sqrt((1 - np.sqrt(level / top)) / top)
        common = (mixes[:, -count:] * lengths).T.astype(np.float32) @ vectors
        return replace(self, common=common)

    # A speaker's mixture

    def _prior(self, mean: Array, relevance: float) -> Statistics:
        """Return the first view in the frames' units, without deltas, about a mean."""
        n_features = len(self.center)
        weights, means = self.weights[0], self.means[0, :, :n_features] * self.scale
        return Statistics(
            relevance * len(weights) * np.maximum(weights, _TINY),
            means - weights @ means + mean,
            self.variances[0, :, :n_features] * self.scale**2,
        )

    def anybody(self) -> EMMixture:
        """Return the mixture of a speaker of whom nothing is known."""
        return _as_estimator(self._prior(self.center, 1.0))

    def adapt(
        self, frames: Array, earlier: Statistics | None
    ) -> tuple[EMMixture, Statistics]:
        """Return a speaker's mixture, and the statistics of all their frames.

        The prior is the background, moved to the speaker's mean.
        Weights, means and variances all adapt (Gauvain and Lee 1994).
        """
        total, n_frames = frames.sum(axis=0, dtype=np.float64), float(len(frames))
        if earlier is not None:
            total += earlier.counts @ earlier.means
            n_frames += earlier.counts.sum()
        prior = self._prior(total / n_frames, self.relevance)
        known = estimate = prior if earlier is None else prior + earlier
        for _ in range(SETTINGS.n_passes):
            seen = Statistics.of(estimate.gaussians().moments(frames))
            estimate = known + seen
        return _as_estimator(estimate), seen if earlier is None else earlier + seen

    # Patterns

    def sounds(self, utterances: list[Array]) -> list[Sounds]:
        """Sort each utterance's frames into the components of all views."""
        views = [*map(Gaussians.from_arrays, self.weights, self.means, self.variances)]
        found = []
        for frames in utterances:
            rows, offset = _centered(frames, self.center, self.scale)
            step = int(np.clip(len(rows) // SETTINGS.view_frames, 1, len(views)))
            turns = [np.ascontiguousarray(rows[i::step]) for i in range(step)]
            seen = [view.moments(turns[i % step]) for i, view in enumerate(views)]
            means = np.concatenate([one.means for one in seen])
            means[:, : len(offset)] += offset
            white = rows[:, : len(offset)] @ self.whitener
            white -= white.mean(axis=0)
            counts = step * np.concatenate([one.counts for one in seen])
            found.append(Sounds(counts, means, white.T @ white))
        return found

    def patterns(self, sounds: list[Sounds], feature_weights: Array | None) -> Array:
        """Return a row for each. Products of rows are the weighted sums of cosines."""
        shifts = self._shifts(sounds, feature_weights)
        shifts = _unit_rows(shifts - shifts @ self.common.T @ self.common)
        shapes = self._shapes(sounds) * SETTINGS.covariance_weight**0.5
        return np.hstack((shifts, shapes), dtype=np.float32)

    def _shapes(self, sounds: list[Sounds]) -> Array:
        """Return the logarithms of the covariances, less their size, as unit rows."""
        prior = SETTINGS.covariance_relevance * np.eye(len(self.center))
        spreads, axes = np.linalg.eigh([each.scatter + prior for each in sounds])
        logs = np.log(np.maximum(spreads, _RIDGE))
        logs -= logs.mean(axis=1, keepdims=True)
        return _unit_rows((axes * logs[:, None]) @ axes.mT)

    def _shifts(self, sounds: list[Sounds], feature_weights: Array | None) -> Array:
        """Return how the sounds lie off the background's, as unit rows."""
        counts = np.array([each.counts for each in sounds], dtype=np.float32)
        means, variances = np.concatenate(self.means), np.concatenate(self.variances)
        units = (1 / np.sqrt(variances)).astype(np.float32)
        shifts = np.array([each.means - means for each in sounds], dtype=np.float32)
        shifts *= units
        # Least squares for each feature's offset, which deltas lack, then its scale.
        offsets = units * (np.arange(units.shape[1]) < len(self.center))
        scales = (means - self.weights[0] @ self.means[0]).astype(np.float32) * units
        for effect in offsets, scales:
            along = np.einsum("uk,ukd->ud", counts, shifts * effect)
            shifts -= (along / (counts @ effect**2 + _TINY))[:, None] * effect
        shifts *= (counts / (counts + SETTINGS.pattern_relevance))[..., None]
        if feature_weights is not None:
            shifts *= np.sqrt(np.tile(feature_weights, 2))
        return _unit_rows(shifts)

    def cosine_weights(self, n_frames: Array) -> Array:
        """Return the nats a frame that a unit of cosine adds to utterances' scores."""
        share = n_frames / (n_frames + SETTINGS.cosine_frames)
        return np.asarray(self.compensation * SETTINGS.cosine_nats * share)


def _unit_rows(arrays: Array) -> Array:
    rows = arrays.reshape(len(arrays), -1)
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + _TINY))


def _as_estimator(estimate: Statistics) -> EMMixture:
    start = {
        "weights_init": estimate.counts / estimate.counts.sum(),
        "means_init": estimate.means,
        "precisions_init": 1 / estimate.variances,
    }
    mixture = EMMixture(len(estimate.counts), max_iter=0, reg_covar=0.0)
    mixture.set_params(**start).fit(estimate.means)
    mixture.set_params(**dict.fromkeys(start), max_iter=100, reg_covar=None)
    mixture.counts_ = estimate.counts
    return mixture
