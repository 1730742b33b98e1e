"""The dense scan of a curve's terms in time alone, which cost no simulation.

A pulse such as exp(−((time − 333) / 0.001)²) lies between the points of any grid. But the argument
u of its function has a root or an extremum there. So each cell of a grid is subdivided in which
u(t_i)·u(t_i+1) < 0, or beside which the differences u(t_i+1) − u(t_i) change their sign, until
the cells are narrow.
"""

from typing import NamedTuple

import numpy as np

from ..likelihood.box import Mask, Matrix, Vector
from .curve import TINY, TimeCourse
from .pending import Pending

# The cells of the first grid, and those into which a cell is split to close in on something.
CELLS, ZOOM = 2048, 32
MAX_POINTS = 2**20
# An extremum is found once its neighbours differ from it by less than this share.
LEVEL = 1e-6


class Scan(NamedTuple):
    # Of the switching functions.
    roots: Vector
    # Ever closer to each feature. The curve is not resolved until its series fit it at these.
    probes: Vector


def inner_shares(cells: int) -> Vector:
    """Points that split the range from 0 to 1, off centre so that no round number is among them."""
    return (np.arange(cells) + np.sqrt(2) - 1) / cells


def scan(
    curve: TimeCourse, times: Vector, narrowest: float | Vector, most: int = MAX_POINTS
) -> Pending[Scan]:
    """From a grid of ascending `times`, whose cells are split down to a width of `narrowest`.

    Raises `SimulationError` if that takes more than `most` points.
    """
    if curve.terms is None:
        return Scan(np.zeros(0), np.zeros(0))
    switchings, others = yield from curve.terms(times)
    count, values = len(switchings), np.vstack([switchings, others])
    finest, probes = np.broadcast_to(narrowest, times.shape), [np.zeros(0)]
    while True:
        # A switching function that comes to rest at 0 switches too.
        signs = (values > 0).astype(np.int8) - (values < 0)
        switches = signs[:count, 1:] != signs[:count, :-1]
        crosses = signs[count:, 1:] * signs[count:, :-1] < 0
        is_marked = switches.any(axis=0) | crosses.any(axis=0) | _beside_extrema(values)
        widths = np.diff(times)
        if not len(cells := np.flatnonzero(is_marked & (widths > finest[1:]))):
            break
        if len(times) + ZOOM * len(cells) > most:
            raise curve.too_fast(times[0], times[-1])
        probes += [times[cells], times[cells + 1]]
        new = (times[cells, None] + widths[cells, None] * inner_shares(ZOOM)).ravel()
        places = np.repeat(cells + 1, ZOOM)
        values = np.insert(values, places, np.vstack((yield from curve.terms(new))), axis=1)
        times, finest = np.insert(times, places, new), np.insert(finest, places, finest[places])
    rows, cells = np.nonzero(switches)
    before, after = values[rows, cells], values[rows, cells + 1]
    roots = times[cells] + widths[cells] * np.nan_to_num(before / (before - after), nan=0.5)
    return Scan(np.unique(roots), np.unique(np.concatenate(probes)))


def _beside_extrema(values: Matrix) -> Mask:
    """The cells on both sides of each point at which some row turns."""
    rises = np.diff(values)
    up, down = rises > 0, rises < 0
    rows, cells = np.nonzero(up[:, :-1] & down[:, 1:] | down[:, :-1] & up[:, 1:])
    depth = abs(rises[rows, cells] - rises[rows, cells + 1])
    cells = cells[depth > LEVEL * abs(values[rows, cells + 1]) + TINY]
    is_marked = np.zeros(rises.shape[1], bool)
    is_marked[cells] = is_marked[cells + 1] = True
    return is_marked
