"""The classical encoder: supervectors of a background, and raw spectra for words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from joblib import hash as digest_of

from .._runtime import kernel
from .._typing import Array
from ..features import Passage
from ._background import SENTENCE_FRAMES, Background, Speech
from ._calibration import Calibration, stranger_deviation
from ._packing import pack_speech, unpack_speech
from ._protocol import Heard, summed
from ._space import to_integers

_LEVELS = 127  # Enrolled supervectors are rounded to int8.


@dataclass(frozen=True)
class ClassicalSettings:
    """The tuned constants of classical scoring."""

    # Frames that the background is worth in the Gaussian of a speaker's raw spectra:
    # about as many as it has dimensions, so that one word gives a usable one.
    raw_relevance: float = 50
    # Added to its variances, in squared nats: narrow filters share bins.
    raw_ridge: float = 0.01
    # Frames in a word. Raw spectra make half of the score up to that length.
    word_frames: float = 50
    # Nats a frame under which a raw mismatch counts no further, since it may be no more
    # than another microphone.
    raw_floor: float = -10.0
    # Nats a frame of a stranger on the same equipment, and standard deviations a nat.
    raw_offset: float = 1.0
    raw_scale: float = 0.8
    # The deviation of real strangers' scores, in the background's, while too few people
    # are enrolled to measure it: between audio books (0.9) and own microphones (1.3).
    usual_stranger_scale: float = 1.2
    # One speaker's room in a model file: under half of their unpacked statistics.
    voiceprint_bytes: int = 94_000


SETTINGS = ClassicalSettings()


def word_share(n_frames: float) -> float:
    """Return the share of a score that goes to what works on single words."""
    return 0.5 * min(1, SETTINGS.word_frames / n_frames) ** 2


@kernel()
def _integer_dots(rows: Array, vector: Array, out: Array) -> None:
    """Set `out` to `rows @ vector`. Four rows at once keep the memory busy."""
    last, quarter = len(rows) - 1, (len(rows) + 3) // 4
    for a in range(quarter):
        b, c, d = (
            min(a + quarter, last),
            min(a + 2 * quarter, last),
            min(a + 3 * quarter, last),
        )
        sum_a = sum_b = sum_c = sum_d = np.int32(0)
        for i in range(len(vector)):
            value = np.int32(vector[i])
            sum_a = np.int32(sum_a + rows[a, i] * value)
            sum_b = np.int32(sum_b + rows[b, i] * value)
            sum_c = np.int32(sum_c + rows[c, i] * value)
            sum_d = np.int32(sum_d + rows[d, i] * value)
        out[a], out[b], out[c], out[d] = sum_a, sum_b, sum_c, sum_d


def raw_log_density(moments: Array) -> Array:
    """Return Q, such that x @ Q @ x is the log-density of x = [frame, 1].

    The density is the Gaussian with these `moments`, up to a shared constant.
    """
    moments = moments.astype(np.float64) / moments[-1, -1]
    moments[:-1, :-1] += SETTINGS.raw_ridge * np.eye(len(moments) - 1)
    quadratic = np.linalg.inv(moments)
    quadratic[-1, -1] += np.linalg.slogdet(moments)[1]
    return -0.5 * quadratic


class Template(NamedTuple):
    """One voice, prepared for scoring.

    Attributes
    ----------
    vectors : tuple of ndarray of shape (n_dimensions,)
        Its standard supervector in each band, as int8.
    steps : tuple of float
        The size of one integer step in each.
    raw_ratio : ndarray of shape (n_raw + 1, n_raw + 1)
        `raw_log_density` of the voice, less that of the background.
    """

    vectors: tuple[Array, ...]
    steps: tuple[float, ...]
    raw_ratio: Array
    n_frames: float
    band: int


@dataclass(frozen=True, eq=False)
class ClassicalEncoder:
    """The `Encoder` of a `Background`. Its statistics are `Speech`."""

    background: Background

    name = "classical"
    voiceprint_bytes = SETTINGS.voiceprint_bytes

    @property
    def n_dimensions(self) -> int:
        """The length of its vectors."""
        return sum(space.centers.size for space in self.background.spaces)

    @property
    def identity(self) -> object:
        """A digest of the background's mixtures."""
        return digest_of([space.centers.tobytes() for space in self.background.spaces])

    @property
    def calibration(self) -> Calibration:
        """That of the background."""
        return self.background.calibration

    def describe(self, passage: Passage, *, brief: bool = False) -> Speech:
        """Return the statistics of the whole passage, which cost little."""
        return self.background.describe(passage)

    def vector(self, statistics: Speech) -> Array:
        """Return the supervectors of all bands, joined; zeros for a missing band."""
        parts = [
            space.vector(sums)[0] * np.float32(band <= statistics.band)
            for band, (space, sums) in enumerate(
                zip(self.background.spaces, statistics.sums, strict=True)
            )
        ]
        return np.concatenate(parts) / np.float32(1 + statistics.band) ** 0.5

    def template(self, statistics: Speech) -> Template:
        """Prepare a voice for scoring."""
        bands = zip(self.background.spaces, statistics.sums, strict=True)
        rounded = [to_integers(s.standard_vector(sums), _LEVELS) for s, sums in bands]
        vectors, steps = zip(*rounded, strict=True)
        prior = SETTINGS.raw_relevance * self.background.raw_moments
        ratio = raw_log_density(statistics.moments + prior) - self._raw_background
        return Template(
            vectors,
            steps,
            ratio.astype(np.float32),
            statistics.n_frames,
            statistics.band,
        )

    @cached_property
    def _raw_background(self) -> Array:
        return raw_log_density(self.background.raw_moments)

    def scorer(self, templates: Sequence[Template]) -> "ClassicalScorer":
        """Prepare voices for scoring."""
        return ClassicalScorer(templates, self.background)

    def pack(self, statistics: Speech, *, fine: bool) -> Array:
        """Round statistics to about 14 kB, or 35 kB if `fine`."""
        return pack_speech(statistics, self.background, fine)

    def unpack(self, packed: Array) -> Speech:
        """Undo `pack`."""
        return unpack_speech(packed, self.background)


class ClassicalScorer:
    """Templates stacked, on first use, into a few matrices."""

    def __init__(self, templates: Sequence[Template], background: Background) -> None:
        self.templates, self.background = templates, background
        self._bands = np.array([one.band for one in templates])
        self._n_frames = np.array([one.n_frames for one in templates])
        self._steps = np.array([one.steps for one in templates]).T
        self._stacks: dict[int, Array] = {}

    @cached_property
    def raw_ratios(self) -> Array:
        """Each voice's `raw_ratio`, as one row."""
        return np.array([one.raw_ratio.ravel() for one in self.templates])

    @cached_property
    def stranger_scale(self) -> float:
        """The deviation of the voices' scores with each other."""
        return stranger_deviation(
            self.pair_scores, len(self.templates), SETTINGS.usual_stranger_scale
        )

    def _bands_shared_with(self, band: int) -> Iterable[tuple[int, Array]]:
        """Yield each band that is the widest shared with some voices, and with whom."""
        shared = np.minimum(self._bands, band)
        return ((b, shared == b) for b in range(shared.min(), shared.max() + 1))

    def _dots(self, band: int, integers: Array, step: float) -> Array:
        if band not in self._stacks:
            self._stacks[band] = np.array([t.vectors[band] for t in self.templates])
        dots = np.empty(len(self.templates))
        _integer_dots(self._stacks[band], integers, dots)
        return np.asarray(dots * step * self._steps[band])

    def voice_scores(self, speech: Speech) -> Array:
        """Compare supervectors with each voice's, on the widest band both have."""
        dots = np.empty(len(self.templates))
        for band, voices in self._bands_shared_with(speech.band):
            vector = self.background.spaces[band].standard_vector(speech.sums[band])
            levels = min(2**31 // (_LEVELS * len(vector)), 2**14)  # Sums fit int32.
            dots[voices] = self._dots(band, *to_integers(vector, levels))[voices]
        return dots / self.background.spread(self._n_frames, speech.n_frames)

    def pair_scores(self, voice: int) -> Array:
        """Score one of the voices against all of them."""
        own, dots = self.templates[voice], np.empty(len(self.templates))
        for band, voices in self._bands_shared_with(own.band):
            integers = own.vectors[band].astype(np.int16)
            dots[voices] = self._dots(band, integers, own.steps[band])[voices]
        return dots / self.background.spread(self._n_frames, own.n_frames)

    def raw_scores(self, speech: Speech) -> Array:
        """Return the mean log-likelihood ratio of the raw frames for each voice."""
        moments = (speech.moments / speech.n_frames).astype(np.float32)
        return np.asarray(np.vecdot(self.raw_ratios, moments.ravel()))

    def compare(self, statistics: Speech) -> Heard:
        """Score speech against each voice.

        Removing the microphone from a word or two removes most of the voice, so
        there the raw spectra count as well.
        """
        scores, n_frames = self.voice_scores(statistics), statistics.n_frames
        if n_frames < SENTENCE_FRAMES:
            raw = np.maximum(self.raw_scores(statistics), SETTINGS.raw_floor)
            raw = SETTINGS.raw_scale * (raw - SETTINGS.raw_offset)
            scores = scores + word_share(n_frames) * (raw - scores)
        weight = self.background.spread(self._n_frames, n_frames).mean()
        return Heard(scores, float(weight))

    def describe(self, passage: Passage) -> Speech:
        """Return the statistics that a score against these voices needs."""
        return self.background.describe(passage, widest_only=bool(self._bands.all()))

    def listen(self, passages: Iterable[Passage]) -> Heard | None:
        """Score all the speech of some passages."""
        total = summed(map(self.describe, passages))
        return self.compare(total) if total else None
