import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba

from sklearn_pbsom import SpeakerDiarizer, SpeakerRecognizer
from sklearn_pbsom.plot import TimelineDisplay
from sklearn_pbsom.speaker import Turn

TURNS = [
    Turn(0.0, 2.0, "?", 1.0),
    Turn(2.0, 5.0, "bob", 9.0),
    Turn(6.0, 7.5, "ada", 8.0),
    Turn(7.5, 9.0, "bob", 9.0),
]


def spans(bars):
    return [tuple(path.get_extents().intervalx) for path in bars.get_paths()]


@pytest.mark.parametrize("form", [list, iter, pd.DataFrame])
def test_each_speaker_has_a_row_and_strangers_come_last_in_gray(form):
    display = TimelineDisplay.from_predictions(form(TURNS), unknown_label="?")
    assert [t.get_text() for t in display.ax_.get_yticklabels()] == ["bob", "ada", "?"]
    assert display.ax_.yaxis_inverted()
    assert spans(display.bars_["bob"]) == [(2, 5), (7.5, 9)]
    assert display.bars_["ada"].get_paths()[0].get_extents().containsy(1)
    assert tuple(display.bars_["?"].get_facecolor()[0]) == to_rgba("0.7")


@pytest.mark.parametrize(
    ("seconds", "unit", "end"), [(90, "s", 90), (600, "min", 10), (14400, "h", 4)]
)
def test_the_unit_follows_the_length(seconds, unit, end):
    display = TimelineDisplay.from_predictions([(0, seconds, 3)])
    assert display.ax_.get_xlabel() == f"Time ({unit})"
    assert spans(display.bars_[3]) == [(0, end)]


@pytest.mark.parametrize("turns", [[], [(0, 1, r"$\oops$"), (1, 2, "_a\nb")]])
def test_odd_names_and_no_turns_can_be_drawn(turns):
    display = TimelineDisplay.from_predictions(turns, name=r"$\oops$.wav")
    display.figure_.canvas.draw()
    assert len(display.ax_.get_yticklabels()) == len(turns)


def test_from_estimator_draws_what_segment_returns(voices, pipeline):
    model = SpeakerRecognizer().fit(voices.data, voices.target)
    audio = np.concatenate([samples for samples, _ in voices.data]), 16000
    display = TimelineDisplay.from_estimator(model, audio)
    assert display.turns == model.segment(audio)
    assert list(display.bars_) == list(model.classes_)
    limited = TimelineDisplay.from_estimator(model, audio, speakers="voice02")
    assert list(limited.bars_) == ["voice02", "unknown 1", "unknown 2"]
    assert tuple(limited.bars_["unknown 2"].get_facecolor()[0]) == to_rgba("0.7")
    found = TimelineDisplay.from_estimator(SpeakerDiarizer(2), audio)
    assert list(found.bars_) == ["speaker 1", "speaker 2"]
    with pytest.raises(TypeError, match="cannot segment"):
        TimelineDisplay.from_estimator(pipeline, audio)
