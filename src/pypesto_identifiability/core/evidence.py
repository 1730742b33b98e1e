"""Profile likelihoods: from a fit to the evidence on each parameter or prediction.

The profile of a quantity g, and its confidence set at the threshold T, are

    P(c) = min { J(θ) − J(θ̂) : g(θ) = c }        C = { c : P(c) ≤ T }

The search traces P out to T on both sides. A bootstrap then calibrates T, and the search goes on
to the new level. Last, a profile that looks flat is polished until that is certain or refuted.

Sources: Raue et al. (2009), Bioinformatics 25, 1923–1929, for parameters; Kreutz et al. (2012),
BMC Syst. Biol. 6, 120, for predictions.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .errors import InputError
from .inference import Inference
from .likelihood.likelihood import Purpose, SimulationError
from .profile.flatness import Flatness, Suspect, examine, may_be_flat
from .profile.intervals import (
    CURVE_TOLERANCE,
    END_TOLERANCE,
    Edge,
    Piece,
    Point,
    Quantity,
    Stop,
    Trace,
    envelope,
    proven_apart,
)
from .profile.predictions import chains_of, is_constant, probe_points, trace_chain
from .profile.ridges import is_scaled
from .profile.side import Side
from .search.confidence_set import ConfidenceSet
from .search.resolution import are_lost, is_noise, untraced
from .search.rounds import Search
from .search.trials import predictions
from .thresholds.calibration import Calibrated, calibrate
from .thresholds.replicates import HeldQuantity
from .vocabulary import Status

# A threshold belongs to the fit that it was calibrated at. One that is better by so much needs
# a new one.
RECALIBRATE = 0.05


@dataclass(frozen=True)
class Evidence:
    """All that was found about one quantity. Reading it takes no simulation."""

    quantity: Quantity
    # None for a prediction that no parameter changes, which is not traced.
    confidence_set: ConfidenceSet | None
    estimate: float
    # The threshold, as a rise of the traced objective.
    rise: float
    traces: Sequence[Trace]
    pieces: Sequence[Piece]
    # The outer ends, by direction: −1 for the lower, and 1 for the upper.
    edges: Mapping[int, Edge]
    # False if σ cannot be estimated, or if most of the bootstrap's replicates have failed.
    is_reliable: bool = True
    calibration: Calibrated | None = None
    flatness: Flatness | None = None

    @property
    def is_constant(self) -> bool:
        return self.confidence_set is None

    def stop(self, direction: int) -> Stop:
        """Why a side ends. One that was still open when the search ended is unsettled."""
        return self.edges[direction].stop or Stop(Status.UNSETTLED)

    def points(self) -> list[Point]:
        """The profile's points by value, from end to end."""
        lowest, highest = self.edges[-1].point, self.edges[1].point
        points = envelope(self.traces, CURVE_TOLERANCE * self.rise)
        if self.flatness:
            flat = self.flatness.points
            points = [*flat, *(p for p in points if not flat[0].value <= p.value <= flat[-1].value)]
        between = sorted(
            (p for p in points if lowest.value < p.value < highest.value), key=lambda p: p.value
        )
        return [lowest, *between, highest] if lowest.value < highest.value else [lowest]


def trace_profiles(
    inference: Inference,
    names: Mapping[Quantity, str],
    degrees: int = 1,
    joint: bool = False,
    head_start: Callable[[], None] | None = None,
    go_on: Callable[[bool], None] | None = None,
) -> dict[Quantity, Evidence]:
    """Trace the quantities to their thresholds; `joint` gives all the whole region's.

    With a `head_start`, as for a band, only the ends are wanted. `go_on` stands in for the
    search's own. It may add further quantities, which a bootstrap then calibrates with the others.
    """
    search, rise = inference.search, inference.asymptotic(degrees)
    first_fit = search.fit
    unresolved, constants = _untraceable(inference, names, rise)
    # A constant is the same at every fit.
    if names and len(constants) == len(names):
        return collect_evidence(inference, {}, constants, {})
    search.settle_fit()
    if search.fit is not first_fit:
        unresolved, constants = _untraceable(inference, names, rise)
    quantities = [q for q in names if q not in constants and q not in unresolved]
    if not quantities:
        return collect_evidence(inference, unresolved, constants, {})
    search.precision = inference.statistic.precision(rise, END_TOLERANCE / 2)
    bootstrap, curves = inference.threshold.bootstrap, head_start is None
    # Tracing first, even for a bootstrap: it is cheap, and finds a better fit if there is one.
    search.begin(dict.fromkeys(quantities, rise), head_start)
    (go_on or search.go_on)(curves and not bootstrap)
    quantities = list(search.sets)
    calibrated_at, calibrated = np.inf, {}
    while bootstrap and search.fit.objective < calibrated_at - RECALIBRATE:
        calibrated_at = search.fit.objective
        targets = [HeldQuantity.of(q, search.sets[q].estimate) for q in quantities]
        targets = [joint_target(inference)] if joint else targets
        found = calibrations(inference, targets, inference.threshold.level)
        calibrated = {q: found[0 if joint else i] for i, q in enumerate(quantities)}
        rises = {q: inference.calibrated_rise(each, degrees) for q, each in calibrated.items()}
        search.trace(rises, curves=curves)
    search.fail_unresolved_ends()
    return collect_evidence(inference, unresolved | search.sets, constants, calibrated)


def collect_evidence(
    inference: Inference,
    sets: Mapping[Quantity, ConfidenceSet],
    constants: Mapping[Quantity, float],
    calibrated: Mapping[Quantity, Calibrated],
) -> dict[Quantity, Evidence]:
    """The evidence as it stands now: on the sets that were traced, and on the constants."""
    evidence, is_noise_known = {}, not inference.unknown_noise()
    for quantity, found in sets.items():
        calibration = calibrated.get(quantity)
        evidence[quantity] = Evidence(
            quantity,
            confidence_set=found,
            estimate=found.estimate,
            rise=found.threshold,
            traces=found.traces,
            pieces=proven_apart(found.pieces),
            edges={direction: found.end(direction) for direction in (-1, 1)},
            is_reliable=is_noise_known and not (calibration and calibration.mostly_failed),
            calibration=calibration,
        )
    for quantity, value in constants.items():
        point = Point(value, inference.fit.objective, inference.fit.x)
        evidence[quantity] = Evidence(
            quantity,
            confidence_set=None,
            estimate=value,
            rise=inference.asymptotic(),
            traces=[Trace(0, (point,))],
            pieces=[],
            edges=dict.fromkeys((-1, 1), Edge(point, Stop(Status.UNREACHABLE))),
        )
    return evidence


def confidence_sets(evidence: Mapping[Quantity, Evidence]) -> dict[Quantity, ConfidenceSet]:
    """Those of the quantities that are not constant."""
    return {q: e.confidence_set for q, e in evidence.items() if e.confidence_set is not None}


def trace_in_chains(search: Search) -> None:
    """A band's head start: each prediction is traced from the end of a similar one."""
    sides = {quantity.position: each.side for quantity, each in search.sets.items()}
    tasks = [
        [replace(sides[position], direction=direction) for position in chain]
        for chain in chains_of(search.runner.workspace, search.fit, list(sides))
        for direction in (-1, 1)
    ]
    for chain, traces in zip(tasks, search.runner.run("Band", trace_chain, tasks), strict=True):
        # What a lost chain leaves open is traced side by side.
        for side, trace in zip(chain, traces if isinstance(traces, list) else [], strict=False):
            search.add_trace(side.quantity, trace)


def joint_target(inference: Inference) -> HeldQuantity:
    return HeldQuantity(tuple(np.flatnonzero(~inference.box.pinned).tolist()))


def calibrations(
    inference: Inference, targets: Sequence[HeldQuantity], level: float
) -> list[Calibrated]:
    """The bootstrap's rises, for `level` and above. The fits of its replicates join the pool."""
    bootstrap = inference.threshold.bootstrap
    assert bootstrap is not None
    found = calibrate(inference.runner, inference.fit, bootstrap, targets, level)
    for x, objective in zip(found[0].fits, found[0].originals, strict=True):
        if objective < inference.fit.objective + inference.search.rise:
            inference.search.pool.add(x, objective)
    return found


def _untraceable(
    inference: Inference, names: Mapping[Quantity, str], rise: float
) -> tuple[dict[Quantity, ConfidenceSet], dict[Quantity, float]]:
    """The predictions that are lost in the solver's error, and those that are constant.

    Both show at points near the fit.
    """
    predicted = {quantity.position: quantity for quantity in names if quantity.is_prediction}
    inference.search.resolve(which := list(predicted))
    workspace, fit = inference.runner.workspace, inference.fit
    if not predicted or (functions := workspace.functions) is None:
        return {}, {}
    near, far = probe_points(workspace, fit, rise)
    points = np.vstack([fit.x, near])
    first = predictions(workspace, (points[:2], which))
    for position in np.compress(np.isnan(first[0]), which).tolist():
        try:
            functions.evaluate(fit.x, [position], False, Purpose.REPORT)
        except SimulationError as error:
            name = names[predicted[position]]
            raise InputError(f"{name} cannot be computed at the fit: {error}.") from error
    # Most predictions are clear of their error at the fit, and change on the way to one probe.
    is_lost = are_lost(workspace, fit.x, first[0], which)
    has_changed = [
        np.isfinite(values).all()
        and not is_constant(values, values[:0], functions.errors(position))
        for position, values in zip(which, first.T, strict=True)
    ]
    columns = np.flatnonzero(is_lost | ~np.array(has_changed)).tolist()
    if not (doubtful := [which[column] for column in columns]):
        return {}, {}
    nearby, across = (predictions(workspace, (x, doubtful)).T for x in (points, far))
    unresolved, constants = {}, {}
    for column, position, values, others in zip(columns, doubtful, nearby, across, strict=True):
        quantity, estimate = predicted[position], float(values[0])
        if is_lost[column] and is_noise(workspace, points, values, position):
            unresolved[quantity] = untraced(Side(quantity, 1, fit, estimate, rise))
        elif is_constant(values, others, functions.errors(position)):
            constants[quantity] = estimate
    return unresolved, constants


def with_flatness(
    inference: Inference, evidence: Mapping[Quantity, Evidence]
) -> dict[Quantity, Evidence]:
    """The evidence, with the `flatness` of each profile that proves flat inside the box."""
    curved = ~may_be_flat(inference.fit, inference.runner.workspace.likelihood)
    suspects: list[Suspect] = []
    for quantity, found in confidence_sets(evidence).items():
        origin = found.estimate
        least = origin - found.margin.at(origin)
        lower, upper = next(p for p in found.pieces if p.upper.point.value >= least)
        statuses = [edge.stop.status if edge.stop else Status.UNSETTLED for edge in (lower, upper)]
        # A ridge may end on a known limit, and that end is `crossed` too.
        by_data = any(
            stop and stop.status is Status.CROSSED and not stop.confined_by
            for stop in (lower.stop, upper.stop)
        )
        is_curved = by_data if quantity.is_prediction else curved[quantity.position]
        is_unsure = any(status.gave_up for status in statuses)
        # An exact scaling is a proof, whatever the refits have found.
        if (is_curved or is_unsure) and not is_scaled(inference.runner.workspace, quantity):
            continue
        # Two ends that the data set make no ridge, even if the profile is level between them.
        if set(statuses) == {Status.CROSSED}:
            continue
        points = found.curve
        below = tuple(p for p in reversed(points) if lower.point.value <= p.value < origin)
        above = tuple(p for p in points if origin < p.value <= upper.point.value)
        suspects.append(Suspect(found.side, below, above, inference.precision.tolerance))
    examined = zip(suspects, inference.runner.run("Ridges", examine, suspects), strict=True)
    flat = {each.side.quantity: found for each, found in examined if isinstance(found, Flatness)}
    return {q: replace(each, flatness=flat.get(q)) for q, each in evidence.items()}
