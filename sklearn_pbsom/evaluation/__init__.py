"""Experiments on labelled recordings: comparing mixtures, and tuning an identifier."""

from ._comparison import Comparison, compare_mixtures
from ._tuning import Outcome, Tuning, tune_identifier

__all__ = ["Comparison", "Outcome", "Tuning", "compare_mixtures", "tune_identifier"]
