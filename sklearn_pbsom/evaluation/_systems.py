"""Systems and labelled recordings to counts of errors."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from .._names import check_distinct
from .._text import counted, listed
from .._typing import Array
from ..audio import map_recordings
from ..datasets import speaker_folds
from ..metrics import equal_error_rate, error_rate_interval, verification_trials
from ..speaker import EnrolledClip, SpeakerSystem
from ..speaker._record import entries_for
from ._recordings import Recordings


class SystemScores(NamedTuple):
    """How one system scored the test clips.

    Attributes
    ----------
    system : str
    truth : ndarray of shape (n_clips,)
        Who speaks, enrolled or not, as text.
    scores : ndarray of shape (n_clips, n_speakers)
    labels : ndarray of shape (n_speakers,)
        The enrolled speakers, as text.
    named : ndarray of shape (n_clips,) or None
        Whether open-set identification names anybody; None if it cannot reject.
    seconds : float
        For decoding, enrolling and scoring.
    """

    system: str
    truth: Array
    scores: Array
    labels: Array
    named: Array | None
    seconds: float

    def figures(self) -> dict[str, Any]:
        """Return the counts and rates; None where the clips cannot give one."""
        known = np.isin(self.truth, self.labels)
        truth, nearest = self.truth[known], self.labels[self.scores[known].argmax(1)]
        rate, low, high = error_rate_interval(truth, nearest)
        is_target, scores = verification_trials(self.truth, self.scores, self.labels)
        rejected = misnamed = strangers_named = None
        if self.named is not None:
            rejected = int(np.sum(~self.named[known]))
            misnamed = int(np.sum(self.named[known] & (truth != nearest)))
            strangers_named = int(np.sum(self.named[~known]))
        return {
            "system": self.system,
            "speakers": len(self.labels),
            "tests": len(truth),
            "errors": int(np.sum(truth != nearest)),
            "error_rate": rate,
            "error_rate_low": low,
            "error_rate_high": high,
            "eer": None if is_target.all() else equal_error_rate(is_target, scores),
            "rejected": rejected,
            "misnamed": misnamed,
            "strangers": int(np.sum(~known)),
            "strangers_named": strangers_named,
            "seconds": round(self.seconds, 3),
        }


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `evaluate_systems` measured.

    Attributes
    ----------
    results : list of SystemScores
        One for each system, ready for the displays in `plot`.
    description : str
        What was enrolled and tested.
    caveat : str or None
        Why the figures are optimistic, if they are.
    n_copies, n_unusable : int
        Clips that were left out.
    """

    results: list[SystemScores]
    description: str
    caveat: str | None
    n_copies: int
    n_unusable: int

    def records(self) -> list[dict[str, Any]]:
        """Return a row for each system, as ``pbsom evaluate --json`` prints it.

        `errors` of the `tests` have another speaker nearest. Where the system is free
        to say "nobody", `rejected` of them get no name and `misnamed` another's.
        """
        shared = {"optimistic": bool(self.caveat), "unusable": self.n_unusable}
        return [one.figures() | shared for one in self.results]


class _Plan(NamedTuple):
    """What to enroll (None for a fitted model) and to test, in each round."""

    splits: Sequence[tuple[Recordings | None, Recordings]]
    description: str
    caveat: str | None


def _check_names(enrolled: Iterable[Any], tested: Iterable[Any]) -> None:
    enrolled, tested = (sorted(set(map(str, names))) for names in (enrolled, tested))
    check_distinct([*enrolled, *tested])
    if len({*enrolled, *tested}) < 2:
        raise ValueError(
            "There is nobody to confuse with fewer than two speakers. Give recordings "
            "of two or more."
        )
    if set(enrolled).isdisjoint(tested):
        raise ValueError(
            f"None of the test speakers ({listed(tested, 3)}) is enrolled "
            f"({listed(enrolled, 3)}). Give them the same names in both."
        )


def _cross_validation(recordings: Recordings) -> _Plan:
    _check_names(recordings.names, recordings.names)
    folds, caveat = speaker_folds(*recordings), None
    parts = Recordings.read(folds)
    description = (
        f"{counted(len(set(parts.names)), 'speaker')}, in {len(folds.cv)} folds that "
        f"hold out {'parts of' if folds.single_recording else 'whole'} recordings."
    )
    if folds.single_recording:
        caveat = (
            "The figures are optimistic: it is impossible to split by recording for "
            f"{listed(folds.single_recording, 3)}, with one recording each, so they "
            "are tested on other parts of it. Add recordings from another day."
        )
    elif recordings.files_are_groups():
        description += (
            " Each file counts as a recording. If a speaker's files come from one "
            "sitting, the figures are optimistic: put each sitting in a folder."
        )
    splits = [(parts.only(fit), parts.only(test)) for fit, test in folds.cv]
    return _Plan(splits, description, caveat)


def _overlap(enrolled: Iterable[EnrolledClip], tested: Recordings) -> str | None:
    """Say so if some test clips are from files of which any part is enrolled."""
    files = {entry.digest.partition(" ")[0] for entry in enrolled} - {""}
    tests = [entry.digest.partition(" ")[0] for entry in entries_for(tested.clips)]
    if not (n_shared := sum(file in files for file in tests)):
        return None
    return (
        f"The figures are optimistic: {n_shared:,} of the {len(tests):,} test clips "
        "come from files that are enrolled. Test on other recordings."
    )


def _held_out(enrolled: Recordings, tested: Recordings) -> _Plan:
    _check_names(enrolled.names, tested.names)
    description = (
        f"{counted(len(set(enrolled.names)), 'speaker')} enrolled from "
        f"{counted(len(enrolled.clips), 'clip')}, and "
        f"{counted(len(tested.clips), 'test clip')}."
    )
    caveat = _overlap(entries_for(enrolled.clips), tested)
    return _Plan([(enrolled, tested)], description, caveat)


def _ready_made(systems: list[SpeakerSystem], tested: Recordings) -> _Plan:
    for system in systems:
        if not system.speakers:
            raise ValueError("Nobody is enrolled. Give `enroll`, or a fitted model.")
        _check_names(system.speakers, system.labels_for(tested.names))
    speakers = {speaker for system in systems for speaker in system.speakers}
    description = (
        f"{counted(len(speakers), 'speaker')} in the model, and "
        f"{counted(len(tested.clips), 'test clip')}."
    )
    heard = (c for s in systems for own in s.enrolled_clips().values() for c in own)
    return _Plan([(None, tested)], description, _overlap(heard, tested))


def _run(name: str, system: SpeakerSystem, plan: _Plan, report: Any) -> SystemScores:
    """Enroll the first part of each split and score the second; pool the results."""
    started, model = time.perf_counter(), system.model
    n_jobs, verbose = system.n_jobs, system.verbose
    work: Any = {"n_jobs": n_jobs, "progress": "Testing" if verbose else None}
    truth, scores, named, speakers = list[str](), list[Array](), [], set()
    for enrolled, tested in plan.splits:
        if enrolled is not None:
            system = SpeakerSystem(clone(model), n_jobs=n_jobs, verbose=verbose)
            bad = partial(report, enrolled)
            system.enroll(enrolled.clips, enrolled.names, on_error=bad)
        speakers.add(tuple(system.speakers))
        if not system.speakers or len(speakers) > 1:
            raise ValueError("Some speakers have too few usable recordings to enroll.")
        with system.running():
            bad = partial(report, tested)
            rows = dict(
                map_recordings(system.scores, tested.clips, on_error=bad, **work)
            )
        truth += map(str, system.labels_for([tested.names[index] for index in rows]))
        scores += rows.values()
        if rows and system.can_reject:
            named += system.names_somebody(np.array([*rows.values()])).tolist()
    labels = [str(label) for label in system.speakers]
    if set(truth).isdisjoint(labels):
        raise ValueError("No test recording of an enrolled speaker can be used.")
    return SystemScores(
        name,
        np.array(truth),
        np.array(scores),
        np.array(labels),
        np.array(named) if named else None,
        time.perf_counter() - started,
    )


def evaluate_systems(
    systems: Any,
    enroll: Any = None,
    test: Any = None,
    *,
    on_error: Callable[[Exception], object] | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Evaluation:
    """Count the errors of speaker models on labelled recordings.

    Parameters
    ----------
    systems : estimator, or dict of estimators
        Models that take audio, as for `SpeakerSystem`; a dict gives them names.
    enroll : path, Bunch or Recordings, default=None
        What a clone of each is fitted to. With None they are tested as they are.
    test : path, Bunch or Recordings, default=None
        Speakers who are not enrolled count as strangers. With None, the recordings of
        `enroll` are held out in turn by `speaker_folds`, and copies count once.
    on_error : callable, default=None
        Called once with the error of each unusable recording, which is then left out.
        With None the first is raised.
    n_jobs : int, default=None
        Recordings to work on at once; -1 for one on each core.
    verbose : bool, default=False
        Whether to draw progress bars.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from sklearn_pbsom import SpeakerRecognizer
    >>> from sklearn_pbsom.datasets import make_speakers
    >>> voices = make_speakers(3, n_recordings=2, n_clips=1, random_state=0)
    >>> evaluate_systems(SpeakerRecognizer(), voices).description
    '3 speakers, in 2 folds that hold out whole recordings.'
    """
    if enroll is None and test is None:
        raise ValueError("Give recordings to enroll, to test, or both.")
    if not isinstance(systems, Mapping):
        systems = {SpeakerSystem(systems).name: systems}
    views = {
        str(name): SpeakerSystem(model, n_jobs=n_jobs, verbose=verbose)
        for name, model in systems.items()
    }
    failures: set[int] = set()

    def report(recordings: Recordings, index: int, error: Exception) -> None:
        if on_error is None:
            raise error
        if (clip := id(recordings.clips[index])) not in failures:
            failures.add(clip)
            on_error(error)

    n_copies = 0
    if enroll is None:
        plan = _ready_made(list(views.values()), Recordings.read(test))
    elif test is None:
        given = Recordings.read(enroll)
        distinct = given.without_copies()
        n_copies = len(given.clips) - len(distinct.clips)
        # Bad clips go before the deal, so that every fold trains on every speaker.
        bad = partial(report, distinct)
        plan = _cross_validation(distinct.usable(bad, n_jobs=n_jobs, verbose=verbose))
    else:
        plan = _held_out(Recordings.read(enroll), Recordings.read(test))
    results = [_run(name, view, plan, report) for name, view in views.items()]
    return Evaluation(results, plan.description, plan.caveat, n_copies, len(failures))
