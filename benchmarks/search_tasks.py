"""Tuning tasks on scikit-learn's data sets; the optimizer was not tuned on them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import datasets
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import accuracy_score, log_loss, r2_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from sklearn_pbsom.search import Categorical, Integer, Real, Vector


class Task(NamedTuple):
    space: dict
    score: Callable[[dict], float]  # Higher is better.


class TopFeatures(TransformerMixin, BaseEstimator):
    """Keep the `count` features of highest weight, each scaled by its weight."""

    def __init__(self, weights=None, count=None):
        self.weights = weights
        self.count = count

    def fit(self, X, y=None):
        self.kept_ = np.argsort(-np.array(self.weights), kind="stable")[: self.count]
        return self

    def transform(self, X):
        return X[:, self.kept_] * np.array(self.weights)[self.kept_]


def accuracy(model, X, y):
    return accuracy_score(y, model.predict(X))


def r2(model, X, y):
    return r2_score(y, model.predict(X))


def neg_log_loss(model, X, y):
    return -log_loss(y, model.predict_proba(X))


def neg_brier(model, X, y):
    truth = y[:, None] == model.classes_
    return -np.square(model.predict_proba(X) - truth).sum(axis=1).mean()


def cross_validated(estimator, X, y, scorer, space):
    splitter = StratifiedKFold if is_classifier(estimator) else KFold
    folds = list(splitter(3, shuffle=True, random_state=0).split(X, y))

    def score(params):
        model = clone(estimator).set_params(**params)
        try:
            scores = [scorer(model.fit(X[a], y[a]), X[b], y[b]) for a, b in folds]
        except ValueError:  # Training diverged.
            return -np.inf
        return float(np.mean(scores))

    return Task(space, score)


def load_tasks():
    digits, numerals = datasets.load_digits(return_X_y=True)
    patients, progress = datasets.load_diabetes(return_X_y=True)
    tumours, diagnoses = datasets.load_breast_cancer(return_X_y=True)
    wines, cultivars = datasets.load_wine(return_X_y=True)
    return {
        "PCA + SVC, digits": cross_validated(
            Pipeline([("pca", PCA(svd_solver="covariance_eigh")), ("svc", SVC())]),
            digits[::4] / 16,
            numerals[::4],
            accuracy,
            {
                "pca__n_components": Integer(4, 50),
                "pca__whiten": Categorical([False, True]),
                "svc__C": Real(1e-2, 1e3, log=True),
                "svc__gamma": Real(1e-4, 10, log=True),
                "svc__kernel": Categorical(["rbf", "poly", "sigmoid"]),
            },
        ),
        "Boosting, diabetes": cross_validated(
            GradientBoostingRegressor(random_state=0),
            patients,
            progress,
            r2,
            {
                "n_estimators": Integer(5, 30),
                "learning_rate": Real(0.01, 1, log=True),
                "max_depth": Integer(1, 6),
                "min_samples_leaf": Integer(1, 60, log=True),
                "max_features": Real(0.1, 1),
                "subsample": Real(0.3, 1),
            },
        ),
        "Selection + SGD, cancer": cross_validated(
            Pipeline(
                [
                    ("best", SelectKBest()),
                    (
                        "sgd",
                        SGDClassifier(
                            "log_loss",
                            penalty="elasticnet",
                            max_iter=20,
                            tol=None,
                            random_state=0,
                        ),
                    ),
                ]
            ),
            scale(tumours),
            diagnoses,
            neg_log_loss,
            {
                "best__k": Integer(1, 30),
                "sgd__alpha": Real(1e-6, 1, log=True),
                "sgd__l1_ratio": Real(0, 1),
                "sgd__eta0": Real(1e-4, 1, log=True),
                "sgd__learning_rate": Categorical(
                    ["constant", "invscaling", "optimal"]
                ),
            },
        ),
        "MLP, wine": cross_validated(
            MLPClassifier(max_iter=15, batch_size=64, random_state=0),
            scale(wines),
            cultivars,
            neg_log_loss,
            {
                "hidden_layer_sizes": Integer(2, 64, log=True),
                "activation": Categorical(["relu", "tanh", "logistic"]),
                "alpha": Real(1e-5, 10, log=True),
                "learning_rate_init": Real(1e-4, 1, log=True),
                "beta_1": Real(0.5, 0.99),
            },
        ),
        "Feature weights + kNN, wine": cross_validated(
            Pipeline([("top", TopFeatures()), ("knn", KNeighborsClassifier())]),
            scale(wines),
            cultivars,
            neg_brier,
            {
                "top__weights": Vector(0, 1, size=13, top="top__count"),
                "top__count": Integer(1, 13),
                "knn__n_neighbors": Integer(1, 40, log=True),
                "knn__weights": Categorical(["uniform", "distance"]),
                "knn__p": Categorical([1, 2]),
            },
        ),
    }
