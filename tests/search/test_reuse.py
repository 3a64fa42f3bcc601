import time

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from sklearn_pbsom.search import Real, SFLASearchCV

X, y = load_iris(return_X_y=True)
ALPHA = {"ridgeclassifier__alpha": Real(0.1, 1e3, log=True)}
FITS = []


class Slow(TransformerMixin, BaseEstimator):
    def __init__(self, power=1):
        self.power = power

    def fit(self, X, y=None):
        FITS.append(self.power)
        time.sleep(0.01)
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return (X - self.mean_) ** self.power


def double_in_place(X):
    X *= 2
    return X


def assert_true_scores(model, space, params=None, **options):
    search = SFLASearchCV(model, space, n_iter=8, cv=2, random_state=0, **options)
    FITS.clear()
    search.set_params(racing=False, refit=False).fit(X, y, **params or {})
    n_fits = len(FITS)
    for index, candidate in enumerate(search.cv_results_["params"]):
        plain = clone(model).set_params(**candidate)
        truth = cross_validate(plain, X, y, cv=2, params=params, **options)
        for name in truth.keys() & {"test_score", "train_score"}:
            found = [search.cv_results_[f"split{k}_{name}"][index] for k in (0, 1)]
            np.testing.assert_array_equal(found, truth[name])
    return n_fits


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"return_train_score": True},
        {"scoring": lambda model, X, y: model.score(X, y) + model[0].mean_[0]},
        {"params": {"ridgeclassifier__sample_weight": y + 1}},
    ],
)
def test_leading_steps_are_fitted_once_a_fold_and_setting(options):
    model = make_pipeline(
        Slow(), "passthrough", FunctionTransformer(double_in_place), RidgeClassifier()
    )
    assert assert_true_scores(model, ALPHA | {"slow__power": [1, 3]}, **options) < 8


def test_reuse_keeps_to_the_working_memory():
    with config_context(working_memory=0):
        assert assert_true_scores(make_pipeline(Slow(), RidgeClassifier()), ALPHA) == 16


def test_swapped_steps_and_their_fit_parameters():
    model = make_pipeline(Slow(), StandardScaler(), RidgeClassifier())
    assert_true_scores(model, ALPHA | {"standardscaler": [None, PCA(1), PCA(3)]})
    assert_true_scores(model, ALPHA, {"standardscaler__sample_weight": y + 1})


@pytest.mark.filterwarnings("ignore:One or more of the")
def test_held_out_samples_that_a_step_refuses_fail_the_scoring():
    model = make_pipeline(OneHotEncoder(), RidgeClassifier())
    with pytest.warns(UserWarning, match="(?s)Scoring failed.*unknown categories"):
        search = SFLASearchCV(model, ALPHA, n_iter=2, cv=2).fit(X, y)
    assert np.isnan(search.best_score_)
