"""Join vectors of speech into voices, by an average linkage that allows for length.

The vector of n frames is taken to be a times its voice's, plus chance, with
a**2 = n / (n + half_frames). The least-squares estimate of the cosine of two voices is
then sum(a_i a_j x_i . x_j) / (sum(a_i**2) sum(a_j**2)), which needs only sums.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._typing import Array
from ..encoders import Encoder
from ._settings import EMBEDDINGS, SETTINGS, SUPERVECTORS, LinkageSettings

UNMARKED = -1


def _outsiders(encoder: Encoder) -> Array | None:
    """Return a network's or a transformer's vectors of unrelated voices."""
    return getattr(getattr(encoder, "neural", encoder), "outsiders", None)


def settings_of(encoder: Encoder) -> LinkageSettings:
    """Return the constants for an encoder's vectors."""
    return SUPERVECTORS if _outsiders(encoder) is None else EMBEDDINGS


def reliability(n_frames: Any, encoder: Encoder) -> Any:
    """Return the factor a of vectors from so many frames."""
    return np.sqrt(n_frames / (n_frames + settings_of(encoder).half_frames))


def voice_products(totals: Array, weights: Array, encoder: Encoder) -> Array:
    """Return the products of weighted sums of vectors, less what strangers share."""
    if (outsiders := _outsiders(encoder)) is None:
        return np.asarray(totals @ totals.T, np.float64)
    totals = totals.astype(np.float64)
    shared = totals.sum(axis=0) @ outsiders.mean(axis=0, dtype=float) / weights.sum()
    products = totals @ totals.T
    products -= np.outer(shared * weights, weights)
    products /= max(1 - shared, 1e-12)
    return np.asarray(products)


@dataclass(frozen=True, eq=False)
class Voice:
    """Units of speech that are taken for one person's. Voices add.

    Attributes
    ----------
    units : list of int
        Their numbers.
    statistics : Statistics
        What the encoder keeps of them.
    total : ndarray of shape (n_dimensions,)
        The sum of their vectors, each times its a.
    weight, square : float
        The sums of a, and of its square.
    channel : int or None
        Voices on different channels are different people.
    mark : int
        The number of the person who is known to speak, or `UNMARKED`. Voices with the
        same mark are one, and voices with different marks are not.
    hint : int
        That of the person who seems to speak. It only keeps voices apart.
    """

    units: list[int]
    statistics: Any
    total: Array
    weight: float
    square: float
    channel: int | None
    mark: int
    hint: int

    @classmethod
    def of(
        cls,
        unit: int,
        statistics: Any,
        encoder: Encoder,
        channel: int | None,
        mark: int,
    ) -> Self:
        """Make the voice of one unit."""
        a = float(reliability(statistics.n_frames, encoder))
        total = a * encoder.vector(statistics)
        return cls([unit], statistics, total, a, a * a, channel, mark, mark)

    def __add__(self, other: Self) -> Self:
        return replace(
            self,
            units=self.units + other.units,
            statistics=self.statistics + other.statistics,
            total=self.total + other.total,
            weight=self.weight + other.weight,
            square=self.square + other.square,
            mark=max(self.mark, other.mark),
            hint=max(self.hint, other.hint),
        )


class Linkage:
    """The likeness of each two of some voices, kept up to date as they are joined.

    Attributes
    ----------
    products : ndarray of shape (n_voices, n_voices)
        `voice_products` of the voices as they were given.
    squares : ndarray of shape (n_voices,)
        The `square` of each.
    """

    def __init__(self, voices: list[Voice], encoder: Encoder) -> None:
        self.voices, self.settings = voices, settings_of(encoder)
        self.squares = np.array([voice.square for voice in voices])
        self.products = voice_products(
            np.array([voice.total for voice in voices]),
            np.array([voice.weight for voice in voices]),
            encoder,
        )
        n_frames = sum(voice.statistics.n_frames for voice in voices)
        self._doubt = (
            self.settings.doubt * max(n_frames / SETTINGS.doubt_frames, 1) ** 0.5
        )

    def likeness(self) -> Array:
        """Return the likeness of each two voices, and -inf on the diagonal."""
        likeness = self.products / np.outer(self.squares, self.squares)
        np.fill_diagonal(likeness, -np.inf)
        return np.asarray(likeness)

    def labels(self, fewest: int = 1, most: int | None = None, bar: float = 1) -> Array:
        """Label each voice with the number of one voice in its group.

        Groups are joined while their likeness is `bar` times that of one person, and
        then while there are more than `most`. Joining ends at `fewest`.
        """
        limit = bar * self.settings.same_voice
        return self._join(fewest, most or len(self.voices), limit)

    def exactly(self, count: int) -> Array:
        """Label the voices with `count` groups, joining small ones first."""
        return self._join(count, count, np.inf)

    def _join(self, fewest: int, most: int, limit: float) -> Array:
        products, squares = self.products.copy(), self.squares.copy()
        marks, hints, channels = np.array(
            [(voice.mark, voice.hint, voice.channel or 0) for voice in self.voices]
        ).T
        labels, alive = np.arange(len(marks)), np.ones(len(marks), bool)
        # The sums of the products and of their weights over the pairs within a group.
        within, weights = np.zeros((2, len(marks)))
        prior = float(np.median(squares)) ** 2
        ceiling = max(float(self.likeness().max()), 1.0)

        def priorities(one: int) -> Array:
            """Rank the joins that are due above 0, and Ward's costs of others below."""
            likeness = products[one] / (squares[one] * squares)
            own = (within[one] + within) / (weights[one] + weights + prior)
            needed = np.maximum(limit, self.settings.share_of_own * own)
            due = likeness + self._doubt / np.minimum(squares[one], squares) >= needed
            costs = (ceiling - likeness) / (1 / squares[one] + 1 / squares)
            row = np.where(due, np.exp(likeness - ceiling), -costs)
            row[channels != channels[one]] = -np.inf
            if hints[one] != UNMARKED:
                row[(hints != UNMARKED) & (hints != hints[one])] = -np.inf
            if marks[one] != UNMARKED:
                row[marks == marks[one]] = np.inf
            row[~alive] = row[one] = -np.inf
            return np.asarray(row)

        table = np.array([priorities(one) for one in range(len(labels))])
        for count in range(len(labels), fewest, -1):
            kept, gone = divmod(int(table.argmax()), len(table))
            if table[kept, gone] <= (-np.inf if count > most else 0):
                break
            within[kept] += within[gone] + products[kept, gone]
            weights[kept] += weights[gone] + squares[kept] * squares[gone]
            products[kept] += products[gone]
            products[:, kept] = products[kept]
            squares[kept] += squares[gone]
            for known in marks, hints:
                known[kept] = max(known[kept], known[gone])
            labels[labels == gone], alive[gone] = kept, False
            table[gone] = table[:, gone] = -np.inf
            table[kept] = table[:, kept] = priorities(kept)
        return labels

    def joined(self, labels: Array) -> list[Voice]:
        """Add up the voices that have the same label."""
        groups: dict[int, Voice] = {}
        for label, voice in zip(labels.tolist(), self.voices, strict=True):
            groups[label] = groups[label] + voice if label in groups else voice
        return list(groups.values())
