"""Dimensions made of what users list or draw from: choices and distributions."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Real as RealNumber
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._dimensions import Dimension, Floats, as_generator, identity_of

_TAIL = 1e-4  # Probability left out at each end of an unbounded distribution.
_N_DRAWS = 1000  # Draws that stand for a distribution which offers only `rvs`.


class Categorical(Dimension):
    """A parameter with listed values; a plain list in a space means the same.

    Numbers are searched as a scale, in rising order. Other values have no order.

    Parameters
    ----------
    choices : sequence
        The values, of any type. Repeats count once. A dimension or distribution among
        them stands for its own values, as in ``["scale", Real(1e-4, 1)]``.

    Examples
    --------
    >>> Categorical(["rbf", "poly"]).rvs(random_state=0)
    'poly'
    """

    def __init__(self, choices: Iterable[Any]) -> None:
        # A set is refused because its order, and so the search, varies between runs.
        if isinstance(choices, str | bytes | set | frozenset | Mapping):
            raise TypeError(f"Choices have to be a list, got {choices!r}.")
        self.choices = list({identity_of(c): c for c in choices}.values())
        if not self.choices:
            raise ValueError("The list of choices is empty. Give at least one value.")
        self.ordered = all(
            isinstance(choice, RealNumber) and not isinstance(choice, bool)
            for choice in self.choices
        )
        if self.ordered:
            self.choices.sort()

    def __repr__(self) -> str:
        return f"Categorical({self.choices!r})"

    def indices(self, coordinates: Floats) -> NDArray[np.intp]:
        """Return the place in `choices` of each coordinate."""
        n_choices = len(self.choices)
        return np.minimum((coordinates * n_choices).astype(np.intp), n_choices - 1)

    def decode(self, position: Floats) -> Any:
        """Return the choice at `position`, of shape (1,)."""
        return self.choices[self.indices(position)[0]]

    def encode(self, value: Any) -> Floats:
        """Return the position of `value`, or raise ValueError if it has none."""
        # Cloning a search copies the estimators among its choices: `repr` finds them.
        for describe in identity_of, repr:
            known = [describe(choice) for choice in self.choices]
            if describe(value) in known:
                return self.levels()[[known.index(describe(value))]]
        if self.ordered and isinstance(value, RealNumber) and value in self.choices:
            return self.levels()[[self.choices.index(value)]]
        raise ValueError(f"{value!r} is not in {self!r}")

    def exact(self, value: Any) -> Any:
        """Return the choice that `value` equals."""
        return self.decode(self.encode(value))

    def listed(self) -> list[Any]:
        """Return the choices."""
        return self.choices

    def rvs(self, *, random_state: Any = None) -> Any:
        """Draw one value, so that `RandomizedSearchCV` takes the same space."""
        rng = as_generator(random_state)
        dimension = as_dimension(self, rng)
        return dimension.decode(rng.random(dimension.width))

    def features(self, positions: Floats) -> Floats:
        """Describe (n, 1) positions by their rank, or by one column a choice."""
        indices = self.indices(positions)
        if self.ordered or len(self.choices) <= 2:
            return (indices + 0.5) / len(self.choices)
        return np.where(indices == np.arange(len(self.choices)), 0.5, 0.0)

    def levels(self) -> Floats:
        """Return the coordinate of each choice."""
        return (np.arange(len(self.choices)) + 0.5) / len(self.choices)


class _Quantiles(Dimension):
    """A SciPy distribution, whose coordinate is the cumulative probability."""

    def __init__(self, distribution: Any) -> None:
        self._distribution = distribution
        self._discrete = hasattr(distribution, "pmf")
        self._support = distribution.support()
        if np.ndim(self._support) != 1 or np.isnan(self._support).any():
            raise ValueError("The distribution has invalid arguments.")
        # The quantile at 0 can lie outside the support, as in `randint`, or on a
        # bound that estimators refuse, as in `uniform(0, 1)`.
        low, high = np.where(np.isfinite(self._support), 1e-12, _TAIL)
        self._limits = np.array([low, 1 - high])

    def _to_values(self, positions: Floats) -> Floats:
        return np.asarray(self._distribution.ppf(np.clip(positions, *self._limits)))

    def _to_positions(self, values: Floats) -> Floats:
        step = self._distribution.pmf(values) if self._discrete else 0.0
        return np.asarray(self._distribution.cdf(values) - step / 2)

    def decode(self, position: Floats) -> float:
        value = float(self._to_values(position)[0])
        return int(value) if self._discrete and value.is_integer() else value

    def encode(self, value: Any) -> Floats:
        density = self._distribution.pmf if self._discrete else self._distribution.pdf
        if not isinstance(value, RealNumber) or not density(value) > 0:
            raise ValueError(f"{value!r} is not a value of its distribution")
        return self._to_positions(np.array([value], dtype=np.float64))

    def definition(self) -> object:
        # The distribution itself holds the state of a random generator.
        return self._to_values(np.linspace(0, 1, 33)).astype(np.float32)

    def features(self, positions: Floats) -> Floats:
        if self._discrete:
            return self._to_positions(self._to_values(positions))
        return positions

    def levels(self) -> Floats | None:
        if not self._discrete:
            return None
        low, high = self._to_values(self._limits)
        return self._to_positions(np.arange(low, high + 1))


class _Alternatives(Dimension):
    """A list that mixes values and ranges.

    The first coordinate picks an entry, and each entry has coordinates of its own.
    """

    def __init__(self, choices: list[Any], rng: np.random.Generator) -> None:
        self._parts = [
            as_dimension(choice if is_range(choice) else [choice], rng)
            for choice in choices
        ]
        self._selector = Categorical(map(str, range(len(choices))))
        # A single value reads the first coordinate, which makes no difference to it.
        self._columns, end = [], 1
        for choice, part in zip(choices, self._parts, strict=True):
            width = part.width if is_range(choice) else 0
            self._columns.append(slice(end, end + width) if width else slice(0, 1))
            end += width
        self._width = end
        starts = [part.start for part in self._parts if part.start is not None]
        self.start = starts[0] if starts else None

    @property
    def width(self) -> int:
        return self._width

    def orders(self) -> list[bool]:
        own = zip(self._parts, self._columns, strict=True)
        return [False, *(o for part, at in own if at.start for o in part.orders())]

    def decode(self, position: Floats) -> Any:
        index = self._selector.indices(position[:1])[0]
        return self._parts[index].decode(position[self._columns[index]])

    def _position(self, index: int, coordinates: Floats) -> Floats:
        position = np.full(self.width, 0.5)
        position[self._columns[index]] = coordinates
        position[0] = self._selector.levels()[index]
        return position

    def _index_of(self, value: Any) -> int:
        for index, part in enumerate(self._parts):
            with suppress(ValueError):
                part.encode(value)
                return index
        raise ValueError(f"{value!r} is in no entry of its list")

    def encode(self, value: Any) -> Floats:
        index = self._index_of(value)
        return self._position(index, self._parts[index].encode(value))

    def exact(self, value: Any) -> Any:
        return self._parts[self._index_of(value)].exact(value)

    def listed(self) -> list[Any]:
        return [value for part in self._parts for value in part.listed()]

    def definition(self) -> object:
        return [part.definition() for part in self._parts]

    def features(self, positions: Floats) -> Floats:
        indices = self._selector.indices(positions[:, :1])
        blocks = [
            np.where(indices == index, part.features(positions[:, at]), 0.5)
            for index, (part, at) in enumerate(
                zip(self._parts, self._columns, strict=True)
            )
            if at.start
        ]
        return np.hstack([self._selector.features(positions[:, :1]), *blocks])

    def levels(self) -> Floats | None:
        positions = []
        for index, part in enumerate(self._parts):
            if (levels := part.levels()) is None:
                return None
            positions += [self._position(index, level) for level in levels]
        return np.array(positions)


def is_range(choice: Any) -> bool:
    """Tell whether an entry of a list is a dimension or a distribution."""
    # An unfrozen distribution, such as `scipy.stats.norm`, is a value like any other.
    return hasattr(choice, "rvs") and not callable(choice)


def as_dimension(values: Any, rng: np.random.Generator) -> Dimension:
    """Read anything that `RandomizedSearchCV` takes as the values of a parameter."""
    if isinstance(values, Categorical) and any(map(is_range, values.choices)):
        return _Alternatives(values.choices, rng)
    if isinstance(values, Dimension):
        return values
    if hasattr(values, "ppf"):
        return _Quantiles(values)
    if hasattr(values, "rvs"):
        state = np.random.RandomState(rng.integers(2**31))
        return Categorical(values.rvs(random_state=state) for _ in range(_N_DRAWS))
    if isinstance(values, Iterable) and not isinstance(values, str):
        return as_dimension(Categorical(values), rng)
    raise TypeError(
        "Expected Real, Integer, Categorical, Vector, a list or a SciPy distribution, "
        f"got {values!r}. Put a single value in a list."
    )
