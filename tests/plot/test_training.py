import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from sklearn_pbsom import DAEMMixture, EMMixture
from sklearn_pbsom.plot import TrainingCurveDisplay

X = load_iris().data


def test_curve_breaks_between_stages_which_are_labelled():
    display = TrainingCurveDisplay(
        objectives=[1, 2, 3, 0, 1, 5],
        stage_n_iter=[3, 2, 1],
        stage_values=[1, 0.5, 0],
        stage_converged=[True, False, True],
    ).plot()
    assert_array_equal(display.line_.get_xdata(), [1, 2, 3, np.nan, 4, 5, np.nan, 6])
    assert_array_equal(display.line_.get_ydata(), [1, 2, 3, np.nan, 0, 1, np.nan, 5])
    assert display.line_.get_xdata()[display.line_.get_markevery()].tolist() == [
        1,
        4,
        6,
    ]
    assert display.ax_.lines[1].get_xydata().tolist() == [[5, 1]]
    assert [(p.get_x(), p.get_width()) for p in display.ax_.patches] == [
        (0.5, 3),
        (5.5, 1),
    ]
    ticks = display.stage_axis_.get_xticklabels()
    assert {t.get_position()[0]: t.get_text() for t in ticks} == {
        2: "1",
        4.5: "0.5",
        6: "0",
    }


def test_labels_of_many_stages_do_not_collide():
    mixture = DAEMMixture(3, n_stages=60, random_state=0).fit(X)
    display = TrainingCurveDisplay.from_estimator(mixture)
    display.figure_.draw_without_rendering()
    ticks = display.stage_axis_.get_xticklabels()
    boxes = [tick.get_window_extent() for tick in ticks]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)
    assert (len(ticks) > 4, ticks[-1].get_text()) == (True, "1")


def test_only_the_first_annealed_curve_shades_shared_axes():
    plain = TrainingCurveDisplay.from_estimator(EMMixture(3, random_state=0).fit(X))
    annealed = DAEMMixture(3, random_state=0).fit(X)
    first = TrainingCurveDisplay.from_estimator(annealed, ax=plain.ax_)
    second = TrainingCurveDisplay.from_estimator(annealed, ax=plain.ax_)
    assert plain.stage_axis_ is second.stage_axis_ is None
    assert first.stage_axis_.get_xlabel() == "Beta (DAEMMixture)"


def test_a_speakers_curve(pipeline):
    display = TrainingCurveDisplay.from_estimator(pipeline, speaker="voice03")
    heights = display.line_.get_ydata()
    assert_allclose(
        heights[~np.isnan(heights)], pipeline[-1].estimators_[2].lower_bounds_
    )
    assert display.stage_axis_.get_xlabel() == "Sigma (voice03)"


def test_fit_that_ran_out_ends_in_a_cross():
    with pytest.warns(ConvergenceWarning):
        mixture = EMMixture(5, max_iter=2, tol=0, random_state=0).fit(X)
    cross = TrainingCurveDisplay.from_estimator(mixture).ax_.lines[1]
    assert cross.get_xydata().tolist() == [[2, mixture.lower_bound_]]


def test_mixture_without_a_history_is_explained():
    with pytest.raises(ValueError, match="no iterations"):
        TrainingCurveDisplay.from_estimator(EMMixture(max_iter=0).fit(X))
