"""The ways in which residuals can differ from noise."""

from enum import StrEnum


class Fault(StrEnum):
    """What a test looks for."""

    # A smooth pattern in time, or against the fitted value.
    TREND = "trend"
    CURVATURE = "curvature"
    # Neighbours in time lie on the same side of the fit.
    RUNS = "runs"
    # Replicates agree better with each other than with the fit.
    LACK_OF_FIT = "lack_of_fit"
    # Whole series lie above the fit and others below it, as subjects that differ do.
    OFFSETS = "offsets"
    OUTLIER = "outlier"
    # The residuals grow or shrink with the fitted value.
    SPREAD = "spread"
    # They are larger than the noise model allows.
    EXCESS = "excess"
