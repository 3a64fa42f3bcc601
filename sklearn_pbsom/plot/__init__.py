"""Displays of maps, training, scores, searches and turns. Drawing needs matplotlib."""

from ._comparison import ComparisonDisplay
from ._confusions import ConfusionDisplay
from ._files import check_figure_path, save_figure
from ._map import MapDisplay
from ._search import FeatureWeightsDisplay, SearchDisplay
from ._timeline import TimelineDisplay
from ._training import TrainingCurveDisplay
from ._trials import DetDisplay, ScoreDisplay

__all__ = [
    "ComparisonDisplay",
    "ConfusionDisplay",
    "DetDisplay",
    "FeatureWeightsDisplay",
    "MapDisplay",
    "ScoreDisplay",
    "SearchDisplay",
    "TimelineDisplay",
    "TrainingCurveDisplay",
    "check_figure_path",
    "save_figure",
]
