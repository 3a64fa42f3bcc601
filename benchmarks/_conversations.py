"""Conversations spliced from the `books` corpus, with the truth of who speaks when."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.signal import fftconvolve, lfilter

from sklearn_pbsom import read_audio

from ._common import CORPUS

RATE = 16000
STRANGER = "unknown"
HALVES = ("development", "other")
SHORTEST, LONGEST, MARKED = 1, 15, 15  # Seconds of a turn, and of enrolled speech.


@dataclass
class Conversation:
    """A recording, its (start, end, speaker) turns, and each speaker's enrollment."""

    samples: np.ndarray
    turns: list
    enrollment: dict


def speakers(split, half):
    """Return the names in one half of a folder of `books`."""
    names = sorted(path.name for path in (CORPUS / "books" / split).iterdir())
    return names[HALVES.index(half) :: 2]


@cache
def speech(split, speaker):
    """Join a speaker's clips, chapter by chapter."""
    paths = sorted((CORPUS / "books" / split / speaker).iterdir())
    return np.concatenate([read_audio(path).samples for path in paths])


def splice(sources, rng):
    """Let (name, samples) sources take turns until fewer than two have speech left."""
    left = [samples for _, samples in sources]
    parts, turns, now, last = [], [], 0, None
    while ready := [
        i for i, rest in enumerate(left) if i != last and len(rest) >= SHORTEST * RATE
    ]:
        last = rng.choice(ready)
        size = int(rng.uniform(SHORTEST, LONGEST) * RATE)
        part, left[last] = left[last][:size], left[last][size:]
        parts.append(part)
        turns.append((now / RATE, (now + len(part)) / RATE, sources[last][0]))
        now += len(part)
    return np.concatenate(parts), turns


def shared_room(rng):
    """Draw a room, and return the function that records in it.

    Its reverberation lasts 0.4 s and is 3 dB weaker than the direct sound. Low-pitched
    noise lies 15 dB below the speech.
    """
    seconds = np.arange(RATE // 2) / RATE
    response = rng.standard_normal(len(seconds)) * 10 ** (-3 * seconds / 0.4)
    response[:50] = 0
    response *= 10 ** (-3 / 20) / np.linalg.norm(response)
    response[0] = 1

    def record(samples):
        heard = fftconvolve(samples, response)[: len(samples)]
        noise = lfilter([1], [1, -0.9], rng.standard_normal(len(samples)))
        heard += noise * heard.std() / noise.std() * 10 ** (-15 / 20)
        return heard.astype(np.float32)

    return record


def conversation(half, number, *, same_session, room=False, with_marks=False):
    """Splice a conversation of 2 to 5 enrolled speakers, by its number.

    In the same session, a speaker's first 15 s are enrolled and the next 45 s are
    spoken. Otherwise 60 s of one chapter are enrolled, up to 40 s of others are
    spoken, and a stranger speaks for up to 32 s. A `room` holds the conversation,
    and the enrollment if that is of the same session. `with_marks` appends the
    enrolled speech to the recording, but not to the turns.
    """
    rng = np.random.default_rng([HALVES.index(half), number, same_session])
    names = rng.choice(speakers("enroll", half), 2 + number % 4, replace=False).tolist()
    enrollment = {name: speech("enroll", name) for name in names}
    if same_session:
        sources = [(name, enrollment[name][MARKED * RATE :]) for name in names]
        enrollment = {name: enrollment[name][: MARKED * RATE] for name in names}
    else:
        starts = rng.integers(0, 40 * RATE, len(names))
        sources = [
            (name, speech("test", name)[start : start + 40 * RATE])
            for name, start in zip(names, starts, strict=True)
        ]
        stranger = rng.choice(speakers("impostor", half))
        sources.append((STRANGER, speech("impostor", stranger)))
    samples, turns = splice(sources, rng)
    if room:
        record = shared_room(rng)
        samples = record(samples)
        if same_session:
            enrollment = {name: record(own) for name, own in enrollment.items()}
    if with_marks:
        samples = np.concatenate([samples, *enrollment.values()])
    return Conversation(samples, turns, enrollment)
