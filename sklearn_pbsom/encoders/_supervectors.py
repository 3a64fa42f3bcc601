"""The transformer from utterances to vectors of one length."""

from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    clone,
)
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from .._runtime import parallel_map, single_threaded_blas
from .._typing import Array
from ..features import check_utterances
from ..mixture import EMMixture, Gaussians
from ._space import Aligner, SupervectorSpace, temper

# The background is fitted to an even sample of about this many frames a component.
_FRAMES_PER_COMPONENT = 1000
_DEFAULT_COMPONENTS = 64


class Supervectors(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turn each utterance into one vector, for any classifier or clusterer.

    The vector tells how the utterance differs from a background mixture: the shifts
    of the means under MAP adaptation, in deviations, scaled to unit length. The
    product of two vectors is their cosine.

    Parameters
    ----------
    background : mixture, default=None
        One of our mixtures or a `GaussianMixture`. A clone is fitted to the frames,
        so wrap a fitted one in `FrozenEstimator`. None is an `EMMixture` of 64
        components, or of fewer where there are under 20 frames for each.
    relevance : float, default=6.0
        The number of frames that each background component is worth.
    beta : float, default=0.5
        Inverse temperature of the posteriors. Below 1, a frame informs several
        components, and a small change of the frame changes the vector less.
    exponent : float, default=0.75
        The size of each shift is raised to this power. Below 1, a few large shifts
        cannot outweigh many small ones.
    n_aligning : int, default=0
        If positive, the background sees only this many leading features, and the
        vector describes only the others. A coarse view can then decide which sound
        was said, and a fine view how it was said.
    n_channel_directions : int, default=0
        Shrink vectors along this many directions in which one speaker's utterances
        differ most. It needs `y`, and speakers heard through several channels.
    n_voice_directions : int, default=0
        Then shrink them, more gently, along this many directions in which all
        utterances differ most, such as that from low to high voices.
    random_state : int or RandomState, default=None
        Seeds the directions, and a background that has no seed of its own.
    n_jobs : int, default=None
        Utterances to work on at once; -1 for one on each core.

    Attributes
    ----------
    background_ : mixture
        The fitted background.
    space_ : SupervectorSpace
        All that `transform` needs, as plain arrays.
    n_features_in_ : int
        Width of the frames.

    Examples
    --------
    >>> from sklearn_pbsom import EMMixture
    >>> utterances = np.random.default_rng(0).normal(size=(5, 100, 3))
    >>> Supervectors(EMMixture(4), random_state=0).fit_transform(utterances).shape
    (5, 12)
    """

    space_: SupervectorSpace

    def __init__(
        self,
        background: Any = None,
        *,
        relevance: float = 6.0,
        beta: float = 0.5,
        exponent: float = 0.75,
        n_aligning: int = 0,
        n_channel_directions: int = 0,
        n_voice_directions: int = 0,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.background = background
        self.relevance = relevance
        self.beta = beta
        self.exponent = exponent
        self.n_aligning = n_aligning
        self.n_channel_directions = n_channel_directions
        self.n_voice_directions = n_voice_directions
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        if self.background is not None and not hasattr(
            self.background, "covariance_type"
        ):
            raise TypeError(
                "background has to be a mixture, such as EMMixture(64); got "
                f"{self.background!r}."
            )
        for name in ("relevance", "beta", "exponent"):
            value = getattr(self, name)
            check_scalar(value, name, Real)
            if not 0 < value < np.inf:
                raise ValueError(f"{name} has to be positive and finite, got {value}.")
        for name in ("n_channel_directions", "n_voice_directions"):
            check_scalar(getattr(self, name), name, Integral, min_val=0)
        last = self.n_features_in_ - 1
        check_scalar(self.n_aligning, "n_aligning", Integral, min_val=0, max_val=last)

    def _speakers(self, utterances: list[Array], y: ArrayLike | None) -> Array:
        """Return a number for the speaker of each utterance."""
        if not self.n_channel_directions:
            return np.zeros(len(utterances), int)
        if y is None:
            raise ValueError(
                "Supervectors requires y to be passed, but the target y is None. "
                "Name each utterance's speaker, or set n_channel_directions=0."
            )
        check_consistent_length(utterances, y)
        return np.unique(column_or_1d(y), return_inverse=True)[1]

    def _fit_background(self, utterances: list[Array], seed: int) -> tuple[Any, Array]:
        """Return the fitted background, and the sample of frames that it saw."""
        n_frames = sum(map(len, utterances))
        if self.background is None:
            size = max(1, min(_DEFAULT_COMPONENTS, n_frames // 20))
            background = EMMixture(size, variance_floor=0.01)
        else:
            background = clone(self.background)
        if not hasattr(background, "means_") and background.random_state is None:
            background.set_params(random_state=seed)
        asked = background.n_components
        size = _DEFAULT_COMPONENTS if isinstance(asked, str) else asked
        step = max(1, n_frames // (_FRAMES_PER_COMPONENT * size))
        starts = np.cumsum([0, *map(len, utterances[:-1])])
        sample = np.concatenate(
            [
                frames[-i % step :: step]
                for i, frames in zip(starts, utterances, strict=True)
            ]
        )
        return background.fit(sample[:, : self.n_aligning or None], None), sample

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Learn the background, and the directions to shrink.

        Parameters
        ----------
        X : list of ndarray of shape (n_frames, n_features), or 3-D or 2-D array
            Utterances. A 2-D array holds one frame for each.
        y : array-like of shape (n_utterances,), default=None
            Their speakers; used only with `n_channel_directions`.

        Returns
        -------
        self
        """
        utterances = check_utterances(X, estimator=self)
        self._check_parameters()
        speakers = self._speakers(utterances, y)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with single_threaded_blas:
            background, sample = self._fit_background(utterances, seed)
            mixture = Gaussians.of(background)
            weights, covariances = temper(mixture, self.beta)
            aligner = Aligner(
                weights,
                mixture.means,
                covariances,
                Gaussians.of(background).form.name,
                int(self.n_aligning),
            )
            space = SupervectorSpace.plain(
                aligner, sample, self.relevance, self.exponent
            )
            if self.n_channel_directions or self.n_voice_directions:
                space = space.compensated(
                    parallel_map(aligner.sums, utterances, n_jobs=self.n_jobs),
                    speakers,
                    self.n_channel_directions,
                    self.n_voice_directions,
                    seed,
                )
        self.background_, self.space_ = background, space
        return self

    def transform(self, X: Any) -> Array:
        """Compute the supervector of each utterance.

        Parameters
        ----------
        X : list of ndarray of shape (n_frames, n_features), or 3-D or 2-D array
            Utterances.

        Returns
        -------
        ndarray of shape (n_utterances, n_components * (n_features - n_aligning))
            float32 rows of unit length.
        """
        check_is_fitted(self, "space_")
        utterances = check_utterances(X, estimator=self, reset=False)
        vector = partial(_supervector, self.space_)
        return np.array(parallel_map(vector, utterances, n_jobs=self.n_jobs))

    @property
    def _n_features_out(self) -> int:
        return self.space_.origin.size

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = bool(self.n_channel_directions)
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _supervector(space: SupervectorSpace, frames: Array) -> Array:
    return space.vector(space.aligner.sums(frames))[0]
