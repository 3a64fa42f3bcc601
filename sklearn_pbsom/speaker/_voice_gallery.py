"""A recognizer's gallery, and what its voices say about each other."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add, methodcaller
from typing import Any, NamedTuple

import numpy as np

from .._runtime import single_threaded_blas, thread_map
from .._typing import Array
from ..encoders import Encoder, Scorer
from ..encoders._choice import AnyEncoder
from ..encoders._classical import ClassicalEncoder
from ..features._frames import FRAMES_PER_SECOND
from ._gallery import Gallery
from ._rule import DecisionRule
from ._voiceprint import Voiceprint


@dataclass(frozen=True)
class LikenessSettings:
    """The tuned constants of comparing enrolled speech, in the unit of scores."""

    # Two voiceprints are one voice if their score stands this far above the usual
    # one. Among people on their own microphones, under 1 pair in 1,000 does.
    alike_score: float = 5.0
    # Past this many speakers, one twin hardly moves a clip's mean score.
    most_speakers_for_alike: int = 64
    # A clip is of another voice if it scores under this, which about 1% of true clips
    # from other days do, or if it trails a speaker who is named by the second figure.
    other_voice_score: float = 1.0
    other_voice_lag: float = 3.0
    # Seconds of enrolled speech under which the classical encoder's true scores are
    # low too, so that the first figure shrinks in proportion.
    classical_seconds: float = 30.0
    # Frames of speech on each side under which a low score proves nothing.
    fewest_frames: int = 150
    # The share of strangers who would reach the score of a speaker who is named.
    named_rate: float = 0.01
    # Speakers beside whom a clip is scored: enough to set the scale of scores.
    neighbors: int = 32


SETTINGS = LikenessSettings()


class ClipInfo(NamedTuple):
    """One enrolled clip of a speaker.

    Attributes
    ----------
    number : int
        Its place among the speaker's clips, from 1.
    name : str
        The file and its folder, or "" if it had none.
    start, end : float
        Seconds in that recording. The end is None for the end of the recording.
    seconds : float
        How much speech it held, pauses aside.
    removable : bool
        Whether it is kept apart, so that `remove_clip` can take it out.
    score : float or None
        How well it matches the rest of the speaker's speech, if it is kept apart and
        there is a rest.
    odd : bool
        Whether it clearly sounds like somebody else.
    """

    number: int
    name: str
    start: float
    end: float | None
    seconds: float
    removable: bool
    score: float | None
    odd: bool


@dataclass(frozen=True, eq=False)
class VoiceGallery(Gallery):
    """A gallery of `Voiceprint`, with the encoder that made them.

    Attributes
    ----------
    encoder : Encoder
    choice : str or None
        The `encoder` parameter that it answers to; None for a transformer.
    """

    models: tuple[Voiceprint, ...]
    encoder: AnyEncoder
    choice: str | None

    def prepare(self, n_jobs: int | None) -> None:
        """Unpack on several threads the voiceprints that `scorer` would unpack."""
        if "scorer" not in vars(self):
            waiting = [one for one in self.models if not one.is_prepared]
            prepare = methodcaller("template", self.encoder)
            list(thread_map(prepare, waiting, n_jobs=n_jobs))

    @cached_property
    def scorer(self) -> Scorer:
        """The voices, ready to be compared with speech."""
        with single_threaded_blas:
            return self.encoder.scorer([v.template(self.encoder) for v in self.models])

    @cached_property
    def rule(self) -> DecisionRule:
        """How scores against these voices become answers."""
        n_speakers, calibration, alike = len(self.labels), self.calibration, None
        if calibration is None:
            scale = self.scorer.stranger_scale if n_speakers else 1.0
            calibration = self.encoder.calibration.scaled(scale)
        if 1 < n_speakers <= SETTINGS.most_speakers_for_alike:
            alike = np.array([self._alike_to(column) for column in range(n_speakers)])
            alike |= alike.T
        return DecisionRule(calibration, "excess", alike)

    def _alike_to(self, column: int) -> Array:
        scores = self.scorer.pair_scores(column)
        # Without the voice itself and the nearest, the rest show what all share.
        rest = np.sort(np.delete(scores, column))[:-1]
        usual = max(float(np.median(rest)), 0) if len(rest) else 0
        scale = self.scorer.stranger_scale if len(rest) else 1
        alike = scores - usual >= SETTINGS.alike_score * max(scale, 1)
        alike[column] = True
        return np.asarray(alike)

    def alike_pairs(self, speakers: Iterable[Any]) -> list[tuple[Any, Any]]:
        """Return the pairs of one of `speakers` and somebody who sounds the same."""
        labels = self.labels.tolist()
        pairs = {
            (min(column, other), max(column, other))
            for column in map(self.column, speakers)
            for other in np.flatnonzero(self._alike_to(column))
            if other != column
        }
        return [(labels[one], labels[other]) for one, other in sorted(pairs)]

    def is_other_voice(self, statistics: Any, column: int) -> bool:
        """Tell whether some speech is clearly not that of the speaker in a column."""
        scores = self.scorer.compare(statistics).scores
        return self._is_other(scores, column, statistics, self.models[column].seconds)

    def _is_other(self, scores: Array, column: int, clip: Any, seconds: float) -> bool:
        if min(clip.n_frames, FRAMES_PER_SECOND * seconds) < SETTINGS.fewest_frames:
            return False
        usual = self.encoder.calibration
        named = scores.max() >= usual.threshold(SETTINGS.named_rate, len(scores))
        trails = named and scores.max() - scores[column] > SETTINGS.other_voice_lag
        bar = SETTINGS.other_voice_score
        if isinstance(self.encoder, ClassicalEncoder):
            bar *= min(seconds / SETTINGS.classical_seconds, 1)
        return bool(trails or scores[column] < bar)

    def clip_infos(self, column: int) -> list[ClipInfo]:
        """Compare each clip of a speaker with the rest of their speech."""
        encoder: Encoder = self.encoder
        voiceprint, infos = self.models[column], []
        unpacked = {id(one): encoder.unpack(one) for one in voiceprint.packed()}
        first = max(column - SETTINGS.neighbors // 2, 0)
        near = range(len(self.models))[first : first + SETTINGS.neighbors]
        others = [self.models[i].template(encoder) for i in near if i != column]
        for i, (clip, part) in enumerate(
            zip(voiceprint.clips, voiceprint.parts, strict=True)
        ):
            score, odd = None, False
            if part is not None and len(unpacked) > 1:
                rest = reduce(
                    add, (s for key, s in unpacked.items() if key != id(part))
                )
                scorer = encoder.scorer([encoder.template(rest), *others])
                scores = scorer.compare(own := unpacked[id(part)]).scores
                score = float(scores[0])
                odd = self._is_other(scores, 0, own, rest.n_frames / FRAMES_PER_SECOND)
            facts = clip.name, clip.start, clip.end, clip.seconds, part is not None
            infos.append(ClipInfo(i + 1, *facts, score, odd))
        return infos
