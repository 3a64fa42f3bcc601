"""The moves of a frog in the unit cube. Each draws many proposals at once."""

import numpy as np
from numpy.typing import NDArray

from ._dimensions import Floats

_MAX_STEP = 0.5
_PULL = 1.5  # Mean of the paper's lambda.
_INERTIA = 0.5  # Share of the velocity that is kept; at the printed 1, frogs diverge.
_JITTER = 0.15
_MUTATION_SCALES = (0.05, 0.15, 0.3)
_MUTATED_COORDINATES = 3


def classic_leaps(
    position: Floats, target: Floats, n: int, rng: np.random.Generator
) -> Floats:
    """Return `n` positions, each a random share of the way to `target`."""
    steps = rng.random((n, 1)) * (target - position)
    return position + np.clip(steps, -_MAX_STEP, _MAX_STEP)


def verlet_leaps(
    position: Floats, velocity: Floats, target: Floats, n: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return `n` positions and velocities by equations 6 to 9 of Peng and Huang.

    The velocity is damped, the step is limited, and lambda is drawn per coordinate.
    """
    shape = n, len(position)
    pull = _PULL * rng.uniform(0, 2, shape)

    def acceleration(at: Floats) -> Floats:
        gap = target - at
        force: Floats = pull * np.exp(np.abs(gap)) * gap
        return force

    jitter = rng.normal(0, _JITTER, shape) * (rng.random(shape) < 0.5 / len(position))
    before = acceleration(position)
    steps = _INERTIA * velocity + 0.5 * before + jitter
    landed = position + np.clip(steps, -_MAX_STEP, _MAX_STEP)
    velocities = _INERTIA * velocity + 0.5 * (before + acceleration(landed))

    # A coordinate that leaves the cube stops midway between the target and the wall.
    wall = np.clip(landed, 0, 1)
    outside = wall != landed
    landed = np.where(outside, (target + wall) / 2, landed)
    return landed, np.where(outside, 0.0, velocities)


def mutations(
    parents: Floats, ordered: NDArray[np.bool_], rng: np.random.Generator
) -> Floats:
    """Change a few coordinates of each row of `parents`, at least one.

    A coordinate that is not `ordered` may be drawn afresh, as it has no neighbours.
    """
    n, width = shape = parents.shape
    changed = rng.random(shape) < _MUTATED_COORDINATES / width
    changed[np.arange(n), rng.integers(width, size=n)] = True
    noise = rng.normal(size=shape) * rng.choice(_MUTATION_SCALES, size=(n, 1))
    # Clipping lands on the bounds, where the best setting often is.
    children = np.clip(parents + changed * noise, 0, 1)
    redrawn = changed & ~ordered & (rng.random(shape) < 0.5)
    return np.where(redrawn, rng.random(shape), children)
