"""Who speaks when."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

from ..features import Audio
from ..speaker import Turn
from ._canvas import axes_or_new, require_matplotlib
from ._estimators import Chain
from ._text import add_title, labels_of, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STRANGER_COLOR = "0.7"
# The default colors, less their gray.
_COLORS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")
# The unit of the time axis is the largest of which it spans three.
_UNITS = {"h": 3600, "min": 60, "s": 1}


class TimelineDisplay:
    """The turns of a recording, as bars in one row for each speaker.

    Make one with `from_estimator`, or with `from_predictions` from turns at hand.

    Parameters
    ----------
    turns : iterable of (start, end, speaker, ...)
        As from `segment` or `diarize`, in seconds.
    unknown_label : label, default=None
        The speaker who stands for all strangers. Their rows, one for each
        `Turn.voice`, are gray and come last.
    name : str, default=None
        The title.

    Attributes
    ----------
    bars_ : dict of matplotlib PolyCollection
        Each speaker's bars, from the top row down, in order of first appearance.
    unit_ : {"s", "min", "h"}
        The unit of the time axis, which follows the recording's length.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn_pbsom.plot import TimelineDisplay
    >>> turns = [(0.0, 4.0, "bob"), (4.5, 9.0, "ada"), (9.0, 12.0, "bob")]
    >>> list(TimelineDisplay.from_predictions(turns).bars_)
    ['bob', 'ada']
    """

    def __init__(
        self,
        *,
        turns: Iterable[Turn | Sequence[Any]],
        unknown_label: Any = None,
        name: str | None = None,
    ) -> None:
        self.turns = list(turns)
        self.unknown_label = unknown_label
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        audio: Audio,
        *,
        speakers: Any = None,
        name: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Segment a recording, and draw its turns.

        Parameters
        ----------
        estimator : estimator
            A `SpeakerDiarizer`, a fitted `SpeakerRecognizer`, or a search over one.
        audio : audio
            One recording.
        speakers : label or collection of labels, default=None
            The enrolled speakers to name; None for all.
        name : str, default=None
            The title.
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        TimelineDisplay
        """
        require_matplotlib()
        if hasattr(estimator, "diarize"):
            return cls(turns=estimator.diarize(audio), name=name).plot(ax)
        model = Chain.of(estimator).last
        if not hasattr(model, "segment"):
            raise TypeError(
                f"A {type(model).__name__} cannot segment a recording. Give a "
                "SpeakerRecognizer, or pass turns to from_predictions."
            )
        turns = model.segment(audio, speakers=speakers)
        return cls(turns=turns, unknown_label=model.unknown_label, name=name).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        turns: Iterable[Turn | Sequence[Any]],
        *,
        unknown_label: Any = None,
        name: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw turns.

        Parameters
        ----------
        turns : iterable of (start, end, speaker, ...), or DataFrame of those columns
            In seconds.
        unknown_label : label, default=None
            The speaker who stands for all strangers.
        name : str, default=None
            The title.
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        TimelineDisplay
        """
        if hasattr(turns, "itertuples"):
            turns = turns.itertuples(index=False)
        return cls(turns=turns, unknown_label=unknown_label, name=name).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the bars.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        self
        """
        spans: dict[Any, list[tuple[float, float]]] = {}
        strangers = set()
        for turn in sorted(self.turns, key=lambda turn: turn[0]):
            start, end, speaker, *_ = turn
            voice = getattr(turn, "voice", speaker)
            spans.setdefault(voice, []).append((start, end))
            if speaker == self.unknown_label or voice != speaker:
                strangers.add(voice)
        speakers = sorted(spans, key=lambda voice: voice in strangers)
        times = [time for turn in self.turns for time in turn[:2]] or [0.0]
        length = max(times) - min(times)
        self.unit_ = next((u for u, size in _UNITS.items() if length >= 3 * size), "s")
        size = _UNITS[self.unit_]

        ax = axes_or_new(ax, (9, 1.1 + 0.32 * max(len(speakers), 1)))
        self.bars_ = {}
        for row, speaker in enumerate(speakers):
            stranger = speaker in strangers
            self.bars_[speaker] = ax.broken_barh(
                [(start / size, (end - start) / size) for start, end in spans[speaker]],
                (row - 0.4, 0.8),
                color=_STRANGER_COLOR if stranger else _COLORS[row % len(_COLORS)],
                linewidth=0.3,  # Keeps the shortest turns of a long recording in sight.
            )
        labels = labels_of(speakers)
        ax.set_yticks(range(len(speakers)), labels, **literal(labels))
        ax.set(xlabel=f"Time ({self.unit_})", ylim=(max(len(speakers), 1) - 0.4, -0.6))
        ax.margins(x=0.01)
        add_title(ax, self.name)
        self.ax_, self.figure_ = ax, ax.figure
        return self
