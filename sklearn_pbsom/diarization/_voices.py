"""Follow voices through a recording, and decide whose they are."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

from .._typing import Array
from ..encoders._background import Speech
from ..encoders._classical import ClassicalEncoder, ClassicalScorer, Template

STRANGER = -1

# Two samples of one voice reach half their final score at this many frames each.
_HALF_FRAMES = 400
# Closeness is that final score: about 10 for one voice within a session, and seldom 4
# for two voices. The bar is a share of a voice's closeness to its enrollment, within
# limits. Without the upper one, the very stretch that was enrolled would set it.
_BAR_SHARE, _LOWEST_BAR, _HIGHEST_BAR = 0.55, 4.0, 5.5
# Voices of this many frames that lean to different speakers face a bar so much higher.
_LEANING_FRAMES, _DISAGREEMENT = 300, 3.0
# Added to the score of a speaker who has been recognized elsewhere in the recording.
_PRESENCE_BONUS = 1.0


@dataclass(frozen=True, eq=False)
class _Voice:
    """Speech that is taken for one person's, and how it fares with the enrolled."""

    speech: Speech
    scores: Array
    lift: float  # The part of any score that proves nothing, such as a shared room's.
    speaker: int  # Who `predict` would say that it is.

    def closeness(self, score: float, other: Speech | Template) -> float:
        """Extrapolate its score with `other` to unlimited speech on both sides."""
        sides = self.speech.n_frames, other.n_frames
        return (score - self.lift) * prod(1 + _HALF_FRAMES / n for n in sides) ** 0.5


class Voices:
    """The voices of one recording, which grow as clusters of speech are added.

    Parameters
    ----------
    gallery : ClassicalScorer
        The speakers to look for.
    standing, decide : callable
        Those of a classifier of these speakers, which answers with a column or
        `STRANGER`.
    threshold : float
        Its `threshold_`.
    """

    def __init__(
        self,
        gallery: ClassicalScorer,
        standing: Callable[[Array], Array],
        decide: Callable[[Array], Array],
        threshold: float,
    ) -> None:
        self.gallery, self._standing, self._decide = gallery, standing, decide
        # A model that is stricter than usual about strangers is as strict about links.
        usual = gallery.background.calibration.threshold(0.05, len(gallery.templates))
        self._caution = max(threshold - usual, 0.0)
        self._voices: list[_Voice] = []
        self._prints: list[Template] = []

    def _judged(self, speech: Speech) -> _Voice:
        scores = self.gallery.compare(speech).scores
        lift = scores.max() - self._standing(scores[None]).max()
        speaker = int(self._decide(scores[None])[0])
        return _Voice(speech, scores, lift + self._caution, speaker)

    def _fit(self, voice: _Voice, speaker: int) -> float:
        """Return the closeness of a voice to an enrolled speaker."""
        enrolled = self.gallery.templates[speaker]
        return voice.closeness(voice.scores[speaker], enrolled)

    def _bar(self, voice: _Voice) -> float:
        """Return how close other speech has to be to count as this voice."""
        if voice.speaker == STRANGER:
            return _LOWEST_BAR
        bar = _BAR_SHARE * self._fit(voice, voice.speaker)
        return min(max(bar, _LOWEST_BAR), _HIGHEST_BAR)

    def _heard_before(self, new: _Voice) -> int | None:
        """Return the number of the voice that `new` continues, if there is one."""
        if not self._voices:
            return None
        heard = ClassicalScorer(self._prints, self.gallery.background)
        scores = heard.voice_scores(new.speech)
        for number in np.argsort(-scores):
            old = self._voices[number]
            rivals = len({old.speaker, new.speaker} - {STRANGER}) == 2
            bar = max(self._bar(old), self._bar(new))
            enough = min(old.speech.n_frames, new.speech.n_frames) >= _LEANING_FRAMES
            if enough and old.scores.argmax() != new.scores.argmax():
                bar *= _DISAGREEMENT
            if not rivals and new.closeness(scores[number], old.speech) >= bar:
                return int(number)
        return None

    def add(self, speech: Speech) -> tuple[int, Array]:
        """Take in a cluster. Return the number of its voice, and its own scores."""
        new = self._judged(speech)
        number = self._heard_before(new)
        if number is None:
            number, voice = len(self._voices), new
        else:
            voice = self._judged(self._voices[number].speech + speech)
        voiceprint = ClassicalEncoder(self.gallery.background).template(voice.speech)
        self._voices[number : number + 1] = [voice]
        self._prints[number : number + 1] = [voiceprint]
        return number, new.scores

    def speakers(self, *, closed_set: bool) -> list[int]:
        """Return each voice's column in the gallery, or `STRANGER`.

        The voice that matches a speaker best shows how well that speaker matches in
        this recording, and so sets the bar for other voices that claim the name.
        """
        bars = np.full(len(self.gallery.templates), np.inf)
        for voice in sorted(self._voices, key=lambda voice: voice.scores.max()):
            if voice.speaker != STRANGER:
                own = self._fit(voice, voice.speaker)
                bars[voice.speaker] = min(self._bar(voice), own)
        speakers = []
        for voice in self._voices:
            best = int(np.argmax(voice.scores + _PRESENCE_BONUS * np.isfinite(bars)))
            named = closed_set or self._fit(voice, best) >= bars[best]
            speakers.append(best if named else STRANGER)
        return speakers
