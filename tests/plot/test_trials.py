import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.svm import SVC

from sklearn_pbsom import SpeakerRecognizer
from sklearn_pbsom.plot import DetDisplay, ScoreDisplay


def legend_of(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def gaussian_trials(gap, n=4000):
    quantiles = norm.ppf((np.arange(n) + 0.5) / n)
    return np.repeat([True, False], n), np.concatenate([quantiles + gap, quantiles])


@pytest.mark.parametrize("seed", range(3))
def test_det_curve_has_the_rates_at_every_threshold(seed):
    rng = np.random.default_rng(seed)
    truth = rng.random(60) < 0.3
    scores = np.round(rng.normal(truth), 1)  # With ties.
    expected = [
        [np.mean(scores[~truth] >= bar), np.mean(scores[truth] < bar)]
        for bar in [*np.unique(scores), np.inf]
    ]
    display = DetDisplay.from_predictions(truth, scores)
    assert_allclose(np.c_[display.false_accept, display.false_reject], expected)
    # Every one of those points lies on the line, which has fewer.
    x, y = display.line_.get_data()
    accept, reject = np.transpose(expected)
    assert_allclose(np.interp(reject - accept, y - x, y), reject, atol=1e-12)
    assert len(x) < len(expected)


def test_gaussian_scores_are_a_straight_line_on_the_page():
    display = DetDisplay.from_predictions(*gaussian_trials(2), name="A", lw=3)
    rates = display.line_.get_xydata()
    x, y = display.ax_.transData.transform(rates[rates.min(axis=1) > 0.01]).T
    assert np.corrcoef(x, y)[0, 1] < -0.9999
    assert display.eer == pytest.approx(norm.cdf(-1), abs=1e-3)
    assert legend_of(display) == ["A, EER 15.9%"]
    assert display.line_.get_linewidth() == 3
    for tick in display.ax_.get_xticklabels():
        assert float(tick.get_text()) == pytest.approx(100 * tick.get_position()[0])


def test_overlaid_curves_all_stay_in_view():
    good = DetDisplay.from_predictions(*gaussian_trials(6.5), name="good")
    poor = DetDisplay.from_predictions(*gaussian_trials(-1), name="poor", ax=good.ax_)
    DetDisplay.from_predictions(*gaussian_trials(2), name="fair", ax=good.ax_)
    for low, high in good.ax_.get_xlim(), good.ax_.get_ylim():
        assert low < good.eer < poor.eer < high
    assert len(legend_of(good)) == 3


def test_faultless_scores_are_marked_in_the_corner():
    display = DetDisplay.from_predictions([0, 1], [0.0, 1.0])
    DetDisplay.from_predictions(*gaussian_trials(6.5), ax=display.ax_)
    (mark,) = [line for line in display.ax_.lines if line.get_marker() == "x"]
    assert_allclose(
        mark.get_transform().transform(mark.get_xydata())[0], display.ax_.bbox.min
    )
    assert legend_of(display)[0] == "EER 0%"


def test_histograms_are_shares_of_each_kind():
    display = ScoreDisplay.from_predictions(
        [1, 1, -1, -1, -1, -1],
        [2.5, 1.5, 0.5, 0.5, 0.5, 1.5],
        bins=[0, 1, 2, 3],
        threshold=2,
    )
    assert_allclose(display.target_histogram_.get_data().values, [0, 50, 50])
    assert_allclose(display.other_histogram_.get_data().values, [75, 25, 0])
    assert_array_equal(display.ax_.lines[0].get_xdata(), [2, 2])
    assert legend_of(display) == [
        "Same speaker (2)",
        "Different speakers (4)",
        "Threshold 2",
    ]


def test_open_set_takes_the_best_score_of_each_clip():
    scores, labels = [[5, 1], [4, 3], [0, 2]], ["ada", "bob"]
    options = {"labels": labels, "task": "open_set"}
    display = ScoreDisplay.from_predictions(["ada", "bob", "eve"], scores, **options)
    assert (display.target_scores.tolist(), display.other_scores.tolist()) == (
        [5, 4],
        [2],
    )
    assert legend_of(display) == ["Enrolled speakers (2)", "Strangers (1)"]
    with pytest.raises(ValueError, match="3 of the 3 clips are of enrolled"):
        DetDisplay.from_predictions(["ada", "bob", "bob"], scores, **options)


def test_pipeline_is_scored_through_its_front_end(pipeline, voices):
    display = ScoreDisplay.from_estimator(pipeline, voices.data, voices.target)
    scores = pipeline.decision_function(voices.data)
    own = voices.target[:, None] == pipeline.classes_
    assert_allclose(display.target_scores, scores[own])
    assert_allclose(display.other_scores, scores[~own])
    assert display.ax_.get_title() == "SOEMMixture(6)"


def test_silent_clip_is_counted_and_does_not_stretch_the_axis(voices):
    model = SpeakerRecognizer(unknown_label="?").fit(
        voices.data[::2], voices.target[::2]
    )
    clips = [*voices.data[1::2], (np.zeros(16000), 16000)]
    display = ScoreDisplay.from_estimator(
        model, clips, [*voices.target[1::2], "voice01"]
    )
    assert display.ax_.get_xlim()[0] > -100
    assert legend_of(display)[0] == "Same speaker (7; 1 without a score)"
    assert display.target_histogram_.get_data().values.sum() == pytest.approx(600 / 7)


@pytest.mark.parametrize("display", [DetDisplay, ScoreDisplay])
def test_bad_input_is_explained(display):
    with pytest.raises(ValueError, match=r"labels=model\.classes_"):
        display.from_predictions(["a", "b"], np.eye(2))
    with pytest.raises(ValueError, match="NaN"):
        display.from_predictions([0, 1], [0, np.nan])
    with pytest.raises(ValueError, match="need some of each"):
        display.from_predictions([1, 1], [0, 1])
    with pytest.raises(ValueError, match="task must be one of"):
        display.from_predictions([0, 1], [0, 1], task="closed")
    with pytest.raises(TypeError, match="SVC has no score_speakers"):
        display.from_estimator(SVC().fit([[0], [1]], [0, 1]), [[0]], [0])
