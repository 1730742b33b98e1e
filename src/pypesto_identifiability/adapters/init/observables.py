"""What the table's values measure in the model, and their noise."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import libsbml

from ...core.errors import InputError, quoted, suggestion, unknown_id
from ...records.words import listed
from ..formulas.syntax import FUNCTIONALS, parse_formula
from ..petab.findings import FaultError, Findings
from ..petab.formulas import check_formula, ids_in
from ..petab.sbml_math import names_behind
from .equations import Equations
from .events import Events, Sample, listed_order
from .ids import NewIds
from .parameters import TabledParameter
from .roles import Heading, Role, find_heading
from .study import Study
from .subjects import Subject

NoiseModel: TypeAlias = Literal["additive", "proportional", "combined", "log"]

# The guess and the bounds of a standard deviation that is relative to the value.
_RELATIVE = (0.2, 1e-4, 10.0)


class Measured(NamedTuple):
    """An observable."""

    id: str
    formula: str
    noise_formula: str
    noise_parameters: list[TabledParameter]


def checked_formula(name: str, given: object) -> str:
    """In PEtab's spelling."""
    formula = " ".join(str(given).replace("**", "^").replace("−", "-").split())
    try:
        parse_formula(formula)
        check_formula(formula)
        for function in FUNCTIONALS.keys() & re.findall(r"(\w+) ?\(", formula):
            raise InputError(f"{function} is for predictions. PEtab has no such function.")
    except InputError as error:
        raise InputError(f"The observable {name}: {error}") from error
    except FaultError as fault:
        raise InputError(f"The formula of the observable {name} {fault}") from fault
    return formula


def output_formulas(
    study: Study, given: Mapping[str, str], equations: Equations
) -> dict[str, tuple[str, str]]:
    """For each output of the samples, a name for its observable and its formula."""
    outputs = list(dict.fromkeys(s.output for _, own in study.subjects for s in own.samples))
    value = study.roles.special.get(Role.VALUE)
    columns = [*study.roles.measured, *filter(None, [value])]
    of_value = [each for each in outputs if each not in [c.name for c in study.roles.measured]]
    names = {each: Heading.of(each).name for each in outputs}
    for each in of_value:
        if value and each.isdigit():
            names[each] = value.name if len(of_value) == 1 else f"{value.name}_{each}"

    formulas = {}
    for key, formula in given.items():
        column = find_heading(key, columns)
        found = [each for each in outputs if key in (each, names[each])]
        found = found or [each for each in outputs if each == equations.named(key)]
        if column and not found:
            found = of_value if column == value else [e for e in outputs if e == column.name]
        if len(found) > 1:
            flags = " ".join(f"--observable {quoted(f'{names[e]}=FORMULA')}" for e in found)
            raise InputError(f"{key} holds several observables. Give each its formula: {flags}.")
        if not found:
            raise unknown_id("measured column or observable", key, names.values())
        formulas[found[0]], names[found[0]] = formula, Heading.of(key).name
        if key.isdigit() and value:
            names[found[0]] = f"{value.name}_{key}"

    # NONMEM's DV is a compartment's amount over a scale that the table does not give.
    by_compartment = (
        Role.COMPARTMENT in study.roles.special and Role.NAME not in study.roles.special
    )
    for each in (each for each in outputs if each not in formulas):
        name = equations.named(names[each])
        is_amount = name in equations.states and not equations.volume_of(str(name))
        if not name or (by_compartment and each in of_value and is_amount):
            computed = sorted(equations.computed - equations.reactions)
            example = computed[0] if computed else f"{name or [*equations.states, 'A'][0]} / V"
            is_generic = value is not None and names[each].startswith(value.name)
            hint = "" if name or is_generic else suggestion(names[each], equations.ids)
            raise InputError(
                f"It is not clear what {quoted(names[each])} measures in the model.{hint} Say it "
                f"with --observable, as in --observable {quoted(f'{names[each]}={example}')}."
            )
        formulas[each] = name
    return {each: (names[each], formulas[each]) for each in outputs}


def check_meaning(name: str, formula: str, equations: Equations, said: list[str]) -> None:
    read = [each for each in ids_in(formula) if each not in ("time", "pi")]
    for each in (each for each in read if each not in equations.ids):
        raise InputError(
            f"The formula of {name} has {quoted(each)}, which is neither in the model nor a "
            f"column.{suggestion(each, equations.ids)} A new parameter belongs in the model, or in "
            "--estimate."
        )
    states, model = set(equations.states), equations.model
    if not names_behind(model, read) & states and names_behind(model, read, True) & states:
        raise InputError(
            f"{name} measures {formula}, which the model computes from its states only at the "
            "start. In Antimony, write := for what holds at all times, as in C := A / V."
        )
    for each in read:
        if volume := equations.volume_of(each):
            said.append(f"In the formula of {name}, {each} is a concentration in {volume}.")


def observable(
    name: str,
    formula: str,
    values: Sequence[float],
    noise: NoiseModel,
    is_alone: bool,
    ids: NewIds,
    equations: Equations,
) -> Measured:
    """With the parameters of its noise. PEtab lets no observable have an id of the model."""
    own = ids.new(f"obs_{name}" if name in equations.ids else name)
    sizes = [abs(value) for value in values if value] or [1.0]
    guess, lower, upper = (
        float(f"{x:.1g}") for x in (max(sizes) / 10, min(sizes) / 1e3, max(sizes) * 10)
    )

    def sigma(stem: str, numbers: tuple[float, float, float]) -> TabledParameter:
        return TabledParameter(ids.new(stem if is_alone else f"{stem}_{name}"), *numbers)

    if noise in ("additive", "log"):
        only = sigma("sigma", _RELATIVE if noise == "log" else (guess, lower, upper))
        return Measured(own, formula, only.id, [only])
    share = sigma("sigma_prop", _RELATIVE)
    if noise == "proportional":
        size = own if min(values) >= 0 else f"abs({own})"
        return Measured(own, formula, f"{share.id} * {size}", [share])
    floor = sigma("sigma_add", (guess, lower, upper))
    return Measured(own, formula, f"sqrt({floor.id}^2 + ({share.id} * {own})^2)", [floor, share])


def check_noise(
    study: Study,
    formulas: Mapping[str, str],
    dosed: Mapping[str, str],
    estimated: Sequence[str],
    noise: NoiseModel,
    equations: Equations,
) -> None:
    """Refuse what no parameters could fit. `dosed` is the state of each compartment."""
    parsed = {
        key: libsbml.parseL3FormulaWithModel(f, equations.model) for key, f in formulas.items()
    }
    samples = [sample for _, events in study.subjects for sample in events.samples]
    at_zero = [
        sample
        for subject, events in study.subjects
        for sample in _at_zero(subject, events, parsed, dosed, estimated, equations)
    ]
    if len(at_zero) == len(samples):
        raise InputError(
            "The model is 0 at every measurement, whatever its parameters. Give a state an initial "
            "value, in the model or in a column with its name, or list doses in a column AMT."
        )
    findings = Findings(f"with --noise {noise}", kind="table")

    def refuse(faulty: list[Sample], cause: str) -> None:
        if rows := sorted({sample.row for sample in faulty}):
            findings.fault(f"row{'s' * (len(rows) > 1)} {listed(list(map(str, rows)))}", cause)

    remedy = "Use --noise combined, write a value below a limit as in <0.1, or leave these out."
    if noise == "log":
        refuse([s for s in samples if s.value <= 0], f"the value has no logarithm. {remedy}")
    if noise in ("log", "proportional"):
        cause = f"the model is still 0, so this noise allows no other value. {remedy}"
        refuse([sample for sample in at_zero if sample.side != "left"], cause)
    findings.stop_at_faults()


def _at_zero(
    subject: Subject,
    events: Events,
    formulas: Mapping[str, libsbml.ASTNode],
    dosed: Mapping[str, str],
    estimated: Sequence[str],
    equations: Equations,
) -> Iterator[Sample]:
    """The samples at which the model is 0, since nothing has reached their observable yet."""
    filled = {*estimated, *(name for name, value in subject.settings.items() if value)}
    first = min((dose.time for dose in events.doses), default=float("inf"))
    until = first if equations.is_at_rest(filled) else events.start
    for sample in (each for each in events.samples if each.time <= until):
        before = (dose for dose in events.doses if listed_order(dose) < listed_order(sample))
        given = {dosed[dose.compartment] for dose in before if not dose.rate}
        if equations.is_zero(formulas[sample.output], filled | given):
            yield sample
