"""The classes that a model file may name, and how each is taken apart and rebuilt."""

import inspect
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator

# Files hold only the names, so a class may move. Modules are imported on first need.
_NAMES_BY_MODULE = {
    "..features": ("CepstralView", "FrameWise", "MFCC"),
    "..mixture": ("DAEMMixture", "EMMixture", "MAPMixture", "SOEMMixture"),
    "..search": (
        "Categorical",
        "Integer",
        "Real",
        "SFLASearchCV",
        "SegmentAccuracy",
        "Vector",
    ),
    "..speaker": ("SpeakerIdentifier", "SpeakerRecognizer", "Supervectors"),
    "..encoders._background": ("Background", "BandViews", "Speech"),
    "..encoders._calibration": ("Calibration", "StrangerSpread"),
    "..encoders._gallery": ("Voiceprint",),
    "..speaker._identifier": ("SpeakerModel",),
    "..encoders._space": ("Aligner", "SupervectorSpace"),
    "sklearn.frozen": ("FrozenEstimator",),
    "sklearn.model_selection": (
        "GroupKFold",
        "KFold",
        "LeaveOneGroupOut",
        "StratifiedGroupKFold",
        "StratifiedKFold",
    ),
    "sklearn.pipeline": ("Pipeline",),
}
MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}


@cache
def class_named(name: str) -> type | None:
    """Return the class that files call `name`, or None if it is not allowed."""
    if name not in MODULES:
        return None
    found: type = getattr(import_module(MODULES[name], __package__), name)
    return found


@cache
def _parameters(cls: type) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(cls).parameters


def take_apart(instance: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the constructor's arguments, and what was set on the instance since."""
    cls: type = type(instance)
    name, parameters = cls.__name__, _parameters(cls)
    params = {key: getattr(instance, key) for key in parameters}
    if MODULES[name].startswith("sklearn."):
        # Without its defaults, the file also opens under a scikit-learn that lacks
        # some of them. A pipeline's cache folder is no part of the model.
        params.pop("memory", None)
        return {k: v for k, v in params.items() if v is not parameters[k].default}, {}
    if not isinstance(instance, BaseEstimator):
        return params, {}
    state = {k: v for k, v in instance.__getstate__().items() if k not in params}
    if name == "SFLASearchCV":
        state.pop("scorer_", None)
    return params, state


def rebuild(cls: type, params: dict[str, Any], state: dict[str, Any]) -> Any:
    """Undo `take_apart`."""
    if "memory" in params:
        raise ValueError("it names a cache folder, from which pickles would be read")
    if hidden := [key for key in state if hasattr(cls, key)]:
        raise ValueError(f"it replaces {cls.__name__}.{hidden[0]}")
    instance = cls(**params)
    vars(instance).update(state)
    if cls.__name__ == "SFLASearchCV" and "multimetric_" in state:
        instance.scorer_ = _scorer(instance)
    return instance


def _scorer(search: Any) -> Any:
    """Make a search's `scorer_` again: scikit-learn's scorers hold functions."""
    from sklearn.metrics import check_scoring

    scoring = search.scoring
    if not search.multimetric_:
        return check_scoring(search.estimator, scoring)
    named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    return {name: check_scoring(search.estimator, one) for name, one in named.items()}
