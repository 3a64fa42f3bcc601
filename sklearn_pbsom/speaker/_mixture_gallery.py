"""The speakers of an identifier, and the scores of utterances against them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._typing import Array
from ._background import SharedBackground
from ._gallery import Gallery
from ._models import SpeakerModel
from ._rule import Scores
from ._scoring import FrameScorer, PatternScorer

_SMALLEST_COHORT = 3


@dataclass(frozen=True, eq=False)
class MixtureGallery(Gallery):
    """A gallery of `SpeakerModel`.

    Attributes
    ----------
    feature_weights : ndarray of shape (n_selected,) or None
        The weight of each feature in the score.
    uses_cohort : bool
        Whether the calibration is of scores less the mean of the other speakers'.
    background : SharedBackground or None
        What the speakers are adapted from, or their patterns measured against.
    learns_priors : bool
        Whether a class is as likely as it has rows.
    """

    models: tuple[SpeakerModel, ...]
    feature_weights: Array | None
    uses_cohort: bool = False
    background: SharedBackground | None = None
    learns_priors: bool = False

    @cached_property
    def scorer(self) -> FrameScorer:
        """The mixtures, ready to score frames."""
        return FrameScorer([one.mixture for one in self.models], self.feature_weights)

    @cached_property
    def _patterns(self) -> PatternScorer | None:
        sounds = [one.sounds for one in self.models if one.sounds is not None]
        if self.background is None or not sounds:
            return None
        return PatternScorer(self.background, sounds, self.feature_weights)

    @cached_property
    def relative_priors(self) -> Array:
        """The priors over their mean. One who was given none gets the others' mean."""
        given = [one.prior for one in self.models if one.prior is not None]
        usual = np.mean(given) if given else 1.0
        priors = np.array(
            [
                m.n_frames if self.learns_priors else m.prior or usual
                for m in self.models
            ]
        )
        return np.asarray(priors * len(priors) / priors.sum())

    def scores(self, utterances: list[Array], **options: Any) -> Scores:
        """Score utterances of the selected features; `options` go to `parallel_map`."""
        lengths = np.array([len(frames) for frames in utterances])
        values = self.scorer.totals(utterances, **options) / lengths[:, None]
        # Frames of one recording are far from independent. One frame keeps its exact
        # posterior; this growth fits how often longer utterances are named rightly.
        weights = lengths**0.25
        if self._patterns is not None:
            values, weights = self._patterns.scores(
                utterances, values, options["n_jobs"]
            )
        return Scores(values + np.log(self.relative_priors) / weights[:, None], weights)

    def without(self, column: int) -> Self:
        """Return the gallery without one speaker. A cohort needs another to stay."""
        rest = super().without(column)
        return (
            rest.uncalibrated() if self.uses_cohort and len(rest.labels) < 2 else rest
        )

    def uncalibrated(self) -> Self:
        """Return the gallery without the user's calibration."""
        return replace(super().uncalibrated(), uses_cohort=False)

    def ready_for_calibration(self) -> Self:
        """Return the gallery with a cohort, if there are enough speakers for one."""
        enough = len(self.labels) >= _SMALLEST_COHORT
        return replace(self.uncalibrated(), uses_cohort=enough)
