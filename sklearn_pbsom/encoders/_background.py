"""What is known of voices in general, and how it turns audio into statistics."""

from dataclasses import dataclass
from functools import cache
from operator import add
from pathlib import Path
from typing import Self

import numpy as np

from .._typing import Array
from ..features import CepstralView, Passage, select_frames
from ..features._frames import FRAMING
from ..persistence import load, save
from ._calibration import Calibration, StrangerSpread
from ._space import SupervectorSpace

SHIPPED = Path(__file__).with_name("background.pbsom")
# From this many active frames on, a clip is judged by its supervector alone.
SENTENCE_FRAMES = 400


@dataclass(frozen=True)
class BandViews:
    """The features of one frequency band.

    Attributes
    ----------
    aligning : CepstralView
        Coarse cepstra, standardized: which sound was said.
    describing : CepstralView
        Finer cepstra, less their mean: how it was said.
    aligning_widths, describing_widths : tuple of int
        How many of the cepstra are used, of their deltas, and of the deltas' deltas.
    """

    aligning: CepstralView
    describing: CepstralView
    aligning_widths: tuple[int, ...]
    describing_widths: tuple[int, ...]

    def frames(self, passage: Passage) -> Array:
        """Return the active frames: aligning features, then describing ones."""
        columns = []
        for view, widths, normalize in (
            (self.aligning, self.aligning_widths, "mean_variance"),
            (self.describing, self.describing_widths, "mean"),
        ):
            frames = select_frames(
                view.cepstra(passage.power, FRAMING),
                passage.active,
                deltas=len(widths) - 1,
                normalize=normalize,
            )
            for order, width in enumerate(widths):
                columns.append(frames[:, order * view.n_mfcc :][:, :width])
        return np.hstack(columns)


def raw_frames(view: CepstralView, passage: Passage) -> Array:
    """Return [cepstra, 1] of the active frames, with the microphone left in."""
    cepstra = view.cepstra(passage.power[passage.active], FRAMING)
    return np.hstack((cepstra, np.ones_like(cepstra[:, :1])))


@dataclass(frozen=True, eq=False, repr=False)
class Speech:
    """Statistics of any amount of speech. They add.

    Attributes
    ----------
    sums : tuple of ndarray of shape (n_components, n_described + 1)
        For each band of the background; zeros where the speech lacks that band.
    moments : ndarray of shape (n_raw + 1, n_raw + 1)
        Sum of the outer products of `raw_frames`.
    """

    sums: tuple[Array, ...]
    moments: Array

    def __add__(self, other: Self) -> Self:
        sums = tuple(map(add, self.sums, other.sums))
        return type(self)(sums, self.moments + other.moments)

    @property
    def n_frames(self) -> float:
        """Number of active frames; there are 100 a second."""
        return float(self.moments[-1, -1])

    @property
    def band(self) -> int:
        """Index of the widest band that a third of the frames have."""
        return sum(
            bool(3 * wide[:, -1].sum() >= self.n_frames) for wide in self.sums[1:]
        )


@dataclass(frozen=True, eq=False)
class Background:
    """All that `SpeakerRecognizer` knows before anybody is enrolled.

    Get one from :func:`train_background`, :meth:`read` or :meth:`shipped`.

    Attributes
    ----------
    views : tuple of BandViews
        Features of the telephone band and, if it was trained, of the wide band.
    spaces : tuple of SupervectorSpace
        The supervectors of each band.
    raw_view : CepstralView
        Features for clips that are too short to normalize.
    raw_moments : ndarray of shape (n_raw + 1, n_raw + 1)
        Their mean outer product over all voices.
    spread : StrangerSpread
        What standardizes scores for the amount of speech.
    calibration : Calibration
        How strangers score after that.
    """

    views: tuple[BandViews, ...]
    spaces: tuple[SupervectorSpace, ...]
    raw_view: CepstralView
    raw_moments: Array
    spread: StrangerSpread
    calibration: Calibration

    def describe(self, passage: Passage, *, widest_only: bool = False) -> Speech:
        """Return the statistics of a passage.

        `widest_only` leaves zeros for what no score against wide-band speakers needs.
        """
        widest = min(passage.is_wide(), len(self.spaces) - 1)
        sums = [
            np.zeros(np.add(s.centers.shape, (0, 1)), np.float32) for s in self.spaces
        ]
        for band in range(widest if widest_only else 0, widest + 1):
            sums[band][:] = self.spaces[band].aligner.sums(
                self.views[band].frames(passage)
            )
        moments = np.zeros(self.raw_moments.shape, np.float32)
        moments[-1, -1] = np.count_nonzero(passage.active)
        if not widest_only or moments[-1, -1] < SENTENCE_FRAMES:
            raw = raw_frames(self.raw_view, passage)
            moments = raw.T @ raw
        return Speech(tuple(sums), moments)

    def write(self, path: str | Path) -> None:
        """Write the background to `path`, as :func:`save` does."""
        save(self, path)

    @classmethod
    def read(cls, path: str | Path) -> "Background":
        """Read a background that :meth:`write` wrote."""
        background = load(path)
        if not isinstance(background, Background):
            raise ValueError(
                f"{str(path)!r} is not a background, but a {type(background).__name__}."
                " Pass a file that Background.write made."
            )
        return background

    @staticmethod
    @cache
    def shipped() -> "Background":
        """Return the background that comes with the package."""
        return Background.read(SHIPPED)

    def __repr__(self) -> str:
        bands = (views.describing for views in self.views)
        edges = " and ".join(f"{v.low_freq:g}-{v.high_freq:g}" for v in bands)
        return f"<Background for {edges} Hz>"
