"""Which frames of a recording are speech, and not silence, music or a noise."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from .._typing import Array
from ._activity import detect_activity
from ._frames import quantile
from ._network import STEP_FRAMES, log_odds


@dataclass(frozen=True)
class DetectorSettings:
    """How the network's log odds become a decision. Lengths are frames of 10 ms."""

    #: Odds that other sounds hardly reach. They vouch for all speech nearby.
    sure_odds: float = 6.0
    #: The reach of "nearby": a few words either way.
    nearby_frames: int = 200
    #: Elsewhere, the sum of the positive odds within twice that reach, times the mean
    #: odds of the sounds there, has to be this much. A clear syllable gives 400.
    least_evidence: float = 60.0
    #: A clip of at most this length was cut round one sound, most likely a word.
    word_frames: int = 120
    #: The mean odds under which such a clip is refused: 1 to 12. A sound of that length
    #: amid silence is as often a sneeze or a bark, and needs 12 to 1.
    word_odds: float = -2.5
    #: Shorter than any syllable.
    fewest_frames: int = 8
    #: Breaths and faint consonants this near to speech still tell of the voice.
    margin_frames: int = 20
    #: Decibels under the level of the speech at which silence begins. The shipped
    #: background was trained with this.
    silence_db: float = 40.0
    #: Nine in ten frames of speech are under its peak. Another sound that has this
    #: many times that energy is a clap or a door, even inside a word.
    burst_ratio: float = 2.0
    #: Speech under this share of the peak (-30 dB) is talk in the background, unless it
    #: has so many times the energy of the noise floor (20 dB).
    faint_ratio: float = 1e-3
    clear_ratio: float = 100.0


SETTINGS = DetectorSettings()


class Detection(NamedTuple):
    """The masks `active` and `speech` of a :class:`Passage`."""

    active: Array
    speech: Array


def _frame_odds(power: Array) -> Array:
    """Return the odds of speech and of a louder sound, of shape (2, n_frames)."""
    return log_odds(power).T.repeat(STEP_FRAMES, axis=1)[:, : len(power)]


def _prominence(energy: Array) -> Array:
    """Return the amplitude by which each frame stands out from a steady background."""
    floor = minimum_filter1d(uniform_filter1d(energy, 9), 101)
    return np.asarray(np.sqrt(np.maximum(energy - 2 * floor, 0)))


def _widened(mask: Array, n_frames: int) -> Array:
    return np.asarray(maximum_filter1d(mask, 2 * n_frames + 1))


def _speech(odds: Array, energy: Array) -> Array:
    """Mark the frames with odds of speech that their surroundings bear out.

    One cry among several can sound like a vowel; the others give it away.
    """
    likely = odds > 0
    credible = _widened(odds >= SETTINGS.sure_odds, SETTINGS.nearby_frames)
    if (likely & ~credible).any():
        weights, size = _prominence(energy), 4 * SETTINGS.nearby_frames + 1
        positive, weighted, total = uniform_filter1d(
            [odds * likely, odds * weights, weights],
            size,
            output=float,
            mode="constant",
        )
        credible |= size * positive * weighted > SETTINGS.least_evidence * total
    return np.asarray(likely & credible)


def _without_steady_sound(power: Array) -> Array:
    """Subtract a hum or a hiss from spectra."""
    steady = quantile(power[:: max(len(power) // 100, 1)], 0.5)
    return np.asarray(np.maximum(power - 2 * steady, power / 20))


def detect_sound(energy: Array) -> Detection | None:
    """Take all sound for speech, and return None if there is none."""
    active = detect_activity(energy, silence_db=SETTINGS.silence_db)
    return Detection(active, active) if active.any() else None


def _mean_odds(odds: Array, energy: Array) -> float:
    weights = np.sqrt(energy)
    return float(odds @ weights / weights.sum())


def _lone_word(power: Array, energy: Array) -> Detection | None:
    """Hear a recording's one short sound again, without the silence round it."""
    if (sound := detect_sound(energy)) is None:
        return None
    first, last = np.flatnonzero(sound.active)[[0, -1]]
    if not SETTINGS.fewest_frames <= last + 1 - first <= SETTINGS.word_frames:
        return None
    odds, _ = _frame_odds(power[first : last + 1])
    is_word = _mean_odds(odds, energy[first : last + 1]) > -SETTINGS.word_odds
    return sound if is_word else None


def detect_speech(power: Array, energy: Array) -> Detection | None:
    """Find the speech in spectra (n_frames, 257), or return None if there is none."""
    if np.count_nonzero(energy) < SETTINGS.fewest_frames:
        return None
    odds, drowned = _frame_odds(power)
    if len(energy) <= SETTINGS.word_frames and odds.max() < SETTINGS.sure_odds:
        is_word = _mean_odds(odds, energy) > SETTINGS.word_odds
        return detect_sound(energy) if is_word else None
    speech = _speech(odds, energy)
    if not speech.any():
        odds, drowned = _frame_odds(_without_steady_sound(power))
        speech = _speech(odds, energy)
        if not speech.any():
            return _lone_word(power, energy)

    other = ~_widened(speech, SETTINGS.margin_frames)
    if (suspect := drowned > 0).any():
        loud = energy > SETTINGS.burst_ratio * quantile(energy[speech], 0.9)
        other |= suspect & ~speech
        other |= loud & _widened(suspect & loud, STEP_FRAMES)
    if other.all():
        return None
    # Other sounds must set neither the level nor, as silence would, the noise floor.
    floor = quantile(energy[~other], 0.05)
    muted = np.where(other, np.minimum(energy, floor), energy)
    active = detect_activity(muted, silence_db=SETTINGS.silence_db) & ~other
    faint = min(
        SETTINGS.faint_ratio * quantile(energy[speech], 0.9),
        SETTINGS.clear_ratio * floor,
    )
    audible = active & (uniform_filter1d(muted, 2 * SETTINGS.margin_frames) > faint)
    speech &= _widened(audible, SETTINGS.margin_frames)
    return Detection(active, speech) if (active & speech).any() else None
