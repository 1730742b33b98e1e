"""The rank of the sensitivity matrix, and the combinations that the data can determine.

The matrix holds ∂meanᵢ/∂θⱼ and ∂log σᵢ/∂θⱼ, with its rows and columns scaled. Parameters are
locally identifiable if it has full column rank at a generic point (Rothenberg 1971). So it is
computed at many points, twice at each, and the difference E of the two solves gives

    rank = the number of singular values above ERROR_MARGIN · ‖E‖₂

The highest rank of any point counts. A parameter's share of the null space is the length of its
unit vector's projection on it: near 0 if it is identifiable, near 1 if it has no effect, and in
between if others compensate for it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr
from scipy.sparse.csgraph import connected_components

from .blind_spots import blind_spot, derivatives_failed
from .likelihood.box import Box, Matrix, Vector, linear_per_scaled
from .likelihood.likelihood import Purpose, SimulationError
from .likelihood.terms import Simulation, Simulator
from .vocabulary import BlindSpot, Structural

# A deficient rank is clear when the singular values drop by this factor at the cut.
GAP = 1e3
IDENTIFIABLE_BELOW = 0.05
NON_IDENTIFIABLE_ABOVE = 0.95
# The cutoff over the norm of the matrix's error, which bounds the error of a singular value.
ERROR_MARGIN = 10
# Rows and columns are scaled up until their errors would reach these. Any scaling gives a valid
# cutoff: a large error shows weak rows and columns, and a small one weak directions.
SCALED_ERRORS = ((1e-4, 1e-3), (1e-7, 1e-3), (1e-10, 1e-3), (1e-7, 1e-6))
# The rounding of a derivative, relative to the model's value: by a solver, and by differences.
ROUNDING, DIFFERENCED_ROUNDING = 1e-15, 1e-12
# Directions are read to this precision, from the points whose null space is known to it.
PRECISION = 1e-3
# A share of the null space is real at this many times its error.
REAL_SHARE = 100
# Two parameters are in one group if the projector on the null space couples them by this much.
COUPLING = 0.01
# The points at which the redundant parameters are counted for a threshold.
GENERIC_POINTS = 8
# An exponent near a fraction with at most this denominator is rounded to it.
LARGEST_DENOMINATOR = 6


class Sensitivities(NamedTuple):
    """The sensitivity matrix at one point, and the error of each of its entries."""

    x: Vector
    matrix: Matrix
    error: Matrix


class Spectrum(NamedTuple):
    """The sensitivity matrix at one point, with its rows and columns scaled."""

    x: Vector
    singular_values: Vector
    cutoff: float
    # The right singular vectors, as rows, and what each column was divided by.
    directions: Matrix
    column_scales: Vector
    # Each scaled column's length: about 1, or about 0 where it is lost in its error.
    column_lengths: Vector

    @property
    def rank(self) -> int:
        return int((self.singular_values > self.cutoff).sum())

    @property
    def is_clear(self) -> bool:
        values, rank = self.singular_values, self.rank
        return rank in (0, len(values)) or values[rank - 1] > GAP * max(
            values[rank], self.cutoff / ERROR_MARGIN
        )

    @property
    def null_shares(self) -> Vector:
        return np.linalg.norm(self.directions[self.rank :], axis=0)

    @property
    def share_error(self) -> float:
        return self.cutoff / self.singular_values[self.rank - 1] if self.rank else 0.0

    @property
    def is_precise(self) -> bool:
        """Whether its null space is known well enough to read directions from it."""
        return self.is_clear and self.share_error < PRECISION


class Combination(NamedTuple):
    """A product of powers or a weighted sum, by the position of each parameter in it."""

    is_product: bool
    coefficients: dict[int, float]


class RedundantGroup(NamedTuple):
    """Parameters that compensate for each other, and their combinations that are determined."""

    members: list[int]
    combinations: list[Combination]
    # As many members as must be fixed for the others to be determined, in a choice that works.
    to_fix: list[int]


@dataclass(frozen=True)
class Rank:
    """The spectrum that shows the rank best, and what follows for each parameter."""

    best: Spectrum
    points_with_rank: int
    shares: Vector
    verdicts: list[Structural | None]
    groups: list[RedundantGroup]
    # The parameters that seem redundant, each with whether it shows no effect at all.
    suspects: dict[int, bool]
    blind_spots: dict[int, BlindSpot] = field(default_factory=dict)
    # How many points had derivatives, and how many had none.
    points: int = 0
    points_failed: int = 0

    def withholding(self, spots: Mapping[int, BlindSpot]) -> "Rank":
        """With no verdict on these parameters, nor on those that they seemed to make up for."""
        spots, groups = dict(spots), []
        for group in self.groups:
            if found := [spots[index] for index in group.members if index in spots]:
                spots = dict.fromkeys(group.members, found[0]) | spots
            else:
                groups.append(group)
        verdicts = [None if i in spots else each for i, each in enumerate(self.verdicts)]
        return replace(self, verdicts=verdicts, groups=groups, blind_spots=spots)


def sample_points(box: Box, centre: Vector, count: int, rng: np.random.Generator) -> Matrix:
    """The centre, a Latin hypercube across the box, and one around the centre.

    A wide box saturates the model at most of its points; near the fit it does not.
    """
    whole = box.finite(centre)
    with np.errstate(divide="ignore"):
        reach = np.where(box.log_base > 0, np.log(10) / box.log_base, abs(centre) / 2)
    reach = np.where(reach > 0, reach, np.minimum(whole.width / 10, 1))
    near = Box(whole.clip(centre - reach), whole.clip(centre + reach), box.log_base)
    return np.vstack(
        [
            centre,
            whole.latin_hypercube(count // 2, rng),
            near.latin_hypercube(count - count // 2, rng),
        ]
    )


def generic_rank(simulator: Simulator, box: Box, centre: Vector, rng: np.random.Generator) -> int:
    """The number of free parameters, less those that are clearly redundant."""
    free, spectra = int((~box.pinned).sum()), []
    points = sample_points(box, centre, GENERIC_POINTS, rng)
    for x in points:
        spectra.append(at_point := spectrum(sensitivities(simulator, box, x), box))
        if at_point and at_point.rank == free:
            return free
    if not any(spectra):
        return free
    found = checked_rank(simulator, box, points, spectra)
    return min(found.best.rank + len(found.blind_spots), free) if found.best.is_clear else free


def sensitivities(
    simulator: Simulator, box: Box, x: Vector, skip_undefined: bool = False
) -> Sensitivities | None:
    """From two solves at x, or None where the model cannot be simulated.

    With `skip_undefined`, a row without a value, such as the log of a state that starts at 0,
    counts as not measured.
    """
    try:
        own, tight = (
            simulator.simulate(x, True, purpose) for purpose in (Purpose.REPORT, Purpose.VERIFY)
        )
    except SimulationError:
        return None
    with_noise = own.d_log_sigma is not None or tight.d_log_sigma is not None
    matrix, other = (_stacked(simulation, with_noise) for simulation in (tight, own))
    # The rows of σ follow those of the means.
    mean = np.concatenate([tight.mean, np.zeros(len(matrix) - len(tight.mean))])
    defined = np.isfinite(np.c_[matrix, other, mean]).all(axis=1)
    # Below a detection limit the model may be 0. On a log scale, no row of it has a derivative.
    is_zero = np.resize(np.isneginf(tight.mean) | np.isneginf(own.mean), len(matrix))
    defined &= ~is_zero
    if not (defined.any() and (skip_undefined or (defined | is_zero).all())):
        return None
    matrix, other, mean = matrix[defined], other[defined], mean[defined]
    error = abs(matrix - other) + ROUNDING * abs(matrix)
    # What cancels in the model leaves rounding of the model's size in its derivative. A model with
    # no solver is differenced, which magnifies that.
    rounding = ROUNDING if simulator.error_control else DIFFERENCED_ROUNDING
    size = np.where((box.log_base > 0) | (x == 0), 1.0, abs(x))
    error += rounding * np.outer(abs(mean), 1 / size) * (matrix != 0)
    return Sensitivities(x, matrix, error)


def spectrum(found: Sensitivities | None, box: Box) -> Spectrum | None:
    """The singular values under the scaling that shows most of them."""
    if found is None:
        return None
    matrix, error, candidates = found.matrix[:, ~box.pinned], found.error[:, ~box.pinned], []
    for errors in SCALED_ERRORS:
        candidates.append(scaled := _scaled(found.x, matrix, error, errors))
        if scaled.rank == matrix.shape[1]:
            return scaled
    return max(candidates, key=lambda each: (each.rank, each.is_clear, -each.share_error))


def _stacked(simulation: Simulation, with_noise: bool) -> Matrix:
    d_mean = np.asarray(simulation.d_mean)
    if not with_noise:
        return d_mean
    noise = simulation.d_log_sigma
    return np.vstack([d_mean, np.zeros_like(d_mean) if noise is None else noise])


def _scaled(x: Vector, matrix: Matrix, error: Matrix, allowed: tuple[float, float]) -> Spectrum:
    """Scale rows and columns to length 1, or less where their error would exceed `allowed`."""
    columns = np.ones(matrix.shape[1])
    for axis in (0, 1, 0):
        scale = np.maximum(
            np.linalg.norm(matrix, axis=axis, keepdims=True),
            np.linalg.norm(error, axis=axis, keepdims=True) / allowed[1 - axis],
        )
        scale[scale == 0] = 1.0
        matrix, error = matrix / scale, error / scale
        columns = columns if axis else columns * scale[0]
    size = matrix.shape[1]
    padded = np.vstack([matrix, np.zeros((max(size - len(matrix), 0), size))])
    # A dense design has tens of thousands of rows. Both square forms keep what is needed of them.
    _, values, directions = np.linalg.svd(np.linalg.qr(padded, mode="r"))
    cutoff = ERROR_MARGIN * float(np.linalg.norm(error.T @ error, 2)) ** 0.5 + 1e-13
    return Spectrum(x, values, cutoff, directions, columns, np.linalg.norm(matrix, axis=0))


def read_rank(spectra: Sequence[Spectrum], box: Box) -> Rank:
    """The verdicts that follow from the derivatives alone."""
    rank = max(found.rank for found in spectra)
    top = [found for found in spectra if found.rank == rank]
    clear = [found for found in top if found.is_clear]
    best = min(clear or top, key=lambda found: found.share_error)
    trusted = [found for found in top if found.is_precise] or [best]
    shares = np.array([found.null_shares for found in trusted])
    errors = np.array([[found.share_error] for found in trusted])
    has_effect = np.any([found.column_lengths > found.cutoff for found in spectra], axis=0)

    verdicts: list[Structural | None] = []
    for index, share in enumerate(shares.max(axis=0)):
        # Out of the null space at one point and in it at another: that one is not generic.
        varies = (shares[:, index] <= PRECISION * errors[:, 0] + 1e-12).any()
        if share < IDENTIFIABLE_BELOW:
            is_in_null_space = (shares[:, index] > REAL_SHARE * errors[:, 0] + 1e-9).all()
            verdicts.append(None if is_in_null_space else Structural.IDENTIFIABLE)
        elif share > NON_IDENTIFIABLE_ABOVE and not has_effect[index]:
            verdicts.append(Structural.NON_IDENTIFIABLE)
        elif not clear or varies or best.column_lengths[index] <= best.cutoff:
            verdicts.append(None)
        else:
            verdicts.append(Structural.IN_COMBINATION)
    combined = [i for i, verdict in enumerate(verdicts) if verdict is Structural.IN_COMBINATION]
    suspects = {
        i: not has_effect[i] for i in range(len(verdicts)) if i in combined or not has_effect[i]
    }
    groups = _groups(trusted, combined, box)
    return Rank(best, len(top), shares.max(axis=0), verdicts, groups, suspects)


def checked_rank(
    simulator: Simulator, box: Box, points: Matrix, spectra: Sequence[Spectrum | None]
) -> Rank:
    """The rank of the spectra at some points, less the verdicts that `blind_spots` refutes."""
    found = read_rank([each for each in spectra if each], box)
    free = np.flatnonzero(~box.pinned).tolist()
    if found.suspects and derivatives_failed(simulator, points, list(map(bool, spectra))):
        return found.withholding(dict.fromkeys(found.suspects, BlindSpot.FAILED))
    spots = {
        index: blind_spot(simulator, box, points, free[index], seems_without_effect)
        for index, seems_without_effect in found.suspects.items()
    }
    return found.withholding({index: spot for index, spot in spots.items() if spot})


def _groups(spectra: Sequence[Spectrum], combined: list[int], box: Box) -> list[RedundantGroup]:
    if not combined:
        return []
    nulls = [found.directions[found.rank :, combined] for found in spectra]
    linked = np.any([abs(null.T @ null) > COUPLING for null in nulls], axis=0)
    count, labels = connected_components(linked)
    groups = []
    for label in range(count):
        members = [combined[i] for i in np.flatnonzero(labels == label)]
        named = [_combinations(spectra, members, box, product) for product in (True, False)]
        groups.append(RedundantGroup(members, max(named, key=len), _to_fix(spectra, members)))
    return groups


def _to_fix(spectra: Sequence[Spectrum], members: list[int]) -> list[int]:
    """The members that the null space moves most independently, at the point that shows it best."""
    found = min(spectra, key=lambda each: each.share_error)
    null = found.directions[found.rank :, members]
    # The projector does not depend on the basis, and rounded it breaks ties the same way anywhere.
    projector = np.round(null.T @ null, 6)
    count = int(np.clip(round(np.trace(projector)), 1, max(len(members) - 1, 1)))
    return sorted(members[i] for i in qr(projector, mode="r", pivoting=True)[1][:count])


def _combinations(
    spectra: Sequence[Spectrum], members: list[int], box: Box, is_product: bool
) -> list[Combination]:
    """The determined directions of a group that have the same form at every point.

    It names the sums, and the products of a group that exact scalings do not explain.
    """
    if len(spectra) < 2:
        return []
    forms = []
    for found in spectra:
        part = found.directions[: found.rank, members]
        values, vectors = np.linalg.eigh(part.T @ part)
        rows = echelon(vectors[:, values > 1 - PRECISION].T)
        linear = box.linear(found.x)
        by_linear = found.column_scales[members] / linear_per_scaled(linear, box.log_base)[members]
        rows = rows * by_linear * (linear[members] if is_product else 1)
        leading = np.array([row[np.flatnonzero(row)[0]] if row.any() else 1.0 for row in rows])
        forms.append(rows / leading.reshape(-1, 1))
    if len({form.shape for form in forms}) > 1:
        return []
    return [
        Combination(is_product, {m: _rounded(c) for m, c in zip(members, row, strict=True) if c})
        for position, row in enumerate(forms[0])
        if all(np.allclose(form[position], row, rtol=2 * PRECISION, atol=0) for form in forms)
        and np.count_nonzero(row) > 1
    ]


def echelon(rows: Matrix, least: float = PRECISION) -> Matrix:
    """The reduced row echelon form, which is the same for every basis. Under `least` is 0."""
    rows, done = rows.copy(), 0
    for column in range(rows.shape[1]):
        if done == len(rows) or abs(rows[done:, column]).max() < least:
            continue
        pivot = done + int(abs(rows[done:, column]).argmax())
        rows[[done, pivot]] = rows[[pivot, done]]
        rows[done] /= rows[done, column]
        others = np.arange(len(rows)) != done
        rows[others] -= np.outer(rows[others, column], rows[done])
        done += 1
    return np.where(abs(rows) < least, 0.0, rows)


def _rounded(coefficient: float) -> float:
    simple = float(Fraction(coefficient).limit_denominator(LARGEST_DENOMINATOR))
    return (
        simple
        if abs(simple - coefficient) < PRECISION * abs(coefficient)
        else float(f"{coefficient:.4g}")
    )
