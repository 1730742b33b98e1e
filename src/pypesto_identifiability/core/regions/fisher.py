"""The Fisher ellipse of some parameters, and whether there is one.

    (θ − θ̂)ᵀ C⁻¹ (θ − θ̂) = 2 T

C is their block of the inverse Fisher matrix. For a linear model this is the region's boundary.
Lengths in a plane are measured in "Fisher radii", in which the ellipse is the unit circle.
"""

from collections.abc import Sequence

import numpy as np

from ..likelihood.box import Box, Mask, Matrix
from ..optimize.quadratic_model import Local, QuadraticModel

# A variance that the other parameters inflate by more is lost in the error of the derivatives.
MAX_INFLATION = 1e9
MAX_INFLATION_BY_DIFFERENCES = 1e6
# On a log scale, a parameter with a larger standard error has no effect to speak of.
MAX_DECADES = 300


def marginal_covariance(
    local: Local, box: Box, coordinates: Sequence[int], held: Sequence[int] = ()
) -> tuple[Matrix, Mask]:
    """The inverse Fisher matrix of some coordinates, and which of them it leaves undetermined.

    The other parameters follow unless they are `held`, and may be as flat as they like.
    """
    model = QuadraticModel(local, box, held, fisher_only=True)
    information = model.information * np.outer(model.movable, model.movable)
    diagonal = abs(information.diagonal())
    scale = 1 / np.sqrt(np.maximum(diagonal, 1e-40 / model.units**2))
    values, vectors = np.linalg.eigh(information * np.outer(scale, scale))
    rows = vectors[list(coordinates)]
    inflation = (rows / (abs(values) + 1e-14)) @ rows.T
    covariance = inflation * np.outer(scale[list(coordinates)], scale[list(coordinates)])
    most = MAX_INFLATION_BY_DIFFERENCES if local.point.fisher is None else MAX_INFLATION
    decades = np.sqrt(covariance.diagonal()) * box.log_base[list(coordinates)] / np.log(10)
    return covariance, (inflation.diagonal() > most) | (decades > MAX_DECADES)


def whitening(covariance: Matrix, rise: float, widths: Matrix) -> Matrix:
    """The map from the unit ball to the Fisher ellipsoid, shrunk where that dwarfs the box."""
    spread = np.sqrt(2 * rise * covariance.diagonal())
    correlation = 2 * rise * covariance / np.outer(spread, spread)
    information = np.linalg.inv(correlation + 1e-13 * np.eye(len(spread)))
    information += np.diag((spread / widths) ** 2)
    return spread[:, None] * np.linalg.cholesky(np.linalg.inv(information))
