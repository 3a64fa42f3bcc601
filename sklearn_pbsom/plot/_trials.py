"""DET curves and score distributions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from ..metrics import det_points, equal_error_rate, verification_trials
from ..speaker import NO_SPEECH
from ._canvas import Array, axes_or_new, check_option, line_style, require_matplotlib
from ._estimators import Chain
from ._text import add_legend, add_title, label_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# What each task calls its target trials and its other trials.
_TASKS = {
    "verification": ("Same speaker", "Different speakers"),
    "open_set": ("Enrolled speakers", "Strangers"),
}
_PERCENT_TICKS = np.array([0.001, 0.01, 0.1, 1, 2, 5, 10, 20, 40, 60, 80, 90, 95, 99])


def _probit(rates: Array) -> Array:
    return np.asarray(ndtri(np.clip(rates, 1e-9, 1 - 1e-9)))


def _percent(rate: float) -> str:
    return f"{100 * rate:.3g}%"


def _name_of(model: Any) -> str:
    mixture = getattr(model, "mixture", None)
    size = getattr(mixture, "n_components", None)
    if getattr(mixture, "grid_shape", None) is not None:
        size = np.prod(model.mixture.grid_shape)
    name = type(model if mixture is None else mixture).__name__
    return name if size is None else f"{name}({size})"


class _TrialDisplay:
    """A display of scored trials, each of which is a target or not."""

    @classmethod
    def _of_trials(cls, is_target: Array, scores: Array, task: str, name: Any) -> Self:
        raise NotImplementedError

    def plot(self, ax: Axes | None = None) -> Self:
        raise NotImplementedError

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        task: str = "verification",
        name: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Score clips with `score_speakers`, and draw the result.

        Parameters
        ----------
        estimator : estimator
            A fitted `SpeakerRecognizer` or `SpeakerIdentifier`, or a pipeline or
            search that ends in one.
        X : clips
            Test clips, in any form that `estimator` takes.
        y : array-like of shape (n_clips,)
            Their speakers, enrolled or not.
        task : {"verification", "open_set"}, default="verification"
            "verification" tries each clip against each speaker. "open_set" sets the
            best score of enrolled speakers' clips against that of strangers' clips.
        name : str, default=None
            The system's name in the plot; by default that of its class, or of the
            mixture that an identifier was given.
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **kwargs
            Passed to `plot`.

        Returns
        -------
        display
        """
        require_matplotlib()
        check_option(task, "task", _TASKS)
        chain = Chain.of(estimator)
        model = chain.last
        if not hasattr(model, "score_speakers"):
            raise TypeError(
                f"{type(model).__name__} has no score_speakers. Give its scores to "
                f"{cls.__name__}.from_predictions."
            )
        scores = model.score_speakers(chain.transform(X))
        name = _name_of(model) if name is None else name
        return cls.from_predictions(
            y, scores, labels=model.classes_, task=task, name=name, ax=ax, **kwargs
        )

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        labels: ArrayLike | None = None,
        task: str = "verification",
        name: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw scores that are already at hand.

        Parameters
        ----------
        y_true : array-like of shape (n_clips,) or (n_trials,)
            The speaker of each clip; or, without `labels`, True for target trials.
        y_score : array-like of shape (n_clips, n_speakers) or (n_trials,)
            A table as from `score_speakers`; or, without `labels`, one score a trial.
        labels : array-like of shape (n_speakers,), default=None
            The speaker of each column: the classifier's `classes_`.
        task : {"verification", "open_set"}, default="verification"
            As for `from_estimator`.
        name : str, default=None
            The system's name in the plot.
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **kwargs
            Passed to `plot`.

        Returns
        -------
        display
        """
        check_option(task, "task", _TASKS)
        truth, scores = np.asarray(y_true), np.asarray(y_score, dtype=np.float64)
        if labels is not None:
            shape = scores.shape
            truth, scores = verification_trials(truth, scores, labels)
            if task == "open_set":
                truth = truth.reshape(shape).max(axis=1)
                scores = scores.reshape(shape).max(axis=1)
                if truth.all() or not truth.any():
                    raise ValueError(
                        f"{truth.sum()} of the {len(truth)} clips are of enrolled "
                        "speakers. task='open_set' needs theirs and strangers' too."
                    )
        elif scores.ndim != 1:
            raise ValueError(
                f"y_score has shape {scores.shape}. Name the speaker of each column "
                "with labels=model.classes_, or give one score for each trial."
            )
        return cls._of_trials(truth, scores, task, name).plot(ax, **kwargs)


class DetDisplay(_TrialDisplay):
    """Detection error tradeoff: false rejection against false acceptance.

    Both axes are in normal deviates, on which Gaussian scores give a straight line.
    Make one with `from_estimator` or `from_predictions`.

    Parameters
    ----------
    false_accept, false_reject : ndarray of shape (n_thresholds,)
        Rates from 0 to 1, as from `det_points`.
    eer : float, default=None
        The equal error rate, to mark and to quote in the legend.
    name : str, default=None
        The curve's name in the legend.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The curve. Its data are the rates at its corners.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn_pbsom.plot import DetDisplay
    >>> DetDisplay.from_predictions([0, 0, 0, 1, 0, 1, 1, 1], range(8)).eer
    0.25
    """

    def __init__(
        self,
        *,
        false_accept: ArrayLike,
        false_reject: ArrayLike,
        eer: float | None = None,
        name: str | None = None,
    ) -> None:
        self.false_accept = np.asarray(false_accept)
        self.false_reject = np.asarray(false_reject)
        self.eer = eer
        self.name = name

    @classmethod
    def _of_trials(cls, is_target: Array, scores: Array, task: str, name: Any) -> Self:
        accept, reject, _ = det_points(is_target, scores)
        eer = equal_error_rate(is_target, scores)
        return cls(false_accept=accept, false_reject=reject, eer=eer, name=name)

    def plot(
        self, ax: Axes | None = None, *, name: str | None = None, **kwargs: Any
    ) -> Self:
        """Draw the curve. Axes that hold other DET curves keep those in view.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        name : str, default=None
            Replaces the display's name.
        **kwargs
            Properties of the line, such as `color`.

        Returns
        -------
        self
        """
        ax = axes_or_new(ax, (5, 5))
        name = self.name if name is None else name
        parts = [] if name is None else [label_of(name)]
        parts += [] if self.eer is None else [f"EER {_percent(self.eer)}"]
        low, high = self._limits()
        if ax.get_xscale() == "function":
            low, high = min(low, ax.get_xlim()[0]), max(high, ax.get_xlim()[1])
        else:
            ax.plot([0, 1], [0, 1], color="0.7", linewidth=0.8, linestyle=":")
        self._set_axes(ax, low, high)

        style = line_style({"label": ", ".join(parts)}, kwargs)
        (self.line_,) = ax.plot(*self._corners(), **style)
        if self.eer is not None:
            mark: dict[str, Any] = {"color": self.line_.get_color(), "clip_on": False}
            if low <= self.eer <= high:
                ax.plot([self.eer], [self.eer], "o", **mark)
            else:  # Off the scale, as a rate of 0 always is.
                corner = [float(self.eer > high)]
                ax.plot(corner, corner, "x", transform=ax.transAxes, **mark)
        add_legend(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _corners(self) -> tuple[Array, Array]:
        """Drop the points inside level and upright runs, which are nearly all."""
        x, y = self.false_accept, self.false_reject
        kept = np.ones(len(x), dtype=bool)
        kept[1:-1] = (x[:-2] != x[2:]) & (y[:-2] != y[2:])
        return x[kept], y[kept]

    def _limits(self) -> tuple[float, float]:
        """Frame the point of equal errors, with a decade or more below it."""
        middle = float(np.maximum(self.false_accept, self.false_reject).min())
        low = np.clip(10 ** np.floor(np.log10(middle or 0.01) - 1), 1e-5, 1e-3)
        return float(low), 0.6 if middle < 0.25 else 0.99

    @staticmethod
    def _set_axes(ax: Axes, low: float, high: float) -> None:
        ticks = _PERCENT_TICKS
        if low < 1e-3 or high > 0.9:
            ticks = ticks[~np.isin(ticks, (2, 10, 90))]
        ax.set_xscale("function", functions=(_probit, ndtr))
        ax.set_yscale("function", functions=(_probit, ndtr))
        for axis in ax.xaxis, ax.yaxis:
            axis.set_ticks(ticks / 100, [f"{tick:g}" for tick in ticks])
        ax.set(xlim=(low, high), ylim=(low, high), box_aspect=1)
        ax.set_xlabel("False acceptance (%)", usetex=False)
        ax.set_ylabel("False rejection (%)", usetex=False)
        ax.grid(color="0.92")


class ScoreDisplay(_TrialDisplay):
    """Histograms of the scores of target trials and of the others.

    Each sums to 100%, however rare its trials. Trials without a score (no speech,
    or minus infinity) have no bar, and are counted in the legend. Make one with
    `from_estimator` or `from_predictions`.

    Parameters
    ----------
    target_scores, other_scores : ndarray of shape (n_targets,) and (n_others,)
        The scores of the two kinds of trial.
    task : {"verification", "open_set"}, default="verification"
        Decides what the legend calls them.
    name : str, default=None
        The title.

    Attributes
    ----------
    target_histogram_, other_histogram_ : matplotlib StepPatch
        The histograms, in percent.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn_pbsom.plot import ScoreDisplay
    >>> scores, speakers = [[4.0, 0.5], [-1.0, 6.0]], ["ada", "bob"]
    >>> ScoreDisplay.from_predictions(speakers, scores, labels=speakers).target_scores
    array([4., 6.])
    """

    def __init__(
        self,
        *,
        target_scores: ArrayLike,
        other_scores: ArrayLike,
        task: str = "verification",
        name: str | None = None,
    ) -> None:
        self.target_scores = np.asarray(target_scores)
        self.other_scores = np.asarray(other_scores)
        self.task = task
        self.name = name

    @classmethod
    def _of_trials(cls, is_target: Array, scores: Array, task: str, name: Any) -> Self:
        det_points(is_target, scores)  # Refuses what the metrics refuse.
        own, others = scores[is_target == 1], scores[is_target != 1]
        return cls(target_scores=own, other_scores=others, task=task, name=name)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        name: str | None = None,
        bins: int | ArrayLike | None = None,
        threshold: float | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the histograms.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        name : str, default=None
            Replaces the display's name.
        bins : int or array-like, default=None
            Number of bins, or their edges. By default 15 to 80, by the number of
            trials of the rarer kind.
        threshold : float, default=None
            A score to mark with a line.
        **kwargs
            Properties of both histograms, such as `alpha`.

        Returns
        -------
        self
        """
        check_option(self.task, "task", _TASKS)
        kinds = self.target_scores, self.other_scores
        heard = [each[np.isfinite(each) & (each != NO_SPEECH)] for each in kinds]
        if bins is None:
            bins = int(np.clip(3 * np.sqrt(min(map(len, heard))), 15, 80))
        edges = np.histogram_bin_edges(np.concatenate(heard), bins)

        ax, histograms = axes_or_new(ax, (6.4, 4)), []
        for kind, scores, shown in zip(_TASKS[self.task], kinds, heard, strict=True):
            n_left_out = len(scores) - len(shown)
            note = f"; {n_left_out:,} without a score" if n_left_out else ""
            style: dict[str, Any] = {
                "fill": True,
                "alpha": 0.6,
                "label": f"{kind} ({len(scores):,}{note})",
            }
            shares = 100 * np.histogram(shown, edges)[0] / len(scores)
            histograms.append(ax.stairs(shares, edges, **style | kwargs))
        if threshold is not None:
            label = f"Threshold {threshold:.3g}"
            ax.axvline(threshold, color="0.2", linestyle="--", label=label)
        ax.set_xlabel("Best score" if self.task == "open_set" else "Score")
        ax.set_ylabel("Share of trials (%)", usetex=False)
        add_title(ax, self.name if name is None else name)
        add_legend(ax)
        self.target_histogram_, self.other_histogram_ = histograms
        self.ax_, self.figure_ = ax, ax.figure
        return self
