from collections import Counter

import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_pbsom.search import Real, SFLASearchCV

callback = pytest.importorskip("sklearn.callback")
# scikit-learn 1.9 asks only for the attribute.
Propagated = getattr(callback, "AutoPropagatedCallbackMixin", object)
X, y = load_iris(return_X_y=True)


class Log(callback.FitCallback):
    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        self.events.append(("setup", estimator, context.task_name))

    def teardown(self, estimator, context):
        self.events.append(("teardown", estimator, context.task_name))

    def on_fit_task_begin(self, estimator, context):
        self.events.append(("begin", estimator, context.task_name))

    def on_fit_task_end(self, estimator, context):
        self.events.append(("end", estimator, context.task_name))


class DeepLog(Log, Propagated):
    max_propagation_depth = None


def search_of():
    model = make_pipeline(StandardScaler(), LogisticRegression())
    space = {"logisticregression__C": Real(1e-4, 10, log=True)}
    return SFLASearchCV(model, space, n_iter=8, cv=3, random_state=0)


def test_callbacks_see_the_search_and_each_fit():
    log = Log()
    search = search_of().set_callbacks(log).fit(X, y)
    tasks = {
        "fit": 1,
        "search": 1,
        "candidate-split-evaluation": search.cv_results_["n_splits_scored"].sum(),
        "refit-with-best-params": 1,
    }
    for hook in "begin", "end":
        assert Counter(task for h, _, task in log.events if h == hook) == tasks
    assert (log.events[0][0], log.events[-1][0]) == ("setup", "teardown")
    assert all(estimator is search for _, estimator, _ in log.events)


def test_callbacks_reach_the_steps_and_change_no_result():
    log = DeepLog()
    watched, plain = search_of().set_callbacks(log).fit(X, y), search_of().fit(X, y)
    models = {id(e) for _, e, _ in log.events if isinstance(e, LogisticRegression)}
    assert len(models) >= watched.cv_results_["n_splits_scored"].sum()
    assert watched.history_["score"].tolist() == plain.history_["score"].tolist()
