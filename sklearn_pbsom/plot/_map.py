"""A self-organizing map, cell by cell."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..mixture import SOEMMixture
from ._canvas import Array, check_option, panels, require_matplotlib
from ._estimators import Chain, checked_names
from ._text import labels_of, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each kind's color map, and what its colors measure.
_KINDS = {
    "u_matrix": ("bone_r", "Distance to neighbors"),
    "planes": ("viridis", None),
    "hits": ("Blues", "Share of frames (%)"),
}
_MOST_PANELS = 100
_BAR_BOUNDS = 1.03, 0.04, 0.04, 0.92  # Left, bottom, width and height, in panels.
# The corners of a cell whose neighbors are one unit away. Hexagons stand on a corner.
_ANGLES = np.radians(np.arange(30, 360, 60))
_CORNERS = {
    "rectangular": np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]),
    "hexagonal": np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / np.sqrt(3),
}


class MapDisplay:
    """The lattice of an `SOEMMixture`, colored by one value a node in each panel.

    Cells lie at the map's `positions_`, the first at the top left, so the output of
    `transform` can be drawn over them. Make one with `from_estimator`.

    Parameters
    ----------
    values : ndarray of shape (n_panels, n_nodes) or (n_nodes,)
        What the colors show.
    positions : ndarray of shape (n_nodes, 2)
        Each node's x and y, in cells.
    cells : {"rectangular", "hexagonal"}, default="rectangular"
        Shape of the cells.
    kind : {"u_matrix", "planes", "hits"}, default="u_matrix"
        What the values are. Planes have a color scale each; the others share one.
    titles : sequence, default=None
        The name of each panel.

    Attributes
    ----------
    cells_ : list of matplotlib PolyCollection
        The cells of each panel, in the order of the nodes.
    axes_ : list of matplotlib Axes
        The panels.
    ax_ : matplotlib Axes
        The single axes that were given, or else the first panel.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_pbsom import SOEMMixture
    >>> from sklearn_pbsom.plot import MapDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> som = SOEMMixture(grid_shape=(4, 6), cells="hexagonal", sigma_end=0.5).fit(X)
    >>> MapDisplay.from_estimator(som, X, y).values.shape
    (3, 24)
    """

    def __init__(
        self,
        *,
        values: ArrayLike,
        positions: ArrayLike,
        cells: str = "rectangular",
        kind: str = "u_matrix",
        titles: Sequence[object] | None = None,
    ) -> None:
        self.values = np.atleast_2d(values)
        self.positions = np.asarray(positions)
        self.cells = cells
        self.kind = kind
        self.titles = titles

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: ArrayLike | None = None,
        *,
        kind: str | None = None,
        speaker: Any = None,
        features: Sequence[int | str] | None = None,
        feature_names: Sequence[str] | None = None,
        ax: Axes | Sequence[Axes] | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw a fitted map.

        Parameters
        ----------
        estimator : estimator
            A fitted `SOEMMixture`, alone or in a `FrameWise` or `SpeakerIdentifier`,
            or a pipeline or search that ends in one of those.
        X : rows, utterances or audio, default=None
            For "hits": samples in a form that `estimator` takes, or utterances.
        y : array-like of shape (n_samples,), default=None
            For "hits": their speakers, each of whom gets a panel.
        kind : {"u_matrix", "planes", "hits"}, default=None
            "u_matrix" shows each node's distance to its neighbors, "planes" its mean
            of each feature, and "hits" the share of frames for which it is the most
            probable. By default "hits" with `X`, "planes" with `features`, and
            otherwise "u_matrix".
        speaker : label, default=None
            Whose map to draw, of an identifier.
        features : sequence of int or str, default=None
            For "planes": the map's features to draw, by index or name; by default all.
        feature_names : sequence of str, default=None
            Names of all the map's features; by default those that the pipeline or
            the training table gives.
        ax : matplotlib Axes or sequence of Axes, default=None
            As for `plot`.
        **kwargs
            Passed to `plot`.

        Returns
        -------
        MapDisplay
        """
        require_matplotlib()
        if kind is None:
            kind = "u_matrix" if features is None else "planes"
            kind = kind if X is None and y is None else "hits"
        check_option(kind, "kind", _KINDS)
        chain = Chain.to_mixture(estimator, speaker)
        som = chain.last
        if not isinstance(som, SOEMMixture):
            raise TypeError(
                f"{type(som).__name__} has no lattice to draw. Fit an SOEMMixture."
            )
        titles: Sequence[object] | None = None if speaker is None else [speaker]
        if kind == "u_matrix":
            values = som.u_matrix().ravel()
        elif kind == "hits":
            values, titles = _hits(chain, X, y)
        else:
            names = chain.feature_names() if feature_names is None else feature_names
            names = checked_names(names, som.n_features_in_)
            columns = _columns(features, names)
            values, titles = som.means_.T[columns], [names[i] for i in columns]
        display = cls(
            values=values,
            positions=som.positions_,
            cells=som.cells,
            kind=kind,
            titles=titles,
        )
        return display.plot(ax, **kwargs)

    def plot(
        self,
        ax: Axes | Sequence[Axes] | None = None,
        *,
        cmap: Any = None,
        colorbar: bool = True,
        **kwargs: Any,
    ) -> Self:
        """Draw the panels, of which there may be 100.

        Parameters
        ----------
        ax : matplotlib Axes or sequence of Axes, default=None
            One for each panel, or a single subplot to divide among them. By default
            they fill a new figure.
        cmap : str or matplotlib Colormap, default=None
            By default one that suits the kind.
        colorbar : bool, default=True
            Whether to draw the color scales.
        **kwargs
            Properties of the cells, such as `edgecolor` or `norm`.

        Returns
        -------
        self
        """
        check_option(self.kind, "kind", _KINDS)
        check_option(self.cells, "cells", _CORNERS)
        n_panels = len(self.values)
        if not 0 < n_panels <= _MOST_PANELS:
            raise ValueError(
                f"A map is drawn in 1 to {_MOST_PANELS} panels, not {n_panels}. Draw "
                "some of the speakers or features at a time."
            )
        corners = self.positions[:, None] + _CORNERS[self.cells]
        low, high = corners.min(axis=(0, 1)) - 0.05, corners.max(axis=(0, 1)) + 0.05
        width, height = high - low
        self.axes_ = panels(ax, n_panels, height / width)
        from matplotlib.axes import Axes
        from matplotlib.collections import PolyCollection
        from matplotlib.colors import Normalize

        usual_cmap, measure = _KINDS[self.kind]
        style: dict[str, Any] = {"cmap": usual_cmap if cmap is None else cmap}
        if self.kind != "planes":
            floor = 0 if self.kind == "hits" else self.values.min()
            style["norm"] = Normalize(floor, self.values.max())
        self.cells_ = []
        for panel, values in zip(self.axes_, self.values, strict=True):
            # Outlines would hide the colors of a large map's small cells.
            outline = 0.4 if width * np.sqrt(n_panels) < 80 else 0.0
            cells = PolyCollection(
                list(corners), array=values, edgecolor="0.8", linewidth=outline, **style
            )
            cells.set(**kwargs)
            panel.add_collection(cells)
            panel.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
            panel.set_axis_off()
            self.cells_.append(cells)

        self.ax_ = ax if isinstance(ax, Axes) else self.axes_[0]
        self.figure_ = self.ax_.figure
        if self.titles is not None:
            self._add_titles(self.titles)
        if colorbar:
            self._add_colorbars(measure)
        return self

    def _add_titles(self, titles: Sequence[object]) -> None:
        few = len(self.axes_) <= 6
        labels = labels_of(titles, 24 if few else 16)
        size, style = "medium" if few else "small", literal(labels)
        for panel, label in zip(self.axes_, labels, strict=True):
            panel.set_title(label, pad=3, fontsize=size, **style)

    def _add_colorbars(self, measure: str | None) -> None:
        if measure is not None and len(self.axes_) > 1:
            bars = [self.figure_.colorbar(self.cells_[0], ax=self.axes_, shrink=0.7)]
        else:
            # Insets keep to the height of the map, whatever its shape.
            bars = [
                self.figure_.colorbar(cells, cax=panel.inset_axes(_BAR_BOUNDS))
                for panel, cells in zip(self.axes_, self.cells_, strict=True)
            ]
        for bar in bars:
            bar.set_label(measure or "", usetex=False)
            bar.ax.tick_params(labelsize="small" if len(bars) <= 6 else "x-small")


def _hits(chain: Chain, X: Any, y: ArrayLike | None) -> tuple[Array, list[Any] | None]:
    """Return each speaker's percentage of frames at each node, and the speakers."""
    if X is None:
        raise ValueError("kind='hits' counts frames on the map. Give them as X.")
    frames, lengths = chain.frames(X)
    labels = np.zeros(len(lengths)) if y is None else np.asarray(y)
    if labels.shape != lengths.shape:
        raise ValueError(
            f"y has shape {labels.shape} for {len(lengths)} samples. Give the speaker "
            "of each."
        )
    speakers, owners = np.unique(labels, return_inverse=True)
    n_nodes = len(chain.last.means_)
    places = np.repeat(owners, lengths) * n_nodes + chain.last.predict(frames)
    counts = np.bincount(places, minlength=len(speakers) * n_nodes).reshape(-1, n_nodes)
    shares = 100 * counts / counts.sum(axis=1, keepdims=True)
    return shares, None if y is None else speakers.tolist()


def _columns(features: Sequence[int | str] | None, names: list[str]) -> list[int]:
    """Return the indices of features that are given by index or by name."""
    if features is None:
        return list(range(len(names)))
    columns = []
    for feature in [features] if isinstance(features, str | Integral) else features:
        if isinstance(feature, Integral) and -len(names) <= int(feature) < len(names):
            columns.append(int(feature))
        elif feature in names:
            columns.append(names.index(str(feature)))
        else:
            raise ValueError(
                f"The map has no feature {feature!r}. Give an index below {len(names)} "
                f"or a name, such as {names[0]!r}."
            )
    return columns
