"""Which frames hold sound worth modelling, judged by their energy."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from .._runtime import kernel
from .._typing import Float32Array

# Sound that never dips for this long is background, and a frame has to rise this
# many times above it in power, unless the frame is nearly as loud as the speech.
_BACKGROUND_SECONDS = 1.0
_ABOVE_BACKGROUND = 4.0
_NEARLY_AS_LOUD = 0.1
# The loudest frames do not set the level: this long, plus this share of the sound.
_PEAK_SECONDS = 0.1
_PEAK_SHARE = 0.02
# The level is the mean power of the frames that have at least this share of it.
_LEVEL_MARGIN = 0.01
# A sound shorter than this is a click.
_SHORTEST_SECONDS = 0.05
# An impact, such as a clap, rises this many times in power within the attack, is
# then near its peak, and dies away within the ring. Some syllables do that too, so
# it counts only if it is also that far above the level of enough other sound.
_IMPACT_RATIO = 30.0
_ATTACK_SECONDS, _RING_SECONDS, _ENOUGH_SECONDS = 0.04, 1.2, 0.4


@kernel()
def _speech_level(energy: Float32Array, peak: float) -> float:
    """Descend from `peak` to the level that is the mean of the frames near it."""
    level = peak
    while True:
        total, count = 0.0, 0
        for value in energy:
            near = value >= _LEVEL_MARGIN * level
            total += min(value, peak) * near
            count += near
        if total >= 0.999 * level * count:
            return level
        level = total / count


def _level_of(sound: Float32Array, n_peak: int) -> float:
    """Return the level of these frames, which are reordered."""
    rank = max(len(sound) - 1 - n_peak - int(_PEAK_SHARE * len(sound)), 0)
    sound.partition(rank)
    return _speech_level(sound, float(sound[rank]))


@kernel()
def _impact_peaks(
    energy: Float32Array, attack: int, ring: int, out: Float32Array
) -> None:
    """Give each frame of a sudden sound that only dies away the peak of that sound."""
    last = len(energy) - 1
    for t in range(last):
        before, peak = energy[t - attack] if t >= attack else 0.0, energy[t]
        if peak <= _IMPACT_RATIO * before:
            continue
        lowest, end = peak, t + 1
        while end < min(t + ring, last) and before < energy[end] < 2 * lowest:
            lowest = min(lowest, energy[end])
            end += 1
        if min(lowest, energy[end]) < peak / 2:
            for frame in range(max(t - attack + 1, 0), end):
                out[frame] = max(out[frame], peak)


def _background(energy: Float32Array, frame_step: float) -> Float32Array | float:
    """Return the power that each frame has to pass to stand out from steady sound."""
    span = round(_BACKGROUND_SECONDS / frame_step) | 1
    if len(energy) < span:
        return 0.0
    dips = minimum_filter1d(energy, span, mode="constant")
    steady: Float32Array = maximum_filter1d(dips, span, mode="constant")
    return _ABOVE_BACKGROUND * steady


def _sound_besides(
    is_impact: NDArray[np.bool_], energy: Float32Array, frame_step: float
) -> NDArray[np.bool_]:
    """Mark the other sound. A long echo must not pass for its background."""
    muted = np.where(is_impact, energy.min(), energy)
    return (muted > _background(muted, frame_step)) & ~is_impact


def _loud_impacts(energy: Float32Array, frame_step: float) -> NDArray[np.bool_]:
    """Mark the claps and bangs that tower over the other sound, with their ringing."""
    attack, ring, enough, n_peak = (
        max(round(seconds / frame_step), 1)
        for seconds in (_ATTACK_SECONDS, _RING_SECONDS, _ENOUGH_SECONDS, _PEAK_SECONDS)
    )
    peaks = np.zeros_like(energy)
    if len(energy) > ring:  # In a shorter clip, the one loud sound is the word.
        _impact_peaks(energy, attack, ring, peaks)
    if peaks.any():
        other = energy[_sound_besides(peaks > 0, energy, frame_step)]
        if len(other) >= enough:
            return peaks > _IMPACT_RATIO * _level_of(other, n_peak)
    return np.zeros(len(energy), dtype=bool)


@kernel()
def _drop_short_runs(active: NDArray[np.bool_], shortest: int) -> None:
    """Clear every run of True that is shorter than `shortest`."""
    run = 0
    for t in range(len(active) + 1):
        if t < len(active) and active[t]:
            run += 1
            continue
        if run < shortest:
            for earlier in range(t - run, t):
                active[earlier] = False
        run = 0


def detect_activity(
    energy: Float32Array, *, frame_step: float = 0.01, silence_db: float = 25.0
) -> NDArray[np.bool_]:
    """Mark the frames that stand out from silence and from steady background noise.

    The answer does not depend on the gain, or on silence round the speech. Energy
    cannot tell speech from other sound: a tone or plain noise alone is all active.

    Parameters
    ----------
    energy : ndarray of shape (n_frames,)
        Variance of the samples in each frame.
    frame_step : float, default=0.01
        Seconds between the starts of consecutive frames.
    silence_db : float, default=25.0
        Frames this many decibels below the level of the speech are silence.

    Returns
    -------
    ndarray of shape (n_frames,)
        Booleans, all False only if no frame has any energy.

    Examples
    --------
    >>> energy = np.repeat(np.float32([1e-6, 1.0, 0.0]), [40, 30, 30])
    >>> int(detect_activity(energy).sum())
    30
    """
    background = _background(energy, frame_step)
    is_sound, n_peak = energy > background, round(_PEAK_SECONDS / frame_step)
    if (is_impact := _loud_impacts(energy, frame_step)).any():
        is_sound = _sound_besides(is_impact, energy, frame_step)
    if np.count_nonzero(is_sound) <= n_peak:
        is_sound = (energy > 0) & ~is_impact
    if not is_sound.any():
        return np.zeros(len(energy), dtype=bool)
    level = _level_of(energy[is_sound], n_peak)

    loud: NDArray[np.bool_] = energy > np.maximum(
        level * 10 ** (-silence_db / 10),
        np.minimum(background, _NEARLY_AS_LOUD * level),
    )
    active = loud.copy()
    _drop_short_runs(active, round(_SHORTEST_SECONDS / frame_step))
    return active if active.any() else loud
