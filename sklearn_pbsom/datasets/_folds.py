"""Cross-validation folds for whatever speech each speaker happens to have."""

import math
import os
from collections import defaultdict
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import Bunch, check_consistent_length, check_scalar, column_or_1d

from ..features import (
    Audio,
    Clip,
    SilentAudioError,
    Waveform,
    check_audio_list,
    describe_audio,
    detect_activity,
    read_audio,
)

_STEP = 0.01  # Seconds between the places where a clip may be cut.
_MIN_PART_STEPS = 10


def speaker_folds(
    data: Any, target: Any, groups: Any = None, *, n_splits: int = 3
) -> Bunch:
    """Make folds that train on every speaker, and hold out what is most unlike.

    A speaker with several recordings is tested on a recording that the fold does not
    train on. One with a single recording is tested on other clips of it. A speaker's
    only clip is first cut into consecutive parts with equal amounts of speech. A
    speaker's clips that overlap in one file count as one clip, so that no sound is on
    both sides of a fold.

    Parameters
    ----------
    data : list of audio
        The clips, as from `load_speakers`.
    target : array-like of shape (n_clips,)
        Their speakers.
    groups : array-like of shape (n_clips,), default=None
        Their recordings. By default each speaker has one.
    n_splits : int, default=3
        Number of folds; fewer if no speaker has that many things to hold out.

    Returns
    -------
    Bunch
        data : list of audio
            The clips in their order. Overlapping ones are joined, and each cut one is
            replaced by its decoded parts.
        target : ndarray of shape (len(data),)
            Their speakers.
        cv : list of (train, test) index arrays
            The folds, for the `cv` parameter. Each clip is tested once.
        single_recording : list
            Speakers tested on the recording that they are trained on. If there are
            any, scores are optimistic.

    Examples
    --------
    >>> from sklearn_pbsom.datasets import make_speakers
    >>> voices = make_speakers(2, n_recordings=1, n_clips=1, random_state=0)
    >>> folds = speaker_folds(voices.data, voices.target, voices.groups)
    >>> len(folds.data), len(folds.cv), folds.single_recording
    (6, 3, ['voice01', 'voice02'])
    """
    check_scalar(n_splits, "n_splits", Integral, min_val=2)
    clips, target = check_audio_list(data), column_or_1d(target)
    groups = target if groups is None else column_or_1d(groups)
    check_consistent_length(clips, target, groups)
    joined = _join_overlaps(clips, target.tolist())
    kept = sorted(joined)
    target, groups = target[kept], groups[kept]

    parts: list[list[Audio]] = [[joined[index]] for index in kept]
    units = [[0] for _ in kept]  # What is held out as one, numbered by speaker.
    n_units, single_recording = {}, []
    for speaker in np.unique(target).tolist():
        own = np.flatnonzero(target == speaker)
        numbers = np.unique(groups[own], return_inverse=True)[1]
        if numbers.max() == 0:
            single_recording.append(speaker)
            # Neighbouring clips are the most alike, so they stay together.
            numbers = np.arange(len(own)) * min(n_splits, len(own)) // len(own)
        for index, number in zip(own, numbers, strict=True):
            units[index] = [number]
        n_units[speaker] = int(numbers.max()) + 1
        if len(own) == 1:
            index = kept[own[0]]
            parts[own[0]] = _cut(joined[index], index, n_splits)
            units[own[0]], n_units[speaker] = list(range(n_splits)), n_splits

    n_splits = min(n_splits, max(n_units.values()))
    # Each speaker's deal starts where the last one's ended, which evens the folds.
    starts = dict(zip(n_units, np.cumsum([0, *n_units.values()]), strict=False))
    target = np.repeat(target, [len(own) for own in parts])
    fold = (np.concatenate(units) + [starts[s] for s in target.tolist()]) % n_splits
    return Bunch(
        data=[part for own in parts for part in own],
        target=target,
        cv=[
            (np.flatnonzero(fold != k), np.flatnonzero(fold == k))
            for k in range(n_splits)
        ],
        single_recording=single_recording,
    )


def _join_overlaps(clips: list[Audio], speakers: list[Any]) -> dict[int, Audio]:
    """Return the clips by index, with a speaker's overlapping ones joined into one."""
    stretches: dict[Any, list[tuple[float, float, int, Any]]] = defaultdict(list)
    for index, (clip, speaker) in enumerate(zip(clips, speakers, strict=True)):
        file, start, end = (
            (clip.path, clip.start, clip.end)
            if isinstance(clip, Clip)
            else (clip, 0.0, None)
        )
        source = (
            os.path.realpath(file) if isinstance(file, str | os.PathLike) else id(file)
        )
        part = (clip.track, clip.channel) if isinstance(clip, Clip) else (None, None)
        stretches[speaker, source, part].append((start, end or math.inf, index, file))

    joined: dict[int, Audio] = {}
    for (*_, (track, channel)), own in stretches.items():
        reach = 0.0
        # Of those that start together, the longest comes first and holds the others.
        for start, end, index, file in sorted(own, key=lambda s: (s[0], -s[1])):
            if start >= reach:
                first, opening = index, start
                joined[first] = clips[index]
            elif end > reach:
                until = end if end < math.inf else None
                joined[first] = Clip(file, opening, until, track=track, channel=channel)
            reach = max(reach, end)
    return joined


def _cut(clip: Audio, index: int, n_parts: int) -> list[Audio]:
    """Cut by the amount of speech, so that no part is all silence."""
    samples, rate = read_audio(clip, sample_rate=None)
    step = round(_STEP * rate)
    blocks = samples[: len(samples) // step * step].reshape(-1, step)
    active = np.flatnonzero(detect_activity(blocks.var(axis=1), frame_step=_STEP))
    if len(active) < n_parts * _MIN_PART_STEPS:
        raise SilentAudioError(
            f"{describe_audio(clip, index)} is its speaker's only clip, and its "
            f"{len(active) * _STEP:.2f} s of sound are too little to cut into "
            f"{n_parts} parts. Add more speech of that speaker."
        )
    cuts = step * active[np.arange(1, n_parts) * len(active) // n_parts]
    return [Waveform(part, rate) for part in np.split(samples, cuts)]
