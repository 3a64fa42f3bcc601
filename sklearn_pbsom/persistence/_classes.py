"""The classes that a model file may name, and how each is taken apart and rebuilt."""

import inspect
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator

from ._records import hints_of, typed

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
        "SmoothAccuracy",
        "Vector",
    ),
    "..encoders": ("Background", "Supervectors", "VoiceEncoder"),
    "..diarization": ("SpeakerDiarizer", "SpeakerGrouper"),
    "..speaker": ("SpeakerIdentifier", "SpeakerRecognizer"),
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
_REQUESTS = "metadata_requests"
_ROUTED_METHODS = (
    "fit",
    "partial_fit",
    "predict",
    "predict_proba",
    "decision_function",
    "score",
    "split",
    "transform",
    "inverse_transform",
)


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
    if "checkpoint" in params:  # A later fit would write where the file says.
        params["checkpoint"] = None
    if MODULES[name].startswith("sklearn."):
        # Without its defaults, the file also opens under a scikit-learn that lacks
        # some of them. A pipeline's cache folder is no part of the model.
        params.pop("memory", None)
        given = {k: v for k, v in params.items() if v is not parameters[k].default}
        return given, _requests(instance)
    if not isinstance(instance, BaseEstimator):
        return params, {}
    state = {k: v for k, v in instance.__getstate__().items() if k not in params}
    if name == "SFLASearchCV":
        state.pop("scorer_", None)
    state.pop("_metadata_request", None)
    return params, state | _requests(instance)


def _requests(instance: Any) -> dict[str, Any]:
    """Return what `set_fit_request` and its like were told, by method, as state."""
    if (routing := vars(instance).get("_metadata_request")) is None:
        return {}
    asked = {m: getattr(routing, m).requests for m in _ROUTED_METHODS}
    settable = (m for m in asked if hasattr(instance, f"set_{m}_request"))
    return {_REQUESTS: {m: dict(asked[m]) for m in settable if asked[m]}}


def rebuild(cls: type, params: dict[str, Any], state: dict[str, Any]) -> Any:
    """Undo `take_apart`."""
    if "memory" in params:
        raise ValueError("it names a cache folder, from which pickles would be read")
    if hidden := [key for key in state if hasattr(cls, key)]:
        raise ValueError(f"it replaces {cls.__name__}.{hidden[0]}")
    params.pop("checkpoint", None)
    hints, requests = hints_of(cls), state.pop(_REQUESTS, {})
    instance = cls(**{key: typed(one, hints.get(key)) for key, one in params.items()})
    vars(instance).update({k: typed(one, hints.get(k)) for k, one in state.items()})
    for method, asked in requests.items():
        with config_context(enable_metadata_routing=True):
            getattr(instance, f"set_{method}_request")(**asked)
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
