"""What tells a problem from another where its model is code, and no text can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...core.likelihood.box import Box, Matrix, Vector, to_scaled
from ...core.likelihood.likelihood import Likelihood, Purpose
from ...core.optimize.fit import Optimum, Polished, Start
from ...core.profile.intervals import Point, Trace
from ...core.thresholds.statistic import Statistic
from ...core.vocabulary import SAME_FIT
from ...records.identity import Claim, same_value

PROBES = 12
# Where a solver computes the objective, a stored value may differ by so much, and by so many times
# what a more careful solve changes.
SOLVER_ALLOWANCE, SOLVER_ERRORS = 5 * SAME_FIT, 10


def probes(likelihood: Likelihood) -> list[float | None]:
    """The values at points that the box alone decides, and None where there is none."""
    values = (likelihood.evaluate(x).value for x in _probe_points(likelihood.box))
    return [float(value) if np.isfinite(value) else None for value in values]


def _probe_points(box: Box) -> Matrix:
    """Across the box, and by decades towards 0, since a wide linear range is mostly saturated.

    Stored reports depend on these very draws.
    """
    nearest = box.clip(np.zeros(len(box)))
    finite = box.finite(nearest)
    shares, depths = np.random.default_rng(1).random((2, PROBES, len(box)))
    drawn = finite.lower + finite.width * shares
    decades = 3 + np.log10(np.maximum(finite.width, 1))
    # A third of the values stay as they were drawn.
    shrunk = nearest + (drawn - nearest) / 10 ** (decades * np.maximum(1.5 * depths - 0.5, 0))
    return box.clip(np.where(box.log_base > 0, drawn, shrunk))


def has_value(likelihood: Likelihood, x: Vector, value: float) -> bool:
    """Whether a value that was computed earlier can be this objective's at x."""
    now, tolerance = likelihood.evaluate(x).value, same_value(value)
    if abs(now - value) <= tolerance:
        return True
    if not likelihood.has_tolerances:
        # An objective that solves equations itself takes other steps with sensitivities.
        return abs(likelihood.evaluate(x, derivatives=True).value - value) <= tolerance
    # A solver that gives up is no sign of another model.
    if not np.isfinite(now) or abs(now - value) <= SOLVER_ALLOWANCE:
        return True
    careful = likelihood.at(Purpose.VERIFY).evaluate(x).value
    return abs(careful - value) <= SOLVER_ALLOWANCE + SOLVER_ERRORS * abs(careful - now)


def is_found_by(likelihood: Likelihood, found: object) -> bool:
    """Whether the fit or the witness in a task's saved result, if it has one, is this model's."""
    if isinstance(found, Trace) and found.stop and not found.stop.status.gave_up:
        found = found.points[-1]
    if isinstance(found, Polished):
        found = Start(found.exact.x, found.exact.value)
    if not isinstance(found, Start | Optimum | Point) or not np.isfinite(found.objective):
        return True
    return has_value(likelihood, found.x, found.objective)


@dataclass(frozen=True)
class LiveObjective:
    """Stays with the results that a process computes, so that a merge can ask the model."""

    ids: Sequence[str]
    statistic: Statistic

    def gives(self, claims: Sequence[Claim]) -> bool:
        """Whether the objective has these values, to within what could move an end."""
        box = self.statistic.likelihood.box
        points = (np.array([named[name] for name in self.ids]) for named, _ in claims)
        return all(
            self._gives(box.clip(to_scaled(point, box.log_base)), claim[1])
            for point, claim in zip(points, claims, strict=True)
        )

    def _gives(self, x: Vector, objective: float) -> bool:
        likelihood, squares = self.statistic.likelihood, self.statistic.squares
        if squares is None:
            return has_value(likelihood, x, objective)
        # The log-likelihood of a sum of squares S is −n/2 · log S. An exact fit leaves rounding.
        now = float(self.statistic.own_objective(likelihood.evaluate(x).value))
        rounding = 1e-24 * float(np.sum(squares.data.values**2))
        return abs(now - objective) <= 2 * SAME_FIT / len(squares.data) * objective + rounding

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled result leaves it behind, since a model need not pickle."""
        return type(None), ()
