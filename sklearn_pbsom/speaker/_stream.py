"""Who is speaking now, from samples as they arrive."""

from collections import deque
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import single_threaded_blas
from .._typing import Array
from ..audio._inputs import MAX_CHANNELS, check_rate
from ..features import passages
from ._rule import NO_SPEECH, NOBODY
from ._voice_gallery import VoiceGallery


@dataclass(frozen=True)
class StreamSettings:
    """The tuned constants of live listening. Scores are in strangers' deviations."""

    # Seconds between decisions, and the steps in the window that each one hears. A new
    # voice fills most of it after a second, and is confirmed within two.
    step_seconds: float = 0.25
    window_steps: int = 6
    # Consecutive decisions that have to agree before the answer changes.
    confirmations: int = 2
    # Earlier windows of the same voice that add to the evidence: 4.5 s of it.
    earlier_windows: int = 3
    # Frames of speech under which a window is a pause.
    fewest_frames: int = 30
    # The voice has changed if its speaker trails another by this much in the window, or
    # keeps less than this share of their score.
    change_lag: float = 1.5
    change_share: float = 0.3
    # A name that was given stays while at most this share of strangers would score so.
    holding_rate: float = 0.3


SETTINGS = StreamSettings()
_SILENCE = -2  # In place of a column.


class Change(NamedTuple):
    """A new answer to who is speaking.

    Attributes
    ----------
    time : float
        Seconds of audio after which it was given.
    speaker : label or None
        One of the model's `classes_`, or else its `unknown_label`.
    score : float
        That of the nearest speaker, or `NO_SPEECH` if nobody speaks.
    """

    time: float
    speaker: Any
    score: float


class Stream:
    """Follows who is speaking in live audio. `SpeakerRecognizer.stream` makes one.

    It keeps the speakers who were enrolled then, and a few seconds of sound. Its
    answers depend on the samples alone, and not on how they are cut into chunks.

    Attributes
    ----------
    speaker : label or None
        The latest answer.
    """

    def __init__(
        self,
        gallery: VoiceGallery,
        rate: float,
        unknown_label: Any,
        false_accept_rate: float,
    ) -> None:
        self._gallery, self._rate = gallery, check_rate(rate, "the stream")
        self._unknown_label, self._false_accept_rate = unknown_label, false_accept_rate
        self._step = round(SETTINGS.step_seconds * self._rate)
        self._steps: deque[Array] = deque(maxlen=SETTINGS.window_steps)
        self._unused: Array | None = None
        self._n_steps = 0
        self._voice: deque[Any] = deque(
            maxlen=SETTINGS.earlier_windows * SETTINGS.window_steps
        )
        self._decisions = deque([_SILENCE], SETTINGS.confirmations)
        self._column = _SILENCE
        self.speaker = unknown_label

    def feed(self, samples: ArrayLike) -> Any:
        """Take in the next samples, and tell who is speaking.

        Parameters
        ----------
        samples : array-like of shape (n_samples,) or (n_samples, n_channels)
            Any number of them. Integers are scaled by their dtype.

        Returns
        -------
        label or None
            The model's `unknown_label` for a stranger and for silence. If that is
            None, every voice gets the nearest name.
        """
        self.changes(samples)
        return self.speaker

    def changes(self, samples: ArrayLike) -> list[Change]:
        """Take in the next samples as `feed` does, and return each change in them."""
        chunk = self._checked(samples)
        if not len(chunk):
            return []
        sound = chunk if self._unused is None else np.concatenate((self._unused, chunk))
        whole, changes = len(sound) - len(sound) % self._step, []
        self._unused = sound[whole:].copy()
        with single_threaded_blas:
            for start in range(0, whole, self._step):
                self._steps.append(sound[start : start + self._step].copy())
                self._n_steps += 1
                changes += self._answer(*self._decide())
        return changes

    def _checked(self, samples: ArrayLike) -> Array:
        chunk, earlier = np.asarray(samples), self._unused
        if chunk.dtype.kind not in "iuf" or chunk.ndim not in (1, 2):
            raise ValueError(
                f"Expected an array of samples, got {type(samples).__name__}. Read "
                "bytes of 16-bit sound with numpy.frombuffer(data, '<i2')."
            )
        if chunk.ndim == 2 and chunk.shape[1] > MAX_CHANNELS:
            raise ValueError(
                f"This chunk has the shape {chunk.shape}, and so more than "
                f"{MAX_CHANNELS} channels. Transpose it to (n_samples, n_channels)."
            )
        if not np.isfinite(chunk).all():
            raise ValueError("There are NaN or infinite samples in the chunk.")
        if earlier is not None and len(chunk):
            floats = earlier.dtype.kind == chunk.dtype.kind == "f"
            alike = floats or earlier.dtype == chunk.dtype
            if not alike or earlier.shape[1:] != chunk.shape[1:]:
                raise ValueError(
                    f"This chunk is {chunk.dtype} of shape {chunk.shape}, unlike the "
                    "earlier ones. Keep one dtype, and any channels on the last axis."
                )
        return chunk

    def _window(self) -> Any:
        """Return the statistics of the latest window, or None for a pause."""
        heard = passages((np.concatenate(self._steps), self._rate), name="the stream")
        passage = next(heard, None)
        if passage is None or passage.active.sum() < SETTINGS.fewest_frames:
            return None
        return self._gallery.encoder.describe(passage)

    def _decide(self) -> tuple[int, float]:
        """Return the column that the latest window speaks for, and its score."""
        if (window := self._window()) is None:
            self._voice.clear()
            return _SILENCE, NO_SPEECH
        scorer, rule = self._gallery.scorer, self._gallery.rule
        scores = latest = scorer.compare(window).scores
        # Every sixth window back, so that none overlaps another.
        earlier = list(self._voice)[-SETTINGS.window_steps :: -SETTINGS.window_steps]
        if earlier:
            scores = scorer.compare(reduce(add, earlier, window)).scores
        best = self._column if self._column >= 0 else scores.argmax()
        trails = latest.max() - latest[best] > SETTINGS.change_lag
        if trails or latest[best] < SETTINGS.change_share * scores[best]:
            scores = latest
            self._voice.clear()
        self._voice.append(window)
        column = int(scores.argmax())
        if self._unknown_label is not None:
            rate = self._false_accept_rate
            rate = max(rate, SETTINGS.holding_rate) if column == self._column else rate
            column = int(rule.columns(scores[None], rate)[0])
        return column, float(scores.max())

    def _answer(self, column: int, score: float) -> list[Change]:
        """Note a decision, and return the change that it confirms."""
        self._decisions.append(column)
        if column == self._column or set(self._decisions) != {column}:
            return []
        self._column, named = column, column not in (NOBODY, _SILENCE)
        self.speaker = (
            self._gallery.labels.tolist()[column] if named else self._unknown_label
        )
        return [Change(self._n_steps * self._step / self._rate, self.speaker, score)]
