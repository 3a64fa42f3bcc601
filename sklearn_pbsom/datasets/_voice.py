"""A source-and-filter synthesizer that babbles in a given voice."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .._runtime import kernel

RATE = 16000
# The articulators move every 5 ms.
_TICK = 80
_TICKS_PER_SECOND = RATE // _TICK

# The first three formants in Hz, for a 17.5 cm vocal tract: eight vowels and a nasal.
_SOUNDS = np.array(
    [
        [290, 2250, 2950],
        [400, 1950, 2550],
        [540, 1800, 2480],
        [670, 1650, 2420],
        [720, 1120, 2450],
        [540, 880, 2420],
        [320, 950, 2260],
        [490, 1400, 2400],
        [260, 1250, 2350],
    ]
)
_NASAL = len(_SOUNDS) - 1
_UPPER_FORMANTS = np.array([3450, 4450, 5450, 6400, 7300])
_BANDWIDTHS = np.array([80, 100, 150, 220, 300, 400, 550, 900])
# Center in Hz and loudness of three hisses, like "s", "sh" and "f".
_HISSES = np.array([[5800, 0.22], [3100, 0.25], [4400, 0.06]])

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Voice:
    """What sets one speaker apart. Frequencies are in Hz."""

    pitch: float
    formants: Array  # (n_sounds, n_formants)
    bandwidths: Array  # (n_formants,)
    hisses: Array  # (n_hisses,)
    softness: float  # cutoff of the glottal pulse
    breathiness: float
    tempo: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        """Invent a speaker. Short vocal tracts go with high voices."""
        size = rng.uniform()
        upper = np.tile(_UPPER_FORMANTS, (len(_SOUNDS), 1))
        formants = np.hstack((_SOUNDS, upper)) * (0.95 + 0.2 * size)
        formants *= rng.lognormal(0, 0.025, len(_BANDWIDTHS))
        formants *= rng.lognormal(0, 0.025, formants.shape)
        return cls(
            pitch=100 * 2.1**size * rng.lognormal(0, 0.08),
            formants=formants,
            bandwidths=_BANDWIDTHS * rng.lognormal(0, 0.2, len(_BANDWIDTHS)),
            hisses=_HISSES[:, 0] * rng.lognormal(0.1 * size, 0.06, len(_HISSES)),
            softness=2500 * rng.lognormal(0, 0.4),
            breathiness=0.06 * rng.lognormal(0, 0.4),
            tempo=rng.lognormal(0, 0.1),
        )

    def on_another_day(self, rng: np.random.Generator) -> Self:
        """Return the same speaker in a slightly different mood and health."""
        return replace(
            self,
            pitch=self.pitch * rng.lognormal(0, 0.06),
            formants=self.formants * rng.lognormal(0, 0.015, len(_BANDWIDTHS)),
            softness=self.softness * rng.lognormal(0, 0.2),
            tempo=self.tempo * rng.lognormal(0, 0.06),
        )


def _plan(voice: Voice, seconds: float, rng: np.random.Generator) -> Array:
    """Return a row for each sound: seconds, sound, voicing, hiss, its kind, pitch."""
    rows: list[tuple[float, int, float, float, int, float]] = []
    elapsed = 0.0
    while elapsed < seconds:
        phrase = len(rows)
        n_syllables = int(rng.integers(4, 11))
        for i, draws in enumerate(rng.random((n_syllables, 7)).tolist()):
            onset, place, quality, length, stress, tune, coda = draws
            vowel, hiss = int(quality * _NASAL), int(place * len(_HISSES))
            # The pitch falls through a phrase, and rises on stressed syllables.
            pitch = 1.08 - 0.25 * i / n_syllables + 0.2 * stress * tune
            if onset < 0.3:  # fricative
                rows.append((0.09, vowel, 0, 1, hiss, pitch))
            elif onset < 0.6:  # stop: a closure, then a burst
                rows.append((0.05, _NASAL, 0.01, 0, hiss, pitch))
                rows.append((0.025, vowel, 0, 0.8, hiss, pitch))
            elif onset < 0.8:
                rows.append((0.06, _NASAL, 0.3, 0, hiss, pitch))
            rows.append((0.07 + 0.12 * length, vowel, 0.45 + stress, 0, hiss, pitch))
            if coda < 0.3:  # a glide into another vowel, or into the nasal
                glide = int(coda / 0.3 * len(_SOUNDS))
                rows.append((0.07, glide, 0.4, 0, hiss, 0.95 * pitch))
        rows.append((rng.uniform(0.15, 0.4), vowel, 0, 0, hiss, pitch))
        elapsed += sum(row[0] for row in rows[phrase:]) / voice.tempo
    return np.array(rows)


def _glide(targets: Array, ticks: int) -> Array:
    """Smooth steps along the first axis into ramps that last `ticks`."""
    padded = np.concatenate((np.repeat(targets[:1], ticks, axis=0), targets))
    totals = np.cumsum(padded, axis=0)
    return (totals[ticks:] - totals[:-ticks]) / ticks


def _resonators(frequencies: Array, bandwidths: Array) -> Array:
    """Return the two feedback coefficients of each, along a new last axis."""
    radius = np.exp(-np.pi * bandwidths / RATE)
    angle = 2 * np.pi * np.minimum(frequencies / RATE, 0.47)
    return np.stack(np.broadcast_arrays(2 * radius * np.cos(angle), -(radius**2)), -1)


@kernel()
def _render(
    cycles: Array,
    noise: Array,
    tract: Array,
    mouth: Array,
    softness: float,
    breathiness: float,
    voiced: Array,
    hissed: Array,
) -> None:
    """Send glottal pulses through the formants, and noise through one resonance."""
    last, before = np.zeros(tract.shape[1]), np.zeros(tract.shape[1])
    phase = pulse = hiss = hiss_before = 0.0
    for n in range(len(voiced)):
        tick = n // _TICK
        phase += cycles[tick]
        phase -= phase >= 1
        # The slope of an air flow x**2 * (1 - x) during the open part of a cycle.
        x = phase / 0.6
        slope = x * (2 - 3 * x + breathiness * noise[n]) if x < 1 else 0.0
        pulse += softness * (slope - pulse)
        value = pulse
        for k in range(len(last)):
            a, b = tract[tick, k, 0], tract[tick, k, 1]
            value = (1 - a - b) * value + (a * last[k] + b * before[k])
            before[k], last[k] = last[k], value
        voiced[n] = value
        value = noise[n] + mouth[tick, 0] * hiss + mouth[tick, 1] * hiss_before
        hissed[n] = value - hiss_before
        hiss_before, hiss = hiss, value


def babble(voice: Voice, n_samples: int, rng: np.random.Generator) -> Array:
    """Speak phrases of random syllables, with vowels of about unit power."""
    n_ticks = max(-(-n_samples // _TICK), 2)
    plan = _plan(voice, n_ticks / _TICKS_PER_SECOND, rng)
    seconds, sounds, voicing, hissing, kinds, pitch = plan.T
    ends = np.cumsum(seconds) / voice.tempo * _TICKS_PER_SECOND
    row = np.searchsorted(ends, np.arange(n_ticks))
    sounds, kinds = sounds.astype(int), kinds.astype(int)

    # No two utterances of a vowel are quite alike.
    formants = voice.formants[sounds]
    formants = formants * rng.lognormal(0, 0.035, formants.shape)
    pitch = voice.pitch * _glide(pitch[row], 24) * rng.lognormal(0, 0.012, n_ticks)
    voiced, hissed = np.empty((2, n_ticks * _TICK))
    _render(
        pitch / RATE,
        rng.standard_normal(len(voiced)),
        _resonators(_glide(formants[row], 10), voice.bandwidths),
        _resonators(voice.hisses[kinds[row]], np.array(1500.0)),
        1 - np.exp(-2 * np.pi * voice.softness / RATE),
        voice.breathiness,
        voiced,
        hissed,
    )

    # Give each tick the loudness that was planned, whatever the formants' gain.
    power = _glide(np.mean(voiced.reshape(n_ticks, _TICK) ** 2, axis=1)[::-1], 6)[::-1]
    voicing = _glide(voicing[row], 5) / np.sqrt(power + 0.01 * power.mean())
    hissing = _glide((hissing * _HISSES[kinds, 1])[row], 3) / hissed.std()
    ticks, at = np.arange(n_ticks), np.arange(len(voiced)) / _TICK
    speech = voiced * np.interp(at, ticks, voicing) + hissed * np.interp(
        at, ticks, hissing
    )
    return np.asarray(speech[:n_samples])
