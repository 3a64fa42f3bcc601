"""What an identifier's parameters come to, given the utterances that fit it."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state, check_scalar

from .._typing import Array
from ..mixture import MAPMixture
from ._background import SETTINGS, SharedBackground, are_sequences, default_background
from ._models import (
    FRAMES_PER_COMPONENT,
    Trainer,
    default_mixture,
    require_frames,
    size_of,
)


def select_features(
    feature_weights: Any, n_kept: int | None, n_features: int
) -> tuple[Array, Array]:
    """Return the indices of the features to keep, and their weights."""
    weights = np.ones(n_features)
    if feature_weights is not None:
        weights = np.asarray(feature_weights, dtype=np.float64)
    if weights.shape != (n_features,) or not np.isfinite(weights).all():
        raise ValueError(
            f"feature_weights needs a finite number for each of {n_features} "
            f"features, got {feature_weights!r}."
        )
    if weights.min() < 0 or not weights.any():
        raise ValueError("feature_weights must be non-negative and not all 0.")
    if n_kept is not None:
        check_scalar(
            n_kept, "n_selected_features", Integral, min_val=1, max_val=n_features
        )
    kept = np.sort(np.argsort(-weights, kind="stable")[:n_kept])
    kept = kept[weights[kept] > 0]
    return kept, weights[kept]


def given_priors(priors: Any, classes: list[Any]) -> list[float | None]:
    """Return each class's prior, or None for each if the user gave no numbers."""
    n_classes = len(classes)
    if priors is None or (isinstance(priors, str) and priors == "uniform"):
        return [None] * n_classes
    values = np.asarray(priors)
    if not (
        values.shape == (n_classes,)
        and values.dtype.kind in "fiu"
        and values.min() > 0
        and abs(values.sum() - 1) < 1e-4
    ):
        raise ValueError(
            f"priors has to be None, 'uniform', or {n_classes} positive numbers that "
            f"sum to 1, in the order of the sorted labels; got {priors!r}."
        )
    keys = list(priors.keys()) if hasattr(priors, "keys") else classes
    if keys != classes and set(keys) == set(classes):  # As `value_counts` gives them.
        raise ValueError(
            f"priors are read in the order of the sorted labels, but are labelled "
            f"{keys}. Call sort_index() on them."
        )
    return [float(value) for value in values]


def _seeded(mixture: Any, random_state: Any) -> Any:
    """Return a clone with the identifier's seed, or with some seed if it has none."""
    if not hasattr(mixture, "score_samples"):
        raise TypeError(
            "mixture has to be a density with score_samples, such as "
            f"EMMixture(128); got {mixture!r}."
        )
    template = clone(mixture)
    seeds = [
        name
        for name, value in template.get_params().items()
        if name.rpartition("__")[2] == "random_state"
        and (value is None or random_state is not None)
        and not name.startswith("background__")  # `MAPMixture` passes its own on.
    ]
    if seeds:
        seed = int(check_random_state(random_state).randint(2**31 - 1))
        template.set_params(**dict.fromkeys(seeds, seed))
    return template


def _amount(identifier: Any, name: str) -> float | None:
    """Return `relevance` or `compensation` as a number, or None for "auto"."""
    value = getattr(identifier, name)
    if value is None:
        return None if identifier.mixture is None else 0.0
    if isinstance(value, str) and value == "auto":
        return None
    if not (isinstance(value, Real) and 0 <= float(value) < np.inf):
        raise ValueError(f"{name} must be None, 'auto' or 0 or more, got {value!r}.")
    return float(value)


def _background(
    identifier: Any, template: Any, utterances: list[Array]
) -> SharedBackground | None:
    """Train the background, if the parameters and the utterances call for one."""
    amounts = [_amount(identifier, name) for name in ("relevance", "compensation")]
    n_frames = sum(map(len, utterances))
    if amounts == [0, 0] or n_frames == len(utterances):
        return None
    mixture = template
    if identifier.mixture is None:
        mixture = default_background().set_params(random_state=template.random_state)
    form = getattr(mixture, "covariance_type", "other") or "diag"
    n_needed = FRAMES_PER_COMPONENT * size_of(mixture)
    suits = (
        None in amounts
        and form in ("diag", "spherical")
        and n_frames >= n_needed
        and are_sequences(utterances)
    )
    usuals = SETTINGS.relevance, SETTINGS.compensation
    relevance, compensation = (
        usual * suits if amount is None else amount
        for amount, usual in zip(amounts, usuals, strict=True)
    )
    if not (relevance or compensation):
        return None
    if form not in ("diag", "spherical"):
        raise ValueError(
            "relevance and compensation need a diagonal or spherical Gaussian mixture "
            f"such as EMMixture(128), not {identifier.mixture!r}. Set both to 0."
        )
    for name in "means_init", "precisions_init":
        if getattr(mixture, name, None) is not None:
            raise ValueError(
                f"{name} cannot start a background, which is fitted to standardized "
                "frames and their deltas. Leave it out, or set relevance and "
                "compensation to 0."
            )
    if identifier.mixture is None and n_frames < n_needed:
        mixture.set_params(n_components=max(n_frames // FRAMES_PER_COMPONENT, 1))
    require_frames(mixture, n_frames, "The whole enrollment")
    return SharedBackground.train(mixture, utterances, relevance, compensation)


def trainer_for(identifier: Any, utterances: list[Array]) -> Trainer:
    """Return how to model the speakers; train what they share on the utterances."""
    given = identifier.mixture
    template = _seeded(
        default_mixture() if given is None else given, identifier.random_state
    )
    background = _background(identifier, template, utterances)
    if isinstance(template, MAPMixture) and not template.has_fitted_background:
        template.background = template.fitted_background(np.concatenate(utterances))
    return Trainer(template, given is None, background)
