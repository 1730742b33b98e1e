"""From checked tables to petab's own problem, judged by petab's linter."""

from typing import Any

import libsbml
import pandas as pd
from petab.v1.models.sbml_model import SbmlModel

from .columns import KNOWN_LIMITS
from .manifest import Manifest
from .messages import captured
from .reader import PetabReader, Tables

# The linter quotes tables, and pandas would leave out the middle of their rows and cells.
_WHOLE_ROWS = ("display.max_columns", None, "display.max_colwidth", None)


def assemble(manifest: Manifest, document: libsbml.SBMLDocument, tables: Tables) -> Any:
    """A `petab.v1.Problem` or a `petab.v2.Problem`."""
    model = SbmlModel(sbml_document=document, model_id=manifest.model_id)
    frames = {kind: table.reset_index(drop=True) for kind, table in tables.items()}
    # Without the first column, pyPESTO takes a hierarchical problem in its plain form.
    not_petabs = ["parameterType", KNOWN_LIMITS]
    frames["parameter"] = frames["parameter"].drop(columns=not_petabs, errors="ignore")
    return manifest.reader.problem(model, frames)


def linter_faults(problem: Any, reader: PetabReader) -> list[str]:
    """Each in the linter's own words, whole and once."""
    with captured() as said, pd.option_context(*_WHOLE_ROWS):
        failed, reasons = reader.lint(problem)
    if not failed:
        return []
    texts = (" ".join(reason.split()) for reason in said.errors + reasons if reason != "Not OK")
    return list(dict.fromkeys(texts)) or ["Not OK."]
