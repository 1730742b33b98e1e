"""The periods of v2 experiments.

At the start of a period its changes come first, and the model's events after them. Periods
become events too, and those of one time run in the order of their priorities, each with
the values from before them all unless it says otherwise.
"""

from collections.abc import Iterator
from functools import partial

import libsbml
import petab.v2

from .findings import FaultError, Misreading
from .sbml_math import TIME, changed_by, names_behind, names_in, number_of


def first_period(experiment: petab.v2.Experiment) -> petab.v2.ExperimentPeriod | None:
    """The one at which the measured time starts."""
    return next((p for p in experiment.sorted_periods if not p.is_preequilibration), None)


def changes_by_condition(problem: petab.v2.Problem) -> dict[str, list[petab.v2.Change]]:
    """petab's own look-up searches the whole table each time."""
    return {each.id: each.changes for each in problem.conditions}


def later_changes(problem: petab.v2.Problem) -> list[petab.v2.Change]:
    """Those of any period but an experiment's first."""
    later = (period for each in problem.experiments for period in each.sorted_periods[1:])
    names = {name for period in later for name in period.condition_ids}
    return [change for each in problem.conditions if each.id in names for change in each.changes]


def later_targets(problem: petab.v2.Problem) -> set[str]:
    return {change.target_id for change in later_changes(problem)}


def lone_preequilibrations(problem: petab.v2.Problem) -> Iterator[Misreading]:
    """With no period after it, AMICI would undo a preequilibration's changes at time 0."""
    for experiment in problem.experiments:
        periods = experiment.periods
        if len(periods) == 1 and periods[0].is_preequilibration and periods[0].condition_ids:
            yield Misreading(
                f"the preequilibration of {experiment.id} holds on after time 0",
                partial(periods.append, petab.v2.ExperimentPeriod(time=0)),
            )


def events_at_period_starts(problem: petab.v2.Problem) -> Iterator[Misreading]:
    model, by_condition = problem.model.sbml_model, changes_by_condition(problem)
    for position in range(model.getNumEvents()):
        event = model.getEvent(position)
        changes = [
            change
            for experiment in problem.experiments
            # The first period sets initial values.
            for period in experiment.sorted_periods[1:]
            if _may_fire_at(model, event, period.time)
            for name in period.condition_ids
            for change in by_condition[name]
        ]
        targets = {change.target_id for change in changes}
        used = names_behind(model, (s.name for c in changes for s in c.target_value.free_symbols))
        resized = any(map(model.getCompartment, targets | changed_by(event))) and bool(changes)
        reads = resized or bool(targets & _read_by(model, event))
        stale = reads and event.getUseValuesFromTriggerTime()
        unordered = not _has_priority(event) and (reads or changed_by(event) & (targets | used))
        if stale or unordered:
            yield Misreading(
                f"the event {event.getId() or position + 1} comes after a period that starts at "
                "the same time",
                partial(_put_after_periods, model, position, stale),
            )


def _put_after_periods(model: libsbml.Model, position: int, stale: bool) -> None:
    if model.getLevel() < 3 and not model.getSBMLDocument().setLevelAndVersion(3, 2):
        raise FaultError("its events need priorities. Convert it to SBML level 3.")
    events = list(model.getListOfEvents())
    for each in events:
        if not _has_priority(each):
            each.createPriority().setMath(libsbml.parseL3Formula("0"))
    event = events.pop(position)
    if not stale:
        return
    for other in events:
        together = _may_fire_at(model, other, _fixed_time(model, event))
        if together and (both := changed_by(other) & _read_by(model, event)):
            raise FaultError(
                f"the event {event.getId()} may fire with a period's start and with the event "
                f"{other.getId()}, which changes {', '.join(sorted(both))}. Give both a priority "
                'and useValuesFromTriggerTime="false".'
            )
    event.setUseValuesFromTriggerTime(False)


def _has_priority(event: libsbml.Event) -> bool:
    return event.isSetPriority() and event.getPriority().isSetMath()


def _read_by(model: libsbml.Model, event: libsbml.Event) -> set[str]:
    formulas = [change.getMath() for change in event.getListOfEventAssignments()]
    return names_behind(model, set().union(*map(names_in, formulas)))


def _may_fire_at(model: libsbml.Model, event: libsbml.Event, time: float | None) -> bool:
    """By the clock. An event that a period's change sets off comes after it in any case."""
    trigger = event.getTrigger()
    if trigger is None or TIME not in names_behind(model, names_in(trigger.getMath())):
        return False
    return time is None or _fixed_time(model, event) in (None, time)


def _fixed_time(model: libsbml.Model, event: libsbml.Event) -> float | None:
    """The number that the trigger compares the time with, if that is all it does."""
    math = event.getTrigger().getMath()
    sides = [math.getChild(i) for i in range(math.getNumChildren())]
    others = [side for side in sides if side.getType() != libsbml.AST_NAME_TIME]
    if math.isRelational() and (len(sides), len(others)) == (2, 1):
        return number_of(others[0], model)
    return None
