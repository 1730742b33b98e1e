"""A target's path, cut into cells so short that all is linear in each."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ..likelihood.box import Mask, Matrix, Vector
from .paths import Branch, Path, curve_through

# The cells between two knots.
CELLS = 3
# A branch is extrapolated by this much of its root, far past where a likely outcome puts an end.
EXTRAPOLATION = 4.0


class _Nodes(NamedTuple):
    values: Vector
    bottoms: Vector
    # The root, the means and the log σ.
    columns: Matrix
    # Whether a cell leads on from each node.
    joined: Mask
    # 1 at a node that ends a branch with the profile still open.
    loose_ends: Vector


class Grid:
    """The nodes of all branches, one after the other."""

    def __init__(self, path: Path) -> None:
        branches, self.noise_slack = path
        parts, shares = zip(*map(_nodes, branches), strict=True)
        nodes = _Nodes(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
        self.values, self.bottoms, self.loose_ends = nodes.values, nodes.bottoms, nodes.loose_ends
        self.roots, self.joined = nodes.columns[:, 0].copy(), nodes.joined[:-1]
        self.means, self.log_sigmas = np.hsplit(nodes.columns[:, 1:], 2)
        # The share of each knot in each node, for what is only interpolated linearly.
        self.shares = block_diag(*shares)
        self.slacks = np.concatenate([branch.slacks for branch in branches])
        self.limited = self.shares @ np.concatenate([branch.limited for branch in branches])
        self.patched = np.any([branch.patched for branch in branches], axis=0)


def _nodes(branch: Branch) -> tuple[_Nodes, Matrix]:
    knots = np.arange(len(branch.values))
    places = np.arange(knots[-1] * CELLS + 1) / CELLS
    values = np.interp(places, knots, branch.values)
    known = np.column_stack([branch.roots, branch.means, branch.log_sigmas])
    first, last = (_extrapolated(branch, known, end) for end in (0, -1))
    columns = np.vstack([first[1], curve_through(branch.values, known)(values), last[1]])
    count = len(columns)
    loose_ends = np.zeros(count)
    loose_ends[[0, -1]] = np.logical_not(branch.jumps)
    nodes = _Nodes(
        np.concatenate([[first[0]], values, [last[0]]]),
        np.full(count, branch.bottom),
        columns,
        np.arange(count) < count - 1,
        loose_ends,
    )
    return nodes, np.maximum(1 - abs(np.pad(places, 1, mode="edge")[:, None] - knots), 0)


def _extrapolated(branch: Branch, columns: Matrix, end: int) -> tuple[float, Vector]:
    """A last node on the straight line through the outermost knots, within the branch's limits."""
    inner, values = 1 if end == 0 else -2, branch.values
    step, change = values[end] - values[inner], columns[end] - columns[inner]
    with np.errstate(divide="ignore"):
        lengths = (EXTRAPOLATION / abs(change[0]), np.ptp(values) / abs(step))
    times = max(min(*lengths, (branch.limits[end] - values[end]) / step), 0.0)
    # Nothing is known out there, so the profile must not fall.
    change[0] *= change[0] * columns[end, 0] >= 0
    return values[end] + times * step, columns[end] + times * change
