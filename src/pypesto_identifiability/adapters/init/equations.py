"""The user's model, from SBML or Antimony, and what `init` asks of it or adds to it."""

import math
import re
from collections.abc import Collection
from pathlib import Path

import libsbml

from ...core.errors import InputError
from ...records.words import listed
from ..petab.files import read_text
from ..petab.findings import FaultError
from ..petab.initial_values import assign_initially, new_parameter
from ..petab.other_files import TABLE_SUFFIXES
from ..petab.sbml import MAX_BYTES, quantity_ids, read_sbml
from ..petab.sbml_math import (
    event_targets,
    names_in,
    names_in_model,
    number_of,
    rule_targets,
    valueless_ids,
)

MODEL_ID = "model"
# What a word processor makes of a minus and a prime.
_TYPESET = str.maketrans("−–’′\xa0", "--'' ")
# Antimony's comments, notes and quoted names.
_NO_CODE = re.compile(r'(?s:/\*.*?\*/|```.*?```)|".*?"|(?://|#).*')


def read_equations(path: Path, said: list[str]) -> "Equations":
    """`said` gets a sentence for each thing that is assumed."""
    try:
        if path.suffix.lower() in TABLE_SUFFIXES:
            raise FaultError("this is a table. The model comes first, and the data second.")
        text = read_text(path, MAX_BYTES)
        document = read_sbml(text if text.lstrip().startswith("<") else _translated(text, said))
        _complete(document, said)
    except FaultError as fault:
        raise InputError(f"The model {path} cannot be used: {fault}") from fault
    return Equations(document)


def _translated(text: str, said: list[str]) -> str:
    import antimony

    text = text.translate(_TYPESET)
    # Antimony skips some such characters, and would read kβ as k.
    code = _NO_CODE.sub(lambda found: "\n" * found[0].count("\n"), text)
    if strange := re.search(r"[^\x00-\x7f]", code):
        line = code.count("\n", 0, strange.start()) + 1
        raise FaultError(f"line {line} has {strange[0]!r}. Antimony takes only ASCII characters.")
    antimony.clearPreviousLoads()
    if antimony.loadAntimonyString(text + "\n") < 0:
        cause = " ".join(antimony.getLastError().removeprefix("Error in model string,").split())
        raise FaultError(
            f"it is neither SBML nor Antimony ({cause}). In Antimony, an equation is A' = -k * A, "
            "a reaction A -> B; k * A, and a value k = 0.5."
        )
    main = antimony.getMainModuleName()
    if len(set(antimony.getModuleNames()) - {"__main"}) > 1:
        said.append(f"Of the file's models, {main} is taken.")
    return str(antimony.getSBMLString(main))


def _complete(document: libsbml.SBMLDocument, said: list[str]) -> None:
    """Make every parameter global, and give a value to each state and compartment with none."""
    if document.getLevel() < 3 and not document.setLevelAndVersion(3, 2, False):
        raise FaultError("it cannot be converted to SBML level 3.")
    before = quantity_ids(document.getModel())
    promotion = libsbml.ConversionProperties()
    promotion.addOption("promoteLocalParameters", True)
    document.convert(promotion)
    model = document.getModel()
    model.setId(MODEL_ID)
    if promoted := sorted(quantity_ids(model) - before):
        said.append(f"The reactions' local parameters are called {listed(promoted)}.")
    for reaction in model.getListOfReactions():
        if not (reaction.isSetKineticLaw() and reaction.getKineticLaw().isSetMath()):
            raise FaultError(f"the reaction {reaction.getId()} has no rate.")
    if not (model.getNumReactions() or model.getNumRules()):
        raise FaultError("it has no reactions and no equations.")
    for name in valueless_ids(model) & {"t", "Time", "TIME"} - rule_targets(model):
        raise FaultError(f"{name} has no value. If it stands for the time, write time.")

    def is_open(name: str) -> bool:
        return not (model.getInitialAssignment(name) or model.getAssignmentRuleByVariable(name))

    empty = sorted(valueless_ids(model) & (rule_targets(model) | event_targets(model)))
    for name in empty:
        model.getParameter(name).setValue(0.0)
    for each in model.getListOfSpecies():
        has_value = each.isSetInitialAmount() or each.isSetInitialConcentration()
        if is_open(each.getId()) and not has_value:
            is_amount = each.getHasOnlySubstanceUnits()
            (each.setInitialAmount if is_amount else each.setInitialConcentration)(0.0)
            empty.append(each.getId())
    if empty:
        said.append(f"The model gives no initial value to {listed(empty)}, so that is 0.")
    for each in model.getListOfCompartments():
        if is_open(each.getId()) and not each.isSetSize():
            each.setSize(1.0)
            said.append(f"The model gives no size to the compartment {each.getId()}, so that is 1.")


class Equations:
    """An SBML model, with its quantities by their parts in an estimation."""

    def __init__(self, document: libsbml.SBMLDocument) -> None:
        self.document = document
        self.model = model = document.getModel()
        self.ids = quantity_ids(model)
        self._by_lower_case: dict[str, list[str]] = {}
        for name in self.ids:
            self._by_lower_case.setdefault(name.lower(), []).append(name)
        rules = list(model.getListOfRules())
        self.reactions = {reaction.getId() for reaction in model.getListOfReactions()}
        self.computed = {r.getVariable() for r in rules if r.isAssignment()} | self.reactions
        changing = {rule.getVariable() for rule in rules if rule.isRate()} | event_targets(model)
        changing |= {
            each.getId()
            for each in model.getListOfSpecies()
            if not (each.getConstant() or each.getBoundaryCondition())
        }
        in_algebra = set().union(*(names_in(r.getMath()) for r in rules if r.isAlgebraic()))
        variables = [*model.getListOfSpecies(), *model.getListOfParameters()]
        changing |= {each.getId() for each in variables if not each.getConstant()} & in_algebra
        self.states = [v.getId() for v in variables if v.getId() in changing - self.computed]
        # Those that hold a number, or are still to be given one.
        self.parameters = [
            name
            for each in model.getListOfParameters()
            if (name := each.getId()) not in changing | self.computed and not self.is_derived(name)
        ]
        self.used = names_in_model(model)
        # What a column sets or the user estimates, so that the model's own value may not hold.
        self.overridden: set[str] = set()

    def named(self, name: str) -> str | None:
        """The id that a name stands for. Its letter case may differ, if that leaves one id."""
        if name in self.ids:
            return name
        alike = self._by_lower_case.get(name.lower(), [])
        return alike[0] if len(alike) == 1 else None

    def is_derived(self, name: str) -> bool:
        """Whether its initial value is computed from other quantities."""
        assignment = self.model.getInitialAssignment(name)
        return bool(assignment and names_in(assignment.getMath()))

    def initial_value(self, name: str) -> float:
        """In the units in which formulas read it. NaN if it has none, or is derived."""
        model = self.model
        if assignment := model.getInitialAssignment(name):
            value = number_of(assignment.getMath(), model)
            return math.nan if value is None else value
        if compartment := model.getCompartment(name):
            return float(compartment.getSize())
        if not (species := model.getSpecies(name)):
            parameter = model.getParameter(name)
            return parameter.getValue() if parameter and parameter.isSetValue() else math.nan
        is_amount = species.isSetInitialAmount()
        value = species.getInitialAmount() if is_amount else species.getInitialConcentration()
        if value == 0 or is_amount == species.getHasOnlySubstanceUnits():
            return float(value)
        size = self.initial_value(species.getCompartment())
        return float(value / size if is_amount else value * size) if size else math.nan

    def volume_of(self, name: str) -> str | None:
        """The compartment of a species that is a concentration, unless its size is always 1."""
        species = self.model.getSpecies(name)
        if not species or species.getHasOnlySubstanceUnits():
            return None
        volume = str(species.getCompartment())
        is_constant = (
            volume not in rule_targets(self.model) | event_targets(self.model) | self.overridden
        )
        return None if is_constant and self.initial_value(volume) == 1 else volume

    def is_zero(self, formula: libsbml.ASTNode, filled: Collection[str]) -> bool:
        """Whether it is 0 at the start for any parameters. The states `filled` are not 0."""
        parts = [formula.getChild(i) for i in range(formula.getNumChildren())]
        name = formula.getName()
        match formula.getType():
            case libsbml.AST_NAME if name in self.computed:
                reaction = self.model.getReaction(name)
                source = reaction.getKineticLaw() if reaction else self.model.getRule(name)
                return self.is_zero(source.getMath(), filled)
            case libsbml.AST_NAME:
                return name in self.states and name not in filled and self.initial_value(name) == 0
            case libsbml.AST_PLUS | libsbml.AST_MINUS:
                return all(self.is_zero(part, filled) for part in parts)
            case libsbml.AST_TIMES:
                return any(self.is_zero(part, filled) for part in parts)
            case libsbml.AST_DIVIDE | libsbml.AST_POWER | libsbml.AST_FUNCTION_POWER:
                return self.is_zero(parts[0], filled)
        return bool(formula.isNumber() and formula.getValue() == 0)

    def is_at_rest(self, filled: Collection[str]) -> bool:
        """Whether nothing can change before a dose."""
        rates = [reaction.getKineticLaw() for reaction in self.model.getListOfReactions()]
        rates += [rule for rule in self.model.getListOfRules() if not rule.isAssignment()]
        is_still = all(self.is_zero(rate.getMath(), filled) for rate in rates)
        return is_still and not self.model.getNumEvents()

    def add_parameter(self, wanted: str, value: float) -> str:
        name = new_parameter(self.model, wanted, value)
        self.ids.add(name)
        return name

    def give_values(self) -> None:
        """Any number will do for a parameter that has none, once a table sets it."""
        for name in (name for name in self.parameters if math.isnan(self.initial_value(name))):
            self.model.getParameter(name).setValue(1.0)

    def add_initial_parameter(self, name: str, value: float) -> str:
        """A new parameter that gives a state its initial value, or a compartment its size."""
        role = "size" if self.model.getCompartment(name) else "0"
        parameter = self.add_parameter(f"{name}_{role}", value)
        assign_initially(self.model, name, libsbml.parseL3FormulaWithModel(parameter, self.model))
        return parameter

    def add_inflow(self, state: str) -> str:
        """A new parameter, of value 0: the amount that flows into a state in a unit of time."""
        model, rate = self.model, self.add_parameter(f"{state}_rate", 0.0)
        rule, volume = model.getRateRule(state), self.volume_of(state)
        if not rule and model.getSpecies(state):
            reaction = model.createReaction()
            reaction.setId(f"{rate}_inflow")
            reaction.setReversible(False)
            reaction.setFast(False)
            product = reaction.createProduct()
            product.setSpecies(state)
            product.setStoichiometry(1.0)
            product.setConstant(True)
            reaction.createKineticLaw().setMath(libsbml.parseL3FormulaWithModel(rate, model))
            return rate
        total = libsbml.parseL3FormulaWithModel(
            f"0 + {rate}" + f" / {volume}" * bool(volume), model
        )
        if rule:
            total.replaceChild(0, rule.getMath().deepCopy())
        else:
            rule = model.createRateRule()
            rule.setVariable(state)
        rule.setMath(total)
        return rate
