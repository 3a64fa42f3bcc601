"""Follow voices through a recording, and decide whose they are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._background import Speech
from ._gallery import Gallery, Voiceprint
from ._space import Array

STRANGER = -1

# Two samples of one voice reach half their final score at this many frames each.
_HALF_FRAMES = 400
# Closeness is that final score. One voice reaches about 10 within a session, and two
# voices seldom 5, or this share of what one of them reaches with their enrollment.
_MIN_CLOSENESS, _MIN_SHARE = 5.0, 0.55
# Added to the score of a speaker who has been recognized elsewhere in the recording.
_PRESENCE_BONUS = 1.0
_BENEFIT = 0.0


def _closeness(scores: Any, n_frames: Any, n_other_frames: Any) -> Any:
    """Extrapolate scores to those of unlimited speech on both sides."""
    growth = (1 + _HALF_FRAMES / n_frames) * (1 + _HALF_FRAMES / n_other_frames)
    return scores * np.sqrt(growth)


@dataclass(frozen=True, eq=False)
class _Voice:
    """Speech that is taken for one person's, and how it fares with the enrolled."""

    speech: Speech
    scores: Array
    closeness: Array
    speaker: int  # Who `predict` would say that it is.

    @property
    def bar(self) -> float:
        """How close other speech has to be to count as the same voice."""
        known = self.speaker != STRANGER
        return max(_MIN_CLOSENESS, known * _MIN_SHARE * self.closeness[self.speaker])


class Voices:
    """The voices of one recording, which grow as clusters of speech are added.

    Parameters
    ----------
    gallery : Gallery
        The speakers to look for.
    decide : callable
        Turns each row of their scores into the column of a speaker, or `STRANGER`.
    """

    def __init__(self, gallery: Gallery, decide: Callable[[Array], Array]) -> None:
        self.gallery, self._decide = gallery, decide
        self._enrolled = np.array([v.speech.n_frames for v in gallery.voiceprints])
        self._voices: list[_Voice] = []
        self._prints: list[Voiceprint] = []

    def _judged(self, speech: Speech) -> _Voice:
        scores = self.gallery.scores(speech)
        closeness = _closeness(scores, speech.n_frames, self._enrolled)
        speaker = int(self._decide(scores[None])[0])
        return _Voice(speech, scores, closeness, speaker)

    def _heard_before(self, new: _Voice) -> int | None:
        """Return the number of the voice that `new` continues, if there is one."""
        if not self._voices:
            return None
        scores = Gallery(self._prints, self.gallery.background).voice_scores(new.speech)
        for number in np.argsort(-scores):
            old = self._voices[number]
            rivals = len({old.speaker, new.speaker} - {STRANGER}) == 2
            close = _closeness(scores[number], old.speech.n_frames, new.speech.n_frames)
            if close >= max(old.bar, new.bar) and not rivals:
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
        voiceprint = Voiceprint.of(voice.speech, self.gallery.background)
        self._voices[number : number + 1] = [voice]
        self._prints[number : number + 1] = [voiceprint]
        return number, new.scores

    def speakers(self, *, closed_set: bool) -> list[int]:
        """Return each voice's column in the gallery, or `STRANGER`.

        The voice that matches a speaker best shows how well that speaker matches in
        this recording, and so sets the bar for other voices that claim the name.
        """
        bars = np.full(len(self._enrolled), np.inf)
        for voice in sorted(self._voices, key=lambda voice: voice.scores.max()):
            if voice.speaker != STRANGER:
                bars[voice.speaker] = min(voice.bar, voice.closeness[voice.speaker])
        speakers = []
        for voice in self._voices:
            best = int(np.argmax(voice.scores + _PRESENCE_BONUS * np.isfinite(bars)))
            named = (
                closed_set
                or _closeness(
                    voice.scores[best] + _BENEFIT,
                    voice.speech.n_frames,
                    self._enrolled[best],
                )
                >= bars[best]
            )
            speakers.append(best if named else STRANGER)
        return speakers
