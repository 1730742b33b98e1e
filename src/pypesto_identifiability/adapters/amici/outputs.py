"""Observables and states of an AMICI model, in any condition and at any time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError, unknown_id
from ...core.likelihood.box import Vector
from ...core.likelihood.likelihood import Accuracy
from ..prediction import Prediction
from ..pypesto.problem import EstimationProblem
from .measurements import add_experiment, markers
from .runner import Experiment

Pair = tuple[float, Vector | float]


class _Request(NamedTuple):
    # Its position among the distinct experiments; requests of one share a simulation.
    experiment: int
    # Positions among the observables, and after them the states.
    outputs: list[int]
    # The time, and the start of the window if there is one.
    times: list[float]


class AmiciOutputs:
    """Predictions by id. Asking for one never changes the likelihood."""

    def __init__(
        self, estimation: EstimationProblem, predictions: Mapping[int, Prediction]
    ) -> None:
        assert estimation.amici is not None
        self.measured, self.runner = estimation.amici, estimation.amici.runner
        self.predictions = predictions
        self.experiments: list[Experiment] = []
        self.requests: dict[int, _Request] = {}
        keys: list[object] = []
        for index, prediction in predictions.items():
            experiment = self._experiment(estimation, prediction.condition)
            outputs = [self._output(name, experiment) for name in prediction.ids]
            experiment = self._with_placeholders(estimation, experiment, outputs, prediction)
            key = (experiment.position, sorted(prediction.placeholders.items(), key=str))
            if key not in keys:
                keys.append(key)
                self.experiments.append(experiment)
            self.requests[index] = _Request(
                keys.index(key), outputs, self._times(prediction, experiment)
            )

    def condition(self, index: int) -> str:
        return self.experiments[self.requests[index].experiment].name

    def simulate(
        self, x: Vector, which: Sequence[int], derivatives: bool, accuracy: Accuracy, ahead: bool
    ) -> dict[int, tuple[Pair, Pair]]:
        """Each output's value and gradient, and those of the σ of its first observable."""
        requests = {index: self.requests[index] for index in which if index in self.requests}
        if requests:
            self.runner.meter.count(derivatives)
        observables, found = len(self.runner.observable_ids), {}
        for number in sorted({request.experiment for request in requests.values()}):
            group = {i: request for i, request in requests.items() if request.experiment == number}
            times = np.unique([time for request in group.values() for time in request.times])
            states = any(max(request.outputs) >= observables for request in group.values())
            # At the problem's own tolerances, more output times could change the likelihood.
            shares = ahead and accuracy in (Accuracy.ROUGH, Accuracy.QUICK)
            run_with = self.measured.run_ahead if shares else self.runner.run
            run = run_with(self.experiments[number], times, x, derivatives, accuracy, states)
            for index, request in group.items():
                rows = np.searchsorted(times, request.times)
                cells, signs = (
                    np.ix_(rows, np.array(request.outputs)),
                    np.array([1.0, -1.0])[: len(rows)],
                )
                first = (rows[0], min(request.outputs[0], observables - 1))
                found[index] = (
                    (
                        signs @ run.values[cells].sum(axis=1),
                        0.0 if run.d_values is None else signs @ run.d_values[cells].sum(axis=1),
                    ),
                    (run.sigma[first], 0.0 if run.d_sigma is None else run.d_sigma[first]),
                )
        return found

    def noise(self, index: int) -> tuple[float | None, float, bool] | None:
        """The σ (None for the model's), scale and distribution of a new measurement, if known."""
        prediction, request = self.predictions.get(index), self.requests.get(index)
        if prediction is None or request is None or len(request.outputs) > 1:
            return None
        if (
            prediction.window
            or prediction.factor != 1
            or request.outputs[0] >= len(self.runner.observable_ids)
        ):
            return None
        name = self.runner.observable_ids[request.outputs[0]]
        observable, sigma = self.runner.observables[name], prediction.sigma
        rows = self.measured.labels.series().get((name, self.condition(index)), [])
        known = self.measured.known_sigma[rows]
        if sigma is None and not np.isnan(known).all():
            if np.ptp(known) != 0:
                return None
            sigma = float(known[0])
        return sigma, observable.log_base, observable.laplace

    def _experiment(self, estimation: EstimationProblem, condition: str | None) -> Experiment:
        assert estimation.tables is not None
        known = {experiment.name: experiment for experiment in self.runner.experiments}
        measured = [block.experiment.name for block in self.measured.blocks]
        if condition is None:
            if len(measured) > 1:
                raise InputError(
                    f"A prediction needs a condition. The choices: {', '.join(known)}."
                )
            return known[measured[0]]
        if condition in known:
            return known[condition]
        # AMICI names a simulation after a pre-equilibration "simulation+pre-equilibration".
        matches = [name for name in known if name.partition("+")[0] == condition]
        if len(matches) > 1:
            raise InputError(
                f"{condition!r} follows several pre-equilibrations. "
                f"The choices: {', '.join(matches)}."
            )
        if matches:
            return known[matches[0]]
        table = estimation.tables.condition_ids()
        if not all(part in table for part in str(condition).split("+", 1)):
            raise unknown_id("condition", condition, dict.fromkeys([*known, *table]))
        filled = estimation.tables.unmeasured(condition, markers(estimation.layout))
        experiment = add_experiment(self.runner, estimation.layout, filled)
        if experiment is None:
            raise InputError(
                f"In {condition!r} an estimated parameter sets a constant of the model."
            )
        return experiment

    def _output(self, name: str, experiment: Experiment) -> int:
        ids = [*self.runner.observable_ids, *self.runner.state_ids]
        if name in self.runner.observable_ids:
            return ids.index(name)
        # Overrides that vary by time split an observable into one for each set of them.
        split = [each for each in self.runner.observable_ids if each.startswith(f"{name}__")]
        here = [each for each in split if (each, experiment.name) in self.measured.labels.series()]
        if len(here) == 1:
            return ids.index(here[0])
        if split:
            raise InputError(
                f"The placeholders of {name!r} have no single value in {experiment.name!r}. "
                f"The choices, one for each set of values: {', '.join(here or split)}."
            )
        if name not in ids:
            raise unknown_id("observable or state", name, ids)
        return ids.index(name)

    def _with_placeholders(
        self,
        estimation: EstimationProblem,
        experiment: Experiment,
        outputs: list[int],
        prediction: Prediction,
    ) -> Experiment:
        """AMICI silently takes 0 for the placeholders of an observable that is not measured."""
        runner = self.runner
        symbols: set[str] = set()
        needed: set[str] = set()
        for name in (runner.observable_ids[i] for i in outputs if i < len(runner.observable_ids)):
            observable = runner.observables[name]
            symbols |= observable.own_symbols | observable.own_noise_symbols
            if (name, experiment.name) not in self.measured.labels.series():
                needed |= observable.own_symbols
                if prediction.validation and prediction.sigma is None:
                    needed |= observable.own_noise_symbols
        parameters = [*estimation.ids, *estimation.fixed]
        placeholders = sorted((symbols & set(runner.parameter_ids)) - set(parameters))
        for name in prediction.placeholders.keys() - set(placeholders):
            raise unknown_id("placeholder", name, placeholders)
        if missing := sorted(needed & set(placeholders) - prediction.placeholders.keys()):
            raise InputError(
                f"{' + '.join(prediction.ids)} is not measured in {experiment.name!r}, so "
                f"{', '.join(missing)} has no value there. Give one in `placeholders`: a number, "
                f"or one of {', '.join(parameters)}."
            )
        if not prediction.placeholders:
            return experiment
        values, log_base = experiment.values.copy(), experiment.log_base.copy()
        mapping = dict(zip(experiment.slots.tolist(), experiment.sources.tolist(), strict=True))
        for name, given in prediction.placeholders.items():
            slot = runner.parameter_ids.index(name)
            mapping.pop(slot, None)
            if given in estimation.ids:
                mapping[slot] = estimation.ids.index(given)
                log_base[slot] = estimation.box.log_base[mapping[slot]]
            elif isinstance(given, str) and given not in estimation.fixed:
                raise unknown_id("parameter", given, parameters)
            else:
                values[slot], log_base[slot] = (
                    estimation.fixed[given] if isinstance(given, str) else given,
                    0.0,
                )
        slots, sources = np.array(sorted(mapping.items()), np.int64).reshape(-1, 2).T
        return replace(experiment, values=values, log_base=log_base, slots=slots, sources=sources)

    def _times(self, prediction: Prediction, experiment: Experiment) -> list[float]:
        assert prediction.time is not None
        times = [float(prediction.time)]
        times += [times[0] - prediction.window] if prediction.window else []
        start = self.runner.amici.edatas[experiment.position].t_start
        if times[-1] < start:
            raise InputError(
                f"{prediction.name} needs the time {times[-1]:g}, before the start at {start:g}."
            )
        return times
