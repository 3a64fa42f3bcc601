"""A whole search space, laid out on the unit cube."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._choices import Categorical, as_dimension
from ._dimensions import Dimension, Floats, Vector

Candidate = dict[str, Any]
SpaceLike = Mapping[str, Any] | Sequence[Mapping[str, Any]]


class _Slot(NamedTuple):
    dimension: Dimension
    columns: slice


def branches_of(space: SpaceLike) -> Sequence[Mapping[str, Any]]:
    """Return a space as a list of alternative dicts."""
    branches = [space] if isinstance(space, Mapping) else space
    if not isinstance(branches, Sequence) or not all(
        isinstance(branch, Mapping) and all(isinstance(name, str) for name in branch)
        for branch in branches
    ):
        raise TypeError(
            "A search space is a dict from parameter names to their values, or a "
            f"list of such dicts, got {space!r}."
        )
    if not branches:
        raise ValueError("The search space is an empty list. Give at least one dict.")
    return branches


class Space:
    """The map between positions in the unit cube and candidates.

    A list of dicts has one branch a dict. The last coordinate then picks the branch,
    and the coordinates of the other branches are idle.
    """

    def __init__(self, space: SpaceLike, rng: np.random.Generator) -> None:
        self._branches: list[dict[str, _Slot]] = []
        ordered: list[bool] = []
        for branch in branches_of(space):
            slots = {}
            for name in sorted(branch):
                try:
                    dimension = as_dimension(branch[name], rng)
                except (TypeError, ValueError) as error:
                    raise type(error)(f"Parameter {name!r}: {error}") from None
                start = len(ordered)
                ordered += dimension.orders()
                slots[name] = _Slot(dimension, slice(start, len(ordered)))
            _check_tops(slots)
            self._branches.append(slots)
        self._selector = Categorical(map(str, range(len(self._branches))))
        if len(self._branches) > 1 or not ordered:
            ordered.append(False)
        self.ordered = np.array(ordered)
        self.width = len(ordered)

    def starts(
        self, complete: Callable[[Candidate], Mapping[str, Any]] = dict
    ) -> list[Candidate]:
        """Return the `start` values of each branch that has any.

        `complete` offers values for its other parameters, taken if they are in range.
        """
        starts = []
        for slots in self._branches:
            start = {n: d.start for n, (d, _) in slots.items() if d.start is not None}
            if start:
                offered = complete(start)
                for name in (slots.keys() & offered.keys()) - start.keys():
                    with suppress(ValueError):
                        slots[name].dimension.encode(offered[name])
                        start[name] = offered[name]
                starts.append(start)
        return starts

    def names(self) -> set[str]:
        """Return the parameters of all branches."""
        return {name for slots in self._branches for name in slots}

    def columns_of(self, names: set[str]) -> NDArray[np.bool_]:
        """Mark the coordinates of some parameters."""
        marks = np.zeros(self.width, dtype=bool)
        for slots in self._branches:
            for name in names & slots.keys():
                marks[slots[name].columns] = True
        return marks

    def describe(self, candidate: Candidate) -> Floats:
        """Return the `features` of a candidate."""
        features: Floats = self.features(self.locate(candidate)[0][None])[0]
        return features

    def listed(self) -> list[Any]:
        """Return every value that was given in a list."""
        slots = [slot for branch in self._branches for slot in branch.values()]
        return [value for slot in slots for value in slot.dimension.listed()]

    def definition(self) -> object:
        """Return what tells this space from any other."""
        return [
            {name: slot.dimension.definition() for name, slot in slots.items()}
            for slots in self._branches
        ]

    def decode(self, position: Floats) -> Candidate:
        """Return the candidate at `position`, of shape (width,)."""
        slots = self._branches[self._selector.indices(position[-1:])[0]]
        return {
            name: dimension.decode(position[columns])
            for name, (dimension, columns) in slots.items()
        }

    def locate(
        self, given: Mapping[str, Any], filler: Floats | None = None
    ) -> tuple[Floats, Candidate]:
        """Complete a candidate from `filler`, and return its position and itself.

        Without a filler, the candidate has to be complete.
        """
        problems = []
        base = np.full(self.width, 0.5) if filler is None else filler
        for slots, position in self._branch_positions(base):
            if filler is None and slots.keys() != given.keys():
                continue
            exact = {}
            try:
                for name, value in given.items():
                    if name not in slots:
                        raise ValueError(f"{name!r} is not among {list(slots)}")
                    dimension, columns = slots[name]
                    position[columns] = dimension.encode(value)
                    exact[name] = dimension.exact(value)
            except ValueError as error:
                problems.append(str(error))
            else:
                return position, self.decode(position) | exact
        raise ValueError(
            f"The starting candidate {given!r} lies outside the search space: "
            f"{'; '.join(problems)}. Change it or widen the space."
        )

    def features(self, positions: Floats) -> Floats:
        """Describe (n, width) positions by what matters to the estimator."""
        branch_indices = self._selector.indices(positions[:, -1:])
        blocks = [self._selector.features(positions[:, -1:])]
        for index, slots in enumerate(self._branches):
            for dimension, columns in slots.values():
                block = dimension.features(positions[:, columns])
                if isinstance(dimension, Vector) and dimension.top is not None:
                    block = _selection(block, slots[dimension.top], positions)
                blocks.append(np.where(branch_indices == index, block, 0.5))
        return np.hstack(blocks)

    def grid(self) -> Iterator[Floats]:
        """Yield a position for every candidate of the branches that are finite."""
        for slots, position in self._branch_positions(np.zeros(self.width)):
            levels = [slot.dimension.levels() for slot in slots.values()]
            finite = [level for level in levels if level is not None]
            if len(finite) == len(levels):
                for parts in product(*finite):
                    for slot, coordinates in zip(slots.values(), parts, strict=True):
                        position[slot.columns] = coordinates
                    yield position.copy()

    def _branch_positions(
        self, position: Floats
    ) -> Iterator[tuple[dict[str, _Slot], Floats]]:
        """Yield each branch with a copy of `position` that selects it."""
        for slots, level in zip(self._branches, self._selector.levels(), strict=True):
            moved = position.copy()
            if len(self._branches) > 1:
                moved[-1] = level
            yield slots, moved


def _check_tops(slots: Mapping[str, _Slot]) -> None:
    for name, (dimension, _) in slots.items():
        if isinstance(dimension, Vector) and dimension.top not in (None, *slots):
            raise ValueError(
                f"Parameter {name!r} has top={dimension.top!r}, which is not in the "
                "space. Add it, as a list of one if it is fixed."
            )


def _selection(entries: Floats, count: _Slot, positions: Floats) -> Floats:
    """Mark the highest entries of each row, as many as its `count` parameter says."""
    # Decoding is slow, so it is done once for each distinct count.
    firsts, inverse = np.unique(
        count.dimension.features(positions[:, count.columns]),
        axis=0,
        return_index=True,
        return_inverse=True,
    )[1:]
    counts = [count.dimension.decode(positions[i, count.columns]) for i in firsts]
    kept = np.array([entries.shape[1] if n is None else n for n in counts])
    ranks = np.argsort(np.argsort(-entries, axis=1, kind="stable"), axis=1)
    return np.where(ranks < kept[inverse].reshape(-1, 1), 0.5, 0.0)
