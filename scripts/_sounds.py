"""Synthetic sounds that are not speech: music, signals, calls, knocks and noise.

Each function takes a number of samples at 16 kHz and a generator.
"""

import numpy as np
from numpy.random import Generator
from scipy import fft

from sklearn_pbsom._typing import Array

RATE = 16000
_SCALE = np.array([0, 2, 4, 5, 7, 9, 11])


def log_uniform(low: float, high: float, rng: Generator) -> float:
    """Draw a number whose logarithm is uniform."""
    return float(low * (high / low) ** rng.random())


def wander(n: int, hertz: float, rng: Generator) -> Array:
    """Return a curve of unit spread that takes `hertz` turns a second."""
    knots = rng.standard_normal(int(n / RATE * hertz) + 2)
    at = np.arange(n) * (hertz / RATE)
    return np.interp(at, np.arange(len(knots)), knots).astype(np.float32)


def colored(samples: Array, decibels: float, rng: Generator) -> Array:
    """Filter by a random response with a random slope."""
    size = fft.next_fast_len(len(samples), real=True)
    octaves = np.log2(fft.rfftfreq(size, 1 / RATE) + 100)
    knots = np.linspace(octaves[0], octaves[-1], rng.integers(3, 30))
    gains = rng.normal(0, decibels, len(knots)) + rng.uniform(-1, 0.3) * decibels * (
        knots - knots[0]
    )
    response = (10 ** (np.interp(octaves, knots, gains) / 20)).astype(np.float32)
    spectrum = fft.rfft(samples.astype(np.float32), size) * response
    return unit(fft.irfft(spectrum, size)[: len(samples)])


def unit(samples: Array) -> Array:
    """Scale to a power of 1."""
    return np.asarray(samples / (samples.std() + 1e-12), np.float32)


def _timbre(rng: Generator) -> Array:
    """Draw the amplitudes of 40 harmonics."""
    amplitudes = rng.lognormal(0, 0.7, 40) / np.arange(1, 41) ** rng.uniform(0, 2.5)
    amplitudes[1::2] *= rng.choice([1, 1, 1, 0.05])
    amplitudes[rng.choice([1, 3, 8, 40, 40, 40]) :] = 0
    return amplitudes


def _oscillate(hertz: Array, timbre: Array) -> Array:
    """Play the harmonics that fit below half the rate, along a pitch curve."""
    kept = timbre[: max(int(RATE / 2 / hertz.max()), 1)]
    table = fft.irfft(np.r_[0, kept] * np.exp(1j * np.arange(len(kept) + 1) ** 2), 4096)
    phases = np.cumsum(hertz * (len(table) / RATE), dtype=np.float64)
    return unit(table)[phases.astype(np.int64) % len(table)]


def _add(track: Array, sound: Array, start: float) -> None:
    place = track[int(start) :][: len(sound)]
    place += sound[: len(place)]


def _instrument(
    n: int, beat: float, key: float, rng: Generator, top: int = 34
) -> Array:
    """Play a melody or chords, plucked, struck, bowed or blown."""
    track, timbre = np.zeros(n, np.float32), _timbre(rng)
    degree, chords = int(rng.integers(0, top - 5)), rng.random() < 0.3
    decay = rng.choice([log_uniform(0.05, 1, rng), 20])
    attack, ring = log_uniform(0.003, 0.08, rng), rng.choice([0.7, 1, 1, 1.1, 2.5])
    vibrato, scoop = rng.choice([0, 0, 0.006, 0.02]), rng.choice([0, 0, 0.03, 0.08])
    start, rests, mellow = 0.0, rng.uniform(0, 0.35), rng.random() < 0.6
    while start < n:
        length = beat * rng.choice([0.5, 0.5, 1, 1, 2, 4]) * RATE
        degree = int(np.clip(degree + rng.integers(-3, 4), 0, top))
        t = np.arange(min(length * ring, n - start + 2), dtype=np.float32) / RATE
        swell = np.minimum(np.minimum(t / attack, (t[-1] - t) / 0.03), 1)
        swell *= np.exp(-t / decay) * rng.lognormal(0, 0.3)
        bend = 1 + vibrato * np.sin(35 * t) - scoop * rng.random() * np.exp(-t / 0.04)
        for step in (0, 2, 4)[: (rng.random() > rests) * (3 if chords else 1)]:
            octave, note = divmod(degree + step, 7)
            hertz = key * 2 ** (octave + _SCALE[note] / 12) * bend
            tone = _oscillate(hertz, timbre)
            if mellow:  # A loud note is brighter than a soft one.
                tone = tone * swell + _oscillate(hertz, timbre[:2]) * (1.2 - swell)
            _add(track, tone * swell, start)
        start += length
    return colored(track, 4, rng)


def _strike(rng: Generator) -> Array:
    """Draw one knock, clap, click, drum or bell."""
    decay = log_uniform(0.003, 0.25, rng)
    t = np.arange(int(6 * decay * RATE) + 200, dtype=np.float32) / RATE
    sound = colored(rng.standard_normal(len(t), np.float32), 7, rng)
    if rng.random() < 0.5:
        sound *= rng.uniform(0, 0.5)
        base, drop = log_uniform(50, 2500, rng), rng.choice([0, 0, 0.03])
        for ratio in [1, *rng.uniform(1, 3, rng.integers(0, 6))]:
            phase = base * ratio * (t + drop * (1 - np.exp(-t / 0.03)))
            sound += rng.random() * np.sin(2 * np.pi * phase)
    return unit(sound * np.exp(-t / decay))


def music(n: int, rng: Generator) -> Array:
    """Play one to four instruments, with or without drums."""
    beat, key = rng.uniform(0.18, 0.6), 55 * 2 ** rng.random()
    track = np.zeros(n, np.float32)
    for _ in range(rng.choice([1, 1, 2, 3, 4])):
        track += _instrument(n, beat, key, rng) * rng.lognormal(0, 0.5)
    if rng.random() < 0.4:  # A bass line.
        track += _instrument(n, beat, key / 1.5, rng, 12) * rng.lognormal(0.3, 0.5)
    for _ in range(rng.choice([0, 0, 2, 3])):
        drum, bar = _strike(rng) * rng.lognormal(0, 0.6), rng.random(8) < 0.4
        for i, start in enumerate(np.arange(0, n, beat * RATE / 2)):
            _add(track, drum * bar[i % 8], start)
    return track


def knocks(n: int, rng: Generator) -> Array:
    """Strike a few things, regularly or not: steps, doors, keys, applause."""
    track, kinds = np.zeros(n, np.float32), [_strike(rng) for _ in range(4)]
    gap, jitter = log_uniform(0.04, 3, rng) * RATE, rng.choice([0.02, 0.3, 1])
    start, n_kinds = rng.uniform(0, min(gap, n / 2)), rng.integers(1, 5)
    while start < n:
        _add(track, kinds[rng.integers(n_kinds)] * rng.lognormal(0, jitter), start)
        start += gap * rng.lognormal(0, jitter)
    return track


def noise(n: int, rng: Generator) -> Array:
    """Make hiss or rumble that is steady, swells or rustles."""
    track = np.zeros(n, np.float32)
    depth, hertz = rng.choice([0, 0.3, 1, 2]), log_uniform(0.3, 25, rng)
    for _ in range(rng.integers(1, 4)):
        hiss = colored(rng.standard_normal(n, np.float32), 6, rng)
        track += hiss * np.exp(depth * wander(n, hertz, rng))
    return track


def engine(n: int, rng: Generator) -> Array:
    """Make a hum, a motor or a siren."""
    drift = rng.choice([0, 0.02, 0.1, 0.3]) * wander(n, log_uniform(0.3, 3, rng), rng)
    track = _oscillate(log_uniform(25, 1000, rng) * np.exp(drift), _timbre(rng))
    return colored(track, 6, rng) + log_uniform(0.01, 1, rng) * unit(noise(n, rng))


def buzz(n: int, rng: Generator) -> Array:
    """Make the buzz of the mains, or a fan's whine."""
    pulses = np.diff(np.arange(n + 1) * rng.choice([50, 60, 100, 120]) // RATE)
    whine = np.sin(np.arange(n) * log_uniform(0.02, 1, rng))
    return colored(unit(pulses) + rng.choice([0, 0.5]) * whine, 6, rng)


def sampler(sound: Array, n: int, rng: Generator) -> Array:
    """Play the loud moments of a recording in a rhythm, at several pitches."""
    track, beat = np.zeros(n, np.float32), rng.uniform(0.12, 0.5) * RATE
    chances = np.square(sound, dtype=np.float64) + 1e-20
    onsets = rng.choice(len(sound), 3, p=chances / chances.sum())
    for start in np.arange(0, n, beat)[rng.random(int(np.ceil(n / beat))) < 0.7]:
        t = np.arange(beat * rng.choice([1, 2, 3]))
        at = rng.choice(onsets) - 400 + t * 2 ** (rng.integers(-12, 6) / 12)
        note = np.interp(at, np.arange(len(sound)), sound, 0, 0)
        _add(track, note * np.minimum(t / 100, 1 - t / len(t)), start)
    return track


def signals(n: int, rng: Generator) -> Array:
    """Make beeps, ringing or dialling."""
    t = np.arange(n) / RATE
    period, share = log_uniform(0.1, 5, rng), rng.uniform(0.2, 1.1)
    track, varied = np.zeros(n), rng.random() < 0.3
    base = log_uniform(150, 2500, rng)
    for ratio in [1, *(1 + rng.random(rng.integers(0, 3)) ** 2)]:
        steps = rng.uniform(0.7, 1, int(t[-1] / period) + 1) ** varied
        track += np.sin(2 * np.pi * base * ratio * steps[(t / period).astype(int)] * t)
    return track * (t % period < share * period)


def calls(n: int, rng: Generator) -> Array:
    """Make barks, cries, crows, chirps, coughs or squeaks."""
    track, timbre = np.zeros(n, np.float32), _timbre(rng)
    pitch, seconds = log_uniform(380, 3000, rng) ** 0.5, log_uniform(0.1, 1.6, rng)
    pitch *= min(pitch, log_uniform(380, 900, rng) ** 0.5)
    rough, gap = rng.choice([0.02, 0.2, 0.6, 5]), log_uniform(0.1, 2, rng)
    start = rng.uniform(0, n / 3)
    while start < n:
        size = int(seconds * rng.lognormal(0, 0.3) * RATE)
        along = np.linspace(0, 1, size, dtype=np.float32)
        arch = np.sqrt(np.abs(np.sin(np.pi * along ** rng.uniform(0.3, 1))))
        tune = rng.uniform(0, 0.5) * (arch - 0.8) + 0.04 * wander(size, 8, rng)
        tune += 0.05 * min(rough, 1) * wander(size, 300, rng)
        tone = _oscillate(pitch * np.exp(tune), timbre)
        _add(track, (tone + rough * rng.standard_normal(size)) * arch**2, start)
        start += size + gap * rng.lognormal(0, 0.5) * RATE
    return colored(track, 8, rng)


MAKERS = (
    music,
    music,
    music,
    music,
    knocks,
    knocks,
    noise,
    noise,
    engine,
    signals,
    calls,
    calls,
)
