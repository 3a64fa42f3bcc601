"""The classical encoder and a network together. The network listens only in doubt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._typing import Array
from ..features import Passage
from ._background import Speech
from ._classical import ClassicalEncoder, ClassicalScorer, Template, word_share
from ._embeddings import (
    Embedded,
    EmbeddingEncoder,
    EmbeddingScorer,
    speech_with_context,
    windows,
)
from ._network import Network
from ._protocol import Heard


@dataclass(frozen=True)
class FusionSettings:
    """The tuned constants of fusion. Scores are in strangers' standard deviations."""

    # A classical score counts only beyond this, which few strangers reach: a low one
    # may mean no more than another microphone, a telephone or a mood.
    classical_bar: float = 2.0
    # What each deviation beyond the bar adds to the network's score.
    classical_weight: float = 0.5
    # The deviation of strangers' scores after that addition.
    fused_deviation: float = 1.03
    # An answer is certain if this share of strangers would reach its score, and it
    # leads the runner-up by so much. A shared room lifts the runner-up as well, but
    # only if there are enough others.
    certain_rate: float = 0.01
    certain_lead: float = 2.0
    fewest_voices: int = 5
    # Most frames that the network hears before it is asked whether it is certain.
    step_frames: int = 500


SETTINGS = FusionSettings()


@dataclass(frozen=True, eq=False)
class Fused:
    """The statistics of both encoders. They add."""

    classical: Speech
    neural: Embedded

    @property
    def n_frames(self) -> float:
        """Frames of speech behind them."""
        return self.classical.n_frames

    def __add__(self, other: Self) -> Self:
        return type(self)(self.classical + other.classical, self.neural + other.neural)


@dataclass(frozen=True, eq=False)
class FusedEncoder:
    """The `Encoder` of both. Its statistics are `Fused`, and its vectors neural."""

    classical: ClassicalEncoder
    neural: EmbeddingEncoder

    voiceprint_bytes = ClassicalEncoder.voiceprint_bytes
    calibration = EmbeddingEncoder.calibration

    @property
    def name(self) -> str:
        """That of the network."""
        return self.neural.name

    @property
    def n_dimensions(self) -> int:
        """The length of its vectors."""
        return self.neural.n_dimensions

    @property
    def identity(self) -> object:
        """Those of both."""
        return self.classical.identity, self.neural.identity

    def describe(self, passage: Passage, *, brief: bool = False) -> Fused:
        """Return the statistics of a passage."""
        neural = self.neural.describe(passage, brief=brief)
        return Fused(self.classical.describe(passage), neural)

    def vector(self, statistics: Fused) -> Array:
        """Return the direction of the mean embedding."""
        return self.neural.vector(statistics.neural)

    def template(self, statistics: Fused) -> tuple[Template, Array]:
        """Prepare a voice for scoring."""
        return self.classical.template(statistics.classical), self.vector(statistics)

    def scorer(self, templates: Sequence[tuple[Template, Array]]) -> "FusedScorer":
        """Prepare voices for scoring."""
        classical, neural = zip(*templates, strict=True)
        return FusedScorer(
            self, self.classical.scorer(classical), self.neural.scorer(neural)
        )

    def pack(self, statistics: Fused, *, fine: bool) -> Array:
        """Join the packed statistics: the neural ones, always fine, and the others."""
        neural = self.neural.pack(statistics.neural, fine=True)
        return np.append(neural, self.classical.pack(statistics.classical, fine=fine))

    def unpack(self, packed: Array) -> Fused:
        """Undo `pack`."""
        empty = Embedded(self.neural.outsiders[0], 1)
        neural, classical = np.split(packed, [len(self.neural.pack(empty, fine=True))])
        return Fused(self.classical.unpack(classical), self.neural.unpack(neural))

    def with_network(self, network: Network) -> Self:
        """Return the encoder with its network in another place."""
        return replace(self, neural=self.neural.with_network(network))


class FusedScorer:
    """Both scores, each standardized on the enrolled voices, and their sum as well."""

    stranger_scale = 1.0

    def __init__(
        self, encoder: FusedEncoder, classical: ClassicalScorer, neural: EmbeddingScorer
    ) -> None:
        self._encoder, self._classical, self._neural = encoder, classical, neural
        n_voices = len(classical.templates)
        self._certain_score = (
            encoder.calibration.threshold(SETTINGS.certain_rate, n_voices)
            if n_voices >= SETTINGS.fewest_voices
            else np.inf
        )

    def _standardized(self, classical: Array) -> Array:
        if len(classical) >= SETTINGS.fewest_voices:
            classical = classical - np.median(classical)
        return classical / self._classical.stranger_scale

    @staticmethod
    def _fuse(classical: Array, neural: Array, n_frames: float) -> Array:
        support = np.maximum(classical - SETTINGS.classical_bar, 0)
        scores = (
            neural + SETTINGS.classical_weight * support
        ) / SETTINGS.fused_deviation
        # On a word or two, the network knows no more than the raw spectra do.
        return np.asarray(scores + word_share(n_frames) * (classical - scores))

    def _is_certain(self, scores: Array) -> bool:
        if scores.max() < self._certain_score:
            return False
        second, best = np.partition(scores, -2)[-2:]
        return bool(best - second >= SETTINGS.certain_lead)

    def pair_scores(self, voice: int) -> Array:
        """Score one of the voices against all of them."""
        classical = self._standardized(self._classical.pair_scores(voice))
        return self._fuse(classical, self._neural.pair_scores(voice), np.inf)

    def compare(self, statistics: Fused) -> Heard:
        """Score speech against each voice, with both encoders."""
        classical = self._classical.compare(statistics.classical).scores
        neural = self._neural.compare(statistics.neural).scores
        scores = self._fuse(self._standardized(classical), neural, statistics.n_frames)
        return Heard(scores, 1.0)

    def listen(self, passages: Iterable[Passage]) -> Heard | None:
        """Score all the speech classically, and embed it while the answer is unsure."""
        speech: Speech | None = None
        embedded: Embedded | None = None
        for passage in passages:
            more = self._classical.describe(passage)
            speech = speech + more if speech else more
            classical = self._standardized(self._classical.compare(speech).scores)
            unheard = windows(speech_with_context(passage), SETTINGS.step_frames)
            while True:
                scores = classical
                if embedded:
                    neural = self._neural.compare(embedded).scores
                    scores = self._fuse(classical, neural, speech.n_frames)
                if not unheard or self._is_certain(scores):
                    break
                window = self._encoder.neural.embed(passage, unheard.pop(0))
                embedded = embedded + window if embedded else window
        return Heard(scores, 1.0) if speech else None
