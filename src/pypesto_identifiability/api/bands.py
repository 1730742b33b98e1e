"""`confidence_band`: prediction profiles along time, or along a dose."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal, Unpack

import numpy as np
import pypesto
from numpy.typing import ArrayLike

from ..adapters.band_curves import Axis, BandCurve, CurveFunction, band_curves, data_along, followed
from ..adapters.formulas.reading import FormulaReader
from ..adapters.prediction import Prediction
from ..adapters.predictor import Predictor
from ..adapters.pypesto.fits import Given
from ..core.errors import InputError
from ..core.evidence import Evidence, continue_in_time, gather
from ..core.notes import Code
from ..core.optimize.constrained import Corrector, Holds, refit
from ..core.optimize.fit import unevaluated
from ..core.profile.intervals import Quantity
from ..core.regions.bands import gather_on_region
from ..core.thresholds.asymptotic import Threshold
from ..records.bands import Band
from ..results import BandResult
from .profile_record import Reader
from .profiles import open_session
from .session import Settings
from .study import Study

# These say no more than the statuses do, once for every time.
_PLAIN_CODES = (Code.CONSTANT, Code.UNREACHABLE)


def confidence_band(
    problem: pypesto.Problem,
    result: Given,
    output: str | CurveFunction | Sequence[str] | None = None,
    *,
    threshold: Threshold,
    times: ArrayLike | None = None,
    over: str | None = None,
    values: ArrayLike | None = None,
    time: float | None = None,
    simultaneous: bool = False,
    method: Literal["auto", "profiles", "region"] = "auto",
    condition: str | Sequence[str] | None = None,
    set: Mapping[str, float | str] | None = None,
    validation: bool = False,
    sigma: float | None = None,
    placeholders: Mapping[str, float | str] | None = None,
    **settings: Unpack[Settings],
) -> BandResult:
    """The values of an output that the data do not reject, over time or over a dose.

    output: a formula as in `Prediction`; a list of those, for one band each; a function of the
        parameters by id and of the time or dose; or None for all observables.
    times: by default the measured ones, and more in long gaps and where the curve bends.
    over, values, time: for a band over something that `set` can change, such as a dose: its id,
        its values, and the time at which the output is read.
    simultaneous: whether the band holds at all times at once, or at each on its own.
    method: a simultaneous band comes from prediction "profiles", or from the model on the
        boundary of the "region" of all parameters. "auto" takes that where it is cheaper.
    condition: by default each in which the output is measured. Those that give the same band
        of a formula, as the doses of a series do in a band over the dose, count as one.
    set: changes the condition; see `Prediction`.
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
    extras = {"validation": validation, "sigma": sigma, "placeholders": placeholders or {}}
    axis = Axis.of(over, values, times, time, set=set or {}, **extras)
    session, starts, noise = open_session(problem, result, threshold, settings)
    reader = FormulaReader(session.estimation)
    curves = band_curves(reader, axis, output, condition)
    predictions, chains = _predictions(axis, curves)
    predictor = Predictor(reader, predictions)
    job = {"predictions": predictor.identity(starts[0].x), "simultaneous": simultaneous}
    job |= {"times": "default"} if axis.values is None else {}
    with session.start(threshold=threshold, fit=starts[0].x.tolist(), method=method, **job):
        if axis.values is None:
            if session.pending_fit:
                starts, session.pending_fit = session.pending_fit(), None
            # What is given as the fit may be only near it.
            start, likelihood = unevaluated(starts[0].x), session.estimation.likelihood
            near = refit(likelihood, Holds(), start, Corrector(50), 0.01).local.point.x
            curves = [followed(reader, axis, curve, near) for curve in curves]
            predictions, chains = _predictions(axis, curves)
            predictor = Predictor(reader, predictions)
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
        bands = [
            _band(study, evidence, axis, curve, chain, degrees)
            for curve, chain in zip(curves, chains, strict=True)
        ]
        common, x = study.common_fields(), study.fit.x[: len(study.ids)]
        for number, curve in enumerate(curves):
            data = data_along(reader, axis, curve, common["fit"].series, x)
            bands[number] = bands[number].model_copy(update={"data": data})
        return BandResult(
            kind="simultaneous" if simultaneous else "validation" if validation else "pointwise",
            method="region" if from_region else "profiles",
            bands=bands,
            given=predictions[0].given,
            **common,
        )


def _predictions(
    axis: Axis, curves: Sequence[BandCurve]
) -> tuple[list[Prediction], list[dict[float, Quantity]]]:
    """Those of all curves, and for each curve the quantity at each of its values, ascending."""
    predictions: list[Prediction] = []
    chains = []
    for curve in curves:
        distinct = np.unique(curve.values).tolist()
        chains.append({v: Quantity(len(predictions) + i, True) for i, v in enumerate(distinct)})
        predictions += [axis.prediction(curve, value) for value in distinct]
    return predictions, chains


def _band(
    study: Study,
    evidence: Evidence,
    axis: Axis,
    curve: BandCurve,
    chain: Mapping[float, Quantity],
    degrees: int,
) -> Band:
    readers = [Reader(study, evidence, chain[value]) for value in curve.values.tolist()]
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
        output=curve.name,
        condition=curve.shown,
        over=axis.over,
        setting=axis.setting,
        times=np.where(np.isinf(curve.values), np.nan, curve.values),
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
