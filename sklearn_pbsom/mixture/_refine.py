"""Leave a local optimum by splitting and merging, and choose a size the same way.

The moves are those of Ueda, Nakano, Ghahramani and Hinton (2000). They are proposed
from a sample of the rows, several at a time, and judged by EM on all of the rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ._gaussians import Gaussians
from ._loop import Loop, Run
from ._moves import (
    Merges,
    Splits,
    fewest_rows,
    find_merges,
    find_splits,
    merged,
    n_own_parameters,
    optimism,
)
from ._products import Array
from ._stages import Stage


@dataclass(frozen=True)
class _Settings:
    # Nats that a split has to promise. One Gaussian's rows seldom give as many.
    least_gain: float = 6.0
    # Single moves that are tried, when several at once have failed, before giving up.
    n_single_moves: int = 3
    # A move is tried unless its merge is priced at over this many times its gain.
    # Prices run high, since the neighbors of a merged pair have yet to adjust.
    most_cost_ratio: float = 3.0
    # Nats a row. If all splits together promise less, the components fit their rows.
    little_gain: float = 0.02
    # Such a fit goes on at this fraction of `tol`, for at most so many iterations.
    tightening: float = 0.1
    tightening_steps: int = 20
    # Doublings of the size without a better BIC, before the search turns back.
    patience: int = 2
    # Fewer rows than this lie close together by chance too often to count as tight.
    own_shape_rows: float = 4.5
    # Components whose labels are this much left to chance are taken to coincide.
    coinciding_overlap: float = 0.9
    # The share of their labels' entropy that rows leave open, for two like Gaussians
    # 2.7 deviations apart. Closer than that, the dip between them is under a quarter.
    hump_overlap: float = 0.3
    # The proposals' sample has this many rows a component, or else the second number.
    rows_per_component: int = 256
    sample_rows: int = 32_768


SETTINGS = _Settings()


class Refiner:
    """Improves runs that have converged at their last `stage`.

    `arrange` may renumber the components of a mixture that a move has made.
    """

    def __init__(
        self,
        loop: Loop,
        stage: Stage,
        rng: np.random.RandomState,
        arrange: Callable[[Gaussians], Gaussians] = lambda mixture: mixture,
    ) -> None:
        self.loop, self.stage = replace(loop, print_every=0), stage
        self.verbose, self.rng, self.arrange = bool(loop.print_every), rng, arrange
        self.n_rows = loop.rows.effective_count()
        self._sample: tuple[Array, Array] | None = None

    def _splits(self, mixture: Gaussians) -> Splits:
        rows, size = self.loop.rows, len(mixture.weights)
        wanted = max(SETTINGS.sample_rows, SETTINGS.rows_per_component * size)
        if self._sample is None or len(self._sample[0]) < min(wanted, len(rows.X)):
            self._sample = rows.sample(wanted, self.rng)
        X, weights = self._sample
        gaps = rows.gaps and bool(np.isnan(X).any())
        labels = replace(mixture, gaps=gaps).labels(X, rows.n_jobs)
        # Conditional means would pile up, and look like a cluster.
        X = mixture.completed(X, labels, self.rng) if gaps else X
        X = X.astype(np.float64, copy=False)
        n_rows = self.n_rows * len(X) / len(rows.X)
        shares = weights / weights.sum()
        safeguards, learned = self.loop.safeguards, self.stage.learn_weights
        return find_splits(mixture, X, shares, labels, safeguards, n_rows, learned)

    def _optimism(self, run: Run) -> float:
        counts = run.counts / run.counts.sum() * self.n_rows
        width = run.mixture.means.shape[1]
        return float(optimism(run.mixture.form, width, counts).sum() / self.n_rows)

    def _accept(self, run: Run, trial: Run) -> None:
        run.jump_to(trial)
        if self.verbose:
            print(f"Moved to {len(run.counts)} components: {run.objective:.5f}")

    def _merges(self, mixture: Gaussians) -> Merges:
        return find_merges(mixture, self.n_rows, self.stage.learn_weights)

    def _moves(self, mixture: Gaussians, splits: Splits) -> Iterator[Gaussians]:
        """Yield mixtures of the same size, the most promising first."""
        if len(mixture.weights) == 1:
            return
        merges = self._merges(mixture)
        # Rows are shared out among twins by chance, so only their union can be judged.
        if len(twins := merges.disjoint(SETTINGS.coinciding_overlap)):
            yield from self._recut(mixture, merges.pairs[twins])
        if len(ranked := splits.best_first(SETTINGS.least_gain / self.n_rows)):
            yield from self._batches(mixture, splits, ranked, merges)
            yield from self._singles(mixture, splits, ranked)
            if not len(twins) and merges.costs[0] < splits.gains[ranked[0]]:
                yield from self._recut(mixture, merges.pairs[:1])
            # A light component spread over others' tails is dear to merge with any one.
            lightest, size = mixture.weights.argmin(), len(mixture.weights)
            sparse = mixture.weights[lightest] < splits.gains[ranked[0]]
            if sparse and lightest != ranked[0]:
                order = np.where(np.arange(size) == lightest, size, np.arange(size))
                yield splits.applied(mixture, ranked[:1]).reordered(order)

    def _recut(self, mixture: Gaussians, pairs: Array) -> Iterator[Gaussians]:
        """Merge first, and then look for as many splits."""
        fewer = merged(mixture, pairs)
        splits = self._splits(fewer)
        best = splits.best_first(-np.inf)[: len(pairs)]
        worthy = splits.gains.max() > SETTINGS.least_gain / self.n_rows
        if worthy and len(best) == len(pairs):
            kept = np.delete(np.arange(len(mixture.weights)), pairs[:, 1])
            places = np.concatenate([kept, pairs[:, 1]])
            yield splits.applied(fewer, best).reordered(places.argsort())

    def _batches(
        self, mixture: Gaussians, splits: Splits, ranked: Array, merges: Merges
    ) -> Iterator[Gaussians]:
        """Make all disjoint moves that gain more than they cost, then half as many."""
        busy: set[int] = set()
        chosen, pairs, offers = [], [], zip(merges.pairs, merges.costs, strict=True)
        for component in ranked.tolist():
            if component in busy:
                continue
            taken = busy | {component}
            free = (offer for offer in offers if taken.isdisjoint(offer[0].tolist()))
            pair, cost = next(free, (None, np.inf))
            if pair is None or cost > splits.gains[component]:
                break
            busy.update((component, *pair.tolist()))
            chosen.append(component)
            pairs.append(pair)
        count = len(chosen)
        while count > 1:
            grown = splits.applied(mixture, np.array(chosen[:count]))
            yield _exchanged(grown, np.array(pairs[:count]))
            count //= 2

    def _singles(
        self, mixture: Gaussians, splits: Splits, ranked: Array
    ) -> Iterator[Gaussians]:
        """Make one move at a time, where a new half may also join an old neighbor."""
        size, singles = len(mixture.weights), []
        for component in ranked[: SETTINGS.n_single_moves - 1]:
            gain = splits.gains[component]
            grown = splits.applied(mixture, component[None])
            merges = self._merges(grown)
            useful = (merges.pairs != [component, size]).any(axis=1)
            useful &= merges.costs < SETTINGS.most_cost_ratio * gain
            for index in np.flatnonzero(useful)[: SETTINGS.n_single_moves]:
                singles.append(
                    (merges.costs[index] - gain, grown, merges.pairs[[index]])
                )
        singles.sort(key=lambda single: single[0])
        for _, grown, pair in singles[: SETTINGS.n_single_moves]:
            yield _exchanged(grown, pair)

    def _move(self, run: Run, splits: Splits) -> bool:
        """Make one round of moves that keeps the size; tell whether any helped."""
        goal = None
        # Fixed weights would hide a component that has no rows.
        used = replace(run.mixture, weights=run.counts / run.counts.sum())
        for start in self._moves(used, splits):
            if goal is None:
                _, _, reached = self.stage.expect(self.loop.rows, run.mixture)
                goal = reached + min(
                    self.loop.tol, max(splits.gains.max() / 4, 1 / self.n_rows)
                )
            start = self.arrange(start)
            if not self.stage.learn_weights:
                start = replace(start, weights=run.mixture.weights)
            trial = self.loop.converge(Run.at(start), self.stage, goal=goal)
            illusion = max(self._optimism(trial) - self._optimism(run), 0)
            if trial.objective - illusion > goal:
                self._accept(run, trial)
                return True
        return False

    def _tighten(self, run: Run) -> bool:
        """Go on with EM at a finer tolerance; tell whether that has changed much.

        The usual one is for all rows together, and stops small clusters half way.
        """
        finer = replace(
            self.loop,
            tol=self.loop.tol * SETTINGS.tightening,
            max_iter=min(self.loop.max_iter, SETTINGS.tightening_steps),
        )
        trial = finer.converge(Run.at(run.mixture), self.stage)
        gain, trial.stage_converged = trial.objective - trial.objectives[0], [True]
        if gain > 0 and trial.objective > run.objective:
            run.jump_to(trial)
        return gain * self.n_rows > SETTINGS.least_gain

    def refine(self, run: Run) -> None:
        """Move components for as long as that raises the objective."""
        free = n_own_parameters(run.mixture.form, run.mixture.means.shape[1])
        noise, tightened = (SETTINGS.least_gain + free / 2) / self.n_rows, False
        for _ in range(self.loop.max_iter):
            splits = self._splits(run.mixture)
            if self._move(run, splits):
                continue
            promise = float((splits.gains - noise).clip(0).sum())
            run.is_complete = promise < SETTINGS.little_gain
            if tightened or not (run.is_complete and self._tighten(run)):
                break
            tightened = True

    def _price(self, mixture: Gaussians) -> tuple[float, float]:
        """Return BIC's charge a component, and what `find_splits` leaves of it."""
        half = n_own_parameters(mixture.form, mixture.means.shape[1]) / 2 / self.n_rows
        return half * np.log(self.n_rows), half * (np.log(self.n_rows) - 1)

    def _charge(self, mixture: Gaussians) -> float:
        """Return what BIC takes off the objective, but for a constant.

        Components of one shape could share a covariance. If that model has the better
        BIC it counts, or many like clusters would lose to a few stripes. A component
        of very few rows gets no credit for being tight.
        """
        form, (size, width) = mixture.form, mixture.means.shape
        spreads, weights = mixture.covariances, mixture.weights
        whole = self._price(mixture)[0] * size
        if len(spreads) == 1:
            return float(whole)
        spare = form.n_parameters(size, width) - form.n_parameters(1, width)
        saving = spare * np.log(self.n_rows) / 2 / self.n_rows
        shared = form.log_volumes(np.tensordot(weights, spreads, 1)[None], width)[0]
        losses = weights * (shared - form.log_volumes(spreads, width)) / 2
        thin = weights * self.n_rows < SETTINGS.own_shape_rows
        return float(whole + min(losses[thin].clip(0).sum(), losses.sum() - saving))

    def merit(self, run: Run) -> float:
        """Return the objective less BIC's charge: -BIC / 2n, but for a constant."""
        return run.objective - self._charge(run.mixture)

    def _most(self, mixture: Gaussians) -> float:
        """Return how many components of this kind the rows can pin down."""
        fewest = fewest_rows(mixture.form, mixture.means.shape[1])
        return min(self.n_rows / fewest, len(self.loop.rows.X))

    def _try_size(self, start: Gaussians, merit: float) -> Run:
        """Run EM, for as long as it may beat this merit."""
        goal = merit + self._charge(start)
        return self.loop.converge(Run.at(start), self.stage, goal=goal)

    def _resizings(self, mixture: Gaussians, splits: Splits) -> Iterator[Gaussians]:
        """Yield smaller and larger mixtures, the most promising first."""
        _, price = self._price(mixture)
        merges = self._merges(mixture)
        apart = merges.disjoint()
        cheap, good = apart[merges.costs[apart] < price], splits.best_first(price)
        while len(cheap) > 1 or len(good) > 1:
            if len(cheap) > 1:
                yield merged(mixture, merges.pairs[cheap])
            if len(good) > 1:
                yield splits.applied(mixture, good)
            cheap, good = cheap[: len(cheap) // 2], good[: len(good) // 2]
        ratio, count = SETTINGS.most_cost_ratio, SETTINGS.n_single_moves
        dearest = merges.costs[:1].max(initial=ratio * price)  # One is always tried.
        for index in np.flatnonzero(merges.costs <= dearest)[:count]:
            yield merged(mixture, merges.pairs[[index]])
        for component in splits.best_first(price / ratio)[:count]:
            yield splits.applied(mixture, component[None])

    def _settle(self, run: Run) -> Run:
        """Merge, split and move for as long as that improves BIC."""
        for _ in range(self.loop.max_iter):
            splits, merit = self._splits(run.mixture), self.merit(run)
            for start in self._resizings(run.mixture, splits):
                if len(start.weights) > self._most(start):
                    continue
                trial = self._try_size(start, merit)
                if self.merit(trial) > merit:
                    self._accept(run, trial)
                    break
            else:
                if not self._move(run, splits) or self.merit(run) < merit:
                    break
        return run

    def grow(self, run: Run, draw: Callable[[int], Gaussians]) -> None:
        """Take a run to the size with the best BIC; `draw` starts a mixture of a size.

        The size doubles first. Single splits would stall on many like clusters, which
        look like one even spread until there are nearly enough components.
        """
        ladder, top = [self.loop.converge(Run.at(run.mixture), self.stage)], 0
        while len(ladder) - top <= SETTINGS.patience:
            if (size := 2 * len(ladder[-1].counts)) > self._most(run.mixture):
                break
            ladder.append(self._try_size(draw(size), self.merit(ladder[top])))
            if self.merit(ladder[-1]) > self.merit(ladder[top]):
                top = len(ladder) - 1
        ends = map(self._settle, ladder[top : top + 2])
        best = max(ends, key=self.merit)
        self._merge_humps(best)
        run.jump_to(best)

    def _merge_humps(self, run: Run) -> None:
        """Merge pairs that make one hump, unless they earn BIC's charge twice over.

        Such a pair more often patches a cluster's shape than marks two clusters.
        """
        charge, price = self._price(run.mixture)
        while True:
            merges, goal = (
                self._merges(run.mixture),
                run.objective - 2 * charge,
            )
            doubtful = merges.overlaps > SETTINGS.hump_overlap
            doubtful &= merges.costs < 2 * SETTINGS.most_cost_ratio * price
            for pair in merges.pairs[doubtful][: SETTINGS.n_single_moves]:
                start = Run.at(merged(run.mixture, pair[None]))
                trial = self.loop.converge(start, self.stage, goal=goal)
                if trial.objective > goal:
                    self._accept(run, trial)
                    break
            else:
                return


def _exchanged(grown: Gaussians, pairs: Array) -> Gaussians:
    """Merge `pairs`, and fill the gaps from the end: others keep their numbers."""
    size = len(grown.weights) - len(pairs)
    kept = np.delete(np.arange(len(grown.weights)), pairs[:, 1])
    places = kept.copy()
    places[kept >= size] = pairs[pairs[:, 1] < size, 1]
    return merged(grown, pairs).reordered(np.argsort(places))
