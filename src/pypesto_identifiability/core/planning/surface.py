"""The two-dimensional profile of a target and the outcome of some new measurements.

At each value of the target, the outcome z adds what a refit of the other parameters leaves of its
misfit: with their effect linearised, ½ rᵀ(Σ + S)⁻¹r, where r is z less the simulation there, Σ its
noise and S the covariance that those parameters leave. For a linear model that is exact.

Many sets of measurements are handled at once: each array's first axis is the set.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from ..likelihood.box import Mask, Matrix, Vector
from .ends import MOST_DEGREES, new_ends
from .grid import CellGrid, RowSets

# Quasi-random outcomes for each candidate: enough for a chance to within a few percent.
OUTCOMES = 128
# The sampler's degrees of freedom are powers of this, so that few tables of quantiles serve all.
DEGREES_STEP = 1.1


class Intervals(NamedTuple):
    """A target's interval by set, then side, then outcome."""

    ends: Matrix
    closed: Mask
    # By set and outcome: importance weights for the density exp(−validation profile).
    weights: Matrix


class Surfaces:
    """The rows of each set are measured together. One that is named twice is a replicate."""

    def __init__(self, grid: CellGrid, sets: RowSets) -> None:
        self.grid, self.count = grid, sets.shape[1]
        self.means, log_scales, self.shifts, self.frames = grid.standardised(sets)
        self.scales, self.log_volumes = np.exp(log_scales), log_scales.sum(axis=2)
        noise = grid.noise_covariance_factor[sets].sum(axis=1) / max(self.count, 1)
        # The log of a σ from n data has the variance 1/2n. Under one datum it is simply unknown.
        self.inverse_degrees = np.minimum(2 * (noise**2).sum(axis=1), 1.0)

    def intervals(self, rise: float) -> Intervals:
        """The target's intervals under outcomes that are drawn from its own surfaces.

        Those of another target's surface could lie where this one's linearisation is far off.
        """
        grid, offsets = self.grid, self.grid.bottoms + self.log_volumes
        proposal = _OutcomeProposal(self) if self.count else None
        outcomes = proposal.draw() if proposal else np.empty((len(offsets), 0, 1))
        scans = np.empty((len(outcomes), 3, outcomes.shape[2]))
        by_branch = np.linalg.inv(self.frames) @ (outcomes[:, None] - self.shifts[..., None])
        for k, inverse_degrees in enumerate(self.inverse_degrees):
            residuals = by_branch[k, grid.branch_of] - self.means[k, ..., None]
            residuals /= self.scales[k, ..., None]
            scans[k] = new_ends(
                grid.values,
                grid.roots,
                offsets[k].copy(),
                grid.joined,
                residuals,
                inverse_degrees,
                rise,
            )
            scans[k, 0] += proposal.log_density(k, residuals) if proposal else 0.0
        ends, loose, limited = (
            np.interp(scans[:, 1:], np.arange(len(each)), each)
            for each in (grid.values, grid.open_ends, grid.limited)
        )
        # A bound may begin to press anywhere on the way to a limited knot.
        return Intervals(ends, (loose < 1) & (limited <= 0), special.softmax(-scans[:, 0], axis=1))


class _OutcomeProposal:
    """The importance sampler: one Student distribution for each cell, mixed by their masses."""

    def __init__(self, surfaces: Surfaces) -> None:
        self.surfaces, grid = surfaces, surfaces.grid
        degrees = 1 / np.maximum(surfaces.inverse_degrees, 1 / MOST_DEGREES)
        self.degrees = DEGREES_STEP ** np.round(np.log(degrees) / np.log(DEGREES_STEP))
        # The move of the simulations across each cell, standardised, and its squared length.
        self.steps = np.diff(surfaces.means, axis=1) / surfaces.scales[:, :-1]
        self.lengths = (self.steps**2).sum(axis=2)
        # The outcomes fill a tube around the path. Its volume is its length, and a cap at each end.
        caps = np.concatenate([[True], ~grid.joined, [True]])
        masses = np.sqrt((self.lengths + np.diff(grid.roots) ** 2) / (2 * np.pi)) + 1e-12
        masses += 0.5 * (caps[:-2] | caps[2:])
        heights = (grid.roots[:-1] + grid.roots[1:]) ** 2 / 8 + grid.bottoms[:-1]
        heights = np.where(grid.joined, heights, np.inf)
        stretches = np.linalg.slogdet(surfaces.frames)[1][:, grid.branch_of[:-1]]
        masses *= special.softmax(stretches - heights, axis=1)
        self.masses = masses / masses.sum(axis=1, keepdims=True)
        self.log_peaks = np.log(self.masses + 1e-300) - surfaces.log_volumes[:, :-1]
        self.log_peaks -= np.log1p(self.lengths / 4) / 2 + stretches

    def draw(self) -> Matrix:
        """Outcomes by set, then measurement, then outcome."""
        surfaces, count = self.surfaces, self.surfaces.count
        uniform, normal = _draws(count)
        cells = [np.searchsorted(each[:-1], uniform[:, 0]) for each in self.masses.cumsum(axis=1)]
        at = np.arange(len(cells))[:, None], np.array(cells)
        normal = normal / np.array([_chi(each, count) for each in self.degrees])[..., None]
        moves = normal[..., 1:] + self.steps[at] * (1 + normal[..., :1]) / 2
        own = surfaces.means[at] + surfaces.scales[at] * moves
        branch = at[0], surfaces.grid.branch_of[at[1]]
        turned = (surfaces.frames[branch] @ own[..., None])[..., 0]
        return (surfaces.shifts[branch] + turned).transpose(0, 2, 1)

    def log_density(self, k: int, residuals: Matrix) -> Vector:
        """Of set k, up to a constant, from the outcomes' standardised residuals at each node."""
        used, degrees = np.flatnonzero(self.masses[k] > 1e-9), self.degrees[k]
        steps = self.steps[k, used]
        centred = residuals[used] - steps[..., None] / 2
        along = np.einsum("ijk,ij->ik", centred, steps) ** 2 / (4 + self.lengths[k, used, None])
        squares = np.maximum(np.einsum("ijk,ijk->ik", centred, centred) - along, 0)
        tails = (degrees + self.surfaces.count) / 2 * np.log(1 + squares / degrees)
        terms = self.log_peaks[k, used, None] - tails
        highest = terms.max(axis=0)
        return highest + np.log(np.exp(terms - highest).sum(axis=0))


@cache
def _draws(count: int) -> tuple[Matrix, Matrix]:
    """For each outcome: uniform numbers for its cell and its σ; normal ones for place and noise.

    They are Sobol points and their mirror images, so that what is linear in the outcome cancels.
    All candidates get the same, which keeps chance out of their order.
    """
    from scipy.stats import qmc  # slow to import, and most analyses need none of it

    half = qmc.Sobol(count + 3, rng=0).random(OUTCOMES // 2)
    points = np.vstack([half, 1 - half])
    # The first dimensions are the most even, and go to the noise and the cell.
    return points[:, [1, 3]], special.ndtri(points[:, [2, 0, *range(4, count + 3)]])


@cache
def _chi(degrees: float, count: int) -> Vector:
    """What divides a normal draw to make it Student's."""
    quantiles = _draws(count)[0][: OUTCOMES // 2, 1]
    return np.tile(np.sqrt(special.gammaincinv(degrees / 2, quantiles) * 2 / degrees), 2)
