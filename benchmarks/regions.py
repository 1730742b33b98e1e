"""The 68.27 % region of the supernovae: our march, the paper's scheme, and a grid.

Run it with the Union2.1 table: python benchmarks/regions.py SCPUnion2.1_mu_vs_z.txt
"""

import argparse
import sys
import time
from pathlib import Path

import contourpy
import numpy as np
from page import publish
from scipy import integrate, optimize

import pypesto_identifiability as pid

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from supernovae_model import GUESS, Supernovae

THRESHOLD = pid.Threshold.chi_square(0.6827)
ACCURACY = 1e-5


class Counted:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, point):
        self.calls += 1
        return self.function(point)


def integral_curve(data, fit, ceiling, rtol):
    """One line search, then RK45 along the field (∂₂ℓ, −∂₁ℓ), once round the fit."""
    objective, gradient = Counted(data.objective), Counted(data.gradient)
    reach = optimize.brentq(lambda s: objective(fit + np.array([s, 0])) - ceiling, 0, 0.5)

    def field(_, point):
        first, second = gradient(point)
        return [-second, first]

    def returned(time, point):
        # The curve leaves upward from the right of the fit, and next does so when it is closed.
        return point[1] - fit[1] if time else 1.0

    returned.terminal, returned.direction = True, 1
    start = fit + np.array([reach, 0])
    curve = integrate.solve_ivp(
        field, (0, 1e3), start, rtol=rtol, atol=rtol / 100, events=returned, dense_output=True
    )
    return curve.sol(np.linspace(0, curve.t[-1], 1024)).T, objective.calls, gradient.calls


def grid_contour(data, boundary, ceiling, size):
    """Marching squares on a grid that is given the region's extent for free."""
    low, high = boundary.min(axis=0), boundary.max(axis=0)
    xs, ys = np.linspace(low - 0.01 * (high - low), high + 0.01 * (high - low), size).T
    values = [[data.objective((x, y)) for x in xs] for y in ys]
    points = np.vstack(contourpy.contour_generator(xs, ys, values).lines(ceiling))
    return np.vstack([points, (points[1:] + points[:-1]) / 2]), size**2, 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    data = Supernovae(parser.parse_args().table)
    # The first call loads the compiled kernels.
    region = pid.confidence_region(data.problem(), GUESS, threshold=THRESHOLD)
    fit, rise = np.array(list(region.fit.parameters.values())), region.contours[0].threshold
    ceiling = data.objective(fit) + rise

    def ours():
        found = pid.confidence_region(data.problem(), GUESS, threshold=THRESHOLD)
        return found.boundary, found.cost.objective_calls, found.cost.gradient_calls

    rows = []

    def report(name, method, *arguments):
        started = time.process_time()
        points, values, gradients = method(*arguments)
        seconds = time.process_time() - started
        error = max(abs(data.objective(point) - ceiling) for point in points) / rise
        rows.append([name, f"{error:.1e}", f"{values:,}", gradients, f"{seconds:.2f}"])
        return error, seconds

    report("`confidence_region`", ours)
    for rtol in 10.0 ** -np.arange(5, 11):
        if report(f"RK45, rtol {rtol:.0e}", integral_curve, data, fit, ceiling, rtol)[0] < ACCURACY:
            break
    for size in (100, 200):
        error, seconds = report(
            f"Grid, {size}²", grid_contour, data, region.boundary, ceiling, size
        )
    # A grid's error falls with the square of its spacing, so in proportion to its points.
    more = error / ACCURACY
    values = f"{more * size**2:.1e}"
    rows.append(["Grid, extrapolated", f"{ACCURACY:.1e}", values, 0, f"{more * seconds:.0f}"])
    publish("regions", "Method|Error|Values|Gradients|CPU s", rows)


if __name__ == "__main__":
    main()
