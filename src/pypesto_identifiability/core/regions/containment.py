"""Whether points lie in a region, from its boundary alone. All are on the parameters' scales.

A point is inside a closed curve or mesh if a ray from it crosses that an odd number of times.
Beyond three parameters there is no mesh. A point at the offset d from the nearest point of the
boundary is then inside if g·d + ½ dᵀFd ≤ 0, with the gradient g there and the Fisher matrix F.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..likelihood.box import Mask, Matrix

Indices = NDArray[np.int64]


@njit(cache=True, nogil=True)
def in_curves(points: Matrix, boundary: Matrix, starts: Indices) -> Mask:
    """By the parity of the crossings of a ray with closed polygons, which begin at `starts`."""
    inside = np.zeros(len(points), np.bool_)
    for curve in range(len(starts)):
        end = starts[curve + 1] if curve + 1 < len(starts) else len(boundary)
        for row in range(len(points)):
            x, y = points[row]
            for i in range(starts[curve], end - 1):
                low, high = boundary[i, 1], boundary[i + 1, 1]
                if (low > y) != (high > y):
                    fraction = (y - low) / (high - low)
                    if x < boundary[i, 0] + fraction * (boundary[i + 1, 0] - boundary[i, 0]):
                        inside[row] = not inside[row]
    return inside


@njit(cache=True, nogil=True)
def in_mesh(points: Matrix, vertices: Matrix, triangles: Indices) -> Mask:
    """By the parity of the crossings of a ray, along the last axis, with a watertight mesh."""
    inside = np.zeros(len(points), np.bool_)
    order = np.argsort(points[:, 0])
    firsts = points[order, 0]
    for triangle in triangles:
        xs = vertices[triangle, 0]
        for at in range(np.searchsorted(firsts, xs.min()), np.searchsorted(firsts, xs.max())):
            x, y, z = points[order[at]]
            # The plane at x cuts the triangle in a line, and the ray may meet that line.
            below, above = np.nan, np.nan
            low, high = np.nan, np.nan
            for side in range(3):
                a, b = triangle[side], triangle[(side + 1) % 3]
                # Both triangles at an edge must round alike.
                a, b = min(a, b), max(a, b)
                if (vertices[a, 0] > x) == (vertices[b, 0] > x):
                    continue
                fraction = (x - vertices[a, 0]) / (vertices[b, 0] - vertices[a, 0])
                across = vertices[a, 1] + fraction * (vertices[b, 1] - vertices[a, 1])
                height = vertices[a, 2] + fraction * (vertices[b, 2] - vertices[a, 2])
                if across > y:
                    high, above = across, height
                else:
                    low, below = across, height
            if z < below + (y - low) / (high - low) * (above - below):
                inside[order[at]] = not inside[order[at]]
    return inside


@njit(cache=True, nogil=True)
def in_cloud(points: Matrix, boundary: Matrix, gradients: Matrix) -> Mask:
    """By the quadratic model at the nearest point of the level, where the Fisher matrix is 1."""
    inside = np.ones(len(points), np.bool_)
    for row in range(len(points)):
        least = np.inf
        for i in range(len(boundary)):
            square = slope = 0.0
            for axis in range(points.shape[1]):
                offset = points[row, axis] - boundary[i, axis]
                square += offset * offset
                slope += offset * gradients[i, axis]
            if square < least:
                least = square
                inside[row] = slope + square / 2 <= 0
    return inside


def in_solid(points: Matrix, boundary: Matrix, gradients: Matrix, covariance: Matrix) -> Mask:
    """For more than three parameters. Points of the boundary with no gradient are passed over."""
    factor, known = np.linalg.cholesky(covariance), gradients.any(axis=1)
    points, level = (np.linalg.solve(factor, each.T).T.copy() for each in (points, boundary[known]))
    return in_cloud(points, level, gradients[known] @ factor)
