"""A target's path, cut into cells so short that everything is linear within each.

The nodes between the cells are interpolated from the knots by monotone cubics. The profile is kept
as its signed root, ±√(2 · rise), which is a straight line where the profile is a parabola.
"""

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
        lasts = np.cumsum(counts) - 1
        # Whether a cell leads from each node to the next.
        self.joined = ~np.isin(np.arange(lasts[-1]), lasts)
        # 1 at a node that ends a branch with the profile still open.
        self.open_ends = np.zeros(len(self.values))
        ends = np.column_stack([lasts + 1 - counts, lasts])
        self.open_ends[ends] = np.logical_not([branch.jumps for branch in branches])
        self.patched = np.any([branch.patched for branch in branches], axis=0)
        self._links = self._linked()
        knots = np.eye(len(roots))
        self._summed = np.linalg.pinv(knots[self._links[1]] - knots[self._links[0]])

    def at_nodes(self, columns: Matrix) -> Matrix:
        """Interpolate columns from the knots to the nodes."""
        parts = np.split(columns, self._firsts[1:-1])
        return np.vstack([cut.at_nodes(part) for cut, part in zip(self._nodes, parts, strict=True)])

    def standardised(self, sets: RowSets) -> tuple[Matrix, Matrix]:
        """By set, node and row: where it lies in standard deviations, and the log of its scale.

        A step from knot to knot is divided by the standard deviation *there*, which comes from the
        noise and the other parameters, and the steps are summed. Comparing distant knots at once
        would mistake the curvature of a poorly determined parameter's effect for information.
        """
        first, second = self._links
        sigmas, log_scales = self.sigmas[:, sets], self.log_scales[:, sets]
        # With an estimated σ taken out, a linear model has the same covariance everywhere.
        units, means = sigmas / np.exp(log_scales), self.means[:, sets]
        steps = (means[second] - means[first]) / np.sqrt(units[first] * units[second])
        factors = self.covariance_factors[:, sets] / sigmas[..., None]
        covariances = factors @ factors.swapaxes(2, 3)
        covariances = (covariances[first] + covariances[second]) / 2
        errors = MODEL_ERROR**2 * ((factors[second] - factors[first]) ** 2).sum(axis=3)
        values, vectors = np.linalg.eigh(covariances + errors[..., None] * np.eye(sets.shape[1]))
        along = np.einsum("...jk,...j->...k", vectors, steps) / np.sqrt(1 + np.maximum(values, 0))
        moves = np.einsum("...jk,...k->...j", vectors, along).reshape(len(first), -1)
        nodes = self.at_nodes(np.hstack([self._summed @ moves, log_scales.reshape(len(means), -1)]))
        places, log_scales = nodes.reshape(len(nodes), 2, *sets.shape).transpose(1, 2, 0, 3)
        return places, log_scales

    def _linked(self) -> Matrix:
        """Pairs of knots: the neighbours in a branch, and the nearest two between branches."""
        places = np.vstack([branch.places for branch in self.branches])
        links = [(knot - 1, knot) for knot in range(len(places)) if knot not in self._firsts]
        for first, last in zip(self._firsts[1:-1], self._firsts[2:], strict=True):
            distances = cdist(places[:first], places[first:last])
            earlier, own = np.unravel_index(distances.argmin(), distances.shape)
            links.append((int(earlier), int(first + own)))
        return np.transpose(links)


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
