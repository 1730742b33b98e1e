"""What problems have in common that differ only in their parameter tables."""

import hashlib
from typing import Any

import pandas as pd

from .columns import COLUMNS, Cell
from .frames import frame_of, version_of


def family_of(problem: Any) -> str | None:
    """A hash of the model, observables, conditions and data; None for a model that is no SBML."""
    if not hasattr(problem.model, "sbml_model"):
        return None
    version, texts = version_of(problem), [problem.model.sbml_model.toSBML()]
    for kind, known in COLUMNS[version].items():
        if kind == "parameter":
            continue
        frame = frame_of(problem, kind)
        titles = [
            title
            for title in sorted(frame.columns[pd.notna(frame.to_numpy()).any(axis=0)])
            # In a v1 condition table, every other column sets a quantity of the model.
            if (known[title].cell is not Cell.TEXT if title in known else kind == "condition")
        ]
        texts += sorted(frame.to_csv(columns=titles, index=False).splitlines())
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()
