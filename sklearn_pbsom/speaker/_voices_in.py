"""Whether a recording that got one answer holds several enrolled voices."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..audio import Clip
from ._base import Answer
from ._recognizer import SpeakerRecognizer


@dataclass(frozen=True)
class MixSettings:
    """The tuned constants of the look. Scores are in strangers' deviations."""

    # Seconds that are segmented, which bounds the cost.
    look_seconds: float = 300
    # A clear speaker is alone if the next scores under this share of their score.
    suspicious_share: float = 0.15
    # A speaker is clearly there after so many seconds with this score.
    clear_seconds: float = 3.0
    clear_score: float = 3.0


SETTINGS = MixSettings()


def several_voices(model: Any, file: str, answer: Answer) -> list[Any]:
    """List the enrolled people in a file, if there clearly are two or more.

    Parameters
    ----------
    model : classifier
        Only a `SpeakerRecognizer` finds any.
    file : str
        Its first five minutes are segmented, unless `answer` shows one clear voice.
    answer : Answer
        From `identify` with ``top=2`` or more.

    Returns
    -------
    list of labels
        Empty unless two people each speak for 3 s with a score of 3 or more.
    """
    if not isinstance(model, SpeakerRecognizer) or len(answer.candidates) < 2:
        return []
    first, second = (candidate.score for candidate in answer.candidates[:2])
    alone = first >= SETTINGS.clear_score and second < SETTINGS.suspicious_share * first
    if alone or not Path(file).is_file():  # A pipe can be read only once.
        return []
    seconds: defaultdict[Any, float] = defaultdict(float)
    for start, end, speaker, score in model.segment(
        Clip(file, 0, SETTINGS.look_seconds)
    ):
        if score >= SETTINGS.clear_score and speaker != model.unknown_label:
            seconds[speaker] += end - start
    heard = [who for who, total in seconds.items() if total >= SETTINGS.clear_seconds]
    return heard if len(heard) > 1 else []
