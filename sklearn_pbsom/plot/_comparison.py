"""Error rates against the size of the mixtures, as in Bouziane et al.'s Figure 7."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..evaluation import Comparison
from ._canvas import Array, check_option, line_style, panels
from ._text import add_legend, labels_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = "os^Dv"
_DODGE = 1.035  # Factor between neighboring systems' places, so that bars stay apart.


class ComparisonDisplay:
    """A curve for each system, and a panel for each length of enrollment.

    Make one with `from_comparison`.

    Parameters
    ----------
    comparison : Comparison
        From `compare_mixtures`.

    Attributes
    ----------
    lines_ : list of list of matplotlib Line2D
        The curves of each panel, in percent.
    axes_ : list of matplotlib Axes
        The panels.
    ax_ : matplotlib Axes
        The first of them.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn_pbsom.datasets import make_speakers
    >>> from sklearn_pbsom.evaluation import compare_mixtures
    >>> voices = make_speakers(3, random_state=0)
    >>> comparison = compare_mixtures(voices, n_components=[2, 4], n_seeds=1)
    >>> display = ComparisonDisplay.from_comparison(comparison)
    >>> [line.get_label() for line in display.lines_[0]]
    ['EM', 'DAEM', 'SOEM']
    """

    def __init__(self, *, comparison: Comparison) -> None:
        self.comparison = comparison

    @classmethod
    def from_comparison(
        cls,
        comparison: Comparison,
        *,
        ax: Axes | Sequence[Axes] | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw a comparison; `ax` and the other arguments are those of `plot`."""
        if not isinstance(comparison, Comparison):
            raise TypeError(
                "Expected what compare_mixtures returns, got "
                f"{type(comparison).__name__}."
            )
        return cls(comparison=comparison).plot(ax, **kwargs)

    def _errors(self, length: int) -> Array:
        """Return each system's and size's mean, lowest and highest over the seeds."""
        rates = self.comparison.wrong[:, :, length].mean(axis=-1)
        return np.stack([rates.mean(-1), rates.min(-1), rates.max(-1)], axis=-1)

    def _differences(self) -> Array:
        """Return (n_lengths, n_systems, n_sizes, 3) estimates and their intervals."""
        found = self.comparison
        keys = "difference", "difference_low", "difference_high"
        values = np.array([[row[k] for k in keys] for row in found.records()], float)
        values = values.reshape(-1, len(found.n_components), len(found.systems), 3)
        values[:, :, 0] = 0
        return values.swapaxes(1, 2)

    def plot(
        self,
        ax: Axes | Sequence[Axes] | None = None,
        *,
        y: str = "errors",
        **kwargs: Any,
    ) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes or sequence of them, default=None
            One for each length of enrollment, or a single subplot to divide. By
            default a new figure.
        y : {"errors", "difference"}, default="errors"
            The error rate, with bars from the best seed to the worst. Or its difference
            from the first system's, with the paired 95% interval over speakers.
        **kwargs
            Properties of every line, such as `linewidth`.

        Returns
        -------
        self
        """
        check_option(y, "y", ("errors", "difference"))
        found, lengths = self.comparison, self.comparison.enroll_seconds
        values = (
            self._differences()
            if y == "difference"
            else np.array([self._errors(k) for k in range(len(lengths))])
        )
        self.axes_ = panels(ax, len(lengths), aspect=0.8)
        self.lines_ = []
        for axes, length, curves in zip(self.axes_, lengths, values, strict=True):
            self.lines_.append(self._draw(axes, 100 * curves, kwargs))
            whole = length is None
            axes.set_title("All the enrollment" if whole else f"{length:g} s enrolled")
            axes.set(xscale="log", xlabel="Components")
            axes.set_xticks(found.n_components, [*map(str, found.n_components)])
            axes.minorticks_off()
            axes.grid(color="0.92")
            label = "Errors (%)" if y == "errors" else "Difference in errors (points)"
            axes.set_ylabel(label, usetex=False)
        self.ax_, self.figure_ = self.axes_[0], self.axes_[0].figure
        add_legend(self.ax_)
        return self

    def _draw(self, ax: Axes, curves: Array, given: dict[str, Any]) -> list[Any]:
        order = np.argsort(self.comparison.n_components)
        sizes, lines = np.array(self.comparison.n_components)[order], []
        for i, label in enumerate(labels_of(self.comparison.systems)):
            middle, low, high = curves[i, order].T
            places = sizes * _DODGE ** (i - (len(curves) - 1) / 2)
            style = {"label": label, "marker": _MARKERS[i % len(_MARKERS)]}
            lines += ax.plot(places, middle, **line_style(style, given))
            ax.vlines(places, low, high, color=lines[-1].get_color(), linewidth=1)
        return lines
