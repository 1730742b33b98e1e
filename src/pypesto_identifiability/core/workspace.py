"""What every task of one analysis shares, and how stages of tasks are run.

A stage is a list of independent tasks, each a pure function of the workspace and one argument:

    resultᵢ = function(workspace, argumentᵢ)

A task draws its random numbers from the seed and a key of its own. So the results do not depend on
the engine or on the order of the tasks, and a saved result can stand in for its task.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from .likelihood.box import Matrix, Vector
from .likelihood.likelihood import Functions, Likelihood
from .likelihood.terms import Simulation
from .optimize.constrained import Corrector, Solver
from .options import TraceOptions
from .tasks import TaskFailure

A = TypeVar("A")
R = TypeVar("R")

# The points in one task that only evaluates them: enough to outweigh sending it.
BATCH = 32


class Candidates(Protocol):
    """Measurements that are not made yet. Both methods raise `SimulationError`."""

    def beside_data(self, x: Vector) -> tuple[Simulation, Simulation | None]:
        """Their rows with derivatives, and the data's rows if the same solves give those too."""
        ...

    def with_noise_slopes(self, x: Vector) -> Simulation:
        """Their rows with derivatives, those of log σ included."""
        ...


@dataclass(frozen=True)
class Workspace:
    likelihood: Likelihood
    functions: Functions | None = None
    # The user's optimizer; None for the corrector.
    optimizer: Solver | None = None
    # These take over, in turn, where the corrector stalls.
    rescues: Sequence[Solver] = ()
    options: TraceOptions = TraceOptions()  # noqa: RUF009
    seed: int = 0
    # Only while experiments are planned.
    candidates: Candidates | None = None
    # The equations that are integrated for one gradient; 0 where that is not known.
    work: float = 0.0
    # The powers of the exact scalings that leave the likelihood as it is, one in each row.
    scalings: Matrix | None = None

    @property
    def fast_path(self) -> bool:
        if self.options.step != "auto":
            return self.options.step == "model"
        return self.likelihood.has_gradient and self.solver().uses_derivatives

    def solver(self, iterations: int = 12) -> Solver:
        return self.optimizer or Corrector(iterations)

    def verifier(self, iterations: int = 60) -> Solver:
        """What decides an end, whichever optimizer found the way there."""
        return Corrector(iterations, thorough=True, rescues=self.rescues)

    def rng(self, *key: int) -> np.random.Generator:
        """A generator that depends on the seed and the task alone, not on who runs it."""
        return np.random.default_rng([self.seed, *key])


class Runner(Protocol):
    """Runs one flat stage of tasks, on any engine, with the workspace as their first argument."""

    @property
    def workspace(self) -> Workspace: ...

    def renewed(self, **changes: Any) -> "Runner":
        """A runner whose workers get a new copy of the workspace, with these fields changed."""
        ...

    def run(
        self,
        stage: str,
        function: Callable[[Workspace, A], R],
        arguments: Sequence[A],
        weights: Sequence[float] | None = None,
        arrived: Callable[[int, R | TaskFailure], None] | None = None,
    ) -> list[R | TaskFailure]:
        """`arrived` gets each result as it comes. It may show progress, but decide nothing."""
        ...

    def show(self, name: str, done: int, total: int, is_estimate: bool = False) -> None:
        """Tell the user how far the work has come."""
        ...


def in_batches(
    runner: Runner,
    stage: str,
    function: Callable[[Workspace, tuple[Matrix, A]], Matrix],
    points: Matrix,
    argument: A,
    missing: Any,
) -> Matrix:
    """One result for each point, and `missing` where its worker has died."""
    batches = [points[first : first + BATCH].copy() for first in range(0, len(points), BATCH)]
    found = runner.run(stage, function, [(batch, argument) for batch in batches])
    parts = [
        np.array([missing] * len(batch)) if isinstance(rows, TaskFailure) else rows
        for batch, rows in zip(batches, found, strict=True)
    ]
    return np.concatenate(parts) if parts else np.empty(0)
