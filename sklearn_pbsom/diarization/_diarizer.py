"""Who speaks when, with nobody enrolled."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from ..audio import Audio
from ..encoders import as_encoder
from ._conversation import listen, numbered
from ._settings import SETTINGS
from ._turns import Turn


class SpeakerDiarizer(BaseEstimator):
    """Tell the voices in a recording apart, and say when each speaks.

    Nothing is learned beforehand, so there is no `fit`.

    Parameters
    ----------
    n_speakers : int, default=None
        How many people speak, if that is known. It overrules both limits.
    min_speakers : int, default=1
        The fewest people who speak. There may be fewer if there is too little speech.
    max_speakers : int, default=None
        The most people who speak.
    encoder : "classical", "campplus", path or transformer, default="classical"
        What turns speech into vectors. "campplus" is a neural network that is far more
        accurate on real recordings; it needs the extra ``neural`` and is downloaded
        once. A path is that of an ONNX file. A transformer has to be fitted.
    input_rate : float, default=None
        Rate in Hz of bare arrays. Other forms of audio carry their own.
    verbose : bool, default=False
        Whether to draw a progress bar.

    Examples
    --------
    >>> from sklearn_pbsom.datasets import make_speakers
    >>> voices = make_speakers(2, n_recordings=1, n_clips=1, duration=9, random_state=2)
    >>> talk = np.concatenate([samples for samples, rate in voices.data])
    >>> turns = SpeakerDiarizer(n_speakers=2).diarize((talk, 16000))
    >>> [(round(turn.end), turn.speaker) for turn in turns]
    [(9, 'speaker 1'), (18, 'speaker 2')]
    """

    def __init__(
        self,
        n_speakers: int | None = None,
        *,
        min_speakers: int = 1,
        max_speakers: int | None = None,
        encoder: Any = "classical",
        input_rate: float | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_speakers = n_speakers
        self.min_speakers = min_speakers
        self.max_speakers = max_speakers
        self.encoder = encoder
        self.input_rate = input_rate
        self.verbose = verbose

    def _limits(self) -> tuple[int, int | None]:
        allowed = {"min_val": 1, "max_val": SETTINGS.max_voices}
        if self.n_speakers is not None:
            check_scalar(self.n_speakers, "n_speakers", Integral, **allowed)
            return self.n_speakers, self.n_speakers
        check_scalar(self.min_speakers, "min_speakers", Integral, **allowed)
        if self.max_speakers is not None:
            check_scalar(
                self.max_speakers, "max_speakers", Integral, min_val=self.min_speakers
            )
        return self.min_speakers, self.max_speakers

    def diarize(self, audio: Audio) -> list[Turn]:
        """Find the turns of one recording of any length.

        Parameters
        ----------
        audio : audio
            One recording, in any form that :func:`read_audio` takes.

        Returns
        -------
        list of Turn
            In order of their start. Speakers are "speaker 1", "speaker 2" and so on,
            as they first appear. Times are seconds from the beginning of the
            recording, for a `Clip` too. Turns overlap only where people have channels
            of their own. A recording without speech has none.
        """
        fewest, most = self._limits()
        conversation = listen(
            audio,
            as_encoder(self.encoder),
            input_rate=self.input_rate,
            verbose=self.verbose,
            fewest=fewest,
            most=most,
        )
        conversation.join()
        nearest = conversation.likeness().max(axis=1, initial=0)
        distances = np.maximum(1 - nearest, 0)
        return conversation.turns(distances, {}, ..., numbered("speaker"))
