"""Sort a few minutes of frames by voice, without knowing whose voices they are.

A cluster is a full-covariance Gaussian over cepstra that keep the microphone and the
loudness: within one recording both help. Frames enter only as the sums of their outer
products over blocks, so every step is a few small matrix products.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from .._runtime import kernel
from .._typing import Array
from ..encoders._classical import ClassicalScorer
from ..features import CepstralView
from ..features._frames import FRAMING
from ..features._passages import POWER_FLOOR

_BLOCK_FRAMES = 10

_VIEW = CepstralView(26, 60, True, 2500, 20, 7700, lifter=0)
# This share of the typical power is added to every bin: codecs and gates leave holes.
_HOLE_FLOOR = 1e-5
_RIDGE = 0.01

# Pieces of this many blocks are joined until there is one cluster for so many blocks,
# and a few more. Too many clusters do no harm: they die out, or get the same name.
_PIECE_BLOCKS, _CLUSTER_BLOCKS, _SPARE_CLUSTERS = 12, 70, 3
# Frames that the Gaussian of all voices is worth in that of a piece, and of a cluster.
_PIECE_RELEVANCE, _CLUSTER_RELEVANCE = 30, 150
# Runs of this many blocks are dealt to the folds in turn.
_FOLD_BLOCKS, _N_FOLDS = 15, 4
# In log-likelihood: the price of a change of voice, and the most that one block can
# say against a voice, so that a cough or a rare sound starts no turn.
_CHANGE_COST, _MAX_EVIDENCE = 70.0, 20.0
# A change costs this share of that after a pause.
_PAUSE_BLOCKS, _PAUSE_DISCOUNT = 3, 0.5
_MAX_ROUNDS = 6
# The likelihood ratio of an enrolled speaker counts this much beside a cluster's own.
_ENROLLED_WEIGHT = 0.6
# The level of the speech round a frame is that of so many frames, below 3.7 kHz.
_LEVEL_FRAMES, _LEVEL_BINS = 200, FRAMING.frequencies.searchsorted(3700)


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
    blocks, places = np.divmod(np.flatnonzero(active), _BLOCK_FRAMES)
    blocks = np.unique(blocks, return_inverse=True)[1]
    frames = np.zeros(
        (blocks[-1] + 1, _BLOCK_FRAMES, features.shape[1] + 1), np.float32
    )
    frames[blocks, places, :-1], frames[blocks, places, -1] = features, 1
    return np.asarray(frames.transpose(0, 2, 1) @ frames)


def _whitened_cepstra(power: Array) -> Array:
    """Return cepstra in which all voices together are a standard Gaussian."""
    floor = _HOLE_FLOOR * np.median(power.mean(axis=1))
    cepstra = _VIEW.cepstra(power + floor, FRAMING)
    cepstra -= cepstra.mean(axis=0)
    covariance = cepstra.T.astype(np.float64) @ cepstra / len(cepstra)
    factor = np.linalg.cholesky(covariance + _RIDGE * np.eye(_VIEW.n_mfcc))
    return np.asarray(cepstra @ np.linalg.inv(factor).T.astype(np.float32))


def _enrolled_evidence(power: Array, active: Array, gallery: ClassicalScorer) -> Array:
    """Return each block's log-likelihood ratio for the speakers who fit somewhere.

    The first column is 0, for anybody else. These Gaussians include the microphone,
    so speakers who were enrolled in another session seldom get a column.
    """
    levels = power[:, :_LEVEL_BINS].mean(axis=1, dtype=np.float64)
    levels = np.maximum(uniform_filter1d(levels, _LEVEL_FRAMES), 1e-9 * levels.max())
    scaled = power / levels.astype(np.float32)[:, None]
    scaled += np.float32(POWER_FLOOR)
    cepstra = gallery.background.raw_view.cepstra(scaled, FRAMING)
    moments = _block_moments(cepstra, active)
    flat = moments.reshape(len(moments), -1)
    pieces = np.add.reduceat(flat, np.arange(0, len(flat), _PIECE_BLOCKS))
    fits = pieces @ gallery.raw_ratios.T
    found = np.unique(fits.argmax(axis=1)[fits.max(axis=1) > 0])
    return np.pad(flat @ gallery.raw_ratios[found].T, ((0, 0), (1, 0)))


def _misfit(moments: Array) -> Array:
    """Return minus the log-likelihood of frames under their own Gaussian.

    Terms that are linear in the number of frames are left out.
    """
    width = moments.shape[-1]
    moments = moments + _PIECE_RELEVANCE * np.eye(width)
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
    folds = np.arange(n_blocks) // _FOLD_BLOCKS % _N_FOLDS == np.c_[:_N_FOLDS]
    parts = np.array([members[:, fold] @ flat[fold] for fold in folds], np.float64)
    rest = (parts.sum(axis=0) - parts).reshape(_N_FOLDS, -1, width, width)
    rest += _CLUSTER_RELEVANCE * np.eye(width)
    rest /= rest[..., -1:, -1:].copy()
    quadratics = np.linalg.inv(rest)
    quadratics[..., -1, -1] += np.linalg.slogdet(rest)[1]
    weights = (-0.5 * quadratics).astype(np.float32).reshape(parts.shape)
    scores = np.empty((n_blocks, len(members)))
    for fold, own in zip(folds, weights, strict=True):
        scores[fold] = flat[fold] @ own.T
    return scores


def cluster_frames(power: Array, active: Array, gallery: ClassicalScorer) -> Array:
    """Return the number of each frame's cluster, or that of the nearest active one.

    A cluster holds one voice, and a voice may have several clusters.
    """
    power = power[active]
    moments = _block_moments(_whitened_cepstra(power), active)
    enrolled = _enrolled_evidence(power, active, gallery)
    heard, blocks = np.unique(
        np.flatnonzero(active) // _BLOCK_FRAMES, return_inverse=True
    )
    pieces = np.add.reduceat(moments, np.arange(0, len(heard), _PIECE_BLOCKS))
    labels = join_pieces(pieces, len(heard) // _CLUSTER_BLOCKS + _SPARE_CLUSTERS)
    labels = labels.repeat(_PIECE_BLOCKS)[: len(heard)]

    after_pause = np.diff(heard, prepend=0) > _PAUSE_BLOCKS
    costs = _CHANGE_COST * np.where(after_pause, _PAUSE_DISCOUNT, 1.0)
    for _ in range(_MAX_ROUNDS):
        members = (labels == np.unique(labels)[:, None]).astype(np.float32)
        scores = held_out_scores(moments, members)
        # Each cluster also leans on the enrolled speaker who fits it best, if any.
        scores += _ENROLLED_WEIGHT * enrolled[:, np.argmax(members @ enrolled, axis=1)]
        scores = np.maximum(scores - scores.max(axis=1, keepdims=True), -_MAX_EVIDENCE)
        labels, earlier = best_path(scores, costs), labels
        if np.array_equal(labels, earlier):
            break
    frames = np.flatnonzero(active)
    nearest = np.searchsorted((frames[:-1] + frames[1:]) / 2, np.arange(len(active)))
    return np.asarray(labels[blocks[nearest]])
