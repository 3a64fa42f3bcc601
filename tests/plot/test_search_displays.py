import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_pbsom import EMMixture, SFLASearchCV, SpeakerIdentifier
from sklearn_pbsom.plot import FeatureWeightsDisplay, SearchDisplay
from sklearn_pbsom.search import Vector

X, y = load_iris(return_X_y=True, as_frame=True)


@pytest.fixture(scope="module")
def search():
    model = SpeakerIdentifier(EMMixture(), n_selected_features=2)
    space = {"feature_weights": Vector(0, 1, 4)}
    return SFLASearchCV(model, space, n_iter=10, cv=2, random_state=0).fit(X, y)


def test_candidates_and_the_best_so_far(search):
    scores = search.cv_results_["mean_test_score"]
    best = np.array([scores[:n].max() for n in range(1, 11)])
    display = SearchDisplay.from_estimator(search)
    assert_allclose(display.points_.get_xydata(), np.c_[1:11, scores])
    assert_allclose(display.line_.get_ydata(), best)

    display = SearchDisplay.from_estimator(search, x="time", y="fitness")
    expected = np.c_[search.history_["time"], -np.log(1 - best)]
    assert_allclose(display.line_.get_xydata(), expected)


def test_failed_candidates_are_marked_and_skipped():
    display = SearchDisplay(scores=[np.nan, 0.6, np.nan, 0.5, 0.7]).plot()
    assert_array_equal(display.line_.get_ydata(), [np.nan, 0.6, 0.6, 0.6, 0.7])
    assert display.ax_.lines[-1].get_xdata().tolist() == [1, 3]
    assert display.ax_.get_ylim()[0] > 0.4


def test_scikit_learn_search_in_a_pipeline_shows_its_refit_metric():
    grid = GridSearchCV(
        SpeakerIdentifier(EMMixture()),
        {"n_selected_features": [1, 2, 4]},
        scoring=["accuracy", "neg_log_loss"],
        refit="neg_log_loss",
        cv=2,
    )
    display = SearchDisplay.from_estimator(
        make_pipeline(StandardScaler(), grid).fit(X, y)
    )
    assert_allclose(
        display.points_.get_ydata(), grid.cv_results_["mean_test_neg_log_loss"]
    )
    with pytest.raises(ValueError, match="not kept its times"):
        display.plot(x="time")
    with pytest.raises(ValueError, match="no fitness"):
        display.plot(y="fitness")


def test_weights_of_the_best_candidate(search):
    display = FeatureWeightsDisplay.from_estimator(search)
    weights = np.array(search.best_params_["feature_weights"])
    assert_allclose([bar.get_height() for bar in display.bars_], weights)
    gray = [bar.get_facecolor() == (0.8, 0.8, 0.8, 1) for bar in display.bars_]
    assert_array_equal(gray, weights < np.median(weights))
    assert [tick.get_text() for tick in display.ax_.get_xticklabels()] == list(X)


def test_weights_take_the_pipelines_names(pipeline):
    display = FeatureWeightsDisplay.from_estimator(pipeline)
    names = [tick.get_text() for tick in display.ax_.get_xticklabels()]
    heights = {names[round(b.get_center()[0])]: b.get_height() for b in display.bars_}
    assert heights == {"c1": 0.1, "c2": 1, "c3": 0, "c4": 0.5, "c5": 0.8}
    assert display.selected.tolist() == [False, True, False, True, True]


def test_wrong_estimators_are_explained(pipeline):
    grid = GridSearchCV(EMMixture(), {"n_components": [1]}, cv=2, refit=False)
    with pytest.raises(NotFittedError):
        SearchDisplay.from_estimator(grid)
    with pytest.raises(ValueError, match="refit=True"):
        FeatureWeightsDisplay.from_estimator(grid.fit(X))
    with pytest.raises(TypeError, match="Expected a search"):
        SearchDisplay.from_estimator(pipeline)
    with pytest.raises(TypeError, match="belong to a SpeakerIdentifier"):
        FeatureWeightsDisplay.from_estimator(EMMixture().fit(X))


def test_stopped_candidates_are_hollow():
    display = SearchDisplay(scores=[0.7, 0.6, 0.9], stopped=[False, True, False]).plot()
    (hollow,) = (line for line in display.ax_.lines if line.get_fillstyle() == "none")
    assert hollow.get_xydata().tolist() == [[2, 0.6]]
    assert display.points_.get_markevery() == [True, False, True]
