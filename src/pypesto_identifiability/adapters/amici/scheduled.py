"""The pyPESTO objective of a problem whose periods are not compiled in.

It is a plain `AmiciObjective` with one `ExpData` for each experiment, as in PEtab v1. Only its
calculator differs: AMICI computes the likelihood of each period, and those are added up.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import amici.sim.sundials as asd
import numpy as np
import petab.v2
from amici.sim.sundials.petab.v1 import fill_in_parameters
from pypesto.C import MODE_RES
from pypesto.objective import AmiciObjective
from pypesto.objective.amici.amici_calculator import AmiciCalculator, calculate_function_values
from pypesto.objective.amici.amici_util import create_identity_parameter_mapping

from ..internals.of_amici import DEFAULT_EXPERIMENT
from ..petab.schedule import Schedule
from ..petab.splitting import ExperimentInputs, SplitProblem
from .restarts import Restarts, symbols_of


class ScheduleCalculator(AmiciCalculator):
    def __init__(self, schedules: Mapping[str, Schedule]) -> None:
        super().__init__()
        self.schedules = schedules

    def __deepcopy__(self, memo: object) -> "ScheduleCalculator":
        return copy.copy(self)

    def __call__(
        self,
        x_dct: dict[str, float],
        amici_model: asd.Model,
        amici_solver: asd.Solver,
        n_threads: int,
        **call: Any,
    ) -> dict[str, Any]:
        edatas, slopes = call["edatas"], any(call["sensi_orders"])
        # Each period needs the states and their sensitivities at the end of the one before.
        solver = amici_solver.clone()
        solver.set_sensitivity_order(int(slopes))
        solver.set_sensitivity_method(asd.SensitivityMethod.forward)
        solver.set_return_data_reporting_mode(asd.RDataReporting.full)
        fill_in_parameters(
            edatas, x_dct, True, call["parameter_mapping"], amici_model, warn_unused=False
        )
        solve, symbols = partial(asd.run_simulation, amici_model, solver), symbols_of(amici_model)
        rdatas = [
            Restarts(self.schedules[each.id], symbols, True).run(solve, amici_model, each, slopes)
            for each in edatas
        ]
        lacks_residuals = call["mode"] == MODE_RES and not amici_model.get_add_sigma_residuals()
        if slopes and lacks_residuals and any(np.any(each["ssigmay"]) for each in rdatas):
            raise RuntimeError(
                "Least squares with an estimated σ need amici_model.set_add_sigma_residuals(True)."
            )
        found: dict[str, Any] = calculate_function_values(
            rdatas=rdatas, amici_model=amici_model, amici_solver=solver, **call
        )
        return found


def with_core_model(problem: petab.v2.Problem, split: SplitProblem) -> petab.v2.Problem:
    """The tables as they are simulated: on the compiled model, and each row in an experiment."""
    simulated, named = copy.copy(problem), {"experiment_id": DEFAULT_EXPERIMENT}
    rows = [m if m.experiment_id else m.model_copy(update=named) for m in problem.measurements]
    simulated.measurement_tables = [petab.v2.MeasurementTable(rows)]
    simulated.models, simulated.condition_tables = split.core.models, []
    return simulated


def scheduled_objective(
    simulated: petab.v2.Problem, split: SplitProblem, model: asd.Model, builder: Any
) -> AmiciObjective:
    rows = defaultdict(list)
    for row in simulated.measurements:
        rows[row.experiment_id].append(row)
    as_it_is = ExperimentInputs(0.0, {}, ())
    experiments = {
        name: split.experiments.get(name, as_it_is) for name in (*split.experiments, *rows)
    }
    fresh, listed = model.module.get_model(), set(simulated.x_ids)
    free, fixed = fresh.get_free_parameter_ids(), fresh.get_fixed_parameter_ids()
    own = zip(
        (*free, *fixed), (*fresh.get_free_parameters(), *fresh.get_fixed_parameters()), strict=True
    )
    defaults = {name: name if name in listed else value for name, value in own}
    observables = {each.id: each for each in simulated.observables}
    mapping = create_identity_parameter_mapping(fresh, len(experiments))
    for each, (name, inputs) in zip(mapping, experiments.items(), strict=True):
        values = defaults | inputs.values | _overrides(rows[name], observables)
        each.map_sim_var = {key: values[key] for key in free}
        each.map_sim_fix = {key: values[key] for key in fixed}
        each.scale_map_sim_fix = dict.fromkeys(fixed, "lin")
    return AmiciObjective(
        model,
        model.create_solver(),
        [_edata(model, name, each.start, rows[name]) for name, each in experiments.items()],
        x_ids=simulated.x_ids,
        parameter_mapping=mapping,
        guess_steadystate=False,
        amici_object_builder=builder,
        calculator=ScheduleCalculator({name: each.schedule for name, each in experiments.items()}),
    )


def _overrides(
    rows: Sequence[petab.v2.Measurement], observables: Mapping[str, petab.v2.Observable]
) -> dict[str, float | str]:
    """Our reader has left one set for each observable, but for the rows' own numbers for σ."""
    found = {}
    for name, row in {row.observable_id: row for row in rows}.items():
        places = (*observables[name].observable_placeholders, *observables[name].noise_placeholders)
        values = (*row.observable_parameters, *row.noise_parameters)
        for place, value in zip(places, values, strict=True):
            found[place.name] = float(value) if value.is_Number else value.name
    return found


def _edata(
    model: asd.Model, name: str, start: float, rows: Sequence[petab.v2.Measurement]
) -> asd.ExpData:
    """A time is repeated as often as any one observable is measured at it."""
    seen: Counter[tuple[float, str]] = Counter()
    places = []
    for row in rows:
        places.append((row.time, seen[row.time, row.observable_id]))
        seen[row.time, row.observable_id] += 1
    outputs = {place: position for position, place in enumerate(sorted(set(places)))}
    ids = model.get_observable_ids()
    measured, sigma = np.full((2, len(outputs), len(ids)), np.nan)
    for row, place in zip(rows, places, strict=True):
        cell = outputs[place], ids.index(row.observable_id)
        measured[cell] = row.measurement
        if len(row.noise_parameters) == 1 and row.noise_parameters[0].is_Number:
            sigma[cell] = float(row.noise_parameters[0])
    edata = asd.ExpData(model)
    edata.id, edata.t_start = name, start
    edata.set_timepoints([time for time, _ in outputs])
    edata.set_measurements(measured.ravel())
    edata.set_noise_scales(sigma.ravel())
    return edata
