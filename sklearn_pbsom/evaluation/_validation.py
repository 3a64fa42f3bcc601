"""Held-out speech that resembles the clips to come, for choosing and for reporting."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d

from .._runtime import parallel_map
from .._typing import Array
from ..audio import Audio, Clip, SilentAudioError, check_audio_list, read_audio
from ..datasets import speaker_folds
from ..features import MFCC, ChannelSimulator

# Seconds of a speaker to test on. Errors cluster by speaker, so more adds little.
_TESTED_SECONDS = 60
_RESERVED_EVERY = 3  # Every third speaker or clip has no say in the choice.
_MANY_SPEAKERS = 9  # With fewer, clips are reserved instead of speakers.


class Fold(NamedTuple):
    """Indices of the utterances that enroll, that choose, and that are reserved."""

    train: Array
    choosing: Array
    reserved: Array


@dataclass(frozen=True)
class Validation:
    """Whole clips to train on, followed by segments of them to test on.

    Attributes
    ----------
    utterances : list of ndarray of shape (n_frames, n_features)
    n_clips : int
        How many of them are whole clips.
    speakers : ndarray of shape (n_utterances,)
    units : ndarray of shape (n_utterances,)
        What is reserved, and resampled, as one: the speaker, or among few the clip.
    simulated : ndarray of bool, of shape (n_utterances,)
        Whether it went through a simulated channel.
    folds : list of Fold
    unvaried : list
        Speakers who are not known to have several recordings.
    """

    utterances: list[Array]
    n_clips: int
    speakers: Array
    units: Array
    simulated: Array
    folds: list[Fold]
    unvaried: list[Any]

    @classmethod
    def of(
        cls,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None,
        front: MFCC,
        clip_seconds: float,
        rng: np.random.RandomState,
    ) -> Self:
        """Deal the clips into folds, cut them, and simulate channels where needed."""
        recordings = check_audio_list(X)
        if front.input_rate is not None:
            recordings = [_with_rate(one, front.input_rate) for one in recordings]
        folds = speaker_folds(recordings, y, groups)
        names, owners = np.unique(folds.target, return_inverse=True)
        if len(names) < 2:
            raise ValueError("Tuning needs recordings of two or more speakers.")
        varied = _varied(recordings, column_or_1d(y), groups)
        unvaried = [
            name
            for name in names.tolist()
            if name not in varied or name in folds.single_recording
        ]
        wholes = front.transform(folds.data)
        seconds = np.array([len(frames) for frames in wholes]) * front.frame_step
        shares = np.minimum(_TESTED_SECONDS / np.bincount(owners, seconds), 1)
        jobs = [
            _Job(clip, shares[owner], name in unvaried, rng.randint(2**31 - 1))
            for clip, owner, name in zip(
                folds.data, owners, folds.target.tolist(), strict=True
            )
        ]
        cut = parallel_map(
            partial(_segments, front, clip_seconds),
            jobs,
            n_jobs=front.n_jobs,
            progress="Cutting test clips" if front.verbose else None,
        )
        segments = [segment for some in cut for segment in some]
        n_clips = len(cut)
        sources = np.repeat(np.arange(n_clips), [len(some) for some in cut])
        sources = np.concatenate((np.arange(n_clips), sources))
        is_segment = np.arange(len(sources)) >= n_clips
        if len(names) >= _MANY_SPEAKERS:
            units = rng.permutation(len(names))[owners]
        else:  # Numbered fold by fold, so that each fold has clips that choose.
            order = [rng.permutation(test) for _, test in folds.cv]
            units = np.argsort(np.concatenate(order))
        units = units[sources]
        reserved = units % _RESERVED_EVERY == _RESERVED_EVERY - 1
        tested = [is_segment & np.isin(sources, test) for _, test in folds.cv]
        return cls(
            [*wholes, *(frames for frames, _ in segments)],
            n_clips,
            folds.target[sources],
            units,
            np.array([False] * n_clips + [simulated for _, simulated in segments]),
            [
                Fold(train, *map(np.flatnonzero, (own & ~reserved, own & reserved)))
                for (train, _), own in zip(folds.cv, tested, strict=True)
            ],
            unvaried,
        )


def _with_rate(audio: Audio, input_rate: float) -> Audio:
    """Pair a bare array with its rate."""
    if isinstance(audio, np.ndarray):
        return read_audio(audio, sample_rate=None, input_rate=input_rate)
    return audio


def _varied(recordings: list[Audio], y: Array, groups: ArrayLike | None) -> set[Any]:
    """Return the speakers whose groups say more than which file a clip is from.

    Several files may well be from one sitting, with one microphone.
    """
    if groups is None:
        return set()
    files = [one.path if isinstance(one, Clip) else one for one in recordings]
    return {
        speaker
        for file, speaker, group in zip(
            files, y.tolist(), column_or_1d(groups).tolist(), strict=True
        )
        if not isinstance(file, str | os.PathLike)
        or Path(file).name != Path(str(group)).name
    }


class _Job(NamedTuple):
    clip: Audio
    share: float  # Of its segments, to test on.
    simulate: bool
    seed: int


def _segments(front: MFCC, seconds: float, job: _Job) -> list[tuple[Array, bool]]:
    """Return the frames of a clip's segments, and whether each is simulated."""
    samples, rate = read_audio(job.clip, sample_rate=None)
    parts = np.array_split(samples, max(round(len(samples) / rate / seconds), 1))
    places = np.linspace(0, len(parts) - 1, int(np.ceil(job.share * len(parts))))
    takes: list[Any] = [(parts[round(place)], rate) for place in places]
    n_recorded = len(takes)
    if job.simulate:
        takes += ChannelSimulator(random_state=job.seed).transform(takes)
    one_by_one = MFCC(**front.get_params() | {"n_jobs": None, "verbose": False})
    segments = []
    for index, take in enumerate(takes):
        with suppress(SilentAudioError):  # A pause.
            segments.append((one_by_one.transform([take])[0], index >= n_recorded))
    return segments
