"""The transformer from audio to voice vectors."""

import os
from collections.abc import Iterable
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.metaestimators import available_if

from .._runtime import parallel_map
from .._typing import Array
from ..audio import (
    Audio,
    SilentAudioError,
    check_audio_list,
    describe_audio,
    useful_jobs,
)
from ..features import Passage, passages
from ..features._output import FrameOutputMixin
from ._background import Background
from ._choice import as_encoder
from ._protocol import Encoder, summed
from ._stretches import speech_windows

_SHORTEST_WINDOW_SECONDS = 0.25  # About a syllable.


def no_speech(name: str) -> SilentAudioError:
    """Return the error for a recording in which no passage was found."""
    return SilentAudioError(
        f"There is no speech in {name}: it is silence, music, a noise or shorter than "
        "a syllable. Check the recording, or leave it out."
    )


def total_statistics(
    encoder: Encoder, heard: Iterable[Passage], name: str, *, brief: bool = False
) -> Any:
    """Return the sum of the passages' statistics; none at all is an error."""
    total = summed(encoder.describe(passage, brief=brief) for passage in heard)
    if total is None:
        raise no_speech(name)
    return total


class VoiceEncoder(FrameOutputMixin, TransformerMixin, BaseEstimator):
    """Turn each recording into a vector of unit length, whose cosines compare voices.

    Only the speech is heard. Nothing is learned, so `transform` works without `fit`.

    Parameters
    ----------
    encoder : "classical", "campplus" or path, default="classical"
        "campplus" is a neural network of 192 dimensions, which needs the extra
        ``neural`` and is downloaded once. A path is that of an ONNX file with
        sherpa-onnx's metadata. "classical" gives supervectors of 32,768 dimensions.
    window : float, default=None
        Seconds of speech in a window. If given, each recording becomes an array with
        a row for each window, as `SpeakerIdentifier` takes it.
    background : Background, default=None
        That of the classical encoder. None is the one that comes with the package.
    input_rate : float, default=None
        Rate in Hz of bare arrays. Other forms of audio carry their own.
    n_jobs : int, default=None
        Recordings to work on at once; -1 for one on each core.
    verbose : bool, default=False
        Whether to draw a progress bar.

    Examples
    --------
    >>> from sklearn_pbsom.datasets import make_speakers
    >>> voices = make_speakers(2, n_recordings=1, n_clips=2, random_state=0)
    >>> vectors = VoiceEncoder().transform(voices.data)
    >>> int(np.argmax(vectors[1:] @ vectors[0]))  # The other clip of that voice.
    0
    """

    # A clip's vector depends on no other clip, so a search may compute it once.
    transforms_each_sample = True

    def __init__(
        self,
        encoder: str | os.PathLike[str] = "classical",
        *,
        window: float | None = None,
        background: Background | None = None,
        input_rate: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.encoder = encoder
        self.window = window
        self.background = background
        self.input_rate = input_rate
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any = None, y: object = None) -> Self:
        """Check the parameters, and fetch the network. No audio is read.

        Parameters
        ----------
        X, y : ignored
            Present for pipelines.

        Returns
        -------
        self
        """
        self._encoder()
        return self

    def transform(self, X: Any) -> Any:
        """Compute the vector of each recording.

        Parameters
        ----------
        X : list of audio
            Each item is anything that :func:`read_audio` takes.

        Returns
        -------
        ndarray of shape (n_recordings, n_dimensions)
            float32. With `window`, a list of arrays (n_windows, n_dimensions).

        Raises
        ------
        AudioError
            If a recording cannot be read, or holds no speech.
        """
        recordings = check_audio_list(X)
        rows = parallel_map(
            partial(self._vectors, self._encoder()),
            list(enumerate(recordings)),
            n_jobs=useful_jobs(recordings, self.n_jobs),
            progress="Listening" if self.verbose else None,
        )
        return np.array(rows) if self.window is None else self._as_tables(rows)

    # With it, scikit-learn would put all recordings' windows into one DataFrame.
    @available_if(lambda self: self.window is None)  # type: ignore[untyped-decorator]
    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Name the columns voice0, voice1 and so on, if there is no `window`.

        Parameters
        ----------
        input_features : ignored
            Present for pipelines.

        Returns
        -------
        ndarray of shape (n_dimensions,)
            Strings.
        """
        width = self._encoder().n_dimensions
        return np.array([f"voice{i}" for i in range(width)], dtype=object)

    def _encoder(self) -> Encoder:
        if self.window is not None:
            check_scalar(self.window, "window", Real, min_val=_SHORTEST_WINDOW_SECONDS)
        return as_encoder(self.encoder, background=self.background)

    def _vectors(self, encoder: Encoder, item: tuple[int, Audio]) -> Array:
        name = describe_audio(item[1], item[0])
        heard = passages(item[1], input_rate=self.input_rate, name=name)
        if self.window is None:
            return encoder.vector(total_statistics(encoder, heard, name))
        cut = (one for whole in heard for one in speech_windows(whole, self.window))
        if not (rows := [encoder.vector(encoder.describe(one)) for one in cut]):
            raise no_speech(name)
        return np.array(rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags
