"""What problems have in common that differ only in their parameter tables."""

import hashlib
from typing import Any

from .columns import COLUMNS, Cell
from .frames import frames_of, version_of


def family_of(problem: Any) -> str | None:
    """A hash of the model, observables, conditions and data; None for a model that is no SBML."""
    if not hasattr(problem.model, "sbml_model"):
        return None
    version, texts = version_of(problem), [problem.model.sbml_model.toSBML()]
    for kind, frame in frames_of(problem).items():
        known = COLUMNS[version][kind]
        titles = [
            title
            for title in sorted(frame.dropna(axis=1, how="all"))
            # In a v1 condition table, every other column sets a quantity of the model.
            if (known[title].cell is not Cell.TEXT if title in known else kind == "condition")
        ]
        if kind != "parameter":
            texts += sorted(frame[titles].to_csv(index=False).splitlines())
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()
