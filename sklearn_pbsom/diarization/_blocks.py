"""Where the voice changes within a passage, to a tenth of a second.

A cluster is a full-covariance Gaussian over cepstra that keep the microphone and the
loudness: within one recording both help. Frames enter only as the sums of their outer
products over blocks, so every step is a few small matrix products.
"""

import numpy as np
from scipy.ndimage import grey_closing

from .._runtime import kernel
from .._typing import Array
from ..features import CepstralView, Passage
from ..features._frames import FRAMING
from ._settings import SETTINGS

BLOCK_FRAMES = 10

_VIEW = CepstralView(26, 60, True, 2500, 20, 7700, lifter=0)
_RIDGE = 0.01  # Squared nats; keeps the covariance of a narrow band invertible.
_N_FOLDS = 4
_MAX_ROUNDS = 6


@kernel()
def best_path(scores: Array, costs: Array) -> Array:
    """Return a column for each row of `scores`, by Viterbi's algorithm.

    The columns maximize the sum of their scores, less `costs[t]` for each row t whose
    column differs from that of the row before.
    """
    n_steps, n_states = scores.shape
    totals = np.zeros(n_states)
    origins = np.empty((n_steps, n_states), np.int64)
    leader = 0
    for t in range(n_steps):
        changed = totals[leader] - costs[t]
        for state in range(n_states):
            origins[t, state] = state if totals[state] >= changed else leader
            totals[state] = max(totals[state], changed) + scores[t, state]
        for state in range(n_states):
            leader = state if totals[state] > totals[leader] else leader
    path = np.empty(n_steps, np.int64)
    for t in range(n_steps - 1, -1, -1):
        path[t] = leader
        leader = origins[t, leader]
    return path


def _block_moments(features: Array, active: Array) -> Array:
    """Sum the outer products of [features, 1] over each block that has any frames.

    `features` has a row for each active frame.
    """
    blocks, places = np.divmod(np.flatnonzero(active), BLOCK_FRAMES)
    blocks = np.unique(blocks, return_inverse=True)[1]
    frames = np.zeros((blocks[-1] + 1, BLOCK_FRAMES, features.shape[1] + 1), np.float32)
    frames[blocks, places, :-1], frames[blocks, places, -1] = features, 1
    return np.asarray(frames.transpose(0, 2, 1) @ frames)


def _whitened_cepstra(power: Array) -> Array:
    """Return cepstra in which all voices together are a standard Gaussian."""
    cepstra = _VIEW.cepstra(power, FRAMING)
    cepstra -= cepstra.mean(axis=0)
    covariance = cepstra.T.astype(np.float64) @ cepstra / len(cepstra)
    factor = np.linalg.cholesky(covariance + _RIDGE * np.eye(_VIEW.n_mfcc))
    return np.asarray(cepstra @ np.linalg.inv(factor).T.astype(np.float32))


def _misfit(moments: Array) -> Array:
    """Return minus the log-likelihood of frames under their own Gaussian.

    Terms that are linear in the number of frames are left out.
    """
    width = moments.shape[-1]
    moments = moments + SETTINGS.piece_relevance * np.eye(width)
    counts = moments[..., -1, -1]
    pivots = np.linalg.cholesky(moments).diagonal(axis1=-2, axis2=-1)
    return np.asarray(counts * (np.log(pivots).sum(-1) - width / 2 * np.log(counts)))


def join_pieces(moments: Array, n_clusters: int) -> Array:
    """Label the pieces, joining the pair that loses the least likelihood each time."""
    moments, labels = moments.astype(np.float64), np.arange(len(moments))
    misfits = _misfit(moments)
    losses = np.full((len(moments), len(moments)), np.inf)

    def compare(one: int, others: Array) -> None:
        joint = _misfit(moments[one] + moments[others])
        losses[one, others] = losses[others, one] = (
            joint - misfits[one] - misfits[others]
        )

    for piece in range(1, len(moments)):
        compare(piece, labels[:piece])
    for _ in range(len(moments) - n_clusters):
        kept, gone = divmod(int(losses.argmin()), len(moments))
        moments[kept] += moments[gone]
        misfits[kept] = _misfit(moments[kept])
        labels[labels == gone] = kept
        losses[gone] = losses[:, gone] = np.inf
        compare(kept, np.flatnonzero(np.isfinite(losses[kept])))
    return labels


def held_out_scores(moments: Array, members: Array) -> Array:
    """Return the log-likelihood of each block in each cluster, (n_blocks, n_clusters).

    The Gaussians that score a block are fitted without its fold. A cluster therefore
    cannot keep a block merely because it has learned it.
    """
    n_blocks, width, _ = moments.shape
    flat = moments.reshape(n_blocks, -1)
    folds = np.arange(n_blocks) // SETTINGS.fold_blocks % _N_FOLDS == np.c_[:_N_FOLDS]
    parts = np.array([members[:, fold] @ flat[fold] for fold in folds], np.float64)
    rest = (parts.sum(axis=0) - parts).reshape(_N_FOLDS, -1, width, width)
    rest += SETTINGS.cluster_relevance * np.eye(width)
    rest /= rest[..., -1:, -1:].copy()
    quadratics = np.linalg.inv(rest)
    quadratics[..., -1, -1] += np.linalg.slogdet(rest)[1]
    weights = (-0.5 * quadratics).astype(np.float32).reshape(parts.shape)
    scores = np.empty((n_blocks, len(members)))
    for fold, own in zip(folds, weights, strict=True):
        scores[fold] = flat[fold] @ own.T
    return scores


def _clear_frames(passage: Passage) -> Array:
    """Mark the speech without its dips, which would make clusters of their own."""
    spoken = passage.active & passage.speech
    loudness = passage.power.sum(axis=1)
    around = grey_closing(loudness, SETTINGS.dip_frames)
    clear = spoken & (loudness >= around * 10 ** (-SETTINGS.dip_db / 10))
    return clear if clear.any() else spoken


class Blocks:
    """The tenths of a second in which a passage has speech.

    Attributes
    ----------
    moments : ndarray of shape (n_blocks, 27, 27)
        Sums of the outer products of [cepstra, 1].
    pauses : ndarray of shape (n_blocks,)
        True for a block that follows a pause.
    centers : ndarray of shape (n_blocks,)
        The frame in the middle of each block's speech.
    nearest : ndarray of shape (n_frames,)
        The block that is nearest to each frame of the passage.
    """

    def __init__(self, passage: Passage) -> None:
        clear = _clear_frames(passage)
        self.moments = _block_moments(_whitened_cepstra(passage.power[clear]), clear)
        frames = np.flatnonzero(clear)
        blocks = np.unique(frames // BLOCK_FRAMES, return_inverse=True)[1]
        gaps = np.diff(frames, prepend=0)[np.diff(blocks, prepend=-1) > 0]
        self.pauses = gaps > SETTINGS.pause_frames
        self.centers = np.bincount(blocks, frames) / np.bincount(blocks)
        middles = (frames[:-1] + frames[1:]) / 2
        self.nearest = blocks[np.searchsorted(middles, np.arange(len(clear)))]

    def __len__(self) -> int:
        return len(self.moments)

    def clusters(self) -> Array:
        """Label the blocks. A cluster holds one voice, and a voice may have several."""
        size = SETTINGS.piece_blocks
        pieces = np.add.reduceat(self.moments, np.arange(0, len(self), size))
        n_clusters = len(self) // SETTINGS.cluster_blocks + SETTINGS.spare_clusters
        return self.resegment(join_pieces(pieces, n_clusters).repeat(size)[: len(self)])

    def resegment(self, labels: Array, evidence: Array | None = None) -> Array:
        """Let the blocks move between the clusters `labels`, by a hidden Markov model.

        `evidence`, (n_blocks, n_labels), holds log-likelihoods from another source.
        """
        costs = SETTINGS.change_cost * np.where(self.pauses, SETTINGS.pause_discount, 1)
        for _ in range(_MAX_ROUNDS):
            present = np.unique(labels)
            if len(present) == 1:
                break
            members = (labels == present[:, None]).astype(np.float32)
            scores = held_out_scores(self.moments, members)
            scores -= scores.max(axis=1, keepdims=True)
            scores = np.maximum(scores, -SETTINGS.max_evidence)
            if evidence is not None:
                scores += evidence[:, present]
            labels, earlier = present[best_path(scores, costs)], labels
            if np.array_equal(labels, earlier):
                break
        return labels
