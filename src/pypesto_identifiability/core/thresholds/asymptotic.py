"""Thresholds: what the user assumes about the noise, and the rise T that follows from it.

For k quantities at the level q, with n measurements and p parameters that they determine:

    χ² (Wilks 1938):  T = ½ χ²ₖ(q)                                  as a rise of −log L
    Beale (1960):     T = n/2 · log(1 + k F(q; k, n − p) / (n − p))   as a rise of n/2 · log S

S is the weighted sum of squares. For a bootstrap's threshold, see `calibration`.
"""

from dataclasses import dataclass
from math import ceil, expm1, log1p
from numbers import Real
from typing import Literal

from scipy import special

from ..errors import InputError
from .bootstrap import Bootstrap


@dataclass(frozen=True)
class Threshold:
    """How far the objective may rise before a value is rejected.

    With J the objective and θ̂ the best fit, a parameter set θ is not rejected if J(θ) − J(θ̂) ≤ T.
    The right T depends on what you assume about the noise, and each constructor states one
    assumption:

    - `Threshold.chi_square`: σ is known, or the data are many.
    - `Threshold.beale`: the noise is normal, and one σ is unknown.
    - `Threshold.bootstrap_calibrated`: neither holds, or the model is far from linear.

    A threshold that does not suit the problem is refused before any work.

    Attributes
    ----------
    kind : str
        The name of the constructor that made it.
    level : float
        The confidence level.
    bootstrap : Bootstrap or None
        What calibrates it, if anything does.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> pid.Threshold.chi_square(0.9)
    Threshold(kind='chi_square', level=0.9, bootstrap=None)
    """

    kind: Literal["chi_square", "beale", "bootstrap_calibrated"]
    level: float
    bootstrap: Bootstrap | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.level, Real) or not 0 < self.level < 1:
            raise InputError(f"The level must lie between 0 and 1, like 0.95, not {self.level!r}.")
        if self.kind != "bootstrap_calibrated":
            return
        if not isinstance(self.bootstrap, Bootstrap):
            raise InputError(
                "bootstrap_calibrated needs a bootstrap, such as ParametricBootstrap(), "
                f"not {self.bootstrap!r}."
            )
        if quantile_rank(self.bootstrap.replicates, self.level) > self.bootstrap.replicates:
            raise InputError(
                f"{self.bootstrap.replicates} replicates are too few for the level {self.level:g}: "
                f"it takes at least {ceil(self.level / (1 - self.level) - 1e-9)}."
            )

    @classmethod
    def chi_square(cls, level: float = 0.95) -> "Threshold":
        """The χ² threshold, which assumes the right noise model and many data (Wilks' theorem).

        For one quantity, the negative log-likelihood may rise by

            T = χ²₁(level) / 2

        which is 1.92 at 95 %. With an estimated σ and few data, it covers too little.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        Threshold

        Examples
        --------
        >>> import pypesto_identifiability as pid
        >>> data = [4.1, 5.6, 4.8, 5.3, 4.4, 5.9, 5.0, 4.9]
        >>> problem = pid.model_problem(lambda p: [p[0]] * 8, data, {"mean": (0, 10)}, sigma=0.6)
        >>> threshold = pid.Threshold.chi_square(0.95)
        >>> found = pid.parameter_profile(problem, {"mean": 5}, threshold=threshold)
        >>> round(found.intervals["mean"].lower, 2), round(found.intervals["mean"].upper, 2)
        (4.58, 5.42)
        """
        return cls("chi_square", level)

    @classmethod
    def beale(cls, level: float = 0.95) -> "Threshold":
        """Beale's threshold, for independent normal errors whose σ is known up to one factor.

        For one quantity, with n data and p parameters, the sum of squares may rise from its
        minimum Ŝ by

            T = Ŝ · F(level; 1, n − p) / (n − p)

        For a linear model this gives the exact t interval. σ itself gets no interval.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        Threshold

        Examples
        --------
        >>> import pypesto_identifiability as pid
        >>> data = [4.1, 5.6, 4.8, 5.3, 4.4, 5.9, 5.0, 4.9]
        >>> problem = pid.model_problem(lambda p: [p[0]] * 8, data, {"mean": (0, 10)})
        >>> threshold = pid.Threshold.beale(0.95)
        >>> found = pid.parameter_profile(problem, {"mean": 5}, threshold=threshold)
        >>> round(found.intervals["mean"].lower, 2), round(found.intervals["mean"].upper, 2)
        (4.5, 5.5)
        """
        return cls("beale", level)

    @classmethod
    def bootstrap_calibrated(cls, bootstrap: Bootstrap, level: float = 0.95) -> "Threshold":
        """A threshold that a bootstrap finds for each quantity, at the cost of many more fits.

        Each of B replicates of the data is fitted freely, and again with the quantity held at its
        estimate. T is the ⌈(B + 1) · level⌉-th smallest of the B rises of the objective, so 95 %
        takes at least 19 replicates.

        Parameters
        ----------
        bootstrap : Bootstrap
            How to draw the replicates: a `ParametricBootstrap`, `ResidualBootstrap` or
            `WildBootstrap`.
        level : float, default 0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        Threshold

        Examples
        --------
        >>> import pypesto_identifiability as pid
        >>> data = [4.1, 5.6, 4.8, 5.3, 4.4, 5.9, 5.0, 4.9]
        >>> problem = pid.model_problem(lambda p: [p[0]] * 8, data, {"mean": (0, 10)}, sigma=0.6)
        >>> threshold = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(39), 0.95)
        >>> found = pid.parameter_profile(problem, {"mean": 5}, threshold=threshold)
        >>> len(found.parameters["mean"].calibration.rises)
        39
        """
        return cls("bootstrap_calibrated", level, bootstrap)


def quantile_rank(count: int, level: float) -> int:
    """The rank ⌈(count + 1) · level⌉ of the threshold among sorted rises, counting from 1."""
    return ceil((count + 1) * level - 1e-9)


def chi_square_rise(level: float, degrees: int) -> float:
    return float(special.gammaincinv(degrees / 2, level))


def beale_rise(level: float, degrees: int, rows: int, rank: int) -> float:
    """Beale's threshold, as a rise of n/2 · log S."""
    excess = degrees * float(special.fdtri(degrees, rows - rank, level)) / (rows - rank)
    return rows / 2 * log1p(excess)


def chi_square_coverage(level: float, rows: int, parameters: int) -> float:
    """What a χ² interval covers in a linear model with an estimated σ."""
    degrees = max(rows - parameters, 1)
    return float(special.fdtr(1, degrees, degrees * expm1(2 * chi_square_rise(level, 1) / rows)))
