"""Cut a passage into units: speech of one person that is worth one vector."""

from collections.abc import Iterator

import numpy as np

from .._typing import Array
from ..encoders import Encoder
from ..features import Passage
from ..features._frames import runs
from ._blocks import Blocks
from ._linkage import UNMARKED, Linkage, Voice, settings_of
from ._settings import SETTINGS
from ._turns import Run


def _nearest(known: Array, wanted: Array) -> Array:
    """Return the place in the sorted `known` that is nearest to each of `wanted`."""
    return np.searchsorted((known[:-1] + known[1:]) / 2, wanted)


def _windows(frames: Array, clusters: Array, longest: int) -> Iterator[Array]:
    """Cut frames at each change of cluster and each gap, and then into equal runs."""
    ends = (np.diff(clusters) != 0) | (np.diff(frames) > SETTINGS.gap_frames)
    for run in np.split(np.arange(len(frames)), np.flatnonzero(ends) + 1):
        yield from np.array_split(run, -(-len(run) // longest))


def _cut(frames: Array, clusters: Array, longest: int | None, fewest: int) -> Array:
    """Return the number of the unit of each frame of speech."""
    numbers, units = np.unique(clusters, return_inverse=True)
    if longest is None and len(numbers) >= fewest:
        return units
    short = max(len(frames) // max(fewest, 1), 2 * SETTINGS.turn_frames)
    longest = min(longest or short, short)
    sizes = [len(window) for window in _windows(frames, clusters, longest)]
    return np.repeat(np.arange(len(sizes)), sizes)


def _evidence(linkage: Linkage, groups: Array) -> Array:
    """Return how alike each unit is to the others of each group, in nats a block."""
    members = groups[:, None] == np.arange(len(groups))
    others = linkage.products - np.diag(linkage.products.diagonal())
    squares = (linkage.squares @ members) - members * linkage.squares[:, None]
    # A short unit, whose likeness is uncertain, is left to the Gaussians.
    scales = np.sqrt(linkage.squares / linkage.squares.max()) / linkage.squares
    alone = squares < 1e-9
    likeness = scales[:, None] * (others @ members) / np.where(alone, 1, squares)
    shares = np.where(alone, 1, likeness / linkage.settings.same_voice)
    return np.asarray(SETTINGS.likeness_weight * shares)


def _refined(
    units: Array, frames: Array, blocks: Blocks, linkage: Linkage, fixed: Array
) -> Array:
    """Move the changes of voice, now that the units of one voice can be pooled."""
    groups = linkage.labels()
    own = units[_nearest(frames, blocks.centers)]
    after = blocks.resegment(groups[own], _evidence(linkage, groups)[own])
    wanted = after[blocks.nearest[frames]]
    moved = (after != groups[own])[blocks.nearest[frames]] & ~fixed
    refined = units.copy()
    for group in np.unique(wanted[moved]):
        homes = np.flatnonzero(groups[units] == group)
        movers = np.flatnonzero(moved & (wanted == group))
        refined[movers] = units[homes[_nearest(homes, movers)]]
    return refined


def _talking(passage: Passage) -> Array:
    """Mark the speech, and the pauses that only a breath makes as long as a gap."""
    talking = passage.speech.copy()
    for start, stop in runs(passage.speech).ravel()[1:-1].reshape(-1, 2):
        silent = np.count_nonzero(~passage.active[start:stop])
        talking[start:stop] = silent < SETTINGS.gap_frames <= stop - start
    return talking


def find_units(
    passage: Passage,
    marks: Array,
    encoder: Encoder,
    channel: int | None,
    first: int,
    fewest: int,
) -> tuple[list[Voice], list[Run]]:
    """Return the units of a passage, numbered from `first`, and where they are heard.

    `marks` has for each frame the person who is known to speak, or `UNMARKED`. The
    recording has `fewest` speakers or more, and needs as many units.
    """
    blocks = Blocks(passage)
    frames = np.flatnonzero(passage.speech)
    heard = np.flatnonzero(passage.speech & passage.active)
    marks = marks[frames]
    fixed = marks != UNMARKED
    clusters = np.where(fixed, -1 - marks, blocks.clusters()[blocks.nearest[frames]])
    units = _cut(frames, clusters, settings_of(encoder).window_frames, fewest - first)

    # A unit is heard with the pauses round it, as a clip of its own would be. One
    # that is only a pause goes to its neighbors.
    sounding = units[np.searchsorted(frames, heard)]
    numbers, sounding = np.unique(sounding, return_inverse=True)
    around = sounding[_nearest(heard, np.arange(len(passage.speech)))]
    owners = marks[np.unique(units, return_index=True)[1][numbers]]
    units = around[frames]
    voices = [
        Voice.of(
            first + unit,
            encoder.describe(passage.excerpt(np.flatnonzero(around == unit))),
            encoder,
            channel,
            int(mark),
        )
        for unit, mark in enumerate(owners)
    ]
    around[frames] = _refined(units, frames, blocks, Linkage(voices, encoder), fixed)

    talking = _talking(passage)
    edges = np.union1d(runs(talking), np.flatnonzero(np.diff(around)) + 1)
    return voices, [
        Run(passage.start + start, passage.start + stop, first + int(around[start]))
        for start, stop in zip(edges.tolist(), edges[1:].tolist(), strict=False)
        if talking[start]
    ]
