"""The experiment of Bouziane et al.: errors by training, size and enrollment."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch, check_random_state, check_scalar

from .._runtime import progress_bar
from .._typing import Array
from ..datasets import load_speakers, speaker_folds
from ..features import MFCC
from ..metrics import Interval, speaker_bootstrap_interval
from ..metrics._checks import UndefinedMetricError
from ..mixture import DAEMMixture, EMMixture, SOEMMixture
from ..speaker import SpeakerIdentifier
from ..speaker._models import TooFewFramesError

_FIGURES = (
    *("errors", "errors_std", "error_rate", "error_rate_low", "error_rate_high"),
    *("difference", "difference_low", "difference_high"),
    *("reduction", "reduction_low", "reduction_high", "seconds"),
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare_mixtures` measured. Printing it gives a Markdown table.

    Attributes
    ----------
    systems : list of str
        Names of the mixtures. The first is the baseline.
    n_components : list of int
        Sizes of the mixtures.
    enroll_seconds : list of float or None
        Most seconds of speech that enrolled a speaker; None is all of it.
    wrong : ndarray of shape (n_systems, n_sizes, n_lengths, n_seeds, n_tests)
        1 where a test was named wrongly and 0 where rightly. NaN where a speaker had
        fewer frames than components.
    seconds : ndarray of shape (n_systems, n_sizes, n_lengths, n_seeds)
        Time to train all speakers, in all folds.
    speakers : ndarray of shape (n_tests,)
        Who speaks in each test.
    single_recording : list
        Speakers tested on the recording that enrolled them, for want of another. If
        there are any, the figures are optimistic.
    n_strangers : int
        Test clips that were left out because their speaker is not enrolled.
    """

    systems: list[str]
    n_components: list[int]
    enroll_seconds: list[float | None]
    wrong: Array
    seconds: Array
    speakers: Array
    single_recording: list[Any]
    n_strangers: int

    def records(self, baseline: str | None = None) -> list[dict[str, Any]]:
        """Return a row for each length of enrollment, size and system.

        The rows suit `pandas.DataFrame`, `csv.DictWriter` and JSON. Intervals are 95%,
        from resampling the speakers, with the same speakers for both of a pair.

        Parameters
        ----------
        baseline : str, default=None
            The system to compare with, at the same size and length; by default the
            first.

        Returns
        -------
        list of dicts
            `system`, `n_components`, `enroll_seconds` and `tests`; the mean `errors`
            over the seeds and their `errors_std`; the `error_rate`; its `difference`
            from the baseline's; the `reduction`, as a share of the baseline's errors;
            and the `seconds` of training. The three rates have a `_low` and a `_high`.
            What is undefined is None.
        """
        if baseline is not None and baseline not in self.systems:
            raise ValueError(f"baseline must be in {self.systems}, got {baseline!r}.")
        first = 0 if baseline is None else self.systems.index(baseline)
        return [
            {
                "system": system,
                "n_components": size,
                "enroll_seconds": length,
                "tests": len(self.speakers),
                **dict.fromkeys(_FIGURES),
                **self._figures((i, j, k), first),
            }
            for k, length in enumerate(self.enroll_seconds)
            for j, size in enumerate(self.n_components)
            for i, system in enumerate(self.systems)
        ]

    def _figures(self, cell: tuple[int, int, int], baseline: int) -> dict[str, Any]:
        counts = self.wrong[cell].sum(axis=1)
        if np.isnan(counts).any():
            return {}
        ours = self.wrong[cell].mean(axis=0)
        theirs = self.wrong[baseline, *cell[1:]].mean(axis=0)
        rates = {"error_rate": self._interval(np.mean, ours)}
        if cell[0] != baseline and not np.isnan(theirs).any():
            rates["difference"] = self._interval(np.mean, ours - theirs)
            if theirs.any():
                rates["reduction"] = self._interval(_reduction, ours, theirs)
        return {
            "errors": float(counts.mean()),
            "errors_std": float(counts.std(ddof=1)) if len(counts) > 1 else None,
            "seconds": float(self.seconds[cell].mean()),
        } | {
            name + end: value
            for name, interval in rates.items()
            for end, value in zip(("", "_low", "_high"), interval, strict=True)
        }

    def _interval(self, metric: Any, *arrays: Array) -> Interval:
        return speaker_bootstrap_interval(metric, *arrays, speakers=self.speakers)

    def __str__(self) -> str:
        header = ["Enrollment", "Components", "System"]
        header += [f"Errors of {len(self.speakers)}", f"Fewer than {self.systems[0]}"]
        rows = [
            [" ".join(cell.split()).replace("|", r"\|") for cell in row]
            for row in (header, *map(_cells, self.records()))
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
        if self.single_recording:
            lines.append(
                f"\nOptimistic: {len(self.single_recording)} speakers were tested on "
                "the recording that enrolled them."
            )
        if self.n_strangers:
            lines.append(f"\nTest clips of strangers, left out: {self.n_strangers}.")
        return "\n".join(lines)


def _reduction(ours: Array, theirs: Array) -> float:
    if not theirs.any():
        raise UndefinedMetricError("The baseline makes no errors.")
    return float(1 - ours.sum() / theirs.sum())


def _cells(record: dict[str, Any]) -> list[str]:
    length, errors, spread = map(record.get, ("enroll_seconds", "errors", "errors_std"))
    gain = "{reduction:z.0%} ({reduction_low:z.0%} to {reduction_high:z.0%})"
    return [
        "all" if length is None else f"{length:g} s",
        str(record["n_components"]),
        record["system"],
        ("too little speech" if errors is None else f"{errors:.1f}")
        + ("" if spread is None else f" ± {spread:.1f}"),
        "" if record["reduction"] is None else gain.format(**record),
    ]


class _Split(NamedTuple):
    """The utterances that enroll, their speakers, and the utterances to name."""

    enrolled: list[Array]
    speakers: Array
    tests: list[Array]

    def shortened(self, n_frames: int | None) -> "_Split":
        """Keep each speaker's first frames."""
        if n_frames is None:
            return self
        left = dict.fromkeys(self.speakers.tolist(), n_frames)
        parts = []
        for frames, speaker in zip(self.enrolled, self.speakers.tolist(), strict=True):
            parts.append(frames[: left[speaker]])
            left[speaker] -= len(parts[-1])
        kept = [i for i, frames in enumerate(parts) if len(frames)]
        return _Split([parts[i] for i in kept], self.speakers[kept], self.tests)


def _labelled(source: Any) -> Bunch:
    if not isinstance(source, Mapping):
        return load_speakers(source)
    return Bunch(
        data=list(source["data"]),
        target=np.asarray(source["target"]),
        groups=source.get("groups"),
    )


def _cross_validation(data: Bunch, front: Any) -> tuple[list[_Split], Array, list[Any]]:
    folds = speaker_folds(data.data, data.target, data.groups)
    frames = front.transform(folds.data)
    splits = [
        _Split([frames[i] for i in fit], folds.target[fit], [frames[i] for i in test])
        for fit, test in folds.cv
    ]
    tested = np.concatenate([test for _, test in folds.cv])
    return splits, folds.target[tested], folds.single_recording


def _held_out(data: Bunch, tests: Bunch, front: Any) -> tuple[list[_Split], Array]:
    known = np.flatnonzero(np.isin(tests.target, data.target))
    if len(set(tests.target[known].tolist())) < 2:
        raise ValueError(
            "Fewer than two of the test speakers are enrolled. Give them the same "
            "names in both sets of recordings."
        )
    frames = front.transform([tests.data[i] for i in known])
    return [_Split(front.transform(data.data), data.target, frames)], tests.target[
        known
    ]


def _identifiers(mixtures: Mapping[str, Any] | None) -> dict[str, SpeakerIdentifier]:
    if mixtures is None:
        mixtures = {"EM": EMMixture(), "DAEM": DAEMMixture(), "SOEM": SOEMMixture()}
    if not (isinstance(mixtures, Mapping) and mixtures):
        raise TypeError(
            'mixtures has to be a dict such as {"EM": EMMixture()}, with one entry or '
            f"more; got {mixtures!r}."
        )
    return {
        str(name): one if isinstance(one, SpeakerIdentifier) else SpeakerIdentifier(one)
        for name, one in mixtures.items()
    }


def _listed(values: Any, name: str) -> list[Any]:
    listed = np.ravel(np.array(values, dtype=object)).tolist()
    if not listed:
        raise ValueError(f"{name} is empty. Give one value or more.")
    return list(dict.fromkeys(listed))


def _answers(model: Any, splits: list[_Split]) -> Iterator[tuple[Array, float]]:
    """Yield each split's names for its tests, and its seconds of training."""
    for split in splits:
        start = time.perf_counter()
        model.fit(split.enrolled, split.speakers)
        seconds = time.perf_counter() - start
        yield model.predict(split.tests), seconds


def compare_mixtures(
    enroll: Any,
    test: Any = None,
    *,
    mixtures: Mapping[str, Any] | None = None,
    n_components: int | Sequence[int] = (8, 16, 32, 64, 128),
    enroll_seconds: float | Sequence[float | None] | None = None,
    n_seeds: int = 3,
    features: MFCC | None = None,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
    verbose: bool = False,
) -> Comparison:
    """Count the errors of EM, DAEM and SOEM by size of mixture and of enrollment.

    This is the experiment behind Figure 7 of Bouziane, Kharroubi and Zarghili (2018).
    The audio is decoded once, and all systems get the same frames and seeds.

    Parameters
    ----------
    enroll : path or Bunch
        A folder or manifest for `load_speakers`, or what that returns: anything with
        the keys `data`, `target` and optionally `groups`.
    test : path or Bunch, default=None
        Other recordings of the same speakers. By default those of `enroll` are held
        out in turn, by `speaker_folds`.
    mixtures : dict, default=None
        Names with a mixture or a `SpeakerIdentifier` each, whose number of components
        and seed are replaced. The first is the baseline. None is "EM", "DAEM" and
        "SOEM" at their defaults.
    n_components : int or sequence of int, default=(8, 16, 32, 64, 128)
        Sizes to try.
    enroll_seconds : float or sequence of float, default=None
        Lengths to try: only so much of each speaker's first speech enrolls them,
        not counting the silence that `features` drops. None is all of it.
    n_seeds : int, default=3
        Repetitions with other seeds.
    features : MFCC, default=None
        The front end; None is ``MFCC()``.
    n_jobs : int, default=None
        Recordings, and speakers, to work on at once.
    random_state : int, RandomState or None, default=0
        Draws the seeds.
    verbose : bool, default=False
        Whether to draw progress bars.

    Returns
    -------
    Comparison
        Print it, take its `records`, or draw it with `ComparisonDisplay`.

    Examples
    --------
    >>> from sklearn_pbsom.datasets import make_speakers
    >>> voices = make_speakers(3, random_state=0)
    >>> comparison = compare_mixtures(voices, n_components=[2, 4], n_seeds=1)
    >>> [(row["n_components"], row["system"]) for row in comparison.records()[:4]]
    [(2, 'EM'), (2, 'DAEM'), (2, 'SOEM'), (4, 'EM')]
    """
    models = _identifiers(mixtures)
    sizes = _listed(n_components, "n_components")
    lengths = _listed(enroll_seconds, "enroll_seconds")
    front = clone(MFCC() if features is None else features).fit()
    front.set_params(n_jobs=n_jobs, verbose=verbose)
    for size in sizes:
        check_scalar(size, "n_components", Integral, min_val=1)
    for length in set(lengths) - {None}:
        check_scalar(length, "enroll_seconds", Real, min_val=front.frame_step)
    check_scalar(n_seeds, "n_seeds", Integral, min_val=1)
    seeds = check_random_state(random_state).randint(2**31 - 1, size=n_seeds).tolist()

    data, single_recording, n_strangers = _labelled(enroll), list[Any](), 0
    if len(set(data.target.tolist())) < 2:
        raise ValueError("A comparison needs recordings of two or more speakers.")
    if test is None:
        splits, truth, single_recording = _cross_validation(data, front)
    else:
        tests = _labelled(test)
        splits, truth = _held_out(data, tests, front)
        n_strangers = len(tests.target) - len(truth)

    axes = [*models.values()], sizes, lengths, seeds
    seconds = np.full([len(axis) for axis in axes], np.nan)
    wrong = np.full((*seconds.shape, len(truth)), np.nan)
    with progress_bar("Comparing", seconds.size, visible=verbose) as advance:
        for cell, run in zip(np.ndindex(seconds.shape), product(*axes), strict=True):
            identifier, size, length, seed = run
            model = clone(identifier).set_params(
                mixture__n_components=size, random_state=seed, n_jobs=n_jobs
            )
            n_frames = None if length is None else round(length / front.frame_step)
            shortened = [split.shortened(n_frames) for split in splits]
            try:
                names, times = zip(*_answers(model, shortened), strict=True)
                wrong[cell], seconds[cell] = np.concatenate(names) != truth, sum(times)
            except TooFewFramesError:
                pass  # The cell stays NaN, and the table says why.
            advance(1)
    return Comparison(
        list(models),
        [int(size) for size in sizes],
        [length if length is None else float(length) for length in lengths],
        wrong,
        seconds,
        truth,
        single_recording,
        n_strangers,
    )
