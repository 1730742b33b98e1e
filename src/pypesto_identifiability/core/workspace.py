"""What every task of one analysis shares, and how stages of tasks are run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from .likelihood.likelihood import Functions, Likelihood
from .optimize.constrained import Corrector, Solver
from .options import TraceOptions
from .tasks import TaskFailure

A = TypeVar("A")
R = TypeVar("R")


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

    def run(
        self,
        stage: str,
        function: Callable[[Workspace, A], R],
        arguments: Sequence[A],
        weights: Sequence[float] | None = None,
    ) -> list[R | TaskFailure]: ...
