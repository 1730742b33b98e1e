"""The files of the PEtab v2 problem, and the sentences that say what was assumed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import libsbml
import pandas as pd
import yaml

from ...core.errors import InputError, unknown_id
from ...records.words import counted, listed, number, one_line
from ..petab.formulas import ids_in
from ..petab.reader import ListedFiles
from ..petab.readers import READERS
from .dosing import Changes, Dosing, dosed_states
from .equations import MODEL_ID, Equations
from .events import Sample
from .ids import NewIds, cell, id_part
from .observables import (
    Measured,
    NoiseModel,
    check_meaning,
    check_noise,
    observable,
    output_formulas,
)
from .parameters import Bounds, TabledParameter, chosen_parameters
from .study import Study

YAML, MODEL = "problem.yaml", "model.xml"

_Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Choices:
    """What the user has said of the problem, as `init_petab` takes it."""

    observables: Mapping[str, str]
    estimate: Sequence[str] | None
    noise: NoiseModel
    per_subject: Sequence[str]
    dose_into: str | Mapping[str, str] | None
    bounds: Bounds


def problem_files(
    equations: Equations, study: Study, choices: Choices, said: list[str]
) -> dict[str, str]:
    """By their names. The model gets what the tables need, and `said` what is assumed."""
    if choices.per_subject and len(study.subjects) == 1:
        raise InputError("--per-subject needs a table with several subjects, in a column ID.")
    named = [*(choices.estimate or ()), *choices.per_subject]
    equations.overridden = {*study.roles.settings, *named}
    outputs = output_formulas(study, choices.observables, equations)
    in_formulas = {name for _, formula in outputs.values() for name in ids_in(formula)}
    for name in sorted(in_formulas & equations.overridden - equations.ids):
        equations.parameters.append(equations.add_parameter(name, math.nan))
    for name, formula in outputs.values():
        check_meaning(name, formula, equations, said)
    parameters = chosen_parameters(
        equations, choices.estimate, choices.per_subject, study.roles.settings, in_formulas, said
    )
    parameters = [each.within(choices.bounds) for each in parameters]
    doses = [dose for _, events in study.subjects for dose in events.doses]
    states = dosed_states(doses, choices.dose_into, equations)
    formulas = {output: formula for output, (_, formula) in outputs.items()}
    check_noise(study, formulas, states, named, choices.noise, equations)

    equations.give_values()
    individual = [each for each in parameters if each.id in choices.per_subject]
    shared = [_in_model(each, equations, said) for each in parameters if each not in individual]
    dosing = Dosing(doses, states, equations)
    tables = _Tables(NewIds(equations.ids), shared)
    samples = [sample for _, events in study.subjects for sample in events.samples]
    for output, (name, formula) in outputs.items():
        values = [sample.value for sample in samples if sample.output == output]
        tables.observables[output] = observable(
            name, formula, values, choices.noise, len(outputs) == 1, tables.ids, equations
        )
    for subject, events in study.subjects:
        settings = {name: cell(value) for name, value in subject.settings.items()}
        settings |= {each.id: tables.own_parameter(each, subject.label) for each in individual}
        name = tables.add_experiment(subject.name, *dosing.schedule(events, settings))
        if name != subject.name:
            said.append(f"The experiment of {subject.label!r} is {name}, since its id was taken.")
    tables.set_bounds(choices.bounds, [each.id for each in parameters])

    said += dosing.described()
    said += tables.described(samples, choices.noise)
    rows = tables.rows(choices.noise)
    names = {kind: f"{kind}s.tsv" for kind in rows if rows[kind]}
    files = {
        name: pd.DataFrame(rows[kind]).to_csv(sep="\t", index=False, lineterminator="\n")
        for kind, name in names.items()
    }
    listing = ListedFiles([MODEL], MODEL_ID, {kind: [name] for kind, name in names.items()})
    comments = ["What pypesto-ident init assumed. The files are yours to edit.", *said]
    head = "".join(f"# {one_line(comment)}\n" for comment in comments)
    manifest = head + yaml.safe_dump(READERS[2].yaml_content(listing), sort_keys=False)
    return files | {MODEL: libsbml.writeSBMLToString(equations.document), YAML: manifest}


def _in_model(parameter: TabledParameter, equations: Equations, said: list[str]) -> TabledParameter:
    """PEtab estimates only parameters, so a state or a compartment gets one."""
    if parameter.id in equations.parameters:
        return parameter
    name = equations.add_initial_parameter(parameter.id, parameter.nominal)
    said.append(f"The new parameter {name} gives {parameter.id} its value at the start.")
    return parameter._replace(id=name)


class _Tables:
    """The tables while they are filled."""

    def __init__(self, ids: NewIds, shared: list[TabledParameter]) -> None:
        self.ids, self.shared = ids, shared
        # By the model's parameter, those of the subjects.
        self.individual: dict[TabledParameter, list[TabledParameter]] = {}
        self.observables: dict[str, Measured] = {}
        # Periods with the same changes share a condition.
        self.conditions: dict[tuple[tuple[str, str], ...], str] = {(): ""}
        self.starts: dict[str, float] = {}
        self.periods: _Rows = []
        self.measurements: _Rows = []
        self.dosings = 0

    def own_parameter(self, like: TabledParameter, label: str) -> str:
        own = like._replace(id=self.ids.new(f"{like.id}_{id_part(label)}"))
        self.individual.setdefault(like, []).append(own)
        return own.id

    def add_experiment(
        self, name: str, periods: Mapping[float, Changes], samples: list[Sample]
    ) -> str:
        """Returns its id."""
        name = self.ids.new(name)
        self.starts[name] = start = min(periods)
        for time, changes in periods.items():
            key = tuple(changes.items())
            if key not in self.conditions:
                self.dosings += time != start
                wanted = f"start_{name}" if time == start else f"dosing_{self.dosings}"
                self.conditions[key] = self.ids.new(wanted)
            self.periods.append(
                {"experimentId": name, "time": cell(time), "conditionId": self.conditions[key]}
            )
        for sample in sorted(samples, key=lambda each: self.observables[each.output].id):
            row = {
                "observableId": self.observables[sample.output].id,
                "experimentId": name,
                "time": cell(sample.time),
                "measurement": cell(sample.value),
            }
            if sample.side:
                row["measurementType"] = f"{sample.side}-censored"
                row["censoringBounds"] = cell(sample.value)
            self.measurements.append(row)
        return name

    @property
    def _parameter_lists(self) -> list[list[TabledParameter]]:
        noises = (each.noise_parameters for each in self.observables.values())
        return [self.shared, *self.individual.values(), *noises]

    def set_bounds(self, bounds: Bounds, in_model: Sequence[str]) -> None:
        """Of the parameters that the tables have added. Those `in_model` have theirs already."""
        known = [*in_model, *(each.id for part in self._parameter_lists for each in part)]
        for name in (name for name in bounds if name not in known):
            raise unknown_id("estimated parameter", name, dict.fromkeys(known))
        noises = [each.id for own in self.observables.values() for each in own.noise_parameters]
        for name in (name for name in noises if name in bounds and bounds[name][0] < 0):
            raise InputError(f"{name} is the size of a noise, so its bounds cannot be negative.")
        for part in self._parameter_lists:
            part[:] = [each.within(bounds) for each in part]

    def rows(self, noise: NoiseModel) -> dict[str, _Rows]:
        parameters = [each for part in self._parameter_lists for each in part]
        return {
            "parameter": [
                {
                    "parameterId": each.id,
                    "lowerBound": cell(each.lower),
                    "upperBound": cell(each.upper),
                    "nominalValue": cell(each.nominal),
                    "estimate": READERS[2].estimate_cell(each.is_estimated),
                }
                for each in parameters
            ],
            "observable": [
                {
                    "observableId": each.id,
                    "observableFormula": each.formula,
                    "noiseFormula": each.noise_formula,
                    "noiseDistribution": "log-normal" if noise == "log" else "normal",
                }
                for each in self.observables.values()
            ],
            "measurement": self.measurements,
            "condition": [
                {"conditionId": name, "targetId": target, "targetValue": value}
                for changes, name in self.conditions.items()
                for target, value in changes
            ],
            "experiment": self.periods,
        }

    def described(self, samples: list[Sample], noise: NoiseModel) -> list[str]:
        early = [name for name, start in self.starts.items() if start < 0]
        sentences = [
            f"{counted(len(self.starts), 'experiment')}: {listed(list(self.starts))}.",
            "The model's initial values hold at time 0"
            + (f", or at an earlier first row ({listed(early, 4)})." if early else "."),
        ]
        kind = "log-normal" if noise == "log" else "normal"
        for output, each in self.observables.items():
            own = [sample for sample in samples if sample.output == output]
            limits = sum(bool(sample.side) for sample in own)
            sentences.append(
                f"The observable {each.id} = {each.formula} has {counted(len(own), 'measurement')}"
                f"{f' ({limits} censored)' * bool(limits)}, with {kind} noise of σ = "
                f"{each.noise_formula}."
            )
        if fixed := [f"{p.id} = {number(p.nominal)}" for p in self.shared if not p.is_estimated]:
            sentences.append(f"Not estimated: {listed(fixed, 30)}.")
        estimated = {each.id: each for each in self.shared if each.is_estimated}
        for like, copies in self.individual.items():
            estimated[f"{like.id} for each subject ({copies[0].id} to {copies[-1].id})"] = like
            estimated |= {each.id: each for each in copies if each._replace(id=like.id) != like}
        estimated |= {p.id: p for own in self.observables.values() for p in own.noise_parameters}
        return sentences + [f"Estimated: {name}, {each.range}." for name, each in estimated.items()]
