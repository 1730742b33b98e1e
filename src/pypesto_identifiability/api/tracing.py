"""The stages that lead from a study to the evidence on some quantities."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ..core.errors import InputError
from ..core.likelihood.box import Vector
from ..core.likelihood.likelihood import Accuracy, SimulationError
from ..core.profile.flatness import Flatness, Suspect, examine, may_be_flat
from ..core.profile.intervals import END_TOLERANCE, Quantity, Trace, envelope
from ..core.profile.predictions import is_constant, objectives, probe_points, scout, scouts
from ..core.search.rounds import Survey, predict
from ..core.thresholds.calibration import Calibrated, Target, calibrate
from ..core.vocabulary import Status
from .study import Study


@dataclass
class Evidence:
    survey: Survey
    # The predictions that do not depend on the parameters, and were not traced.
    constants: dict[Quantity, float]
    calibrations: dict[Quantity, Calibrated] = field(default_factory=dict)


def gather(
    study: Study,
    names: Mapping[Quantity, str],
    degrees: int = 1,
    joint: bool = False,
    head_start: Callable[[Survey], None] | None = None,
) -> Evidence:
    """Trace the quantities to their thresholds; `joint` gives all the whole region's."""
    rise = study.asymptotic(degrees)
    constants, probes = _probe(study, names, rise)
    quantities = [quantity for quantity in names if quantity not in constants]
    survey = Survey(study.runner, study.fit, quantities)
    evidence = Evidence(survey, constants)
    if not quantities:
        return evidence
    survey.precision = study.statistic.precision(rise, END_TOLERANCE / 2)
    for x, objective in probes:
        survey.witness(x, objective)
    # A bootstrap's threshold is not known yet, and may be higher.
    reach = 2 * rise if study.threshold.bootstrap else rise
    survey.add_optima(study.other_starts(reach), reach)
    # Tracing first, even for a bootstrap: it is cheap, and finds a better fit if there is one.
    survey.trace(dict.fromkeys(quantities, rise), head_start)
    # A threshold belongs to the fit that it was calibrated at, so a better fit needs a new one.
    while study.threshold.bootstrap:
        study.fit = survey.fit
        evidence.calibrations = _calibrate(study, survey, joint)
        rises = {
            q: study.calibrated_rise(found, degrees) for q, found in evidence.calibrations.items()
        }
        survey.trace(rises)
        if survey.unused_gain or survey.fit.objective > study.fit.objective - 0.05:
            break
    study.fit = survey.fit
    return evidence


def joint_target(study: Study) -> Target:
    return Target(tuple(np.flatnonzero(~study.runner.workspace.likelihood.box.pinned).tolist()))


def _calibrate(study: Study, survey: Survey, joint: bool) -> dict[Quantity, Calibrated]:
    bootstrap, quantities = study.threshold.bootstrap, list(survey.traces)
    assert bootstrap is not None
    if joint:
        return dict.fromkeys(
            quantities, *calibrate(study.runner, study.fit, bootstrap, [joint_target(study)])
        )
    targets = [Target.of(quantity, survey.estimates[quantity]) for quantity in quantities]
    return dict(
        zip(quantities, calibrate(study.runner, study.fit, bootstrap, targets), strict=True)
    )


def _probe(
    study: Study, names: Mapping[Quantity, str], rise: float
) -> tuple[dict[Quantity, float], list[tuple[Vector, float]]]:
    """The constant predictions, and points all over the region with their objectives."""
    predictions = [quantity for quantity in names if quantity.is_prediction]
    workspace, fit = study.runner.workspace, study.fit
    if not predictions or workspace.functions is None:
        return {}, []
    (near, far), which = probe_points(workspace, fit, rise), [each.position for each in predictions]
    at_fit, at_near, at_far = (predict(workspace, (x, which)) for x in (fit.x[None], near, far))
    constants = {}
    for column, quantity in enumerate(predictions):
        try:
            if np.isnan(at_fit[0, column]):
                workspace.functions.evaluate(fit.x, [quantity.position], False, Accuracy.OWN)
        except SimulationError as error:
            raise InputError(
                f"{names[quantity]} cannot be computed at the fit: {error}."
            ) from error
        if is_constant(
            np.append(at_near[:, column], at_fit[0, column]),
            at_far[:, column],
            workspace.likelihood,
        ):
            constants[quantity] = float(at_fit[0, column])
    if len(constants) == len(predictions):
        return constants, []
    found = list(zip(near, objectives(workspace, near), strict=True))
    for trace in study.runner.run("Scouts", scout, scouts(workspace, fit, rise)):
        found += [(p.x, p.objective) for p in trace.points] if isinstance(trace, Trace) else []
    return constants, [(x, value) for x, value in found if value <= fit.objective + 2 * rise]


def find_flat(study: Study, survey: Survey) -> dict[Quantity, Flatness]:
    """The profiles that are flat inside the box, polished until that is certain."""
    tolerance = study.precision.tolerance
    curved = ~may_be_flat(study.fit, study.runner.workspace.likelihood)
    suspects: list[Suspect] = []
    for quantity, traces in survey.traces.items():
        origin, margin = survey.estimates[quantity], survey.margin(quantity)
        lower, upper = next(
            p for p in survey.pieces(quantity) if p.upper.point.value >= origin - margin
        )
        if (
            not (lower.stop and upper.stop)
            or lower.stop.status.gave_up
            or upper.stop.status.gave_up
        ):
            continue
        crosses = Status.CROSSED in (lower.stop.status, upper.stop.status)
        if crosses if quantity.is_prediction else curved[quantity.position]:
            continue
        points = envelope(traces, 0.05 * survey.thresholds[quantity])
        below = tuple(p for p in reversed(points) if lower.point.value <= p.value < origin)
        above = tuple(p for p in points if origin < p.value <= upper.point.value)
        suspects.append(Suspect(survey.side(quantity, 1), below, above, tolerance))
    examined = zip(suspects, study.runner.run("Ridges", examine, suspects), strict=True)
    return {
        suspect.side.quantity: found for suspect, found in examined if isinstance(found, Flatness)
    }
