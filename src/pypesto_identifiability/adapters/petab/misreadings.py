"""What pyPESTO's importer gets wrong: mended in a problem that we load, and refused in another."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.likelihood.box import Vector
from .censored_rows import has_censored_rows
from .findings import FaultError, Findings, Misreading
from .frames import frames_of, version_of
from .initial_values import assigned_once, overridden_assignments, overridden_in_conditions
from .overrides import misread_overrides
from .periods import events_at_period_starts, lone_preequilibrations
from .priors import OBJECTIVE, prior_of
from .rules import check_against_model, check_meaning
from .tables import Tables

_WAY_OUT = (
    "Load it with pypesto_identifiability.load_petab, from its YAML file or its petab.Problem."
)


def model_misreadings(problem: Any) -> Iterator[Misreading]:
    """Each may be mended before the next is asked for."""
    yield from overridden_assignments(problem)
    yield from assigned_once(problem)
    if version_of(problem) == 1:
        yield from overridden_in_conditions(problem)
    else:
        yield from lone_preequilibrations(problem)
        yield from events_at_period_starts(problem)


def refuse_misread(problem: Any, bounds: Mapping[str, Vector], known: list[str]) -> None:
    """For a problem from pyPESTO's importer, its linear bounds, and misreadings known so far."""
    tables, findings = frames_of(problem), Findings("as pyPESTO imported it")
    check_meaning(tables, version_of(problem), findings)
    missed = [
        *known,
        *misread_overrides(tables, version_of(problem)),
        *_misread_priors(tables, bounds),
        *["some rows are censored"] * has_censored_rows(problem),
    ]
    if hasattr(problem.model, "sbml_model"):
        check_against_model(tables, problem.model.sbml_model, findings)
        missed += [each.meaning for each in model_misreadings(problem)]
    findings.stop_at_faults()
    if missed:
        lines = "".join(f"- {meaning}\n" for meaning in list(dict.fromkeys(missed))[:10])
        raise InputError(
            f"pyPESTO's importer misreads this PEtab problem, where\n{lines}{_WAY_OUT}"
        )


def _misread_priors(tables: Tables, bounds: Mapping[str, Vector]) -> Iterator[str]:
    """pyPESTO skips a parameterScaleUniform, and a uniform is infinite outside its support."""
    for row in tables["parameter"].to_dict("records"):
        if (name := row["parameterId"]) not in bounds:
            continue
        try:
            prior = prior_of(row, OBJECTIVE)
        except FaultError:
            continue  # pyPESTO has refused or skipped it
        if prior and prior.family == "uniform":
            inside = np.clip(bounds[name], *prior.support)
            if not np.allclose(inside, bounds[name], rtol=1e-12 * prior.on_scale, atol=0):
                yield f"the uniform prior of {name} bounds it"
