"""Read a PEtab problem and check it, without building anything."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.paths import user_path
from .assemble import (
    assemble,
    blank_missing_preequilibrations,
    captured_errors,
    linter_faults,
    set_compartments_by_parameters,
)
from .findings import Findings
from .manifest import read_manifest
from .overrides import ORIGINAL_ID, flatten_overrides
from .rules import check_not_computed, check_tables
from .sbml import computed_ids, quantity_ids, read_sbml
from .tables import Tables, read_tables


@dataclass(frozen=True)
class Summary:
    """A problem that passed the checks. In PEtab v2, `n_conditions` counts the experiments."""

    name: str
    format_version: int
    n_estimated: int
    n_observables: int
    n_conditions: int
    n_measurements: int
    remarks: tuple[str, ...]


def check_petab(path: str | os.PathLike[str]) -> Summary:
    """Summarise a PEtab problem, or raise an `InputError` that lists its faults."""
    return read_petab(path)[1]


def read_petab(path: str | os.PathLike[str]) -> tuple[Any, Summary]:
    """The checked `petab.v1.Problem` or `petab.v2.Problem`, in a form that AMICI can import.

    Each stage lists all its faults. A later stage would only repeat them in other words.
    """
    findings = Findings(Path(path))
    path = user_path(path).absolute()
    with findings.at(path.name):
        manifest = read_manifest(path)
    findings.stop_at_faults()

    model_ids: set[str] = set()
    with findings.at(manifest.model):
        document = read_sbml(manifest.folder / manifest.model)
        model_ids = quantity_ids(document.getModel())
    tables = read_tables(manifest, model_ids, findings)
    findings.stop_at_faults()

    check_tables(tables, manifest.version, model_ids, findings)
    check_not_computed(tables["parameter"], computed_ids(document.getModel()), findings)
    findings.stop_at_faults()

    try:
        with captured_errors():
            problem = assemble(manifest, document, tables)
            reasons = linter_faults(problem)
            flattened = tables if reasons else flatten_overrides(tables, manifest.version)
            if flattened is not tables:
                problem = assemble(manifest, document, flattened)
    except Exception as error:  # petab raises all kinds
        reasons = [" ".join(f"{type(error).__name__}: {error}".split())]
    for reason in reasons:
        findings.fault("petab's linter", reason)
    findings.stop_at_faults()

    if manifest.version == 1:
        with findings.at("the measurement table"):
            blank_missing_preequilibrations(problem)
        with findings.at("the condition table"):
            set_compartments_by_parameters(problem)
        findings.stop_at_faults()
    _remark_on_content(flattened, manifest.version, findings)
    return problem, _summary(path, manifest.version, tables, findings)


def _remark_on_content(tables: Tables, version: int, findings: Findings) -> None:
    parameters, observables = tables["parameter"], tables["observable"]
    present = parameters.reindex(
        columns=["nominalValue", "parameterType", "parameterScale"]
    ).notna()
    if unset := ", ".join(parameters["parameterId"][~present["nominalValue"]]):
        findings.remark("no nominal value, so the middle of the bounds is the guess", unset)
    if inner := ", ".join(parameters["parameterId"][present["parameterType"]]):
        findings.remark("hierarchical parameters are estimated like the others", inner)
    if version == 2 and present["parameterScale"].any():
        findings.remark("parameterScale", "PEtab v2 has no scales, so the column is skipped")
    if ORIGINAL_ID in observables:
        split = observables[ORIGINAL_ID][observables[ORIGINAL_ID].duplicated()].unique()
        if len(split):
            findings.remark("split into one observable for each set of overrides", ", ".join(split))


def _summary(path: Path, version: int, tables: Tables, findings: Findings) -> Summary:
    titles = ["simulationConditionId", "preequilibrationConditionId"]
    simulated = tables["measurement"].reindex(columns=titles if version == 1 else ["experimentId"])
    return Summary(
        name=path.parent.resolve().name if path.stem == "problem" else path.stem,
        format_version=version,
        n_estimated=int(tables["parameter"]["estimate"].sum()),
        n_observables=len(tables["observable"]),
        n_conditions=len(simulated.drop_duplicates()),
        n_measurements=len(tables["measurement"]),
        remarks=tuple(findings.remarks),
    )
