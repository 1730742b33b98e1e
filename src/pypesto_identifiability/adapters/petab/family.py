"""What problems have in common that differ only in their parameter tables."""

import hashlib
from typing import Any

import pandas as pd

from .columns import CellKind
from .frames import frame_of
from .readers import reader_of


def family_of(problem: Any) -> str | None:
    """A hash of the model, observables, conditions and data; None for a model that is no SBML."""
    if not hasattr(problem.model, "sbml_model"):
        return None
    reader, texts = reader_of(problem), [problem.model.sbml_model.toSBML()]
    for kind, known in reader.columns.items():
        if kind == "parameter":
            continue
        frame = frame_of(problem, kind)
        titles = [
            title
            for title in sorted(frame.columns[pd.notna(frame.to_numpy()).any(axis=0)])
            # In a condition table, every other column counts.
            if (known[title].cell is not CellKind.TEXT if title in known else kind == "condition")
        ]
        texts += sorted(frame.to_csv(columns=titles, index=False).splitlines())
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()
