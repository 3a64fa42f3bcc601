"""The frog optimizer as a scikit-learn search."""

import os
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from copy import copy
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

import numpy as np
from joblib.parallel import get_active_backend
from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import check_random_state, check_scalar, get_tags, indexable
from sklearn.utils.parallel import Parallel

from .._runtime import progress_bar
from ._callbacks import Task, with_callbacks
from ._dimensions import as_generator
from ._evaluation import Data, Evaluator, Row
from ._fingerprint import contents, fingerprint
from ._fits import Procedure, configured, fit_on
from ._front_end import precompute
from ._journal import Journal, Past
from ._optimizer import FrogOptimizer
from ._race import Race
from ._results import metrics_of, report_failures, tabulate
from ._reuse import StemStore, leading_parameters
from ._rounds import StopRules, fitness, run_rounds
from ._space import Candidate, Space, SpaceLike


class SFLASearchCV(BaseSearchCV):
    """Cross-validated search by shuffled frog leaping, for any estimator.

    It stands wherever `RandomizedSearchCV` stands, but learns from each round of
    candidates where to look next. All candidates see the same folds, and none is
    fitted twice. One that falls behind the leader is stopped before its last fold.
    Ctrl-C ends the search and keeps what it has evaluated.

    The leading steps of a pipeline are fitted once a fold for each of their
    settings. A pipeline that starts with `MFCC` decodes the audio once, or once for
    each of up to eight listed settings of that step. Scorers then get what was
    computed ahead, with a pipeline that takes it.

    Parameters
    ----------
    estimator : estimator
        The estimator or pipeline to tune.
    param_distributions : dict or list of dicts
        Parameter names with their `Real`, `Integer`, `Categorical`, `Vector`, list or
        SciPy distribution. A list may mix values and ranges. The dicts of a list are
        alternatives.
    n_iter : int, default=50
        Most candidates to cross-validate, the starting ones and those of a warm start
        or a checkpoint included.
    max_time : float, default=None
        Seconds after which this call of `fit` starts no further candidate. Decoding
        and the refit come on top.
    patience : int, default=None
        Stop after the round in which this many candidates in a row have brought no
        improvement. The starting population does not count.
    fitness_threshold : float, default=None
        Stop after the round in which the fitness, -ln(error), reaches this value. The
        error is 1 - mean score, or the loss itself for a ``"neg_..."`` scoring or a
        scorer with ``greater_is_better=False``.
    initial_candidates : list of dicts, default=None
        Candidates to evaluate first. Parameters that they leave out are drawn. By
        default, the space's `start` values, if it has any, make the first candidate,
        with the estimator's own values for the rest where those are in range.
    racing : bool, default=True
        Stop a candidate once it trails the best one by more than its other folds are
        likely to make up. Starting candidates and the winner run every fold. So do
        all if `refit` is a function, or names none of several metrics.
    warm_start : bool, default=False
        Go on from the candidates of the last `fit`, up to `n_iter` in all. The space
        may change. The data, estimator, folds and scoring may not.
    checkpoint : str or path-like, default=None
        A file that records each fit as it ends. If it exists, the search resumes from
        it and repeats no fit. One from another search is refused.
    leap : {"verlet", "classic"}, default="verlet"
        How the worst frog of a memeplex moves; see `FrogOptimizer`.
    screening : bool, default=True
        Let a Gaussian process choose among many proposed moves.
    n_memeplexes : int, default=2
        Candidates in a round. Raise it to keep more than ``2 * n_splits`` jobs busy.
    memeplex_size : int, default=3
        Frogs in a memeplex. The search starts with ``n_memeplexes * memeplex_size``.
    scoring : str, callable, list, tuple or dict, default=None
        As in `GridSearchCV`. Of several metrics, the one that `refit` names drives
        the search, or else the first.
    n_jobs : int, default=None
        Fits run in parallel. The search is the same for every value.
    refit : bool, str or callable, default=True
        As in `GridSearchCV`.
    cv : int, splitter or iterable, default=None
        As in `GridSearchCV`. It is asked for its folds once.
    verbose : int, default=0
        1 draws a progress bar on stderr; 2 and more print every fit instead.
    pre_dispatch : int or str, default="2*n_jobs"
        As in `GridSearchCV`.
    random_state : int, RandomState or Generator, default=None
        Seed of the search. The estimator and the splitter keep their own.
    error_score : float or "raise", default=np.nan
        Score of a fit that fails. Unless it is "raise", failures end the search only
        when every fit has failed.
    return_train_score : bool, default=False
        Add training scores to `cv_results_`.

    Attributes
    ----------
    cv_results_ : dict of arrays
        As in `GridSearchCV`, in order of evaluation, with each candidate's ``"round"``
        (0 for the starting population), whether it was ``"stopped"``, and its
        ``"n_splits_scored"``. A stopped candidate has NaN for the other folds. Its
        mean of the driving metric is an estimate for all folds, below the winner's.
    history_ : dict of arrays of shape (n_iter_,)
        For each candidate its ``"round"``, mean test ``"score"`` and ``"time"`` in
        seconds of searching, and the ``"best_score"`` and ``"fitness"`` so far.
        The fitness is NaN if scores exceed 1, as log-likelihoods can.
    n_iter_ : int
        Candidates evaluated.
    stop_reason_ : str
        "n_iter", "max_time", "patience", "fitness_threshold", "exhausted" (a finite
        space) or "interrupted".
    best_estimator_, best_score_, best_params_, best_index_
        As in `GridSearchCV`.
    scorer_, n_splits_, refit_time_, multimetric_, classes_, n_features_in_
        As in `GridSearchCV`.

    References
    ----------
    Y. Peng and X. Huang, "Parameter optimization for Gaussian mixture model and its
    application in speaker identification".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from sklearn_pbsom.search import Real
    >>> space = {"C": Real(1e-2, 1e3, log=True), "kernel": ["rbf", "poly"]}
    >>> search = SFLASearchCV(SVC(), space, n_iter=12, cv=3, random_state=0)
    >>> search = search.fit(*load_iris(return_X_y=True))
    >>> search.n_iter_, bool(search.best_score_ > 0.95)
    (12, True)
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: SpaceLike,
        *,
        n_iter: int = 50,
        max_time: float | None = None,
        patience: int | None = None,
        fitness_threshold: float | None = None,
        initial_candidates: Sequence[Mapping[str, Any]] | None = None,
        racing: bool = True,
        warm_start: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
        leap: str = "verlet",
        screening: bool = True,
        n_memeplexes: int = 2,
        memeplex_size: int = 3,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator=estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.max_time = max_time
        self.patience = patience
        self.fitness_threshold = fitness_threshold
        self.initial_candidates = initial_candidates
        self.racing = racing
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.leap = leap
        self.screening = screening
        self.n_memeplexes = n_memeplexes
        self.memeplex_size = memeplex_size
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator)
        tags.input_tags = copy(inner.input_tags)
        tags.target_tags.multi_output = inner.target_tags.multi_output
        tags.array_api_support = False
        return tags

    @with_callbacks
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search, then refit the best candidate on all the data.

        Parameters
        ----------
        X : array-like or list of length n_samples
            Whatever the estimator takes.
        y : array-like of length n_samples, default=None
            Targets; None for unsupervised estimators.
        **params
            Passed to the estimator, the splitter (`groups`) and the scorer, as in
            `GridSearchCV.fit`.

        Returns
        -------
        self
        """
        self._check_settings()
        scorer, _ = self._get_scorers()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(params)
        pasts = self._pasts()
        seeds = self._seeds(pasts)
        space = Space(self.param_distributions, as_generator(seeds[0]))
        optimizer = self._optimizer(space, seeds[0])
        splits = self._splits(X, y, routed.splitter.split, seeds[1])
        data = Data(X, y, routed.estimator.fit, routed.scorer.score, splits)
        journal = self._journal_after(pasts, space, seeds, data)

        with ExitStack() as stack:
            if self.checkpoint is not None:
                stack.enter_context(journal.kept_in(Path(self.checkpoint).expanduser()))
            root = Task.root(self, n_subtasks=1 + bool(self.refit))
            stack.enter_context(root.running(X, y, params))
            step, estimator, inputs = precompute(
                self.estimator, self.param_distributions, X
            )
            data = data._replace(X=inputs)
            procedure = Procedure(
                estimator, scorer, self.error_score, self.return_train_score
            )
            task = root.child("search", n_subtasks=None)
            with task.running():
                evaluator, reason = self._search(
                    optimizer, procedure, data, journal, task
                )
            report_failures(evaluator.rows, self.error_score)
            for name in [name for name in vars(self) if name.endswith("_")]:
                delattr(self, name)
            # An interrupted or failed refit leaves the scores of the search.
            self._journal, self.stop_reason_ = journal.text, reason
            self.scorer_ = getattr(scorer, "_scorers", scorer)
            self._publish(evaluator.rows, len(splits), evaluator.metric)
            if self.refit:
                self._refit(estimator, step, data, root.child("refit-with-best-params"))
        return self

    def _check_settings(self) -> None:
        self._validate_params()
        check_scalar(self.n_iter, "n_iter", Integral, min_val=1)
        if self.patience is not None:
            check_scalar(self.patience, "patience", Integral, min_val=1)
        if self.max_time is not None:
            check_scalar(self.max_time, "max_time", Real, min_val=0)
        if self.fitness_threshold is not None:
            check_scalar(self.fitness_threshold, "fitness_threshold", Real)
        check_scalar(self.racing, "racing", (bool, np.bool_))
        check_scalar(self.warm_start, "warm_start", (bool, np.bool_))
        if self.checkpoint is not None:
            check_scalar(self.checkpoint, "checkpoint", (str, os.PathLike))

    def _pasts(self) -> list[Past]:
        """Read the earlier work that this search goes on from."""
        pasts = []
        text = getattr(self, "_journal", "")
        if self.warm_start and text:
            remedy = "Set warm_start=False to start afresh."
            pasts.append(Past.parse(text, "The last fit", remedy))
        if self.checkpoint is not None:
            past = Past.read(Path(self.checkpoint).expanduser())
            pasts += [past] if past else []
        return pasts

    def _seeds(self, pasts: list[Past]) -> list[int]:
        """Return the seeds of the search, and of a splitter that has none."""
        state = self.random_state
        seeds = pasts[0].seeds if pasts else [_draw_seed(state), _draw_seed(None)]
        return [int(state) if isinstance(state, Integral) else seeds[0], seeds[1]]

    def _optimizer(self, space: Space, seed: int) -> FrogOptimizer:
        starts = self.initial_candidates
        return FrogOptimizer(
            self.param_distributions,
            initial_candidates=(
                space.starts(self._present_settings) if starts is None else starts
            ),
            leap=self.leap,
            screening=self.screening,
            n_memeplexes=self.n_memeplexes,
            memeplex_size=self.memeplex_size,
            random_state=seed,
        )

    def _present_settings(self, start: Candidate) -> Mapping[str, Any]:
        """Return the estimator's parameters, with any that setting `start` reveals."""
        try:
            return dict(clone(self.estimator).set_params(**start).get_params())
        except (AttributeError, ValueError):  # They are for a step that gets swapped.
            return {}

    def _splits(
        self, X: Any, y: Any, params: Mapping[str, Any], seed: int
    ) -> list[tuple[Any, Any]]:
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        # Seeded here, a splitter that shuffles gives a resumed search the same folds.
        if getattr(cv, "random_state", 0) is None:
            cv = copy(cv)
            cv.random_state = seed
        splits = [tuple(map(np.asarray, split)) for split in cv.split(X, y, **params)]
        if not splits:
            raise ValueError(  # In scikit-learn's words, which programs may look for.
                "No fits were performed. Was the CV iterator empty? Were there no "
                "candidates?"
            )
        if len(splits) != (n_splits := cv.get_n_splits(X, y, **params)):
            raise ValueError(
                "cv.split and cv.get_n_splits return inconsistent results. Expected "
                f"{n_splits} splits, got {len(splits)}."
            )
        return [(train, test) for train, test in splits]

    def _journal_after(
        self, pasts: list[Past], space: Space, seeds: list[int], data: Data
    ) -> Journal:
        """Start the record of fits with the earlier ones, if they are comparable."""
        parts = {
            "data": (data.X, contents(data.X), data.y),
            "metadata": (dict(data.fit_params), dict(data.score_params)),
            "estimator": clone(self.estimator),
            "folds": data.splits,
            "scoring": (self.scoring, self.error_score, self.return_train_score),
        }
        prints = {name: fingerprint(part) for name, part in parts.items()}
        journal = Journal(
            space, seeds, prints | {"space": fingerprint(space.definition())}
        )
        for past in pasts:
            past.check(prints)
            journal.restore(past)
        return journal

    def _search(
        self,
        optimizer: FrogOptimizer,
        procedure: Procedure,
        data: Data,
        journal: Journal,
        task: Task,
    ) -> tuple[Evaluator, str]:
        """Evaluate candidates until a rule or Ctrl-C ends it, and say which did."""
        stems = None
        is_plain = task.context is None and not data.score_params
        if is_plain and StemStore.suits(procedure.estimator, data.fit_params):
            needs_steps = self.return_train_score or not _only_predicts(self.scoring)
            stems = StemStore(procedure.estimator, with_steps=needs_steps)
        race = None
        if self.racing and not callable(self.refit):
            race = Race(len(data.splits), optimizer._space, optimizer._surrogate)
        optimizer._prefer_keeping(
            leading_parameters(procedure.estimator, optimizer._space)
        )
        # Results that come one by one reach the checkpoint one by one.
        streams = get_active_backend()[0].supports_return_generator
        parallel = Parallel(
            self.n_jobs,
            pre_dispatch=self.pre_dispatch,
            return_as="generator" if streams else "list",
        )
        evaluator = Evaluator(
            procedure,
            data,
            journal,
            parallel=parallel,
            stems=stems,
            task=task,
            metric=self.refit,
            race=race,
            verbose=self.verbose > 1,
        )
        rules = StopRules(
            self.n_iter,
            self.max_time,
            self.patience,
            self.fitness_threshold,
            self.scoring,
        )
        bar = progress_bar("Searching", self.n_iter, visible=self.verbose == 1)
        try:
            with parallel, bar as tick:
                earlier = list(journal.candidates)
                reason = run_rounds(optimizer, evaluator, rules, earlier, tick)
        except KeyboardInterrupt:
            if not any(np.isfinite(row.score) for row in evaluator.rows):
                raise
            reason, count = "interrupted", len(evaluator.rows)
            warnings.warn(
                f"The search was interrupted, and keeps its {count} candidates.",
                stacklevel=2,
            )
        return evaluator, reason

    def _publish(self, rows: list[Row], n_splits: int, metric: str) -> None:
        """Set the attributes that describe the search and its winner."""
        results = self.cv_results_ = tabulate(rows, n_splits, metric)
        scores = results[f"mean_test_{metric}"]
        best_scores = np.fmax.accumulate(scores)
        clocks = [max(fit.clock for fit in row.fits.values()) for row in rows]
        self.history_ = {
            "round": results["round"].copy(),
            "score": scores.copy(),
            "best_score": best_scores,
            "fitness": fitness(best_scores, self.scoring, metric),
            "time": np.maximum.accumulate(clocks),
        }
        self.n_iter_, self.n_splits_ = len(rows), n_splits
        metrics = metrics_of(rows)
        self.multimetric_ = metrics is not None
        if metrics is not None:
            self._check_refit_for_multimetric(metrics)
        if self.refit or metrics is None:
            self.best_index_ = self._select_best_index(self.refit, metric, results)
            self.best_params_ = results["params"][self.best_index_]
            if not callable(self.refit):
                self.best_score_ = scores[self.best_index_]

    def _refit(self, estimator: Any, step: str | None, data: Data, task: Task) -> None:
        """Fit the winner on all the data, and give it back its real first step."""
        model, start = configured(estimator, self.best_params_), time.perf_counter()
        with task.fitting(model, data.X, data.y, data.fit_params):
            fit_on(model, data.X, data.y, data.fit_params)
        self.refit_time_ = time.perf_counter() - start
        if step:
            model.set_params(**{step: model.get_params()[step].front_end})
        self.best_estimator_ = model
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_


def _draw_seed(state: Any) -> int:
    # None follows `np.random.seed`, as everywhere in scikit-learn.
    rng = as_generator(check_random_state(None) if state is None else state)
    return int(rng.integers(2**31))


def _only_predicts(scoring: Any) -> bool:
    """Tell whether all scorers are scikit-learn's, which look at no earlier step."""
    if isinstance(scoring, dict):
        return all(map(_only_predicts, scoring.values()))
    return not callable(scoring) or type(scoring).__module__.startswith("sklearn.")
