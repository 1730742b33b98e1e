"""Information criteria, and tests of a model that is nested in another."""

from collections.abc import Sequence
from math import log, pi
from typing import NamedTuple

import numpy as np
from scipy import special

from .likelihood.box import Vector
from .likelihood.likelihood import Purpose
from .optimize.constrained import Corrector, Holds, refit
from .optimize.fit import START_ITERATIONS, Optimum, unevaluated
from .optimize.quadratic_model import with_derivatives
from .thresholds.bootstrap import Bootstrap
from .thresholds.calibration import FIT_TOLERANCE, Target, calibrate
from .workspace import Runner


class Criteria(NamedTuple):
    aic: float
    # None without a number of data, and AICc also where they are too few.
    aicc: float | None
    bic: float | None


def criteria(log_likelihood: float, parameters: int, rows: int | None) -> Criteria:
    """Akaike's, Hurvich and Tsai's, and Schwarz's."""
    aic = 2 * parameters - 2 * log_likelihood
    if rows is None:
        return Criteria(aic, None, None)
    spare = rows - parameters - 1
    aicc = aic + 2 * parameters * (parameters + 1) / spare if spare > 0 else None
    return Criteria(aic, aicc, parameters * log(rows) - 2 * log_likelihood)


def squares_log_likelihood(squares: float, rows: int) -> float:
    """Under normal noise with the σ that fits best."""
    return -rows / 2 * (log(2 * pi * squares / rows) + 1)


def chi_square_p_value(statistic: float, degrees: int) -> float:
    """`statistic` is twice the difference in log-likelihood."""
    return float(special.chdtrc(degrees, max(statistic, 0.0)))


def f_p_value(statistic: float, degrees: int, rows: int, rank: int) -> float:
    """The test that goes with Beale's threshold. `statistic` is n · log of the squares' ratio."""
    share = np.expm1(max(statistic, 0.0) / rows)
    return float(special.fdtrc(degrees, rows - rank, share * (rows - rank) / degrees))


def bootstrap_p_value(
    runner: Runner, fit: Optimum, nested: Vector, held: Sequence[int], bootstrap: Bootstrap
) -> float | None:
    """How often data from the nested model give as large a rise. None if too many refits fail.

    `nested` is that model's fit, as a point of the larger one with the coordinates `held`.
    """
    own = runner.workspace.likelihood
    likelihood, solver = own.at(Purpose.TRACE), Corrector(START_ITERATIONS, thorough=True)
    local = refit(likelihood, Holds(tuple(held)), unevaluated(nested), solver, 1e-6).local
    local = with_derivatives(likelihood, local)
    if local.point.failure:
        return None
    null = Optimum(local, own.evaluate(local.point.x).value, fit.noise)
    [found] = calibrate(runner, null, bootstrap, [Target(tuple(held))])
    if found.mostly_failed:
        return None
    as_large = found.rises >= null.objective - fit.objective - FIT_TOLERANCE
    return float(as_large.sum() + 1) / (len(as_large) + 1)
