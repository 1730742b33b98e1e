"""The stages that lead from a fit to the evidence on some quantities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .errors import InputError
from .inference import Inference
from .likelihood.likelihood import Purpose, SimulationError
from .profile.flatness import Flatness, Suspect, examine, may_be_flat
from .profile.intervals import END_TOLERANCE, Quantity
from .profile.predictions import is_constant, probe_points, trace_chain
from .profile.side import Side
from .search.confidence_set import ConfidenceSet
from .search.resolution import are_noise, fail_unresolved_ends, untraced
from .search.rounds import Search
from .search.trials import predictions
from .thresholds.calibration import Calibrated, Target, calibrate
from .vocabulary import Status

# A threshold belongs to the fit that it was calibrated at. One that is better by so much needs
# a new one.
RECALIBRATE = 0.05
# Longer chains of times save little more, and leave workers idle.
LONGEST_CHAIN = 16


@dataclass
class Evidence:
    sets: dict[Quantity, ConfidenceSet]
    # The predictions that do not depend on the parameters, and were not traced.
    constants: dict[Quantity, float]
    calibrations: dict[Quantity, Calibrated] = field(default_factory=dict)


def gather(
    inference: Inference,
    names: Mapping[Quantity, str],
    degrees: int = 1,
    joint: bool = False,
    head_start: Callable[[], None] | None = None,
) -> Evidence:
    """Trace the quantities to their thresholds; `joint` gives all the whole region's.

    With a `head_start`, as for a band, only the ends are wanted.
    """
    search, rise = inference.search, inference.asymptotic(degrees)
    evidence, first_fit = _without_tracing(inference, names, rise), search.fit
    # A constant is the same at every fit.
    if names and len(evidence.constants) == len(names):
        return evidence
    search.settle_fit()
    if search.fit is not first_fit:
        evidence = _without_tracing(inference, names, rise)
    quantities = [q for q in names if q not in evidence.constants and q not in evidence.sets]
    if not quantities:
        return evidence
    search.precision = inference.statistic.precision(rise, END_TOLERANCE / 2)
    bootstrap, curves = inference.threshold.bootstrap, head_start is None
    # Tracing first, even for a bootstrap: it is cheap, and finds a better fit if there is one.
    search.trace(dict.fromkeys(quantities, rise), head_start, curves and not bootstrap)
    calibrated_at = np.inf
    while bootstrap and search.fit.objective < calibrated_at - RECALIBRATE:
        calibrated_at = search.fit.objective
        targets = [Target.of(q, search.sets[q].estimate) for q in quantities]
        found = calibrations(inference, [joint_target(inference)] if joint else targets)
        evidence.calibrations = {q: found[0 if joint else i] for i, q in enumerate(quantities)}
        rises = {q: inference.calibrated_rise(c, degrees) for q, c in evidence.calibrations.items()}
        search.trace(rises, curves=curves)
    fail_unresolved_ends(search.runner, search.sets)
    evidence.sets |= search.sets
    return evidence


def continue_in_time(search: Search, chains: Sequence[Sequence[Quantity]]) -> None:
    """A band's head start: each time of a chain is traced from the end at the time before."""
    tasks = []
    for chain in chains:
        sides = [search.sets[quantity].side for quantity in chain if quantity in search.sets]
        for first in range(0, len(sides), LONGEST_CHAIN):
            part = sides[first : first + LONGEST_CHAIN]
            tasks += [[replace(side, direction=d) for side in part] for d in (-1, 1)]
    for sides, traces in zip(tasks, search.runner.run("Band", trace_chain, tasks), strict=True):
        # What a lost chain leaves open is traced time by time.
        for side, trace in zip(sides, traces if isinstance(traces, list) else [], strict=False):
            search.add_trace(side.quantity, trace)


def joint_target(inference: Inference) -> Target:
    return Target(tuple(np.flatnonzero(~inference.box.pinned).tolist()))


def calibrations(inference: Inference, targets: Sequence[Target]) -> list[Calibrated]:
    """The bootstrap's rises. The fits of its replicates join the pool."""
    assert inference.threshold.bootstrap is not None
    found = calibrate(inference.runner, inference.fit, inference.threshold.bootstrap, targets)
    for x, objective in zip(found[0].fits, found[0].originals, strict=True):
        if objective < inference.fit.objective + inference.search.rise:
            inference.search.pool.add(x, objective)
    return found


def _without_tracing(inference: Inference, names: Mapping[Quantity, str], rise: float) -> Evidence:
    """The predictions that are constant, or noise. The points that show it join the pool."""
    predicted = [quantity for quantity in names if quantity.is_prediction]
    inference.search.resolve([quantity.position for quantity in predicted])
    workspace, fit = inference.runner.workspace, inference.fit
    if not predicted or workspace.functions is None:
        return Evidence({}, {})
    (near, far), which = probe_points(workspace, fit, rise), [each.position for each in predicted]
    at_fit, at_near, at_far = (predictions(workspace, (x, which)) for x in (fit.x[None], near, far))
    nearby, evidence = np.vstack([at_fit, at_near]), Evidence({}, {})
    is_noise = are_noise(workspace, np.vstack([fit.x, near]), nearby, which)
    for column, quantity in enumerate(predicted):
        try:
            if np.isnan(at_fit[0, column]):
                workspace.functions.evaluate(fit.x, [quantity.position], False, Purpose.REPORT)
        except SimulationError as error:
            raise InputError(
                f"{names[quantity]} cannot be computed at the fit: {error}."
            ) from error
        estimate, errors = float(at_fit[0, column]), workspace.functions.errors(quantity.position)
        if is_noise[column]:
            evidence.sets[quantity] = untraced(Side(quantity, 1, fit, estimate, rise))
        elif is_constant(nearby[:, column], at_far[:, column], errors):
            evidence.constants[quantity] = estimate
    if len(evidence.constants) + len(evidence.sets) < len(predicted):
        inference.search.add_points(near)
    return evidence


def find_flat(inference: Inference, evidence: Evidence) -> dict[Quantity, Flatness]:
    """The profiles that are flat inside the box, polished until that is certain."""
    curved = ~may_be_flat(inference.fit, inference.runner.workspace.likelihood)
    suspects: list[Suspect] = []
    for quantity, found in evidence.sets.items():
        origin = found.estimate
        lower, upper = next(p for p in found.pieces if p.upper.point.value >= origin - found.margin)
        statuses = [edge.stop.status if edge.stop else Status.UNSETTLED for edge in (lower, upper)]
        # A ridge may end on a known limit, and that end is `crossed` too.
        by_data = any(
            stop and stop.status is Status.CROSSED and not stop.confined_by
            for stop in (lower.stop, upper.stop)
        )
        is_curved = by_data if quantity.is_prediction else curved[quantity.position]
        # Two ends that the data set make no ridge, even if the profile is level between them.
        is_curved |= set(statuses) == {Status.CROSSED}
        if is_curved or any(status.gave_up for status in statuses):
            continue
        points = found.curve
        below = tuple(p for p in reversed(points) if lower.point.value <= p.value < origin)
        above = tuple(p for p in points if origin < p.value <= upper.point.value)
        suspects.append(Suspect(found.side, below, above, inference.precision.tolerance))
    examined = zip(suspects, inference.runner.run("Ridges", examine, suspects), strict=True)
    return {each.side.quantity: found for each, found in examined if isinstance(found, Flatness)}
