import numpy as np
import pytest
from joblib import parallel_config
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_wine
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score
from sklearn.naive_bayes import GaussianNB

from sklearn_pbsom.search import Real, SFLASearchCV

ROWS = np.arange(20.0)[:, None]
PLANE = {"a": Real(0, 1), "b": Real(0, 1)}


class Hill(BaseEstimator):
    """Each fold has a level and a summit of its own."""

    def __init__(self, a=0.0, b=0.0, fails_above=9.0):
        self.a = a
        self.b = b
        self.fails_above = fails_above

    def fit(self, X, y=None):
        if self.a > self.fails_above:
            raise RuntimeError("a is too large")
        return self

    def score(self, X, y=None):
        fold = X.mean()
        summit = np.array([0.3 + 0.1 * np.sin(fold), 0.6 + 0.1 * np.cos(fold)])
        return 0.01 * fold - np.square(summit - [self.a, self.b]).sum()


def raced(estimator=None, **options):
    options = {"n_iter": 24, "random_state": 0} | options
    return SFLASearchCV(estimator or Hill(), PLANE, **options).fit(ROWS)


def splits(search):
    results = search.cv_results_
    return np.transpose(
        [results[f"split{k}_test_score"] for k in range(search.n_splits_)]
    )


@pytest.mark.parametrize("cv", [2, 5, 7, LeaveOneOut()])
def test_results_are_true_and_say_what_was_stopped(cv):
    search = raced(cv=cv)
    results, table = search.cv_results_, splits(search)
    truth = np.array(
        [cross_val_score(Hill(**c), ROWS, cv=cv) for c in results["params"]]
    )
    ran, stopped = ~np.isnan(table), results["stopped"]
    np.testing.assert_array_equal(table[ran], truth[ran])
    np.testing.assert_array_equal(results["n_splits_scored"], ran.sum(axis=1))
    np.testing.assert_array_equal(stopped, ~ran.all(axis=1))
    assert stopped.sum() >= 6
    assert {len(column) for column in results.values()} == {24}

    means = results["mean_test_score"]
    np.testing.assert_allclose(means[~stopped], truth[~stopped].mean(axis=1))
    assert np.corrcoef(means, truth.mean(axis=1))[0, 1] > 0.9
    assert means[stopped].max() < search.best_score_ == means.max()
    assert not stopped[search.best_index_]
    assert search.best_score_ > truth.mean(axis=1).max() - 0.002


def test_racing_saves_fits_on_real_data_and_keeps_the_score():
    X, y = load_wine(return_X_y=True)
    space = {"var_smoothing": Real(1e-12, 1, log=True)}
    cv = KFold(5, shuffle=True, random_state=0)
    search = SFLASearchCV(GaussianNB(), space, n_iter=20, cv=cv, random_state=0)
    whole = clone(search).set_params(racing=False).fit(X, y)
    assert search.fit(X, y).cv_results_["n_splits_scored"].sum() < 80
    assert search.best_score_ >= whole.best_score_ - 0.006


def test_starting_candidates_run_every_fold():
    starts = [{"a": 0.3, "b": 0.6}, *({"a": 1.0, "b": k / 9} for k in range(7))]
    assert not raced(initial_candidates=starts).cv_results_["stopped"][:8].any()


@pytest.mark.parametrize(
    "options",
    [
        {"racing": False},
        {"refit": lambda results: 9},
        {"refit": False, "scoring": lambda e, X: {"one": e.score(X), "two": 0}},
    ],
)
def test_nothing_is_stopped_unless_the_best_score_wins(options):
    assert not raced(**options).cv_results_["stopped"].any()


@pytest.mark.filterwarnings("ignore:One or more of the")
def test_failing_candidate_stops_at_once():
    with pytest.warns(FitFailedWarning):
        results = raced(Hill(fails_above=0.35), n_iter=30).cv_results_
    failed = results["param_a"] > 0.35
    np.testing.assert_array_equal(np.isnan(results["mean_test_score"]), failed)
    assert results["n_splits_scored"][failed][-1] == 1


@pytest.mark.parametrize(
    ("backend", "n_jobs"), [("threading", 2), ("threading", 7), ("loky", 2)]
)
def test_same_race_for_every_backend(backend, n_jobs):
    X, y = load_wine(return_X_y=True)
    space = {"var_smoothing": Real(1e-12, 1, log=True)}
    alone = SFLASearchCV(GaussianNB(), space, n_iter=16, random_state=0).fit(X, y)
    with parallel_config(backend):
        together = clone(alone).set_params(n_jobs=n_jobs).fit(X, y)
    assert alone.cv_results_["stopped"].any()
    assert alone.cv_results_["params"] == together.cv_results_["params"]
    np.testing.assert_array_equal(splits(alone), splits(together))
    np.testing.assert_array_equal(alone.history_["score"], together.history_["score"])


def test_error_on_a_fold_that_only_a_spare_job_ran_is_ignored():
    alone = raced()
    unrun = {
        (alone.cv_results_["params"][row]["a"], 4 * fold + 1.5)
        for row, fold in np.argwhere(np.isnan(splits(alone)))
    }
    hits = []

    def scorer(model, X):
        if (model.a, X.mean()) in unrun:
            hits.append(model.a)
            raise RuntimeError
        return model.score(X)

    with parallel_config("threading"):
        together = raced(n_jobs=6, scoring=scorer, error_score="raise")
    assert hits
    assert together.best_params_ == alone.best_params_


def test_an_easy_fold_wins_no_other_metric_for_a_stopped_candidate():
    def scoring(model, X, y=None):
        return {"hill": model.score(X), "ease": X.mean()}  # The last fold is easiest.

    results = raced(scoring=scoring, refit="hill").cv_results_
    stopped, ranks = results["stopped"], results["rank_test_ease"]
    assert stopped[results["mean_test_ease"].argmax()]
    assert ranks[~stopped].max() < ranks[stopped].min() == np.sum(~stopped) + 1
