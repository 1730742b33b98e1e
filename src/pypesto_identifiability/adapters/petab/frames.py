"""The tables of a problem that petab has read, as the format spells them."""

import math
from typing import Any

import numpy as np
import pandas as pd
import petab.v2
import sympy
from petab.v1.math.printer import PetabStrPrinter

from .columns import COLUMNS
from .tables import Tables


def version_of(problem: Any) -> int:
    return 2 if isinstance(problem, petab.v2.Problem) else 1


def frames_of(problem: Any) -> Tables:
    return {kind: frame_of(problem, kind) for kind in COLUMNS[version_of(problem)]}


def frame_of(problem: Any, kind: str) -> pd.DataFrame:
    """With its id as a column, NaN in its empty cells, and rows labelled by their position."""
    columns, frame = COLUMNS[version_of(problem)][kind], getattr(problem, f"{kind}_df")
    if frame is None:
        frame = pd.DataFrame(columns=[title for title, each in columns.items() if each.required])
    frame = frame.reset_index(drop=frame.index.name is None or frame.index.name in frame)
    if version_of(problem) == 2:
        frame = frame.assign(**_exact_cells(problem, kind))
    cells = frame.to_numpy(object, na_value=None)
    blank = np.isin(cells, np.array([None, ""])) & (frame.dtypes != np.float64).to_numpy()
    frame = frame.mask(blank, math.nan) if blank.any() else frame
    return frame.set_axis([f"{kind}_df, row {number}" for number in range(2, len(frame) + 2)])


def _exact_cells(problem: petab.v2.Problem, kind: str) -> dict[str, list[str]]:
    """petab's own tables write some formulas with another meaning, such as x ^ 1/2 for a root."""
    write = _Printer().doprint
    if kind == "observable":
        return {
            "observableFormula": [write(each.formula) for each in problem.observables],
            "noiseFormula": [write(each.noise_formula) for each in problem.observables],
        }
    if kind == "condition":
        changes = [change for each in problem.conditions for change in each.changes]
        return {"targetValue": [write(change.target_value) for change in changes]}
    return {}


class _Printer(PetabStrPrinter):
    def _print_Pow(self, power: sympy.Pow, **_: Any) -> str:
        if power.exp is sympy.S.Half:
            return f"sqrt({self._print(power.base)})"
        return f"(({self._print(power.base)}) ^ ({self._print(power.exp)}))"

    def _print_Float(self, number: sympy.Float) -> str:
        return repr(float(number))

    def _print_Exp1(self, _: Any) -> str:
        return "exp(1)"

    def _print_And(self, test: sympy.And) -> str:
        return "(" + " && ".join(f"({self._print(each)})" for each in test.args) + ")"

    def _print_Or(self, test: sympy.Or) -> str:
        return "(" + " || ".join(f"({self._print(each)})" for each in test.args) + ")"

    def _print_Not(self, test: sympy.Not) -> str:
        return f"!({self._print(test.args[0])})"

    def _print_Relational(self, test: Any) -> str:
        return f"({self._print(test.lhs)}) {test.rel_op} ({self._print(test.rhs)})"
