"""Finding the exact scalings of a model.

If θⱼ → λ^vⱼ · θⱼ changes no simulated value f, then at every point

    Σⱼ vⱼ · ∂f / ∂log θⱼ = 0

So v is in the null space of the derivatives of many points, stacked, from which whatever is merely
sloppy at one point drops out. That null space only proposes whole-numbered v. Each is then tested
by finite moves: from the fit to the edges of the box, and at other points near it, where every
member alone must have a clear effect. One that then fails far from the fit is marked as local.

The values f are the rows' means and σ, and the prior. Of a black box they are the objective alone.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, combinations
from math import log
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Mask, Matrix, Vector, linear_per_scaled
from ..likelihood.likelihood import Likelihood, Purpose, SimulationError
from ..likelihood.terms import TermLikelihood
from ..profile.constants import LIMITS
from ..rank import Sensitivities, echelon, sample_points
from .constants import STACKING, VERIFYING
from .scalings import longest_move, rescale

# Squares of smaller values lose their digits.
_UNDERFLOW = float(np.finfo(float).tiny) ** 0.5


class Scalings(NamedTuple):
    """The powers of some scalings, one in each row, and which of them break far from the fit."""

    powers: Matrix
    is_local: Mask

    @classmethod
    def none(cls, size: int) -> "Scalings":
        return cls(np.zeros((0, size)), np.zeros(0, bool))


@np.errstate(all="ignore")
def find_scalings(
    likelihood: Likelihood,
    centre: Vector,
    rng: np.random.Generator,
    at_centre: Sensitivities | None = None,
) -> Scalings:
    """The verified scalings, as a basis that does not depend on the points.

    `at_centre` are the derivatives of all values f there, if they are known.
    """

    def far_and_near(count: int) -> list[Matrix]:
        return np.split(sample_points(likelihood.box, centre, 2 * count, rng)[1:], 2)

    size, stack = len(centre), _Stack(len(centre))
    stacked = far_and_near(STACKING.rows_per_parameter * size + STACKING.spare_points)[1]
    far, near = far_and_near(VERIFYING.points)
    is_exact: dict[tuple[float, ...], bool] = {}

    def holds(powers: Vector) -> bool:
        if (key := tuple(powers)) not in is_exact:
            is_exact[key] = _is_exact(likelihood, powers, centre, near)
        return is_exact[key]

    def is_explained() -> bool:
        """Every scaling lies in the null space. So if that is all exact, none is missing."""
        proposed = stack.proposals(next(stack.bases(), []))
        return len(proposed) >= stack.nullity and all(map(holds, proposed))

    stack.grow(_log_slopes(likelihood, stacked, at_centre), is_explained)
    for basis in stack.bases():
        proposed = stack.proposals(basis)
        failed = [row for row in proposed if not holds(row)]
        if len(proposed) - len(failed) == len(basis):
            break
        # The faults of two near scalings may cancel.
        joints = [a + sign * b for a, b in combinations(failed, 2) for sign in (1, -1)]
        for joint in sorted(joints, key=stack.residual)[: STACKING.most_joints]:
            holds(joint)
    exact = np.reshape([powers for powers in is_exact if is_exact[powers]], (-1, size))
    whole = (whole_powers(row, len(exact) * STACKING.largest_power) for row in echelon(exact))
    rows = [row for row in whole if row is not None]
    is_local = [
        any(_support_at(likelihood, row, x, VERIFYING.far_decades) is None for x in far)
        for row in rows
    ]
    return Scalings(np.reshape(rows, (-1, size)), np.array(is_local, bool))


def whole_powers(row: Vector, largest: int = STACKING.largest_power) -> Vector | None:
    """The least multiple of a row that is whole, if that is small and has two members or more."""
    for multiple in np.outer(np.arange(1, largest + 1), row):
        if abs(multiple - (whole := multiple.round() + 0.0)).max() < STACKING.power_error:
            return whole if np.count_nonzero(whole) > 1 and abs(whole).max() <= largest else None
    return None


class _Stack:
    """The derivatives by log θ at many points, as a square factor, and each column's error."""

    def __init__(self, size: int) -> None:
        self.factor, self.errors = np.zeros((size, size)), np.zeros(size)
        self.nullity = size

    def grow(
        self, slopes: Iterator[tuple[Matrix, Matrix] | None], is_done: Callable[[], bool]
    ) -> None:
        """Add points until `is_done`, or until the null space has stopped shrinking."""
        size = len(self.errors)
        idle, rows_due = 0.0, STACKING.rows_per_parameter * size
        for found in slopes:
            if found is None:
                idle += 0.5
            else:
                self._add(*found)
                rows_due -= len(found[0])
                nullity = size - int((self._decomposed()[0] > STACKING.null).sum())
                idle = (idle + 1) * (nullity >= self.nullity)
                self.nullity = min(nullity, self.nullity)
            if is_done() or (idle >= STACKING.patience and rows_due <= 0):
                return

    def proposals(self, basis: Iterable[Vector]) -> list[Vector]:
        """The rows that are whole, and stay in the null space when they are rounded."""
        rounded = [row for row in map(whole_powers, basis) if row is not None]
        return [row for row in rounded if self.residual(row) <= STACKING.null]

    def bases(self) -> Iterator[Matrix]:
        """The null space in echelon form, and then without its least certain direction, and so on.

        A near scaling in it would hide an exact one that shares a member with it.
        """
        values, directions = self._decomposed()
        for count in range(int((values <= STACKING.null).sum()), 0, -1):
            yield echelon(np.linalg.qr(directions[-count:].T)[0].T, STACKING.power_error / 2)

    def residual(self, powers: Vector) -> float:
        """What is left of the members' effects when they move together."""
        return float(np.linalg.norm(self.factor @ powers) / np.linalg.norm(powers * self._scales))

    def _add(self, slopes: Matrix, errors: Matrix) -> None:
        sizes = np.maximum(abs(slopes).max(axis=1), errors.max(axis=1) / STACKING.row_error)
        usable = np.isfinite(sizes) & (sizes > _UNDERFLOW)
        slopes, errors = (each[usable] / sizes[usable, None] for each in (slopes, errors))
        self.factor = np.asarray(np.linalg.qr(np.vstack([self.factor, slopes]), mode="r"))
        self.errors = np.hypot(self.errors, np.linalg.norm(errors, axis=0))

    @property
    def _scales(self) -> Vector:
        return np.maximum(np.linalg.norm(self.factor, axis=0), self.errors / STACKING.column_error)

    def _decomposed(self) -> tuple[Vector, Matrix]:
        """The singular values of the columns that show an effect, and their directions in log θ."""
        lengths = np.linalg.norm(self.factor, axis=0)
        shown = lengths > STACKING.visible * (self.errors + np.spacing(1.0))
        _, values, scaled = np.linalg.svd(self.factor[:, shown] / self._scales[shown])
        directions = np.zeros((len(values), len(shown)))
        directions[:, shown] = scaled / self._scales[shown]
        return values, directions


def _simulated(
    likelihood: Likelihood, x: Vector, derivatives: bool, purpose: Purpose
) -> tuple[Vector, Matrix]:
    """The values f and, if asked for, their derivatives by x. Raises `SimulationError`."""
    values: list[Vector] = []
    slopes: list[Matrix | None] = []
    whole: Likelihood | None = likelihood
    if isinstance(likelihood, TermLikelihood):
        rows, whole = likelihood.simulator.simulate(x, derivatives, purpose), likelihood.prior
        values, slopes = [rows.mean, np.log(rows.sigma)], [rows.d_mean, rows.d_log_sigma]
    if whole is not None:
        if (point := whole.evaluate(x, derivatives)).failure:
            raise SimulationError(point.failure)
        values, slopes = [*values, np.array([point.value])], [*slopes, point.gradient]
    blocks = [
        np.zeros((len(own), len(x) * derivatives)) if block is None else np.atleast_2d(block)
        for own, block in zip(values, slopes, strict=True)
    ]
    return np.concatenate(values), np.vstack(blocks)


def _log_slopes(
    likelihood: Likelihood, points: Matrix, known: Sensitivities | None
) -> Iterator[tuple[Matrix, Matrix] | None]:
    """The derivatives by log |θ| and their errors: the known ones, and then at each point."""
    for found in chain([known] if known else [], (_solved_twice(likelihood, x) for x in points)):
        if found is None:
            yield None
            continue
        linear = likelihood.box.linear(found.x)
        by_log = linear / linear_per_scaled(linear, likelihood.box.log_base)
        yield found.matrix * by_log, found.error * abs(by_log)


def _solved_twice(likelihood: Likelihood, x: Vector) -> Sensitivities | None:
    """As in the rank, but of any likelihood."""
    try:
        values, slopes = _simulated(likelihood, x, True, Purpose.VERIFY)
        other = (
            _simulated(likelihood, x, True, Purpose.REPORT)[1] if likelihood.has_rows else slopes
        )
    except SimulationError:
        return None
    size = np.where((likelihood.box.log_base > 0) | (x == 0), 1.0, abs(x))
    rounding = VERIFYING.rounding * np.outer(abs(values), 1 / size) * (slopes != 0)
    return Sensitivities(x, slopes, abs(slopes - other) + rounding)


def _is_exact(likelihood: Likelihood, powers: Vector, centre: Vector, near: Matrix) -> bool:
    """Whether no move refutes a scaling, and enough speak for each member."""
    moves = [(x, VERIFYING.near_decades) for x in (centre, *near)]
    moves += [(centre, VERIFYING.far_decades), (centre, LIMITS.horizon_decades)]
    support = np.zeros(np.count_nonzero(powers))
    for x, decades in moves:
        is_due = decades == VERIFYING.near_decades and support.min() < VERIFYING.least_points
        if (found := _support_at(likelihood, powers, x, decades, is_due)) is None:
            return False
        support += found * is_due
    return bool(support.min() >= VERIFYING.least_points)


def _support_at(
    likelihood: Likelihood, powers: Vector, x: Vector, decades: float, is_due: bool = False
) -> Mask | None:
    """None if moves from x refute the scaling. Else the members they speak for, if `is_due`."""
    box, control = likelihood.box, likelihood.error_control
    way, members = powers / abs(powers).max(), np.flatnonzero(powers)

    def values(shifts: Vector, purpose: Purpose = Purpose.REPORT) -> Vector:
        """NaN where there is none, which neither refutes nor supports."""
        try:
            found = _simulated(likelihood, rescale(box, x, shifts), False, purpose)[0]
        except SimulationError:
            return np.array([np.nan])
        return np.where(np.isfinite(found), found, np.nan)

    here = values(0 * way)
    if np.isnan(here).all():
        return np.zeros(len(members), bool)
    lengths = [s * min(float(longest_move(box, x, s * way)), decades * log(10)) for s in (-1, 1)]
    ends = {length: values(length * way) for length in filter(None, lengths)}
    relative, absolute = control.tolerances if control else (0.0, 0.0)
    expected = VERIFYING.build_up * (relative * abs(here) + absolute)
    expected += VERIFYING.rounding * abs(here) + _UNDERFLOW
    allowed = expected + VERIFYING.solved * abs(here) * likelihood.has_tolerances
    # The members' own effects take a simulation each, and could only allow more.
    if not (is_due or any((abs(there - here) > allowed).any() for there in ends.values())):
        return np.zeros(len(members), bool)

    longest, step = max(lengths, key=abs), log(VERIFYING.factor)
    alone = np.diag(way * np.clip(longest, -step, step))[members]
    effects = np.nan_to_num([abs(values(shifts) - here) for shifts in alone])
    share = VERIFYING.exact if likelihood.has_rows else VERIFYING.exact_in_black_box
    allowed, seen = allowed + share * effects.max(axis=0), np.full(len(here), np.nan)
    for length, there in ends.items():
        change = abs(there - here)
        if control and (change > allowed).any():
            start, end = values(0 * way, Purpose.VERIFY), values(length * way, Purpose.VERIFY)
            # On a log scale a value under the solver's error may be missing from any of the four.
            errors = abs(start - here) + abs(end - there)
            change, allowed = abs(end - start), allowed + VERIFYING.error_margin * errors
        if (change > allowed).any():
            return None
        seen = change if length == longest else seen
    least = np.maximum(VERIFYING.clear_effect * expected, VERIFYING.over_change * seen)
    return (effects > least).any(axis=1)
