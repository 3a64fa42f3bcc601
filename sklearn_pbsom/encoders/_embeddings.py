"""Any source of embeddings as an encoder, with cosines put on the scale of scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d

from .._typing import Array
from ..datasets import make_speakers
from ..features import Passage, passages
from ._calibration import Calibration, stranger_deviation
from ._cosines import GalleryCosines
from ._network import Network
from ._protocol import Heard, summed
from ._space import to_integers, unit
from ._transformer import Transformer


@dataclass(frozen=True)
class EmbeddingSettings:
    """The tuned constants of scoring by embeddings."""

    # Frames of pause kept each side of speech: networks were trained with them.
    context_frames: int = 10
    # Most frames in one embedding. Past 10 s, the mean of several is as good.
    window_frames: int = 1000
    # A brief hearing takes all of this many frames, and of n more than that the
    # geometric mean of the two: a voiceprint gains more from other clips than from
    # the rest of a long one.
    brief_frames: int = 450
    # The deviation of strangers' `GalleryCosines`, for networks trained on speakers.
    network_deviation: float = 0.11
    # For a transformer it is this share of the deviation among synthetic voices, which
    # differ in fewer ways than people and so scatter more.
    synthetic_share: float = 0.8
    # Log-odds for each standard deviation of a score, fitted on read speech.
    sharpness: float = 2.0
    # One speaker's room in a model file: about 12 clips of 192 dimensions.
    voiceprint_bytes: int = 2400


SETTINGS = EmbeddingSettings()
# Rising shares of strangers, and the standardized score that each exceeds. Voices
# come in families, so the upper tail is heavier than a Gaussian's.
_STRANGERS = {1e-9: 9.6, 5e-4: 4.2, 5e-3: 3.05, 0.05: 1.8, 0.5: 0.0, 0.99: -2.1}


def speech_with_context(passage: Passage) -> Array:
    """Return the numbers of the frames that an embedding of the passage hears."""
    width = 2 * SETTINGS.context_frames + 1
    return np.flatnonzero(maximum_filter1d(passage.active, width))


def windows(frames: Array, longest: int) -> list[Array]:
    """Cut frames into the fewest equal runs of at most `longest`."""
    return np.array_split(frames, -(-len(frames) // longest))


@dataclass(frozen=True, eq=False)
class Embedded:
    """The sum of unit embeddings, each times its frames of speech. They add."""

    total: Array
    n_frames: float

    def __add__(self, other: Self) -> Self:
        return type(self)(self.total + other.total, self.n_frames + other.n_frames)


@cache
def _synthetic_speech() -> list[Passage]:
    voices = make_speakers(8, n_recordings=1, n_clips=1, duration=2.0, random_state=0)
    return [passage for audio in voices.data for passage in passages(audio)]


@dataclass(frozen=True, eq=False)
class EmbeddingEncoder:
    """The `Encoder` of a network or a transformer. Its statistics are `Embedded`.

    Attributes
    ----------
    source : Network or Transformer
        What makes the embeddings.
    outsiders : ndarray of shape (n_voices, n_dimensions)
        Unit embeddings of a few synthetic voices. They show how alike the source finds
        unrelated voices, which differs widely between sources.
    """

    source: Network | Transformer
    outsiders: Array

    voiceprint_bytes = SETTINGS.voiceprint_bytes
    calibration = Calibration(
        SETTINGS.sharpness, np.array([*_STRANGERS]), np.array([*_STRANGERS.values()])
    )

    @classmethod
    def of(cls, source: Network | Transformer) -> Self:
        """Make the encoder of a source."""
        rows = [source.embed(p, speech_with_context(p)) for p in _synthetic_speech()]
        return cls(source, np.array([unit(row) for row in rows]))

    @property
    def name(self) -> str:
        """That of the source."""
        return self.source.name

    @property
    def n_dimensions(self) -> int:
        """The length of its vectors."""
        return int(self.outsiders.shape[1])

    @property
    def identity(self) -> object:
        """That of the source."""
        return self.source.identity

    def embed(self, passage: Passage, frames: Array) -> Embedded:
        """Return the statistics of one window of a passage."""
        n_frames = max(int(passage.active[frames].sum()), 1)
        return Embedded(n_frames * unit(self.source.embed(passage, frames)), n_frames)

    def describe(self, passage: Passage, *, brief: bool = False) -> Embedded:
        """Return the statistics of a passage."""
        frames = speech_with_context(passage)
        share = min(SETTINGS.brief_frames / len(frames), 1) ** 0.5 if brief else 1
        parts = (
            self.embed(passage, window[: round(share * len(window))])
            for window in windows(frames, SETTINGS.window_frames)
        )
        heard, n_frames = summed(parts), int(passage.active.sum())
        return Embedded(heard.total * (n_frames / heard.n_frames), n_frames)

    def vector(self, statistics: Embedded) -> Array:
        """Return the direction of the mean embedding."""
        return unit(statistics.total)

    template = vector

    def scorer(self, templates: Sequence[Array]) -> "EmbeddingScorer":
        """Prepare voices for scoring."""
        return EmbeddingScorer(self, np.array(templates, np.float64))

    def pack(self, statistics: Embedded, *, fine: bool) -> Array:
        """Return the frames and the step as float32, and the total in integer steps."""
        # A transformer's vectors may differ only in their last digits.
        coarse = isinstance(self.source, Network) and not fine
        integers, step = to_integers(statistics.total, 127 if coarse else 2**15 - 1)
        header = np.array([statistics.n_frames, step], "<f4")
        body = integers.astype(f"<i{integers.itemsize}")
        return np.concatenate((header.view(np.uint8), body.view(np.uint8)))

    def unpack(self, packed: Array) -> Embedded:
        """Undo `pack`."""
        n_frames, step = header = np.frombuffer(packed, "<f4", 2)
        body = packed[header.nbytes :]
        width, rest = divmod(len(body), self.n_dimensions)
        if rest or width not in (1, 2) or not ((header > 0) & (header < np.inf)).all():
            raise ValueError("A voiceprint is damaged. Forget and enroll its speaker.")
        return Embedded(step * np.frombuffer(body, f"<i{width}"), float(n_frames))

    def with_network(self, network: Network) -> Self:
        """Return the encoder with its network in another place."""
        return replace(self, source=network)


class EmbeddingScorer:
    """Whitened cosines with the enrolled voices, in strangers' deviations."""

    stranger_scale = 1.0

    def __init__(self, encoder: EmbeddingEncoder, vectors: Array) -> None:
        self._encoder, self._n_voices = encoder, len(vectors)
        self._cosines = GalleryCosines(vectors, encoder.outsiders.mean(axis=0))

    @cached_property
    def _deviation(self) -> float:
        expected = SETTINGS.network_deviation
        if isinstance(self._encoder.source, Transformer):
            outsiders = self._encoder.outsiders.astype(np.float64)
            cosines = (outsiders @ outsiders.T)[np.triu_indices(len(outsiders), 1)]
            synthetic = cosines.std() / max(1 - cosines.mean(), 1e-12)
            expected = max(SETTINGS.synthetic_share * synthetic, expected)
        return stranger_deviation(self._cosines.of_voice, self._n_voices, expected)

    def pair_scores(self, voice: int) -> Array:
        """Score one of the voices against all of them."""
        return self._cosines.of_voice(voice) / self._deviation

    def compare(self, statistics: Embedded) -> Heard:
        """Score speech against each voice."""
        return Heard(self._cosines.of(unit(statistics.total)) / self._deviation, 1.0)

    def listen(self, passages: Iterable[Passage]) -> Heard | None:
        """Score all the speech of some passages."""
        total = summed(map(self._encoder.describe, passages))
        return self.compare(total) if total else None
