"""A target's path, cut into cells so short that everything is linear within each.

The nodes between the cells are interpolated from the knots by monotone cubics. The profile is kept
as its signed root, ±√(2 · rise), which is a straight line where the profile is a parabola.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from ..likelihood.box import Matrix, Vector
from .paths import Branch, ProfilePath, curve_through

# Sets of candidate rows that would be measured together, one set in each row.
RowSets = NDArray[np.int64]

# The cells between two knots.
CELLS = 3
# A branch is extrapolated by this much of its root, far past where a likely outcome puts an end.
EXTRAPOLATION = 4.0
# The error of a linearisation is taken as this fraction of the covariance factor's change between
# two knots.
MODEL_ERROR = 0.1


class Standardised(NamedTuple):
    """The simulations of some sets. Each array's first axis is the set, and its last the row."""

    # By node: the place in standard deviations of its own branch, and the log of their scale.
    places: Matrix
    log_scales: Matrix
    # By branch: its place z is the outcome shift + frame · z, in the units of the first branch.
    shifts: Matrix
    frames: Matrix


class CellGrid:
    """The nodes of all branches, one after the other."""

    def __init__(self, path: ProfilePath) -> None:
        self.branches, self.noise_covariance_factor = branches, _ = path
        self._nodes = [_BranchNodes(branch) for branch in branches]
        self._firsts = np.cumsum([0, *(len(branch.values) for branch in branches)])
        self.means, self.sigmas, self.covariance_factors, log_scales, roots, limited = (
            np.concatenate([getattr(branch, name) for branch in branches])
            for name in ("means", "sigmas", "covariance_factors", "log_scales", "roots", "limited")
        )
        # Of the change that the noise parameters make to σ, only what other parameters do not undo.
        self.statistics = np.concatenate([each.bottom + each.roots**2 / 2 for each in branches])
        actual = np.log(self.sigmas / self.sigmas[self.statistics.argmin()])
        self.log_scales = np.clip(log_scales, np.minimum(actual, 0), np.maximum(actual, 0))
        self.values = np.concatenate([cut.values for cut in self._nodes])
        self.roots, self.limited = self.at_nodes(np.column_stack([roots, limited])).T.copy()
        counts = [len(cut.values) for cut in self._nodes]
        self.bottoms = np.repeat([branch.bottom for branch in branches], counts)
        self.branch_of = np.repeat(np.arange(len(counts)), counts)
        lasts = np.cumsum(counts) - 1
        # Whether a cell leads from each node to the next.
        self.joined = ~np.isin(np.arange(lasts[-1]), lasts)
        # 1 at a node that ends a branch with the profile still open.
        self.open_ends = np.zeros(len(self.values))
        ends = np.column_stack([lasts + 1 - counts, lasts])
        self.open_ends[ends] = np.logical_not([branch.jumps for branch in branches])
        self.patched = np.any([branch.patched for branch in branches], axis=0)
        self._links = self._linked()

    def at_nodes(self, columns: Matrix) -> Matrix:
        """Interpolate columns from the knots to the nodes."""
        parts = np.split(columns, self._firsts[1:-1])
        return np.vstack([cut.at_nodes(part) for cut, part in zip(self._nodes, parts, strict=True)])

    def standardised(self, sets: RowSets) -> Standardised:
        """Where the simulations of each set lie, in standard deviations.

        A step from knot to knot is divided by the standard deviation *there*, which comes from the
        noise and the other parameters, and the steps are summed. Comparing distant knots at once
        would mistake the curvature of a poorly determined parameter's effect for information.
        """
        sigmas, log_scales = self.sigmas[:, sets], self.log_scales[:, sets]
        # With an estimated σ taken out, a linear model has the same covariance everywhere.
        units, means = sigmas / np.exp(log_scales), self.means[:, sets]
        factors = self.covariance_factors[:, sets] / sigmas[..., None]
        covariances = factors @ factors.swapaxes(2, 3)
        errors = MODEL_ERROR**2 * (np.diff(factors, axis=0) ** 2).sum(axis=3)
        between = (covariances[:-1] + covariances[1:]) / 2
        steps = np.diff(means, axis=0) / np.sqrt(units[:-1] * units[1:])
        moves = _times(_whitening(between + errors[..., None] * np.eye(sets.shape[1])), steps)
        moves[self._firsts[1:-1] - 1] = 0.0
        places = np.concatenate([np.zeros_like(means[:1]), moves.cumsum(axis=0)])

        # An outcome is the same for all branches, but each measures it by its own deviations.
        shifts, frames = [places[0]], [np.eye(sets.shape[1]) * np.ones((len(sets), 1, 1))]
        for earlier, own in self._links:
            branch = np.searchsorted(self._firsts, earlier, "right") - 1
            there, here = (_whitening(covariances[k]) / units[k, :, None] for k in (earlier, own))
            frame = frames[branch] @ there @ np.linalg.inv(here)
            place = places[earlier] + _times(there, means[own] - means[earlier])
            shifts.append(
                shifts[branch] + _times(frames[branch], place) - _times(frame, places[own])
            )
            frames.append(frame)
        nodes = self.at_nodes(np.stack([places, log_scales], axis=1).reshape(len(means), -1))
        places, log_scales = nodes.reshape(len(nodes), 2, *sets.shape).transpose(1, 2, 0, 3)
        return Standardised(places, log_scales, np.stack(shifts, axis=1), np.stack(frames, axis=1))

    def _linked(self) -> list[tuple[int, int]]:
        """For each further branch: the nearest two knots of an earlier branch and of itself."""
        places, links = np.vstack([branch.places for branch in self.branches]), []
        for first, last in zip(self._firsts[1:-1], self._firsts[2:], strict=True):
            distances = cdist(places[:first], places[first:last])
            earlier, own = np.unravel_index(distances.argmin(), distances.shape)
            links.append((int(earlier), int(first + own)))
        return links


def _whitening(covariances: Matrix) -> Matrix:
    """(I + S)^(−1/2), for each S."""
    values, vectors = np.linalg.eigh(covariances.astype(float))
    return vectors / np.sqrt(1 + np.maximum(values, 0))[..., None, :] @ vectors.swapaxes(-1, -2)


def _times(matrices: Matrix, vectors: Matrix) -> Matrix:
    return np.einsum("...jk,...k->...j", matrices, vectors)


class _BranchNodes:
    """The nodes of one branch. The outermost lie on the straight line through its last knots."""

    def __init__(self, branch: Branch) -> None:
        self.knots, count = branch.values, len(branch.values)
        places = np.arange((count - 1) * CELLS + 1) / CELLS
        self.inner = np.interp(places, np.arange(count), self.knots)
        steps, rises = _outward(branch.values), _outward(branch.roots)
        with np.errstate(divide="ignore"):
            lengths = np.minimum(EXTRAPOLATION / abs(rises), np.ptp(self.knots) / abs(steps))
        lengths = np.minimum(lengths, (branch.limits - self.knots[[0, -1]]) / steps)
        # Nothing is known out there, so a profile that falls is not continued.
        self.lengths = np.maximum(lengths, 0) * (rises * branch.roots[[0, -1]] >= 0)
        outer = self.knots[[0, -1]] + self.lengths * steps
        self.values = np.concatenate([outer[:1], self.inner, outer[1:]])

    def at_nodes(self, columns: Matrix) -> Matrix:
        outer = columns[[0, -1]] + self.lengths[:, None] * _outward(columns)
        return np.vstack([outer[0], curve_through(self.knots, columns)(self.inner), outer[1]])


def _outward(columns: Matrix) -> Vector:
    """The last step below, and the last above."""
    return columns[[0, -1]] - columns[[1, -2]]
