"""Whether two recordings are of one person, with nobody enrolled."""

from typing import Any, NamedTuple

from .._runtime import single_threaded_blas
from ..audio import Audio, describe_audio
from ..encoders import as_encoder
from ..encoders._voice_encoder import total_statistics
from ..features import passages
from ..metrics._checks import check_fraction


class Match(NamedTuple):
    """How alike two recordings are.

    Attributes
    ----------
    same : bool
        Whether the score reaches the threshold.
    score : float
        Standard deviations above the score of two strangers.
    threshold : float
        What `false_accept_rate` of pairs of strangers reach.
    """

    same: bool
    score: float
    threshold: float


def compare_recordings(
    first: Audio,
    second: Audio,
    *,
    encoder: Any = "classical",
    fuse: bool = True,
    false_accept_rate: float = 0.05,
) -> Match:
    """Tell whether two recordings, of one voice each, are of the same person.

    Each is scored as if the other were enrolled alone, and the two scores are averaged.

    Parameters
    ----------
    first, second : audio
        In any form that :func:`read_audio` takes. Their order does not matter.
    encoder, fuse
        As for `SpeakerRecognizer`. A transformer has to be fitted.
    false_accept_rate : float, default=0.05
        The share of pairs of different people that may be called the same.

    Returns
    -------
    Match

    Examples
    --------
    >>> from sklearn_pbsom.datasets import make_speakers
    >>> voices = make_speakers(1, n_recordings=1, n_clips=2, random_state=0)
    >>> compare_recordings(*voices.data).same
    True
    """
    check_fraction(false_accept_rate, "false_accept_rate")
    chosen: Any = as_encoder(encoder, fuse=fuse)
    with single_threaded_blas:
        names = describe_audio(first, 0), describe_audio(second, 1)
        one, other = (
            total_statistics(chosen, passages(audio, name=name), name)
            for audio, name in zip((first, second), names, strict=True)
        )
        score = 0.0
        for enrolled, tested in ((one, other), (other, one)):
            scorer = chosen.scorer([chosen.template(enrolled)])
            score += float(scorer.compare(tested).scores[0]) / 2
    calibration = chosen.calibration.scaled(scorer.stranger_scale)
    threshold = calibration.threshold(false_accept_rate)
    return Match(score >= threshold, score, threshold)
