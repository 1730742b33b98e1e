"""PEtab problems that a test writes down: an SBML model from formulas, and tables from rows."""

import libsbml
import yaml


def sbml(
    *, compartments, species, parameters, initial, rules=None, rates=None, reactions=(), events=()
):
    """`species` maps an id to its compartment, "amount" or "concentration" with the initial value
    as that, and whether its symbol means an amount. An event is a trigger and its assignments."""
    rules, rates = rules or {}, rates or {}
    document = libsbml.SBMLDocument(3, 2)
    model = document.createModel()
    model.setId("generated")
    changing = {*rules, *rates, *(name for _, changes in events for name in changes)}

    def made(element, name, constant):
        element.setId(name)
        element.setConstant(constant)
        return element

    def with_math(element, formula):
        element.setMath(libsbml.parseL3Formula(formula))
        return element

    for name, size in compartments.items():
        made(model.createCompartment(), name, True).setSize(size)
    for name, (compartment, given, value, is_amount) in species.items():
        each = made(model.createSpecies(), name, False)
        each.setCompartment(compartment)
        each.setHasOnlySubstanceUnits(is_amount)
        each.setBoundaryCondition(False)
        (each.setInitialAmount if given == "amount" else each.setInitialConcentration)(value)
    for name, value in parameters.items():
        made(model.createParameter(), name, name not in changing).setValue(value)
    for name, formula in initial.items():
        with_math(model.createInitialAssignment(), formula).setSymbol(name)
    for name, formula in rules.items():
        with_math(model.createAssignmentRule(), formula).setVariable(name)
    for name, formula in rates.items():
        with_math(model.createRateRule(), formula).setVariable(name)
    for number, (source, target, law) in enumerate(reactions):
        reaction = model.createReaction()
        reaction.setId(f"reaction{number}")
        reaction.setReversible(False)
        for name, create in ((source, reaction.createReactant), (target, reaction.createProduct)):
            if name:
                part = create()
                part.setSpecies(name)
                part.setStoichiometry(1)
                part.setConstant(True)
        with_math(reaction.createKineticLaw(), law)
    for number, (trigger, changes) in enumerate(events):
        event = model.createEvent()
        event.setId(f"event{number}")
        event.setUseValuesFromTriggerTime(True)
        condition = with_math(event.createTrigger(), trigger)
        condition.setInitialValue(True)
        condition.setPersistent(True)
        for name, formula in changes.items():
            with_math(event.createEventAssignment(), formula).setVariable(name)
    return libsbml.writeSBMLToString(document)


def write_problem(folder, model, **tables):
    """Each table is a list of rows with | between the cells. With experiments, it is in v2."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.xml").write_text(model)
    for kind, rows in tables.items():
        (folder / f"{kind}.tsv").write_text("\n".join(rows).replace("|", "\t") + "\n")
    files = {f"{kind}_files": [f"{kind}.tsv"] for kind in tables}
    if "experiment" in tables:
        models = {"generated": {"location": "model.xml", "language": "sbml"}}
        config = {"format_version": "2.0.0", "model_files": models, **files}
    else:
        config = {"format_version": 1, "parameter_file": files.pop("parameter_files")[0]}
        config["problems"] = [{"sbml_files": ["model.xml"], **files}]
    (folder / "problem.yaml").write_text(yaml.safe_dump(config))
    return folder / "problem.yaml"
