"""Users' names stay text, and matplotlib stays optional."""

import io
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot, rc_context

from sklearn_pbsom.plot import (
    DetDisplay,
    FeatureWeightsDisplay,
    MapDisplay,
    ScoreDisplay,
    SearchDisplay,
    TrainingCurveDisplay,
)

pytestmark = pytest.mark.filterwarnings("error")

SHOWN_AS = {
    "Ke$ha & A$AP": "Ke$ha & A$AP",
    r"$\nosuch{$": r"$\nosuch{$",
    r"a\$b": r"a\$b",
    "_ada": "_ada",
    "a\nb\x1b\x00": r"a\nb\x1b\x00",
    "x\u202ey\udc80": r"x\u202ey\udc80",
    "Zoë <O'Ж> 50%": "Zoë <O'Ж> 50%",
}


def texts_on_page(figure):
    """Read the texts back from an SVG file, where mathematics would be in pieces."""
    file = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    nodes = ElementTree.fromstring(file.getvalue()).iterfind(".//{*}text")
    return [(node.text or "").replace("\u200b", "") for node in nodes]


def hits(names):
    values = np.ones((len(names), 2))
    return MapDisplay(
        values=values, positions=[[0, 0], [1, 0]], kind="hits", titles=names
    ).plot()


def weights(names):
    return FeatureWeightsDisplay(
        weights=np.ones(len(names)), feature_names=names
    ).plot()


def overlay(display):
    def draw(names):
        _, ax = pyplot.subplots(layout="constrained")
        for name in names:
            display.plot(ax, name=name)
        return display

    return draw


det = overlay(DetDisplay(false_accept=[1, 0.1, 0], false_reject=[0, 0.1, 1]))
search = overlay(SearchDisplay(scores=[1, 2]))
training = overlay(TrainingCurveDisplay(objectives=[1, 2], stage_n_iter=[1, 1]))


@pytest.mark.parametrize("draw", [hits, weights, det, search, training])
def test_names_reach_the_page_as_typed(draw):
    assert set(SHOWN_AS.values()) <= set(texts_on_page(draw(list(SHOWN_AS)).figure_))


@pytest.mark.parametrize("parse_math", [True, False])
def test_title_is_literal_under_either_setting(parse_math):
    with rc_context({"text.parse_math": parse_math}):
        display = ScoreDisplay.from_predictions([0, 1], [0, 1], name="$a^^b$")
        assert "$a^^b$" in texts_on_page(display.figure_)


def test_a_font_is_found_for_what_the_default_lacks():
    # This letter is in matplotlib's STIX fonts and not in DejaVu Sans.
    display = hits(["\N{MATHEMATICAL BOLD FRAKTUR CAPITAL A}"])
    display.figure_.canvas.draw()  # A missing glyph would warn.
    assert len(display.ax_.title.get_fontfamily()) == 2


@pytest.mark.parametrize("draw", [hits, weights, det])
def test_forty_long_names_stay_apart_and_on_the_page(draw):
    display = draw(
        [f"{'Wolfeschlegel' * 20} {i} {'steinhausen' * 20}" for i in range(40)]
    )
    display.figure_.draw_without_rendering()
    if draw is hits:
        texts = [ax.title for ax in display.axes_]
    elif draw is weights:
        texts = display.ax_.get_xticklabels()
    else:
        texts = display.ax_.get_legend().get_texts()
    assert len({text.get_text() for text in texts}) == 40
    boxes = [text.get_window_extent() for text in texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 40
    assert all(display.figure_.bbox.count_contains(b.corners()) == 4 for b in boxes)


def test_without_matplotlib_the_import_works_and_drawing_says_what_to_install():
    code = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "from sklearn_pbsom.plot import SearchDisplay\n"
        "SearchDisplay(scores=[1]).plot()"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    )
    assert result.stderr.strip().endswith("python -m pip install matplotlib")
