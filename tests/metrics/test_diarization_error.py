from types import SimpleNamespace

import numpy as np
import pytest

from sklearn_pbsom.metrics import (
    DiarizationErrors,
    diarization_error_rate,
    diarization_errors,
)


@pytest.mark.filterwarnings("ignore:'uem' was approximated")
@pytest.mark.parametrize("collar", [0, 0.25])
@pytest.mark.parametrize("skip_overlap", [False, True])
def test_agrees_with_pyannote(collar, skip_overlap):
    peer = pytest.importorskip("pyannote.metrics.diarization")
    from pyannote.core import Annotation, Segment

    rng = np.random.default_rng(0)
    metric = peer.DiarizationErrorRate(collar=2 * collar, skip_overlap=skip_overlap)
    pooled = DiarizationErrors()
    for _ in range(25):
        sides, annotations = [], [Annotation(), Annotation()]
        for annotation in annotations:
            starts = rng.uniform(0, 40, rng.integers(15))
            n = rng.integers(1, 6)
            sides.append([(s, s + rng.exponential(3), rng.integers(n)) for s in starts])
            for track, (start, end, speaker) in enumerate(sides[-1]):
                annotation[Segment(start, end), track] = f"s{speaker}"
        ours = diarization_errors(*sides, collar=collar, skip_overlap=skip_overlap)
        theirs = metric(*annotations, detailed=True)
        assert ours.rate == pytest.approx(theirs["diarization error rate"])
        assert ours.missed == pytest.approx(theirs["missed detection"], abs=1e-6)
        assert ours.confusion == pytest.approx(theirs["confusion"], abs=1e-6)
        pooled += ours
    assert pooled.rate == pytest.approx(abs(metric))


def test_strangers_count_by_their_voice():
    turns = [
        SimpleNamespace(start=i, end=i + 1, speaker="unknown", voice=i) for i in (0, 1)
    ]
    assert diarization_error_rate([(0, 1, "a"), (1, 2, "b")], turns) == 0


def test_empty_and_bad_input():
    assert diarization_error_rate([], []) == 0
    assert diarization_error_rate([(0, 1, "a")], []) == 1
    with pytest.raises(ValueError, match="Turn 1 of turns"):
        diarization_error_rate([], [(0, 1, "a"), (3, 2, "a")])
    with pytest.raises(ValueError, match="collar"):
        diarization_error_rate([], [], collar=-1)


@pytest.mark.parametrize("order", [1, -1])
def test_a_speaker_who_overlaps_themselves_wins_no_tie(order):
    truth = [(0, 2, "a"), (0, 2, "a"), (2, 6, "b")][::order]
    errors = diarization_errors(truth, [(0, 6, "x")])
    assert errors == DiarizationErrors(missed=2, confusion=2, speech=8)
