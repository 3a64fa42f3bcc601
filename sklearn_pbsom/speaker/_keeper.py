"""An estimator that keeps a gallery: its labels, its writers' turns, its changes."""

import threading
from abc import ABCMeta, abstractmethod
from collections.abc import Iterator
from numbers import Real
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._names import check_distinct
from .._typing import Array
from ..audio import Audio, check_audio_list
from ._labels import check_kind, check_labels, joined, plain
from ._record import Record

# Beside the estimators, which have to stay fit for copying and pickling.
_WRITERS: WeakKeyDictionary[Any, threading.RLock] = WeakKeyDictionary()


class EnrollmentWarning(UserWarning):
    """Something about enrolled speech deserves a look."""


class OtherVoiceWarning(EnrollmentWarning):
    """A clip is clearly not of the known speaker under whose name it is enrolled.

    It is issued before anything changes, so as an error it refuses the call.
    """


class GalleryKeeper(BaseEstimator, metaclass=ABCMeta):
    """The bookkeeping that both speaker classifiers share.

    A subclass has the parameters `unknown_label` and `false_accept_rate`, and its `fit`
    sets `gallery_`. Readers take that attribute once. Writers take turns, and assign
    it last, so a call that fails changes nothing.
    """

    gallery_: Any

    @abstractmethod
    def _clips(self, X: Any) -> list[Any]:
        """Return the clips of `X` as a list, which is itself valid input."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "gallery_")

    @property
    def classes_(self) -> Array:
        """The enrolled speakers, sorted."""
        labels: Array = self.gallery_.labels
        return labels

    def _writing(self) -> threading.RLock:
        return _WRITERS.setdefault(self, threading.RLock())

    def _fitted_gallery(self) -> Any:
        check_is_fitted(self)
        return self.gallery_

    def _ready_gallery(self) -> Any:
        """Return the gallery, if it can answer questions."""
        gallery = self._fitted_gallery()
        if not len(gallery.labels):
            raise ValueError("Nobody is enrolled any more. Enroll a speaker first.")
        self._check_decision_parameters(gallery.labels)
        return gallery

    def _check_labels(self, y: ArrayLike, n_clips: int) -> Array:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is "
                "None. Name the speaker of each clip."
            )
        return check_labels(y, n_clips)

    def _check_decision_parameters(self, classes: Array) -> None:
        rate, unknown = self.false_accept_rate, self.unknown_label
        if not (isinstance(rate, Real) and 0 < float(rate) < 1):
            raise ValueError(
                f"false_accept_rate has to be a share between 0 and 1, got {rate!r}."
            )
        if unknown is not None:
            check_kind(unknown, classes, "unknown_label")
            if unknown in classes:
                raise ValueError(
                    f"unknown_label={unknown!r} is also the name of a speaker. "
                    "Change one of the two."
                )

    def _check_newcomers(self, labels: Array, known: Array) -> None:
        """Refuse labels that cannot stand beside each other and the `known` ones."""
        check_kind(labels[0], known, "The speaker")
        check_distinct(labels.tolist(), [*known.tolist(), self.unknown_label])
        self._check_decision_parameters(joined(known, *np.unique(labels)))

    def _enrollment(self, X: Any, speaker: Any) -> tuple[list[Any], Array]:
        """Return the clips of a call of `enroll`, and the label of each."""
        if isinstance(X, Iterator) and not hasattr(X, "read"):
            X = list(X)  # It may be read twice.
        clips = self._clips(X)
        if speaker is None:
            raise ValueError("The speaker is None. Give the name to enroll.")
        labels = speaker if np.ndim(speaker) else [speaker] * len(clips)
        return clips, self._check_labels(labels, len(clips))

    def unheard(self, X: Any, speaker: Any) -> tuple[list[Audio], Array]:
        """Return the audio that the speakers do not have yet, whatever its paths are.

        Parameters
        ----------
        X : list of audio
            Recordings, as :func:`read_audio` takes them.
        speaker : label, or array-like of shape (n_recordings,)
            The speaker of all recordings, or of each.

        Returns
        -------
        audio : list of audio
            Without repeats. Of a `Clip` that is partly enrolled, the other parts.
        labels : ndarray of shape (n_new,)
            Their speakers.
        """
        recordings = check_audio_list(X)
        labels = speaker if np.ndim(speaker) else [speaker] * len(recordings)
        labels = self._check_labels(labels, len(recordings))
        record = self.gallery_.record() if self.__sklearn_is_fitted__() else Record()
        new = record.admit_all(recordings, labels.tolist())
        return [one.audio for one in new], labels[[one.position for one in new]]

    def forget(self, speaker: Any) -> Self:
        """Remove a speaker and all that was learned from their speech alone.

        Parameters
        ----------
        speaker : label
            One of `classes_`.

        Returns
        -------
        self
        """
        with self._writing():
            gallery = self._fitted_gallery()
            self.gallery_ = gallery.without(gallery.column(speaker))
        return self

    def rename(self, speaker: Any, name: Any) -> Self:
        """Give a speaker another label.

        Parameters
        ----------
        speaker : label
            One of `classes_`.
        name : label
            One that nobody else has.

        Returns
        -------
        self
        """
        with self._writing():
            gallery = self._fitted_gallery()
            column, labels = gallery.column(speaker), self._check_labels([name], 1)
            if gallery.find(name) not in (None, column):
                raise ValueError(
                    f"{plain(name)!r} is enrolled already. Choose another name or, if "
                    "the two are one person, merge them."
                )
            check_kind(name, gallery.labels, "The name")
            self._check_newcomers(labels, np.delete(gallery.labels, column))
            self.gallery_ = gallery.renamed(column, plain(name))
        return self
