"""Meetings built from read speech: one room, short replies, overlap, music, noise."""

from functools import cache

import numpy as np
from scipy import signal
from scipy.ndimage import binary_closing, gaussian_filter1d, uniform_filter1d

from sklearn_pbsom import read_audio
from sklearn_pbsom.features import detect_activity

from ._common import CORPUS
from ._conversations import HALVES, RATE, Conversation, speakers, speech

HOP = RATE // 100
PLACES = "room", "studio", "room", "telephone"


def _read(path):
    return read_audio(path, sample_rate=RATE).samples


@cache
def _crowd(name):
    paths = sorted(CORPUS.glob(f"crowd/*/{name}/*.mp3"))
    return np.concatenate([clip / clip.std() for clip in map(_read, paths)])


@cache
def _sounds():
    """Return noises and music that the speech detector was not trained on."""
    paths = [
        *sorted(CORPUS.glob("sounds/*/[45]-*")),
        CORPUS / "sounds/music/vibe-ace.ogg",
    ]
    return [sound / sound.std() for sound in map(_read, paths)]


def _energy(samples):
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    return np.float32(frames.var(axis=1))


def _without_pauses(samples):
    heard = np.pad(detect_activity(_energy(samples), silence_db=25), 50)
    kept = binary_closing(heard, np.ones(40))[50:-50]
    samples = samples[: len(kept) * HOP][kept.repeat(HOP)]
    return samples / samples.std()


def _same_microphone(voices):
    """Remove most of what sets the long-term spectra of the voices apart."""
    spectra = [np.log(signal.welch(voice, nperseg=256)[1] + 1e-6) for voice in voices]
    gains = 0.7 * gaussian_filter1d(np.mean(spectra, axis=0) - spectra, 4, axis=1) / 2
    filters = [signal.firwin2(129, np.linspace(0, 1, 129), np.exp(g)) for g in gains]
    return [
        signal.oaconvolve(*pair, "same") for pair in zip(voices, filters, strict=True)
    ]


def _seat(decay, rng):
    """Return the impulse response from one seat to the microphone."""
    seconds = np.arange(RATE // 2) / RATE
    response = rng.standard_normal(len(seconds)) * 10 ** (-3 * seconds / decay)
    response[:50] = 0
    response *= 10 ** (-rng.uniform(0, 8) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response


def _utterance(voice, at, seconds, rng):
    """Cut about `seconds` from `at` on, at a dip, in a slightly different mood."""
    piece = voice.take(np.arange(at, at + int((seconds + 0.15) * RATE)), mode="wrap")
    dip = uniform_filter1d(_energy(piece), 3)[-30:].argmin()
    piece = piece[: len(piece) - (30 - dip) * HOP]
    said = signal.resample_poly(piece, rng.integers(48, 53), 50)
    said = signal.lfilter([1, rng.uniform(-0.3, 0.3)], 1, said)
    return said * rng.lognormal(0, 0.25), at + len(piece)


def meeting(half, number, seconds, n_speakers):
    """Build a meeting by its number, which also decides its place and its voices."""
    rng = np.random.default_rng([HALVES.index(half), number, seconds, n_speakers])
    place = PLACES[number % len(PLACES)]
    if seconds <= 30 and number % 3 == 0:
        pool = sorted(path.name for path in (CORPUS / "crowd/enroll").iterdir())
        names = rng.choice(pool[HALVES.index(half) :: 2], n_speakers, replace=False)
        voices = [_crowd(name) for name in names]
    else:
        names = rng.choice(speakers("enroll", half), n_speakers, replace=False)
        splits = ("enroll", "test") if seconds > 300 else ("enroll",)
        voices = [np.concatenate([speech(s, name) for s in splits]) for name in names]
    voices = [_without_pauses(voice) for voice in voices]
    if place == "room":
        voices = _same_microphone(voices)
    levels, decay = rng.lognormal(0, 0.4, n_speakers), rng.uniform(0.3, 0.7)
    seats = [_seat(decay, rng) if place == "room" else [1.0] for _ in names]
    shares = rng.dirichlet(np.full(n_speakers, 3))
    places = [int(rng.integers(len(voice))) for voice in voices]
    samples, turns = np.zeros((seconds + 30) * RATE, np.float32), []

    def add(sound, start):
        samples[int(start * RATE) :][: len(sound)] += sound

    now, last = rng.uniform(0, 1), None
    if number % 5 == 1:
        add(_sounds()[-1][20 * RATE : 25 * RATE], 0)
        now += 5
    while now < seconds - 0.5:
        chances = shares * np.where(np.arange(n_speakers) == last, 0.2, 1)
        who = rng.choice(n_speakers, p=chances / chances.sum())
        length = np.clip(rng.lognormal(1.2, 0.7), 1, 15)
        length = rng.uniform(0.5, 1.2) if rng.random() < 0.3 else length
        said, places[who] = _utterance(voices[who], places[who], length, rng)
        start = now + rng.exponential(0.5)
        if who != last and rng.random() < 0.25:
            start = max(now - rng.uniform(0, 1), 0)
        add(
            signal.oaconvolve(said * levels[who] / voices[who].std(), seats[who]), start
        )
        if start < seconds:
            turns.append(
                (start, min(start + len(said) / RATE, seconds), str(names[who]))
            )
        now, last = max(now, start + len(said) / RATE), who
        if rng.random() < 0.1:
            add(_sounds()[rng.integers(20)][: 2 * RATE] * rng.uniform(0.1, 0.7), now)
            now += rng.uniform(0, 3)

    samples = samples[: seconds * RATE]
    noise = signal.lfilter(
        [1], [1, -0.9], rng.standard_normal(len(samples), np.float32)
    )
    noise *= 10 ** (-rng.uniform(*((30, 45) if place == "studio" else (14, 30))) / 20)
    if number % 7 == 2:  # A fan starts half way.
        noise[len(noise) // 2 :] += 0.25 * rng.standard_normal(len(noise) // 2)
    samples = samples + 0.44 * noise
    if place == "telephone":
        band = signal.butter(8, (250, 3500), "bandpass", fs=RATE, output="sos")
        samples = signal.sosfilt(band, samples)
    return Conversation(np.float32(0.5 * samples / np.abs(samples).max()), turns, {})
