"""Labelled scenes for the speech detector: voices and other sounds, in rooms."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from _sounds import MAKERS, RATE, buzz, colored, log_uniform, sampler, unit, wander
from numpy.random import Generator
from scipy.ndimage import binary_closing, uniform_filter1d

from sklearn_pbsom._typing import Array
from sklearn_pbsom.audio import Waveform, read_audio
from sklearn_pbsom.datasets import make_speakers
from sklearn_pbsom.features import detect_activity, power_spectra
from sklearn_pbsom.features._channels import change_speed, through_random_channel
from sklearn_pbsom.features._cues import cues
from sklearn_pbsom.features._frames import FRAMING, runs

HOP = FRAMING.n_step
_SOURCE = 6 * RATE
_STYLES = "fluent", "fluent", "phrases", "phrases", "phrases", "word"
_LENGTHS = {"fluent": (300, 600), "phrases": (20, 400), "word": (16, 70)}
# Each voice is also stretched to a percentage from each of these ranges.
_SPEEDS = 60, 72, 82, 92, 104, 120


def _read(audio: Path) -> Array:
    return unit(read_audio(audio, sample_rate=RATE)[0])


def _energy(samples: Array) -> Array:
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    return np.asarray(uniform_filter1d(np.einsum("ij,ij->i", frames, frames) / HOP, 3))


def _crop(samples: Array, n: int, rng: Generator) -> Array:
    return samples[rng.integers(max(len(samples) - n, 0) + 1) :][:n]


class Stage:
    """Pools of voices and sounds, from which scenes are drawn."""

    def __init__(
        self, speech: Sequence[Path], sounds: Sequence[Path], size: int, rng: Generator
    ) -> None:
        self.rng = rng
        made = make_speakers(
            len(speech) // 4,
            n_recordings=1,
            n_clips=1,
            duration=6,
            random_state=int(rng.integers(10**6, 10**9)),
        )
        self.voices = [self._marked(_read(clip)) for clip in made.data]
        for samples in map(_read, speech):
            for percent in 100, *rng.integers(_SPEEDS[:-1], _SPEEDS[1:]):
                self.voices.append(self._marked(change_speed(samples, int(percent))))
        self.sounds = [unit(MAKERS[i % len(MAKERS)](_SOURCE, rng)) for i in range(size)]
        recorded = [_read(path) for path in sounds]
        shares = np.array([len(samples) ** 0.5 for samples in recorded])
        for i in rng.choice(len(shares), 2 * size // 3, p=shares / shares.sum()):
            percent = 5 * round(log_uniform(13, 30, rng))
            sound = change_speed(_crop(recorded[i], _SOURCE, rng), percent)
            sound = sound[:: rng.choice([1, 1, 1, -1])]
            if rng.random() < 0.25:
                sound = sampler(sound, _SOURCE, rng)
            self.sounds.append(colored(sound, rng.choice([0, 5]), rng))
        self.floors = [
            colored(rng.standard_normal(2 * _SOURCE, np.float32), 5, rng)
            for _ in range(size // 10)
        ]
        for floor in self.floors[::4]:
            floor[:] = unit(floor + 2 * buzz(len(floor), rng))

    @staticmethod
    def _marked(samples: Array) -> tuple[Array, Array]:
        """Return speech at a level of 1, and which of its frames are heard."""
        energy = _energy(samples)
        heard = detect_activity(np.maximum(energy, 0), silence_db=25)
        return samples / np.sqrt(energy[heard].mean()), heard

    def _pick(self, pool: list) -> Array:
        return pool[self.rng.integers(len(pool))]

    def _talk(self, n_frames: int) -> tuple[Array, Array]:
        """Return words and phrases with pauses between them, and their frames."""
        rng = self.rng
        track, said = np.zeros(n_frames * HOP, np.float32), np.zeros(n_frames, bool)
        style = "word" if n_frames < 100 else rng.choice(_STYLES)
        spread = rng.choice([0, 0.4, 0.9])
        start = 0
        if style != "fluent" and (n_frames >= 100 or rng.random() < 0.5):
            start = int(rng.integers(0.7 * max(n_frames - 12, 2)))
        while start < n_frames:
            samples, heard = self._pick(self.voices)
            bounds = runs(heard)
            first = max(int(rng.choice(bounds[:, 0])) - int(rng.integers(6)), 0)
            wanted = log_uniform(*_LENGTHS[style], rng)
            stop = min(first + int(wanted), first + n_frames - start, len(heard))
            piece = samples[first * HOP : stop * HOP] * rng.lognormal(0, spread)
            fade = min(int(log_uniform(100, 2000, rng)), len(piece) // 3 + 1)
            piece[-fade:] *= np.linspace(1, 0, fade, dtype=np.float32)
            track[start * HOP :][: len(piece)] += piece
            said[start:][: stop - first] |= heard[first:stop]
            if style == "word":
                break
            start += stop - first + 5
            start += (style == "phrases") * int(log_uniform(5, 400, rng))
        return track, said

    def _sound(self, n: int) -> Array:
        return np.resize(_crop(self._pick(self.sounds), n, self.rng), n)

    def scene(self, n_frames: int) -> tuple[Array, Array]:
        """Return the cues of a scene, and its two labels for every fourth frame.

        The labels say that somebody speaks, and that another sound drowns the frame.
        """
        rng = self.rng
        # Frames are dropped or repeated at the end, for faster and slower speech.
        pace = rng.uniform(0.5, 1.2) ** (rng.random() < 0.5)
        times = np.cumsum(np.exp(0.4 * wander(n_frames, 500, rng) * (pace != 1)) * pace)
        rows = (times - times[0]).astype(int)
        length = int(rows[-1]) + 3
        n = length * HOP
        voice, other = np.zeros((2, n), np.float32)
        said = np.zeros(length, bool)
        speaks = rng.random() < (0.8 if n_frames < 100 else 0.62)
        if speaks:
            voice, said = self._talk(length)
            if rng.random() < 0.2:
                second, also = self._talk(length)
                voice, said = voice + second * rng.uniform(0.3, 1), said | also
        said = binary_closing(np.pad(said, 30), np.ones(25))[30:-30]
        kind = rng.choice(
            ["none", "under", "beside", "burst"], p=[0.35, 0.3, 0.25, 0.1]
        )
        if not speaks:
            other = self._sound(n) + (rng.random() < 0.3) * 0.5 * self._sound(n)
            if rng.random() < 0.3:
                other[: rng.integers(n // 2)] = other[n - rng.integers(n // 2) :] = 0
        elif kind == "under":
            other = self._sound(n) * log_uniform(0.04, 0.7, rng)
        elif kind == "beside" and n_frames >= 100:
            cut = int(rng.integers(length // 5, 4 * length // 5))
            part = slice(0, cut) if rng.random() < 0.5 else slice(cut, length)
            said[part] = voice.reshape(-1, HOP)[part] = 0
            loud = self._sound(n) * log_uniform(0.1, 10, rng)
            other.reshape(-1, HOP)[part] = loud.reshape(-1, HOP)[part]
        elif kind == "burst" and n_frames >= 100:
            burst = self._sound(int(log_uniform(300, 4000, rng)))
            at = rng.integers(n - len(burst))
            other[at:][: len(burst)] = burst * log_uniform(1, 40, rng)
        drowned = _energy(other) > np.maximum(3 * _energy(voice), 0.02)

        mix = voice + other
        if rng.random() < 0.75:
            floor = np.resize(_crop(self._pick(self.floors), n, rng), n)
            mix += floor * log_uniform(0.001, 0.5, rng) * rng.choice([1, 1, 2.5])
        if rng.random() < 0.6 and mix.any():
            mix = through_random_channel(mix, rng).astype(np.float32)
        blocks = power_spectra([Waveform(mix, RATE)], FRAMING, length)
        power = next(blocks).power[rows]
        if rng.random() < 0.4:
            edge = rng.choice([3400, 3800, 3900, 5500, 7000])
            power /= 1 + (FRAMING.frequencies / edge).astype(np.float32) ** 60
        labels = np.c_[said, drowned][rows + 1].reshape(-1, 4, 2).mean(axis=1)
        return cues(power).astype(np.float16), labels.astype(np.float16)
