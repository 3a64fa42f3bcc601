"""Tuning tasks on real data; the search's constants were not chosen on them."""

import ast
from collections.abc import Callable
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from sklearn_pbsom.search import Categorical, Integer, Real

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


class Task(NamedTuple):
    """A function to maximize."""

    space: dict
    score: Callable[[dict], float]


class Problem(NamedTuple):
    """An estimator to tune, with data for the search and data held out from it."""

    estimator: Any
    space: dict
    scoring: str
    X: Any
    X_held_out: Any
    y: Any
    y_held_out: Any


def split(X, y, n_train):
    return train_test_split(X, y, train_size=n_train, stratify=y, random_state=0)


def docstrings(package, topics, n_words=30):
    """Return the first words of each docstring in some subpackages, and its topic."""
    found = {}
    for topic in topics:
        for path in sorted((files(package) / topic).glob("*.py")):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.FunctionDef | ast.ClassDef):
                    words = (ast.get_docstring(node) or "").split()
                    if len(words) >= 10:
                        found[" ".join(words[:n_words])] = topic
    return np.array(list(found), dtype=object), np.array(list(found.values()))


def boosting():
    space = {
        "learning_rate": Real(0.01, 1, log=True),
        "max_iter": Integer(10, 150, log=True),
        "max_leaf_nodes": Integer(2, 32, log=True),
        "min_samples_leaf": Integer(2, 60, log=True),
        "l2_regularization": Real(1e-3, 30, log=True),
        "max_features": Real(0.1, 1),
    }
    model = HistGradientBoostingClassifier(max_bins=32, random_state=0)
    data = split(*datasets.load_breast_cancer(return_X_y=True), 350)
    return Problem(model, space, "neg_log_loss", *data)


def svm():
    space = {
        "C": Real(1e-2, 1e3, log=True),
        "gamma": Real(1e-5, 1, log=True),
        "kernel": Categorical(["rbf", "poly", "sigmoid"]),
        "degree": Integer(2, 5),
        "coef0": Real(0, 2),
    }
    data = split(*datasets.load_digits(return_X_y=True), 900)
    return Problem(SVC(), space, "accuracy", *data)


def text():
    space = {
        "words__ngram_range": Categorical([(1, 1), (1, 2)]),
        "words__min_df": Integer(1, 4),
        "words__max_df": Real(0.1, 1),
        "tfidf__sublinear_tf": Categorical([False, True]),
        "tfidf__use_idf": Categorical([False, True]),
        "sgd__alpha": Real(1e-7, 1e-1, log=True),
        "sgd__loss": Categorical(["hinge", "log_loss", "modified_huber"]),
    }
    steps = {
        "words": CountVectorizer(),
        "tfidf": TfidfTransformer(),
        "sgd": SGDClassifier(random_state=0),
    }
    topics = "integrate", "interpolate", "linalg", "optimize", "signal", "spatial"
    data = split(*docstrings("scipy", topics), 700)
    return Problem(Pipeline(list(steps.items())), space, "accuracy", *data)


PROBLEMS = {"Boosting": boosting, "SVM": svm, "Text": text}
