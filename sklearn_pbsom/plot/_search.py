"""The course of a search, and the feature weights that it found."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..speaker import SpeakerIdentifier
from ._canvas import axes_or_new, check_option, count_on_x, line_style
from ._estimators import Chain, checked_names, is_search
from ._text import add_legend, label_of, labels_of, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_X_LABELS = {"candidates": "Candidates evaluated", "time": "Time (s)"}
_Y_LABELS = {"score": "Cross-validated score", "fitness": "Fitness, -ln(error)"}


class SearchDisplay:
    """Each candidate's score, and the best so far, in the order of evaluation.

    Make one with `from_estimator`.

    Parameters
    ----------
    scores : ndarray of shape (n_candidates,)
        Mean test scores; NaN for a candidate that failed.
    times : ndarray of shape (n_candidates,), default=None
        Seconds since the start of the search.
    fitness : ndarray of shape (n_candidates,), default=None
        The best fitness so far.
    name : str, default=None
        The search's name in the legend.
    stopped : ndarray of shape (n_candidates,), default=None
        True for the candidates whose score is an estimate from some of the folds.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The best so far.
    points_ : matplotlib Line2D or None
        The candidates; None in a plot of the fitness.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn_pbsom.plot import SearchDisplay
    >>> SearchDisplay(scores=[0.7, 0.6, 0.9]).plot().line_.get_ydata()
    array([0.7, 0.7, 0.9])
    """

    def __init__(
        self,
        *,
        scores: ArrayLike,
        times: ArrayLike | None = None,
        fitness: ArrayLike | None = None,
        name: str | None = None,
        stopped: ArrayLike | None = None,
    ) -> None:
        self.stopped = stopped
        self.scores = np.asarray(scores, dtype=np.float64)
        self.times = times
        self.fitness = fitness
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the course of a fitted search.

        Parameters
        ----------
        estimator : estimator
            A fitted `SFLASearchCV`, or one of scikit-learn's searches to compare it
            with, or a pipeline that ends in either.
        name : str, default=None
            The search's name in the legend; by default that of its class.
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **kwargs
            Passed to `plot`.

        Returns
        -------
        SearchDisplay
        """
        search = Chain.of(estimator, open_searches=False).last
        if not is_search(search):
            raise TypeError(
                f"Expected a search such as SFLASearchCV, got {type(search).__name__}."
            )
        history = getattr(search, "history_", None)
        if history is None:
            results = search.cv_results_
            keys = [key for key in results if key.startswith("mean_test_")]
            chosen = f"mean_test_{search.refit}"
            history = {"score": results[chosen if chosen in keys else keys[0]]}
        display = cls(
            scores=history["score"],
            times=history.get("time"),
            fitness=history.get("fitness"),
            stopped=search.cv_results_.get("stopped"),
            name=type(search).__name__ if name is None else name,
        )
        return display.plot(ax, **kwargs)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        name: str | None = None,
        x: str = "candidates",
        y: str = "score",
        **kwargs: Any,
    ) -> Self:
        """Draw the search: stopped candidates hollow, failed ones as crosses below.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        name : str, default=None
            Replaces the display's name.
        x : {"candidates", "time"}, default="candidates"
            What measures the effort.
        y : {"score", "fitness"}, default="score"
            The score, or the fitness of Peng and Huang.
        **kwargs
            Properties of the line, such as `color`.

        Returns
        -------
        self
        """
        check_option(x, "x", _X_LABELS)
        check_option(y, "y", _Y_LABELS)
        effort = self.times if x == "time" else np.arange(1, len(self.scores) + 1)
        best = self.fitness if y == "fitness" else np.fmax.accumulate(self.scores)
        if effort is None:
            raise ValueError("This search has not kept its times. Use x='candidates'.")
        if best is None or (y == "fitness" and np.isnan(best).all()):
            raise ValueError(
                "This search has no fitness, which takes an SFLASearchCV with scores "
                "of at most 1. Use y='score'."
            )
        ax, effort = axes_or_new(ax, (6.4, 4)), np.asarray(effort)
        name = self.name if name is None else name
        label = "Best so far" if name is None else label_of(name)
        style = line_style({"label": label, "drawstyle": "steps-post"}, kwargs)
        (self.line_,) = ax.plot(effort, best, **style)
        color, self.points_ = self.line_.get_color(), None
        if y == "score":
            (self.points_,) = ax.plot(effort, self.scores, ".", color=color, alpha=0.5)
            stopped = np.isfinite(self.scores) & np.asarray(self.stopped, dtype=bool)
            if stopped.any():
                self.points_.set_markevery((~stopped).tolist())
                label = f"Stopped early ({stopped.sum()})"
                hollow: dict[str, Any] = {"fillstyle": "none", "color": color}
                ax.plot(
                    effort[stopped],
                    self.scores[stopped],
                    ".",
                    alpha=0.5,
                    label=label,
                    **hollow,
                )
        if len(failed := effort[np.isnan(self.scores)]):
            style = {
                "color": color,
                "label": f"Failed ({len(failed)})",
                "clip_on": False,
            }
            ax.plot(
                failed, 0 * failed, "x", transform=ax.get_xaxis_transform(), **style
            )
        if x == "candidates":
            count_on_x(ax)
        ax.set(xlabel=_X_LABELS[x], ylabel=_Y_LABELS[y])
        add_legend(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self


class FeatureWeightsDisplay:
    """The weight of each feature, and whether it is selected.

    Make one with `from_estimator`.

    Parameters
    ----------
    weights : ndarray of shape (n_features,)
        The weights.
    selected : ndarray of shape (n_features,), default=None
        True for the features in use; by default those that weigh more than 0.
    feature_names : sequence of str, default=None
        Their names; by default "x0", "x1", ...

    Attributes
    ----------
    bars_ : list of matplotlib Rectangle
        One for each feature, in order.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_pbsom import EMMixture, SpeakerIdentifier
    >>> from sklearn_pbsom.plot import FeatureWeightsDisplay
    >>> model = SpeakerIdentifier(
    ...     EMMixture(), feature_weights=[0.3, 0.1, 1, 0.8], n_selected_features=2
    ... ).fit(*load_iris(return_X_y=True))
    >>> FeatureWeightsDisplay.from_estimator(model).selected
    array([False, False,  True,  True])
    """

    def __init__(
        self,
        *,
        weights: ArrayLike,
        selected: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        self.weights = np.asarray(weights, dtype=np.float64)
        self.selected = np.asarray(self.weights if selected is None else selected) > 0
        self.feature_names = feature_names

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        feature_names: Sequence[str] | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the `feature_weights` of an identifier.

        Parameters
        ----------
        estimator : estimator
            A fitted `SpeakerIdentifier`, or a pipeline or search that ends in one.
        feature_names : sequence of str, default=None
            By default the names that the pipeline or the training table gives.
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **kwargs
            Passed to `plot`.

        Returns
        -------
        FeatureWeightsDisplay
        """
        chain = Chain.of(estimator)
        model = chain.last
        if not isinstance(model, SpeakerIdentifier):
            raise TypeError(
                f"Feature weights belong to a SpeakerIdentifier, got "
                f"{type(model).__name__}."
            )
        weights, every = model.feature_weights, np.arange(model.n_features_in_)
        names = chain.feature_names() if feature_names is None else feature_names
        display = cls(
            weights=np.ones(len(every)) if weights is None else weights,
            selected=np.isin(every, model.selected_features_),
            feature_names=names,
        )
        return display.plot(ax, **kwargs)

    def plot(self, ax: Axes | None = None, **kwargs: Any) -> Self:
        """Draw a bar for each feature; gray for those left out.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **kwargs
            Properties of the selected features' bars, such as `color`.

        Returns
        -------
        self
        """
        places = np.arange(len(self.weights))
        labels = labels_of(checked_names(self.feature_names, len(places)), 20)
        ax = axes_or_new(ax, (float(np.clip(0.2 * len(places), 6.4, 14)), 4))
        bars: dict[int, Any] = {}
        for kept, label, style in (
            (self.selected, "Selected", kwargs),
            (~self.selected, "Left out", {"color": "0.8"}),
        ):
            if kept.any():
                style = {"label": f"{label} ({kept.sum()})"} | style
                drawn = ax.bar(places[kept], self.weights[kept], **style)
                bars |= dict(zip(places[kept], drawn, strict=True))
        step = -(-len(places) // 70)
        crowded = len(labels) * max(map(len, labels)) > 45
        ax.set_xticks(
            places[::step], labels[::step], rotation=90 * crowded, **literal(labels)
        )
        ax.margins(x=0.01, y=0.25)  # Room for the legend.
        ax.set(xlabel="Feature", ylabel="Weight")
        add_legend(ax, "upper right")
        self.bars_ = [bars[place] for place in range(len(places))]
        self.ax_, self.figure_ = ax, ax.figure
        return self
