"""Audio to scores against a recognizer's gallery."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .._runtime import parallel_stream
from .._typing import Array
from ..audio import Audio, describe_audio, useful_jobs
from ..encoders import Encoder, Heard, Scorer
from ..encoders._stretches import speech_windows
from ..encoders._voice_encoder import no_speech
from ..features import passages
from ._rule import NO_SPEECH, Scores
from ._voice_gallery import VoiceGallery

# Most clips in one task. Handing one over costs a tenth of a clip's time on threads,
# and the whole gallery on processes.
_TASK_CLIPS = 8
# Seconds of speech in the windows in which `verify` looks for other voices.
_WINDOW_SECONDS = 2.5


def _listen(
    scorer: Scorer, input_rate: float | None, lenient: bool, item: tuple[int, Audio]
) -> Heard | None:
    name = describe_audio(item[1], item[0])
    heard = scorer.listen(passages(item[1], input_rate=input_rate, name=name))
    if heard is None and not lenient:
        raise no_speech(name)
    return heard


def _listen_in_windows(
    encoder: Encoder, scorer: Scorer, input_rate: float | None, item: tuple[int, Audio]
) -> Array | None:
    rows: list[Array] = []

    def heard() -> Iterator[Any]:
        name = describe_audio(item[1], item[0])
        for passage in passages(item[1], input_rate=input_rate, name=name):
            windows = list(speech_windows(passage, _WINDOW_SECONDS))
            if rows or windows[1:]:
                rows.extend(scorer.compare(encoder.describe(w)).scores for w in windows)
            yield passage

    whole = scorer.listen(heard())
    return whole and np.array([whole.scores, *rows])


def _task(function: Any, items: list[Any]) -> list[Any]:
    return [function(item) for item in items]


def _each(
    function: Any, clips: list[Audio], n_jobs: int | None, progress: str | None
) -> Iterator[Any]:
    items, n_jobs = list(enumerate(clips)), useful_jobs(clips, n_jobs)
    size = 1 if n_jobs in (None, 1) else min(_TASK_CLIPS, 1 + len(clips) // 32)
    tasks = [items[start : start + size] for start in range(0, len(items), size)]
    work = partial(_task, function)
    for results in parallel_stream(work, tasks, n_jobs=n_jobs, progress=progress):
        yield from results


def clip_scores(
    gallery: VoiceGallery,
    clips: list[Audio],
    lenient: bool,
    input_rate: float | None,
    **work: Any,
) -> Scores:
    """Score each clip; `work` is `n_jobs` and `progress`."""
    silence = Heard(np.full(len(gallery.labels), NO_SPEECH), 0.0)
    listen = partial(_listen, gallery.scorer, input_rate, lenient)
    rows = (heard or silence for heard in _each(listen, clips, **work))
    return Scores(*map(np.array, zip(*rows, strict=True)))


def window_scores(
    gallery: VoiceGallery, clips: list[Audio], input_rate: float | None, **work: Any
) -> Iterator[Array]:
    """Yield the scores of each clip: the whole in row 0, then its windows."""
    silence = np.full((1, len(gallery.labels)), NO_SPEECH)
    listen = partial(_listen_in_windows, gallery.encoder, gallery.scorer, input_rate)
    return (silence if rows is None else rows for rows in _each(listen, clips, **work))
