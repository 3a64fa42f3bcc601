"""Settings of `MFCC` and `SpeakerIdentifier`, tried on frames computed once."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from .._pipelines import steps_of
from .._typing import Array
from ..features import MFCC, select_frames
from ..mixture import DAEMMixture, EMMixture, SOEMMixture
from ..search import Integer, Real, Vector
from ..speaker import SpeakerIdentifier
from ..speaker._background import SETTINGS, default_background
from ..speaker._models import FRAMES_PER_COMPONENT, size_of

Settings = Mapping[str, Any]

_OF_FRONT = ("normalize", "deltas", "n_mfcc")
_OF_MIXTURE = ("n_components", "tol", "max_iter", "variance_floor")
_OF_ONE_SIZE = {"grid_shape", "weights_init", "means_init", "precisions_init"}
_MOST_CEPSTRA = 24  # More resolve the pitch, which changes from day to day.
_LOWEST_WEIGHT = 0.25  # To drop a feature is the job of `n_selected_features`.


def parts_of(model: Any) -> tuple[MFCC, SpeakerIdentifier]:
    """Return a pipeline's two steps, or say why it cannot be tuned."""
    steps = [step for _, step in steps_of(model)]
    if len(steps) == 2 and isinstance(steps[0], MFCC):
        kinds = type(None), EMMixture, DAEMMixture, SOEMMixture
        if isinstance(steps[1], SpeakerIdentifier):
            mixture = steps[1].mixture
            form = getattr(mixture, "covariance_type", None) or "diag"
            if isinstance(mixture, kinds) and form in ("diag", "spherical"):
                return steps[0], steps[1]
    raise TypeError(
        "Expected make_pipeline(MFCC(), SpeakerIdentifier(mixture)), with no mixture "
        "or a diagonal or spherical EMMixture, DAEMMixture or SOEMMixture; got "
        f"{model!r}. Tune other models with SFLASearchCV."
    )


@dataclass(frozen=True)
class Family:
    """A pipeline, and the pipelines that differ from it by some settings."""

    model: Any

    def widest(self) -> MFCC:
        """Return the front end whose frames hold those of every member."""
        front = parts_of(self.model)[0]
        n_filters = front._settings()[0].n_filters
        most = min(_MOST_CEPSTRA, n_filters - (not front.include_c0))
        widest: MFCC = clone(front).set_params(
            n_mfcc=max(front.n_mfcc, most),
            n_filters=n_filters,
            deltas=max(front.deltas, 1),
            normalize=None,
        )
        return widest

    def _mixture(self) -> Any:
        mixture = parts_of(self.model)[1].mixture
        return default_background() if mixture is None else clone(mixture)

    def space(self) -> dict[str, Any]:
        """Return what to search, apart from the feature weights."""
        front, widest, usual = parts_of(self.model)[0], self.widest(), self.usual()
        most = usual["n_components"]
        tol, max_iter = usual["tol"], usual["max_iter"]
        return {
            "normalize": list(dict.fromkeys([front.normalize, None, "mean"])),
            "deltas": list(range(widest.deltas + 1)),
            "n_mfcc": Integer(min(front.n_mfcc, 12), widest.n_mfcc),
            "relevance": [0.0, SETTINGS.relevance, 16.0, 64.0],
            "compensation": Real(0, 3),
            "n_components": Integer(max(most // 8, 1), most, log=True),
            "variance_floor": Real(0, max(usual["variance_floor"], 0.6)),
            "tol": Real(tol, 20 * tol, log=True),
            "max_iter": Integer(min(max_iter, 5), max(max_iter, 100), log=True),
        }

    def present(self) -> dict[str, Any]:
        """Return the settings of the model's front end and mixture."""
        front, mixture = parts_of(self.model)[0], self._mixture()
        present = {name: getattr(front, name) for name in _OF_FRONT}
        present |= {name: getattr(mixture, name) for name in _OF_MIXTURE}
        size = size_of(mixture) or size_of(default_background())
        return present | {"n_components": size}

    def usual(self) -> dict[str, Any]:
        """Return those, with adaptation and compensation as the default has them."""
        present = self.present()
        return present | {
            "relevance": SETTINGS.relevance,
            "compensation": SETTINGS.compensation,
            # A tighter one lowers no errors of a background, and takes thrice the time.
            "tol": max(present["tol"], default_background().tol),
            "max_iter": present["max_iter"] or 1,
        }

    def weight_space(self, settings: Settings) -> dict[str, Any]:
        """Return the m and c of Peng and Huang for a member, starting at all equal."""
        width = settings["n_mfcc"] * (1 + settings["deltas"])
        return {
            "n_selected_features": Integer(-(-2 * width // 3), width, start=width),
            "feature_weights": Vector(
                _LOWEST_WEIGHT,
                1,
                width,
                top="n_selected_features",
                start=(1.0,) * width,
            ),
        }

    def member(self, settings: Settings, n_frames: Mapping[Any, int]) -> Any:
        """Return an unfitted pipeline that speakers with so many frames can train.

        No settings give the model as it is, unless its mixture is too large.
        """
        model = clone(self.model)
        front, identifier = parts_of(model)
        if settings:
            if front.n_mfcc > _MOST_CEPSTRA:  # Their number would set that of filters.
                front.set_params(n_filters=self.widest().n_filters)
            front.set_params(**{name: settings[name] for name in _OF_FRONT})
            mixture = self._mixture()
            mixture.set_params(**{name: settings[name] for name in _OF_MIXTURE})
            fixed = _OF_ONE_SIZE & mixture.get_params().keys()
            mixture.set_params(**dict.fromkeys(fixed))
            identifier.set_params(
                mixture=mixture,
                relevance=settings["relevance"],
                compensation=settings["compensation"],
                feature_weights=settings.get("feature_weights"),
                n_selected_features=settings.get("n_selected_features"),
            )
        size = getattr(identifier.mixture, "n_components", None)
        if isinstance(size, Integral):
            shared = sum(n_frames.values()) // FRAMES_PER_COMPONENT
            most = shared if identifier.relevance else min(n_frames.values())
            identifier.mixture.set_params(n_components=max(min(int(size), most), 1))
        return model


def count_frames(utterances: list[Array], speakers: Array) -> Counter[Any]:
    """Return the number of frames of each speaker."""
    counts: Counter[Any] = Counter()
    for frames, speaker in zip(utterances, speakers.tolist(), strict=True):
        counts[speaker] += len(frames)
    return counts


class Candidate(BaseEstimator):
    """A member of a family, as an estimator of the frames of its widest front end."""

    def __init__(self, family: Family, settings: Settings) -> None:
        self.family = family
        self.settings = settings

    def set_params(self, **params: Any) -> Self:
        """Take settings under their own names."""
        self.settings = {**self.settings, **params}
        return self

    def fit(self, X: list[Array], y: Array) -> Self:
        """Train the member's identifier."""
        model = self.family.member(self.settings, count_frames(X, y))
        self.front_, identifier = parts_of(model)
        identifier.set_params(n_jobs=None, verbose=0, unknown_label=None, priors=None)
        self.identifier_ = identifier.fit(self._narrowed(X), y)
        self.classes_ = identifier.classes_
        return self

    def score_speakers(self, X: list[Array]) -> Array:
        """Score utterances against the speakers."""
        return self.identifier_.score_speakers(self._narrowed(X))

    def predict(self, X: list[Array]) -> Array:
        """Name the speakers."""
        return self.identifier_.predict(self._narrowed(X))

    def _narrowed(self, X: list[Array]) -> list[Array]:
        """Return the frames that the member's own front end would give."""
        front = self.front_
        starts = np.arange(front.deltas + 1) * self.family.widest().n_mfcc
        columns = (starts[:, None] + np.arange(front.n_mfcc)).ravel()
        return [
            select_frames(frames.take(columns, axis=1), normalize=front.normalize)
            for frames in X
        ]
