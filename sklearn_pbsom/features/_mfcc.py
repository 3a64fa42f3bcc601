"""The transformer from audio to frames of cepstra."""

from dataclasses import fields
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_scalar

from .._runtime import parallel_map
from .._typing import Float32Array
from ..audio import useful_jobs
from ..audio._inputs import MAX_RATE, MIN_RATE, Audio, check_audio_list, describe_audio
from ._cepstra import CepstralView, analyze, matrices, select_frames
from ._output import FrameOutputMixin
from ._spectra import Framing


class MFCC(
    FrameOutputMixin,
    TransformerMixin,
    BaseEstimator,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]
):
    """Turn recordings into frames of mel-frequency cepstral coefficients.

    The defaults are those of Bouziane, Kharroubi and Zarghili (2018): c1 to c19 of
    the active speech. Nothing is learned, so `transform` works without `fit`.

    Parameters
    ----------
    n_mfcc : int, default=19
        Number of coefficients, counted from c1, or from c0 with `include_c0`.
    n_filters : int, default=None
        Number of triangular filters. None means 26, or as many more as `n_mfcc`
        needs.
    include_c0 : bool, default=False
        Whether to start at c0, the one coefficient that follows the gain.
    deltas : {0, 1, 2}, default=0
        Append no time derivative, the first, or the first two.
    scale : {"mel", "linear"} or float, default="mel"
        Spacing of the filters. A number is a knee in Hz, for even spacing in
        log(1 + f / knee): 700 is close to "mel", and a high knee to "linear".
    low_freq : float, default=0.0
        Lower edge of the lowest filter in Hz.
    high_freq : float, default=None
        Upper edge of the highest filter in Hz; None for half of `sample_rate`.
    drop_silence : bool, default=True
        Whether to keep only the active frames.
    silence_db : float, default=25.0
        Frames this many decibels below the level of the speech are silence.
    normalize : {None, "mean", "mean_variance"}, default=None
        What to standardize in each recording. Removing the mean removes a fixed
        microphone response, and with it much of the voice in a very short clip.
    sample_rate : int, default=16000
        Rate in Hz to which all audio is resampled.
    input_rate : float, default=None
        Rate in Hz of bare arrays. Other forms of audio carry their own.
    frame_length : float, default=0.025
        Seconds in a Hamming window.
    frame_step : float, default=0.01
        Seconds between the starts of consecutive frames, at most `frame_length`.
    preemphasis : float, default=0.95
        The coefficient a of the filter 1 - a / z.
    lifter : float, default=22
        Length of the sinusoidal lifter; 0 for none.
    remove_dc : bool, default=True
        Whether to subtract a DC offset, where there is one.
    n_jobs : int, default=None
        Recordings to work on at once; -1 for one on each core.
    verbose : bool, default=False
        Whether to draw a progress bar.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=16000)
    >>> (frames,) = MFCC(deltas=1).transform([(noise, 16000)])
    >>> frames.shape, frames.dtype
    ((99, 38), dtype('float32'))
    """

    # A clip's frames depend on no other clip, so a search may compute them once.
    transforms_each_sample = True

    def __init__(
        self,
        n_mfcc: int = 19,
        *,
        n_filters: int | None = None,
        include_c0: bool = False,
        deltas: int = 0,
        scale: str | float = "mel",
        low_freq: float = 0.0,
        high_freq: float | None = None,
        drop_silence: bool = True,
        silence_db: float = 25.0,
        normalize: str | None = None,
        sample_rate: int = 16000,
        input_rate: float | None = None,
        frame_length: float = 0.025,
        frame_step: float = 0.01,
        preemphasis: float = 0.95,
        lifter: float = 22,
        remove_dc: bool = True,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_mfcc = n_mfcc
        self.n_filters = n_filters
        self.include_c0 = include_c0
        self.deltas = deltas
        self.scale = scale
        self.low_freq = low_freq
        self.high_freq = high_freq
        self.drop_silence = drop_silence
        self.silence_db = silence_db
        self.normalize = normalize
        self.sample_rate = sample_rate
        self.input_rate = input_rate
        self.frame_length = frame_length
        self.frame_step = frame_step
        self.preemphasis = preemphasis
        self.lifter = lifter
        self.remove_dc = remove_dc
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any = None, y: object = None) -> Self:
        """Check the parameters. No audio is read.

        Parameters
        ----------
        X, y : ignored
            Present for pipelines.

        Returns
        -------
        self
        """
        self._settings()
        return self

    def transform(self, X: Any) -> list[Float32Array]:
        """Compute the frames of each recording.

        Parameters
        ----------
        X : list of audio
            Each item is anything that :func:`read_audio` takes. A lone recording
            counts as a list of one.

        Returns
        -------
        list of ndarray of shape (n_frames, n_mfcc * (1 + deltas))
            float32, one array for each recording.

        Raises
        ------
        FileNotFoundError
            If a file is missing.
        AudioError
            If a recording is empty, silent, undecodable or not finite.
        """
        recordings = check_audio_list(X)
        utterances = parallel_map(
            partial(self._frames, *self._settings()),
            list(enumerate(recordings)),
            n_jobs=useful_jobs(recordings, self.n_jobs),
            progress="Reading audio" if self.verbose else None,
        )
        return self._as_tables(utterances)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        """Name the columns of the frames: c1, ..., then delta_c1, ..., delta2_c1, ...

        Parameters
        ----------
        input_features : ignored
            Present for pipelines.

        Returns
        -------
        ndarray of shape (n_mfcc * (1 + deltas),)
            Strings.
        """
        first = 0 if self.include_c0 else 1
        names = [
            f"{prefix}c{first + k}"
            for prefix in ("", "delta_", "delta2_")[: 1 + self.deltas]
            for k in range(self.n_mfcc)
        ]
        return np.array(names, dtype=object)

    def _frames(
        self, view: CepstralView, framing: Framing, item: tuple[int, Audio]
    ) -> Float32Array:
        index, audio = item
        analysis = analyze(
            audio,
            [view],
            framing,
            silence_db=self.silence_db,
            input_rate=self.input_rate,
            name=describe_audio(audio, index),
        )
        return select_frames(
            analysis.cepstra[0],
            analysis.active if self.drop_silence else None,
            deltas=self.deltas,
            normalize=self.normalize,
        )

    def _check_range(self, name: str, kind: type, low: float, high: float) -> None:
        value = getattr(self, name)
        if not (isinstance(value, kind) and low <= value <= high):  # type: ignore[operator]
            number = "an integer" if kind is Integral else "a number"
            raise ValueError(
                f"{name} has to be {number} from {low:g} to {high:g}, got {value!r}."
            )

    def _settings(self) -> tuple[CepstralView, Framing]:
        """Check the parameters, and group them for `analyze`."""
        self._check_range("n_mfcc", Integral, 1, 1024)
        self._check_range("deltas", Integral, 0, 2)
        self._check_range("sample_rate", Integral, MIN_RATE, MAX_RATE)
        self._check_range("frame_length", Real, 0.001, 1)
        self._check_range("frame_step", Real, 0.001, self.frame_length)
        self._check_range("preemphasis", Real, 0, 1)
        self._check_range("lifter", Real, 0, np.inf)
        self._check_range("silence_db", Real, 1, np.inf)
        self._check_range("low_freq", Real, 0, self.sample_rate / 2)
        if self.high_freq is not None:
            self._check_range("high_freq", Real, 0, self.sample_rate / 2)
        if self.n_filters is not None:
            self._check_range("n_filters", Integral, 1, 1025)
        for name in ("include_c0", "drop_silence", "remove_dc"):
            check_scalar(getattr(self, name), name, (bool, np.bool_))
        if self.normalize not in (None, "mean", "mean_variance"):
            raise ValueError(
                "normalize has to be None, 'mean' or 'mean_variance', "
                f"got {self.normalize!r}."
            )

        values = dict(vars(self))
        values["sample_rate"] = int(self.sample_rate)
        if self.n_filters is None:
            values["n_filters"] = max(26, self.n_mfcc + (not self.include_c0))
        view = CepstralView(*(values[field.name] for field in fields(CepstralView)))
        framing = Framing(*(values[field.name] for field in fields(Framing)))
        matrices(view, framing)
        return view, framing

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags
