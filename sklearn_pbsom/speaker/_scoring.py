"""Scores of utterances against every speaker: likelihoods, and patterns."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._runtime import parallel_map
from .._typing import Array
from ..mixture import BaseDensity, Gaussians, MixtureStack
from ._background import SETTINGS, SharedBackground, Sounds
from ._rule import Scores

# A task holds the scores of this many frames under this many speakers, at most.
_BATCH_FRAMES = 5120
_STACK_SPEAKERS = 128
_BATCH_UTTERANCES = 16  # Their patterns stay in the processor's cache.
# Log-odds for a nat, with patterns, at any length. The best on development speakers is
# 0.6 on their own microphones, and higher on cleaner speech.
_PATTERN_SHARPNESS = 0.6


def is_stackable(mixture: Any) -> bool:
    """Tell whether a fitted density is one of our diagonal or spherical mixtures."""
    ours = isinstance(mixture, BaseDensity)
    return ours and Gaussians.of(mixture).form.name in ("diag", "spherical")


class FrameScorer:
    """Score frames under many densities; ours go through shared products."""

    def __init__(self, mixtures: Sequence[Any], feature_weights: Array | None) -> None:
        self._n_speakers = len(mixtures)
        self._groups: list[tuple[list[int], Callable[[Array], Array]]] = []
        alike = defaultdict(list)
        for column, mixture in enumerate(mixtures):
            if is_stackable(mixture):
                alike[mixture.covariances_.shape].append(column)
            else:
                self._groups.append(([column], mixture.score_samples))
        for columns in alike.values():
            for first in range(0, len(columns), _STACK_SPEAKERS):
                group = columns[first : first + _STACK_SPEAKERS]
                members = [Gaussians.of(mixtures[column]) for column in group]
                stack = MixtureStack(members, feature_weights)
                self._groups.append((group, stack.log_likelihoods))

    def _score_batch(self, batch: tuple[Array, Array], *, add_up: bool) -> Array:
        """Score each frame of a batch, or each run of frames of one utterance."""
        frames, owners = batch
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        result = np.empty((len(starts if add_up else frames), self._n_speakers))
        for columns, log_likelihoods in self._groups:
            scores = np.atleast_2d(log_likelihoods(frames))
            if add_up:
                scores = np.add.reduceat(scores, starts, axis=1, dtype=np.float64)
            result[:, columns] = scores.T
        return result

    def _score(
        self, utterances: list[Array], add_up: bool, **options: Any
    ) -> Iterator[tuple[int, Array]]:
        """Yield each batch's first utterance and its scores."""
        frames = np.concatenate(utterances)
        owners = np.repeat(np.arange(len(utterances)), [len(u) for u in utterances])
        starts = range(0, len(frames), _BATCH_FRAMES)
        batches = [
            (frames[at : at + _BATCH_FRAMES], owners[at : at + _BATCH_FRAMES])
            for at in starts
        ]
        score = partial(self._score_batch, add_up=add_up)
        return zip(owners[starts], parallel_map(score, batches, **options), strict=True)

    def totals(self, utterances: list[Array], **options: Any) -> Array:
        """Return (n_utterances, n_speakers) sums; `options` go to `parallel_map`."""
        totals = np.zeros((len(utterances), self._n_speakers))
        for first, sums in self._score(utterances, True, **options):
            totals[first : first + len(sums)] += sums
        return totals

    def by_frame(self, utterances: list[Array], **options: Any) -> list[Array]:
        """Return an (n_frames, n_speakers) array for each utterance."""
        batches = self._score(utterances, False, **options)
        scores = np.concatenate([scores for _, scores in batches])
        return np.split(scores, np.cumsum([len(u) for u in utterances[:-1]], dtype=int))


class PatternScorer:
    """Score utterances by the cosine between their pattern and each speaker's."""

    def __init__(
        self,
        background: SharedBackground,
        sounds: Sequence[Sounds],
        feature_weights: Array | None,
    ) -> None:
        self._background, self._feature_weights = background, feature_weights
        self._anybody = FrameScorer([background.anybody()], feature_weights)
        self._patterns = np.concatenate(
            [background.patterns(some, feature_weights) for some in _batches(sounds)]
        )

    def _score_batch(self, utterances: list[Array]) -> Array:
        sounds = self._background.sounds(utterances)
        patterns = self._background.patterns(sounds, self._feature_weights)
        return np.asarray(patterns @ self._patterns.T)

    def scores(
        self, utterances: list[Array], likelihoods: Array, n_jobs: int | None
    ) -> Scores:
        """Join the cosines to (n_utterances, n_speakers) mean log-likelihoods.

        The result is measured from the background's, and scaled to spread alike at
        any length, so that one threshold suits all.
        """
        cosines = parallel_map(self._score_batch, _batches(utterances), n_jobs=n_jobs)
        lengths = np.array([[len(frames)] for frames in utterances])
        ratios = likelihoods - self._anybody.totals(utterances, n_jobs=n_jobs) / lengths
        weights = self._background.cosine_weights(lengths)
        spreads = 1 + weights / SETTINGS.doubling_nats
        values = (ratios + weights * np.concatenate(cosines)) / spreads
        return Scores(values, _PATTERN_SHARPNESS * spreads[:, 0])


def _batches(items: Sequence[Any]) -> list[list[Any]]:
    starts = range(0, len(items), _BATCH_UTTERANCES)
    return [list(items[at : at + _BATCH_UTTERANCES]) for at in starts]
