"""`set` and `doses`: where in AMICI a change goes, so that it acts as in a condition table."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import amici.sim.sundials as asd
import libsbml
import numpy as np

from ...core.errors import InputError, unknown_id
from ..internals.of_amici import is_added_by_importer
from ..petab.build import compiled_model
from ..petab.sbml_math import names_behind, names_in
from ..petab.sbml_terms import flat_document
from ..petab.settable import with_settable
from ..pypesto.problem import EstimationProblem
from .conditions import ChangedConditionRunner, ModelSlot
from .measurements import add_experiment, markers
from .regimens import Regimen
from .runner import AmiciRunner, Experiment
from .tables import ObjectiveTables, tables_of

# The endings of the parameters to which our importer moves a column of the condition table.
_ROLES = ("initial", "size")


class Changed(NamedTuple):
    runner: AmiciRunner
    experiment: Experiment
    targets: dict[str, ModelSlot]


@dataclass
class _Build:
    tables: ObjectiveTables
    runner: ChangedConditionRunner
    # The constants that stand for what could not be set in the problem's own build.
    aliases: Mapping[str, str] = field(default_factory=dict)


class ConditionChanger:
    """Makes the changed conditions of one problem."""

    def __init__(self, estimation: EstimationProblem) -> None:
        assert estimation.amici is not None
        assert estimation.tables is not None
        self.estimation, self.runner = estimation, estimation.amici.runner
        self.tables = estimation.tables
        self._builds: dict[Hashable, _Build] = {}

    @cached_property
    def settable(self) -> list[str]:
        """The ids of the parameters, states and compartments that no rule assigns."""
        runner, model = self.runner, flat_document(self.runner.switches.sbml).getModel()
        lists = (
            model.getListOfParameters(),
            model.getListOfSpecies(),
            model.getListOfCompartments(),
        )
        own = [each.getId() for part in lists for each in part] or [
            *runner.parameter_ids,
            *runner.amici.model.get_fixed_parameter_ids(),
            *runner.state_ids,
        ]
        in_formulas = {name for each in runner.observables.values() for name in each.own_symbols}
        known = {*runner.parameter_ids, *runner.amici.model.get_fixed_parameter_ids()}
        return [
            name
            for name in (*own, *sorted(in_formulas & known))
            if not is_added_by_importer(name) and not model.getAssignmentRuleByVariable(name)
        ]

    def changed(
        self, experiment: Experiment, names: Sequence[str], regimen: Regimen | None = None
    ) -> Changed:
        """A copy of an experiment in which some things can be set, and perhaps with other doses."""
        if regimen is None:
            return self._settable(experiment, names, None)
        runner, experiment, targets = self._settable(
            experiment, [*names, *regimen.own.at_start], regimen
        )
        edata, emptied = runner.amici.edatas[experiment.position], []
        for name in regimen.own.at_start:
            kind, place = targets.pop(name)
            if kind == "state":
                emptied.append(name)
            elif kind == "parameter":
                experiment = with_parameters(experiment, {place: 0.0}, self.estimation)
            else:
                known = edata.fixed_parameters
                edata.fixed_parameters = [*known[:place], 0.0, *known[place + 1 :]]
        schedule = regimen.schedule(runner, experiment, self.estimation, emptied)
        return Changed(runner, replace(experiment, schedule=schedule), targets)

    def _settable(
        self, experiment: Experiment, names: Sequence[str], regimen: Regimen | None
    ) -> Changed:
        if () not in self._builds:
            runner = ChangedConditionRunner(
                self.runner, self.runner.amici.model, self.runner.switches
            )
            self._builds[()] = _Build(self.tables, runner)
        build, edata = self._builds[()], asd.ExpData(self.runner.amici.edatas[experiment.position])
        targets = {name: self._target(build, edata, name) for name in names}
        compiled = sorted(name for name, target in targets.items() if target is None)
        if compiled or (regimen and regimen.needs_build):
            build = self._rebuilt(experiment, compiled, edata, regimen)
            experiment = self._experiment_in(build, experiment.name)
            edata = asd.ExpData(build.runner.amici.edatas[experiment.position])
            targets = {
                name: self._target(build, edata, build.aliases.get(name, name)) for name in names
            }
        if None in targets.values():
            # One of them has come to be read by another's assignment.
            raise InputError(f"{', '.join(names)} cannot be set together.")
        build.runner.amici.edatas.append(edata)
        position = len(build.runner.amici.edatas) - 1
        found = {name: target for name, target in targets.items() if target}
        return Changed(build.runner, replace(experiment, position=position), found)

    def _target(self, build: _Build, edata: asd.ExpData, name: str) -> ModelSlot | None:
        """None if the value is compiled in. It may switch things on in `edata`."""
        runner, model = build.runner, flat_document(build.runner.switches.sbml).getModel()
        constants = list(runner.amici.model.get_fixed_parameter_ids())
        is_late = bool(edata.fixed_parameters_pre_equilibration)
        columns = build.tables.condition_columns()
        # AMICI and our importer move some of v1's columns to parameters.
        moved = {f"initial_{name}_sim": name} | {
            f"{name}_{role}": f"{name}_{role}" for role in _ROLES
        }
        for stand_in, column in moved.items():
            if stand_in in (*runner.parameter_ids, *constants) and column in columns:
                if (switch := f"{name}_is_given") in columns:
                    values = list(edata.fixed_parameters)
                    values[constants.index(switch)] = 1.0
                    edata.fixed_parameters = values
                if is_late and name in runner.state_ids:
                    anew = {*edata.reinitialization_state_idxs_sim, runner.state_ids.index(name)}
                    edata.reinitialization_state_idxs_sim = sorted(anew)
                return self._parameter(runner, stand_in, name, edata)
        readers = _initial_readers(model, name)
        if name in runner.parameter_ids:
            return self._parameter(runner, name, name, edata)
        if name in constants:
            # AMICI would compute these again, where an initial assignment holds only once.
            follows = is_late and name not in columns and readers - set(runner.state_ids)
            return None if follows else ModelSlot("constant", constants.index(name))
        is_plain = not (is_late or readers or model.getNumEvents() or model.getCompartment(name))
        if name in runner.state_ids and is_plain:
            return ModelSlot("state", runner.state_ids.index(name))
        return None

    def _parameter(self, runner: AmiciRunner, own: str, name: str, edata: asd.ExpData) -> ModelSlot:
        if own not in runner.parameter_ids:
            return ModelSlot("constant", runner.amici.model.get_fixed_parameter_ids().index(own))
        is_output = any(own in each.own_symbols for each in runner.observables.values())
        if edata.fixed_parameters_pre_equilibration and not is_output:
            raise InputError(
                f"{name} cannot be set in {edata.id!r}: it is estimated, or takes an estimated "
                "value, and AMICI cannot change that after a pre-equilibration."
            )
        return ModelSlot("parameter", runner.parameter_ids.index(own))

    def _rebuilt(
        self, experiment: Experiment, names: list[str], edata: asd.ExpData, regimen: Regimen | None
    ) -> _Build:
        from ..petab.load import amici_objective, importing

        by_period = self.tables.starts_with_period(experiment.name)
        is_late = edata.fixed_parameters_pre_equilibration and not by_period
        if names and (is_late or not self.runner.switches.sbml):
            raise InputError(
                f"{', '.join(names)} cannot be set in {experiment.name!r}, as AMICI has no way to "
                "change that there. Give the condition table a column for it."
            )
        rewritten = regimen.rewritten if regimen else with_settable
        if (key := (by_period, regimen.build_key if regimen else "", *names)) not in self._builds:
            label = f"{self.estimation.name}, for {', '.join(names) or 'new doses'}"
            with importing():
                problem, constants = rewritten(self.tables.given, names, by_period)
                folder = compiled_model(problem, label)
                tables = tables_of(amici_objective(problem, folder, folder.name))
            runner = ChangedConditionRunner(self.runner, tables.model, tables.switches())
            self._builds[key] = _Build(tables, runner, constants)
        return self._builds[key]

    def _experiment_in(self, build: _Build, name: str) -> Experiment:
        """An experiment in another build."""
        fulls = markers(self.estimation.layout)
        filled = []
        for full in fulls:
            build.tables.fill(edatas := build.tables.edatas(), full)
            filled += [each for each in edatas if each.id == name]
        return new_experiment(
            build.runner,
            build.tables,
            self.estimation,
            name,
            filled or build.tables.unmeasured(name, fulls),
        )


def new_experiment(
    runner: AmiciRunner,
    tables: ObjectiveTables,
    estimation: EstimationProblem,
    name: str,
    filled: Sequence[asd.ExpData],
) -> Experiment:
    experiment = add_experiment(runner, estimation.layout, filled, tables)
    if experiment is None:
        raise InputError(f"In {name!r} an estimated parameter sets a constant of the model.")
    return experiment


def with_parameters(
    experiment: Experiment, given: Mapping[int, float | str], estimation: EstimationProblem
) -> Experiment:
    """With a number, or one of the problem's parameters, for some of the model's."""
    if not given:
        return experiment
    values, log_base = experiment.values.copy(), experiment.log_base.copy()
    mapping = dict(zip(experiment.slots.tolist(), experiment.sources.tolist(), strict=True))
    for slot, value in given.items():
        mapping.pop(slot, None)
        if value in estimation.ids:
            mapping[slot] = estimation.ids.index(value)
            log_base[slot] = estimation.box.log_base[mapping[slot]]
        elif isinstance(value, str) and value not in estimation.fixed:
            raise unknown_id("parameter", value, [*estimation.ids, *estimation.fixed])
        else:
            values[slot] = estimation.fixed[value] if isinstance(value, str) else value
            log_base[slot] = 0.0
    slots, sources = np.array(sorted(mapping.items()), np.int64).reshape(-1, 2).T
    return replace(experiment, values=values, log_base=log_base, slots=slots, sources=sources)


def _initial_readers(model: libsbml.Model, name: str) -> set[str]:
    """The other quantities whose initial values follow from this one's."""
    readers = {
        each.getSymbol()
        for each in model.getListOfInitialAssignments()
        if name in names_behind(model, names_in(each.getMath()), at_start=True)
    }
    return readers - {name}
