"""Rounds of candidates run through their folds, alike for any number of jobs."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from traceback import format_exc
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import delayed

from ._callbacks import Task
from ._fits import Fit, Procedure, pick
from ._journal import Journal
from ._race import Race
from ._reuse import StemStore
from ._space import Candidate


class Data(NamedTuple):
    """What the candidates are cross-validated on."""

    X: Any
    y: Any
    fit_params: Mapping[str, Any]
    score_params: Mapping[str, Any]
    splits: list[tuple[Any, Any]]


@dataclass
class Row:
    """A candidate that has finished, or was stopped."""

    candidate: Candidate
    round: int
    fits: dict[int, Fit]  # By fold.
    score: float  # The mean of the driving metric; an estimate if it was stopped.


@dataclass
class _Entry:
    """A candidate of the open round."""

    candidate: Candidate
    heats: list[list[int]]  # The folds that it has yet to run.
    may_stop: bool
    fits: dict[int, Fit]  # All that are known, whether or not they will count.
    raised: dict[int, tuple[Exception, str]] = field(default_factory=dict)


def _attempt(procedure: Procedure, *arguments: Any) -> tuple[Any, Any]:
    """Hand an exception back: it counts only if the race gets as far as this fit."""
    try:
        return procedure.run(*arguments)
    except Exception as error:
        return error, format_exc()


class Evaluator:
    """Races the candidates one after another, each a fold at a time.

    Spare jobs work ahead on folds that may be needed. A fit that the race then does
    not ask for is ignored, so the number of jobs changes no result.
    """

    def __init__(
        self,
        procedure: Procedure,
        data: Data,
        journal: Journal,
        *,
        parallel: Any,
        stems: StemStore | None,
        task: Task,
        metric: Any,
        race: Race | None,
        verbose: bool,
    ) -> None:
        self._procedure, self._data, self._journal = procedure, data, journal
        self._parallel, self._n_jobs = parallel, effective_n_jobs(parallel.n_jobs)
        self._stems, self._task, self._verbose = stems, task, verbose
        self._race = race
        self._named_metric = metric if isinstance(metric, str) else None
        self._origin = time.perf_counter() - journal.clock
        self.metric = "score"
        self.rows: list[Row] = []

    def run(
        self, candidates: Sequence[Candidate], round_index: int, starts: Sequence[bool]
    ) -> Iterator[Row]:
        """Yield each candidate's row as soon as it is known. Starts are not stopped."""
        race, folds = self._race, list(range(len(self._data.splits)))
        entries = [
            _Entry(
                candidate,
                race.heats(len(self.rows) + place) if race else [folds],
                race is not None and not starts[place],
                self._journal.fits_of(candidate),
            )
            for place, candidate in enumerate(candidates)
        ]
        for place, entry in enumerate(entries):
            ran, score = self._run_heats(entries[place:])
            fits = {fold: entry.fits[fold] for fold in ran}
            self.rows.append(Row(entry.candidate, round_index, fits, score))
            yield self.rows[-1]

    def _run_heats(self, entries: list[_Entry]) -> tuple[list[int], float]:
        """Run the first entry, and return the folds that count and its score."""
        entry, race = entries[0], self._race
        scores, estimate = np.full(len(self._data.splits), np.nan), None
        ran: list[int] = []
        entry.may_stop &= race is not None and race.is_on
        if race:
            race.open(entry.candidate)
        while entry.heats and estimate is None:
            for fold in entry.heats[0]:
                scores[fold] = self._score(self._obtain(entries, fold))
            ran += entry.heats.pop(0)
            # Of several metrics that `refit` does not choose from, none makes a winner.
            has_winner = self._named_metric is not None or self.metric == "score"
            if race and entry.heats and entry.may_stop and has_winner:
                estimate = race.verdict(ran, scores)
        if race:
            race.close(ran, scores)
        return ran, float(scores.mean()) if estimate is None else estimate

    def _obtain(self, entries: list[_Entry], fold: int) -> Fit:
        """Return a fit of the first entry, from the journal or by making it."""
        entry = entries[0]
        if fold not in entry.fits and fold not in entry.raised:
            self._fit([(entry, fold)] if self._n_jobs == 1 else self._batch(entries))
        if fold in entry.raised:
            error, traceback = entry.raised[fold]
            if error.__traceback__ is None:  # It came from another process.
                error.add_note(traceback)
            raise error
        return entry.fits[fold]

    def _score(self, fit: Fit) -> float:
        """Pick the metric that drives the search: that of `refit`, or the first."""
        if isinstance(fit.test, dict):
            named = self._named_metric
            self.metric = named if named and named in fit.test else next(iter(fit.test))
        return pick(fit.test, self.metric)

    def _batch(self, entries: list[_Entry]) -> list[tuple[_Entry, int]]:
        """Choose the fits that are sure to count, and others to keep all jobs busy."""
        # Each with the number of verdicts that could still make it needless.
        wanted = [
            (ahead if entry.may_stop else 0, entry, fold)
            for entry in entries
            for ahead, heat in enumerate(entry.heats)
            for fold in heat
            if fold not in entry.fits and fold not in entry.raised
        ]
        wanted.sort(key=lambda fit: fit[0])
        n_sure = sum(doubt == 0 for doubt, _, _ in wanted)
        size = -(-n_sure // self._n_jobs) * self._n_jobs
        return [(entry, fold) for _, entry, fold in wanted[:size]]

    def _fit(self, batch: list[tuple[_Entry, int]]) -> None:
        *shared, splits = self._data
        calls: list[tuple[Any, ...]] = [
            (
                self._procedure,
                entry.candidate,
                *shared,
                splits[fold],
                self._stems and self._stems.offer(entry.candidate, fold),
                self._task.child("candidate-split-evaluation"),
            )
            for entry, fold in batch
        ]
        if self._n_jobs == 1:
            outcomes: Any = (_attempt(*call) for call in calls)
        else:
            outcomes = self._parallel(delayed(_attempt)(*call) for call in calls)
        for (entry, fold), (fit, extra) in zip(batch, outcomes, strict=True):
            if isinstance(fit, Exception):
                entry.raised[fold] = fit, extra
                continue
            fit.clock = time.perf_counter() - self._origin
            self._journal.add(entry.candidate, fold, fit)
            if self._stems:
                self._stems.take(entry.candidate, fold, extra)
            if self._verbose:
                print(_report(entry.candidate, f"{fold + 1}/{len(splits)}", fit))


def _report(candidate: Candidate, fold: str, fit: Fit) -> str:
    """Describe a fit in a line, as scikit-learn's searches do."""
    settings = ", ".join(f"{name}={value}" for name, value in candidate.items())
    scores = []
    for metric in fit.test if isinstance(fit.test, dict) else ["score"]:
        text = f"{pick(fit.test, metric):.3f}"
        if fit.train is not None:
            text = f"(train={pick(fit.train, metric):.3f}, test={text})"
        scores.append(f"{metric}={text}")
    seconds = fit.fit_time + fit.score_time
    return f"[CV {fold}] END {settings}; {' '.join(scores)} total time={seconds:.1f}s"
