"""An AMICI model as a simulator of measurement rows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.likelihood.box import Vector, linear_per_scaled, to_scaled
from ...core.likelihood.likelihood import Accuracy, SimulationError
from ...core.likelihood.terms import Simulation
from ..rows import RowLabels
from .runner import AmiciRunner, Experiment, Indices, Outputs

# So many output times cost about as much again as the solve.
OUTPUTS_PER_SOLVE = 30


class Block(NamedTuple):
    """The rows of one experiment."""

    experiment: Experiment
    times: Vector
    time_of_row: Indices
    observable_of_row: Indices
    # Where the measurement table gives a number; NaN where the model gives σ.
    sigma: Vector

    @classmethod
    def of(
        cls, experiment: Experiment, times: Vector, observables: Indices, sigma: Vector
    ) -> "Block":
        distinct, time_of_row = np.unique(times, return_inverse=True)
        return cls(experiment, distinct, time_of_row, observables, sigma)


class AmiciSimulator:
    def __init__(self, runner: AmiciRunner, blocks: Sequence[Block], model_text: str = "") -> None:
        self.runner, self.blocks, self.model_text = runner, blocks, model_text
        self.meter = runner.meter
        ids = [runner.observable_ids[i] for block in blocks for i in block.observable_of_row]
        self.labels = RowLabels(
            ids,
            [block.experiment.name for block in blocks for _ in block.sigma],
            np.concatenate([block.times[block.time_of_row] for block in blocks]),
        )
        self.log_base = np.array([runner.observables[name].log_base for name in ids])
        self.known_sigma = np.concatenate([block.sigma for block in blocks])
        self.is_known = ~np.isnan(self.known_sigma)
        self._ahead: dict[tuple[int, bytes, bool, Accuracy], Outputs] = {}

    @property
    def tolerances(self) -> tuple[float, float] | None:
        return self.runner.tolerances

    @property
    def work(self) -> float:
        """What a gradient costs, in equations integrated, whatever the machine."""
        return sum(
            self.runner.equations(block.experiment) * (1 + len(block.times) / OUTPUTS_PER_SOLVE)
            for block in self.blocks
        )

    def tighten(self, points: Sequence[Vector]) -> bool:
        self.runner.needed_atol = np.inf
        for x in points:
            with suppress(SimulationError):
                self.simulate(x, False, Accuracy.TIGHT)
        return self.runner.tighten()

    def run_ahead(
        self,
        experiment: Experiment,
        times: Vector,
        x: Vector,
        derivatives: bool,
        accuracy: Accuracy,
        with_states: bool,
    ) -> Outputs:
        """Like the runner's `run`, and keep the measured times for a `simulate` that comes next."""
        for number, block in enumerate(self.blocks):
            if block.experiment is experiment:
                both = np.union1d(times, block.times)
                outputs = self.runner.run(experiment, both, x, derivatives, accuracy, with_states)
                self._ahead = {
                    (number, x.tobytes(), derivatives, accuracy): outputs.at(
                        np.searchsorted(both, block.times)
                    )
                }
                return outputs.at(np.searchsorted(both, times))
        return self.runner.run(experiment, times, x, derivatives, accuracy, with_states)

    @np.errstate(all="ignore")
    def simulate(self, x: Vector, derivatives: bool, accuracy: Accuracy) -> Simulation:
        ahead, self._ahead = self._ahead, {}
        call = (x.tobytes(), derivatives, accuracy)
        ready = [ahead.get((number, *call)) for number in range(len(self.blocks))]
        if not any(ready):
            self.meter.count(derivatives)
        parts = []
        for block, outputs in zip(self.blocks, ready, strict=True):
            outputs = outputs or self.runner.run(
                block.experiment, block.times, x, derivatives, accuracy
            )
            rows = (block.time_of_row, block.observable_of_row)
            parts.append([array[rows] for array in outputs if array is not None])
        linear, sigma, *slopes = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        mean = to_scaled(linear, self.log_base)
        sigma = np.where(self.is_known, self.known_sigma, sigma)
        if not derivatives:
            return Simulation(mean, sigma)
        d_mean = slopes[0] / linear_per_scaled(linear, self.log_base)[:, None]
        d_log_sigma = np.where(self.is_known[:, None], 0.0, slopes[1] / sigma[:, None])
        return Simulation(mean, sigma, d_mean, d_log_sigma if d_log_sigma.any() else None)

    def at_times(self, times_of: Callable[[float, Vector], Vector]) -> "AmiciSimulator":
        """The measured series at other times, from each experiment's start and measured times."""
        blocks = []
        for block in self.blocks:
            start = self.runner.amici.edatas[block.experiment.position].t_start
            times, measured = times_of(start, block.times), np.unique(block.observable_of_row)
            typical = [np.median(block.sigma[block.observable_of_row == i]) for i in measured]
            blocks.append(
                Block.of(
                    block.experiment,
                    np.tile(times, len(measured)),
                    np.repeat(measured, len(times)),
                    np.repeat(typical, len(times)),
                )
            )
        return AmiciSimulator(self.runner, blocks)

    def dense(self, count: int, beyond: float = 1.0, untimed: ArrayLike = ()) -> "AmiciSimulator":
        """The measured series at their own times and on a grid, to `beyond` times the last.

        An experiment with no finite time after its start gets the delays `untimed`.
        """

        def times_of(start: float, measured: Vector) -> Vector:
            last = measured[np.isfinite(measured)].max(initial=start)
            # Squares put more of the grid early, where the fast processes show.
            grid = start + (last - start) * beyond * np.linspace(0, 1, count) ** 2
            grid = np.maximum([float(f"{time:.3g}") for time in grid], start)
            return np.union1d(measured, grid if last > start else np.add(start, untimed))

        return self.at_times(times_of)

    def identity(self) -> list[str]:
        """What tells this model and design from any other, wherever and however it was built."""
        runner = self.runner
        text = [self.model_text, *self.labels.observables, *self.labels.conditions]
        text += [
            f"{o.formula} {o.noise_formula} {o.log_base} {o.laplace}".replace("**", "^")
            for o in runner.observables.values()
        ]
        numbers = [self.labels.times, self.known_sigma]
        for block in self.blocks:
            experiment = block.experiment
            edata = runner.amici.edatas[experiment.position]
            numbers += [
                experiment.values,
                experiment.sources,
                edata.fixed_parameters,
                edata.fixed_parameters_pre_equilibration,
            ]
        return text + [f"{value:.9g}" for part in numbers for value in part]
