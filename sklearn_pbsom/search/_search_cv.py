"""The frog optimizer as a scikit-learn search."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import check_random_state, check_scalar, get_tags

from .._runtime import progress_bar, single_threaded_blas
from ._dimensions import Floats, as_generator
from ._evaluation import Fit, FrozenFolds, Ledger
from ._front_end import precompute
from ._optimizer import FrogOptimizer
from ._space import Candidate, Space, SpaceLike

_ERROR_FLOOR = 1e-6  # Keeps the fitness of a faultless candidate finite, at 13.8.


class SFLASearchCV(BaseSearchCV):
    """Cross-validated search by shuffled frog leaping, for any estimator.

    It stands wherever `RandomizedSearchCV` stands, but learns from each round of
    candidates where to look next. All candidates see the same folds, and none is
    fitted twice. Ctrl-C ends the search and keeps what it has evaluated.

    A pipeline that starts with `MFCC` decodes the audio once, or once for each
    of up to eight listed settings of that step. Scorers then get what was computed
    ahead, with a pipeline that takes it.

    Parameters
    ----------
    estimator : estimator
        The estimator or pipeline to tune.
    param_distributions : dict or list of dicts
        Parameter names with their `Real`, `Integer`, `Categorical`, `Vector`, list or
        SciPy distribution. The dicts of a list are alternatives.
    n_iter : int, default=50
        Most candidates to cross-validate, the starting ones included.
    max_time : float, default=None
        Seconds after which no further candidate is started, or no further round if
        `n_jobs` is above 1. Decoding and the refit come on top.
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
        (0 for the starting population).
    history_ : dict of arrays of shape (n_iter_,)
        For each candidate its ``"round"``, mean test ``"score"`` and ``"time"`` in
        seconds since the start, and the ``"best_score"`` and ``"fitness"`` so far.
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
        self._check_stop_rules()
        # None follows `np.random.seed`, as everywhere in scikit-learn.
        seed = self.random_state
        seed = check_random_state(None) if seed is None else seed
        starts = self.initial_candidates
        if starts is None:
            space = Space(self.param_distributions, as_generator(deepcopy(seed)))
            starts = space.starts(self._present_settings)
        optimizer = FrogOptimizer(
            self.param_distributions,
            initial_candidates=starts,
            leap=self.leap,
            screening=self.screening,
            n_memeplexes=self.n_memeplexes,
            memeplex_size=self.memeplex_size,
            random_state=seed,
        )
        for name in _fitted_state(self):
            delattr(self, name)

        # The inherited `fit` reads its settings from the object, so it runs on a copy.
        run = copy(self)
        run.cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        run.verbose = 0 if self.verbose == 1 else self.verbose
        step, run.estimator, inputs = precompute(
            self.estimator, self.param_distributions, X
        )
        run._job = (
            optimizer,
            FrozenFolds(run.cv, X if step else None),
            self.verbose == 1,
        )
        try:
            BaseSearchCV.fit(run, inputs, y, **params)
        finally:
            # An interrupted or failed refit leaves the scores of the search.
            self.__dict__.update(_fitted_state(run))
            if step and hasattr(self, "best_estimator_"):
                stand_in = self.best_estimator_.get_params()[step]
                self.best_estimator_.set_params(**{step: stand_in.front_end})
        return self

    def _present_settings(self, start: Candidate) -> Mapping[str, Any]:
        """Return the estimator's parameters, with any that setting `start` reveals."""
        try:
            return dict(clone(self.estimator).set_params(**start).get_params())
        except (AttributeError, ValueError):  # They are for a step that gets swapped.
            return {}

    def _check_stop_rules(self) -> None:
        check_scalar(self.n_iter, "n_iter", Integral, min_val=1)
        if self.patience is not None:
            check_scalar(self.patience, "patience", Integral, min_val=1)
        if self.max_time is not None:
            check_scalar(self.max_time, "max_time", Real, min_val=0)
        if self.fitness_threshold is not None:
            check_scalar(self.fitness_threshold, "fitness_threshold", Real)

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        # Taken off the object, because that is sent to the workers with every fit.
        optimizer, folds, show_progress = self.__dict__.pop("_job")
        ledger = Ledger(evaluate_candidates, folds, self.error_score, self.refit)
        try:
            with progress_bar("Searching", self.n_iter, visible=show_progress) as tick:
                reason = self._run_rounds(optimizer, ledger, tick)
        except KeyboardInterrupt:
            if ledger.results is None or not ledger:
                raise
            reason = "interrupted"
            warnings.warn(
                f"The search was interrupted, and keeps its {len(ledger)} candidates.",
                stacklevel=2,
            )

        candidates, rounds, times, fits = ledger.close()
        results = ledger.results or {}
        results.clear()
        results |= super()._format_results(
            candidates, len(folds.folds), fits, {"round": rounds}
        )
        scores = results[f"mean_test_{ledger.metric}"]
        best_scores = np.fmax.accumulate(scores)
        self.history_ = {
            "round": np.array(rounds),
            "score": scores.copy(),
            "best_score": best_scores,
            "fitness": self._fitness(best_scores, ledger.metric),
            "time": np.array(times),
        }
        self.cv_results_ = results
        self.n_iter_ = len(candidates)
        self.stop_reason_ = reason

    def _format_results(
        self,
        candidate_params: list[Candidate],
        n_splits: int,
        out: list[Fit],
        more_results: Any = None,
    ) -> dict[str, Any]:
        # Tabulating all candidates after each batch would take quadratic time and
        # repeat its warnings, so `_run_search` does it once, at the end.
        return {"fits": out}

    def _run_rounds(
        self, optimizer: FrogOptimizer, ledger: Ledger, tick: Callable[[int], None]
    ) -> str:
        """Evaluate rounds of candidates, and return the reason for stopping."""
        best, n_stale = -np.inf, 0
        for round_index in range(self.n_iter):
            with single_threaded_blas:
                candidates = optimizer.ask()
            if not candidates:
                return "exhausted"
            # Alone, a job takes one candidate at a time, so that Ctrl-C loses no more.
            size = len(candidates) if effective_n_jobs(self.n_jobs) > 1 else 1
            candidates = candidates[: self.n_iter - len(ledger)]
            scores: list[float] = []
            for start in range(0, len(candidates), size):
                if (
                    ledger
                    and self.max_time is not None
                    and ledger.elapsed >= self.max_time
                ):
                    return "max_time"
                batch = candidates[start : start + size]
                scores += ledger.evaluate(batch, round_index)
                tick(len(batch))

            # The rules below wait for the round's end, to be the same for any n_jobs.
            for score in scores:
                counts = round_index > 0 and best > -np.inf
                best, n_stale = (score, 0) if score > best else (best, n_stale + counts)
            if self._is_fit_enough(best, ledger.metric):
                return "fitness_threshold"
            if len(ledger) == self.n_iter:
                break
            if self.patience is not None and n_stale >= self.patience:
                return "patience"
            optimizer.tell([-score for score in scores])
        return "n_iter"

    def _is_fit_enough(self, best_score: float, metric: str) -> bool:
        if self.fitness_threshold is None:
            return False
        fitness = self._fitness(np.array([best_score]), metric)[0]
        if np.isnan(fitness):
            raise ValueError(
                f"fitness_threshold needs scores of at most 1, such as accuracy, but a "
                f"candidate scored {best_score:.4g}. Stop on patience instead."
            )
        return bool(fitness >= self.fitness_threshold)

    def _fitness(self, scores: Floats, metric: str) -> Floats:
        """Apply equation 10 of Peng and Huang to mean scores."""
        scoring = self.scoring
        scorer = scoring.get(metric) if isinstance(scoring, dict) else scoring
        name = scorer if isinstance(scorer, str) else metric
        # A scorer object shows its sign in public nowhere but in its repr.
        is_loss = name.startswith("neg_") or "greater_is_better=False" in repr(scorer)
        errors = -scores if is_loss else 1 - scores
        if np.any(errors < -_ERROR_FLOOR):
            return np.full_like(scores, np.nan)
        fitness: Floats = -np.log(np.maximum(errors, _ERROR_FLOOR))
        return fitness


def _fitted_state(search: SFLASearchCV) -> dict[str, Any]:
    return {name: value for name, value in vars(search).items() if name.endswith("_")}
