"""Shuffled frog leaping as an ask/tell optimizer, free of scikit-learn."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from numbers import Integral
from typing import Any

import numpy as np
from scipy.stats.qmc import LatinHypercube

from ._dimensions import Floats, as_generator, identity_of
from ._leaps import classic_leaps, mutations, verlet_leaps
from ._space import Candidate, Space, SpaceLike
from ._surrogate import Surrogate

_N_PROPOSALS = 48  # Drawn of each kind of move.
_N_REFINED = 4  # The most promising proposals, whose mutations are proposed too.
# The promise of a move that reuses a pipeline's fitted steps counts this many times.
# More would neglect those steps, and measured times would make searches unrepeatable.
_THRIFT = 1.25
_N_RANDOM_TRIES = 100  # Before a finite space is enumerated.


@dataclass
class _Frog:
    position: Floats
    velocity: Floats
    loss: float = np.inf
    n_failures: int = 0  # Picks the kind of the next move, if that is not screened.


class FrogOptimizer:
    """Minimize a loss over a search space, a round of candidates at a time.

    The first round is a Latin hypercube of frogs. In each later round the frogs are
    sorted by loss and dealt into memeplexes, and the worst of each memeplex moves. No
    candidate is asked for twice.

    Parameters
    ----------
    space : dict or list of dicts
        As `param_distributions` of `SFLASearchCV`.
    initial_candidates : list of dicts, default=None
        Candidates to start with. Parameters that they leave out are drawn.
    leap : {"verlet", "classic"}, default="verlet"
        "verlet" accelerates toward the best frog and, if that fails, mutates it.
        "classic" leaps toward the best of the memeplex, then toward the best of all,
        then to a random place.
    screening : bool, default=True
        Draw many moves of all those kinds, and make the one from which a Gaussian
        process expects the most. Otherwise make one move, drawn blindly.
    n_memeplexes : int, default=2
        Candidates in each round after the first.
    memeplex_size : int, default=3
        Frogs in a memeplex.
    random_state : int, RandomState or Generator, default=None
        Seed.

    Examples
    --------
    >>> from sklearn_pbsom.search import Real
    >>> optimizer = FrogOptimizer({"x": Real(-5, 5)}, random_state=0)
    >>> for _ in range(10):
    ...     candidates = optimizer.ask()
    ...     optimizer.tell([(candidate["x"] - 2) ** 2 for candidate in candidates])
    >>> round(optimizer.best_candidate["x"], 1)
    2.0
    """

    def __init__(
        self,
        space: SpaceLike,
        *,
        initial_candidates: Sequence[Mapping[str, Any]] | None = None,
        leap: str = "verlet",
        screening: bool = True,
        n_memeplexes: int = 2,
        memeplex_size: int = 3,
        random_state: Any = None,
    ) -> None:
        if leap not in ("verlet", "classic"):
            raise ValueError(f"leap has to be 'verlet' or 'classic', got {leap!r}.")
        if screening not in (True, False):
            raise ValueError(f"screening has to be True or False, got {screening!r}.")
        _check_count(n_memeplexes, "n_memeplexes", 1)
        _check_count(memeplex_size, "memeplex_size", 2)
        self._rng = as_generator(random_state)
        self._space = Space(space, self._rng)
        starts = (
            self._space.starts() if initial_candidates is None else initial_candidates
        )
        if not all(isinstance(start, Mapping) for start in starts):
            raise TypeError(f"initial_candidates is a list of dicts, got {starts!r}.")

        self._leap = leap
        self._screening = screening
        self._surrogate = Surrogate()
        self._kept = np.zeros(self._space.width, dtype=bool)
        self._n_memeplexes = n_memeplexes
        self._n_frogs = n_memeplexes * memeplex_size
        self._seen: set[object] = set()
        self._frogs: list[_Frog] = []
        self._losses: list[float] = []
        self._candidates: list[Candidate] = []
        # The open round: each candidate, with the frog that it would make.
        self._starts: set[object] = set()
        self._round = self._populate(starts)
        self._movers: list[_Frog] = []  # Those whose moves end the open round.

    @property
    def best_candidate(self) -> Candidate:
        """The first candidate with the lowest loss told so far."""
        if not self._losses:
            raise ValueError("No loss is known yet. Call ask and tell first.")
        return dict(self._candidates[int(np.argmin(self._losses))])

    def ask(self) -> list[Candidate]:
        """Return the round's candidates; none when a finite space is exhausted.

        The answer stays the same until `tell` is called.
        """
        if not self._round:
            self._plan_round()
        return [dict(candidate) for candidate, _ in self._round]

    def tell(self, losses: Iterable[float]) -> None:
        """Take one loss for each candidate of `ask`; NaN marks a failure."""
        losses = [np.inf if np.isnan(loss) else float(loss) for loss in losses]
        if len(losses) != len(self._round):
            raise ValueError(
                f"Got {len(losses)} losses for {len(self._round)} candidates. Give one "
                "for each candidate of the last ask."
            )
        for (candidate, frog), loss in zip(self._round, losses, strict=True):
            frog.loss = loss
            self._candidates.append(candidate)
            self._losses.append(loss)
            # A race has told the surrogate already, fold by fold.
            if len(self._surrogate) < len(self._losses):
                features = self._space.features(frog.position[None])[0]
                self._surrogate.add(features, np.array([loss]))
        arrivals = [frog for _, frog in self._round]
        n_newcomers = len(arrivals) - len(self._movers)
        for mover, arrival in zip(self._movers, arrivals[n_newcomers:], strict=True):
            self._settle(mover, arrival)
        self._frogs += arrivals[:n_newcomers]
        self._frogs.sort(key=lambda frog: frog.loss)
        del self._frogs[self._n_frogs :]
        self._round, self._movers = [], []

    def _prefer_keeping(self, names: set[str]) -> None:
        """Favour moves that leave these parameters as the best frog has them."""
        self._kept = self._space.columns_of(names)

    def _is_start(self, candidate: Candidate) -> bool:
        return identity_of(candidate) in self._starts

    def _admit(self, candidates: Sequence[Candidate]) -> None:
        """Put an earlier search's candidates at the head of the open round."""
        known = set(map(identity_of, candidates))
        is_new = [identity_of(candidate) not in known for candidate, _ in self._round]
        self._movers = list(compress(self._movers[::-1], is_new[::-1]))[::-1]
        rest = np.zeros(self._space.width)
        admitted = [(c, _Frog(self._space.locate(c)[0], rest)) for c in candidates]
        self._round = [*admitted, *compress(self._round, is_new)]
        self._seen |= known

    def _settle(self, frog: _Frog, arrival: _Frog) -> None:
        """Keep a move that lowered the loss, or turn to the next kind of move."""
        classic = self._leap == "classic"
        # The classic algorithm's last resort, a random place, is always taken.
        forced = classic and not self._screening and frog.n_failures == 2
        if arrival.loss < frog.loss or forced:
            frog.position, frog.velocity = arrival.position, arrival.velocity
            frog.loss = arrival.loss
            if classic:
                frog.n_failures = 0
        else:
            frog.velocity = np.zeros_like(frog.velocity)
            frog.n_failures += 1

    def _populate(
        self, starts: Sequence[Mapping[str, Any]]
    ) -> list[tuple[Candidate, _Frog]]:
        width = self._space.width
        population = []
        for start in starts:
            position, candidate = self._space.locate(start, self._rng.random(width))
            if self._claim(candidate):
                population.append((candidate, _Frog(position, np.zeros(width))))
        self._starts |= self._seen
        n_missing = max(self._n_frogs - len(population), 0)
        for position in LatinHypercube(width, seed=self._rng).random(n_missing):
            population += self._first_unseen([_Frog(position, np.zeros(width))])
        return population

    def _plan_round(self) -> None:
        for first in range(min(self._n_memeplexes, len(self._frogs))):
            memeplex = self._frogs[first :: self._n_memeplexes]
            for candidate, frog in self._first_unseen(self._proposals(memeplex)):
                self._round.append((candidate, frog))
                self._movers.append(memeplex[-1])
                if self._screening:
                    self._surrogate.expect(self._space.features(frog.position[None]))

    def _proposals(self, memeplex: list[_Frog]) -> Iterator[_Frog]:
        """Yield where the worst frog of a memeplex might go, the best place first."""
        moves = self._draw_moves(memeplex)
        if not self._screening:
            positions, velocities = moves[memeplex[-1].n_failures % len(moves)]
        else:
            positions, velocities = self._screen(moves)
        for position, velocity in zip(positions, velocities, strict=True):
            yield _Frog(position.copy(), velocity.copy())

    def _draw_moves(self, memeplex: list[_Frog]) -> list[tuple[Floats, Floats]]:
        """Draw positions and velocities for each kind of move, in order of resort."""
        frog, best, rng = memeplex[-1], self._frogs[0].position, self._rng
        n = _N_PROPOSALS
        rest = np.zeros((n, len(best)))
        if self._leap == "classic":
            return [
                (classic_leaps(frog.position, memeplex[0].position, n, rng), rest),
                (classic_leaps(frog.position, best, n, rng), rest),
                (rng.random(rest.shape), rest),
            ]
        return [
            verlet_leaps(frog.position, frog.velocity, best, n, rng),
            (mutations(np.tile(best, (n, 1)), self._space.ordered, rng), rest),
        ]

    def _screen(self, moves: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        """Add mutations of the most promising moves, and sort all by promise."""
        positions, velocities = map(np.vstack, zip(*moves, strict=True))
        promise = self._promise(positions)
        parents = np.resize(np.argsort(-promise)[:_N_REFINED], _N_PROPOSALS)
        children = mutations(positions[parents], self._space.ordered, self._rng)
        positions = np.vstack([positions, children])
        velocities = np.vstack([velocities, velocities[parents]])
        promise = np.r_[promise, self._promise(children)]
        if self._kept.any():
            thrifty = np.where(self._kept, self._frogs[0].position, positions)
            promise = np.r_[promise, _THRIFT * self._promise(thrifty)]
            positions = np.vstack([positions, thrifty])
            velocities = np.vstack([velocities, np.where(self._kept, 0, velocities)])
        order = np.argsort(-promise, kind="stable")
        return positions[order], velocities[order]

    def _promise(self, positions: Floats) -> Floats:
        return self._surrogate.promise(self._space.features(positions))

    def _first_unseen(
        self, proposals: Iterable[_Frog]
    ) -> list[tuple[Candidate, _Frog]]:
        """Claim the first new proposal, else any new candidate, else nothing."""
        width = self._space.width
        draws = (self._rng.random(width) for _ in range(_N_RANDOM_TRIES))
        anywhere = (_Frog(p, np.zeros(width)) for p in chain(draws, self._space.grid()))
        for frog in chain(proposals, anywhere):
            candidate = self._space.decode(frog.position)
            if self._claim(candidate):
                return [(candidate, frog)]
        return []

    def _claim(self, candidate: Candidate) -> bool:
        """Note a candidate as taken, and return whether it was new."""
        n_before = len(self._seen)
        self._seen.add(identity_of(candidate))
        return len(self._seen) > n_before


def _check_count(value: Any, name: str, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} has to be an integer >= {least}, got {value!r}.")
