"""The parameters of a pyPESTO problem as a table that can be edited."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pypesto

from ...core.errors import InputError
from ...core.likelihood.box import LOG_BASES, Vector, to_linear, to_scaled
from ...records.changes import Change
from ..facts import Facts, ProblemWithFacts
from ..pypesto.problem import read_space, tidy


@dataclass(frozen=True)
class Parameter:
    """All numbers are on the parameter's scale."""

    name: str
    scale: str
    bounds: tuple[float, float]
    start_bounds: tuple[float, float]
    # None where it is estimated.
    value: float | None
    # One for each guess of the problem.
    guesses: Vector

    @property
    def linear_bounds(self) -> tuple[float, float]:
        return self.linear(self.bounds[0]), self.linear(self.bounds[1])

    @property
    def nominal(self) -> float:
        """Its fixed value, its first guess, or else a value within the bounds. In linear units."""
        known = [*self.guesses[np.isfinite(self.guesses)], np.clip(0.0, *self.bounds)]
        return self.linear(known[0] if self.value is None else self.value)

    def linear(self, scaled: float) -> float:
        linear = float(to_linear(np.array(scaled), np.array(LOG_BASES[self.scale])))
        return linear if self.scale == "lin" else tidy(linear)

    def scaled(self, linear: float) -> float:
        return float(to_scaled(np.array(linear), np.array(LOG_BASES[self.scale])))

    def bounded(self, lower: float, upper: float) -> "Parameter":
        if self.scale != "lin" and lower <= 0:
            raise InputError(
                f"{self.name} has the scale {self.scale}, so its lower bound must be above 0, "
                f"not {lower:g}. It can still be fixed at 0."
            )
        bounds = self.scaled(lower), self.scaled(upper)
        return replace(self, bounds=bounds, start_bounds=bounds)

    def freed(self) -> "Parameter":
        known = np.isfinite(self.guesses) | (self.value is None)
        return replace(self, value=None, guesses=np.where(known, self.guesses, self.value or 0.0))

    def fixed(self, value: float) -> "Parameter":
        lower, upper = self.linear_bounds
        # Values that were printed and read again may have slipped just over a bound.
        on_bound = any(math.isclose(value, bound, rel_tol=1e-9) for bound in (lower, upper))
        if (value < lower or value > upper) and not on_bound and not value == 0 < lower:
            raise InputError(
                f"{self.name} cannot be fixed at {value:g}, outside its bounds "
                f"[{lower:g}, {upper:g}]. To allow it, move the bounds too."
            )
        if value < 0 and self.scale != "lin":
            raise InputError(f"{self.name} has the scale {self.scale}, so it cannot be {value:g}.")
        return replace(self, value=self.scaled(value))

    def change(self, kind: Any) -> Change:
        """The record of a change that led to this state."""
        if kind in ("fix", "unused"):
            return Change(kind=kind, name=self.name, value=self.nominal)
        lower, upper = (bound if math.isfinite(bound) else None for bound in self.linear_bounds)
        return Change(kind=kind, name=self.name, lower=lower, upper=upper)


Space = dict[str, Parameter]


def space_of(problem: pypesto.Problem) -> Space:
    fixed = dict(zip(problem.x_fixed_indices, problem.x_fixed_vals, strict=True))
    return {
        name: Parameter(
            name,
            str(problem.x_scales[i]),
            (problem.lb_full[i], problem.ub_full[i]),
            (problem.lb_init_full[i], problem.ub_init_full[i]),
            fixed.get(i),
            np.array(problem.x_guesses_full, float)[:, i],
        )
        for i, name in enumerate(problem.x_names)
    }


def problem_on(
    space: Mapping[str, Parameter],
    parts: Sequence[pypesto.ObjectiveBase],
    priors: pypesto.ObjectiveBase | None,
    startpoint_method: Any,
    facts: Facts,
) -> pypesto.Problem:
    """A problem that takes these objectives for its own, and sums them."""
    rows, parts = list(space.values()), [*parts, *([priors] if priors else [])]
    fixed = {i: row.value for i, row in enumerate(rows) if row.value is not None}
    guesses = [
        np.clip(row.guesses, *row.bounds) if row.value is None else row.guesses for row in rows
    ]
    problem = ProblemWithFacts(
        pypesto.objective.AggregatedObjective(parts) if len(parts) > 1 else parts[0],
        *np.transpose([row.bounds for row in rows]),
        x_fixed_indices=list(fixed),
        x_fixed_vals=list(fixed.values()),
        x_guesses=np.transpose(guesses),
        x_names=list(space),
        x_scales=[row.scale for row in rows],
        x_priors_defs=priors,
        lb_init=[row.start_bounds[0] for row in rows],
        ub_init=[row.start_bounds[1] for row in rows],
        startpoint_method=startpoint_method,
        copy_objective=False,
        facts=facts,
    )
    read_space(problem)
    return problem
