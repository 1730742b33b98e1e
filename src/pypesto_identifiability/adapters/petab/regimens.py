"""New doses as changes at given times, and the edits of a problem that some of them need.

A bolus is a change of a state. An infusion needs a model with an input to that state, whose rate
is then changed. A model with events cannot be restarted, so there the doses are compiled in.
"""

import copy
from collections import defaultdict
from collections.abc import Collection, Sequence
from math import inf
from typing import Any

import libsbml
import petab.v2
import sympy
from petab.v2.math import sympify_petab

from ...core.errors import InputError, quoted
from ..doses import Dose
from .findings import FaultError
from .formulas import check_formula
from .initial_values import initial_value, make_state, new_parameter
from .periods import changes_by_condition
from .sbml_symbols import from_sbml
from .schedule import TimedValues, is_smooth, symbol


def infusion_rate(state: str) -> str:
    """The id of the input that `add_infusion` gives to a state."""
    return f"_petab_infusion_{state}"


def amount_of(dose: Dose) -> sympy.Expr:
    if not isinstance(dose.amount, str):
        return sympy.Float(dose.amount)
    try:
        check_formula(dose.amount)
        amount = sympify_petab(dose.amount.replace("**", "^"))
    except (FaultError, ValueError) as error:
        raise InputError(f"The amount {quoted(dose.amount)} is no formula: {error}") from error
    if not is_smooth(amount) or amount.has(symbol("time")) or amount.is_negative:
        raise InputError(
            f"The amount {quoted(dose.amount)} must be 0 or more, and be made of numbers and "
            "parameters by sums, products, powers, exp and log."
        )
    return amount


def timed_values(doses: Sequence[Dose], amounts: Sequence[sympy.Expr]) -> TimedValues:
    values: dict[float, dict[str, sympy.Expr]] = defaultdict(dict)
    infusions: dict[str, list[tuple[float, float, sympy.Expr]]] = defaultdict(list)
    for dose, amount in zip(doses, amounts, strict=True):
        for time in dose.times:
            if (end := time + dose.duration) > time:
                infusions[infusion_rate(dose.state)].append((time, end, amount / (end - time)))
            else:
                values[time][dose.state] = values[time].get(dose.state, symbol(dose.state)) + amount
    for name, spans in infusions.items():
        # Each rate is a fresh sum, so that none is left over by rounding.
        waiting, running = sorted(spans, key=lambda span: -span[0]), list(spans[:0])
        for time in sorted({each for span in spans for each in span[:2]}):
            while waiting and waiting[-1][0] <= time:
                running.append(waiting.pop())
            running = [span for span in running if span[1] > time]
            values[time][name] = sympy.Add(*(rate for *_, rate in running))
    return dict(values)


def add_infusion(model: libsbml.Model, state: str) -> None:
    """The input adds to the state's rate of change, in the state's own units."""
    rate = new_parameter(model, infusion_rate(state), 0.0)
    make_state(model, rate)
    species = model.getSpecies(state)
    if species and not (
        model.getRule(state) or species.getBoundaryCondition() or species.getConstant()
    ):
        _add_inflow(model, species, rate)
        return
    if not model.getRule(state):
        model.getElementBySId(state).setConstant(False)
        rule = model.createRateRule()
        rule.setVariable(state)
        rule.setMath(libsbml.parseL3Formula("0"))
    total = libsbml.ASTNode(libsbml.AST_PLUS)
    total.addChild(model.getRule(state).getMath().deepCopy())
    total.addChild(libsbml.parseL3Formula(rate))
    model.getRule(state).setMath(total)


def _add_inflow(model: libsbml.Model, species: libsbml.Species, rate: str) -> None:
    """A reaction's rate is an amount per time, before any conversion factor."""
    law = rate if species.getHasOnlySubstanceUnits() else f"{rate} * {species.getCompartment()}"
    if factor := species.getConversionFactor() or model.getConversionFactor():
        law += f" / {factor}"
    reaction = model.createReaction()
    reaction.setId(f"{rate}_inflow")
    reaction.setReversible(False)
    reaction.setFast(False)
    product = reaction.createProduct()
    product.setSpecies(species.getId())
    product.setStoichiometry(1)
    product.setConstant(True)
    reaction.createKineticLaw().setMath(libsbml.parseL3FormulaWithModel(law, model))


def without_doses(problem: Any, experiment: str, targets: Collection[str]) -> petab.v2.Problem:
    """A v2 problem with one of its experiments, less the later changes of some targets."""
    (first, initial), *later = _periods(problem, experiment).items()
    values = {first: initial} | {
        time: {name: value for name, value in own.items() if name not in targets}
        for time, own in later
    }
    if first == -inf:
        # An infusion of the pre-equilibration ends with it.
        model, start = (
            problem.model.sbml_model,
            values.setdefault(later[0][0] if later else 0.0, {}),
        )
        rates = (name for name in initial if name in targets and model.getParameter(name))
        start |= {name: sympy.Float(0) for name in rates if not model.getRule(name)}
    return _with_periods(problem, experiment, values)


def with_doses(problem: Any, experiment: str, doses: TimedValues) -> petab.v2.Problem:
    """A dose at the start adds to the initial value."""
    values, model = _periods(problem, experiment), problem.model.sbml_model
    first = min(values)
    for time, added in doses.items():
        own = values.setdefault(time, {})
        for name, value in added.items():
            before = from_sbml(initial_value(model, name)) if time == first else symbol(name)
            own[name] = value.xreplace({symbol(name): own.get(name, before)})
    return _with_periods(problem, experiment, values)


def _periods(problem: petab.v2.Problem, experiment: str) -> dict[float, dict[str, sympy.Expr]]:
    changes = changes_by_condition(problem)
    periods = [p for e in problem.experiments if e.id == experiment for p in e.sorted_periods]
    return {
        period.time: {c.target_id: c.target_value for n in period.condition_ids for c in changes[n]}
        for period in periods or [petab.v2.ExperimentPeriod(time=0)]
    }


def _with_periods(problem: petab.v2.Problem, name: str, values: TimedValues) -> petab.v2.Problem:
    """With only that experiment. It shares the model with the given problem."""
    conditions, periods = [], []
    for number, time in enumerate(sorted(values)):
        changes = [petab.v2.Change(target_id=k, target_value=v) for k, v in values[time].items()]
        own = [petab.v2.Condition(id=f"{name}_period_{number}", changes=changes)] * bool(changes)
        periods.append(petab.v2.ExperimentPeriod(time=time, condition_ids=[c.id for c in own]))
        conditions += own
    # An experiment that the table does not have is that of the rows which name none.
    named = name if any(each.id == name for each in problem.experiments) else None
    rows = [each for each in problem.measurements if each.experiment_id == named]
    other = copy.copy(problem)
    other.condition_tables = [petab.v2.ConditionTable(conditions)]
    other.experiment_tables = [
        petab.v2.ExperimentTable([petab.v2.Experiment(id=name, periods=periods)])
    ]
    other.measurement_tables = [
        petab.v2.MeasurementTable([row.model_copy(update={"experiment_id": name}) for row in rows])
    ]
    return other
