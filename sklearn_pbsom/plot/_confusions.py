"""Who is taken for whom, legibly among any number of speakers."""

from __future__ import annotations

from collections import Counter
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length, check_scalar, column_or_1d

from ._canvas import axes_or_new, count_on_x, require_matplotlib
from ._text import labels_of, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ConfusionDisplay:
    """A bar for each kind of mistake, the commonest first.

    A confusion matrix of thirty speakers has 900 cells, nearly all 0. This shows the
    others. Make one with `from_estimator` or `from_predictions`.

    Parameters
    ----------
    confusions : list of (speaker, answer, count)
        The mistakes, in the order to draw.
    n_clips : int
        Number of clips, right ones included.

    Attributes
    ----------
    bars_ : matplotlib BarContainer
        The bars.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> truth, names = ["ada", "ada", "bob"], ["bob", "ada", "bob"]
    >>> ConfusionDisplay.from_predictions(truth, names).confusions
    [('ada', 'bob', 1)]
    """

    def __init__(self, *, confusions: list[tuple[Any, Any, int]], n_clips: int) -> None:
        self.confusions = confusions
        self.n_clips = n_clips

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: ArrayLike, **kwargs: Any
    ) -> Self:
        """Name the clips `X`, whose speakers are `y`; `kwargs` go to `plot`."""
        require_matplotlib()
        return cls.from_predictions(y, estimator.predict(X), **kwargs)

    @classmethod
    def from_predictions(
        cls, y_true: ArrayLike, y_pred: ArrayLike, **kwargs: Any
    ) -> Self:
        """Draw where the answers `y_pred` are not `y_true`; `kwargs` go to `plot`."""
        truth, answers = column_or_1d(y_true).tolist(), column_or_1d(y_pred).tolist()
        check_consistent_length(truth, answers)
        pairs = Counter((a, b) for a, b in zip(truth, answers, strict=True) if a != b)
        confusions = [(*pair, count) for pair, count in pairs.most_common()]
        return cls(confusions=confusions, n_clips=len(truth)).plot(**kwargs)

    def plot(
        self, ax: Axes | None = None, *, max_rows: int = 20, **kwargs: Any
    ) -> Self:
        """Draw the bars.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        max_rows : int, default=20
            Most bars. The title counts the mistakes that are not shown.
        **kwargs
            Properties of the bars, such as `color`.

        Returns
        -------
        self
        """
        check_scalar(max_rows, "max_rows", Integral, min_val=1)
        shown = self.confusions[:max_rows]
        names = list(dict.fromkeys(name for row in shown for name in row[:2]))
        label = dict(zip(names, labels_of(names, 24), strict=True))
        rows = [f"{label[truth]} → {label[answer]}" for truth, answer, _ in shown]
        counts = [count for *_, count in shown]

        ax = axes_or_new(ax, (6.4, 1.4 + 0.22 * len(shown)))
        self.bars_ = ax.barh(np.arange(len(shown)), counts, **kwargs)
        ax.set_yticks(range(len(shown)), rows, **literal(rows))
        ax.set(ylim=(max(len(shown), 1) - 0.4, -0.6), xlabel="Clips")
        ax.set(xlim=(0, 1.05 * max(counts, default=1)), ylabel="Speaker → answer")
        count_on_x(ax)
        n_wrong = sum(count for *_, count in self.confusions)
        hidden = n_wrong - sum(counts)
        ax.set_title(
            f"{n_wrong:,} of {self.n_clips:,} clips named wrongly"
            + f"; {hidden:,} not shown" * bool(hidden)
        )
        self.ax_, self.figure_ = ax, ax.figure
        return self
