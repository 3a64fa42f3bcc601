"""Systems and datasets to reports: errors, comparisons, tuning and trial lists."""

from ._comparison import Comparison, compare_mixtures
from ._conversations import DiarizationEvaluation, evaluate_diarization
from ._pairs import Match, compare_recordings
from ._recordings import Recordings
from ._systems import Evaluation, SystemScores, evaluate_systems
from ._trial_lists import TrialList, load_trials
from ._trial_scores import TrialScores, score_trials
from ._tuning import Outcome, Tuning, tune_identifier
from ._vectors import embed_recordings, kaldi_lines, write_vectors

__all__ = [
    "Comparison",
    "DiarizationEvaluation",
    "Evaluation",
    "Match",
    "Outcome",
    "Recordings",
    "SystemScores",
    "TrialList",
    "TrialScores",
    "Tuning",
    "compare_mixtures",
    "compare_recordings",
    "embed_recordings",
    "evaluate_diarization",
    "evaluate_systems",
    "kaldi_lines",
    "load_trials",
    "score_trials",
    "tune_identifier",
    "write_vectors",
]
