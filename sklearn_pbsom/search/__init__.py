"""Hyperparameter search by shuffled frog leaping."""

from ._choices import Categorical
from ._dimensions import Integer, Real, Vector
from ._optimizer import FrogOptimizer
from ._search_cv import SFLASearchCV
from ._speaker import SegmentAccuracy, SmoothAccuracy, speaker_search_space

__all__ = [
    "Categorical",
    "FrogOptimizer",
    "Integer",
    "Real",
    "SFLASearchCV",
    "SegmentAccuracy",
    "SmoothAccuracy",
    "Vector",
    "speaker_search_space",
]
