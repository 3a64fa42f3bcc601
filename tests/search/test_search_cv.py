import pickle
import time

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import stats
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer, make_scorer, mean_squared_error
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_pbsom.search import FrogOptimizer, Integer, Real, SFLASearchCV, Vector

X, y = load_iris(return_X_y=True)
SMOOTHING = {"var_smoothing": Real(1e-3, 1e2, log=True)}
LINE = {"x": Real(0, 1)}
OWN_COLUMNS = "round", "stopped", "n_splits_scored"


class Toy(BaseEstimator):
    """Scores `x`, and shows each fit to `spy`."""

    def __init__(self, x=0.0, w=None, spy=None):
        self.x = x
        self.w = w
        self.spy = spy

    def fit(self, X, y=None):
        if self.spy:
            self.spy(self.x, X)
        self.fitted_ = True
        return self

    def score(self, X, y=None):
        return self.x


def search_of(estimator, space, **options):
    defaults = {"n_iter": 12, "cv": 2, "random_state": 0, "racing": False}
    return SFLASearchCV(estimator, space, **defaults | options)


def fail_above(limit):
    def spy(x, X):
        if x > limit:
            raise RuntimeError("x is too large")

    return spy


def assert_same_as_grid_search(search, *data, **params):
    """Refit the candidates with GridSearchCV, and compare all that is not a time."""
    grid = [{k: [v] for k, v in c.items()} for c in search.cv_results_["params"]]
    shared = "scoring", "refit", "cv", "error_score", "return_train_score"
    options = {name: getattr(search, name) for name in shared}
    expected = GridSearchCV(search.estimator, grid, **options).fit(*data, **params)
    assert set(search.cv_results_) == {*OWN_COLUMNS, *expected.cv_results_}
    for key, column in expected.cv_results_.items():
        if not key.endswith("_time"):
            np.testing.assert_array_equal(search.cv_results_[key], column, err_msg=key)
    for name in "best_index_", "best_score_", "best_params_", "multimetric_":
        assert getattr(search, name, None) == getattr(expected, name, None)
    return expected


@parametrize_with_checks(
    [
        search_of(estimator, space, n_iter=2, error_score="raise")
        for estimator, space in [
            (GaussianNB(), {"var_smoothing": Real(1e-9, 1e-6)}),
            (Ridge(), {"alpha": [0.1, 1.0]}),
        ]
    ],
)
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "options",
    [
        {"return_train_score": True},
        {"scoring": ["accuracy", "neg_log_loss"], "refit": "neg_log_loss"},
        {"scoring": ["accuracy", "neg_log_loss"], "refit": False},
        {"scoring": lambda e, X, y: {"a": e.score(X, y), "b": 0}, "refit": "a"},
        {"refit": lambda results: int(np.argmin(results["mean_test_score"]))},
    ],
)
def test_results_equal_grid_search_over_the_same_candidates(options):
    search = search_of(GaussianNB(), SMOOTHING, **options).fit(X, y)
    assert_same_as_grid_search(search, X, y)
    assert search.cv_results_["round"].tolist() == [0] * 6 + [1, 1, 2, 2, 3, 3]
    assert (search.n_iter_, search.stop_reason_) == (12, "n_iter")


def test_spaces_of_randomized_search_and_estimators_as_choices():
    pipeline = Pipeline([("reduce", "passthrough"), ("model", SVC())])
    bayes = GaussianNB()
    space = [
        {"model__C": stats.loguniform(0.1, 10), "model__degree": stats.randint(1, 4)},
        {"model": [bayes], "reduce": [PCA(1), PCA(2)]},
    ]
    search = search_of(pipeline, space, initial_candidates=[{"model": bayes}])
    search = clone(search).fit(X, y)
    assert_same_as_grid_search(search, X, y)
    assert isinstance(search.cv_results_["params"][0]["model"], GaussianNB)
    assert 0 < search.cv_results_["param_model__C"].count() < 12


@pytest.mark.parametrize(("refit", "optimum"), [("down", 0), ("up", 1), (False, 1)])
def test_metric_of_refit_drives_the_search(refit, optimum):
    scoring = {"up": lambda e, X: e.x, "down": lambda e, X: -e.x}
    search = search_of(Toy(), LINE, scoring=scoring, refit=refit).fit(X)
    best = np.argmax(search.history_["score"])
    assert search.cv_results_["param_x"][best] == pytest.approx(optimum, abs=0.01)


def test_unsupervised_scoring_and_delegation():
    space = {"bandwidth": Real(0.05, 5, log=True)}
    folds = KFold(2, shuffle=True, random_state=0)
    search = search_of(KernelDensity(), space, cv=folds).fit(X)
    expected = assert_same_as_grid_search(search, X)
    np.testing.assert_array_equal(search.score_samples(X), expected.score_samples(X))
    assert not hasattr(search, "predict")


def test_data_frames_vectors_pickle_and_nesting():
    table = pd.DataFrame(X, columns=list("abcd"))
    search = search_of(GaussianNB(), SMOOTHING, n_iter=3).fit(table, y)
    restored = pickle.loads(pickle.dumps(search))
    assert restored.feature_names_in_.tolist() == list("abcd")
    np.testing.assert_array_equal(restored.predict(table), search.predict(table))
    assert cross_val_score(search, X, y, cv=2).min() > 0.6

    search = search_of(Toy(), {"w": Vector(0, 1, 3)}).fit(X)
    assert pd.DataFrame(search.cv_results_)["param_w"].map(len).tolist() == [3] * 12


def test_groups_and_fit_parameters():
    params = {"groups": np.arange(150) % 7, "sample_weight": np.arange(1.0, 151)}
    search = search_of(GaussianNB(), SMOOTHING, cv=GroupKFold(2), n_iter=9)
    assert_same_as_grid_search(search.fit(X, y, **params), X, y, **params)


def test_metadata_routing():
    rng = np.random.default_rng(0)
    params = {"groups": np.arange(150) % 7, "a": rng.random(150), "b": rng.random(150)}
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(mean_squared_error, greater_is_better=False)
        search = search_of(
            Ridge().set_fit_request(sample_weight="a"),
            {"alpha": Real(0.1, 10)},
            scoring=scorer.set_score_request(sample_weight="b"),
            cv=GroupKFold(2),
            n_iter=9,
        )
        search.fit(X, y, **params).set_params(warm_start=True, n_iter=10)
        assert_same_as_grid_search(search.fit(X, y, **params), X, y, **params)


@pytest.mark.parametrize(
    "make_cv", [lambda: ShuffleSplit(2), lambda: ShuffleSplit(2).split(X)]
)
def test_all_candidates_see_the_same_folds_once(make_cv):
    fits = []
    toy = Toy(spy=lambda x, X: fits.append((x, X.tobytes())))
    search_of(toy, LINE, cv=make_cv(), refit=False).fit(X)
    assert len(fits) == len(set(fits)) == 24
    assert len({rows for _, rows in fits}) == 2


def test_candidates_are_those_of_the_optimizer_alone():
    optimizer, asked = FrogOptimizer(LINE, random_state=0), []
    while len(asked) < 12:
        asked += optimizer.ask()
        optimizer.tell(-candidate["x"] for candidate in optimizer.ask())
    assert search_of(Toy(), LINE).fit(X).cv_results_["params"] == asked


def test_small_space_ends_when_exhausted():
    search = search_of(Toy(), {"x": Integer(1, 11)}, n_iter=50).fit(X)
    assert sorted(search.cv_results_["param_x"]) == list(range(1, 12))
    assert search.stop_reason_ == "exhausted"


@pytest.mark.filterwarnings("ignore:One or more of the")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"error_score": -1, "return_train_score": True},
        {"scoring": {"a": lambda e, X: e.x, "b": lambda e, X: 1}, "refit": "a"},
        {"scoring": lambda e, X: {"a": e.x, "b": 1}, "refit": "a"},
    ],
)
@pytest.mark.parametrize("first", [0.1, 0.9])
def test_failing_candidates_are_recorded_wherever_they_come(first, options):
    starts = [{"x": first}, {"x": 0.8}]
    search = search_of(
        Toy(spy=fail_above(0.5)), LINE, initial_candidates=starts, **options
    )
    with pytest.warns(FitFailedWarning, match="x is too large") as caught:
        search.fit(X)
    assert sum(w.category is FitFailedWarning for w in caught) == 1
    assert search.n_iter_ == 12
    with pytest.warns(FitFailedWarning):
        assert_same_as_grid_search(search, X)


@pytest.mark.filterwarnings("ignore")
def test_candidates_that_fail_on_one_fold_or_in_parallel():
    def spy(x, X):
        if x > 0.7 or (x > 0.4 and X[0, 0] > 5.2):
            raise RuntimeError

    search = search_of(Toy(spy=spy), LINE, refit=False, n_jobs=2)
    with parallel_config(backend="threading"):
        assert_same_as_grid_search(search.fit(X), X)
    failed = [np.isnan(search.cv_results_[f"split{k}_test_score"]) for k in (0, 1)]
    assert set(np.sum(failed, axis=0)) == {0, 1, 2}


def test_failures_that_end_the_search():
    with pytest.raises(ValueError, match=r"(?s)All the 24 fits failed.*too large"):
        search_of(Toy(spy=fail_above(-1)), LINE, patience=1).fit(X)
    with pytest.raises(RuntimeError, match="too large"):
        search_of(Toy(spy=fail_above(0.5)), LINE, error_score="raise").fit(X)
    with pytest.raises(ValueError, match="Invalid parameter 'typo'"):
        search_of(Toy(), {"typo": [1]}).fit(X)


def test_history_and_fitness_threshold():
    threshold = -np.log(0.01)
    search = search_of(Toy(), LINE, n_iter=50, fitness_threshold=threshold).fit(X)
    history = search.history_
    best = np.maximum.accumulate(search.cv_results_["mean_test_score"])
    np.testing.assert_array_equal(history["best_score"], best)
    np.testing.assert_allclose(history["fitness"], -np.log(np.maximum(1 - best, 1e-6)))
    assert np.diff(history["time"]).min() >= 0
    assert search.stop_reason_ == "fitness_threshold"
    assert set(history["round"][best >= 0.99]) == {history["round"][-1]}


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "neg_log_loss"},
        {"scoring": get_scorer("neg_log_loss")},
        {"scoring": ["accuracy", "neg_log_loss"], "refit": "neg_log_loss"},
        {
            "scoring": {
                "mse": make_scorer(mean_squared_error, greater_is_better=False)
            },
            "refit": "mse",
        },
    ],
)
def test_fitness_of_losses(options):
    search = search_of(GaussianNB(), SMOOTHING, n_iter=2, **options)
    fitness = search.fit(X, y).history_["fitness"][-1]
    assert fitness == pytest.approx(-np.log(-search.best_score_))


def test_unbounded_scores_have_no_fitness():
    search = search_of(Toy(), {"x": Real(0, 9)})
    assert np.isnan(search.fit(X).history_["fitness"]).all()
    with pytest.raises(ValueError, match="at most 1"):
        search.set_params(fitness_threshold=3).fit(X)


def test_patience_counts_candidates_after_the_population():
    search = search_of(Toy(), {"w": Real(0, 1)}, n_iter=50, patience=4).fit(X)
    assert (search.n_iter_, search.stop_reason_) == (10, "patience")


def test_time_budget_evaluates_at_least_one_candidate():
    toy = Toy(spy=lambda x, X: time.sleep(0.01))
    search = search_of(toy, LINE, max_time=0.001).fit(X)
    assert (search.n_iter_, search.stop_reason_) == (1, "max_time")


def interrupted_at(*fit_numbers):
    count = iter(range(1000))

    def spy(x, X):
        if next(count) in fit_numbers:
            raise KeyboardInterrupt

    return search_of(Toy(spy=spy), LINE)


def test_ctrl_c_keeps_the_finished_candidates():
    with pytest.warns(UserWarning, match="keeps its 3 candidates"):
        search = interrupted_at(7).fit(X)
    assert search.stop_reason_ == "interrupted"
    assert search.best_estimator_.x == search.cv_results_["param_x"].max()
    assert len(search.cv_results_["params"]) == 3


def test_ctrl_c_before_any_result_or_in_the_refit_is_raised():
    with pytest.raises(KeyboardInterrupt):
        interrupted_at(1).fit(X)
    search = interrupted_at(24)
    with pytest.raises(KeyboardInterrupt):
        search.fit(X)
    assert search.best_params_["x"] == search.cv_results_["param_x"].max()


def test_same_search_for_every_n_jobs():
    options = {"n_iter": 30, "patience": 5}
    one, two = (
        search_of(GaussianNB(), SMOOTHING, n_jobs=n, **options).fit(X, y).cv_results_
        for n in (1, 2)
    )
    assert one["params"] == two["params"]
    np.testing.assert_array_equal(one["mean_test_score"], two["mean_test_score"])


@pytest.mark.parametrize(
    ("verbose", "bar", "lines"), [(0, False, False), (1, True, False), (2, False, True)]
)
def test_progress(verbose, bar, lines, capsys):
    search_of(Toy(), LINE, verbose=verbose).fit(X)
    out, err = capsys.readouterr()
    assert ("12/12" in err, bool(out)) == (bar, lines)


def test_stateless_step_that_mixes_samples_stays_inside_the_folds():
    center = FunctionTransformer(lambda X: X - X.mean(axis=0))
    space = {"gaussiannb__var_smoothing": Real(1e-3, 1)}
    folds = KFold(3)
    search = search_of(make_pipeline(center, GaussianNB()), space, cv=folds, n_iter=3)
    assert_same_as_grid_search(search.fit(X, y), X, y)


@pytest.mark.parametrize(
    "options",
    [
        {"n_iter": 0},
        {"n_iter": 2.5},
        {"max_time": -1},
        {"patience": 0},
        {"fitness_threshold": "high"},
        {"leap": "frog"},
        {"screening": "no"},
        {"n_memeplexes": 0},
        {"memeplex_size": 1},
        {"initial_candidates": {"x": 0.5}},
        {"error_score": "ignore"},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        search_of(Toy(), LINE, **options).fit(X)


def test_precomputed_kernel_is_cut_on_both_axes():
    search = search_of(SVC(kernel="precomputed"), {"C": Real(1e-3, 1)}, n_iter=3)
    assert_same_as_grid_search(search.fit(X @ X.T, y), X @ X.T, y)
    with pytest.raises(ValueError, match="square kernel matrix"):
        search.fit(X, y)


def test_ctrl_c_with_several_jobs():
    search = interrupted_at(15).set_params(n_jobs=2)
    with parallel_config("threading"), pytest.warns(UserWarning, match="keeps its 6"):
        search.fit(X)
    assert search.stop_reason_ == "interrupted"
