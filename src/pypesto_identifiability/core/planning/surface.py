"""The two-dimensional profile of a target and the outcome of some new measurements.

At each value of the target, the outcome z adds what a refit of the other parameters leaves of its
misfit: with their effect linearised, ½ rᵀ(Σ + S)⁻¹r, where r is z less the simulation there, Σ its
noise and S the covariance that those parameters leave. For a linear model that is exact.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from ..likelihood.box import Mask, Matrix, Vector
from .ends import new_ends
from .grid import CellGrid

# Quasi-random outcomes for each candidate: enough for a chance to within a few percent.
OUTCOMES = 128


class Intervals(NamedTuple):
    """A target's interval for each outcome: lower ends, then upper ends."""

    ends: Matrix
    closed: Mask
    # Importance weights, which sum to 1, for the density exp(−validation profile).
    weights: Vector


class Surface:
    """`rows` are measured together. One that is named twice is a replicate."""

    def __init__(self, grid: CellGrid, rows: Sequence[int]) -> None:
        self.grid, self.count, chosen = grid, len(rows), list(rows)
        no_rows = np.empty((len(grid.values), 0))
        self.means, log_scales = grid.standardised(chosen) if chosen else (no_rows, no_rows)
        self.scales, self.log_volumes = np.exp(log_scales), log_scales.sum(axis=1)
        self.offsets = grid.bottoms + self.log_volumes
        noise = grid.noise_covariance_factor[chosen].sum(axis=0) / max(self.count, 1)
        # The log of a σ from n data has the variance 1/2n. Under one datum it is simply unknown.
        self.inverse_degrees = min(2 * float(noise @ noise), 1.0)

    def intervals(self, rise: float) -> Intervals:
        """The target's intervals under outcomes that are drawn from this surface itself.

        Those of another target's surface could lie where this one's linearisation is far off.
        """
        grid = self.grid
        proposal = _OutcomeProposal(self) if self.count else None
        outcomes = proposal.draw() if proposal else np.empty((0, 1))
        residuals = (outcomes - self.means[..., None]) / self.scales[..., None]
        scan = new_ends(
            grid.values,
            grid.roots,
            self.offsets,
            grid.joined,
            residuals,
            self.inverse_degrees,
            rise,
        )
        log_weights = -scan[0] - (proposal.log_density(residuals) if proposal else 0.0)
        weights = np.exp(log_weights - log_weights.max())
        ends, loose, limited = (
            np.interp(scan[1:], np.arange(len(each)), each)
            for each in (grid.values, grid.open_ends, grid.limited)
        )
        return Intervals(ends, (loose < 1) & (limited < 0.5), weights / weights.sum())


class _OutcomeProposal:
    """The importance sampler: one Student distribution for each cell, mixed by their masses."""

    def __init__(self, surface: Surface) -> None:
        self.surface, grid = surface, surface.grid
        self.degrees = 1 / max(surface.inverse_degrees, 1e-9)
        # The move of the simulations across each cell, standardised, and its squared length.
        self.steps = np.diff(surface.means, axis=0) / surface.scales[:-1]
        self.lengths = (self.steps**2).sum(axis=1)
        self.log_volumes = surface.log_volumes[:-1]
        # The outcomes fill a tube around the path. Its volume is its length, and a cap at each end.
        caps = np.pad(~grid.joined, 1, constant_values=True)
        masses = np.sqrt((self.lengths + np.diff(grid.roots) ** 2) / (2 * np.pi)) + 1e-12
        masses += 0.5 * (caps[:-2] | caps[2:])
        heights = (grid.roots[:-1] + grid.roots[1:]) ** 2 / 8 + grid.bottoms[:-1]
        heights = np.where(grid.joined, heights, np.inf)
        masses *= np.exp(heights.min() - heights)
        self.masses = masses / masses.sum()

    def draw(self) -> Matrix:
        """Outcomes, in columns."""
        surface, count = self.surface, self.surface.count
        uniform, normal = _draws(count)
        cells = np.searchsorted(np.cumsum(self.masses)[:-1], uniform[:, 0])
        normal = normal / _chi(round(self.degrees, 2), count)[:, None]
        moves = normal[:, 1:] + self.steps[cells] * (1 + normal[:, :1]) / 2
        return (surface.means[cells] + surface.scales[cells] * moves).T

    def log_density(self, residuals: Matrix) -> Vector:
        """Up to a constant, from the outcomes' standardised residuals at each node."""
        used = np.flatnonzero(self.masses > 1e-9)
        steps, lengths = self.steps[used], self.lengths[used, None]
        centred = residuals[used] - steps[..., None] / 2
        along = np.einsum("ijk,ij->ik", centred, steps) ** 2 / (4 + lengths)
        squares = np.maximum((centred**2).sum(axis=1) - along, 0)
        peaks = (np.log(self.masses[used]) - self.log_volumes[used])[:, None]
        tails = (self.degrees + self.surface.count) * np.log1p(squares / self.degrees)
        terms = peaks - (np.log1p(lengths / 4) + tails) / 2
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


@lru_cache(maxsize=256)
def _chi(degrees: float, count: int) -> Vector:
    """What divides a normal draw to make it Student's."""
    quantiles = np.tile(_draws(count)[0][: OUTCOMES // 2, 1], 2)
    return np.sqrt(special.gammaincinv(degrees / 2, quantiles) * 2 / degrees)
