"""An AMICI model as a simulator of measurement rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from itertools import accumulate, compress

import numpy as np
from numpy.typing import ArrayLike

from ...core.likelihood.box import Matrix, Vector, linear_per_scaled, to_scaled
from ...core.likelihood.groups import Group
from ...core.likelihood.likelihood import Accuracy, SimulationError
from ...core.likelihood.terms import Simulation
from ..rows import RowLabels
from .formula_rows import FormulaRows
from .runner import AmiciRunner, Experiment, Outputs, SteadyState
from .solves import Block, Solve, fewest_solves, one_each, read_by

# So many output times cost about as much again as the solve.
OUTPUTS_PER_SOLVE = 30
# A refit of experiments with over this share of the work saves too little to be done apart.
LARGEST_GROUP = 0.51


class AmiciSimulator:
    def __init__(
        self,
        runner: AmiciRunner,
        blocks: Sequence[Block],
        probes: Sequence[Vector],
        model_text: str = "",
    ) -> None:
        self.runner, self.blocks, self.model_text = runner, blocks, model_text
        self.probes, self._starts = probes, [0, *accumulate(len(each.sigma) for each in blocks)]
        self._separate = self._fewest = one_each(blocks)
        self._formula_rows: FormulaRows | None = None
        self._groups: list[Group] | None = None
        self.meter = runner.meter
        ids = [runner.observable_ids[i] for block in blocks for i in block.observable_of_row]
        self.labels = RowLabels(
            ids,
            [block.experiment.name for block in blocks for _ in block.sigma],
            np.concatenate([block.times[block.time_of_row] for block in blocks]),
        )
        self.log_base = np.array([runner.observables[name].log_base for name in ids])
        self.known_sigma = np.concatenate([block.sigma for block in blocks])
        self._has_logs = bool(self.log_base.any())
        self.is_known = ~np.isnan(self.known_sigma)
        self._ahead: dict[tuple[int, bytes, bool, Accuracy], Outputs] = {}

    @property
    def tolerances(self) -> tuple[float, float] | None:
        return self.runner.tolerances

    @property
    def work(self) -> float:
        """What a gradient costs, in equations integrated, whatever the machine."""
        return self._work(self._fewest)

    def _work(self, solves: Sequence[Solve]) -> float:
        return sum(
            self.runner.equations(solve.experiment) * (1 + len(solve.times) / OUTPUTS_PER_SOLVE)
            for solve in solves
        )

    def economise(self) -> None:
        """Find out, once and before workers get a copy, what loose simulations can leave out."""
        if self._fewest is self._separate:
            self._use(fewest_solves(self.runner, self.blocks, self.probes))

    def _use(self, solves: list[Solve]) -> None:
        self._fewest = solves
        if shared := [solve for solve in solves if len(solve.blocks) > 1]:
            self._formula_rows = FormulaRows(self.runner, self.blocks, shared)

    def groups(self) -> list[Group]:
        """For each parameter that sets the states of only a small part of the solves, those."""
        if self._groups is None:
            self._groups = list(self._find_groups())
        return self._groups

    def _find_groups(self) -> Iterator[Group]:
        by_solve = [read_by(self.runner, solve, self.blocks) for solve in self._fewest]
        reads, sets_states = np.transpose(by_solve, (1, 0, 2))
        dynamic, work = sets_states.any(axis=0), self.work
        for chosen in np.unique(reads.T[dynamic], axis=0):
            solves = list(compress(self._fewest, chosen))
            if (cost := self._work(solves) / work) > LARGEST_GROUP:
                continue
            numbers = [number for solve in solves for number in solve.blocks]
            part = AmiciSimulator(self.runner, [self.blocks[n] for n in numbers], self.probes)
            part._use([s._replace(blocks=tuple(map(numbers.index, s.blocks))) for s in solves])
            rows = np.concatenate([np.arange(*self._starts[n : n + 2]) for n in numbers])
            local = reads.any(axis=0) & ~reads[~chosen].any(axis=0)
            common = local & dynamic & reads[chosen].all(axis=0)
            yield Group(local, common, rows, part, cost, common.sum() / dynamic.sum())

    def tighten(self, points: Sequence[Vector]) -> bool:
        self.runner.needed_atol = np.inf
        before = self._error(points, Accuracy.OWN)
        if not self.runner.tighten():
            return False
        # Where steady states were to blame, the way may still be found at loose tolerances.
        self.runner.guide_by_given(True)
        self.runner.guide_by_given(self._error(points, Accuracy.MEDIUM) < before / 2)
        return True

    def _error(self, points: Sequence[Vector], accuracy: Accuracy) -> float:
        """How far the rows lie from the tight ones at worst, in σ."""
        errors = [0.0]
        for x in points:
            with suppress(SimulationError):
                tight = self.simulate(x, False, Accuracy.TIGHT)
                rows = (self.simulate(x, False, accuracy).mean - tight.mean) / tight.sigma
                errors.append(float(np.linalg.norm(rows)))
        return max(errors)

    def as_given(self) -> "AmiciSimulator":
        """The same rows at the tolerances that the problem came with."""
        other = copy(self)
        other.runner, other._groups = self.runner.as_given(), None
        return other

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
        ready = {key[0]: outputs for key, outputs in ahead.items() if key[1:] == call}
        if not ready:
            self.meter.count(derivatives)
        # What counts in a result is simulated as pyPESTO would, and so checks the shortcuts.
        is_plain = accuracy is Accuracy.OWN or not (accuracy.is_loose or derivatives)
        solves = self._separate if is_plain else self._fewest
        linear, sigma, *slopes = self._rows(solves, ready, x, derivatives, accuracy)
        mean = to_scaled(linear, self.log_base) if self._has_logs else linear
        sigma = np.where(self.is_known, self.known_sigma, sigma)
        if not derivatives:
            return Simulation(mean, sigma)
        # In place, since with many rows a copy takes as long as a solve.
        d_mean, d_log_sigma = slopes
        if self._has_logs:
            d_mean /= linear_per_scaled(linear, self.log_base)[:, None]
        d_log_sigma /= sigma[:, None]
        d_log_sigma[self.is_known] = 0.0
        return Simulation(mean, sigma, d_mean, d_log_sigma if d_log_sigma.any() else None)

    def _rows(
        self,
        solves: Sequence[Solve],
        ready: Mapping[int, Outputs],
        x: Vector,
        derivatives: bool,
        accuracy: Accuracy,
    ) -> list[Matrix]:
        """The rows' values and σ, and then their derivatives. Some blocks may be `ready`."""
        runner, count = self.runner, self._starts[-1]
        found: list[Matrix] = [np.empty(count), np.empty(count)]
        if derivatives:
            found += [np.empty((count, len(x))), np.empty((count, len(x)))]
        guesses: dict[int, SteadyState] = {}
        shared = []
        for experiment, times, (first, *others), prelude in solves:
            if prelude and prelude.position not in guesses:
                guesses[prelude.position] = runner.pre_equilibrate(
                    prelude, x, derivatives, accuracy
                )
            guess = guesses[prelude.position] if prelude else None
            outputs = (None if others else ready.get(first)) or runner.run(
                experiment, times, x, derivatives, accuracy, bool(others), guess
            )
            if others:
                shared.append(outputs)
                continue
            block, rows = self.blocks[first], slice(*self._starts[first : first + 2])
            for target, array in zip(found, outputs, strict=False):
                target[rows] = array[block.time_of_row, block.observable_of_row]  # type: ignore[index]
        if shared and self._formula_rows:
            for target, array in zip(found, self._formula_rows.evaluate(x, shared), strict=True):
                target[self._formula_rows.rows] = array
        return found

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
        return AmiciSimulator(self.runner, blocks, self.probes)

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
