"""The one fit loop."""

from dataclasses import dataclass, field

import numpy as np

from ._gaussians import Gaussians
from ._products import Array
from ._rows import Rows
from ._safeguards import Safeguards
from ._stages import Stage
from ._update import maximize

# EM's steps shrink, so a run seldom rises by more than this many times its last one.
_STEPS_OF_HOPE = 8
# A safeguard can make EM circle. It has settled after this many steps with no new high.
_STEPS_IN_CIRCLES = 12


@dataclass
class Run:
    """The state of a fit from one start."""

    mixture: Gaussians
    counts: Array
    objectives: list[float] = field(default_factory=list)
    stage_values: list[float] = field(default_factory=list)
    stage_n_iter: list[int] = field(default_factory=list)
    stage_converged: list[bool] = field(default_factory=list)
    n_floored: int = 0
    is_complete: bool = False  # Refinement has found each component's rows Gaussian.

    @classmethod
    def at(cls, start: Gaussians) -> "Run":
        """Begin a run."""
        return cls(start, np.zeros(len(start.weights)))

    @property
    def objective(self) -> float:
        """The last objective, which is that before the last M-step."""
        return self.objectives[-1] if self.objectives else -np.inf

    def jump_to(self, other: "Run") -> None:
        """Take over the outcome of another run, as one more step of the last stage."""
        self.mixture, self.counts = other.mixture, other.counts
        self.n_floored = other.n_floored
        self.objectives.append(other.objective)
        self.stage_n_iter[-1] += 1
        self.stage_converged[-1] = other.stage_converged[-1]


@dataclass(frozen=True)
class Loop:
    """What stays the same in every run of a fit."""

    rows: Rows
    safeguards: Safeguards
    tol: float
    max_iter: int
    print_every: int = 0  # Iterations between printed lines; 0 prints nothing.

    def converge(
        self, run: Run, stage: Stage, last: float = -np.inf, goal: float = -np.inf
    ) -> Run:
        """Alternate E-steps and M-steps at one stage, from the objective `last`.

        A run gives up once the objective rises too slowly to reach `goal`.
        """
        n_iter, converged, peak, peak_iter = 0, False, -np.inf, 0
        while n_iter < self.max_iter and not converged:
            moments, weights, objective = stage.expect(self.rows, run.mixture)
            run.mixture, run.n_floored = maximize(
                moments, weights, run.mixture, self.safeguards
            )
            run.counts = moments.counts * self.rows.weight_unit
            run.objectives.append(objective)
            n_iter, change, last = n_iter + 1, objective - last, objective
            if objective > peak + self.tol:
                peak, peak_iter = objective, n_iter
            circles = self.tol > 0 and n_iter - peak_iter >= _STEPS_IN_CIRCLES
            converged = abs(change) < self.tol or circles or n_iter >= stage.most_steps
            if self.print_every and n_iter % self.print_every == 0:
                print(f"  iteration {n_iter}: {objective:.5f}, change {change:.5f}")
            if objective + _STEPS_OF_HOPE * abs(change) < goal:
                break
        run.stage_values.append(stage.value)
        run.stage_n_iter.append(n_iter)
        run.stage_converged.append(bool(converged))
        if self.print_every:
            outcome = "converged" if converged else "did not converge"
            print(
                f"Stage {stage.value:.3g} {outcome} in {n_iter} iterations: {last:.5f}"
            )
        return run
