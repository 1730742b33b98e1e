"""A PEtab v2 problem, split into a model to compile and experiments that are only data.

AMICI's importer compiles every period of every experiment into the model. Here the model gets
only the forms of the first periods' formulas, such as `number * F`, whose numbers each experiment
fills in. The later periods become a `Schedule`, at whose times the solver is restarted. So the
build is the same for any number of subjects and doses, and for any amounts and times.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

import petab.v2
import sympy

from .initial_values import initial_value, keep_constant_states, make_state, new_parameter
from .periods import changes_by_condition, later_targets
from .sbml import quantity_ids
from .sbml_math import number_of
from .sbml_symbols import from_sbml, written_out
from .schedule import (
    ADDED,
    Period,
    PeriodChange,
    Schedule,
    ids_read_by,
    is_smooth,
    number_symbol,
    symbol,
)


class ExperimentInputs(NamedTuple):
    """All that sets one experiment apart on the compiled model."""

    start: float
    # For some of the model's parameters, a number or an id of the parameter table.
    values: dict[str, float | str]
    schedule: Schedule


class SplitProblem(NamedTuple):
    # It has the observables, and no measurements or conditions.
    core: petab.v2.Problem
    experiments: dict[str, ExperimentInputs]


def can_split(problem: petab.v2.Problem) -> bool:
    """Whether it has changes after a start, and restarting the solver gives them exactly."""
    return bool(later_targets(problem)) and not any(obstacles(problem))


def obstacles(problem: petab.v2.Problem) -> Iterator[str]:
    """The reasons why a problem's periods must be compiled in."""
    model = problem.model.sbml_model
    # A restart forgets which triggers were true.
    if model.getNumEvents():
        yield "the model has events"
    if any(rule.isAlgebraic() for rule in model.getListOfRules()):
        yield "the model has algebraic rules"
    if any(each.has_preequilibration for each in problem.experiments):
        yield "an experiment has a pre-equilibration"
    if any(each.model_id not in (None, each.petab_id) for each in problem.mappings):
        yield "the mapping table renames an id"
    for name in sorted(later_targets(problem)):
        if not (model.getSpecies(name) or model.getParameter(name)):
            yield f"a later period changes {name}, which is no species or parameter"
    lists = model.getListOfSpecies(), model.getListOfParameters(), model.getListOfCompartments()
    known = {*problem.x_ids, *(each.getId() for part in lists for each in part)}
    changes = (each for condition in problem.conditions for each in condition.changes)
    forms = {PeriodChange.of(each.target_id, each.target_value)[:2]: None for each in changes}
    for target, formula in forms:
        whole = written_out(model, formula)
        if not (is_smooth(whole) and known.issuperset(ids_read_by(whole))):
            yield f"a value of {target} is more than sums, products, powers, exp and log"


def split_problem(problem: petab.v2.Problem) -> SplitProblem:
    """For one that `can_split`. The result does not depend on the measurements."""
    splitter = _Splitter(problem)
    splitter.split_first_periods()
    splitter.split_later_periods()
    return SplitProblem(splitter.core(), splitter.experiments)


class _Splitter:
    def __init__(self, problem: petab.v2.Problem) -> None:
        self.problem, self.copied = problem, copy.deepcopy(problem.model)
        self.model = self.copied.sbml_model
        keep_constant_states(self.model)
        self.periods = _periods(problem)
        self.experiments = {
            name: ExperimentInputs(periods[0].time, {}, ())
            for name, periods in self.periods.items()
        }
        for name in sorted(later_targets(problem)):
            self._make_state(name)
        self.own_ids = self._add_shared_parameters()
        # For each experiment, the parameters of the model that stand for its own.
        self.stand_ins: dict[str, dict[sympy.Symbol, sympy.Symbol]] = defaultdict(dict)

    def _add_shared_parameters(self) -> set[str]:
        """Add what most experiments read from the parameter table. Returns what only some do."""
        readers = Counter(
            name
            for periods in self.periods.values()
            for name in set().union(
                *map(ids_read_by, {each.formula for p in periods for each in p.changes})
            )
        )
        new, of_outputs = readers.keys() - quantity_ids(self.model), self._output_parameters()
        shared = {n for n in new if 2 * readers[n] > len(self.periods) or n in of_outputs}
        for name in sorted(shared):
            new_parameter(self.model, name, 1.0)
        return new - shared

    def _output_parameters(self) -> set[str]:
        return set(self.problem.get_output_parameters())

    def split_first_periods(self) -> None:
        by_target: dict[str, dict[str, PeriodChange]] = defaultdict(dict)
        for name, (first, *_) in self.periods.items():
            for change in first.changes:
                by_target[change.target][name] = change
        for target in sorted(by_target):
            if not self._set_directly(target, by_target[target]):
                self._assign_initially(target, by_target[target])

    def _set_directly(self, target: str, changes: dict[str, PeriodChange]) -> bool:
        """A constant that takes only numbers and own parameters needs no formula."""
        parameter = self.model.getParameter(target)
        own = number_of(initial_value(self.model, target), self.model)
        values: dict[str, float | str] = {}
        for name, (_, formula, numbers) in changes.items():
            if formula.is_Symbol and (numbers or formula.name in self.own_ids):
                values[name] = numbers[0] if numbers else formula.name
        if not parameter or self.model.getRule(target) or own is None or len(values) < len(changes):
            return False
        self.model.removeInitialAssignment(target)
        parameter.setValue(own)
        for name, value in values.items():
            self.experiments[name].values[target] = value
        return True

    def _assign_initially(self, target: str, changes: dict[str, PeriodChange]) -> None:
        """With a switch for each form. Where none is on, the model's own value holds."""
        from sbmlmath import set_math  # slow to import, and seldom needed

        users: dict[sympy.Expr, list[str]] = defaultdict(list)
        for name, (_, formula, numbers) in changes.items():
            places = {number_symbol(k): f"{ADDED}{target}_{k}" for k in range(len(numbers))}
            self.experiments[name].values.update(zip(places.values(), numbers, strict=True))
            form = self._with_stand_ins(formula, name)
            users[form.xreplace({k: self._constant(v) for k, v in places.items()})].append(name)
        pieces = []
        for number, form in enumerate(sorted(users, key=str)):
            switch = self._constant(f"{ADDED}{target}_form_{number}", 0.0)
            pieces.append((form, switch > 0.5))
            for name in users[form]:
                self.experiments[name].values[switch.name] = 1.0
        own = from_sbml(initial_value(self.model, target), keeps_time=True)
        assignment = self.model.getInitialAssignment(target) or self.model.createInitialAssignment()
        assignment.setSymbol(target)
        set_math(assignment, sympy.Piecewise(*pieces, (own, True)))

    def split_later_periods(self) -> None:
        readable = cache(self._readable)
        for name, (_, *later) in self.periods.items():
            forms = dict.fromkeys(each.formula for period in later for each in period.changes)
            forms = {form: self._with_stand_ins(readable(form), name) for form in forms}
            schedule = tuple(
                Period(time, tuple(each._replace(formula=forms[each.formula]) for each in changes))
                for time, changes in later
                if changes
            )
            self.experiments[name] = self.experiments[name]._replace(schedule=schedule)

    def _readable(self, formula: sympy.Expr) -> sympy.Expr:
        """In terms of states, parameters and constants, whose derivatives AMICI reports."""
        formula = written_out(self.model, formula)
        for name in ids_read_by(formula):
            if self.model.getInitialAssignment(name):
                self._make_state(name)
            elif self.model.getCompartment(name) and not self.model.getRule(name):
                size = number_of(initial_value(self.model, name), self.model)
                formula = formula.xreplace({symbol(name): sympy.Float(size)})
        return formula

    def _make_state(self, name: str) -> None:
        if not (self.model.getSpecies(name) or self.model.getRule(name)):
            make_state(self.model, name)

    def _with_stand_ins(self, formula: sympy.Expr, experiment: str) -> sympy.Expr:
        stand_ins = self.stand_ins[experiment]
        for name in ids_read_by(formula):
            if name in self.own_ids and symbol(name) not in stand_ins:
                stand_in = stand_ins[symbol(name)] = self._constant(f"{ADDED}own_{len(stand_ins)}")
                self.experiments[experiment].values[stand_in.name] = name
        return formula.xreplace(stand_ins)

    def _constant(self, name: str, value: float = 1.0) -> sympy.Symbol:
        if not self.model.getParameter(name):
            new_parameter(self.model, name, value)
        return symbol(name)

    def core(self) -> petab.v2.Problem:
        """AMICI differentiates by those of the model's parameters that its table estimates."""
        estimated = set(self.problem.x_free_ids)
        known = {*quantity_ids(self.model), *self._output_parameters()}
        values = chain.from_iterable(each.values.items() for each in self.experiments.values())
        free = {name for name, value in values if value in estimated} | (estimated & known)
        names = sorted(free | known.intersection(self.problem.x_ids))
        parameters = [
            petab.v2.Parameter(id=name, lb=0, ub=2, nominal_value=1, estimate=name in free)
            for name in names
        ]
        only = petab.v2.Experiment(id="_petab_any", periods=[petab.v2.ExperimentPeriod(time=0)])
        return petab.v2.Problem(
            models=[self.copied],
            observable_tables=self.problem.observable_tables,
            parameter_tables=[petab.v2.ParameterTable(parameters)],
            experiment_tables=[petab.v2.ExperimentTable([only])],
        )


def _periods(problem: petab.v2.Problem) -> dict[str, list[Period]]:
    given = changes_by_condition(problem)
    later = cache(lambda name: [PeriodChange.of(c.target_id, c.target_value) for c in given[name]])
    found = {}
    for experiment in problem.experiments:
        first, *others = experiment.sorted_periods
        start = {symbol("time"): sympy.Float(first.time)}
        initial = tuple(
            PeriodChange.of(each.target_id, each.target_value.xreplace(start))
            for name in first.condition_ids
            for each in given[name]
        )
        found[experiment.id] = [
            Period(first.time, initial),
            *(Period(p.time, tuple(chain(*map(later, p.condition_ids)))) for p in others),
        ]
    return found
