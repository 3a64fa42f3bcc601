"""The values of one parameter, laid out along coordinates from 0 to 1."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral
from numbers import Real as RealNumber
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def as_generator(random_state: Any) -> np.random.Generator:
    """Turn None, a seed, a `Generator` or a `RandomState` into a `Generator`."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    return np.random.default_rng(random_state)


def identity_of(value: Any) -> object:
    """Return a hashable key for a setting, in which 1, 1.0 and True all differ."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list | tuple):
        return type(value), tuple(map(identity_of, value))
    if isinstance(value, Mapping):
        return frozenset((key, identity_of(item)) for key, item in value.items())
    if isinstance(value, np.ndarray):
        return np.ndarray, identity_of(value.tolist())
    return type(value), value if isinstance(value, Hashable) else id(value)


class Dimension(ABC):
    """A map between `width` coordinates in [0, 1] and the values of a parameter."""

    ordered = True  # Whether nearby coordinates mean similar values.
    start: Any = None  # The value to try first, if there is one.

    @property
    def width(self) -> int:
        """Number of coordinates."""
        return 1

    def orders(self) -> list[bool]:
        """Tell of each coordinate whether it is `ordered`."""
        return [self.ordered] * self.width

    @abstractmethod
    def decode(self, position: Floats) -> Any:
        """Return the value at `position`, of shape (width,)."""

    @abstractmethod
    def encode(self, value: Any) -> Floats:
        """Return the position of `value`, or raise ValueError if it has none."""

    def exact(self, value: Any) -> Any:
        """Return `value` as `decode` would, without rounding its last digit."""
        return value if np.isscalar(value) else tuple(value)

    def listed(self) -> list[Any]:
        """Return the values that were given one by one."""
        return []

    def definition(self) -> object:
        """Return what tells this dimension from any other."""
        return self

    def features(self, positions: Floats) -> Floats:
        """Describe (n, width) positions by rows that are equal for equal values."""
        return positions

    def levels(self) -> Floats | None:
        """Return a position for each value, or None if there is a continuum."""
        return None

    def rvs(self, *, random_state: Any = None) -> Any:
        """Draw one value, so that `RandomizedSearchCV` takes the same space."""
        return self.decode(as_generator(random_state).random(self.width))


@dataclass(frozen=True)
class _Interval(Dimension):
    """Numbers between two bounds, on a linear or logarithmic scale."""

    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    start: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        bounds = self.low, self.high
        if not all(isinstance(b, RealNumber) and math.isfinite(b) for b in bounds):
            raise ValueError(f"{self!r} needs two finite numbers as bounds.")
        if self._is_empty():
            raise ValueError(
                f"{self!r} needs low below high. For a fixed value, use a list of one."
            )
        if self.log and self.low <= 0:
            raise ValueError(f"{self!r} needs a positive low, or log=False.")

    def _is_empty(self) -> bool:
        return self.low >= self.high

    def _reach(self) -> tuple[float, float]:
        """Return the numbers at the coordinates 0 and 1."""
        return self.low, self.high

    def _ends(self) -> Floats:
        ends = np.array(self._reach(), dtype=np.float64)
        return np.log(ends) if self.log else ends

    def _to_values(self, positions: Floats) -> Floats:
        first, last = self._ends()
        values: Floats = first + positions * (last - first)
        return np.clip(np.exp(values) if self.log else values, self.low, self.high)

    def _to_positions(self, values: Floats) -> Floats:
        first, last = self._ends()
        offsets: Floats = (np.log(values) if self.log else values) - first
        return np.clip(offsets / float(last - first), 0.0, 1.0)

    def encode(self, value: Any) -> Floats:
        values = np.atleast_1d(value)
        if (
            values.dtype.kind not in "iuf"
            or values.shape != (self.width,)
            or not np.all((self.low <= values) & (values <= self.high))
        ):
            raise ValueError(f"{value!r} is not in {self!r}")
        return self._to_positions(values.astype(np.float64))


class Real(_Interval):
    """A real parameter.

    Parameters
    ----------
    low, high : float
        Inclusive bounds.
    log : bool, default=False
        Search on a logarithmic scale, as suits a range of several decades.
    start : float, default=None
        Value in the first candidate, unless `initial_candidates` are given.

    Examples
    --------
    >>> 0.01 <= Real(1e-2, 1e3, log=True).rvs(random_state=0) <= 1000
    True
    """

    def decode(self, position: Floats) -> float:
        """Return the number at `position`, of shape (1,)."""
        return float(self._to_values(position)[0])


@dataclass(frozen=True, repr=False)
class Integer(_Interval):
    """An integer parameter.

    Parameters
    ----------
    low, high : int
        Inclusive bounds.
    log : bool, default=False
        Search on a logarithmic scale, so that small values are told apart finely.
    start : int, default=None
        Value in the first candidate, unless `initial_candidates` are given.
    step : int, default=1
        Distance between the values, which are ``range(low, high + 1, step)``.

    Examples
    --------
    >>> Integer(1, 3).rvs(random_state=0)
    2
    >>> Integer(50, 500, step=50).rvs(random_state=0)
    350
    """

    _: KW_ONLY
    step: int = 1

    def __post_init__(self) -> None:
        if not isinstance(self.step, Integral) or self.step < 1:
            raise ValueError(f"{self!r} needs a positive integer as step.")
        super().__post_init__()
        if self.low % 1 or self.high % 1:
            raise ValueError(f"{self!r} needs whole numbers as bounds. Or use Real.")

    def __repr__(self) -> str:
        step = "" if self.step == 1 else f", step={self.step!r}"
        return f"Integer(low={self.low!r}, high={self.high!r}, log={self.log!r}{step})"

    @property
    def _last(self) -> float:
        return self.high - (self.high - self.low) % self.step

    def _is_empty(self) -> bool:
        return self.low > self.high

    def _reach(self) -> tuple[float, float]:
        # The bounds get as wide a slot as the values between them.
        below = min(self.step, self.low) if self.log else self.step
        return self.low - below / 2, self._last + self.step / 2

    def _to_integers(self, positions: Floats) -> Floats:
        n_steps = np.rint((self._to_values(positions) - self.low) / self.step)
        integers: Floats = np.minimum(self.low + self.step * n_steps, self._last)
        return integers

    def decode(self, position: Floats) -> int:
        """Return the integer at `position`, of shape (1,)."""
        return int(self._to_integers(position)[0])

    def encode(self, value: Any) -> Floats:
        """Return the position of `value`, or raise ValueError if it has none."""
        if not isinstance(value, Integral) or (int(value) - self.low) % self.step:
            raise ValueError(f"{value!r} is not in {self!r}")
        return super().encode(value)

    def features(self, positions: Floats) -> Floats:
        """Move (n, 1) positions onto the integers that they stand for."""
        return self._to_positions(self._to_integers(positions))

    def levels(self) -> Floats:
        """Return the coordinate of each integer."""
        integers = np.arange(self.low, self.high + 1, self.step, dtype=np.float64)
        return self._to_positions(integers)


@dataclass(frozen=True)
class Vector(_Interval):
    """A parameter that is a tuple of real numbers, such as one weight a feature.

    Parameters
    ----------
    low, high : float
        Inclusive bounds of every entry.
    size : int
        Number of entries.
    log : bool, default=False
        Search on a logarithmic scale.
    start : tuple of floats, default=None
        Value in the first candidate, unless `initial_candidates` are given.
    top : str, default=None
        Name of an integer parameter of the same space, if the estimator uses only
        that many of the highest entries. The search then learns from which entries
        were selected.

    Examples
    --------
    >>> len(Vector(0, 1, size=13).rvs(random_state=0))
    13
    """

    size: int
    _: KW_ONLY
    top: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.size, Integral) or self.size < 1:
            raise ValueError(f"{self!r} needs a positive integer as size.")

    @property
    def width(self) -> int:
        """Number of coordinates: one an entry."""
        return self.size

    def decode(self, position: Floats) -> tuple[float, ...]:
        """Return the entries at `position`, of shape (size,)."""
        return tuple(self._to_values(position).tolist())
