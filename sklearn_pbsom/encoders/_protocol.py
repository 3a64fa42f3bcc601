"""The seam between speech and everything that compares voices."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Protocol, Self

from .._typing import Array
from ..features import Passage
from ._calibration import Calibration


class Statistics(Protocol):
    """What an encoder keeps of any amount of speech. Statistics add."""

    @property
    def n_frames(self) -> float:
        """Frames of speech behind them; there are 100 a second."""

    def __add__(self, other: Self) -> Self: ...


def summed(parts: Iterator[Any]) -> Any:
    """Return the sum of some statistics, or None if there are none."""
    return reduce(add, parts, next(parts, None))


class Heard(NamedTuple):
    """How some speech compares with a set of voices.

    Attributes
    ----------
    scores : ndarray of shape (n_voices,)
        In standard deviations above a stranger's score.
    weight : float
        Weighted scores are log-odds, up to the sharpness of a calibration.
    """

    scores: Array
    weight: float


class Scorer(Protocol):
    """A fixed set of voices, ready to be compared with speech."""

    @property
    def stranger_scale(self) -> float:
        """How much more strangers' scores spread than the calibration expects."""

    def compare(self, statistics: Any) -> Heard:
        """Score the statistics of some speech against every voice."""

    def listen(self, passages: Iterable[Passage]) -> Heard | None:
        """Score speech with no more work than it needs; None if there is none."""

    def pair_scores(self, voice: int) -> Array:
        """Score one of the voices against all of them, (n_voices,)."""


class Encoder(Protocol):
    """Turns speech into statistics, and those into vectors and scores."""

    @property
    def name(self) -> str:
        """What messages call it."""

    @property
    def n_dimensions(self) -> int:
        """The length of its vectors."""

    @property
    def identity(self) -> object:
        """Equal for two encoders whose statistics can be added."""

    @property
    def calibration(self) -> Calibration:
        """What its scores mean, until a user calibrates."""

    @property
    def voiceprint_bytes(self) -> int:
        """The room that one speaker's packed statistics get by default."""

    def describe(self, passage: Passage, *, brief: bool = False) -> Any:
        """Return a passage's statistics; if `brief`, a long one may be sampled."""

    def vector(self, statistics: Any) -> Array:
        """Return a float32 vector of unit length, whose cosines compare voices."""

    def template(self, statistics: Any) -> Any:
        """Do the part of `scorer`'s work that depends on one voice alone."""

    def scorer(self, templates: Sequence[Any]) -> Scorer:
        """Prepare voices for scoring."""

    def pack(self, statistics: Any, *, fine: bool) -> Array:
        """Round statistics to bytes; `fine` for those that will be added to again."""

    def unpack(self, packed: Array) -> Any:
        """Undo `pack`. Raises `ValueError` for bytes that it did not make."""
