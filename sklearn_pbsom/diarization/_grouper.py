"""Sort unlabelled clips by voice."""

from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.cluster.hierarchy import cut_tree, fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_scalar

from .._runtime import parallel_stream
from .._typing import Array
from ..audio import (
    Audio,
    SilentAudioError,
    check_audio_list,
    describe_audio,
    read_audio,
    useful_jobs,
)
from ..audio._each import ErrorHandler, is_fault_of, map_recordings
from ..encoders import Encoder, as_encoder
from ..encoders._voice_encoder import total_statistics
from ..features import passages
from ._linkage import reliability, settings_of, voice_products

# Each clip is compared with every other, which takes about 2 GB for this many.
MAX_CLIPS = 10_000
NO_GROUP = -1


def _vector(
    encoder: Encoder, input_rate: float | None, item: tuple[int, Audio]
) -> tuple[Array, float] | Exception:
    """Return a clip's vector and its frames of speech, or why there is none."""
    name = describe_audio(item[1], item[0])
    try:
        heard = passages(item[1], input_rate=input_rate, name=name)
        statistics = total_statistics(encoder, heard, name)
    except (ValueError, OSError) as error:
        if not is_fault_of(item[1], error):
            raise
        return error.with_traceback(None)
    return encoder.vector(statistics), statistics.n_frames


def group_vectors(
    vectors: Array, n_frames: Array, encoder: Encoder, n_groups: int | None
) -> Array:
    """Label vectors by average linkage of their likeness, the largest group first."""
    if len(vectors) == 1:
        return np.zeros(1, int)
    likeness = voice_products(vectors, np.ones(len(vectors)), encoder)
    factors = reliability(n_frames, encoder)
    likeness /= factors
    likeness /= factors[:, None]
    pairs = squareform(likeness, checks=False)
    del likeness
    top = pairs.max()
    tree = linkage(np.subtract(top, pairs, out=pairs), "average")
    if n_groups is None:
        limit = top - settings_of(encoder).same_across_clips
        labels = fcluster(tree, limit, "distance")
    else:
        labels = cut_tree(tree, n_groups).ravel()
    _, first, labels, sizes = np.unique(labels, True, True, True)
    return np.asarray(np.lexsort((first, -sizes)).argsort()[labels])


class SpeakerGrouper(ClusterMixin, BaseEstimator):
    """Sort clips of one person each into groups of one voice.

    Parameters
    ----------
    n_speakers : int, default=None
        How many people there are, if that is known.
    encoder : "classical", "campplus", path or transformer, default="classical"
        What turns speech into vectors, as in `SpeakerDiarizer`. A clone of a
        transformer is fitted to the clips.
    input_rate : float, default=None
        Rate in Hz of bare arrays. Other forms of audio carry their own.
    n_jobs : int, default=None
        Recordings to work on at once; -1 for one on each core.
    verbose : bool, default=False
        Whether to draw a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_clips,)
        The group of each clip: 0 for the largest, and -1 for a clip without speech.
    n_speakers_ : int
        The number of groups.

    Examples
    --------
    >>> from sklearn_pbsom.datasets import make_speakers
    >>> voices = make_speakers(2, n_recordings=1, n_clips=3, random_state=0)
    >>> SpeakerGrouper(n_speakers=2).fit_predict(voices.data).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def __init__(
        self,
        n_speakers: int | None = None,
        *,
        encoder: Any = "classical",
        input_rate: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_speakers = n_speakers
        self.encoder = encoder
        self.input_rate = input_rate
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: object = None,
        *,
        on_error: ErrorHandler | None = None,
    ) -> Self:
        """Group the clips.

        Parameters
        ----------
        X : list of audio
            At most 10,000 clips, in any form that :func:`read_audio` takes.
        y : ignored
            Present for pipelines.
        on_error : callable, default=None
            Called with the position and the error of each clip that cannot be read or
            has no speech, which then gets -1. Without it, a clip that cannot be read
            raises its error.

        Returns
        -------
        self
        """
        clips = check_audio_list(X)
        if len(clips) > MAX_CLIPS:
            raise ValueError(
                f"{len(clips):,} clips are more than the {MAX_CLIPS:,} that can be "
                "grouped at once. Group some, enroll the groups and identify the rest."
            )
        if self.n_speakers is not None:
            check_scalar(
                self.n_speakers, "n_speakers", Integral, min_val=1, max_val=len(clips)
            )
        # Only a transformer takes these. Unusable clips are reported further down.
        read = partial(read_audio, input_rate=self.input_rate)
        decoded = map_recordings(read, clips, on_error=lambda *_: None)
        encoder = as_encoder(self.encoder, X=(one for _, one in decoded))
        outcomes = parallel_stream(
            partial(_vector, encoder, self.input_rate),
            list(enumerate(clips)),
            n_jobs=useful_jobs(clips, self.n_jobs),
            progress="Listening" if self.verbose else None,
        )
        vectors = np.empty((len(clips), encoder.n_dimensions), np.float32)
        n_frames: dict[int, float] = {}
        for i, outcome in enumerate(outcomes):
            if not isinstance(outcome, Exception):
                vectors[len(n_frames)], n_frames[i] = outcome
            elif on_error:
                on_error(i, outcome)
            elif not isinstance(outcome, SilentAudioError):
                raise outcome
        self.labels_ = np.full(len(clips), NO_GROUP)
        if count := len(n_frames):
            self.labels_[list(n_frames)] = group_vectors(
                vectors[:count],
                np.array(list(n_frames.values())),
                encoder,
                self.n_speakers and min(self.n_speakers, count),
            )
        self.n_speakers_ = int(self.labels_.max()) + 1
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags
