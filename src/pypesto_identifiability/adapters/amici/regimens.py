"""A new regimen in one experiment of an AMICI model."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import libsbml
import sympy

from ...core.errors import InputError, unknown_id
from ..doses import Dose
from ..petab.initial_values import keep_constant_states
from ..petab.many_periods import MAX_COMPILED_PERIODS
from ..petab.own_doses import ExperimentChanges, OwnDoses, own_doses
from ..petab.readers import reader_of
from ..petab.regimens import (
    add_infusion,
    amount_of,
    infusion_rate,
    timed_values,
    with_doses,
    without_doses,
)
from ..petab.sbml_math import event_targets
from ..petab.sbml_terms import flat_document
from ..petab.schedule import Schedule, TimedValues, ids_read_by, symbol, with_values
from ..petab.settable import with_settable
from ..pypesto.problem import EstimationProblem
from .runner import AmiciRunner, Experiment


@dataclass(frozen=True)
class Regimen:
    experiment: str
    start: float
    values: TimedValues
    # The experiment's own, which it replaces.
    own: OwnDoses
    # The states that need an input.
    infused: tuple[str, ...]
    # Whether the solver cannot be restarted on this model, so that each dose must be an event.
    is_compiled: bool
    # Whether the problem's own build has replaced some states by conservation laws.
    lacks_states: bool

    @classmethod
    def of(
        cls,
        doses: Sequence[Dose],
        estimation: EstimationProblem,
        experiment: Experiment,
        is_set: Collection[str],
    ) -> Self:
        assert estimation.amici is not None
        assert estimation.tables is not None
        runner, tables, name = estimation.amici.runner, estimation.tables, experiment.name
        edata = runner.amici.edatas[experiment.position]
        for dose in doses:
            if dose.state not in runner.state_ids:
                raise unknown_id("state", dose.state, runner.state_ids)
            if dose.start < edata.t_start:
                raise InputError(
                    f"A dose at {dose.start:g} comes before {name!r} starts, at {edata.t_start:g}."
                )
        values = timed_values(doses, [amount_of(dose) for dose in doses])
        states, targets = {d.state for d in doses}, {t for each in values.values() for t in each}
        document = getattr(getattr(tables.given, "model", None), "sbml_document", None)
        model = flat_document(libsbml.writeSBMLToString(document) if document else "").getModel()
        is_late = bool(edata.fixed_parameters_pre_equilibration)
        changes = ExperimentChanges(name, tables.start_values(name), tables.later_forms, is_late)
        regimen = cls(
            name,
            edata.t_start,
            values,
            own_doses(model, changes, states, estimation.ids, is_set),
            tuple(sorted(state for state in states if infusion_rate(state) in targets)),
            not _can_restart(runner),
            runner.amici.model.nx_solver < len(runner.state_ids),
        )
        if regimen.needs_build and not document:
            raise InputError("These doses need a new build, and so a problem with an SBML model.")
        if regimen.is_compiled:
            known = {*estimation.ids, *estimation.fixed}
            regimen._check_compiled(tables.given, known | {p.id for p in model.parameters})
        return regimen

    def _check_compiled(self, problem: Any, known: set[str]) -> None:
        cause = "This model has events, so new doses are compiled into it"
        if reader_of(problem).version == 1:
            raise InputError(f"{cause} as periods. Those need a problem in PEtab v2.")
        if len(self.values) > MAX_COMPILED_PERIODS:
            raise InputError(f"{cause}, and the limit is {MAX_COMPILED_PERIODS} starts and ends.")
        for name in sorted(self._read - known):
            raise unknown_id("parameter", name, sorted(known))

    @property
    def _read(self) -> set[str]:
        """The ids in the amounts."""
        pairs = (pair for each in self.values.values() for pair in each.items())
        return {name for target, value in pairs for name in ids_read_by(value) if name != target}

    @property
    def needs_build(self) -> bool:
        return self.is_compiled or self.lacks_states or bool(self.infused)

    @property
    def build_key(self) -> str:
        """Equal for regimens that share a build."""
        return repr(self) if self.is_compiled else repr(self.infused)

    def rewritten(
        self, problem: Any, names: Sequence[str], by_period: bool
    ) -> tuple[Any, dict[str, str]]:
        """As `with_settable`, and with all that these doses need compiled in."""
        if self.is_compiled:
            problem = without_doses(problem, self.experiment, self.own.targets)
        problem, constants = with_settable(problem, names, by_period)
        keep_constant_states(problem.model.sbml_model)
        for state in self.infused:
            add_infusion(problem.model.sbml_model, state)
        if self.is_compiled:
            problem = with_doses(problem, self.experiment, self.values)
            for misreading in reader_of(problem).misreadings(problem):
                misreading.mend()
        return problem, constants

    def schedule(
        self,
        runner: AmiciRunner,
        experiment: Experiment,
        estimation: EstimationProblem,
        emptied: Collection[str],
    ) -> Schedule:
        """In place of the experiment's own. The `emptied` states are 0 before any dose."""
        if self.is_compiled:
            return experiment.schedule
        meanings = {symbol(n): _parameter(n, runner, experiment, estimation) for n in self._read}
        values = {
            time: {name: value.xreplace(meanings) for name, value in each.items()}
            for time, each in self.values.items()
        }
        for name in emptied:
            first = values.setdefault(self.start, {})
            first[name] = first.get(name, symbol(name)).xreplace({symbol(name): sympy.Float(0)})
        return with_values(experiment.schedule, self.own.targets, values)


def _can_restart(runner: AmiciRunner) -> bool:
    """A restart forgets which triggers were true, and would not solve for algebraic variables."""
    if not runner.switches.sbml:
        return not runner.amici.model.ne
    model = flat_document(runner.switches.sbml).getModel()
    return not (event_targets(model) or any(r.isAlgebraic() for r in model.getListOfRules()))


def _parameter(
    name: str, runner: AmiciRunner, experiment: Experiment, estimation: EstimationProblem
) -> sympy.Expr:
    """What a name in an amount stands for. An estimated one must be among the model's."""
    known = {n: symbol(n) for n, (kind, _) in runner.symbols.items() if kind in "xpk"}
    if name in known and runner.symbols[name] not in {("p", s) for s in runner.output_slots}:
        return known[name]
    if name in estimation.fixed and name not in runner.symbols:
        return sympy.Float(estimation.fixed[name])
    for slot, source in zip(experiment.slots, experiment.sources, strict=True):
        if estimation.ids[source] == name and slot not in runner.output_slots:
            return symbol(runner.parameter_ids[slot])
    if name in runner.symbols or name in estimation.ids:
        raise InputError(
            f"The amount of a dose in {experiment.name!r} cannot read {name}, which is no plain "
            "parameter of the model there. Write its number, or the parameters that it is made of."
        )
    raise unknown_id("parameter", name, [*estimation.ids, *estimation.fixed])
