"""The words in which ends and verdicts are reported."""

from enum import StrEnum

# Objectives this close are one fit: the difference is half a percent of the usual threshold.
SAME_FIT = 0.01
# Why the ODE solver's error has stopped one side of a profile, and why the others stop with it.
BLURRED = "the ODE solver's error is too large for the refits to converge"
BLIND = f"no search can rule out a further value, since in other profiles {BLURRED}"


class Status(StrEnum):
    """Why one side of a profile ends. A status compares equal to its text.

    Attributes
    ----------
    CROSSED
        The profile crosses the threshold, so the data set this end.
    BOX
        It crosses only because another parameter reaches a bound. The side counts as open.
    BOUND
        The parameter reaches its own bound below the threshold. The side is open.
    UNREACHABLE
        No parameter values within the bounds take the prediction further.
    FAILED
        Simulations or refits failed, so the end is unknown.
    MAX_STEPS
        The profile ran out of steps, so the end is unknown.
    UNSETTLED
        The search ended, or was stopped, before the fit and this end had settled.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: p, [0.1], {"a": (0, 5)}, sigma=0.1)
    >>> found = pid.parameter_profile(problem, {"a": 1}, threshold=pid.Threshold.chi_square())
    >>> found.parameters["a"].lower.status == pid.Status.BOUND == "bound"
    True
    """

    CROSSED = "crossed"
    BOX = "box"
    BOUND = "bound"
    UNREACHABLE = "unreachable"
    FAILED = "failed"
    MAX_STEPS = "max_steps"
    UNSETTLED = "unsettled"

    @property
    def has_value(self) -> bool:
        """Whether the statistic reached the threshold on this side."""
        return self in (Status.CROSSED, Status.BOX)

    @property
    def gave_up(self) -> bool:
        """Whether the side stopped before the data or a bound decided it."""
        return self in (Status.FAILED, Status.MAX_STEPS, Status.UNSETTLED)


class Verdict(StrEnum):
    """What the shape of a profile says. A verdict compares equal to its text.

    Attributes
    ----------
    IDENTIFIABLE
        The data set both ends of the interval.
    PRACTICALLY_NON_IDENTIFIABLE
        The profile has a minimum, but at least one side is open.
    STRUCTURALLY_NON_IDENTIFIABLE
        The profile is flat.
    INCONCLUSIVE
        The computation could not decide, which says nothing about the data.
    CONSTANT
        No parameter changes the prediction.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: p, [0.1], {"a": (0, 5)}, sigma=0.1)
    >>> found = pid.parameter_profile(problem, {"a": 1}, threshold=pid.Threshold.chi_square())
    >>> found.verdicts["a"] == pid.Verdict.PRACTICALLY_NON_IDENTIFIABLE
    True
    """

    IDENTIFIABLE = "identifiable"
    PRACTICALLY_NON_IDENTIFIABLE = "practically_non_identifiable"
    STRUCTURALLY_NON_IDENTIFIABLE = "structurally_non_identifiable"
    INCONCLUSIVE = "inconclusive"
    CONSTANT = "constant"


class Structural(StrEnum):
    """Whether data of this design could determine a parameter, were they free of noise."""

    IDENTIFIABLE = "identifiable"
    IN_COMBINATION = "in_combination"
    NON_IDENTIFIABLE = "non_identifiable"
    CONFLICTING = "conflicting"


class Practical(StrEnum):
    """Whether the data at hand determine a parameter."""

    DETERMINED = "determined"
    POORLY_DETERMINED = "poorly_determined"
    CONFLICTING = "conflicting"


class BlindSpot(StrEnum):
    """Why a rank gives no verdict on a parameter whose derivatives show no effect of its own."""

    FAILED = "failed"
    JUMP = "jump"
    UNSEEN = "unseen"
