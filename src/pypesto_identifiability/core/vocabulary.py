"""The words in which ends and verdicts are reported."""

from enum import StrEnum

# Objectives this close are one fit: the difference is half a percent of the usual threshold.
SAME_FIT = 0.01
# Why a side has failed in the solver's error, and why the others then fail with it.
BLURRED = "the valley is narrower than the ODE solver is exact"
BLIND = f"no search can rule out a further value, since on other sides {BLURRED}"


class Status(StrEnum):
    """How one side of a profile ends."""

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
    """What the shape of a profile says."""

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
