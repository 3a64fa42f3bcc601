"""The objective of a mixture, through the stages of its annealing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..mixture import DAEMMixture, SOEMMixture
from ._canvas import Array, axes_or_new, count_on_x, line_style
from ._estimators import Chain
from ._text import add_legend, label_of, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STAGE_NAMES = {DAEMMixture: "Beta", SOEMMixture: "Sigma"}
_MOST_STAGE_LABELS = 10


class TrainingCurveDisplay:
    """A mixture's objective at each iteration, with the stages of its annealing.

    Each stage maximizes an objective of its own, so the curve breaks between them.
    It is the mean log-likelihood only at beta = 1 or sigma = 0. Make one with
    `from_estimator`.

    Parameters
    ----------
    objectives : ndarray of shape (n_iterations,)
        The objective, in nats a row.
    stage_n_iter : ndarray of shape (n_stages,), default=None
        Iterations in each stage; by default there is one stage.
    stage_values : ndarray of shape (n_stages,), default=None
        Each stage's beta or sigma; by default its number.
    stage_converged : ndarray of shape (n_stages,), default=None
        False for a stage that ran out of iterations. It ends in a cross.
    stage_name : str, default="Stage"
        What the values are.
    name : str, default=None
        The curve's name in the legend.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The curve, with NaN between stages.
    stage_axis_ : matplotlib SecondaryAxis or None
        The stages' values along the top edge, where they are shown.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_pbsom import DAEMMixture
    >>> from sklearn_pbsom.plot import TrainingCurveDisplay
    >>> mixture = DAEMMixture(3, n_stages=4, random_state=0).fit(load_iris().data)
    >>> display = TrainingCurveDisplay.from_estimator(mixture)
    >>> display.stage_name, display.stage_values.round(2)
    ('Beta', array([0.5 , 0.71, 0.87, 1.  ]))
    """

    def __init__(
        self,
        *,
        objectives: ArrayLike,
        stage_n_iter: ArrayLike | None = None,
        stage_values: ArrayLike | None = None,
        stage_converged: ArrayLike | None = None,
        stage_name: str = "Stage",
        name: str | None = None,
    ) -> None:
        self.objectives = np.array(objectives, dtype=np.float64)
        self.stage_n_iter = np.array(
            [len(self.objectives)] if stage_n_iter is None else stage_n_iter
        )
        numbers = np.arange(1, len(self.stage_n_iter) + 1)
        self.stage_values = np.array(numbers if stage_values is None else stage_values)
        self.stage_converged = np.array(
            numbers if stage_converged is None else stage_converged, dtype=bool
        )
        self.stage_name = stage_name
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        speaker: Any = None,
        name: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the history of a fitted mixture.

        Parameters
        ----------
        estimator : estimator
            A fitted mixture with `lower_bounds_` or a `SpeakerIdentifier` of such,
            or a pipeline or search that ends in either.
        speaker : label, default=None
            Whose mixture to draw, of an identifier.
        name : str, default=None
            The curve's name; by default the speaker and the mixture's class.
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **kwargs
            Passed to `plot`.

        Returns
        -------
        TrainingCurveDisplay
        """
        mixture = Chain.to_mixture(estimator, speaker).last
        if not len(getattr(mixture, "lower_bounds_", ())):
            raise ValueError(
                f"This {type(mixture).__name__} has no iterations in lower_bounds_. "
                "Give an EMMixture, DAEMMixture or SOEMMixture with max_iter above 0."
            )
        if name is None and speaker is not None:
            kwargs.setdefault("label", f"{label_of(speaker)}, {type(mixture).__name__}")
        if name is None:
            name = type(mixture).__name__ if speaker is None else str(speaker)
        names = (v for kind, v in _STAGE_NAMES.items() if isinstance(mixture, kind))
        display = cls(
            objectives=mixture.lower_bounds_,
            stage_n_iter=getattr(mixture, "stage_n_iter_", None),
            stage_values=getattr(mixture, "stage_values_", None),
            stage_converged=getattr(mixture, "stage_converged_", [mixture.converged_]),
            stage_name=next(names, "Stage"),
            name=name,
        )
        return display.plot(ax, **kwargs)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        name: str | None = None,
        shade_stages: bool | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the curve, with a dot where each stage starts.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        name : str, default=None
            Replaces the display's name.
        shade_stages : bool, default=None
            Whether to shade every other stage, and list the values along the top.
            By default the first curve on the axes that has several stages does.
        **kwargs
            Properties of the line, such as `color`.

        Returns
        -------
        self
        """
        ax = axes_or_new(ax, (6.4, 4))
        name = self.name if name is None else name
        label = "" if name is None else label_of(name)
        ends = np.cumsum(self.stage_n_iter)
        starts = ends - self.stage_n_iter
        iterations = np.arange(1.0, len(self.objectives) + 1)
        dots = (starts + np.arange(len(starts))).tolist()  # Indices past the gaps.
        style = {"label": label, "marker": "o", "markersize": 3, "markevery": dots}
        (self.line_,) = ax.plot(
            np.insert(iterations, starts[1:], np.nan),
            np.insert(self.objectives, starts[1:], np.nan),
            **line_style(style, kwargs),
        )
        if len(cut := ends[~self.stage_converged]):
            known = "Not converged" in ax.get_legend_handles_labels()[1]
            note = "" if known else "Not converged"
            ax.plot(cut, self.objectives[cut - 1], "x", color="0.2", label=note)

        if shade_stages is None:
            shade_stages = len(ends) > 1 and not ax.child_axes
        self.stage_axis_ = (
            self._shade(ax, starts, ends, label) if shade_stages else None
        )
        count_on_x(ax)
        ax.set(xlabel="Iteration", ylabel="Objective (nats a row)")
        add_legend(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _shade(self, ax: Axes, starts: Array, ends: Array, label: str) -> Any:
        for start, end in zip(starts[::2], ends[::2], strict=True):
            ax.axvspan(start + 0.5, end + 0.5, color="0.5", alpha=0.12, linewidth=0)
        # The last stage is always labelled, and earlier ones where there is room.
        middles, shown = (starts + ends + 1) / 2, [len(ends) - 1]
        for stage in reversed(range(len(ends) - 1)):
            if middles[shown[0]] - middles[stage] >= ends[-1] / _MOST_STAGE_LABELS:
                shown.insert(0, stage)
        top = ax.secondary_xaxis("top")
        values = [f"{round(value, 2):g}" for value in self.stage_values[shown].tolist()]
        top.set_xticks(middles[shown], values, fontsize="small")
        caption = f"{self.stage_name} ({label})" if label else self.stage_name
        top.set_xlabel(caption, **literal([caption]))
        return top
