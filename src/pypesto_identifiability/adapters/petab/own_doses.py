"""Which changes of an experiment are its doses, and so give way to a new regimen.

PEtab has no word for a dose, so it is known by its form. Where that leaves a doubt, the user is
asked to decide with `set`.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import libsbml
import sympy

from ...core.errors import InputError
from .initial_values import initial_value
from .sbml_math import names_behind
from .sbml_symbols import from_sbml, written_out
from .schedule import ids_read_by, symbol


class ExperimentChanges(NamedTuple):
    name: str
    # The values that its condition gives at its start.
    start: Mapping[str, sympy.Expr]
    # The targets and the forms of the later changes, in all experiments of the problem.
    later: Collection[tuple[str, sympy.Expr]]
    is_pre_equilibrated: bool


class OwnDoses(NamedTuple):
    # The states and the rates of infusion whose later changes are doses.
    targets: frozenset[str]
    # Those of them to which the experiment gives a dose at its start, and that are else 0.
    at_start: tuple[str, ...]


def own_doses(
    model: libsbml.Model,
    changes: ExperimentChanges,
    dosed: Collection[str],
    estimated: Collection[str],
    is_set: Collection[str],
) -> OwnDoses:
    """`dosed` are the states that the new regimen goes into."""
    targets = {*dosed, *(name for name, form in changes.later if _is_dose(model, name, form))}
    # A state that starts at an estimated parameter, which no later dose reads, has a baseline.
    baselines = set(estimated).difference(*(ids_read_by(form) for _, form in changes.later))
    start = {
        name: value
        for name, value in changes.start.items()
        if not (value.is_zero or name in is_set or str(value) in baselines)
    }
    # A state may also get its initial value through a parameter, such as `dose`.
    sources = {
        name: {name} if name in changes.start else names_behind(model, [name], at_start=True)
        for name in _states(model) | targets
    }
    given = {name for name in sources if name not in is_set and not sources[name].isdisjoint(start)}
    changed = {*changes.start, *dict(changes.later)}
    if all(sources[name].isdisjoint(changed) for name in targets):
        # A single dose into another state than the new regimen's looks like any initial value.
        for name in sorted(given):
            if _is_depot(model, name):
                targets.add(name)
            elif _starts_empty(model, name):
                raise _unclear(changes, name)
    for name in sorted(targets & given):
        terms = sympy.Add.make_args(start.get(name, sympy.S.Zero))
        has_baseline = not baselines.isdisjoint(map(str, terms))
        if changes.is_pre_equilibrated or has_baseline or not _starts_empty(model, name):
            raise _unclear(changes, name)
    return OwnDoses(frozenset(targets), tuple(sorted(targets & given)))


def _unclear(changes: ExperimentChanges, name: str) -> InputError:
    return InputError(
        f"The new doses replace those of {changes.name!r}, which gives {name} an initial value "
        f"that may or may not be a dose. Say with set what {name} starts at, such as {name}=0."
    )


def _is_dose(model: libsbml.Model, target: str, form: sympy.Expr) -> bool:
    if target not in _states(model):
        return _is_infusion_rate(model, target)
    return bool(form.diff(symbol(target)) == 1) or _is_depot(model, target)


def _states(model: libsbml.Model) -> set[str]:
    rated = {rule.getVariable() for rule in model.getListOfRules() if rule.isRate()}
    return rated | {each.getId() for each in model.getListOfSpecies()}


def _starts_empty(model: libsbml.Model, name: str) -> bool:
    is_known = model.getSpecies(name) or model.getParameter(name)
    return bool(is_known and from_sbml(initial_value(model, name)).is_zero)


def _is_depot(model: libsbml.Model, name: str) -> bool:
    """A species that nothing makes, and that holds nothing unless an experiment says so."""
    is_made = any(reaction.getProduct(name) for reaction in model.getListOfReactions())
    may_be_empty = _starts_empty(model, name) or model.getInitialAssignment(name)
    return bool(model.getSpecies(name) and may_be_empty and not (is_made or model.getRule(name)))


def _is_infusion_rate(model: libsbml.Model, name: str) -> bool:
    """A parameter of value 0 that enters only as an input, which does not depend on any state."""
    laws = filter(None, (each.getKineticLaw() for each in model.getListOfReactions()))
    rates = [*laws, *(rule for rule in model.getListOfRules() if rule.isRate())]
    terms = [
        term
        for rate in rates
        for term in sympy.Add.make_args(written_out(model, from_sbml(rate.getMath())))
        if term.has(symbol(name))
    ]
    states = _states(model)
    return bool(terms and _starts_empty(model, name)) and all(
        term.subs(symbol(name), 0) == 0 and states.isdisjoint(ids_read_by(term)) for term in terms
    )
