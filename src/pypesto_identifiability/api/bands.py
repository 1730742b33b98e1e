"""`confidence_band`: prediction profiles along time."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
import pypesto
from numpy.typing import ArrayLike

from ..adapters.prediction import Prediction
from ..adapters.predictor import make_predictor
from ..adapters.pypesto.fits import Given
from ..adapters.pypesto.problem import EstimationProblem
from ..core.errors import InputError
from ..core.evidence import Evidence, continue_in_time, gather
from ..core.likelihood.box import Vector
from ..core.notes import Code
from ..core.profile.intervals import Quantity
from ..core.regions.bands import gather_on_region
from ..core.thresholds.asymptotic import Threshold
from ..records.bands import Band
from ..results import BandResult
from .profile_record import Reader
from .profiles import open_session
from .session import Settings
from .study import Study

TimeFunction = Callable[[Mapping[str, float], float], float]
# These say no more than the statuses do, once for every time.
_PLAIN_CODES = (Code.CONSTANT, Code.UNREACHABLE)


class Curve(NamedTuple):
    """One band to be: an output in a condition, at ascending times."""

    output: str | TimeFunction
    condition: str | None
    times: Vector


def confidence_band(
    problem: pypesto.Problem,
    result: Given,
    output: str | TimeFunction | Sequence[str] | None = None,
    *,
    threshold: Threshold,
    times: ArrayLike | None = None,
    simultaneous: bool = False,
    method: Literal["auto", "profiles", "region"] = "auto",
    condition: str | Sequence[str] | None = None,
    validation: bool = False,
    sigma: float | None = None,
    placeholders: Mapping[str, float | str] | None = None,
    **settings: Unpack[Settings],
) -> BandResult:
    """The values of an output that the data do not reject, over time.

    output: an observable, a state or a sum such as "S + I"; a list of those, for one band each;
        a function of the parameters by id and the time; or None for all observables.
    times: by default 21, from the start to the last measurement.
    simultaneous: whether the band holds at all times at once, or at each on its own.
    method: a simultaneous band comes from prediction "profiles", or from the model on the
        boundary of the "region" of all parameters. "auto" takes that where it is cheaper.
    condition: by default each in which the output is measured.
    validation: gives the range of one new measurement at each time; see `Prediction`.
    """
    if simultaneous and validation:
        raise InputError(
            "A validation band is for one new measurement, so it cannot be simultaneous."
        )
    if method not in ("auto", "profiles", "region"):
        raise InputError(f'method must be "auto", "profiles" or "region", not {method!r}.')
    if method == "region" and not simultaneous:
        raise InputError('The method "region" gives only simultaneous bands.')
    session, starts, noise = open_session(problem, result, threshold, settings)
    curves = _curves(session.estimation, output, condition, times)
    extras = {"validation": validation, "sigma": sigma, "placeholders": placeholders or {}}
    predictions: list[Prediction] = []
    chains: list[dict[float, Quantity]] = []
    for curve in curves:
        distinct = np.unique(curve.times).tolist()
        chains.append({t: Quantity(len(predictions) + i, True) for i, t in enumerate(distinct)})
        predictions += [_prediction(curve, time, extras) for time in distinct]
    predictor = make_predictor(session.estimation, predictions)
    job = {"predictions": predictor.identity(starts[0].x), "simultaneous": simultaneous}
    with session.start(threshold=threshold, fit=starts[0].x.tolist(), method=method, **job):
        study = Study(session, starts, threshold, noise, predictor, validation)
        names = {Quantity(index, True): each.name for index, each in enumerate(predictions)}
        degrees = study.region_degrees if simultaneous else 1
        head_start = partial(
            continue_in_time, study.search, [list(chain.values()) for chain in chains]
        )
        from_region = None
        if method == "region" or (method == "auto" and simultaneous):
            shared = sum(not callable(each.output) for each in predictions)
            from_region = gather_on_region(study, names, shared, insist=method == "region")
        evidence = from_region or gather(study, names, degrees, simultaneous, head_start)
        bands = []
        for curve, chain in zip(curves, chains, strict=True):
            first = next(iter(chain.values())).position
            where = predictor.outputs.condition(first) if predictor.outputs else ""
            name = " + ".join(predictions[first].ids) or _function_name(curve.output)
            bands.append(_band(study, evidence, name, where, curve.times, chain, degrees))
        return BandResult(
            kind="simultaneous" if simultaneous else "validation" if validation else "pointwise",
            method="region" if from_region else "profiles",
            bands=bands,
            given=predictions[0].given,
            **study.common_fields(),
        )


def _curves(
    estimation: EstimationProblem, output: Any, condition: Any, times: ArrayLike | None
) -> list[Curve]:
    try:
        given = None if times is None else np.array(times, float).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"times must be numbers: {error}.") from error
    if given is not None and (not len(given) or np.isnan(given).any()):
        raise InputError("times must hold at least one number, and no NaN.")
    if callable(output):
        if given is None:
            raise InputError("The band of a function needs times.")
        return [Curve(output, condition, given)]
    if estimation.amici is None:
        raise InputError(
            "This problem has no outputs that can be asked for by id: those need an AMICI model. "
            "Give a function of the parameters and the time, as in lambda p, t: p['a'] * t."
        )
    measured = list(estimation.amici.labels.series())
    outputs = (
        [output] if isinstance(output, str) else output or dict.fromkeys(o for o, _ in measured)
    )
    grids = estimation.amici.at_times(_default_times).labels
    by_condition = {where: grids.times[rows] for (_, where), rows in grids.series().items()}
    curves = []
    for each in outputs:
        own = [where for observable, where in measured if observable == each] or list(by_condition)
        for where in [condition] if isinstance(condition, str) else condition or own:
            usual = by_condition.get(where, next(iter(by_condition.values())))
            curves.append(Curve(each, where, usual if given is None else given))
    return curves


def _default_times(start: float, measured: Vector) -> Vector:
    last = measured[np.isfinite(measured)].max(initial=start)
    grid = np.linspace(start, last, 21) if last > start else measured[np.isfinite(measured)]
    return np.concatenate([grid, measured[np.isinf(measured)]])


def _prediction(curve: Curve, time: float, extras: Mapping[str, Any]) -> Prediction:
    if callable(curve.output):
        label = f"{_function_name(curve.output)} at {time:g}"
        function = partial(_at_time, curve.output, time)
        return Prediction(function, label=label, condition=curve.condition, **extras)
    return Prediction(curve.output, time, condition=curve.condition, **extras)


def _at_time(function: TimeFunction, time: float, parameters: Mapping[str, float]) -> float:
    return function(parameters, time)


def _function_name(function: object) -> str:
    return getattr(function, "__name__", "<lambda>").replace("<lambda>", "prediction")


def _band(
    study: Study,
    evidence: Evidence,
    output: str,
    condition: str,
    times: Vector,
    chain: Mapping[float, Quantity],
    degrees: int,
) -> Band:
    readers = [Reader(study, evidence, chain[time]) for time in times.tolist()]
    notes = [each for reader in readers for each in reader.notes() if each.code not in _PLAIN_CODES]
    for reader in readers:
        notes += study.calibration(reader.calibrated, degrees)[1] if reader.calibrated else []
    fields: dict[str, Any] = {}
    for direction, side in ((-1, "lower"), (1, "upper")):
        ends = [reader.end(direction) for reader in readers]
        fields[side] = [end.reached for end in ends]
        fields[f"{side}_status"] = [end.status for end in ends]
        fields[f"{side}_witnesses"] = [list(end.witness.values()) for end in ends]
    traced = [reader.rise for reader in readers if reader.constant is None]
    usual = max(traced, default=study.asymptotic(degrees))
    return Band(
        output=output,
        condition=condition,
        times=np.where(np.isinf(times), np.nan, times),
        estimate=np.array([reader.estimate for reader in readers]),
        thresholds=np.array(
            [study.reported(r.rise if r.constant is None else usual) for r in readers]
        ),
        # One of each kind and side says what there is to say.
        notes=list(
            {(each.code, str(each.values.get("side"))): each for each in reversed(notes)}.values()
        ),
        **fields,
    )
