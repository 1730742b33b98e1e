"""The stages that lead from a study to the evidence on some quantities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..core.calibration import Calibrated, Target, calibrate
from ..core.errors import InputError
from ..core.evidence import END_TOLERANCE, Quantity, envelope
from ..core.likelihood import Accuracy, SimulationError
from ..core.predictions import is_constant, objectives, probe_points
from ..core.ridges import Flatness, Suspect, examine, may_be_flat
from ..core.survey import Survey, predict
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
    constants, probes = _probe(study, names)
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
    for _ in range(3 if study.threshold.bootstrap else 0):
        study.fit = survey.fit
        evidence.calibrations = _calibrate(study, survey, joint)
        rises = {
            q: study.calibrated_rise(found, degrees) for q, found in evidence.calibrations.items()
        }
        survey.trace(rises)
        if survey.fit.objective > study.fit.objective - 0.05:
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
    study: Study, names: Mapping[Quantity, str]
) -> tuple[dict[Quantity, float], list[tuple[np.ndarray, float]]]:
    """The constant predictions, and the probes with their objectives."""
    predictions = [quantity for quantity in names if quantity.is_prediction]
    workspace = study.runner.workspace
    if not predictions or workspace.functions is None:
        return {}, []
    points, which = probe_points(workspace, study.fit), [each.position for each in predictions]
    values = predict(workspace, (points, which))
    for quantity, value in zip(predictions, values[0], strict=True):
        try:
            if np.isnan(value):
                workspace.functions.evaluate(study.fit.x, [quantity.position], False, Accuracy.OWN)
        except SimulationError as error:
            raise InputError(
                f"{names[quantity]} cannot be computed at the fit: {error}."
            ) from error
    constants = {
        quantity: float(column[0])
        for quantity, column in zip(predictions, values.T, strict=True)
        if is_constant(column, workspace.likelihood)
    }
    if len(constants) == len(predictions):
        return constants, []
    return constants, list(zip(points[1:], objectives(workspace, points[1:]), strict=True))


def find_flat(study: Study, survey: Survey) -> dict[Quantity, Flatness]:
    """The profiles that are flat inside the box, polished until that is certain."""
    tolerance = study.precision.tolerance
    curved = ~may_be_flat(study.fit, study.runner.workspace.likelihood)
    suspects: list[Suspect] = []
    for quantity, traces in survey.traces.items():
        found = survey.pieces(quantity)
        stops: Sequence = (found[0].lower.stop, found[-1].upper.stop)
        if len(found) > 1 or not all(stop and not stop.status.gave_up for stop in stops):
            continue
        crosses = any(stop.status is Status.CROSSED for stop in stops)
        if crosses if quantity.is_prediction else curved[quantity.position]:
            continue
        points, origin = (
            envelope(traces, 0.05 * survey.thresholds[quantity]),
            survey.estimates[quantity],
        )
        below = tuple(point for point in reversed(points) if point.value < origin)
        above = tuple(point for point in points if point.value > origin)
        suspects.append(Suspect(survey.side(quantity, 1), below, above, tolerance))
    examined = zip(suspects, study.runner.run("Ridges", examine, suspects), strict=True)
    return {
        suspect.side.quantity: found for suspect, found in examined if isinstance(found, Flatness)
    }
