"""What a formula's names stand for in a condition of an AMICI model.

Asking for any of them never changes the likelihood.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...core.errors import InputError, unknown_id
from ...core.likelihood.box import to_linear
from ..doses import Dose
from ..formulas.functional import Functional
from ..formulas.nodes import Constant, Estimated, Expression, Output, SetValue
from ..formulas.scope import Scope, bind
from ..formulas.syntax import Call, Term, parse_formula
from ..internals.of_amici import is_experiment_indicator
from ..petab.formulas import ids_in
from ..petab.sbml_math import TIME, names_behind, names_in
from ..petab.sbml_terms import flat_document, term_of
from ..pypesto.problem import EstimationProblem
from .changes import Changed, ConditionChanger, new_experiment, with_parameters
from .conditions import AmiciCondition
from .measurements import markers
from .regimens import Regimen
from .runner import Experiment


class AmiciOutputs:
    """The conditions of a problem. Predictions in the same one share its simulation."""

    def __init__(self, estimation: EstimationProblem) -> None:
        assert estimation.amici is not None
        self.estimation, self.measured = estimation, estimation.amici
        self.runner, self.series = self.measured.runner, self.measured.labels.series()
        self.changer = ConditionChanger(estimation)
        self._scopes: dict[Hashable, ConditionScope] = {}

    @property
    def conditions(self) -> list[str]:
        """The measured ones."""
        return [block.experiment.name for block in self.measured.blocks]

    def scope(
        self,
        name: str,
        changes: Mapping[str, str | None],
        placeholders: Mapping[str, float | str],
        doses: Sequence[Dose] | None = None,
    ) -> "ConditionScope":
        base = self.experiment(name)
        key = (base.name, doses, *(tuple(sorted(each.items())) for each in (changes, placeholders)))
        if key not in self._scopes:
            ids, fixed = self.estimation.ids, self.estimation.fixed
            self._scopes[key] = ConditionScope(
                ids, fixed, changes, outputs=self, base=base, placeholders=placeholders, doses=doses
            )
        return self._scopes[key]

    def experiment(self, condition: str) -> Experiment:
        assert self.estimation.tables is not None
        known = {experiment.name: experiment for experiment in self.runner.experiments}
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
        table = self.estimation.tables.condition_ids()
        if not all(part in table for part in str(condition).split("+", 1)):
            raise unknown_id("condition", condition, dict.fromkeys([*known, *table]))
        filled = self.estimation.tables.unmeasured(condition, markers(self.estimation.layout))
        return new_experiment(
            self.runner, self.estimation.tables, self.estimation, condition, filled
        )

    def placeholders(self, observable: str, of_noise: bool) -> set[str]:
        row = self.runner.observables[observable]
        symbols = row.own_noise_symbols if of_noise else row.own_symbols
        # A formula may name another observable.
        others = symbols & self.runner.observables.keys()
        own = set(symbols) & set(self.runner.parameter_ids)
        own -= {*self.estimation.ids, *self.estimation.fixed}
        return own.union(*(self.placeholders(other, False) for other in others))


@dataclass(frozen=True, kw_only=True)
class ConditionScope(Scope):
    outputs: AmiciOutputs
    base: Experiment
    placeholders: Mapping[str, float | str] = field(default_factory=dict)
    # In place of the experiment's own.
    doses: Sequence[Dose] | None = None

    @cached_property
    def _regimen(self) -> Regimen | None:
        if self.doses is None:
            return None
        return Regimen.of(self.doses, self.outputs.estimation, self.base, self.changes)

    @cached_property
    def condition(self) -> AmiciCondition:
        outputs = self.outputs
        names = sorted(self.changes.keys() & outputs.changer.settable)
        regimen = self._regimen
        found = outputs.changer.changed(self.base, names, regimen) if names or regimen else None
        runner, experiment, targets = found or Changed(outputs.runner, self.base, {})
        slots = {name: slot for slot, name in enumerate(runner.parameter_ids)}
        given = {slots[name]: value for name, value in self.placeholders.items() if name in slots}
        for name, (kind, place) in list(targets.items()):
            if (source := self.changes[name]) and kind != "parameter":
                raise InputError(
                    f"{name} can be set to a number only. AMICI has no derivative by it, which "
                    f"the estimated {source} would need."
                )
            if kind == "parameter":
                given[place] = source or 0.0
            if source:
                del targets[name]
        experiment = with_parameters(experiment, given, outputs.estimation)
        if found or self.base.name not in outputs.conditions:
            outputs.measured.try_superposition(runner, experiment)
        times = outputs.measured.labels.times
        start = runner.amici.edatas[experiment.position].t_start
        duration = times[np.isfinite(times)].max(initial=start) - start
        return AmiciCondition(
            outputs.measured, runner, experiment, duration or 1.0, targets, bool(regimen)
        )

    def varying(self, name: str) -> Scope:
        return self.outputs.scope(
            self.base.name, {**self.changes, name: None}, self.placeholders, self.doses
        )

    def named(self, condition: str) -> Scope:
        settable = self.outputs.changer.settable
        variables = {name: value for name, value in self.changes.items() if name not in settable}
        return self.outputs.scope(condition, variables, self.placeholders)

    def check_effect(self, name: str, node: Expression) -> None:
        choices, nodes = self.outputs.changer.settable, list(node.walk())
        if name not in choices:
            if name in self.names or super().meaning(name) not in nodes:
                raise unknown_id("parameter or initial value", name, choices)
            return
        places = {each.condition for each in nodes if isinstance(each, Output | Functional)}
        if places and not any(each and name in each.changed for each in places):
            is_read = SetValue(name) in nodes or (self.changes[name] and self.condition in places)
            if not is_read:
                raise InputError(
                    f"Setting {name} would change nothing: a condition that the formula names "
                    "stays as the tables have it. Name the one to change in `condition`."
                )

    def check_doses(self, node: Expression) -> None:
        places = [each.condition for each in node.walk() if isinstance(each, Output)]
        if places and not any(isinstance(p, AmiciCondition) and p.has_new_doses for p in places):
            raise InputError(
                "The doses would change nothing: a condition that the formula names keeps its "
                "own. Name the one that gets them in `condition`."
            )

    @cached_property
    def names(self) -> list[str]:
        """All that a formula can read."""
        runner, model = (
            self.outputs.runner,
            flat_document(self.outputs.runner.switches.sbml).getModel(),
        )
        ruled = [rule.getVariable() for rule in model.getListOfRules() if rule.isAssignment()]
        reactions = [each.getId() for each in model.getListOfReactions() if each.isSetId()]
        known = (*runner.observable_ids, *runner.state_ids, *self.ids, *self.fixed)
        return list(dict.fromkeys([*known, *ruled, *reactions, *self.outputs.changer.settable]))

    def meaning(self, name: str) -> Expression | Term:
        runner = self.condition.runner
        if observable := self._observable(name):
            return self.observed(observable, is_sigma=False)
        if name in runner.state_ids:
            column = len(runner.observable_ids) + runner.state_ids.index(name)
            return Output(self.condition, column, self._design)
        if name in self.changes:
            return super().meaning(name)
        if name in self._parameters:
            return self._parameters[name]
        if name in self.ids or name in self.fixed:
            return self.parameter(name)
        return self._definition(name)

    def observed(self, name: str, is_sigma: bool) -> Output:
        """An observable or its σ. AMICI silently takes 0 for a placeholder that has no value."""
        outputs = self.outputs
        needed = outputs.placeholders(name, False) | outputs.placeholders(name, is_sigma)
        missing = sorted(needed - {*self.placeholders, *self.changes})
        if missing and (name, self.base.name) not in outputs.series:
            raise InputError(
                f"{name} is not measured in {self.base.name!r}, so {', '.join(missing)} has no "
                "value there. Give one in `placeholders`: a number, or one of "
                f"{', '.join([*self.ids, *self.fixed])}."
            )
        row, runner = outputs.runner.observables[name], self.condition.runner
        read = needed | row.own_symbols | (row.own_noise_symbols if is_sigma else set())
        own = tuple(self._parameters.get(each) for each in sorted(read))
        column = runner.observable_ids.index(name)
        if is_sigma:
            return Output(self.condition, column, (self._design, own), "sigma")
        return Output(self.condition, column, (self._design, own), definition=self._formula(name))

    def _formula(self, observable: str) -> Expression | None:
        """None where the tables have none that a prediction could read."""
        from petab.v1.math import petab_math_str

        formula = self.outputs.runner.observables[observable].formula
        text = formula if isinstance(formula, str) else petab_math_str(formula)
        try:
            return None if observable in ids_in(text) else bind(parse_formula(text), self)
        except InputError:
            return None

    def _observable(self, name: str) -> str | None:
        ids = self.outputs.runner.observable_ids
        if name in ids:
            return name
        # Overrides that vary by time split an observable into one for each set of them.
        split = [each for each in ids if each.startswith(f"{name}__")]
        here = [each for each in split if (each, self.base.name) in self.outputs.series]
        if len(here) == 1 or not split:
            return next(iter(here), None)
        raise InputError(
            f"The placeholders of {name!r} have no single value in {self.base.name!r}. "
            f"The choices, one for each set of values: {', '.join(here or split)}."
        )

    @cached_property
    def _parameters(self) -> dict[str, Expression]:
        """AMICI's parameters and constants, as they are in this condition."""
        condition = self.condition
        model, experiment = condition.runner.amici.model, condition.experiment
        ids = {
            "parameter": condition.runner.parameter_ids,
            "constant": model.get_fixed_parameter_ids(),
        }
        values = [
            *to_linear(experiment.values, experiment.log_base).tolist(),
            *(condition.edata.fixed_parameters or model.get_fixed_parameters()),
        ]
        names = [*ids["parameter"], *ids["constant"]]
        found: dict[str, Expression] = dict(zip(names, map(Constant, values), strict=True))
        for slot, source in zip(
            experiment.slots.tolist(), experiment.sources.tolist(), strict=True
        ):
            found[names[slot]] = Estimated(source)
        for name, (kind, place) in condition.targets.items():
            found |= {ids[kind][place]: SetValue(name)} if kind in ids else {}
        return found

    @cached_property
    def _design(self) -> Hashable:
        """All that decides the states."""
        edata, rows = self.condition.edata, self.outputs.runner.observables.values()
        of_outputs = {name for row in rows for name in row.own_symbols | row.own_noise_symbols}
        constants = self.condition.runner.amici.model.get_fixed_parameter_ids()
        before = zip(constants, edata.fixed_parameters_pre_equilibration, strict=False)
        dosed, at_start = self._regimen.own if self._regimen else (frozenset(), ())
        tables = self.outputs.changer.tables
        return (
            tuple(
                (name, value)
                for name, value in (*self._parameters.items(), *before)
                # v2 has one switch for each experiment, whose periods say what it does.
                if name not in of_outputs and not is_experiment_indicator(name)
            ),
            tables.period_changes(self.base.name, [*self.changes, *at_start], dosed),
            self.doses,
            (edata.t_start, *edata.x0),
            tuple(sorted(edata.reinitialization_state_idxs_sim)),
        )

    def _definition(self, name: str) -> Term:
        runner = self.condition.runner
        model = flat_document(runner.switches.sbml).getModel()
        reaction = model.getReaction(name) or model.getReaction(name.removeprefix("flux_"))
        rule = reaction.getKineticLaw() if reaction else model.getAssignmentRuleByVariable(name)
        if rule:
            return term_of(rule.getMath())
        if assignment := model.getInitialAssignment(name):
            read = names_behind(model, names_in(assignment.getMath()))
            if not read & {TIME, *runner.state_ids}:
                return term_of(assignment.getMath())
            if self.condition.edata.fixed_parameters_pre_equilibration or model.getNumEvents():
                raise InputError(
                    f"A formula cannot read {name}, which follows from initial values."
                )
            return Call(
                "at", (term_of(assignment.getMath()), self.condition.edata.t_start), (name,)
            )
        if compartment := model.getCompartment(name):
            return float(compartment.getSize()) if compartment.isSetSize() else 1.0
        if parameter := model.getParameter(name):
            return float(parameter.getValue())
        raise unknown_id("observable, state, parameter, rule or reaction", name, self.names)
