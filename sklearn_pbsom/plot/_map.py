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
    from matplotlib.text import Text

# Each kind's color map, and what its colors measure.
_KINDS = {
    "u_matrix": ("bone_r", "Distance to neighbors"),
    "planes": ("viridis", None),
    "hits": ("Blues", "Share of frames (%)"),
    "classes": (None, None),
    "target": ("viridis", "Mean target"),
}
_MOST_PANELS = _MOST_CLASSES = 100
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
        What the colors show; for "classes", an index into them. NaN is left blank.
    positions : ndarray of shape (n_nodes, 2)
        Each node's x and y, in cells.
    cells : {"rectangular", "hexagonal"}, default="rectangular"
        Shape of the cells.
    kind : {"u_matrix", "planes", "hits", "classes", "target"}, default="u_matrix"
        What the values are. Planes have a color scale each; the others share one.
    titles : sequence, default=None
        The name of each panel.
    classes : sequence, default=None
        For "classes": their names.
    labels : sequence of shape (n_nodes,), default=None
        Text for each cell, or None where it has none.

    Attributes
    ----------
    cells_ : list of matplotlib PolyCollection
        The cells of each panel, in the order of the nodes.
    texts_ : list of matplotlib Text
        The labels.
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
    >>> som = SOEMMixture(grid_shape=(4, 6), cells="hexagonal").fit(X)
    >>> MapDisplay.from_estimator(som, X, y).values.shape
    (3, 24)
    >>> MapDisplay.from_estimator(som, X, y, kind="classes", annotate=True).classes
    [0, 1, 2]
    """

    def __init__(
        self,
        *,
        values: ArrayLike,
        positions: ArrayLike,
        cells: str = "rectangular",
        kind: str = "u_matrix",
        titles: Sequence[object] | None = None,
        classes: Sequence[object] | None = None,
        labels: Sequence[object] | None = None,
    ) -> None:
        self.values = np.atleast_2d(values)
        self.positions = np.asarray(positions)
        self.cells = cells
        self.kind = kind
        self.titles = titles
        self.classes = classes
        self.labels = labels

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: ArrayLike | None = None,
        *,
        kind: str | None = None,
        annotate: bool = False,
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
            Samples in a form that `estimator` takes, or utterances.
        y : array-like of shape (n_samples,), default=None
            Their classes or speakers, each of which gets a panel of "hits", or a
            numeric target. Samples where it is missing are left out.
        kind : {"u_matrix", "planes", "hits", "classes", "target"}, default=None
            "u_matrix" shows each node's distance to its neighbors, "planes" its mean
            of each feature, and "hits" the share of frames for which it is the most
            probable. "classes" shows the commonest `y` of those frames, and "target"
            their mean `y`. By default "hits" with `X`, but "target" if `y` has
            fractions; "planes" with `features`; and otherwise "u_matrix".
        annotate : bool, default=False
            Whether to write each node's commonest class or mean target in its cell.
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
            kind = "target" if _has_fractions(y) else kind
        check_option(kind, "kind", _KINDS)
        chain = Chain.to_mixture(estimator, speaker)
        som = chain.last
        if not isinstance(som, SOEMMixture):
            raise TypeError(
                f"{type(som).__name__} has no lattice to draw. Fit an SOEMMixture."
            )
        titles: Sequence[object] | None = None if speaker is None else [speaker]
        classes = labels = None
        if annotate or kind in ("classes", "target"):
            numeric = kind == "target" or (kind != "classes" and _has_fractions(y))
            values, classes, labels = _summaries(chain, X, y, numeric)
        if kind == "u_matrix":
            values = som.u_matrix().ravel()
        elif kind == "hits":
            values, titles = _hits(chain, X, y)
        elif kind == "planes":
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
            classes=classes,
            labels=labels if annotate else None,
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
            Whether to draw the color scales, or the legend of the classes.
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
        if self.kind == "classes":
            style = _class_style(cmap, len(self._class_names()))
        elif self.kind != "planes":
            floor = 0 if self.kind == "hits" else np.nanmin(self.values)
            style["norm"] = Normalize(floor, np.nanmax(self.values))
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
        if colorbar and self.kind == "classes":
            self._add_legend()
        elif colorbar:
            self._add_colorbars(measure)
        self.texts_ = [] if self.labels is None else self._add_labels(self.labels)
        return self

    def _class_names(self) -> Sequence[object]:
        if self.classes is None:
            return range(int(np.nanmax(self.values)) + 1)
        return self.classes

    def _add_legend(self) -> None:
        from matplotlib.patches import Patch

        names = labels_of(self._class_names(), 24)
        colors = self.cells_[0].to_rgba(np.arange(len(names)))
        legend = self.axes_[-1].legend(
            [Patch(color=color) for color in colors],
            names,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            fontsize="small" if len(names) <= 20 else "xx-small",
            ncols=-(-len(names) // 25),
        )
        for text in legend.get_texts():
            text.set(**literal(names))

    def _add_labels(self, labels: Sequence[object]) -> list[Text]:
        nodes = [node for node, label in enumerate(labels) if label is not None]
        distinct = list(dict.fromkeys(str(labels[node]) for node in nodes))
        short = dict(zip(distinct, labels_of(distinct, 11), strict=True))
        style, longest = (
            literal(short.values()),
            max(map(len, short.values()), default=1),
        )
        texts = []
        for panel, cells, values in zip(
            self.axes_, self.cells_, self.values, strict=True
        ):
            panel.apply_aspect()
            cell = panel.bbox.width / np.ptp(panel.get_xlim()) * 72 / panel.figure.dpi
            size = min(10, 0.6 * cell, 1.5 * cell / longest)  # Points.
            colors = cells.to_rgba(values)
            dark = (colors[:, :3] @ [0.3, 0.6, 0.1] < 0.5) & (colors[:, 3] > 0)
            for node in nodes:
                x, y = self.positions[node]
                text = panel.text(x, y, short[str(labels[node])], size=size, **style)
                text.set(ha="center", va="center", color="w" if dark[node] else "k")
                texts.append(text)
        return texts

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


def _class_style(cmap: Any, n_classes: int) -> dict[str, Any]:
    """Return the properties that give each class a color of its own."""
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap, Normalize

    if cmap is None:
        cmap = "tab10" if n_classes <= 10 else "tab20" if n_classes <= 20 else "turbo"
    cmap = colormaps.get_cmap(cmap)
    listed = n_classes <= cmap.N <= 20
    colors = cmap(np.arange(n_classes) if listed else np.linspace(0, 1, n_classes))
    return {"cmap": ListedColormap(colors), "norm": Normalize(-0.5, n_classes - 0.5)}


def _has_fractions(y: ArrayLike | None) -> bool:
    values = np.asarray(y)
    return values.dtype.kind == "f" and bool((values[np.isfinite(values)] % 1).any())


def _placed(chain: Chain, X: Any, y: ArrayLike | None) -> tuple[Array, Array, Array]:
    """Return each frame's node, and each sample's label and number of frames.

    Samples without a label are left out.
    """
    if X is None:
        raise ValueError("This plot counts frames on the map. Give them as X.")
    frames, lengths = chain.frames(X)
    labels = np.zeros(len(lengths)) if y is None else np.asarray(y)
    if labels.shape != lengths.shape:
        raise ValueError(
            f"y has shape {labels.shape} for {len(lengths)} samples. Give the speaker, "
            "class or target of each."
        )
    known = np.array([not _is_missing(label) for label in labels.tolist()])
    if not known.any():
        raise ValueError("Every value of y is missing. Leave y out.")
    nodes = chain.last.predict(frames)[np.repeat(known, lengths)]
    return nodes, labels[known], lengths[known]


def _is_missing(label: Any) -> bool:
    """Tell None, NaN and the NA of pandas from a label."""
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def _summaries(
    chain: Chain, X: Any, y: ArrayLike | None, numeric: bool
) -> tuple[Array, list[Any] | None, list[Any]]:
    """Return each node's mean target or commonest class, the classes, and as text."""
    if y is None:
        raise ValueError("Nodes are summarized from samples. Give both X and y.")
    nodes, labels, lengths = _placed(chain, X, y)
    n_nodes = len(chain.last.means_)
    if numeric:
        if labels.dtype.kind not in "biuf":
            raise ValueError(
                "A target has to be numeric. For names, use kind='classes'."
            )
        targets = np.repeat(labels, lengths)
        nodes, targets = nodes[np.isfinite(targets)], targets[np.isfinite(targets)]
        counts = np.bincount(nodes, minlength=n_nodes)
        means = np.bincount(nodes, targets, n_nodes) / np.where(counts, counts, np.nan)
        return means, None, [None if np.isnan(m) else f"{m:.3g}" for m in means]
    found, owners = np.unique(labels, return_inverse=True)
    if len(found) > _MOST_CLASSES:
        raise ValueError(
            f"y has {len(found)} classes, and a map shows up to {_MOST_CLASSES}. For a "
            "quantity, use kind='target'."
        )
    votes, classes = np.zeros((n_nodes, len(found))), found.tolist()
    np.add.at(votes, (nodes, np.repeat(owners, lengths)), 1)
    winners = np.where(votes.any(axis=1), votes.argmax(axis=1), np.nan)
    return winners, classes, [None if np.isnan(w) else classes[int(w)] for w in winners]


def _hits(chain: Chain, X: Any, y: ArrayLike | None) -> tuple[Array, list[Any] | None]:
    """Return each speaker's percentage of frames at each node, and the speakers."""
    nodes, labels, lengths = _placed(chain, X, y)
    speakers, owners = np.unique(labels, return_inverse=True)
    n_nodes = len(chain.last.means_)
    places = np.repeat(owners, lengths) * n_nodes + nodes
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
