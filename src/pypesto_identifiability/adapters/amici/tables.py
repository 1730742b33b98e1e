"""What the PEtab tables behind an AMICI objective say, in v1 and v2 alike."""

import copy
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import amici.sim.sundials as asd
import libsbml
import numpy as np
import pandas as pd
import sympy
from amici.sim.sundials.petab import v1 as amici_v1
from pypesto.objective import AmiciObjective

from ...core.likelihood.box import LOG_BASES, Vector
from ..internals.of_amici import parameter_mapping
from ..internals.of_pypesto import experiment_manager, full_parameter_mapping
from ..internals.versions import misreads_timed_switches
from ..petab.formulas import ids_in
from ..petab.initial_values import states_set_anew
from ..petab.messages import captured
from ..petab.misreadings import refuse_misread
from ..petab.periods import changes_by_condition, first_period, later_changes
from ..petab.schedule import PeriodChange, Schedule, symbol
from ..petab.tables import values_in
from .builders import is_built_by_us
from .formulas import Observable
from .settings import linear_parameters
from .switches import Switches, constants_of, is_early, with_output_at


class BlackBoxError(Exception):
    """Why we cannot simulate an AMICI objective's measurements ourselves."""

    def __init__(self, reason: str, has_gradient: bool = True) -> None:
        super().__init__(reason)
        self.has_gradient = has_gradient


class ObjectiveTables:
    """The interface, as an objective without PEtab has it. `tables_of` picks the subclass.

    `given` is the PEtab problem that it was built for, and `petab` the one that the
    objective reads. In v2 the periods have been moved from that one into the model, or schedules.
    """

    def __init__(self, objective: AmiciObjective) -> None:
        self.objective = objective
        self.model = objective.amici_model
        self.given: Any = getattr(objective.amici_object_builder, "petab_problem", None)
        self.petab: Any = self.given

    def edatas(self) -> list[asd.ExpData]:
        """Copies of the objective's data."""
        return [asd.ExpData(edata) for edata in self.objective.edatas]

    def fill(self, edatas: Sequence[asd.ExpData], full: Vector) -> None:
        """Put a parameter vector into `edatas`, as the objective does before it simulates."""
        self._fill(edatas, full, full_parameter_mapping(self.objective))

    def unmeasured(self, name: str, fulls: Sequence[Vector]) -> list[asd.ExpData]:
        """One of `condition_ids` without measurements, filled with each of some vectors."""
        return []

    def condition_ids(self) -> list[str]:
        """The conditions that can be simulated although they have no measurements."""
        return []

    def condition_columns(self) -> list[str]:
        """What the conditions set at run time, and not by code that is compiled in."""
        return []

    def schedule(self, experiment: str) -> Schedule:
        """The changes after an experiment's start that are not compiled in."""
        return ()

    def starts_with_period(self, experiment: str) -> bool:
        """Whether a period can change things where an experiment's measured time starts."""
        return False

    def period_changes(
        self, experiment: str, without: Collection[str], without_later: Collection[str]
    ) -> Hashable:
        """What an experiment's periods do, but for changes of some things at its start or later."""
        return ()

    def start_values(self, experiment: str) -> dict[str, sympy.Expr]:
        """The initial values that its condition gives."""
        return {}

    @cached_property
    def later_forms(self) -> set[tuple[str, sympy.Expr]]:
        """The target and the form of each change that any period but a first one makes."""
        return set()

    def observables(self) -> dict[str, Observable]:
        scales = ("lin", "log", "log10")
        return {
            name: Observable(
                formula="",
                noise_formula="",
                log_base=LOG_BASES[scales[self.model.get_observable_scaling(i)]],
                laplace=False,
                own_symbols=frozenset(),
                own_noise_symbols=frozenset(),
            )
            for i, name in enumerate(self.model.get_observable_ids())
        }

    def model_text(self) -> str:
        if (
            self.petab is None
            or self.petab.model is None
            or not hasattr(self.petab.model, "sbml_model")
        ):
            return " ".join([self.model.get_name(), *self.model.get_state_ids()])
        return str(self.petab.model.sbml_model.toSBML())

    def switches(self) -> Switches:
        document = getattr(getattr(self.petab, "model", None), "sbml_document", None)
        return Switches(libsbml.writeSBMLToString(document) if document else "")

    def early_steady_states(self, fulls: Sequence[Vector]) -> dict[int, float]:
        """The experiments whose steady state AMICI would take too early, and a time to wait for."""
        if not any(np.isinf(each.get_timepoints()).any() for each in self.objective.edatas):
            return {}
        switches = self.switches()
        waits: dict[int, float] = {}
        for position, edata, constants in self._filled(fulls):
            wait = switches.wait(edata.t_start, constants)
            if is_early(np.array(edata.get_timepoints()), edata.t_start, wait):
                waits[position] = max(wait, waits.get(position, wait))
        return waits

    @captured()
    def misread_pre_equilibrations(self, full: Vector) -> list[str]:
        """The experiments that start elsewhere than where their pre-equilibration leads alone."""
        if not (misreads_timed_switches() and self.model.ne):
            return []
        model, solver = self.model.clone(), self.objective.amici_solver.clone()
        solver.set_sensitivity_order(0)
        solver.set_return_data_reporting_mode(asd.RDataReporting.full)
        misread = {}
        for _, edata, _ in self._filled([full]):
            before = edata.fixed_parameters_pre_equilibration
            if before and (key := (before, edata.free_parameters)) not in misread:
                edata = asd.ExpData(edata)
                edata.set_timepoints([edata.t_start])
                first = asd.run_simulation(model, solver, edata)
                edata.fixed_parameters, edata.fixed_parameters_pre_equilibration = before, ()
                edata.set_timepoints([edata.t_start, np.inf])
                alone = asd.run_simulation(model, solver, edata)
                if first.status == alone.status == asd.AMICI_SUCCESS:
                    size = np.maximum(abs(alone.x).max(axis=0), 1e-6 * abs(alone.x).max())
                    differs = (abs(first.x_ss - alone.x[-1]) > 1e-3 * size).any()
                    misread[key] = edata.id if differs else None
        return list(filter(None, misread.values()))

    def _filled(
        self, fulls: Sequence[Vector]
    ) -> Iterator[tuple[int, asd.ExpData, dict[str, float]]]:
        """Each experiment at each of some parameter vectors, with its linear values by id."""
        edatas = self.edatas()
        for full in fulls:
            self.fill(edatas, full)
            for position, edata in enumerate(edatas):
                linear = linear_parameters(self.model, edata)[0]
                yield position, edata, constants_of(self.model, edata, linear)

    def complete(self, fulls: Sequence[Vector]) -> None:
        """Give the objective of a rewritten problem what its tables cannot say.

        It then simulates past the last switch at any of these parameters, and looks at a trigger
        within each window of time that it has at the first.
        """
        for position, wait in self.early_steady_states(fulls).items():
            self._wait(position, wait)
        if (switches := self.switches()).has_windows:
            for position, edata, constants in list(self._filled(fulls[:1])):
                end = max(edata.get_timepoints(), default=edata.t_start)
                for time in switches.within_windows(edata.t_start, end, constants):
                    self._wait(position, time)

    def _wait(self, position: int, time: float) -> None:
        with_output_at(self.objective.edatas[position], time)

    def _fill(self, edatas: Sequence[asd.ExpData], full: Vector, mapping: Any) -> None:
        values = dict(zip(self.objective.x_ids, full, strict=True))
        amici_v1.fill_in_parameters(edatas, values, True, mapping, self.model, warn_unused=False)

    def _observable(
        self, name: str, formula: Any, noise: Any, scale: Any, laplace: bool
    ) -> Observable:
        formulas = [
            each if hasattr(each, "free_symbols") else str(each).strip().replace("**", "^")
            for each in (formula, noise)
        ]
        own = [
            frozenset(
                read
                for read in (ids_in(each) if isinstance(each, str) else map(str, each.free_symbols))
                if read not in ("time", name)
                and not (self.petab.model is None or self.petab.model.has_entity_with_id(read))
            )
            for each in formulas
        ]
        return Observable(formulas[0], formulas[1], LOG_BASES.get(scale, 0.0), laplace, *own)


class TablesV1(ObjectiveTables):
    @captured()
    def unmeasured(self, name: str, fulls: Sequence[Vector]) -> list[asd.ExpData]:
        petab = copy.copy(self.petab)
        simulation, _, before = name.partition("+")
        rows = petab.measurement_df.iloc[:1].assign(simulationConditionId=simulation)
        if before or "preequilibrationConditionId" in rows:
            rows = rows.assign(preequilibrationConditionId=before)
        # With the real rows, since AMICI expects every estimated parameter to be used.
        petab.measurement_df = pd.concat([petab.measurement_df, rows], ignore_index=True)
        conditions = rows[
            [c for c in ("simulationConditionId", "preequilibrationConditionId") if c in rows]
        ]
        conditions = conditions.reset_index(drop=True)
        mapping = parameter_mapping(petab, conditions, self.model)
        filled = [amici_v1.create_edatas(self.model, petab, conditions)[0] for _ in fulls]
        for edata, full in zip(filled, fulls, strict=True):
            self._fill([edata], full, mapping)
            self._set_states_anew(edata)
        return filled

    def condition_ids(self) -> list[str]:
        return list(self.petab.condition_df.index)

    def condition_columns(self) -> list[str]:
        return list(self.petab.condition_df)

    def start_values(self, experiment: str) -> dict[str, sympy.Expr]:
        row = self.petab.condition_df.loc[experiment.partition("+")[0]]
        return {
            name: symbol(value) if isinstance(value, str) else sympy.Float(value)
            for name, cell in row.drop("conditionName", errors="ignore").items()
            for value in values_in(cell)
        }

    def observables(self) -> dict[str, Observable]:
        return {
            name: self._observable(
                name,
                row["observableFormula"],
                row["noiseFormula"],
                row.get("observableTransformation"),
                row.get("noiseDistribution") == "laplace",
            )
            for name, row in self.petab.observable_df.to_dict("index").items()
        }

    def complete(self, fulls: Sequence[Vector]) -> None:
        for edata in self.objective.edatas:
            self._set_states_anew(edata)
        super().complete(fulls)

    def _set_states_anew(self, edata: asd.ExpData) -> None:
        condition, _, before = edata.id.partition("+")
        if before and (names := states_set_anew(self.petab, condition)):
            places = map(self.model.get_state_ids().index, names)
            edata.reinitialization_state_idxs_sim = [
                *edata.reinitialization_state_idxs_sim,
                *places,
            ]


class TablesV2(ObjectiveTables):
    def starts_with_period(self, experiment: str) -> bool:
        return any(first_period(each) for each in self._given_experiments(experiment))

    def start_values(self, experiment: str) -> dict[str, sympy.Expr]:
        if any(each.has_preequilibration for each in self._given_experiments(experiment)):
            return {}
        changes = self._changes_in(experiment)
        return {target: value for _, is_first, target, value in changes if is_first}

    @cached_property
    def later_forms(self) -> set[tuple[str, sympy.Expr]]:
        changes = later_changes(self.given) if self.given else ()
        return {PeriodChange.of(each.target_id, each.target_value)[:2] for each in changes}

    def period_changes(
        self, experiment: str, without: Collection[str], without_later: Collection[str]
    ) -> Hashable:
        return tuple(
            (time, target, value)
            for time, is_first, target, value in self._changes_in(experiment)
            if target not in (without if is_first else without_later) or time == -np.inf
        )

    def _changes_in(self, experiment: str) -> Iterator[tuple[float, bool, str, Any]]:
        """Each with its time, whether the measured time starts there, its target and its value."""
        for found in self._given_experiments(experiment):
            first = first_period(found)
            for period in found.sorted_periods:
                for each in (c for name in period.condition_ids for c in self._conditions[name]):
                    yield period.time, period is first, each.target_id, each.target_value

    @cached_property
    def _conditions(self) -> dict[str, list[Any]]:
        return changes_by_condition(self.given)

    def _given_experiments(self, name: str) -> list[Any]:
        """None for the experiment that AMICI adds for the measurements that name none."""
        experiments = self.given.experiments if self.given else ()
        return [each for each in experiments if each.id == name]

    def observables(self) -> dict[str, Observable]:
        found = {}
        for each in self.petab.observables:
            scale, _, family = str(each.noise_distribution.value).rpartition("-")
            found[each.id] = self._observable(
                each.id, each.formula, each.noise_formula, scale, family == "laplace"
            )
        return found


class CompiledTables(TablesV2):
    """Of an objective from AMICI's importer, which has compiled the periods in."""

    def __init__(self, objective: AmiciObjective) -> None:
        super().__init__(objective)
        self.manager = experiment_manager(objective)
        self.petab = self.manager.petab_problem

    def edatas(self) -> list[asd.ExpData]:
        # The objective ignores its own `edatas`, and reads the tables at every call.
        return list(self.manager.create_edatas())

    def fill(self, edatas: Sequence[asd.ExpData], full: Vector) -> None:
        for edata in edatas:
            self.manager.apply_parameters(edata, dict(zip(self.objective.x_ids, full, strict=True)))

    def _wait(self, position: int, time: float) -> None:
        super()._wait(position, time)
        experiment = self.petab.experiments[position]
        # AMICI skips a measurement that is NaN, though petab would refuse to read one.
        measured = self.petab.get_measurements_for_experiment(experiment)[0]
        blank = measured.model_copy(update={"time": time, "measurement": np.nan})
        self.petab.measurement_tables[0].elements.append(blank)


class ScheduledTables(TablesV2):
    """Of an objective that integrates period by period."""

    def __init__(self, objective: AmiciObjective) -> None:
        super().__init__(objective)
        self.petab = objective.amici_object_builder.simulated

    def schedule(self, experiment: str) -> Schedule:
        schedule: Schedule = self.objective.calculator.schedules[experiment]
        return schedule

    def model_text(self) -> str:
        """With the experiments' times and changes, which the compiled model does not have."""
        lines, text_of = [super().model_text()], cache(str)
        for edata in self.objective.edatas:
            lines.append(f"{edata.id} {edata.t_start!r}")
            lines += [
                f"{time!r} {target} {text_of(formula)} {numbers}"
                for time, changes in self.schedule(edata.id)
                for target, formula, numbers in changes
            ]
        return "\n".join(lines)


def tables_of(objective: AmiciObjective) -> ObjectiveTables:
    own, calculator = type(objective).__name__, type(objective.calculator).__name__
    if own not in ("AmiciObjective", "AmiciPetabV2Objective", "CensoredV1", "CensoredV2"):
        raise BlackBoxError(f"its class {own} may compute its value in a way of its own")
    has_petab = getattr(objective.amici_object_builder, "petab_problem", None) is not None
    kind = {
        "AmiciCalculator": TablesV1 if has_petab else ObjectiveTables,
        "AmiciCalculatorPetabV2": CompiledTables,
        "ScheduleCalculator": ScheduledTables,
    }.get(calculator)
    if kind is None:
        raise BlackBoxError(f"its calculator {calculator} may compute in a way of its own")
    return kind(objective)


def refuse_misread_import(
    objective: AmiciObjective, full: Vector, bounds: Mapping[str, Vector]
) -> None:
    """Raise an `InputError` if the objective is not what the PEtab problem behind it means."""
    builder = objective.amici_object_builder
    if getattr(builder, "petab_problem", None) is None or is_built_by_us(objective):
        return

    try:
        tables = tables_of(objective)
        early = tables.early_steady_states([full])
        switched = tables.misread_pre_equilibrations(full)
    except BlackBoxError:
        early, switched = {}, []
    names = [objective.edatas[position].id for position in early]
    late = [f"the steady state of {name} comes after its last event or period" for name in names]
    late += [f"a timed switch acts in the pre-equilibration of {name}" for name in switched]
    refuse_misread(builder.petab_problem, bounds, late)
