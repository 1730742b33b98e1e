"""What pyPESTO's importer gets wrong: a problem that it has imported so is refused."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.likelihood.box import Vector
from .findings import FaultError, Findings
from .frames import frames_of, has_censored_rows
from .overrides import misread_overrides
from .priors import OBJECTIVE, prior_of
from .reader import Tables
from .readers import reader_of
from .rules import check_against_model, check_meaning

_REMEDY = (
    "Load it with pypesto_identifiability.load_petab, from its YAML file or its petab.Problem."
)


def refuse_misread(problem: Any, bounds: Mapping[str, Vector], known: list[str]) -> None:
    """For a problem from pyPESTO's importer, its linear bounds, and misreadings known so far."""
    tables, findings = frames_of(problem), Findings("as pyPESTO imported it")
    reader = reader_of(problem)
    check_meaning(tables, reader, findings)
    missed = [
        *known,
        *misread_overrides(tables, reader),
        *_misread_priors(tables, bounds),
        *["some rows are censored"] * has_censored_rows(problem),
    ]
    if hasattr(problem.model, "sbml_model"):
        check_against_model(tables, reader, problem.model.sbml_model, findings)
        missed += [each.meaning for each in reader.misreadings(problem)]
    findings.stop_at_faults()
    if missed:
        lines = "".join(f"- {meaning}\n" for meaning in list(dict.fromkeys(missed))[:10])
        raise InputError(f"pyPESTO's importer misreads this PEtab problem, where\n{lines}{_REMEDY}")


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
